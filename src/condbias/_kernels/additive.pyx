"""Mandel-Paule fits and their single deletions, in time linear in the results.

Rank-one downdates at a few values of tau give each deletion's chi² as a smooth function, whose root is its own tau.
"""

from libc.math cimport INFINITY, fabs, sqrt

from condbias._kernels.bounds cimport CHUNK
from condbias._kernels.chebyshev cimport (
    MOST_DEGREES, Nodes, divide_differences, interpolate, nodes_needed, place_nodes,
)
from condbias._kernels.downdates cimport Downdate
from condbias._kernels.figures cimport COLUMN_COUNT, OK, TAU
from condbias._kernels.job cimport doubles, fill, indices, row, spend
from condbias._kernels.pooled cimport cancels, figure, gain_of, without
from condbias._kernels.sums cimport dot, summarise
from condbias._kernels.vecmath cimport at_least, at_most, fast_expm1, fast_log


cdef enum:
    CHI2_ROW
    FALL_ROW
    VARIANCE_ROW
    ROWS


# The weighted mean at each node x, where tau² + the least variance is `unit` * exp(2 x).
cdef struct Ladder:
    Nodes nodes
    double unit
    double least_step  # the x at which tau is 0
    double extra[MOST_DEGREES]
    Summary summaries[MOST_DEGREES]


