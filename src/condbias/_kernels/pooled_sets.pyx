"""Downdates of a plain weighted mean by whole sets. One that cancels is summed again."""

from libc.string cimport memset

from condbias._kernels.downdates cimport Downdate, downdate
from condbias._kernels.figures cimport BIAS, CANCELLED, COLUMN_COUNT, OK, Settings
from condbias._kernels.job cimport Doubles, allocate, doubles, fetch, fill, flag_row, row
from condbias._kernels.pooled cimport (
    BLOCK, TILE, Gapped, Means, Omitted, dof_of, figure, is_uniform, margin_of, read_gapped, set_fit,
)
from condbias._kernels.pooled_deletions cimport refit
from condbias._kernels.sums cimport Summary


cdef inline SetSums with_result(SetSums own, double residual, double weight, double present) noexcept nogil:
    cdef double pull = weight * residual
    return SetSums(own.weight + weight, own.first + pull, own.second + pull * residual, own.count + present)


cdef inline Downdate without_set(Summary whole, SetSums own) noexcept nogil:
    return downdate(whole.information, own.weight, own.first, own.second)


cdef inline bint set_cancels(Summary whole, SetSums own) noexcept nogil:
    return (own.weight > (1.0 - CANCELLED) * whole.information) | (margin_of(whole, without_set(whole, own)) < 0.0)


cdef bint sum_sets(
    Pool* pool, const Kept* fit, Py_ssize_t replicate, const Py_ssize_t* sets, SetSums* sums,
) noexcept nogil:
    """Returns whether every deletion leaves more results than groups."""
    cdef Omitted omitted = Omitted(flag_row(pool.inputs.removed, replicate), NULL, -1)
    cdef Py_ssize_t c, i, size, faults = 0, first = 0, count = pool.model.unit_count
    cdef double origin = fit.mean.origin, shift = fit.mean.shift, most = fit.count - pool.model.stratum_count
    cdef Gapped block
    memset(sums, 0, pool.output.width * sizeof(SetSums))
    while first < count:
        size = min(<Py_ssize_t>BLOCK, count - first)
        read_gapped(pool, replicate, omitted, first, size, &block)
        for i in range(size):
            c = sets[first + i]
            sums[c] = with_result(sums[c], (block.value[i] - origin) - shift, block.weight[i], block.present[i])
        first += size
    for c in range(pool.output.width):
        faults |= -1 if sums[c].count >= most else 0
    return faults == 0


cdef inline void write_sets(int column, const Pool* pool, Kept fit, const SetSums* sums, Doubles out) noexcept nogil:
    cdef Settings settings = pool.model.settings
    cdef double dof = dof_of(pool.model, fit.count)
    cdef Py_ssize_t c
    for c in range(pool.output.width):
        out[c] = figure(column, settings, &fit.mean, dof - sums[c].count, without_set(fit.mean, sums[c]))


cdef bint delete_from_one(Pool* pool, SetSpace* space, const Kept* fit, Py_ssize_t replicate) noexcept nogil:
    """Returns whether it could."""
    cdef Py_ssize_t c, faults = 0, width = pool.output.width
    cdef const SetSums* sums = space.sums
    cdef Summary whole = fit.mean
    cdef double* out
    cdef int column
    if not sum_sets(pool, fit, replicate, space.sets, space.sums):
        return False
    for column in range(<int>COLUMN_COUNT):
        out = pool.output.columns[column]
        if out != NULL and column == BIAS:
            write_sets(BIAS, pool, fit[0], sums, out + replicate * width)
        elif out != NULL:
            write_sets(column, pool, fit[0], sums, out + replicate * width)
    for c in range(width):
        faults |= -1 if set_cancels(whole, sums[c]) else 0
    for c in range(width if faults else 0):
        if set_cancels(whole, sums[c]):
            refit(pool, whole, replicate, space.sets, c)
    return True


