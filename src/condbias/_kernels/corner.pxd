# Orthant probabilities and moments with small relative error, for the tails and for |rho| near 1.
#
# In independent coordinates an orthant is a wedge. Reflecting X, Y or both gives a wedge whose densest point
# is its corner, and the orthant is that wedge plus or minus half-planes. The wedge is cut along its
# bisector. Parallel to either edge the integral is a Mills ratio, and what is left is one smooth positive
# integral along the bisector:
#
#     density(corner) sin(w) * integral of exp(-b x - x^2 / 2) (R(b1 + x cos w) + R(b2 + x cos w)) dx
#
# Here w is half the wedge's angle, and b1, b2, b are the log density's slopes along the edges and bisector.

from libc.math cimport M_PI, copysign, fabs, sqrt

from condbias._kernels.lanes cimport CHUNK, Moments, Orthants
from condbias._kernels.nodes cimport TAIL_NODES, TAIL_WEIGHTS
from condbias._kernels.normal cimport OUT_OF_REACH, Mills, Truncated, half_line, mills
from condbias._kernels.vecmath cimport at_least, at_most, clip, fast_exp


# X is the variable with the higher limit. Edge 1 is X = high and edge 2 is Y = low.
cdef struct Wedges:
    double high[CHUNK]
    double low[CHUNK]
    double spread[CHUNK]    # sqrt(1 - rho^2)
    double slope1[CHUNK]    # negative if Y is reflected
    double slope2[CHUNK]    # negative if X is reflected too
    double slope[CHUNK]
    double sine[CHUNK]
    double cosine[CHUNK]
    double step[CHUNK]      # stretches the nodes to the integrand's length
    double exponent[CHUNK]
    # Integrals over the wedge, with x along the bisector and y1, y2 parallel to the edges.
    double total[CHUNK]
    double x[CHUNK]
    double xx[CHUNK]
    double y1[CHUNK]
    double y2[CHUNK]
    double xy1[CHUNK]
    double xy2[CHUNK]
    double yy1[CHUNK]
    double yy2[CHUNK]
    # The signed masses of X > high, Y < low and the wedge, which add up to the orthant's.
    double above[CHUNK]
    double below[CHUNK]
    double wedge[CHUNK]


cdef inline double residual(double y, double x, double rho) noexcept nogil:
    """y - rho x, accurate as |rho| nears 1."""
    cdef double sign = copysign(1.0, rho)
    return (y - sign * x) + (sign - rho) * x


cdef inline void place_wedges(Py_ssize_t count, const Orthants* points, Wedges* w) noexcept nogil:
    cdef double high, low, rho, slope1, slope2, peak
    cdef Py_ssize_t i
    for i in range(count):
        rho = points.rho[i]
        high = clip(at_least(points.h[i], points.k[i]), -OUT_OF_REACH, 1e200)
        low = clip(at_most(points.h[i], points.k[i]), -2.0 * at_least(high, 0.0) - OUT_OF_REACH, 1e200)
        w.high[i] = high
        w.low[i] = low
        w.spread[i] = sqrt((1.0 - rho) * (1.0 + rho))
        slope1 = residual(low, high, rho) / w.spread[i]
        slope2 = at_least(residual(high, low, rho) / w.spread[i], slope1)
        peak = at_least(high, 0.0)
        w.exponent[i] = -0.5 * peak * peak - 0.5 * at_least(slope1, 0.0) * slope1
        # Past 1e9 a slope changes the mass by less than the exponent's rounding.
        w.slope1[i] = clip(slope1, -1e9, 1e9)
        w.slope2[i] = clip(slope2, -1e9, 1e9)
        rho *= (-1.0 if slope1 < 0.0 else 1.0) * (-1.0 if slope2 < 0.0 else 1.0)
        w.sine[i] = sqrt(0.5 + 0.5 * rho)
        w.cosine[i] = sqrt(0.5 - 0.5 * rho)
        w.slope[i] = 0.5 * (fabs(w.slope1[i]) + fabs(w.slope2[i])) / w.cosine[i]
        # The constants minimise the rule's worst error over all slopes and angles.
        w.step[i] = 12.0 / (w.slope[i] + sqrt(w.slope[i] * w.slope[i] + 90.0))


