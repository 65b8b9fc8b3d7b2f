# Many functions of one variable, each known at the same Chebyshev nodes and interpolated side by side.

from libc.math cimport M_PI, ceil, cos, fabs, log

from condbias._kernels.vecmath cimport at_least, at_most


cdef enum:
    MOST_DEGREES = 20


cdef struct Nodes:
    int count
    double low
    double high
    double at[MOST_DEGREES]


cdef inline int nodes_needed(double low, double high) noexcept nogil:
    """For ten digits of a function that changes on a scale of 1."""
    return <int>at_least(at_most(ceil(log(1e-10) / log(0.25 * (high - low))), MOST_DEGREES - 4), 3.0)


cdef inline void place_nodes(Nodes* nodes, int count, double low, double high) noexcept nogil:
    cdef int k
    nodes.count, nodes.low, nodes.high = count, low, high
    for k in range(count):
        # Taking the ends in turn keeps the divided differences stable.
        nodes.at[k] = 0.5 * (low + high) + 0.5 * (high - low) * cos(M_PI * (k // 2 + 0.5) / count) * (1 - 2 * (k % 2))


cdef inline void divide_differences(
    const Nodes* nodes, double* values, Py_ssize_t stride, Py_ssize_t count,
) noexcept nogil:
    """Turns function i's value at node k, values[k * stride + i], into its Newton coefficient."""
    cdef double* upper
    cdef double* lower
    cdef double scale
    cdef int k, order
    cdef Py_ssize_t i
    for order in range(1, nodes.count):
        for k in range(nodes.count - 1, order - 1, -1):
            upper, lower = values + k * stride, values + (k - 1) * stride
            scale = 1.0 / (nodes.at[k] - nodes.at[k - order])
            for i in range(count):
                upper[i] = (upper[i] - lower[i]) * scale


cdef inline void interpolate(
    const Nodes* nodes, const double* coefficients, Py_ssize_t stride, Py_ssize_t count,
    const double* x, double* value, double* slope,
) noexcept nogil:
    """Evaluates function i and its derivative at x[i]."""
    cdef double node
    cdef int k
    cdef Py_ssize_t i
    for i in range(count):
        value[i], slope[i] = coefficients[(nodes.count - 1) * stride + i], 0.0
    for k in range(nodes.count - 2, -1, -1):
        node = nodes.at[k]
        for i in range(count):
            slope[i] = slope[i] * (x[i] - node) + value[i]
            value[i] = value[i] * (x[i] - node) + coefficients[k * stride + i]


cdef inline double error_factor(const Nodes* nodes) noexcept nogil:
    """Times the last Newton coefficient, this estimates the next Chebyshev coefficient, generously."""
    cdef double quarter = 0.25 * fabs(nodes.high - nodes.low)
    return 2.0 * quarter ** (nodes.count - 1) * at_most(4.0 * quarter, 1.0)
