"""The bivariate rule of last resort: any rectangle, however narrow or far, for any |rho| < 1.

With rho >= 0, X = alpha U + beta V and Y = alpha U - beta V for independent U and V, and beta <= alpha. Given
the offset X - Y, U lies in an interval whose moments are known. The offset is integrated on Gauss-Legendre
panels, outwards from the densest point of the rectangle. Everything is measured from that point, so every
sum is centred and nothing cancels.
"""

from libc.math cimport INFINITY, fabs, fma, sqrt
from libc.string cimport memset

from condbias._kernels cimport nodes
from condbias._kernels.intervals cimport Intervals, truncate_all
from condbias._kernels.lanes cimport count_ones
from condbias._kernels.normal cimport OUT_OF_REACH, PEAK_DENSITY
from condbias._kernels.vecmath cimport at_least, at_most, clip, fast_exp

cdef enum:
    MOST_NODES = 24
    # Integration stops where the log density has fallen this far.
    DEPTH = 33
    # The far end of a slice is ignored where the log density there is this far below the slice's peak.
    LAYER_DEPTH = 30


# One variable's limits, measured from the densest point, and the log density's downward slope there.
cdef struct Side:
    double lower
    double upper
    double slope


cdef struct Frame:
    Side x
    Side y
    double centre  # U at the densest point
    double alpha
    double beta


# The part of the rectangle with one offset.
cdef struct Slice:
    double start  # its interval of U, as `truncate_all` takes it
    double width
    double sign   # -1 if that interval is reflected
    double x      # its densest point
    double y
    double fall   # the drop in log density at that point


cdef struct Rule:
    int order
    const double* nodes
    const double* weights


# One running sum for each node, so that adding a panel vectorises. The units keep the sums from underflow.
cdef struct Sums:
    double mass_unit
    double length_unit
    double total[MOST_NODES]
    double x[MOST_NODES]
    double y[MOST_NODES]
    double xx[MOST_NODES]
    double yy[MOST_NODES]
    double xy[MOST_NODES]


cdef inline Side make_side(double lower, double upper, double slope) noexcept nogil:
    lower = at_least(lower, -OUT_OF_REACH)
    return Side(lower, clip(upper, lower + 1e-300, OUT_OF_REACH), clip(slope, -1e300, 1e300))


cdef inline double extent(Side side) noexcept nogil:
    """Roughly the length over which the variable is spread."""
    return at_most(side.upper - side.lower, 1.0 / (1.0 + fabs(side.slope)))


cdef inline Slice slice_at(const Frame* f, double offset) noexcept nogil:
    cdef Slice part
    cdef double to_u = 0.5 / f.alpha, v = offset * (0.5 / f.beta)
    cdef double x_low = clip(f.y.lower + offset, f.x.lower, f.x.upper)
    cdef double x_high = clip(f.y.upper + offset, f.x.lower, f.x.upper)
    cdef double y_low = clip(f.x.lower - offset, f.y.lower, f.y.upper)
    cdef double y_high = clip(f.x.upper - offset, f.y.lower, f.y.upper)
    cdef double low = f.centre + (x_low + y_low) * to_u, high = f.centre + (x_high + y_high) * to_u
    cdef double length = at_most(f.x.upper - f.y.lower - offset, f.y.upper - f.x.lower + offset)
    part.width = 2.0 * to_u * clip(length, 0.0, at_most(f.x.upper - f.x.lower, f.y.upper - f.y.lower))
    part.sign = -1.0 if -high > low else 1.0
    part.start = at_least(low, -high)
    part.x = clip(0.5 * offset - f.alpha * f.centre, x_low, x_high)
    part.y = clip(-0.5 * offset - f.alpha * f.centre, y_low, y_high)
    cdef double u = (part.x + part.y) * to_u
    part.fall = f.x.slope * part.x + f.y.slope * part.y + 0.5 * (u * u + v * v)
    return part


