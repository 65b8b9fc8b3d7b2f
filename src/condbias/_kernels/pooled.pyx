"""Fits and single deletions of a plain weighted mean, in as few passes over memory as they allow."""

from libc.math cimport INFINITY, NAN, fabs

from condbias._kernels.downdates cimport Downdate, downdate
from condbias._kernels.figures cimport (
    BIAS, CANCELLED, CHI2, CHI2_DOF, COLUMN_COUNT, DOF, ESTIMATE, INFORMATION, NO_SIGMA, OK, RISK, SCATTER, SIGMA,
    STD_ERROR, TAU, Settings, in_range, scatter_of, sigma_of, std_error_of, usable_variance,
)
from condbias._kernels.job cimport Doubles, doubles, fill, row, spend
from condbias._kernels.sums cimport summarise


cdef int weigh_errors(PooledSpace* space, const Model* model, Py_ssize_t replicate) except -1 nogil:
    cdef const double* error = row(model.inputs.error, replicate)
    cdef Py_ssize_t i, count = model.unit_count, faults = 0
    cdef double variance
    if space.weight == NULL:
        space.weight, space.usable = doubles(model.job, count), True
        fill(space.weight, count if error == NULL else 0, 1.0)
    if error != space.weighed:
        for i in range(count):
            variance = error[i] * fabs(error[i])
            space.weight[i] = 1.0 / variance
            faults |= 0 if usable_variance(variance) else -1
        space.weighed, space.usable = error, faults == 0
    return spend(model.job, 4.0 * count)


cdef bint has_limit(const double* limits, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, found = 0
    for i in range(count if limits != NULL else 0):
        found |= -1 if fabs(limits[i]) < INFINITY else 0
    return found != 0


cdef int summarise_pooled(PooledSpace* space, const Model* model, Py_ssize_t replicate, Summary* summary) except -1 nogil:
    """Returns whether the replicate is a plain weighted mean of two or more results."""
    cdef const double* value = row(model.inputs.value, replicate)
    cdef Py_ssize_t i, count = model.unit_count, faults = 0
    summary.information = NAN
    for i in range(count):
        faults |= 0 if in_range(value[i]) else -1
    if faults or count < 2:
        return False
    if has_limit(row(model.inputs.lower, replicate), count) or has_limit(row(model.inputs.upper, replicate), count):
        return False
    weigh_errors(space, model, replicate)
    if space.usable:
        summary[0] = summarise(value, space.weight, count)
        summary.rss += model.settings.prior_rss
    return space.usable


cdef inline double figure(
    int column, Settings settings, const Summary* whole, double dof, Downdate left,
) noexcept nogil:
    """One figure of what a downdate leaves, which has `dof` degrees of freedom."""
    cdef double rss = whole.rss - left.drop if dof > 0.0 else 0.0
    if column == BIAS:
        return left.fall
    if column == ESTIMATE:
        return whole.origin + (whole.shift - left.fall)
    if column == STD_ERROR:
        return std_error_of(scatter_of(rss, dof, settings), left.variance, settings)
    if column == SIGMA:
        return sigma_of(rss, dof, settings)
    if column == SCATTER:
        return scatter_of(rss, dof, settings)
    if column == INFORMATION:
        return 1.0 / left.variance
    if column == DOF or column == CHI2_DOF:
        return dof
    return rss if column == CHI2 else 0.0


cdef void report_pooled(const Model* model, const Summary* summary, Output* output, Py_ssize_t replicate) noexcept nogil:
    cdef Downdate nothing = Downdate(1.0 / summary.information, 0.0, 0.0)
    cdef double dof = model.unit_count - 1.0 + model.settings.prior_dof
    cdef int column
    for column in range(<int>COLUMN_COUNT):
        if output.columns[column] != NULL:
            output.columns[column][replicate] = figure(column, model.settings, summary, dof, nothing)
    if output.status != NULL:
        output.status[replicate] = OK


cdef inline Downdate without(Summary whole, double value, double weight) noexcept nogil:
    cdef double residual = (value - whole.origin) - whole.shift
    return downdate(whole.information, weight, weight * residual, weight * residual * residual)


cdef inline bint cancels(Summary whole, double weight, Downdate left) noexcept nogil:
    return (weight > (1.0 - CANCELLED) * whole.information) | (left.drop > (1.0 - CANCELLED) * whole.rss)


cdef inline bint delete_each(
    int column, Settings settings, Summary whole, double dof,
    const double* value, const double* weight, Py_ssize_t count, Doubles out,
) noexcept nogil:
    """Returns whether any downdate cancels."""
    cdef Py_ssize_t i, faults = 0
    cdef Downdate left
    for i in range(count):
        left = without(whole, value[i], weight[i])
        out[i] = figure(column, settings, &whole, dof, left)
        faults |= -1 if cancels(whole, weight[i], left) else 0
    return faults != 0


cdef Py_ssize_t delete_pooled(
    PooledSpace* space, const Model* model, const Summary* summary, Output* output, Py_ssize_t replicate, Py_ssize_t* doubted,
) except -1 nogil:
    """Writes every deletion. Lists in `doubted`, and counts, the four at most that must be refitted."""
    cdef const double* value = row(model.inputs.value, replicate)
    cdef Settings settings = model.settings
    cdef Py_ssize_t i, count = model.unit_count, found = 0
    cdef double dof = count - 2.0 + settings.prior_dof
    cdef bint doubt = False
    cdef double* out
    cdef int column
    weigh_errors(space, model, replicate)
    for column in range(<int>COLUMN_COUNT):
        if output.columns[column] == NULL:
            continue
        out = output.columns[column] + replicate * count
        # A constant column lets the compiler strip each loop down to its own formula.
        if column == BIAS:
            doubt |= delete_each(BIAS, settings, summary[0], dof, value, space.weight, count, out)
        elif column == STD_ERROR:
            doubt |= delete_each(STD_ERROR, settings, summary[0], dof, value, space.weight, count, out)
        elif column == ESTIMATE:
            doubt |= delete_each(ESTIMATE, settings, summary[0], dof, value, space.weight, count, out)
        elif column == SIGMA:
            doubt |= delete_each(SIGMA, settings, summary[0], dof, value, space.weight, count, out)
        elif column == RISK or column == TAU:
            fill(out, count, 0.0)
        else:
            doubt |= delete_each(column, settings, summary[0], dof, value, space.weight, count, out)
    if output.status != NULL:
        for i in range(count):
            output.status[replicate * count + i] = OK if dof > 0.0 or settings.sigma == settings.sigma else NO_SIGMA
    for i in range(count if doubt else 0):
        if found < 4 and cancels(summary[0], space.weight[i], without(summary[0], value[i], space.weight[i])):
            doubted[found] = i
            found += 1
    return found
