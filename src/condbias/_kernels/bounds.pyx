"""Array forms of the truncated-normal formulas, for the fits."""

from condbias._kernels.bivariate cimport rectangle_moments
from condbias._kernels.normal cimport (
    OUT_OF_REACH, Truncated, half_line_from, narrow_interval, narrowness, prepare_half_lines, wide_interval,
)


cdef inline void store(Truncations* t, Py_ssize_t i, Truncated moments, double sign) noexcept nogil:
    t.mass[i] = moments.mass
    t.mean[i] = sign * moments.mean
    t.excess[i] = sign * moments.excess
    t.variance[i] = moments.variance
    t.stretch[i] = moments.stretch


cdef void truncate_above(Truncations* t, Py_ssize_t count) noexcept nogil:
    """For half-lines on either side."""
    cdef double near[CHUNK]
    cdef double parts[3][CHUNK]
    cdef Py_ssize_t i
    for i in range(count):
        near[i] = at_most(at_least(t.a[i], -t.b[i]), 1e100)
    prepare_half_lines(count, near, parts[0], parts[1], parts[2])
    for i in range(count):
        store(t, i, half_line_from(near[i], parts[0][i], parts[1][i], parts[2][i]),
              -1.0 if -t.a[i] > t.b[i] else 1.0)


cdef void truncate_between(Truncations* t, Py_ssize_t count) noexcept nogil:
    """For any intervals."""
    cdef double near[CHUNK]
    cdef double sign[CHUNK]
    cdef double width[CHUNK]
    cdef Py_ssize_t i, narrow = 0
    for i in range(count):
        sign[i] = -1.0 if -t.a[i] > t.b[i] else 1.0
        near[i] = at_least(at_most(at_least(t.a[i], -t.b[i]), 1e100), -OUT_OF_REACH)
        width[i] = at_most(t.width[i], 4.0 * OUT_OF_REACH)
        narrow += narrowness(near[i], width[i]) <= 1.0
    if narrow == count:
        for i in range(count):
            store(t, i, narrow_interval(near[i], width[i]), sign[i])
        return
    for i in range(count):
        store(t, i, wide_interval(near[i], width[i]), sign[i])
    if narrow:
        for i in range(count):
            if narrowness(near[i], width[i]) <= 1.0:
                store(t, i, narrow_interval(near[i], width[i]), sign[i])


cdef void truncate_mixed(Truncations* t, Py_ssize_t count) noexcept nogil:
    """For bounds of either kind. Repeating the first fills the last vector, which is quicker than a scalar tail."""
    cdef Py_ssize_t i, padded = (count + 3) // 4 * 4, half_lines = 0
    for i in range(count, padded):
        t.a[i], t.b[i], t.width[i] = t.a[0], t.b[0], t.width[0]
    for i in range(padded):
        half_lines += t.width[i] == INFINITY
    if half_lines == padded:
        truncate_above(t, padded)
    else:
        truncate_between(t, padded)


cdef void flush_pairs(PairQueue* queue) noexcept nogil:
    cdef double unused[4][CHUNK]
    cdef double covariance[CHUNK]
    cdef Py_ssize_t i
    if queue.count == 0:
        return
    rectangle_moments(
        queue.count, queue.lower1, queue.upper1, queue.lower2, queue.upper2, queue.rho,
        unused[0], unused[1], unused[2], unused[3], covariance,
    )
    for i in range(queue.count):
        queue.total[i][0] += queue.factor[i] * covariance[i]
    queue.count = 0
