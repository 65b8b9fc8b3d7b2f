"""Fits plain weighted means, in one pass over memory and with no memory of their own."""

from libc.math cimport INFINITY, NAN, fabs
from libc.string cimport memset

from condbias._kernels.copies cimport copy_input, copy_rows, source_of
from condbias._kernels.figures cimport COLUMN_COUNT, LARGEST, OK, RISK, all_in_range, in_range, usable_variance
from condbias._kernels.job cimport Doubles, fetch, fill, flag_row
from condbias._kernels.strata cimport set_of
from condbias._kernels.sums cimport dot, merge, settle, summarise, sums_about

cdef double[<int>BLOCK] ONES
fill(ONES, BLOCK, 1.0)


cdef void open_pool(Pool* pool, const Model* model, Output* output) noexcept nogil:
    pool.model, pool.output, pool.ones, pool.weighed, pool.gained = model, output, &ONES[0], NULL, NULL
    pool.takes_missing = model.stratum_count == 1 and output.columns[RISK] == NULL
    pool.inputs, pool.streaming = model.inputs, False
    pool.weight = pool.room + (-<size_t>pool.room // sizeof(double) & (MARGIN - 1))
    pool.gain = pool.weight + BLOCK + MARGIN


cdef void read_sources(Pool* pool, const Copies* copies) noexcept nogil:
    """A copy that is streamed is not in the cache, but its source is."""
    cdef Inputs* inputs = &pool.inputs
    inputs.value, inputs.error = source_of(copies, inputs.value), source_of(copies, inputs.error)
    inputs.lower, inputs.upper = source_of(copies, inputs.lower), source_of(copies, inputs.upper)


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
    return in_range(2.0 * (summary.origin + summary.shift)) & (5.0 * summary.rss * widest < LARGEST * LARGEST)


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
    cdef const double* value = row(pool.inputs.value, replicate) + first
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
    cdef const double* value = row(pool.inputs.value, replicate)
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


cdef inline bint admits_plain(const Model* model) noexcept nogil:
    if model.inputs.prior_mean != NULL and (model.stratum_count > 1 or not model.settings.joint):
        return False
    return not model.settings.population


cdef inline bint has_bounds(const Pool* pool, Py_ssize_t replicate) noexcept nogil:
    cdef Py_ssize_t count = pool.model.unit_count
    return has_limit(row(pool.inputs.lower, replicate), count) or has_limit(row(pool.inputs.upper, replicate), count)


cdef inline bint sum_plain(Pool* pool, Py_ssize_t replicate, const unsigned char* removed, Kept* fit) noexcept nogil:
    """With gaps, it takes enough results that every deletion leaves sigma determined."""
    if sum_blocks(pool, replicate, Omitted(removed, NULL, -1), fit):
        if fit.count >= (2 if fit.count == pool.model.unit_count else pool.model.stratum_count + 2):
            return True
    fit.count = 0.0
    return False


cdef bint summarise_pooled(Pool* pool, Py_ssize_t replicate, const unsigned char* removed, Kept* fit) noexcept nogil:
    """Returns whether the replicate is a plain weighted mean."""
    return admits_plain(pool.model) and not has_bounds(pool, replicate) and sum_plain(pool, replicate, removed, fit)


cdef inline void report_each(
    int column, const Model* model, const Means* means, Py_ssize_t count, Doubles out,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef Kept fit
    for i in range(count):
        fit = fit_at(means, i)
        out[i] = figure_of(column, model, &fit)


cdef inline void complete(const Pool* pool, Py_ssize_t replicate, double mean) noexcept nogil:
    cdef Py_ssize_t i, count = pool.model.unit_count
    cdef const double* value = row(pool.inputs.value, replicate)
    cdef const unsigned char* removed = flag_row(pool.inputs.removed, replicate)
    cdef Doubles out = pool.output.completed + replicate * count
    for i in range(count):
        out[i] = value[i] if value[i] == value[i] else mean
    for i in range(count if removed != NULL else 0):
        out[i] = NAN if removed[i] else out[i]


cdef void report_means(const Pool* pool, const Means* means, Py_ssize_t count, Py_ssize_t slot) noexcept nogil:
    cdef double* out
    cdef Py_ssize_t i
    cdef int column
    for column in range(<int>COLUMN_COUNT):
        out = pool.output.columns[column]
        if out == NULL:
            continue
        # A constant column lets the compiler strip each loop down to its own formula.
        if column == ESTIMATE:
            report_each(ESTIMATE, pool.model, means, count, out + slot)
        elif column == STD_ERROR:
            report_each(STD_ERROR, pool.model, means, count, out + slot)
        else:
            report_each(column, pool.model, means, count, out + slot)
    if pool.output.status != NULL:
        memset(pool.output.status + slot, OK, count)
    if pool.output.coef != NULL:
        report_each(ESTIMATE, pool.model, means, count, pool.output.coef + slot)
    for i in range(count if pool.output.completed != NULL else 0):
        complete(pool, slot + i, means.origin[i] + means.shift[i])


cdef void report_pooled(const Pool* pool, const Kept* fits, Py_ssize_t count, Py_ssize_t slot) noexcept nogil:
    """Writes the figures of up to a tile of fits."""
    cdef Means means
    cdef Py_ssize_t i
    for i in range(count):
        set_fit(&means, i, fits[i].mean, fits[i].count)
    report_means(pool, &means, count, slot)


# The sums of each replicate about its first value. Nearly always they serve, and settling them later keeps one
# replicate's pass from waiting on the last.
cdef struct Passes:
    double origin[<int>TILE]
    double sums[3][<int>TILE]
    double widest[<int>TILE]  # NaN if no pass was made


cdef inline bint make_pass(
    Passes* passes, Py_ssize_t i, const double* value, const double* weight, Py_ssize_t count, double origin,
    double widest,
) noexcept nogil:
    """Returns whether no result is missing."""
    cdef double sums[3]
    sums_about(value, weight, count, origin, sums)
    passes.origin[i], passes.widest[i] = origin, widest
    passes.sums[0][i], passes.sums[1][i], passes.sums[2][i] = sums[0], sums[1], sums[2]
    return sums[2] == sums[2]


cdef inline Py_ssize_t pass_alike(
    Pool* pool, Copies* copies, Py_ssize_t start, Py_ssize_t stop, Passes* passes,
) noexcept nogil:
    """For replicates that differ only in their values, whose errors have been weighed. Returns how many it took."""
    cdef Py_ssize_t i, count = pool.model.unit_count, stride = pool.inputs.value.stride
    cdef const double* value = row(pool.inputs.value, start)
    cdef const double* weight = pool.weight
    cdef bint streaming = pool.streaming, takes_missing = pool.takes_missing
    cdef double widest = pool.widest
    for i in range(stop - start):
        if not (make_pass(passes, i, value + i * stride, weight, count, value[i * stride], widest) or takes_missing):
            return i
        if count >= PACED:
            copy_rows(copies, start + i + 1, streaming)
    return stop - start


cdef Py_ssize_t pass_masked(Pool* pool, Py_ssize_t start, Py_ssize_t stop, Passes* passes) noexcept nogil:
    """Likewise, if they have had the same results removed. Returns how many are left, or 0 if it made no passes."""
    cdef Py_ssize_t i, first = 0, left = 0, count = pool.model.unit_count
    cdef const double* value = row(pool.inputs.value, start)
    cdef double weight[<int>BLOCK]
    for i in range(count - 1, -1, -1):
        weight[i] = 0.0 if pool.inputs.removed.data[i] else pool.weight[i]
        if not pool.inputs.removed.data[i]:
            first, left = i, left + 1
    if left < pool.model.stratum_count + 2 or not all_in_range(value, (stop - start) * count):
        return 0
    for i in range(stop - start):
        fetch(value, (TILE + i) * count, count)
        make_pass(passes, i, value + i * count, weight, count, value[i * count + first], pool.widest)
    return left


cdef inline Py_ssize_t pass_each(
    Pool* pool, Copies* copies, Py_ssize_t start, Py_ssize_t stop, bint one_block, Passes* passes,
) noexcept nogil:
    """Returns how many replicates it took."""
    cdef Py_ssize_t i, count = pool.model.unit_count
    cdef const double* value
    cdef int k
    cdef bint whole, limited = pool.inputs.lower.data != NULL or pool.inputs.upper.data != NULL
    for i in range(stop - start):
        if limited and has_bounds(pool, start + i):
            return i
        if one_block and weigh_errors(pool, errors_from(pool, start + i, 0), count):
            # Memory takes a row in the time of one of these loops, so the copies go between them.
            if count >= PACED and copies.count:
                copy_input(&copies.inputs[0], start + i, pool.streaming)
            value = row(pool.inputs.value, start + i)
            whole = make_pass(passes, i, value, pool.weight, count, value[0], pool.widest)
        else:
            whole = not one_block
            passes.origin[i] = passes.sums[0][i] = passes.sums[1][i] = passes.sums[2][i] = passes.widest[i] = NAN
        if not (whole or pool.takes_missing):
            return i
        for k in range(1, copies.count if count >= PACED else 0):
            copy_input(&copies.inputs[k], start + i + 1, pool.streaming)
    return stop - start


cdef inline bint settle_passes(const Passes* passes, Py_ssize_t count, double units, Means* means) noexcept nogil:
    """Returns whether all served. Each that did not gets a count of 0."""
    cdef Py_ssize_t i, faults = 0
    cdef double sums[3]
    cdef Summary mean
    cdef bint served
    for i in range(count):
        sums[0], sums[1], sums[2] = passes.sums[0][i], passes.sums[1][i], passes.sums[2][i]
        mean.origin = passes.origin[i]
        served = settle(&mean, sums)
        served &= surely_in_range(mean, passes.widest[i])
        set_fit(means, i, mean, units if served else 0.0)
        faults |= 0 if served else -1
    return faults == 0


cdef Py_ssize_t fit_pooled(Pool* pool, Copies* copies, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Copies and fits a tile of replicates. Returns the first that is not plain, or `stop`."""
    cdef const Model* model = pool.model
    cdef const Inputs* inputs = &pool.inputs
    cdef Kept* kept = <Kept*>pool.output.summaries
    cdef Py_ssize_t i, done, left = 0, count = model.unit_count
    cdef bint brief = 2 <= count <= BLOCK, unmasked = inputs.removed.data == NULL
    cdef bint alike = brief and not (inputs.error.stride or inputs.lower.stride or inputs.upper.stride)
    cdef bint with_priors = model.settings.prior_rss != 0.0 or inputs.prior_mean != NULL
    cdef Passes passes
    cdef Means means
    cdef Kept fit
    if not admits_plain(model):
        return start
    if kept != NULL and stop - start == TILE:
        fetch_kept(kept + start)
    alike = alike and not has_bounds(pool, 0) and weigh_errors(pool, errors_from(pool, 0, 0), count)
    if alike and not unmasked and inputs.removed.stride == 0 and inputs.value.stride:
        left = pass_masked(pool, start, stop, &passes)
    if left:
        done = stop - start
    elif alike and unmasked:
        done = pass_alike(pool, copies, start, stop, &passes)
    else:
        done = pass_each(pool, copies, start, stop, brief and unmasked, &passes)
    copy_rows(copies, start + done, pool.streaming)
    for i in range(0 if settle_passes(&passes, done, left or count, &means) and not with_priors else done):
        fit = fit_at(&means, i)
        if fit.count:
            add_priors(model, &fit.mean)
        elif not sum_plain(pool, start + i, flag_row(inputs.removed, start + i), &fit):
            done = i
            break
        set_fit(&means, i, fit.mean, fit.count)
    for i in range(done if kept != NULL else 0):
        kept[start + i] = fit_at(&means, i)
    if done:
        report_means(pool, &means, done, start)
    return start + done
