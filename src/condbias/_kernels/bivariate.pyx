"""Bivariate truncated moments: sends each rectangle to the cheapest rule that is accurate there."""

from libc.math cimport INFINITY, NAN, fabs

from condbias._kernels.corner cimport corner_moments
from condbias._kernels.genz cimport beyond_genz
from condbias._kernels.lanes cimport CHUNK, Moments, Orthants, Selection, gather, load, padded, pick
from condbias._kernels.normal cimport OUT_OF_REACH, Truncated, interval
from condbias._kernels.orthants cimport weigh_orthants
from condbias._kernels.panels cimport Rectangle, integrate_rectangle
from condbias._kernels.tallis cimport TERMS, CornerSums, add_corners, closed_moments
from condbias._kernels.vecmath cimport at_least, at_most

cdef enum:
    CLOSED_ORTHANT, CLOSED_RECTANGLE, CORNER, SINGLY, RULES


cdef struct Rectangles:
    double lower1[CHUNK]
    double upper1[CHUNK]
    double lower2[CHUNK]
    double upper2[CHUNK]
    double rho[CHUNK]
    # -1 where a variable has been reflected to make its interval's midpoint positive.
    double sign1[CHUNK]
    double sign2[CHUNK]


cdef inline void reflect(Py_ssize_t count, double* lower, double* upper, double* sign) noexcept nogil:
    cdef double low, high
    cdef Py_ssize_t i
    for i in range(count):
        low, high = lower[i], upper[i]
        sign[i] = -1.0 if -high > low else 1.0
        lower[i] = at_least(low, -high)
        upper[i] = at_least(high, -low)


cdef inline double choose_rule(const Rectangles* r, Py_ssize_t i) noexcept nogil:
    """The rule's number, as a double so that the choice vectorises."""
    cdef double width1 = r.upper1[i] - r.lower1[i], width2 = r.upper2[i] - r.lower2[i], size = fabs(r.rho[i])
    cdef double beyond = beyond_genz(r.lower1[i], r.lower2[i], r.rho[i])
    cdef double orthant_rule = <double>CLOSED_ORTHANT if beyond < 0.0 else <double>CORNER
    # The closed form is not worth trying on a very narrow or distant rectangle.
    cdef double promise = at_most(at_most(width1, width2) - 0.02, 10.0 - at_least(r.lower1[i], r.lower2[i]))
    cdef double rule = <double>CLOSED_RECTANGLE if promise > 0.0 else <double>SINGLY
    rule = orthant_rule if at_most(r.upper1[i], r.upper2[i]) == INFINITY else rule
    cdef double occupied = (1.0 if width1 > 0.0 else 0.0) * (1.0 if width2 > 0.0 else 0.0)
    return rule if occupied * size * (1.0 - size) > 0.0 else <double>SINGLY


cdef void by_closed_form(
    Py_ssize_t count, const Rectangles* r, Selection* orthants, const Selection* rectangles, Moments* out
) noexcept nogil:
    """Writes to every place in `out`. Those not selected are left in doubt."""
    cdef CornerSums sums
    cdef Orthants corners
    cdef Selection owners
    cdef Selection* selection
    cdef const double* h
    cdef const double* k
    cdef Py_ssize_t i, j
    cdef int corner, term
    for i in range(padded(count)):
        for term in range(TERMS):
            sums.term[term][i] = 0.0
    for corner in range(4 if rectangles.count else 1):
        h = &r.upper1[0] if corner & 1 else &r.lower1[0]
        k = &r.upper2[0] if corner & 2 else &r.lower2[0]
        owners.count = 0
        selection = &owners if corner else orthants
        for i in range(rectangles.count):
            j = rectangles.index[i]
            pick(selection, j, at_least(h[j], k[j]) < OUT_OF_REACH)
        if selection.count:
            gather(selection, h, k, r.rho, &corners)
            weigh_orthants(selection.count, &corners)
            add_corners(selection, &corners, -1.0 if corner == 1 or corner == 2 else 1.0, &sums)
    closed_moments(padded(count), &sums, r.rho, out)


cdef void by_corner_rule(const Rectangles* r, Selection* selection, Moments* out) noexcept nogil:
    cdef Orthants corners
    cdef Moments batch
    cdef Py_ssize_t i, j
    gather(selection, r.lower1, r.lower2, r.rho, &corners)
    corner_moments(padded(selection.count), &corners, &batch)
    for i in range(selection.count):
        j = selection.index[i]
        out.mean1[j] = batch.mean1[i]
        out.mean2[j] = batch.mean2[i]
        out.var1[j] = batch.var1[i]
        out.var2[j] = batch.var2[i]
        out.cov[j] = batch.cov[i]
        out.doubt[j] = batch.doubt[i]


