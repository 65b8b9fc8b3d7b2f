"""Calls each public kernel as another package would: through `cimport`, without the GIL."""

from condbias cimport cython_api as api


def one_by_one(const double[:, ::1] points, double[:, ::1] out):
    cdef const double* x
    cdef Py_ssize_t i
    with nogil:
        for i in range(points.shape[0]):
            x = &points[i, 0]
            out[0, i] = api.orthant(x[0], x[2], x[4])
            out[1, i] = api.log_orthant(x[0], x[2], x[4])
            api.truncated_moments(x[0], x[1], &out[2, i], &out[3, i])
            api.bivariate_moments(
                x[0], x[1], x[2], x[3], x[4], &out[4, i], &out[5, i], &out[6, i], &out[7, i], &out[8, i],
            )


def all_at_once(const double[:, ::1] x, double[:, ::1] out):
    cdef Py_ssize_t count = x.shape[1]
    with nogil:
        api.orthant_array(count, &x[0, 0], &x[2, 0], &x[4, 0], &out[0, 0])
        api.log_orthant_array(count, &x[0, 0], &x[2, 0], &x[4, 0], &out[1, 0])
        api.truncated_moments_array(count, &x[0, 0], &x[1, 0], &out[2, 0], &out[3, 0])
        api.bivariate_moments_array(
            count, &x[0, 0], &x[1, 0], &x[2, 0], &x[3, 0], &x[4, 0],
            &out[4, 0], &out[5, 0], &out[6, 0], &out[7, 0], &out[8, 0],
        )


def deletions(const double[::1] value, const double[::1] error, double[:, ::1] out):
    cdef const double* errors = NULL if error is None else &error[0]
    cdef double estimate, std_error
    cdef int status
    with nogil:
        status = api.mean_deletions(
            value.shape[0], &value[0], errors, &estimate, &std_error, &out[0, 0], &out[1, 0],
        )
    return status, estimate, std_error


def regression_work_size(Py_ssize_t count, Py_ssize_t columns):
    return api.regression_work_size(count, columns)


def regression(
    const double[::1] value, const double[:, ::1] design, const double[::1] variance, const double[::1] target,
    double[::1] work, double[::1] coef, double[:, ::1] out,
):
    cdef const double* variances = NULL if variance is None else &variance[0]
    cdef const double* targets = NULL if target is None else &target[0]
    cdef double estimate, std_error
    cdef int status
    with nogil:
        status = api.regression_deletions(
            design.shape[0], design.shape[1], &value[0], &design[0, 0], variances, targets, &work[0],
            &estimate, &std_error, &coef[0], &out[0, 0], &out[1, 0],
        )
    return status, estimate, std_error
