# Truncated moments for a chunk of intervals. Each formula runs over the whole chunk if any interval needs it.

from libc.math cimport INFINITY

from condbias._kernels.lanes cimport CHUNK
from condbias._kernels.normal cimport Truncated, half_line, narrow_interval, narrowness, wide_interval


cdef struct Intervals:
    # (start, start + width), with a midpoint that is not negative.
    double start[CHUNK]
    double width[CHUNK]
    double mass[CHUNK]
    double location[CHUNK]
    double variance[CHUNK]


cdef inline void keep(Intervals* v, Py_ssize_t i, Truncated part, bint from_peak, bint wanted) noexcept nogil:
    cdef double mass = v.mass[i], location = v.location[i], variance = v.variance[i]
    v.mass[i] = part.mass if wanted else mass
    v.location[i] = (part.excess if from_peak else part.mean) if wanted else location
    v.variance[i] = part.variance if wanted else variance


cdef inline void truncate(Py_ssize_t count, Intervals* v, bint from_peak) noexcept nogil:
    """`location` is the mean, measured from the densest point if `from_peak`, or else from 0."""
    cdef Py_ssize_t i, bounded = 0, narrow = 0
    for i in range(count):
        bounded += v.width[i] < INFINITY
        narrow += narrowness(v.start[i], v.width[i]) <= 1.0
    if bounded < count:
        for i in range(count):
            keep(v, i, half_line(v.start[i]), from_peak, True)
    if narrow < bounded:
        for i in range(count):
            keep(v, i, wide_interval(v.start[i], v.width[i]), from_peak, v.width[i] < INFINITY)
    if narrow:
        for i in range(count):
            keep(
                v, i, narrow_interval(v.start[i], v.width[i]), from_peak,
                narrowness(v.start[i], v.width[i]) <= 1.0,
            )