cdef inline void add_unit(
    const Means* means, const double* value, Py_ssize_t stride, double weight, Doubles lanes,
) noexcept nogil:
    cdef SetSums own
    cdef Py_ssize_t i
    for i in range(<Py_ssize_t>TILE):
        own = SetSums(0.0, lanes[i], lanes[TILE + i], 0.0)
        own = with_result(own, (value[i * stride] - means.origin[i]) - means.shift[i], weight, 1.0)
        lanes[i], lanes[TILE + i] = own.first, own.second


cdef inline bint write_lanes(
    int column, const Pool* pool, const Means* means, SetSums shared, const double* lanes, double* out,
) noexcept nogil:
    """One set's figure in each replicate. Returns whether any cancels."""
    cdef Settings settings = pool.model.settings
    cdef double figures[<int>TILE]
    cdef double dof = dof_of(pool.model, means.count[0]) - shared.count
    cdef Py_ssize_t i, faults = 0, width = pool.output.width
    cdef Summary whole
    cdef SetSums own
    for i in range(<Py_ssize_t>TILE):
        whole = Summary(means.origin[i], means.shift[i], means.information[0], means.rss[i])
        own = SetSums(shared.weight, lanes[i], lanes[TILE + i], shared.count)
        figures[i] = figure(column, settings, &whole, dof, without_set(whole, own))
        faults |= -1 if set_cancels(whole, own) else 0
    for i in range(<Py_ssize_t>TILE):
        out[i * width] = figures[i]
    return faults != 0


cdef int delete_from_tile(Pool* pool, SetSpace* space, const Kept* fits, Py_ssize_t start) except -1 nogil:
    """Takes uniform replicates that share their errors side by side. Returns whether it could."""
    cdef Py_ssize_t c, i, count = pool.model.unit_count, width = pool.output.width
    cdef const double* value = row(pool.inputs.value, start)
    cdef const double* lanes
    cdef double* out
    cdef bint doubted
    cdef Means means
    cdef int column
    if space.shared == NULL:
        if not sum_sets(pool, &fits[start], start, space.sets, space.sums):
            return False
        space.shared, space.lanes = space.sums, doubles(pool.model.job, 2 * TILE * width)
        space.sums = <SetSums*>allocate(pool.model.job, width * sizeof(SetSums))
    for i in range(<Py_ssize_t>TILE):
        set_fit(&means, i, fits[start + i].mean, count)
    fill(space.lanes, 2 * TILE * width, 0.0)
    for i in range(count):
        fetch(value, TILE * (count + i), TILE)
        add_unit(&means, value + i, count, pool.weight[i], space.lanes + 2 * TILE * space.sets[i])
    for c in range(width):
        lanes, doubted = space.lanes + 2 * TILE * c, False
        for column in range(<int>COLUMN_COUNT):
            out = pool.output.columns[column]
            if out != NULL:
                fetch(out, (start + TILE) * width + TILE * c, TILE)
            if out != NULL and column == BIAS:
                doubted = write_lanes(BIAS, pool, &means, space.shared[c], lanes, out + start * width + c)
            elif out != NULL:
                doubted = write_lanes(column, pool, &means, space.shared[c], lanes, out + start * width + c)
        for i in range(<Py_ssize_t>TILE if doubted else 0):
            if set_cancels(fits[start + i].mean, SetSums(space.shared[c].weight, lanes[i], lanes[TILE + i], 0.0)):
                refit(pool, fits[start + i].mean, start + i, space.sets, c)
    return True


cdef Py_ssize_t delete_pooled_sets(
    Pool* pool, SetSpace* space, const Kept* fits, Py_ssize_t start, Py_ssize_t stop,
) except -1 nogil:
    """Returns `stop`, or the first replicate in which some deletion leaves no more results than groups."""
    cdef Py_ssize_t end = start, width = pool.output.width
    if space.sums == NULL:
        space.sums = <SetSums*>allocate(pool.model.job, width * sizeof(SetSums))
    if stop - start == TILE and pool.inputs.error.stride == 0 and is_uniform(pool, fits, start, stop):
        end = stop if delete_from_tile(pool, space, fits, start) else start
    while end < stop and delete_from_one(pool, space, &fits[end], end):
        end += 1
    if pool.output.status != NULL:
        memset(pool.output.status + start * width, OK, (end - start) * width)
    return end
