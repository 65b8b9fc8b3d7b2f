"""Downdates of a plain weighted mean, written straight to the outputs. One that cancels is summed again."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from condbias._kernels.downdates cimport Downdate, downdate
from condbias._kernels.figures cimport (
    BIAS, CANCELLED, COLUMN_COUNT, ESTIMATE, NO_SIGMA, OK, RISK, SIGMA, STD_ERROR, TAU, Settings,
)
from condbias._kernels.job cimport Doubles, fill, flag_row, read_ahead, row
from condbias._kernels.pooled cimport (
    BLOCK, TILE, Gapped, Omitted, cancels, dof_of, errors_from, figure, figure_of, gain_of, is_present, margin_of,
    outweighs, read_gapped, report_pooled, sum_blocks, without,
)
from condbias._kernels.sums cimport Summary
from condbias._kernels.vecmath cimport to_bits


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
    int column, Settings settings, Summary whole, double variance, double dof, const double* value, const double* gain,
    Py_ssize_t count, Doubles out,
) noexcept nogil:
    """Returns whether any downdate takes nearly all the RSS."""
    cdef uint64_t signs = 0
    cdef Downdate left
    cdef Py_ssize_t i
    for i in range(count):
        left = without(whole, variance, value[i], gain[i])
        out[i] = figure(column, settings, &whole, dof, left)
        signs |= to_bits(margin_of(whole, left))
    return signs >> 63


cdef inline bint delete_gapped(
    int column, const Pool* pool, const Kept* fit, const double* given, const unsigned char* removed, Py_ssize_t count,
    Doubles out,
) noexcept nogil:
    """For a block in which some results are absent. Returns whether any downdate cancels."""
    cdef double value[BLOCK]
    cdef double gain[BLOCK]
    cdef double origin = fit.mean.origin, unchanged = figure_of(column, pool.model, fit)
    cdef double dof = dof_of(pool.model, fit.count - 1.0)
    cdef Py_ssize_t i, faults
    for i in range(count):
        value[i], gain[i] = given[i] if given[i] == given[i] else origin, pool.gain[i] if given[i] == given[i] else 0.0
    for i in range(count if removed != NULL else 0):
        gain[i] = 0.0 if removed[i] else gain[i]
    faults = delete_each(column, pool.model.settings, fit.mean, pool.variance, dof, value, gain, count, out)
    for i in range(count):
        out[i] = unchanged if gain[i] == 0.0 else out[i]
        faults |= -1 if outweighs(gain[i]) else 0
    return faults != 0


cdef inline void delete_column(
    int column, Pool* pool, const Kept* fits, Py_ssize_t start, Py_ssize_t stop, bint* doubts,
) noexcept nogil:
    cdef Settings settings = pool.model.settings
    cdef Py_ssize_t replicate, size, first = 0, count = pool.model.unit_count
    cdef double dof = dof_of(pool.model, count - 1.0)
    cdef const unsigned char* removed
    cdef const double* value
    cdef const Kept* fit
    cdef double* out
    while first < count:
        size = min(<Py_ssize_t>BLOCK, count - first)
        for replicate in range(start, stop):
            fit, value = &fits[replicate], row(pool.model.inputs.value, replicate) + first
            out = pool.output.columns[column] + replicate * count + first
            set_gains(pool, errors_from(pool, replicate, first), size, fit.mean.information)
            read_ahead(value, size)
            if fit.count == count:
                doubts[replicate - start] |= pool.lopsided | delete_each(
                    column, settings, fit.mean, pool.variance, dof, value, pool.gain, size, out,
                )
            else:
                removed = flag_row(pool.model.inputs.removed, replicate)
                removed = removed + first if removed != NULL else NULL
                doubts[replicate - start] |= delete_gapped(column, pool, fit, value, removed, size, out)
        first += size


cdef void refit(
    Pool* pool, Summary whole, Py_ssize_t replicate, const Py_ssize_t* sets, Py_ssize_t deleted,
) noexcept nogil:
    """Few deletions need this, since each takes nearly all of a sum."""
    cdef Py_ssize_t slot = replicate * pool.output.width + deleted
    cdef Kept left
    sum_blocks(pool, replicate, Omitted(flag_row(pool.model.inputs.removed, replicate), sets, deleted), &left)
    report_pooled(pool, &left, 1, slot)
    if pool.output.columns[BIAS] != NULL:
        pool.output.columns[BIAS][slot] = (whole.origin - left.mean.origin) + (whole.shift - left.mean.shift)


cdef void refit_cancelled(Pool* pool, Summary whole, Py_ssize_t replicate) noexcept nogil:
    cdef const double* value = row(pool.model.inputs.value, replicate)
    cdef const double* error = row(pool.model.inputs.error, replicate)
    cdef const unsigned char* removed = flag_row(pool.model.inputs.removed, replicate)
    cdef double gain
    cdef Py_ssize_t i
    for i in range(pool.model.unit_count):
        gain = gain_of(whole.information, error[i] * error[i] if error != NULL else 1.0)
        if is_present(value, removed, i) and cancels(whole, gain, without(whole, 0.0, value[i], gain)):
            refit(pool, whole, replicate, NULL, i)


cdef void delete_pooled(Pool* pool, const Kept* fits, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Writes the deletion of each result from a tile of replicates."""
    cdef Settings settings = pool.model.settings
    cdef Py_ssize_t replicate, count = pool.model.unit_count
    cdef bint has_sigma = dof_of(pool.model, count - 1.0) > 0.0 or settings.sigma == settings.sigma
    cdef bint doubts[TILE]
    cdef int column
    memset(doubts, 0, sizeof(doubts))
    for column in range(<int>COLUMN_COUNT):
        if pool.output.columns[column] == NULL:
            continue
        # A constant column lets the compiler strip each loop down to its own formula.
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
            refit_cancelled(pool, fits[replicate].mean, replicate)
    if pool.output.status != NULL:
        memset(pool.output.status + start * count, OK if has_sigma else NO_SIGMA, (stop - start) * count)


