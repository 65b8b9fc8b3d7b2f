# Moments of a rectangle in closed form (Tallis 1961, Journal of the Royal Statistical Society B 23:223).
#
# The probability and the unnormalised moments are sums over the rectangle's corners, with alternating signs.
# The sums cancel for narrow or distant rectangles, so a bound on their rounding is carried along.

from libc.math cimport fabs, sqrt

from condbias._kernels.corner cimport residual
from condbias._kernels.lanes cimport CHUNK, Moments, Orthants, Selection, padded
from condbias._kernels.normal cimport OUT_OF_REACH, density, upper_tail
from condbias._kernels.vecmath cimport at_least, at_most, fast_exp


cdef enum:
    # With f1 and f2 the densities of the edges X = h and Y = k, and f that of the corner:
    PROBABILITY
    EDGE1  # f1
    EDGE2  # f2
    LEVER1  # h f1
    LEVER2  # k f2
    POINT  # (1 - rho^2) f
    SIGNED_TERMS
    PROBABILITY_NOISE = SIGNED_TERMS
    EDGE_NOISE
    TERMS


cdef struct CornerSums:
    double term[TERMS][CHUNK]


cdef inline void corner_terms(Py_ssize_t count, const Orthants* corners, CornerSums* out) noexcept nogil:
    cdef double h, k, rho, spread, slope1, slope2, edge1, edge2, point, scale
    cdef Py_ssize_t i
    for i in range(count):
        h = at_least(corners.h[i], -OUT_OF_REACH)
        k = at_least(corners.k[i], -OUT_OF_REACH)
        rho = corners.rho[i]
        spread = sqrt((1.0 - rho) * (1.0 + rho))
        slope1 = residual(k, h, rho) / spread
        slope2 = residual(h, k, rho) / spread
        edge1 = density(h) * upper_tail(slope1)
        edge2 = density(k) * upper_tail(slope2)
        point = spread * density(h) * density(slope1)
        scale = fast_exp(corners.exponent[i])
        out.term[<int>PROBABILITY][i] = corners.mass[i] * scale
        out.term[<int>EDGE1][i] = edge1
        out.term[<int>EDGE2][i] = edge2
        out.term[<int>LEVER1][i] = h * edge1
        out.term[<int>LEVER2][i] = k * edge2
        out.term[<int>POINT][i] = point
        # Rounding in an exponent grows with its size.
        scale *= corners.noise[i]
        out.term[<int>PROBABILITY_NOISE][i] = scale * (1.0 - 0.5 * corners.exponent[i])
        out.term[<int>EDGE_NOISE][i] = (edge1 + edge2 + point) * (1.0 - 0.5 * corners.exponent[i])


cdef inline void add_corners(
    const Selection* owners, const Orthants* corners, double sign, CornerSums* sums
) noexcept nogil:
    cdef CornerSums terms
    cdef Py_ssize_t i
    cdef int term
    corner_terms(padded(owners.count), corners, &terms)
    for i in range(owners.count):
        for term in range(TERMS):
            sums.term[term][owners.index[i]] += (sign if term < SIGNED_TERMS else 1.0) * terms.term[term][i]


cdef inline void closed_moments(
    Py_ssize_t count, const CornerSums* sums, const double* rho, Moments* out
) noexcept nogil:
    cdef double r, scale, edge1, edge2, lever1, lever2, point, mean1, mean2, size, noise, least
    cdef Py_ssize_t i
    for i in range(count):
        r = rho[i]
        scale = 1.0 / sums.term[<int>PROBABILITY][i]
        edge1 = sums.term[<int>EDGE1][i] * scale
        edge2 = sums.term[<int>EDGE2][i] * scale
        lever1 = sums.term[<int>LEVER1][i] * scale
        lever2 = sums.term[<int>LEVER2][i] * scale
        point = sums.term[<int>POINT][i] * scale
        mean1 = edge1 + r * edge2
        mean2 = edge2 + r * edge1
        out.mean1[i] = mean1
        out.mean2[i] = mean2
        out.var1[i] = 1.0 + lever1 + r * (r * lever2 + point) - mean1 * mean1
        out.var2[i] = 1.0 + lever2 + r * (r * lever1 + point) - mean2 * mean2
        out.cov[i] = r * (1.0 + lever1 + lever2) + point - mean1 * mean2
        size = 1.0 + at_least(fabs(mean1), fabs(mean2))
        noise = size * (size * sums.term[<int>PROBABILITY_NOISE][i] + 2.0 * sums.term[<int>EDGE_NOISE][i])
        # The 1e-290 stands for the terms lost to underflow. The variances must be good to 3e-10.
        least = at_least(at_most(out.var1[i], out.var2[i]), 0.0)
        out.doubt[i] = (noise + 1e-290) * fabs(scale) * (1e-15 / 3e-10) / least
