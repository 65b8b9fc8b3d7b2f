"""Places nodes over one coefficient and evaluates the bounds' probabilities on them.

Where no bound is much sharper than the exact results' mean, the trapezoid rule converges geometrically at a
spacing that the curvature gives in advance. Otherwise Gauss-Legendre panels shrink around each step.
"""

from libc.math cimport INFINITY, ceil, fabs, log, sqrt
from libc.string cimport memcpy

from condbias._kernels.bounds cimport Truncations, truncate
from condbias._kernels.job cimport doubles, fill, spend
from condbias._kernels.nodes cimport LEGENDRE16_NODES, LEGENDRE16_WEIGHTS
from condbias._kernels.vecmath cimport at_least, at_most, fast_exp, fast_log


cdef extern from *:
    """
    #define CONDBIAS_SPACING 0.88
    #define CONDBIAS_PANEL_WIDTH 7.0
    #define CONDBIAS_STEP_END 8.5
    """
    # In deviations of the sharpest possible curvature; both rules are then good to about 1e-10.
    const double SPACING "CONDBIAS_SPACING"
    const double PANEL_WIDTH "CONDBIAS_PANEL_WIDTH"
    # A bound that is met by this many deviations has probability 1.
    const double STEP_END "CONDBIAS_STEP_END"

cdef enum:
    PANEL = 16
    MOST_NODES = 1 << 22


cdef double* moved(Grid* grid, const double* array, Py_ssize_t capacity) except NULL nogil:
    cdef double* larger = doubles(grid.job, capacity)
    if grid.capacity:
        memcpy(larger, array, grid.capacity * sizeof(double))
    return larger


cdef int reserve(Grid* grid, Py_ssize_t count) except -1 nogil:
    if count > grid.capacity:
        count = max(count, 2 * grid.capacity, <Py_ssize_t>CHUNK)
        grid.node = moved(grid, grid.node, count)
        grid.rule = moved(grid, grid.rule, count)
        grid.log_density = moved(grid, grid.log_density, count)
        grid.stretch = moved(grid, grid.stretch, count)
        grid.total = moved(grid, grid.total, count)
        grid.spread = moved(grid, grid.spread, count)
        grid.weight = doubles(grid.job, count)
        grid.capacity = count
    return 0


cdef double bound_factor(
    const Bound* bound, double tau, double anchor, const double* node, Py_ssize_t count, bint detailed, Factor* factor,
) noexcept nogil:
    """Fills `factor` at up to CHUNK nodes, and returns the constant that its exponent leaves out."""
    cdef Truncations t
    cdef double peak[CHUNK]
    cdef double error = bound.errors[0], precision = 1.0 / error, slope = -bound.loading * precision
    cdef double mean = bound.loading * anchor
    cdef double a = (bound.lower - mean) * tau * precision, b = (bound.upper - mean) * tau * precision
    cdef double start = at_least(at_least(a, -b), 0.0), above = a - start, below = -b - start
    cdef double width = bound.width * tau * precision, step, rise, ratio, chance, part, change
    cdef double side = 0.0 if start < 30.0 else 1.0 if a > 0.0 else -1.0
    cdef Py_ssize_t i
    cdef int component
    # A far bound's steep slope is kept apart, to cancel against the others' once rather than at each node.
    factor.tilt = -start * side * slope
    for i in range(count):
        step = slope * node[i]
        t.a[i], t.b[i], t.width[i] = a + step, b + step, width
        rise = at_least(at_least(above + step, below - step), -start)
        factor.exponent[i] = start * (side * step - rise) - 0.5 * rise * rise
        factor.exponent[i] = -0.5 * step * step if (side != 0.0) & (side * step > -start) else factor.exponent[i]
        peak[i] = start + rise
    truncate(&t, count, bound)
    chance = 1.0 if bound.components == 1 else 1.0 / 6.0
    for i in range(count):
        factor.mass[i], factor.stretch[i] = chance * t.mass[i], t.stretch[i]
    if detailed:
        for i in range(count):
            factor.mean[i], factor.variance[i] = error * t.mean[i], error * error * t.variance[i]
            factor.pull[i] = precision * t.mean[i]
            factor.stiffness[i] = precision * precision * (1.0 - t.variance[i])

    for component in range(1, bound.components):
        error, chance = bound.errors[component], 2.0 / 3.0 if component == 1 else 1.0 / 6.0
        ratio, precision = bound.errors[0] / error, 1.0 / error
        for i in range(count):
            step = slope * node[i]
            t.a[i], t.b[i], t.width[i] = (a + step) * ratio, (b + step) * ratio, width * ratio
        truncate(&t, count, bound)
        for i in range(count):
            part = chance * t.mass[i] * fast_exp(0.5 * peak[i] * peak[i] * (1.0 - ratio * ratio))
            factor.mass[i] += part
            t.mass[i] = part / factor.mass[i]
            factor.stretch[i] += t.mass[i] * (t.stretch[i] - factor.stretch[i])
        if detailed:
            for i in range(count):
                part, change = t.mass[i], error * t.mean[i] - factor.mean[i]
                factor.mean[i] += part * change
                factor.variance[i] = ((1.0 - part) * (factor.variance[i] + part * change * change)
                                      + part * error * error * t.variance[i])
                factor.pull[i] += part * (precision * t.mean[i] - factor.pull[i])
                factor.stiffness[i] += part * (precision * precision * (1.0 - t.variance[i]) - factor.stiffness[i])
    return -0.5 * start * start


