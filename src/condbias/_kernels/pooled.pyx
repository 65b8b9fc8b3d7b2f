"""Fits plain weighted means, in one pass over memory and with no memory of their own."""

from libc.math cimport INFINITY, NAN, fabs
from libc.string cimport memset

from condbias._kernels.figures cimport COLUMN_COUNT, LARGEST, OK, RISK, in_range, usable_variance
from condbias._kernels.job cimport Doubles, copy_rows, fill, flag_row
from condbias._kernels.strata cimport set_of
from condbias._kernels.sums cimport dot, merge, settle, summarise, sums_about

cdef double[<int>BLOCK] ONES
fill(ONES, BLOCK, 1.0)


cdef void open_pool(Pool* pool, const Model* model, Output* output) noexcept nogil:
    pool.model, pool.output, pool.ones, pool.weighed, pool.gained = model, output, &ONES[0], NULL, NULL
    pool.takes_missing = model.stratum_count == 1 and output.columns[RISK] == NULL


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


cdef void read_gapped(
    Pool* pool, Py_ssize_t replicate, Omitted omitted, Py_ssize_t first, Py_ssize_t count, Gapped* block,
) noexcept nogil:
    cdef const double* value = row(pool.model.inputs.value, replicate) + first
    cdef Doubles present = block.present
    cdef Py_ssize_t i
    weigh_errors(pool, errors_from(pool, replicate, first), count)
    for i in range(count):
        present[i] = 1.0 if value[i] == value[i] else 0.0
    for i in range(count if omitted.removed != NULL else 0):
        present[i] = 0.0 if omitted.removed[first + i] else present[i]
    for i in range(count if omitted.deleted >= 0 else 0):
        present[i] = 0.0 if set_of(omitted.sets, first + i) == omitted.deleted else present[i]
    for i in range(count):
        block.value[i] = value[i] if present[i] != 0.0 else 0.0
        block.weight[i] = pool.weight[i] if present[i] != 0.0 else 0.0


cdef inline bint is_sound(const Pool* pool, const double* value, const double* error, Py_ssize_t count) noexcept nogil:
    """Only a missing result may lack an error."""
    cdef Py_ssize_t i, faults = 0, missing = 0
    for i in range(count):
        faults |= -1 if fabs(value[i]) > LARGEST else 0
        missing |= -1 if value[i] != value[i] else 0
    for i in range(0 if pool.usable else count):
        if not (usable_variance(error[i] * fabs(error[i])) or (value[i] != value[i] and error[i] != error[i])):
            return False
    return faults == 0 and (missing == 0 or pool.takes_missing)


cdef bint sum_blocks(Pool* pool, Py_ssize_t replicate, Omitted omitted, Kept* fit) noexcept nogil:
    """Returns whether the results are sound."""
    cdef const double* value = row(pool.model.inputs.value, replicate)
    cdef const double* error
    cdef Py_ssize_t size, first = 0, count = pool.model.unit_count
    # Looking for gaps is put off, in a long table, until a block turns out to have one.
    cdef bint whole = omitted.removed == NULL and omitted.deleted < 0 and count > BLOCK
    cdef Summary part
    cdef Gapped block
    fit[0] = Kept(Summary(0.0, 0.0, 0.0, 0.0), 0.0, NAN)
    while first < count:
        size, error = min(<Py_ssize_t>BLOCK, count - first), errors_from(pool, replicate, first)
        if whole and weigh_errors(pool, error, size):
            part = summarise(value + first, pool.weight, size)
        whole = whole and pool.usable and surely_in_range(part, pool.widest)
        if whole:
            fit.count += size
        else:
            read_gapped(pool, replicate, omitted, first, size, &block)
            if not is_sound(pool, value + first, error, size):
                return False
            part = summarise(block.value, block.weight, size)
            fit.count += dot(block.present, block.present, size)
        merge(&fit.mean, part)
        first += size
    add_priors(pool.model, &fit.mean)
    return True


