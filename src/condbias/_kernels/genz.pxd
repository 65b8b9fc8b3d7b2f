# Orthant probabilities in the bulk, after Drezner and Wesolowsky (1990) and Genz (2004, Statistics and
# Computing 14:251): the probability's derivative in rho is the density, which is integrated from rho = 0.
#
# Genz integrates over asin(r). Here the variable is t = tan(asin(r) / 2), which needs no trigonometry and
# keeps the singularities at r = +-1 further off:
#
#     P = Q(h) Q(k) + 1/pi * integral of exp(-q (q (h^2 + k^2) / 2 - 2 h k t) / (1 - t^2)^2) / q dt
#
# with q = 1 + t^2 and Q the upper tail.

from libc.math cimport M_PI, fabs, sqrt

from condbias._kernels.lanes cimport CHUNK, Orthants
from condbias._kernels.normal cimport OUT_OF_REACH, upper_tail
from condbias._kernels.vecmath cimport at_least, fast_exp


cdef inline double beyond_genz(double h, double k, double rho) noexcept nogil:
    """Negative where the rule is accurate: |rho| < 0.925, and the region comes within 3 of the origin."""
    cdef double high = at_least(h, k), low = k if h > k else h
    cdef double along = at_least(low - rho * high, 0.0), peak = at_least(high, 0.0)
    cdef double far = along * along + (peak * peak - 9.0) * (1.0 - rho * rho)
    return at_least(far, fabs(rho) - 0.925)


cdef inline void genz_rule(
    Py_ssize_t count, Orthants* points, int order, const double* nodes, const double* weights
) noexcept nogil:
    cdef double reach[CHUNK]
    cdef double squares[CHUNK]
    cdef double product[CHUNK]
    cdef double total[CHUNK]
    cdef double factor[CHUNK]
    cdef double exponent[CHUNK]
    cdef double h, k, t, q, gap, node, weight
    cdef Py_ssize_t i, j
    for i in range(count):
        h = at_least(points.h[i], -OUT_OF_REACH)
        k = at_least(points.k[i], -OUT_OF_REACH)
        reach[i] = 0.5 * points.rho[i] / (1.0 + sqrt(1.0 - points.rho[i] * points.rho[i]))
        squares[i] = 0.5 * (h * h + k * k)
        product[i] = 2.0 * h * k
        total[i] = 0.0
        points.mass[i] = upper_tail(h) * upper_tail(k)
    for j in range(order):
        node = 1.0 + nodes[j]
        weight = weights[j]
        # Two short loops overlap their iterations better than one long chain of dependent steps.
        for i in range(count):
            t = reach[i] * node
            q = 1.0 + t * t
            gap = 1.0 - t * t
            factor[i] = weight / q
            exponent[i] = q * (product[i] * t - squares[i] * q) / (gap * gap)
        for i in range(count):
            total[i] += factor[i] * fast_exp(exponent[i])
    for i in range(count):
        points.noise[i] = points.mass[i]
        points.mass[i] += total[i] * reach[i] * (1.0 / M_PI)
        points.noise[i] += points.mass[i]
        points.exponent[i] = 0.0
