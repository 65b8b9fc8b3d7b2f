"""Fits and single deletions of a plain weighted mean, in as few passes over memory as they allow."""

from libc.math cimport INFINITY, fabs

from condbias._kernels.figures cimport COLUMN_COUNT, NO_SIGMA, OK, RISK, TAU, in_range, usable_variance
from condbias._kernels.job cimport Doubles, doubles, fill, flag_row, row, spend
from condbias._kernels.sums cimport summarise


cdef int weigh_errors(PooledSpace* space, const Model* model, Py_ssize_t replicate) except -1 nogil:
    cdef const double* error = row(model.inputs.error, replicate)
    cdef Py_ssize_t i, count = model.unit_count, faults = 0
    cdef double variance
    if space.weight == NULL:
        space.weight, space.usable = doubles(model.job, count), True
        space.masked = doubles(model.job, count if model.inputs.removed.data != NULL else 0)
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


cdef inline bint has_prior(const Model* model) noexcept nogil:
    return model.inputs.prior_mean != NULL


cdef void add_prior(const Model* model, Summary* summary) noexcept nogil:
    """One more result. The mean is measured from whichever of the two weighs more."""
    cdef double mean = model.inputs.prior_mean[0], weight = 1.0 / model.inputs.prior_variance[0]
    cdef double gap = (mean - summary.origin) - summary.shift, total = summary.information + weight
    summary.rss += gap * gap * (summary.information / total * weight)
    if weight > summary.information:
        summary.origin, summary.shift = mean, -gap * (summary.information / total)
    else:
        summary.shift += gap * (weight / total)
    summary.information = total


cdef Py_ssize_t summarise_pooled(
    PooledSpace* space, const Model* model, Py_ssize_t replicate, Summary* summary,
) except -1 nogil:
    """Returns how many results the replicate is a plain weighted mean of, or 0 if it is not one."""
    cdef const double* value = row(model.inputs.value, replicate)
    cdef const unsigned char* removed = flag_row(model.inputs.removed, replicate)
    cdef Py_ssize_t i, count = model.unit_count, kept = count, faults = 0
    if model.settings.population or (has_prior(model) and (model.stratum_count > 1 or not model.settings.joint)):
        return 0
    for i in range(count):
        faults |= 0 if in_range(value[i]) else -1
    if faults or has_limit(
        row(model.inputs.lower, replicate), count,
    ) or has_limit(row(model.inputs.upper, replicate), count):
        return 0
    weigh_errors(space, model, replicate)
    if removed != NULL:
        for i in range(count):
            space.masked[i] = 0.0 if removed[i] else space.weight[i]
            kept -= removed[i] != 0
    if not space.usable or kept < 2:
        return 0
    summary[0] = summarise(value, space.weight if removed == NULL else space.masked, count)
    summary.rss += model.settings.prior_rss
    if has_prior(model):
        add_prior(model, summary)
    return kept


cdef void report_pooled(
    const Model* model, const Summary* summary, Py_ssize_t count, Output* output, Py_ssize_t replicate,
) noexcept nogil:
    cdef Downdate nothing = Downdate(1.0 / summary.information, 0.0, 0.0)
    cdef double dof = count - 1.0 + model.settings.prior_dof + has_prior(model)
    cdef int column
    for column in range(<int>COLUMN_COUNT):
        if output.columns[column] != NULL:
            output.columns[column][replicate] = figure(column, model.settings, summary, dof, nothing)
    if output.status != NULL:
        output.status[replicate] = OK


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
    PooledSpace* space, const Model* model, const Summary* summary, Output* output, Py_ssize_t replicate,
    Py_ssize_t* doubted,
) except -1 nogil:
    """Writes every deletion. Lists in `doubted`, and counts, the four at most that must be refitted."""
    cdef const double* value = row(model.inputs.value, replicate)
    cdef Settings settings = model.settings
    cdef Py_ssize_t i, count = model.unit_count, found = 0
    cdef double dof = count - 2.0 + settings.prior_dof + has_prior(model)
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