cdef inline bint may_be_plain(const Model* model, Py_ssize_t replicate) noexcept nogil:
    if model.inputs.prior_mean != NULL and (model.stratum_count > 1 or not model.settings.joint):
        return False
    return not (
        model.settings.population
        or has_limit(row(model.inputs.lower, replicate), model.unit_count)
        or has_limit(row(model.inputs.upper, replicate), model.unit_count)
    )


cdef inline bint sum_plain(Pool* pool, Py_ssize_t replicate, const unsigned char* removed, Kept* fit) noexcept nogil:
    """With gaps, it takes enough results that every deletion leaves sigma determined."""
    if sum_blocks(pool, replicate, Omitted(removed, NULL, -1), fit):
        if fit.count >= (2 if fit.count == pool.model.unit_count else pool.model.stratum_count + 2):
            return True
    fit.count = 0.0
    return False


cdef bint summarise_pooled(Pool* pool, Py_ssize_t replicate, const unsigned char* removed, Kept* fit) noexcept nogil:
    """Returns whether the replicate is a plain weighted mean."""
    return may_be_plain(pool.model, replicate) and sum_plain(pool, replicate, removed, fit)


cdef inline void report_each(
    int column, const Model* model, const Kept* fits, Py_ssize_t count, Doubles out,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = figure_of(column, model, &fits[i])


cdef void report_pooled(const Pool* pool, const Kept* fits, Py_ssize_t count, Py_ssize_t slot) noexcept nogil:
    """Writes the figures of some fits."""
    cdef double* out
    cdef int column
    for column in range(<int>COLUMN_COUNT):
        out = pool.output.columns[column]
        if out == NULL:
            continue
        # A constant column lets the compiler strip each loop down to its own formula.
        if column == ESTIMATE:
            report_each(ESTIMATE, pool.model, fits, count, out + slot)
        elif column == STD_ERROR:
            report_each(STD_ERROR, pool.model, fits, count, out + slot)
        else:
            report_each(column, pool.model, fits, count, out + slot)
    if pool.output.status != NULL:
        memset(pool.output.status + slot, OK, count)


cdef Py_ssize_t fit_pooled(Pool* pool, Copies* copies, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Copies and fits a tile of replicates. Returns the first that is not plain, or `stop`."""
    cdef const Model* model = pool.model
    cdef Kept spare[TILE]
    cdef Kept* fits = <Kept*>pool.output.summaries + start if pool.output.summaries != NULL else &spare[0]
    cdef Py_ssize_t i, done = 0, count = model.unit_count
    cdef bint one_block = 2 <= count <= BLOCK and model.inputs.removed.data == NULL
    cdef const double* value
    cdef double sums[TILE][3]
    cdef double widest[TILE]
    # Nearly always one pass about the first value serves. Settling it later keeps the passes from waiting on that.
    while start + done < stop:
        copy_rows(copies, start + done)
        if not may_be_plain(model, start + done):
            break
        value, widest[done] = row(model.inputs.value, start + done), NAN
        if one_block and weigh_errors(pool, errors_from(pool, start + done, 0), count):
            sums_about(value, pool.weight, count, value[0], sums[done])
            fits[done].mean.origin, widest[done] = value[0], pool.widest
        if one_block and not (pool.takes_missing or (pool.usable and sums[done][2] == sums[done][2])):
            break
        done += 1
    for i in range(done):
        fits[i].count, fits[i].sigma = count, NAN
        if widest[i] > 0.0 and settle(&fits[i].mean, sums[i]) and surely_in_range(fits[i].mean, widest[i]):
            add_priors(model, &fits[i].mean)
        elif not sum_plain(pool, start + i, flag_row(model.inputs.removed, start + i), &fits[i]):
            done = i
            break
    if done:
        report_pooled(pool, fits, done, start)
    return start + done
