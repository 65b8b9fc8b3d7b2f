# Mean and variance of a standard normal given lower < X < upper.
# The arrays are contiguous and of any length, and an output may be one of the inputs.
cdef void interval_moments(
    Py_ssize_t count, const double* lower, const double* upper, double* mean, double* variance
) noexcept nogil