cdef inline Rule rule_for(double effort) noexcept nogil:
    """An effort of 1 is a panel over which the density falls all the way to negligible."""
    if effort < 0.07:
        return Rule(8, &nodes.LEGENDRE8_NODES[0], &nodes.LEGENDRE8_WEIGHTS[0])
    if effort < 0.25:
        return Rule(12, &nodes.LEGENDRE12_NODES[0], &nodes.LEGENDRE12_WEIGHTS[0])
    if effort < 0.5:
        return Rule(16, &nodes.LEGENDRE16_NODES[0], &nodes.LEGENDRE16_WEIGHTS[0])
    return Rule(24, &nodes.LEGENDRE24_NODES[0], &nodes.LEGENDRE24_WEIGHTS[0])


cdef void add_panel(Frame frame, double start, double length, Rule rule, Sums* sums) noexcept nogil:
    cdef Intervals inner
    cdef Slice part
    cdef double weights[MOST_NODES]
    cdef double sign[MOST_NODES]
    cdef double peak_x[MOST_NODES]
    cdef double peak_y[MOST_NODES]
    cdef double one_sided[MOST_NODES]
    cdef double reach, weight, shift, spread, x, y
    cdef double half = 0.5 * fabs(length) / sums.length_unit, per_mass = 1.0 / sums.mass_unit
    cdef Py_ssize_t j
    for j in range(rule.order):
        part = slice_at(&frame, start + length * (0.5 + 0.5 * rule.nodes[j]))
        inner.start[j] = part.start
        inner.width[j] = part.width
        sign[j] = part.sign
        peak_x[j] = part.x
        peak_y[j] = part.y
        weights[j] = half * rule.weights[j] * fast_exp(-part.fall)
        reach = part.width + at_most(part.start, 0.0)
        one_sided[j] = 1.0 if reach * (at_least(part.start, 0.0) + 0.5 * reach) > LAYER_DEPTH - 1 else 0.0
    if count_ones(rule.order, one_sided) == rule.order:
        for j in range(rule.order):
            inner.width[j] = INFINITY
    truncate_all(rule.order, &inner, True)
    for j in range(rule.order):
        weight = weights[j] * (inner.mass[j] * per_mass)
        shift = sign[j] * frame.alpha * inner.location[j]
        spread = frame.alpha * frame.alpha * inner.variance[j]
        x = peak_x[j] + shift
        y = peak_y[j] + shift
        sums.total[j] += weight
        sums.x[j] += weight * x
        sums.y[j] += weight * y
        sums.xx[j] += weight * (x * x + spread)
        sums.yy[j] += weight * (y * y + spread)
        sums.xy[j] += weight * (x * y + spread)


cdef inline double slope_after(const Frame* f, Slice part, double offset, double ahead) noexcept nogil:
    """The fall's derivative in V at `offset`, on the side of `ahead`. No kink lies between them."""
    cdef double along = (part.x + part.y) / (4.0 * f.alpha * f.alpha)
    cdef double across = offset / (4.0 * f.beta * f.beta)
    # The slice's densest point slides along one side of the rectangle, so only the other variable moves.
    cdef bint y_moves = ahead < f.x.lower - f.y.lower if part.sign > 0.0 else ahead > f.x.upper - f.y.upper
    return 2.0 * f.beta * (across - along - f.y.slope if y_moves else across + along + f.x.slope)


cdef inline double layer(const Frame* f, double x, double y) noexcept nogil:
    """How far from the corner (x, y) the far end of a slice stops mattering."""
    return f.alpha * LAYER_DEPTH / at_least(fabs(f.centre + 0.5 * (x + y) / f.alpha), 0.1)


