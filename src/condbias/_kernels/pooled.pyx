"""Fits and single deletions of a plain weighted mean, in one pass over memory and with no memory of their own."""

from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from condbias._kernels.figures cimport (
    COLUMN_COUNT, LARGEST, NO_SIGMA, OK, RISK, TAU, all_in_range, in_range, usable_variance,
)
from condbias._kernels.job cimport Doubles, Rows, copy_rows, fill, read_ahead, row
from condbias._kernels.sums cimport dot, merge, settle, summarise, sums_about
from condbias._kernels.vecmath cimport to_bits

# The errors of results that quote none.
cdef double[<int>BLOCK] ONES
fill(ONES, BLOCK, 1.0)


cdef void open_pool(Pool* pool, const Model* model, Output* output) noexcept nogil:
    pool.model, pool.output, pool.weighed, pool.gained = model, output, NULL, NULL


cdef inline const double* errors_from(const Pool* pool, Py_ssize_t replicate, Py_ssize_t first) noexcept nogil:
    return row(pool.model.inputs.error, replicate) + first if pool.model.inputs.error.data != NULL else &ONES[0]


cdef inline bint weigh_errors(Pool* pool, const double* error, Py_ssize_t count) noexcept nogil:
    """Returns whether they are all usable."""
    cdef Doubles weight = pool.weight
    cdef Py_ssize_t i, faults = 0
    cdef double variance
    if error != pool.weighed or count != pool.weighed_count:
        for i in range(count):
            variance = error[i] * fabs(error[i])
            weight[i] = 1.0 / variance
            faults |= 0 if usable_variance(variance) else -1
        pool.weighed, pool.weighed_count, pool.usable = error, count, faults == 0
        pool.widest = dot(error, error, count)
    return pool.usable


cdef inline bint surely_in_range(Summary summary, double widest) noexcept nogil:
    """Spares looking at each value, since none is further from the mean than the RSS allows."""
    return in_range(2.0 * (summary.origin + summary.shift)) and 5.0 * summary.rss * widest < LARGEST * LARGEST


