from condbias._kernels.lanes cimport Orthants

# P(X > h, Y > k) for standard normals with correlation rho, and its logarithm.
cdef double orthant(double h, double k, double rho) noexcept nogil
cdef double log_orthant(double h, double k, double rho) noexcept nogil

# The same over contiguous arrays of any length. `out` may be one of the inputs.
cdef void orthant_array(
    Py_ssize_t count, const double* h, const double* k, const double* rho, double* out
) noexcept nogil
cdef void log_orthant_array(
    Py_ssize_t count, const double* h, const double* k, const double* rho, double* out
) noexcept nogil

# Fills in the probabilities of one chunk, whose inputs are padded to whole vectors.
cdef void weigh_orthants(Py_ssize_t count, Orthants* points) noexcept nogil