cdef Summary summarise_at(
    double* weight, const double* value, const double* error, Py_ssize_t count, double extra,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        weight[i] = 1.0 / (error[i] * error[i] + extra)
    return summarise(value, weight, count)


cdef int solve_additive(AdditiveSpace* space, const Model* model, Py_ssize_t replicate) except -1 nogil:
    """Returns whether tau was found. There is no prior."""
    cdef const double* value = row(model.inputs.value, replicate)
    cdef Py_ssize_t i, count = model.unit_count
    cdef double dof = count - 1.0, origin, shift
    if space.weight == NULL:
        space.weight, space.doubted = doubles(model.job, count), indices(model.job, count)
    space.extra = 0.0
    # 1 / chi² is concave in tau², so Newton's method on it climbs to the root without overshooting.
    for _ in range(100):
        space.summary = summarise_at(space.weight, value, row(model.inputs.error, replicate), count, space.extra)
        origin, shift = space.summary.origin, space.summary.shift
        for i in range(count):
            space.weight[i] *= (value[i] - origin) - shift
        space.slope = dot(space.weight, space.weight, count)
        spend(model.job, 3.0 * count)
        if not space.slope < INFINITY:
            break
        if space.summary.rss <= dof * (1.0 + 1e-13):
            return True
        space.extra += (space.summary.rss - dof) / space.slope * (space.summary.rss / dof)
    return False


cdef void build_ladder(
    AdditiveSpace* space, const double* value, const double* error, Py_ssize_t count, Ladder* ladder,
) noexcept nogil:
    cdef Summary whole = space.summary
    cdef double least = INFINITY, largest_drop = 0.0, drop, low, high, excess = whole.rss - (count - 2.0)
    cdef Py_ssize_t i
    cdef int k
    for i in range(count):
        least = at_most(least, error[i])
        drop = without(whole, 0.0, value[i], gain_of(whole.information, error[i] * error[i] + space.extra)).drop
        largest_drop = drop if largest_drop < drop < 0.5 * whole.rss else largest_drop
    ladder.unit = space.extra + least * least
    ladder.least_step = 0.5 * fast_log(least * least / ladder.unit)
    # The root's first-order moves, with a margin. A deletion that still falls outside is refitted.
    high = at_least(1.5 * excess / (space.slope * ladder.unit + 1e-300), 1e-6)
    low = at_least(at_most(1.5 * (excess - largest_drop) / (space.slope * ladder.unit + 1e-300), 0.0), -0.6)
    low, high = at_least(0.5 * fast_log(1.0 + low), ladder.least_step), at_most(0.5 * fast_log(1.0 + high), 0.6)
    place_nodes(&ladder.nodes, nodes_needed(low, high) + 2, low, high)
    for k in range(ladder.nodes.count):
        ladder.extra[k] = space.extra + ladder.unit * fast_expm1(2.0 * ladder.nodes.at[k])
        ladder.summaries[k] = summarise_at(space.weight, value, error, count, ladder.extra[k])


cdef void tabulate(
    const Ladder* ladder, Summary whole, const double* value, const double* error, Py_ssize_t count,
    double* table, double* doubt,
) noexcept nogil:
    """The Newton coefficients of up to CHUNK deletions' chi², fall of the mean, and variance."""
    cdef Summary rung
    cdef Downdate left
    cdef double gain, extra, moved
    cdef double* rows
    cdef Py_ssize_t i
    cdef int k
    fill(doubt, count, 0.0)
    for k in range(ladder.nodes.count):
        rung, extra, rows = ladder.summaries[k], ladder.extra[k], table + k * ROWS * CHUNK
        moved = (whole.origin - rung.origin) + (whole.shift - rung.shift)
        for i in range(count):
            gain = gain_of(rung.information, error[i] * error[i] + extra)
            left = without(rung, 1.0 / rung.information, value[i], gain)
            rows[CHI2_ROW * CHUNK + i], rows[FALL_ROW * CHUNK + i] = rung.rss - left.drop, moved + left.fall
            rows[VARIANCE_ROW * CHUNK + i] = left.variance
            doubt[i] += 1.0 if cancels(rung, gain, left) else 0.0
    for k in range(<int>ROWS):
        divide_differences(&ladder.nodes, table + k * CHUNK, ROWS * CHUNK, count)


cdef void find_steps(
    const Ladder* ladder, const double* table, Py_ssize_t count, double dof, double* step, double* doubt,
) noexcept nogil:
    cdef double chi2[CHUNK]
    cdef double slope[CHUNK]
    cdef double low = ladder.nodes.low, high = ladder.nodes.high, zero = ladder.least_step
    cdef Py_ssize_t i
    fill(step, count, 0.0)
    for _ in range(3 if high - low < 0.002 else 6):
        interpolate(&ladder.nodes, table, ROWS * CHUNK, count, step, chi2, slope)
        for i in range(count):
            step[i] = at_least(at_most(step[i] + (chi2[i] - dof) / at_least(-slope[i], 1e-300), high), low)
    interpolate(&ladder.nodes, table, ROWS * CHUNK, count, step, chi2, slope)
    for i in range(count):
        doubt[i] += 0.0 if (fabs(chi2[i] - dof) < 1e-12 * dof) | ((step[i] <= zero) & (chi2[i] < dof)) else 1.0


cdef Py_ssize_t delete_additive(
    AdditiveSpace* space, const Model* model, Output* output, Py_ssize_t replicate,
) except -1 nogil:
    """Writes every deletion from a solved fit. Lists in `space.doubted`, and counts, those that must be refitted."""
    cdef double table[MOST_DEGREES * ROWS * CHUNK]
    cdef double at_root[ROWS][CHUNK]
    cdef double step[CHUNK]
    cdef double doubt[CHUNK]
    cdef double unused[CHUNK]
    cdef const double* value = row(model.inputs.value, replicate)
    cdef const double* error = row(model.inputs.error, replicate)
    cdef Py_ssize_t i, size, first = 0, count = model.unit_count, doubts = 0
    cdef Summary whole = Summary(space.summary.origin, space.summary.shift, space.summary.information, 0.0)
    cdef Ladder ladder
    cdef double* out
    cdef int k
    build_ladder(space, value, error, count, &ladder)
    while first < count:
        size = min(<Py_ssize_t>CHUNK, count - first)
        tabulate(&ladder, whole, value + first, error + first, size, table, doubt)
        find_steps(&ladder, table, size, count - 2.0, step, doubt)
        for k in range(<int>ROWS):
            interpolate(&ladder.nodes, table + k * CHUNK, ROWS * CHUNK, size, step, at_root[k], unused)
        for k in range(<int>COLUMN_COUNT):
            if output.columns[k] == NULL:
                continue
            out = output.columns[k] + replicate * count + first
            for i in range(size if k == TAU else 0):
                out[i] = sqrt(at_least(space.extra + ladder.unit * fast_expm1(2.0 * step[i]), 0.0))
                out[i] = out[i] if step[i] > ladder.least_step else 0.0
            for i in range(0 if k == TAU else size):
                out[i] = figure(k, model.settings, &whole, count - 2.0, Downdate(
                    at_root[<int>VARIANCE_ROW][i], at_root[<int>FALL_ROW][i], -at_root[<int>CHI2_ROW][i]))
        for i in range(size):
            if output.status != NULL:
                output.status[replicate * count + first + i] = OK
            space.doubted[doubts] = first + i
            doubts += doubt[i] != 0.0 or count == 2
        spend(model.job, 100.0 * size)
        first += size
    return doubts