cdef inline void integrate_wedges(Py_ssize_t count, Wedges* w, bint with_moments) noexcept nogil:
    cdef double weight[CHUNK]
    cdef double x, first, second, both, node, node_weight
    cdef Mills edge1, edge2
    cdef Py_ssize_t i, j
    for i in range(count):
        w.total[i] = 0.0
        if with_moments:
            w.x[i] = w.xx[i] = w.y1[i] = w.y2[i] = w.xy1[i] = w.xy2[i] = w.yy1[i] = w.yy2[i] = 0.0
    for j in range(sizeof(TAIL_NODES) // sizeof(double)):
        node = TAIL_NODES[j]
        node_weight = TAIL_WEIGHTS[j]
        for i in range(count):
            x = w.step[i] * node
            weight[i] = node_weight * fast_exp(-x * (w.slope[i] + 0.5 * x))
        for i in range(count):
            x = w.step[i] * node
            edge1 = mills(fabs(w.slope1[i]) + w.cosine[i] * x)
            edge2 = mills(fabs(w.slope2[i]) + w.cosine[i] * x)
            first = weight[i] / edge1.outer
            second = weight[i] / edge2.outer
            both = first * edge1.inner + second * edge2.inner
            w.total[i] += both
            if with_moments:
                w.x[i] += both * x
                w.xx[i] += both * x * x
                w.y1[i] += first * edge1.bottom
                w.y2[i] += second * edge2.bottom
                w.xy1[i] += first * edge1.bottom * x
                w.xy2[i] += second * edge2.bottom * x
                w.yy1[i] += first * edge1.top
                w.yy2[i] += second * edge2.top


cdef inline void weigh_parts(Py_ssize_t count, Wedges* w) noexcept nogil:
    cdef double peak, depth, inside, along, above, below, wedge
    cdef Py_ssize_t i
    for i in range(count):
        peak = at_least(w.high[i], 0.0)
        depth = at_least(-w.low[i], peak)
        inside = at_most(w.high[i], 0.0)
        along = at_most(w.slope1[i], 0.0)
        above = half_line(w.high[i]).mass
        below = half_line(depth).mass * fast_exp(-0.5 * (depth - peak) * (depth + peak))
        wedge = w.total[i] * w.step[i] * w.sine[i] * (0.5 / M_PI)
        wedge *= fast_exp(-0.5 * (inside * inside + along * along))
        w.above[i] = above if w.slope1[i] < 0.0 else 0.0
        w.below[i] = -below if w.slope2[i] < 0.0 else 0.0
        w.wedge[i] = wedge * (-1.0 if w.slope1[i] < 0.0 else 1.0) * (-1.0 if w.slope2[i] < 0.0 else 1.0)


cdef inline void corner_rule(Py_ssize_t count, Orthants* points) noexcept nogil:
    """For |rho| < 1. The parts cancel, as `noise` shows, only in a sliver with rho near -1."""
    cdef Wedges w
    cdef Py_ssize_t i
    place_wedges(count, points, &w)
    integrate_wedges(count, &w, False)
    weigh_parts(count, &w)
    for i in range(count):
        points.mass[i] = w.above[i] + w.below[i] + w.wedge[i]
        points.noise[i] = w.above[i] + fabs(w.wedge[i])
        points.exponent[i] = w.exponent[i]


cdef inline void corner_moments(Py_ssize_t count, const Orthants* points, Moments* out) noexcept nogil:
    """Mixes the parts' moments, taken about the mean of X > high if that is a part, or else the corner."""
    cdef Wedges w
    cdef Truncated upper, lower
    cdef double rho, s, sine, scale, above, below, wedge, sign1, sign2, centre1, centre2, gap1, gap2
    cdef double x, y, xx, yy, xy, shared, shift1, shift2, var1, var2, cov, mean1, mean2
    cdef Py_ssize_t i
    place_wedges(count, points, &w)
    integrate_wedges(count, &w, True)
    weigh_parts(count, &w)
    for i in range(count):
        rho = points.rho[i]
        s = w.spread[i]
        sine = w.sine[i]
        scale = 1.0 / (w.above[i] + w.below[i] + w.wedge[i])
        above = w.above[i] * scale
        below = w.below[i] * scale
        wedge = w.wedge[i] * scale

        # The half-plane X > high. The centre is measured from the corner.
        upper = half_line(w.high[i])
        centre1 = upper.excess - at_most(w.high[i], 0.0)
        centre2 = rho * centre1 - s * w.slope1[i]
        centre1 = centre1 if w.slope1[i] < 0.0 else 0.0
        centre2 = centre2 if w.slope1[i] < 0.0 else 0.0
        var1 = above * upper.variance
        var2 = above * (rho * rho * upper.variance + s * s)
        cov = above * rho * upper.variance

        # The half-plane Y < low.
        lower = half_line(at_least(-w.low[i], 0.0))
        gap1 = -rho * lower.excess - s * w.slope2[i] - centre1
        gap2 = -lower.excess - centre2
        shift1 = below * gap1
        shift2 = below * gap2
        var1 += below * (rho * rho * lower.variance + s * s + gap1 * gap1)
        var2 += below * (lower.variance + gap2 * gap2)
        cov += below * (rho * lower.variance + gap1 * gap2)

        # The wedge, reflected back.
        sign1 = -1.0 if w.slope2[i] < 0.0 else 1.0
        sign2 = -1.0 if w.slope1[i] < 0.0 else 1.0
        scale = wedge / w.total[i]
        shared = sine * sine * w.xx[i]
        x = scale * sign1 * (sine * w.x[i] + s * w.y2[i])
        y = scale * sign2 * (sine * w.x[i] + s * w.y1[i])
        xx = scale * (shared + s * (2.0 * sine * w.xy2[i] + s * w.yy2[i]))
        yy = scale * (shared + s * (2.0 * sine * w.xy1[i] + s * w.yy1[i]))
        xy = scale * sign1 * sign2 * (shared + s * sine * (w.xy1[i] + w.xy2[i]))
        shift1 += x - wedge * centre1
        shift2 += y - wedge * centre2
        var1 += xx + centre1 * (wedge * centre1 - 2.0 * x) - shift1 * shift1
        var2 += yy + centre2 * (wedge * centre2 - 2.0 * y) - shift2 * shift2
        cov += xy + centre1 * (wedge * centre2 - y) - centre2 * x - shift1 * shift2

        mean1 = shift1 + (upper.mean if w.slope1[i] < 0.0 else w.high[i])
        mean2 = shift2 + (rho * upper.mean if w.slope1[i] < 0.0 else w.low[i])
        out.mean1[i] = mean2 if points.h[i] < points.k[i] else mean1
        out.mean2[i] = mean1 if points.h[i] < points.k[i] else mean2
        out.var1[i] = var2 if points.h[i] < points.k[i] else var1
        out.var2[i] = var1 if points.h[i] < points.k[i] else var2
        out.cov[i] = cov
        # The parts may cancel, and far enough out the slopes are rounded or capped.
        out.doubt[i] = at_least(fabs(above) * (1.0 / 16.0), at_least(1e-5 * w.high[i], 2e-9 * w.slope2[i]))
