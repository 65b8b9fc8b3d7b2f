# A standard normal restricted to a half-line or an interval.

from libc.math cimport INFINITY, fabs

from condbias._kernels.coefficients cimport MILLS_BOTTOM, MILLS_TOP
from condbias._kernels.vecmath cimport at_least, at_most, fast_exp, fast_expm1, polynomial


cdef extern from *:
    """
    #define CONDBIAS_PEAK_DENSITY 0.3989422804014327
    #define CONDBIAS_OUT_OF_REACH 40.0
    struct condbias_Mills;
    struct condbias_Truncated;
    CONDBIAS_INLINE struct condbias_Mills condbias_mills(double);
    CONDBIAS_INLINE double condbias_density(double);
    CONDBIAS_INLINE double condbias_upper_tail(double);
    CONDBIAS_INLINE struct condbias_Mills condbias_mills_from(double, double, double);
    CONDBIAS_INLINE struct condbias_Truncated condbias_half_line(double);
    CONDBIAS_INLINE struct condbias_Truncated condbias_half_line_from(double, double, double, double);
    CONDBIAS_INLINE struct condbias_Truncated condbias_half_line_at(double, double);
    CONDBIAS_INLINE struct condbias_Truncated condbias_wide_interval(double, double);
    CONDBIAS_INLINE struct condbias_Truncated condbias_narrow_interval(double, double);
    """
    # 1 / sqrt(2 pi)
    const double PEAK_DENSITY "CONDBIAS_PEAK_DENSITY"
    # This many deviations from the densest point, the density has underflowed.
    const double OUT_OF_REACH "CONDBIAS_OUT_OF_REACH"


# With `peak` the point of the region nearest to 0:
cdef struct Truncated "condbias_Truncated":
    double mass      # probability = mass * exp(exponent), so mass stays far from underflow
    double exponent  # -peak^2 / 2
    double mean
    double variance
    double stretch   # E[X^2] - 1
    double excess    # mean - peak, without cancellation


# The continued fraction pdf(x) / P(X > x) = x + 1 / (x + top / bottom) = outer / inner. Approximating its
# remainder leaves no cancellation: given X > x, X - x has mean bottom / inner and mean square top / inner.
cdef struct Mills "condbias_Mills":
    double top
    double bottom
    double inner
    double outer


cdef inline Mills mills_from "condbias_mills_from"(double x, double top, double bottom) noexcept nogil:
    return Mills(top, bottom, x * bottom + top, x * (x * bottom + top) + bottom)


cdef inline Mills mills "condbias_mills"(double x) noexcept nogil:
    """For x >= 0. Past 1e9 the remainder is negligible, and `top` is not to be used."""
    return mills_from(x, polynomial(MILLS_TOP, 10, at_most(x, 1e9)), polynomial(MILLS_BOTTOM, 11, at_most(x, 1e9)))


cdef inline double density "condbias_density"(double x) noexcept nogil:
    return PEAK_DENSITY * fast_exp(-0.5 * x * x)


cdef inline double upper_tail "condbias_upper_tail"(double a) noexcept nogil:
    """P(X > a) for |a| < 1e100, without branches."""
    cdef Mills ratio = mills(fabs(a))
    cdef double tail = density(a) * (ratio.inner / ratio.outer)
    return tail if a > 0.0 else 1.0 - tail


cdef inline Truncated half_line "condbias_half_line"(double a) noexcept nogil:
    """X given X > a, without branches."""
    return half_line_at(a, density(a))


cdef inline Truncated half_line_at "condbias_half_line_at"(double a, double height) noexcept nogil:
    """`half_line` for a caller that has height = density(a). For a > 0 the height is not used."""
    cdef Mills ratio = mills(fabs(at_least(a, -OUT_OF_REACH)))
    return half_line_from(a, height, ratio.top, ratio.bottom)


cdef inline void prepare_half_lines(
    Py_ssize_t count, const double* a, double* height, double* top, double* bottom,
) noexcept nogil:
    """For `half_line_from`. Three short loops overlap their iterations better than one long chain of steps."""
    cdef Mills ratio
    cdef Py_ssize_t i
    for i in range(count):
        height[i] = density(a[i])
    for i in range(count):
        ratio = mills(fabs(at_least(a[i], -OUT_OF_REACH)))
        top[i], bottom[i] = ratio.top, ratio.bottom