cdef inline bint has_limit(const double* limits, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, found = 0
    for i in range(count if limits != NULL else 0):
        found |= -1 if fabs(limits[i]) < INFINITY else 0
    return found != 0


cdef inline void add_priors(const Model* model, Summary* summary) noexcept nogil:
    summary.rss += model.settings.prior_rss
    if model.inputs.prior_mean != NULL:
        merge(summary, Summary(model.inputs.prior_mean[0], 0.0, 1.0 / model.inputs.prior_variance[0], 0.0))


cdef Py_ssize_t sum_blocks(
    Pool* pool, Py_ssize_t replicate, const unsigned char* removed, Py_ssize_t skipped, Summary* summary,
) noexcept nogil:
    """Leaves out the `removed` results and the one `skipped`. Returns how many are left, or -1 if any is unusable."""
    cdef const Model* model = pool.model
    cdef const double* value = row(model.inputs.value, replicate)
    cdef const double* weight
    cdef double masked[BLOCK]
    cdef Py_ssize_t i, size, first = 0, kept = model.unit_count
    cdef Summary part, total = Summary(0.0, 0.0, 0.0, 0.0)
    while first < model.unit_count:
        size, weight = min(<Py_ssize_t>BLOCK, model.unit_count - first), pool.weight
        if not weigh_errors(pool, errors_from(pool, replicate, first), size):
            return -1
        if removed != NULL:
            for i in range(size):
                masked[i] = 0.0 if removed[first + i] else weight[i]
                kept -= removed[first + i] != 0
            weight = masked
        elif first <= skipped < first + size:
            memcpy(masked, weight, size * sizeof(double))
            masked[skipped - first], weight, kept = 0.0, masked, kept - 1
        part = summarise(value + first, weight, size)
        if not ((weight != masked and surely_in_range(part, pool.widest)) or all_in_range(value + first, size)):
            return -1
        merge(&total, part)
        first += size
    add_priors(model, &total)
    summary[0] = total
    return kept


cdef inline bint may_be_plain(const Model* model, Py_ssize_t replicate) noexcept nogil:
    if model.inputs.prior_mean != NULL and (model.stratum_count > 1 or not model.settings.joint):
        return False
    return not (
        model.settings.population
        or has_limit(row(model.inputs.lower, replicate), model.unit_count)
        or has_limit(row(model.inputs.upper, replicate), model.unit_count)
    )


cdef Py_ssize_t summarise_pooled(
    Pool* pool, Py_ssize_t replicate, const unsigned char* removed, Summary* summary,
) noexcept nogil:
    """Returns how many results the replicate is a plain weighted mean of, or 0 if it is not one."""
    cdef Py_ssize_t kept = 0
    if may_be_plain(pool.model, replicate):
        kept = sum_blocks(pool, replicate, removed, -1, summary)
    return kept if kept >= 2 else 0


cdef inline void report_each(
    int column, Settings settings, const Kept* fits, Py_ssize_t count, double dof, Doubles out,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = figure(column, settings, &fits[i].mean, dof, Downdate(1.0 / fits[i].mean.information, 0.0, 0.0))


cdef void report_pooled(
    const Pool* pool, const Kept* fits, Py_ssize_t fit_count, Py_ssize_t count, Py_ssize_t slot,
) noexcept nogil:
    """Writes the figures of some means, each of `count` results."""
    cdef double dof = dof_of(pool.model, count)
    cdef double* out
    cdef int column
    for column in range(<int>COLUMN_COUNT):
        out = pool.output.columns[column]
        if out == NULL:
            continue
        # A constant column lets the compiler strip each loop down to its own formula.
        if column == ESTIMATE:
            report_each(ESTIMATE, pool.model.settings, fits, fit_count, dof, out + slot)
        elif column == STD_ERROR:
            report_each(STD_ERROR, pool.model.settings, fits, fit_count, dof, out + slot)
        else:
            report_each(column, pool.model.settings, fits, fit_count, dof, out + slot)
    if pool.output.status != NULL:
        memset(pool.output.status + slot, OK, fit_count)


cdef Py_ssize_t fit_pooled(Pool* pool, Copies* copies, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Copies and fits replicates that have no result removed. Returns the first that is not plain, or `stop`."""
    cdef Kept spare[TILE]
    cdef Kept* fits = <Kept*>pool.output.summaries + start if pool.output.summaries != NULL else &spare[0]
    cdef const Model* model = pool.model
    cdef Py_ssize_t i, done = 0, count = model.unit_count
    cdef const double* value
    cdef double sums[TILE][3]
    cdef double widest[TILE]
    # Nearly always one pass about the first value serves. Settling it later keeps the passes from waiting on that.
    while start + done < stop:
        copy_rows(copies, start + done)
        if not may_be_plain(model, start + done):
            break
        value, widest[done] = row(model.inputs.value, start + done), NAN
        if 2 <= count <= BLOCK:
            if not weigh_errors(pool, errors_from(pool, start + done, 0), count):
                break
            fits[done].mean.origin, widest[done] = value[0], pool.widest
            sums_about(value, pool.weight, count, value[0], sums[done])
            if sums[done][2] != sums[done][2]:
                break
        done += 1
    for i in range(done):
        fits[i].sigma = NAN
        if widest[i] > 0.0 and settle(&fits[i].mean, sums[i]) and surely_in_range(fits[i].mean, widest[i]):
            add_priors(model, &fits[i].mean)
        elif sum_blocks(pool, start + i, NULL, -1, &fits[i].mean) < 2:
            done = i
            break
    if done:
        report_pooled(pool, fits, done, count, start)
    return start + done


cdef inline void set_gains(Pool* pool, const double* error, Py_ssize_t count, double information) noexcept nogil:
    cdef Doubles gain = pool.gain
    cdef Py_ssize_t i, faults = 0
    if error != pool.gained or information != pool.gained_information:
        pool.gained, pool.gained_information, pool.variance = error, information, 1.0 / information
        read_ahead(error, count)
        for i in range(count):
            gain[i] = gain_of(information, error[i] * error[i])
            faults |= -1 if outweighs(gain[i]) else 0
        pool.lopsided = faults != 0


cdef inline bint delete_each(
    int column, Settings settings, const Pool* pool, Summary whole, double dof, const double* value, Py_ssize_t count,
    Doubles out,
) noexcept nogil:
    """Returns whether any downdate cancels."""
    cdef double variance = pool.variance
    cdef uint64_t signs = 0
    cdef Downdate left
    cdef Py_ssize_t i
    for i in range(count):
        left = without(whole, variance, value[i], pool.gain[i])
        out[i] = figure(column, settings, &whole, dof, left)
        signs |= to_bits(margin_of(whole, left))
    return pool.lopsided | (signs >> 63)


cdef inline void delete_column(
    int column, Pool* pool, const Kept* fits, Py_ssize_t start, Py_ssize_t stop, bint* doubts,
) noexcept nogil:
    cdef Settings settings = pool.model.settings
    cdef Py_ssize_t replicate, size, first = 0, count = pool.model.unit_count
    cdef double dof = dof_of(pool.model, count - 1)
    cdef double* out = pool.output.columns[column]
    cdef Rows values = pool.model.inputs.value
    while first < count:
        size = min(<Py_ssize_t>BLOCK, count - first)
        for replicate in range(start, stop):
            set_gains(pool, errors_from(pool, replicate, first), size, fits[replicate].mean.information)
            read_ahead(values.data + replicate * values.stride + first, size)
            doubts[replicate - start] |= delete_each(
                column, settings, pool, fits[replicate].mean, dof, values.data + replicate * values.stride + first,
                size, out + replicate * count + first,
            )
        first += size


cdef void refit_cancelled(Pool* pool, Py_ssize_t replicate, Summary whole) noexcept nogil:
    """Sums the other results again for each deletion whose downdate cancels. There are four at most."""
    cdef const double* value = row(pool.model.inputs.value, replicate)
    cdef const double* error = row(pool.model.inputs.error, replicate)
    cdef Py_ssize_t i, slot, count = pool.model.unit_count
    cdef double gain
    cdef Kept left
    for i in range(count):
        gain = gain_of(whole.information, error[i] * error[i] if error != NULL else 1.0)
        if cancels(whole, gain, without(whole, 0.0, value[i], gain)):
            slot = replicate * count + i
            report_pooled(pool, &left, 1, sum_blocks(pool, replicate, NULL, i, &left.mean), slot)
            if pool.output.columns[BIAS] != NULL:
                pool.output.columns[BIAS][slot] = (whole.origin - left.mean.origin) + (whole.shift - left.mean.shift)


cdef void delete_pooled(Pool* pool, const Kept* fits, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Writes every deletion from replicates that are plain means of all their results."""
    cdef Settings settings = pool.model.settings
    cdef Py_ssize_t replicate, count = pool.model.unit_count
    cdef bint has_sigma = dof_of(pool.model, count - 1) > 0.0 or settings.sigma == settings.sigma
    cdef bint doubts[TILE]
    cdef int column
    memset(doubts, 0, sizeof(doubts))
    for column in range(<int>COLUMN_COUNT):
        if pool.output.columns[column] == NULL:
            continue
        if column == BIAS:
            delete_column(BIAS, pool, fits, start, stop, doubts)
        elif column == STD_ERROR:
            delete_column(STD_ERROR, pool, fits, start, stop, doubts)
        elif column == ESTIMATE:
            delete_column(ESTIMATE, pool, fits, start, stop, doubts)
        elif column == SIGMA:
            delete_column(SIGMA, pool, fits, start, stop, doubts)
        elif column == RISK or column == TAU:
            fill(pool.output.columns[column] + start * count, (stop - start) * count, 0.0)
        else:
            delete_column(column, pool, fits, start, stop, doubts)
    for replicate in range(start, stop):
        if doubts[replicate - start]:
            refit_cancelled(pool, replicate, fits[replicate].mean)
    if pool.output.status != NULL:
        memset(pool.output.status + start * count, OK if has_sigma else NO_SIGMA, (stop - start) * count)
