# Work arrays for the vectorised special functions.
#
# Points are handled a chunk at a time. Each rule gathers the points that it suits, padded to whole vectors,
# so that every point goes through the same instructions whatever its neighbours are.

from libc.stdint cimport uint64_t

from condbias._kernels.vecmath cimport from_bits, to_bits


cdef enum:
    LANES = 4
    CHUNK = 128


cdef struct Selection:
    Py_ssize_t count
    int index[CHUNK + 1]


cdef struct Span:
    Py_ssize_t start
    Py_ssize_t stop


cdef struct Orthants:
    # The regions X > h, Y > k.
    double h[CHUNK]
    double k[CHUNK]
    double rho[CHUNK]
    # Probability = mass * exp(exponent). The error of mass is about 1e-15 * noise.
    double mass[CHUNK]
    double exponent[CHUNK]
    double noise[CHUNK]


cdef struct Moments:
    double mean1[CHUNK]
    double mean2[CHUNK]
    double var1[CHUNK]
    double var2[CHUNK]
    double cov[CHUNK]
    # At most 1 where the rule vouches for the result.
    double doubt[CHUNK]


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return (count + LANES - 1) & -LANES


cdef inline Py_ssize_t count_ones(Py_ssize_t count, const double* flags) noexcept nogil:
    """Flags are the doubles 0 and 1, since SSE2 cannot turn a vector of comparisons into integers."""
    cdef Py_ssize_t i, total = 0
    for i in range(count):
        total += to_bits(flags[i]) >> 61
    return total


cdef inline Span flagged_span(Py_ssize_t count, const double* flags) noexcept nogil:
    """The shortest run of whole vectors that holds every flag that is set."""
    cdef Py_ssize_t start = 0
    while count > 0 and not to_bits(flags[count - 1]):
        count -= 1
    while start < count and not to_bits(flags[start]):
        start += 1
    return Span(start & -LANES, padded(count))


cdef inline double blend(double flag, double fresh, double old) noexcept nogil:
    """`fresh if flag else old`, written so that the compiler does not turn it into a conditional store."""
    cdef uint64_t keep_old = (to_bits(flag) >> 61) - 1
    return from_bits((to_bits(fresh) & ~keep_old) | (to_bits(old) & keep_old))


cdef inline void load(const double* source, Py_ssize_t count, double* target) noexcept nogil:
    """Copy, and pad with the first value."""
    cdef Py_ssize_t i
    for i in range(count):
        target[i] = source[i]
    for i in range(count, padded(count)):
        target[i] = source[0]


cdef inline void pick(Selection* selection, Py_ssize_t position, bint wanted) noexcept nogil:
    selection.index[selection.count] = <int>position
    selection.count += wanted


cdef inline void gather(
    Selection* selection, const double* h, const double* k, const double* rho, Orthants* target
) noexcept nogil:
    """Copy the selected points, and pad with the first of them."""
    cdef Py_ssize_t i, j
    for i in range(padded(selection.count)):
        j = selection.index[i if i < selection.count else 0]
        target.h[i] = h[j]
        target.k[i] = k[j]
        target.rho[i] = rho[j]
