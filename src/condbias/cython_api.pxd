# Kernels for other Cython code and for Numba. They need no GIL, allocate nothing and keep no state.
# Arrays are contiguous and hold `count` numbers. docs/embedding.md has examples.

# The functions of `condbias.special`, at one point.
cdef double orthant(double h, double k, double rho) noexcept nogil
cdef double log_orthant(double h, double k, double rho) noexcept nogil
cdef void truncated_moments(double lower, double upper, double* mean, double* variance) noexcept nogil
cdef void bivariate_moments(
    double lower1, double upper1, double lower2, double upper2, double rho,
    double* mean1, double* mean2, double* var1, double* var2, double* cov,
) noexcept nogil

# The same over arrays, which fills the processor's vectors. An output may be one of the inputs.
cdef void orthant_array(
    Py_ssize_t count, const double* h, const double* k, const double* rho, double* out,
) noexcept nogil
cdef void log_orthant_array(
    Py_ssize_t count, const double* h, const double* k, const double* rho, double* out,
) noexcept nogil
cdef void truncated_moments_array(
    Py_ssize_t count, const double* lower, const double* upper, double* mean, double* variance,
) noexcept nogil
cdef void bivariate_moments_array(
    Py_ssize_t count, const double* lower1, const double* upper1, const double* lower2, const double* upper2,
    const double* rho, double* mean1, double* mean2, double* var1, double* var2, double* cov,
) noexcept nogil

# `condbias.consensus(value, error)` for exact results, and the deletion of each in turn.
# `estimate` and `std_error` receive one number each, `bias` and `std_error_without` one for each result.
# `error` and any output may be NULL. No output overlaps another array.
# Returns 0, or -1 with NaN in the outputs for fewer than two results or an unusable value or error.
cdef int mean_deletions(
    Py_ssize_t count, const double* value, const double* error,
    double* estimate, double* std_error, double* bias, double* std_error_without,
) noexcept nogil

# `condbias.predict(value, design, variance=variance, target=target)` without bounds, and the deletion of each unit.
# `design` holds `count` rows of `columns` numbers, and `value` is NaN for each unobserved unit.
# `coef` receives one number for each column, and the other outputs are as above.
# `variance`, `target` and any output may be NULL. `work` is scratch for `regression_work_size` numbers.
# Returns 0, or -1 with NaN in the outputs for an unusable input or a design that the exact units do not determine.
cdef Py_ssize_t regression_work_size(Py_ssize_t count, Py_ssize_t columns) noexcept nogil
cdef int regression_deletions(
    Py_ssize_t count, Py_ssize_t columns, const double* value, const double* design, const double* variance,
    const double* target, double* work,
    double* estimate, double* std_error, double* coef, double* bias, double* std_error_without,
) noexcept nogil
