"""Orthant probabilities: sends each point to the cheapest rule that is accurate there."""

from libc.math cimport INFINITY, NAN, fabs, isnan

from condbias._kernels.corner cimport corner_rule
from condbias._kernels.genz cimport beyond_genz, genz_rule
from condbias._kernels.lanes cimport CHUNK, Orthants, Selection, gather, load, padded, pick
from condbias._kernels.nodes cimport (
    LEGENDRE8_NODES,
    LEGENDRE8_WEIGHTS,
    LEGENDRE12_NODES,
    LEGENDRE12_WEIGHTS,
    LEGENDRE18_NODES,
    LEGENDRE18_WEIGHTS,
)
from condbias._kernels.normal cimport Truncated, interval
from condbias._kernels.panels cimport Rectangle, integrate_rectangle
from condbias._kernels.vecmath cimport at_least, at_most, fast_exp, fast_log

cdef enum:
    GENZ8, GENZ12, GENZ18, CORNER, SINGLY, RULES


cdef inline double choose_rule(double h, double k, double rho) noexcept nogil:
    """The rule's number, as a double so that the choice vectorises."""
    cdef double rule = GENZ8 + (1.0 if fabs(rho) > 0.45 else 0.0) + (1.0 if fabs(rho) > 0.75 else 0.0)
    rule = rule if beyond_genz(h, k, rho) < 0.0 else <double>CORNER
    return rule if fabs(rho) + (0.0 if fabs(h) + fabs(k) >= 0.0 else 1.0) < 1.0 else <double>SINGLY


cdef void weigh_singly(Orthants* points, Py_ssize_t i) noexcept nogil:
    """Invalid points, rho = +-1, and the slivers in which the corner rule cancels."""
    cdef double h = points.h[i], k = points.k[i], rho = points.rho[i], mass = 0.0, exponent = 0.0
    cdef double lower = at_least(h, k) if rho > 0.0 else h, upper = INFINITY if rho > 0.0 else -k
    cdef Truncated line
    cdef Rectangle sliver
    if isnan(h) or isnan(k) or not fabs(rho) <= 1.0:
        mass = NAN
    elif fabs(rho) < 1.0:
        sliver = integrate_rectangle(h, INFINITY, k, INFINITY, rho)
        mass, exponent = sliver.mass, sliver.exponent
    elif lower < upper:
        line = interval(lower, upper)
        mass, exponent = line.mass, line.exponent
    points.mass[i] = mass
    points.exponent[i] = exponent
    points.noise[i] = 1000.0 * mass


cdef void weigh_orthants(Py_ssize_t count, Orthants* points) noexcept nogil:
    cdef double rules[CHUNK]
    cdef Selection chosen[RULES]
    cdef Orthants batch
    cdef Py_ssize_t i, j, size
    cdef int rule
    for i in range(padded(count)):
        rules[i] = choose_rule(points.h[i], points.k[i], points.rho[i])
    for rule in range(RULES):
        chosen[rule].count = 0
    for i in range(count):
        pick(&chosen[<int>rules[i]], i, True)

    for rule in range(SINGLY):
        size = padded(chosen[rule].count)
        if size == 0:
            continue
        gather(&chosen[rule], points.h, points.k, points.rho, &batch)
        if rule == GENZ8:
            genz_rule(size, &batch, 8, LEGENDRE8_NODES, LEGENDRE8_WEIGHTS)
        elif rule == GENZ12:
            genz_rule(size, &batch, 12, LEGENDRE12_NODES, LEGENDRE12_WEIGHTS)
        elif rule == GENZ18:
            genz_rule(size, &batch, 18, LEGENDRE18_NODES, LEGENDRE18_WEIGHTS)
        else:
            corner_rule(size, &batch)
        for i in range(chosen[rule].count):
            j = chosen[rule].index[i]
            points.mass[j] = batch.mass[i]
            points.exponent[j] = batch.exponent[i]
            points.noise[j] = batch.noise[i]
            if rule == CORNER and batch.noise[i] > 500.0 * batch.mass[i]:
                pick(&chosen[<int>SINGLY], j, True)
    for i in range(chosen[<int>SINGLY].count):
        weigh_singly(points, chosen[<int>SINGLY].index[i])
    for i in range(count, padded(count)):
        points.mass[i] = points.exponent[i] = points.noise[i] = 0.0


cdef void evaluate(
    Py_ssize_t count, const double* h, const double* k, const double* rho, double* out, bint logarithm
) noexcept nogil:
    cdef Orthants points
    cdef Py_ssize_t start = 0, size, i
    while start < count:
        size = min(count - start, CHUNK)
        load(h + start, size, points.h)
        load(k + start, size, points.k)
        load(rho + start, size, points.rho)
        weigh_orthants(size, &points)
        if logarithm:
            for i in range(padded(size)):
                points.mass[i] = at_most(fast_log(points.mass[i]) + points.exponent[i], 0.0)
        else:
            for i in range(padded(size)):
                points.mass[i] = at_most(points.mass[i] * fast_exp(points.exponent[i]), 1.0)
        for i in range(size):
            out[start + i] = points.mass[i]
        start += size


cdef void orthant_array(
    Py_ssize_t count, const double* h, const double* k, const double* rho, double* out
) noexcept nogil:
    evaluate(count, h, k, rho, out, False)


cdef void log_orthant_array(
    Py_ssize_t count, const double* h, const double* k, const double* rho, double* out
) noexcept nogil:
    evaluate(count, h, k, rho, out, True)


cdef double orthant(double h, double k, double rho) noexcept nogil:
    cdef double result
    orthant_array(1, &h, &k, &rho, &result)
    return result


cdef double log_orthant(double h, double k, double rho) noexcept nogil:
    cdef double result
    log_orthant_array(1, &h, &k, &rho, &result)
    return result