cdef inline Truncated half_line_from "condbias_half_line_from"(
    double a, double height, double top, double bottom,
) noexcept nogil:
    cdef Truncated result
    cdef double limit = at_least(a, -OUT_OF_REACH), x = fabs(limit), peak = at_least(a, 0.0)
    cdef Mills ratio = mills_from(x, top, bottom)
    cdef double kept = ratio.outer - height * ratio.inner
    cdef double scale = 1.0 / (ratio.inner if a > 0.0 else kept)
    result.excess = (ratio.bottom if a > 0.0 else height * ratio.outer) * scale
    result.mean = peak + result.excess
    cdef double square = result.excess * result.excess
    cdef double tail_square = 2.0 * square if x > 1e9 else ratio.top * scale
    result.stretch = limit * result.mean
    result.variance = (tail_square if a > 0.0 else 1.0 + result.stretch) - square
    result.mass = (PEAK_DENSITY if a > 0.0 else kept) / (result.mean if a > 0.0 else ratio.outer)
    result.exponent = -0.5 * peak * peak
    return result


# The next three take an interval (a, a + width) whose midpoint is not negative. The width is given
# apart because a caller often knows it better than the difference of two rounded limits.

cdef inline double narrowness(double a, double width) noexcept nogil:
    """At most 1 where `narrow_interval` applies; `wide_interval` covers the rest."""
    return width * (a + width)


cdef inline Truncated wide_interval "condbias_wide_interval"(double a, double width) noexcept nogil:
    """The half-line above a, less the half-line above the upper limit, without branches. a is finite."""
    cdef Truncated result
    cdef double peak = at_least(a, 0.0), reach = at_most(width + at_most(a, 0.0), OUT_OF_REACH)
    cdef Truncated whole = half_line(a), cut = half_line_at(peak + reach, 0.0)
    cdef double removed = cut.mass * fast_exp(-reach * (peak + 0.5 * reach))
    result.mass = whole.mass - removed
    result.exponent = whole.exponent
    cdef double odds = removed / result.mass, gap = reach + cut.excess - whole.excess
    result.excess = whole.excess - odds * gap
    result.variance = whole.variance + odds * (whole.variance - cut.variance - (1.0 + odds) * gap * gap)
    cdef double hazard = whole.mean * (1.0 + odds), fall = -fast_expm1(-width * (a + 0.5 * width))
    result.mean = hazard * fall
    result.stretch = hazard * (a - (peak + reach) * (1.0 - fall))
    return result


cdef inline Truncated narrow_interval "condbias_narrow_interval"(double a, double width) noexcept nogil:
    """Integrates the density's Taylor series about the midpoint, without branches."""
    cdef Truncated result
    cdef double half = 0.5 * width, middle = a + half, peak = at_least(a, 0.0)
    cdef double slope = middle * half, curve = half * half
    cdef double even = 1.0, odd = -slope, total = 1.0, first = odd * (1.0 / 3.0), second = 1.0 / 3.0
    cdef int i
    for i in range(1, 13):
        even = (slope * odd + curve * even) * (-1.0 / (2 * i))
        odd = (slope * even + curve * odd) * (-1.0 / (2 * i + 1))
        total += even * (1.0 / (2 * i + 1))
        first += odd * (1.0 / (2 * i + 3))
        second += even * (1.0 / (2 * i + 3))
    cdef double scale = 1.0 / total, offset = half + at_most(a, 0.0)
    first *= scale
    result.mass = PEAK_DENSITY * width * total * fast_exp(-offset * (peak + 0.5 * offset))
    result.exponent = -0.5 * peak * peak
    result.excess = offset + half * first
    result.mean = middle + half * first
    result.variance = curve * (second * scale - first * first)
    result.stretch = (result.mean - 1.0) * (result.mean + 1.0) + result.variance
    return result


cdef inline Truncated interval(double a, double b) noexcept nogil:
    """X given a < X < b. Either limit may be infinite."""
    cdef Truncated result
    cdef double sign = -1.0 if -a > b else 1.0
    if sign < 0.0:
        a, b = -b, -a
    if b == INFINITY or a < -OUT_OF_REACH:
        result = half_line(a)
    elif narrowness(a, b - a) <= 1.0:
        result = narrow_interval(a, b - a)
    else:
        result = wide_interval(a, b - a)
    result.mean *= sign
    result.excess *= sign
    return result
