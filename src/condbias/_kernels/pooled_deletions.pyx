"""Downdates of a plain weighted mean, written straight to the outputs. One that cancels is summed again."""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memset

from condbias._kernels.downdates cimport Downdate
from condbias._kernels.figures cimport (
    BIAS, CANCELLED, COLUMN_COUNT, ESTIMATE, NO_SIGMA, OK, RISK, SIGMA, STD_ERROR, TAU, Settings,
)
from condbias._kernels.job cimport Doubles, fill, flag_row, read_ahead, row
from condbias._kernels.packs cimport PACK, Pack, zeros
from condbias._kernels.pooled cimport (
    BLOCK, MARGIN, PACED, TILE, Omitted, cancels, dof_of, errors_from, figure, figure_of, gain_of, is_present,
    is_uniform, margin_of, odds_against, outweighs, report_pooled, sum_blocks, without,
)
from condbias._kernels.streams cimport fence, starts_line, stream_row
from condbias._kernels.sums cimport Summary
from condbias._kernels.vecmath cimport at_least, to_bits


cdef extern from *:
    """
    /* A constant column strips each loop down to its own formula, but only if every call is inlined. */
    struct condbias_pool;
    struct condbias_kept;
    #ifdef __GNUC__
    __attribute__((flatten))
    #endif
    static void condbias_delete_columns(
        struct condbias_pool*, const struct condbias_kept*, Py_ssize_t, Py_ssize_t, int*);
    """


cdef inline bint find_gains(
    double information, const double* error, const double* least, Py_ssize_t count, Doubles gain,
) noexcept nogil:
    """Returns whether any result may outweigh the others. One whose `least` odds are infinite gets no gain."""
    cdef uint64_t signs = 0
    cdef double odds
    cdef Py_ssize_t i
    read_ahead(error, count if count >= PACED else 0)
    for i in range(count):
        odds = odds_against(information, error[i] * error[i])
        odds = at_least(odds, least[i]) if least != NULL else odds
        gain[i] = 1.0 / odds
        signs |= to_bits(odds - 2.0 * CANCELLED)
    return signs >> 63


cdef inline void set_gains(Pool* pool, const double* error, Py_ssize_t count, double information) noexcept nogil:
    if error != pool.gained or information != pool.gained_information:
        pool.gained, pool.gained_information, pool.variance = error, information, 1.0 / information
        pool.lopsided = find_gains(information, error, NULL, count, pool.gain)
        fill(pool.gain - MARGIN, MARGIN, 0.0)
        fill(pool.gain + count, MARGIN, 0.0)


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
    cdef const double* gains = pool.gain
    cdef double origin = fit.mean.origin, unchanged = figure_of(column, pool.model, fit)
    cdef double dof = dof_of(pool.model, fit.count - 1.0)
    cdef Py_ssize_t i, faults
    for i in range(count):
        value[i], gain[i] = given[i] if given[i] == given[i] else origin, gains[i] if given[i] == given[i] else 0.0
    for i in range(count if removed != NULL else 0):
        gain[i] = 0.0 if removed[i] else gain[i]
    faults = delete_each(column, pool.model.settings, fit.mean, pool.variance, dof, value, gain, count, out)
    for i in range(count):
        out[i] = unchanged if gain[i] == 0.0 else out[i]
        faults |= -1 if outweighs(gain[i]) else 0
    return faults != 0


cdef inline void delete_blocks(
    int column, Pool* pool, const Kept* fits, Py_ssize_t start, Py_ssize_t stop, bint* doubts,
) noexcept nogil:
    """For any tile."""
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
            fit, value = &fits[replicate], row(pool.inputs.value, replicate) + first
            out = pool.output.columns[column] + replicate * count + first
            set_gains(pool, errors_from(pool, replicate, first), size, fit.mean.information)
            read_ahead(value, size)
            if fit.count == count:
                doubts[replicate - start] |= pool.lopsided | delete_each(
                    column, settings, fit.mean, pool.variance, dof, value, pool.gain, size, out,
                )
            else:
                removed = flag_row(pool.inputs.removed, replicate)
                removed = removed + first if removed != NULL else NULL
                doubts[replicate - start] |= delete_gapped(column, pool, fit, value, removed, size, out)
        first += size


