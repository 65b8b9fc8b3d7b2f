# Moments of two standard normals with correlation rho, given lower1 < X < upper1 and lower2 < Y < upper2.
# The arrays are contiguous and of any length, and an output may be one of the inputs.
cdef void rectangle_moments(
    Py_ssize_t count,
    const double* lower1,
    const double* upper1,
    const double* lower2,
    const double* upper2,
    const double* rho,
    double* mean1,
    double* mean2,
    double* var1,
    double* var2,
    double* cov,
) noexcept nogil
