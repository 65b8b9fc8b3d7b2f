"""Kernels for other Cython code and for Numba, declared in `cython_api.pxd`.

Each forwards to the build that was chosen for this processor at import.
"""

from libc.math cimport INFINITY, NAN
from libc.string cimport memset

from condbias._kernels cimport bivariate, orthants, univariate
from condbias._kernels.figures cimport (
    BAD_VALUE, BIAS, ESTIMATE, OK, STD_ERROR, Output, report_failed_fit, report_failure,
)
from condbias._kernels.job cimport doubles, fill, indices
from condbias._kernels.linear cimport Run, report_deletions, report_fit
from condbias._kernels.pooled cimport Kept, Pool, open_pool, report_pooled, summarise_pooled
from condbias._kernels.pooled_deletions cimport delete_pooled
from condbias._kernels.regression cimport make_room, room_needed, state_size
from condbias._kernels.strata cimport Model


cdef double orthant(double h, double k, double rho) noexcept nogil:
    return orthants.orthant(h, k, rho)


cdef double log_orthant(double h, double k, double rho) noexcept nogil:
    return orthants.log_orthant(h, k, rho)


cdef void truncated_moments(double lower, double upper, double* mean, double* variance) noexcept nogil:
    univariate.interval_moments(1, &lower, &upper, mean, variance)


cdef void bivariate_moments(
    double lower1, double upper1, double lower2, double upper2, double rho,
    double* mean1, double* mean2, double* var1, double* var2, double* cov,
) noexcept nogil:
    bivariate.rectangle_moments(1, &lower1, &upper1, &lower2, &upper2, &rho, mean1, mean2, var1, var2, cov)


cdef void orthant_array(
    Py_ssize_t count, const double* h, const double* k, const double* rho, double* out,
) noexcept nogil:
    orthants.orthant_array(count, h, k, rho, out)


cdef void log_orthant_array(
    Py_ssize_t count, const double* h, const double* k, const double* rho, double* out,
) noexcept nogil:
    orthants.log_orthant_array(count, h, k, rho, out)


cdef void truncated_moments_array(
    Py_ssize_t count, const double* lower, const double* upper, double* mean, double* variance,
) noexcept nogil:
    univariate.interval_moments(count, lower, upper, mean, variance)


cdef void bivariate_moments_array(
    Py_ssize_t count, const double* lower1, const double* upper1, const double* lower2, const double* upper2,
    const double* rho, double* mean1, double* mean2, double* var1, double* var2, double* cov,
) noexcept nogil:
    bivariate.rectangle_moments(count, lower1, upper1, lower2, upper2, rho, mean1, mean2, var1, var2, cov)


cdef int mean_deletions(
    Py_ssize_t count, const double* value, const double* error,
    double* estimate, double* std_error, double* bias, double* std_error_without,
) noexcept nogil:
    cdef Model model
    cdef Output fit, deletions
    cdef Kept whole
    cdef Pool pool
    memset(&model, 0, sizeof(Model))
    memset(&fit, 0, sizeof(Output))
    deletions, deletions.width = fit, count
    fit.columns[ESTIMATE], fit.columns[STD_ERROR] = estimate, std_error
    deletions.columns[BIAS], deletions.columns[STD_ERROR] = bias, std_error_without
    model.unit_count, model.inputs.value.data, model.inputs.error.data = count, value, error
    model.settings.quoted, model.settings.sigma = error != NULL, NAN
    open_pool(&pool, &model, &fit)
    if not summarise_pooled(&pool, 0, NULL, &whole):
        report_failure(&fit, 0, 1, BAD_VALUE)
        report_failure(&deletions, 0, count, BAD_VALUE)
        return -1
    report_pooled(&pool, &whole, 1, 0)
    open_pool(&pool, &model, &deletions)
    delete_pooled(&pool, &whole, 0, 1)
    return 0


cdef Py_ssize_t regression_work_size(Py_ssize_t count, Py_ssize_t columns) noexcept nogil:
    # Beside the model: a target of ones, the deletions in doubt, the fit's summary, and the gaps between them.
    return room_needed(count, columns) // sizeof(double) + 2 * count + state_size(columns) + 64


cdef int regression_deletions(
    Py_ssize_t count, Py_ssize_t columns, const double* value, const double* design, const double* variance,
    const double* target, double* work,
    double* estimate, double* std_error, double* coef, double* bias, double* std_error_without,
) noexcept nogil:
    cdef Run run
    cdef Output deletions
    cdef double* ones
    memset(&run, 0, sizeof(Run))
    deletions, deletions.width = run.output, count
    deletions.columns[BIAS], deletions.columns[STD_ERROR] = bias, std_error_without
    run.output.columns[ESTIMATE], run.output.columns[STD_ERROR], run.output.coef = estimate, std_error, coef
    if count < 1 or columns < 1:
        report_failed_fit(&run.output, 0, count, columns, BAD_VALUE)
        report_failure(&deletions, 0, count, BAD_VALUE)
        return -1
    # A job that has all its memory, and never falls due for polling, never takes the GIL.
    run.job.cursor, run.job.left, run.job.work = <char*>work + (-<size_t>work & 63), <size_t>-1, -INFINITY
    if target == NULL:
        target = ones = doubles(&run.job, count)
        fill(ones, count, 1.0)
    run.model.job, run.model.unit_count, run.model.p = &run.job, count, columns
    run.model.value.data, run.model.design.data = value, design
    run.model.variance.data, run.model.target.data = variance, target
    run.model.settings.population, run.model.settings.strict, run.model.settings.sigma = True, True, NAN
    make_room(&run.model, 0.0)
    run.output.summaries, run.space.doubted = doubles(&run.job, state_size(columns)), indices(&run.job, count)
    if report_fit(&run, 0) != OK:
        report_failure(&deletions, 0, count, BAD_VALUE)
        return -1
    if bias != NULL or std_error_without != NULL:
        run.model.states, run.output = run.output.summaries, deletions
        report_deletions(&run, 0)
    return 0
