# Truncated moments for a chunk of intervals. Each formula runs over the stretch of the chunk that needs it.

from libc.math cimport INFINITY

from condbias._kernels.lanes cimport CHUNK, Span, blend, count_ones, flagged_span
from condbias._kernels.normal cimport (
    Truncated,
    half_line_from,
    narrow_interval,
    narrowness,
    prepare_half_lines,
    wide_interval,
)


cdef struct Intervals:
    # (start, start + width), with a midpoint that is not negative.
    double start[CHUNK]
    double width[CHUNK]
    double mass[CHUNK]
    double location[CHUNK]
    double variance[CHUNK]


cdef inline void keep(
    Intervals* v, Py_ssize_t i, Truncated part, bint from_peak, double wanted
) noexcept nogil:
    if from_peak:
        v.mass[i] = blend(wanted, part.mass, v.mass[i])
    v.location[i] = blend(wanted, part.excess if from_peak else part.mean, v.location[i])
    v.variance[i] = blend(wanted, part.variance, v.variance[i])


cdef inline void truncate_all(Py_ssize_t count, Intervals* v, bint from_peak) noexcept nogil:
    """`location` is the mean. With `from_peak` it is measured from the densest point, and `mass` is set."""
    cdef double is_bounded[CHUNK]
    cdef double is_narrow[CHUNK]
    cdef double is_wide[CHUNK]
    cdef double parts[3][CHUNK]
    cdef Py_ssize_t i, bounded
    for i in range(count):
        is_bounded[i] = 1.0 if v.width[i] < INFINITY else 0.0
    bounded = count_ones(count, is_bounded)
    if bounded < count:
        prepare_half_lines(count, v.start, parts[0], parts[1], parts[2])
        for i in range(count):
            keep(v, i, half_line_from(v.start[i], parts[0][i], parts[1][i], parts[2][i]), from_peak, 1.0)
    if bounded == 0:
        return
    for i in range(count):
        is_narrow[i] = is_bounded[i] if narrowness(v.start[i], v.width[i]) <= 1.0 else 0.0
        is_wide[i] = is_bounded[i] - is_narrow[i]
    cdef Span span = flagged_span(count, is_wide)
    for i in range(span.start, span.stop):
        keep(v, i, wide_interval(v.start[i], v.width[i]), from_peak, is_wide[i])
    span = flagged_span(count, is_narrow)
    for i in range(span.start, span.stop):
        keep(v, i, narrow_interval(v.start[i], v.width[i]), from_peak, is_narrow[i])