cdef inline void add_to_sets(
    Summary whole, const double* value, const double* weight, const double* present, const Py_ssize_t* sets,
    Py_ssize_t count, SetSums* sums,
) noexcept nogil:
    cdef double residual, pull
    cdef SetSums own
    cdef Py_ssize_t i
    for i in range(count):
        own, residual = sums[sets[i]], (value[i] - whole.origin) - whole.shift
        pull = weight[i] * residual
        sums[sets[i]] = SetSums(
            own.weight + weight[i], own.first + pull, own.second + pull * residual, own.count + present[i],
        )


cdef inline Downdate without_set(Summary whole, SetSums own) noexcept nogil:
    return downdate(whole.information, own.weight, own.first, own.second)


cdef inline void write_sets(int column, const Pool* pool, Kept fit, const SetSums* sums, Doubles out) noexcept nogil:
    cdef Settings settings = pool.model.settings
    cdef double dof = dof_of(pool.model, fit.count)
    cdef Py_ssize_t c
    for c in range(pool.output.width):
        out[c] = figure(column, settings, &fit.mean, dof - sums[c].count, without_set(fit.mean, sums[c]))


cdef bint delete_pooled_sets(
    Pool* pool, const Kept* fit, Py_ssize_t replicate, const Py_ssize_t* sets, SetSums* sums,
) noexcept nogil:
    """Writes the deletion of each set, unless one leaves no more results than groups. Returns whether it did."""
    cdef Omitted omitted = Omitted(flag_row(pool.model.inputs.removed, replicate), NULL, -1)
    cdef Py_ssize_t c, size, faults = 0, first = 0, count = pool.model.unit_count, width = pool.output.width
    cdef Summary whole = fit.mean
    cdef double most = fit.count - pool.model.stratum_count, heaviest = (1.0 - CANCELLED) * whole.information
    cdef double* out
    cdef Gapped block
    cdef int column
    memset(sums, 0, width * sizeof(SetSums))
    while first < count:
        size = min(<Py_ssize_t>BLOCK, count - first)
        read_gapped(pool, replicate, omitted, first, size, &block)
        add_to_sets(whole, block.value, block.weight, block.present, sets + first, size, sums)
        first += size
    for c in range(width):
        faults |= -1 if sums[c].count >= most else 0
    if faults:
        return False
    for column in range(<int>COLUMN_COUNT):
        out = pool.output.columns[column]
        if out != NULL and column == BIAS:
            write_sets(BIAS, pool, fit[0], sums, out + replicate * width)
        elif out != NULL:
            write_sets(column, pool, fit[0], sums, out + replicate * width)
    for c in range(width):
        if (sums[c].weight > heaviest) | (margin_of(whole, without_set(whole, sums[c])) < 0.0):
            refit(pool, whole, replicate, sets, c)
    if pool.output.status != NULL:
        memset(pool.output.status + replicate * width, OK, width)
    return True