cdef Rectangle independent(double lower1, double upper1, double lower2, double upper2) noexcept nogil:
    cdef Truncated x = interval(lower1, upper1), y = interval(lower2, upper2)
    return Rectangle(x.mass * y.mass, x.exponent + y.exponent, x.mean, y.mean, x.variance, y.variance, 0.0)


cdef Rectangle on_a_line(
    double lower1, double upper1, double lower2, double upper2, double rho
) noexcept nogil:
    """Y = rho X. If the line misses the rectangle, the limit is a point mass at the nearest corner."""
    cdef Truncated x
    if rho < 0.0:
        lower2, upper2 = -upper2, -lower2
    if upper1 <= lower2:
        return Rectangle(0.0, 0.0, upper1, rho * lower2, 0.0, 0.0, 0.0)
    if upper2 <= lower1:
        return Rectangle(0.0, 0.0, lower1, rho * upper2, 0.0, 0.0, 0.0)
    x = interval(at_least(lower1, lower2), at_most(upper1, upper2))
    return Rectangle(x.mass, x.exponent, x.mean, rho * x.mean, x.variance, x.variance, rho * x.variance)


cdef void singly(const Rectangles* r, Py_ssize_t i, Moments* out) noexcept nogil:
    cdef double lower1 = r.lower1[i], upper1 = r.upper1[i], lower2 = r.lower2[i], upper2 = r.upper2[i]
    cdef Rectangle result
    if not (lower1 < upper1 and lower2 < upper2 and fabs(r.rho[i]) <= 1.0):
        result = Rectangle(NAN, NAN, NAN, NAN, NAN, NAN, NAN)
    elif r.rho[i] == 0.0:
        result = independent(lower1, upper1, lower2, upper2)
    elif fabs(r.rho[i]) == 1.0:
        result = on_a_line(lower1, upper1, lower2, upper2, r.rho[i])
    else:
        result = integrate_rectangle(lower1, upper1, lower2, upper2, r.rho[i])
    out.mean1[i] = result.mean1
    out.mean2[i] = result.mean2
    out.var1[i] = result.var1
    out.var2[i] = result.var2
    out.cov[i] = result.cov


cdef void chunk_moments(Py_ssize_t count, Rectangles* r, Moments* out) noexcept nogil:
    cdef double rules[CHUNK]
    cdef Selection chosen[RULES]
    cdef Py_ssize_t i
    reflect(padded(count), r.lower1, r.upper1, r.sign1)
    reflect(padded(count), r.lower2, r.upper2, r.sign2)
    for i in range(padded(count)):
        r.rho[i] *= r.sign1[i] * r.sign2[i]
        rules[i] = choose_rule(r, i)
        out.doubt[i] = INFINITY
    for i in range(RULES):
        chosen[i].count = 0
    for i in range(count):
        pick(&chosen[<int>rules[i]], i, True)

    if chosen[<int>CLOSED_ORTHANT].count or chosen[<int>CLOSED_RECTANGLE].count:
        by_closed_form(count, r, &chosen[<int>CLOSED_ORTHANT], &chosen[<int>CLOSED_RECTANGLE], out)
    if chosen[<int>CORNER].count:
        by_corner_rule(r, &chosen[<int>CORNER], out)
    for i in range(count):
        if not out.doubt[i] <= 1.0:
            singly(r, i, out)


cdef void rectangle_moments(
    Py_ssize_t count,
    const double* lower1,
    const double* upper1,
    const double* lower2,
    const double* upper2,
    const double* rho,
    double* mean1,
    double* mean2,
    double* var1,
    double* var2,
    double* cov,
) noexcept nogil:
    cdef Rectangles r
    cdef Moments out
    cdef Py_ssize_t start = 0, size, i
    while start < count:
        size = min(count - start, CHUNK)
        load(lower1 + start, size, r.lower1)
        load(upper1 + start, size, r.upper1)
        load(lower2 + start, size, r.lower2)
        load(upper2 + start, size, r.upper2)
        load(rho + start, size, r.rho)
        chunk_moments(size, &r, &out)
        for i in range(size):
            mean1[start + i] = out.mean1[i] * r.sign1[i]
            mean2[start + i] = out.mean2[i] * r.sign2[i]
            var1[start + i] = out.var1[i]
            var2[start + i] = out.var2[i]
            cov[start + i] = out.cov[i] * r.sign1[i] * r.sign2[i]
        start += size