cdef int evaluate(Grid* grid, const Block* block, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
    """Fills the grid's functions at up to CHUNK nodes."""
    cdef Factor spare
    cdef Factor* factor
    cdef double mass[CHUNK]
    cdef const double* node = grid.node + first
    cdef double* log_density = grid.log_density + first
    cdef double* stretch = grid.stretch + first
    cdef double* total = grid.total + first
    cdef double* spread = grid.spread + first
    cdef double information = block.information, centre = (block.shift - grid.anchor) * grid.tau, weight, loading
    cdef double tilt = information * centre
    cdef const Bound* bound
    cdef Py_ssize_t i, j
    for i in range(count):
        mass[i] = 1.0
        log_density[i] = stretch[i] = total[i] = spread[i] = 0.0
    grid.log_scale = -0.5 * information * centre * centre
    for j in range(block.count):
        bound = &block.bounds[j]
        if bound.edit == block.skipped:
            continue
        factor = &grid.factors[j] if grid.factors != NULL and j < KEPT_FACTORS else &spare
        grid.log_scale += bound_factor(bound, grid.tau, grid.anchor, node, count, grid.detailed, factor)
        tilt += factor.tilt
        for i in range(count):
            mass[i] *= factor.mass[i]
            log_density[i] += factor.exponent[i]
            stretch[i] += factor.stretch[i]
        if grid.detailed:
            weight, loading = bound.weight, bound.loading
            for i in range(count):
                total[i] += weight * (loading * node[i] + factor.mean[i])
                spread[i] += weight * weight * factor.variance[i]
        # Multiplying the masses saves a logarithm for each unit, until they near underflow.
        if j % 32 == 31 or mass[0] < 1e-60 or mass[count - 1] < 1e-60:
            for i in range(count):
                log_density[i] += fast_log(mass[i])
                mass[i] = 1.0
    for i in range(count):
        log_density[i] += fast_log(mass[i]) + node[i] * (tilt - 0.5 * information * node[i])
    return spend(grid.job, 15.0 * block.count * count)


cdef int climb(Grid* grid, const Block* block, double* gradient, double* curvature) except -1 nogil:
    """Moves the anchor to within about a deviation of the mode, and gives the derivatives there."""
    cdef Factor factor
    cdef const Bound* bound
    cdef double low = -INFINITY, high = INFINITY, here = 0.0, proposal
    cdef Py_ssize_t j
    cdef int iteration
    for iteration in range(400):
        gradient[0] = block.information * (block.shift - grid.anchor) * grid.tau
        curvature[0] = block.information
        for j in range(block.count):
            bound = &block.bounds[j]
            if bound.edit != block.skipped:
                bound_factor(bound, grid.tau, grid.anchor, &here, 1, True, &factor)
                gradient[0] += bound.loading * factor.pull[0]
                curvature[0] += bound.loading * bound.loading * factor.stiffness[0]
        spend(grid.job, 100.0 * block.count)
        if not gradient[0] * (gradient[0] / curvature[0]) > 0.5 or iteration == 399:
            break
        if gradient[0] > 0.0:
            low = grid.anchor
        else:
            high = grid.anchor
        proposal = grid.anchor + gradient[0] / curvature[0] / grid.tau
        if not low < proposal < high:
            proposal = 0.5 * (low + high)
        if not low < proposal < high:
            break
        grid.anchor = proposal
    return 0


cdef double sharpest_curvature(const Grid* grid, const Block* block, double low, double high) noexcept nogil:
    """The most that the log density can curve between two nodes."""
    cdef double curvature = block.information, error, middle, half, clearance
    cdef const Bound* bound
    cdef Py_ssize_t j
    cdef int component
    for j in range(block.count):
        bound = &block.bounds[j]
        if bound.edit == block.skipped:
            continue
        middle, half = bound.loading * 0.5 * (low + high), fabs(bound.loading) * 0.5 * (high - low)
        clearance = at_most(middle - (bound.lower - bound.loading * grid.anchor) * grid.tau,
                            (bound.upper - bound.loading * grid.anchor) * grid.tau - middle) - half
        for component in range(bound.components - 1, -1, -1):
            error = bound.errors[component]
            if clearance < STEP_END * error:
                curvature += (bound.loading / error) * (bound.loading / error)
                break
    return curvature


cdef inline double distance_to_step(double a, double rate, double end) noexcept nogil:
    """How far a limit at `a` deviations, moving at `rate`, is from the span (-STEP_END, end) where it matters."""
    if a <= -STEP_END - 1.0:
        return (-STEP_END - a) / rate if rate > 0.0 else INFINITY
    if a >= end + 1.0:
        return (end - a) / rate if rate < 0.0 else INFINITY
    return 0.0


cdef double panel_width(const Grid* grid, const Block* block, double start, double direction) noexcept nogil:
    """Resolves the steps that are under way at `start`, and ends where another begins."""
    cdef double curvature = block.information, clear = INFINITY, a, b, rate, precision, end, distance, sharpest
    cdef const Bound* bound
    cdef Py_ssize_t j
    cdef int component
    for j in range(block.count):
        bound = &block.bounds[j]
        if bound.edit == block.skipped:
            continue
        a = (bound.lower - bound.loading * grid.anchor) * grid.tau - bound.loading * start
        b = (bound.upper - bound.loading * grid.anchor) * grid.tau - bound.loading * start
        sharpest = 0.0
        for component in range(bound.components):
            precision = 1.0 / bound.errors[component]
            rate = -direction * bound.loading * precision
            # Deep in the tail a wider component takes over; later if an interval makes its own mass small.
            end = INFINITY if component == 0 else STEP_END if bound.width == INFINITY else 1.5 * STEP_END
            distance = at_most(distance_to_step(a * precision, rate, end), distance_to_step(-b * precision, -rate, end))
            if distance == 0.0:
                sharpest = rate * rate
            else:
                clear = at_most(clear, distance)
        curvature += sharpest
    return at_most(PANEL_WIDTH * (0.6 if grid.fine else 1.0) / sqrt(curvature), clear)


cdef int march(Grid* grid, const Block* block, double direction, double depth, double* top) except -1 nogil:
    """Appends panels from the anchor until the log density is `depth` below its `top`. Returns 0 on failure."""
    cdef double start = 0.0, width = INFINITY, least, change
    cdef Py_ssize_t i, first
    while grid.count < MOST_NODES:
        first = grid.count
        reserve(grid, first + PANEL)
        least = 1e-14 * fabs(start)
        width = at_least(at_most(panel_width(grid, block, start, direction), width), least)
        for i in range(<Py_ssize_t>PANEL):
            grid.node[first + i] = start + direction * 0.5 * width * (1.0 + LEGENDRE16_NODES[i])
            grid.rule[first + i] = 0.5 * width * LEGENDRE16_WEIGHTS[i]
        evaluate(grid, block, first, PANEL)
        change = grid.log_density[first + PANEL - 1] - grid.log_density[first]
        if change != change:
            return 0
        # Away from the mode a smooth density can still be too steep for the rule.
        if width > least and (change > 36.0 or -change > (80.0 if grid.log_density[first] < top[0] - 20.0 else 36.0)):
            width *= at_least(24.0 / fabs(change), 1.0 / 64.0)
            continue
        top[0] = at_least(top[0], highest(grid.log_density + first, PANEL))
        grid.count += PANEL
        if grid.log_density[first + PANEL - 1] < top[0] - depth:
            return 1
        start += direction * width
        width = INFINITY
    return 0


cdef void reverse(double* array, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count // 2):
        array[i], array[count - 1 - i] = array[count - 1 - i], array[i]


cdef int lay_panels(Grid* grid, const Block* block, double depth) except -1 nogil:
    cdef double top = -INFINITY, valley = 0.0
    cdef const Bound* bound
    cdef Py_ssize_t j
    # A mixture is within this much of a concave function, so a second mode may lie beyond so deep a valley.
    for j in range(block.count):
        bound = &block.bounds[j]
        if bound.components > 1:
            valley += 2.5 + (log(bound.errors[0] / bound.errors[2]) if bound.width < INFINITY else 0.0)
    depth += at_most(valley, 60.0)
    grid.count, grid.spacing = 0, 0.0
    if march(grid, block, -1.0, depth, &top):
        reverse(grid.node, grid.count)
        reverse(grid.rule, grid.count)
        reverse(grid.log_density, grid.count)
        reverse(grid.stretch, grid.count)
        reverse(grid.total, grid.count)
        reverse(grid.spread, grid.count)
        if march(grid, block, 1.0, depth, &top):
            return 0
    grid.count = 0
    return 0


cdef int build_grid(Grid* grid, const Block* block, double reach) except -1 nogil:
    """Covers the posterior as `reach` deviations would a normal. The grid is left empty on failure.

    The caller sets `tau`, `detailed`, and `anchor` as a guess at the mode.
    """
    cdef double gradient, curvature, centre, half, top, spacing = SPACING * (0.78 if grid.fine else 1.0)
    cdef Py_ssize_t i, count
    reach += 2.2 * grid.fine
    climb(grid, block, &gradient, &curvature)
    if not gradient * (gradient / curvature) < 1e4:
        # The posterior is narrower than the spacing of doubles at its mode.
        grid.count = 0
        return 0
    # The bounds only add concavity, so the exact results' own curvature gives a window that is wide enough.
    centre = gradient / block.information
    half = sqrt(centre * centre + reach * reach / block.information)
    curvature = sharpest_curvature(grid, block, centre - half, centre + half)
    if 2.0 * half * sqrt(curvature) / spacing < CHUNK - 1:
        count = (<Py_ssize_t>ceil(2.0 * half * sqrt(curvature) / spacing) + 4) // 4 * 4
        reserve(grid, count)
        grid.count, grid.spacing = count, 2.0 * half / (count - 1)
        for i in range(count):
            grid.node[i] = centre - half + i * grid.spacing
        fill(grid.rule, count, grid.spacing)
        evaluate(grid, block, 0, count)
        top = highest(grid.log_density, count)
        # A mixture need not be concave.
        if at_least(grid.log_density[0], grid.log_density[count - 1]) < top - 0.5 * reach * reach + 1.0:
            return 0
    return lay_panels(grid, block, 0.5 * reach * reach + 2.0)