cdef inline void delete_rows(
    int column, bint own_errors, bint streaming, Pool* pool, const Kept* fits, Py_ssize_t start, Py_ssize_t stop,
    bint* doubts,
) noexcept nogil:
    """For a tile that is `uniform`. A row that is streamed borrows from its neighbours to fill its packs."""
    cdef Settings settings = pool.model.settings
    cdef Py_ssize_t i, lead = 0, count = pool.model.unit_count, reach = count
    cdef double dof = dof_of(pool.model, count - 1.0), variance = 0.0
    cdef const double* value = row(pool.inputs.value, start)
    cdef const double* error = errors_from(pool, start, 0)
    cdef double* gain = pool.gain
    cdef double* out = pool.output.columns[column] + start * count
    cdef double staged[BLOCK + 2 * MARGIN]
    cdef double least[BLOCK + 2 * MARGIN]
    cdef Summary whole
    cdef Pack carry = zeros()
    cdef bint lopsided = False
    if own_errors:
        pool.gained = NULL
        for i in range(count + 2 * MARGIN if streaming else 0):
            least[i] = -INFINITY if MARGIN <= i < MARGIN + count else INFINITY
    else:
        set_gains(pool, error, count, fits[start].mean.information)
        variance, lopsided = pool.variance, pool.lopsided
    for i in range(stop - start):
        if streaming:
            reach = (lead + count + PACK - 1) & -PACK
        whole = fits[start + i].mean
        if own_errors:
            variance = 1.0 / whole.information
            lopsided = find_gains(
                whole.information, error - lead, least + MARGIN - lead if streaming else NULL, reach, gain,
            )
        doubts[i] |= lopsided | delete_each(
            column, settings, whole, variance, dof, value - lead, gain if own_errors else gain - lead, reach,
            &staged[0] if streaming else out,
        )
        if streaming:
            carry = stream_row(out - lead, staged, lead, lead + count, carry, value)
            lead = (lead + count) & (PACK - 1)
        else:
            read_ahead(value, count if count >= PACED else 0)
        value, error, out = value + count, error + (count if own_errors else 0), out + count


cdef inline void delete_column(
    int column, Pool* pool, const Kept* fits, Py_ssize_t start, Py_ssize_t stop, bint* doubts,
) noexcept nogil:
    cdef Py_ssize_t count = pool.model.unit_count
    cdef const double* out = pool.output.columns[column]
    cdef bint streaming = pool.streaming and starts_line(out + start * count) and starts_line(out + stop * count)
    if not is_uniform(pool, fits, start, stop):
        delete_blocks(column, pool, fits, start, stop, doubts)
    elif streaming and count >= PACED and pool.inputs.error.stride:
        delete_rows(column, True, True, pool, fits, start, stop, doubts)
    elif streaming and count >= PACED:
        delete_rows(column, False, True, pool, fits, start, stop, doubts)
    elif pool.inputs.error.stride:
        delete_rows(column, True, False, pool, fits, start, stop, doubts)
    else:
        delete_rows(column, False, False, pool, fits, start, stop, doubts)


cdef void delete_columns "condbias_delete_columns"(
    Pool* pool, const Kept* fits, Py_ssize_t start, Py_ssize_t stop, bint* doubts,
) noexcept nogil:
    cdef Py_ssize_t count = pool.model.unit_count
    cdef int column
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
            delete_blocks(column, pool, fits, start, stop, doubts)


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
    memset(doubts, 0, sizeof(doubts))
    delete_columns(pool, fits, start, stop, doubts)
    for replicate in range(start, stop):
        if doubts[replicate - start]:
            fence()
            refit_cancelled(pool, fits[replicate].mean, replicate)
    if pool.output.status != NULL:
        memset(pool.output.status + start * count, OK if has_sigma else NO_SIGMA, (stop - start) * count)