cdef void add_side(const Frame* f, double direction, Sums* sums) noexcept nogil:
    """Adds the panels on one side of the densest point, ending each at a kink or the edge of a layer."""
    cdef double first = f.x.lower - f.y.upper, last = f.x.upper - f.y.lower
    cdef double first_layer = layer(f, f.x.lower, f.y.upper), last_layer = layer(f, f.x.upper, f.y.lower)
    cdef double breaks[4]
    breaks[0] = at_most(f.x.lower - f.y.lower, f.x.upper - f.y.upper)
    breaks[1] = at_least(f.x.lower - f.y.lower, f.x.upper - f.y.upper)
    breaks[2] = at_most(first + first_layer, breaks[0])
    breaks[3] = at_least(last - last_layer, breaks[1])
    cdef double position = 0.0, limit = last if direction > 0.0 else -first
    cdef double end, middle, room, slope, reach, length, effort
    cdef Slice part
    cdef int i
    while position < limit:
        end = limit
        for i in range(4):
            if position < direction * breaks[i] < end:
                end = direction * breaks[i]
        middle = direction * 0.5 * (position + end)
        part = slice_at(f, direction * position)
        room = 2.0 * (DEPTH - part.fall)
        if not room > 0.0:
            return
        # In V the fall's curvature is from 1 to 2, so the density is negligible `reach` further on.
        slope = at_least(direction * slope_after(f, part, direction * position, middle), 0.0)
        reach = 2.0 * f.beta * room / (slope + (slope if slope > 1e100 else sqrt(slope * slope + room)))
        length = at_most(reach, end - position)
        effort = length / (2.0 * f.beta) * (slope / DEPTH + 0.087 / f.alpha)
        if middle < breaks[2]:
            effort += length / first_layer
        elif middle > breaks[3]:
            effort += length / last_layer
        add_panel(f[0], direction * position, direction * length, rule_for(effort), sums)
        position = end if reach > length else limit


cdef Rectangle integrate_rectangle(
    double lower1, double upper1, double lower2, double upper2, double rho
) noexcept nogil:
    """The intervals are not empty, and |rho| < 1."""
    cdef Rectangle result
    cdef Frame frame
    cdef Sums sums
    # X is the variable whose interval is further from 0, which puts the densest point on its limit.
    cdef bint swapped = fabs(clip(0.0, lower1, upper1)) < fabs(clip(0.0, lower2, upper2))
    if swapped:
        lower1, upper1, lower2, upper2 = lower2, upper2, lower1, upper1
    cdef double sign = -1.0 if rho < 0.0 else 1.0
    if rho < 0.0:
        lower2, upper2, rho = -upper2, -lower2, -rho

    cdef double x = clip(0.0, lower1, upper1), y = rho * x, unexplained = (1.0 - rho) * (1.0 + rho)
    cdef double below = fma(-rho, x, lower2), above = fma(-rho, x, upper2)
    if below > 0.0 or above < 0.0:
        y = lower2 if below > 0.0 else upper2
        frame.x = make_side(lower1 - x, upper1 - x, fma(-rho, y, x) / unexplained)
        frame.y = make_side(lower2 - y, upper2 - y, fma(-rho, x, y) / unexplained)
    else:
        frame.x = make_side(lower1 - x, upper1 - x, x)
        frame.y = make_side(below, above, 0.0)
    frame.alpha = sqrt(0.5 + 0.5 * rho)
    frame.beta = sqrt(0.5 - 0.5 * rho)
    frame.centre = clip((0.5 * x + 0.5 * y) / frame.alpha, -1e300, 1e300)

    memset(&sums, 0, sizeof(Sums))
    sums.mass_unit = at_most(extent(frame.x), extent(frame.y))
    sums.length_unit = at_least(extent(frame.x), extent(frame.y))
    add_side(&frame, 1.0, &sums)
    add_side(&frame, -1.0, &sums)

    cdef double total = 0.0, shift_x = 0.0, shift_y = 0.0, xx = 0.0, yy = 0.0, xy = 0.0
    cdef int j
    for j in range(MOST_NODES):
        total += sums.total[j]
        shift_x += sums.x[j]
        shift_y += sums.y[j]
        xx += sums.xx[j]
        yy += sums.yy[j]
        xy += sums.xy[j]
    shift_x /= total
    shift_y /= total
    result.mass = total * sums.mass_unit * sums.length_unit * PEAK_DENSITY / (2.0 * frame.beta)
    result.exponent = -0.5 * (x * x + frame.y.slope * frame.y.slope * unexplained)
    result.mean1 = clip(x + shift_x, lower1, upper1)
    result.mean2 = sign * clip(y + shift_y, lower2, upper2)
    result.var1 = xx / total - shift_x * shift_x
    result.var2 = yy / total - shift_y * shift_y
    result.cov = sign * (xy / total - shift_x * shift_y)
    if swapped:
        result.mean1, result.mean2 = result.mean2, result.mean1
        result.var1, result.var2 = result.var2, result.var1
    return result
