# A bounded unit, and the moments of normal variables restricted by bounds, many at a time.

from libc.math cimport INFINITY

from condbias._kernels.figures cimport BAD_BOUNDS, BAD_VALUE, LARGEST, OK, VALUE_AND_BOUND, in_range
from condbias._kernels.vecmath cimport at_least, at_most


cdef enum:
    CHUNK = 96


cdef struct Bound:
    double lower      # both limits are measured from the unit's fitted value
    double upper
    double width      # upper - lower before that rounding
    double loading    # x
    double weight     # l
    double errors[3]  # a missing error has three components, widest first
    int components
    Py_ssize_t unit   # where the unit is in its model's arrays
    Py_ssize_t edit   # the edit that deletes it, or -1
    Py_ssize_t next   # another bound that the same edit deletes, or -1
    double predicted  # z, measured like the limits


# Standard normals between a and b. The probability is mass * exp(-peak²/2), with `peak` the point nearest to 0.
cdef struct Truncations:
    double a[CHUNK]
    double b[CHUNK]
    double width[CHUNK]
    double mass[CHUNK]
    double mean[CHUNK]
    double excess[CHUNK]    # mean - peak
    double variance[CHUNK]
    double stretch[CHUNK]   # E[X²] - 1


# Pairs wait here so that their covariances are computed together.
cdef struct PairQueue:
    Py_ssize_t count
    double lower1[CHUNK]
    double upper1[CHUNK]
    double lower2[CHUNK]
    double upper2[CHUNK]
    double rho[CHUNK]
    double factor[CHUNK]
    double* total[CHUNK]


cdef void truncate_above(Truncations* t, Py_ssize_t count) noexcept nogil
cdef void truncate_between(Truncations* t, Py_ssize_t count) noexcept nogil
cdef void truncate_mixed(Truncations* t, Py_ssize_t count) noexcept nogil
cdef void flush_pairs(PairQueue* queue) noexcept nogil


cdef inline int read_limits(double value, double* lower, double* upper) noexcept nogil:
    """Opens each side that is NaN, infinite or out of range, and checks the unit. Returns a status."""
    if not lower[0] > -LARGEST or lower[0] == INFINITY:
        lower[0] = -INFINITY
    if not upper[0] < LARGEST or upper[0] == -INFINITY:
        upper[0] = INFINITY
    if value == value:
        if not in_range(value):
            return BAD_VALUE
        return VALUE_AND_BOUND if is_bounded(lower[0], upper[0]) else OK
    return OK if lower[0] < upper[0] and lower[0] <= LARGEST and upper[0] >= -LARGEST else BAD_BOUNDS


cdef inline bint is_bounded(double lower, double upper) noexcept nogil:
    return lower > -INFINITY or upper < INFINITY


cdef inline double gap_to(const Bound* bound, double mean) noexcept nogil:
    """The signed distance from `mean` to the nearest value that the bound allows."""
    return at_least(bound.lower - mean, 0.0) + at_most(bound.upper - mean, 0.0)


cdef inline double truncated_mean(const Bound* bound, double mean, double deviation, double excess) noexcept nogil:
    """Measured from the nearest allowed value, so that it is still right when the deviation is 0."""
    return mean + gap_to(bound, mean) + deviation * excess


cdef inline void set_limits(
    Truncations* t, Py_ssize_t i, const Bound* bound, double mean, double precision,
) noexcept nogil:
    """Standardises a bound for a normal with this mean and a deviation of 1 / `precision`."""
    t.a[i] = (bound.lower - mean) * precision
    t.b[i] = (bound.upper - mean) * precision
    t.width[i] = bound.width * precision


cdef inline void truncate(Truncations* t, Py_ssize_t count, const Bound* bound) noexcept nogil:
    if bound.width == INFINITY:
        truncate_above(t, count)
    else:
        truncate_between(t, count)


cdef inline double usable_upper(double lower, double upper) noexcept nogil:
    """Rounding can close a narrow, distant interval."""
    return at_least(upper, at_least(lower * (1.0 + 1e-15), lower * (1.0 - 1e-15)) + 1e-300)


cdef inline void queue_pair(
    PairQueue* queue, const Bound* first, double mean1, double precision1,
    const Bound* second, double mean2, double precision2, double rho, double factor, double* total,
) noexcept nogil:
    """Adds `factor` times the pair's standardised covariance to `total`, by the next flush."""
    cdef Py_ssize_t i = queue.count
    queue.lower1[i] = (first.lower - mean1) * precision1
    queue.upper1[i] = usable_upper(queue.lower1[i], (first.upper - mean1) * precision1)
    queue.lower2[i] = (second.lower - mean2) * precision2
    queue.upper2[i] = usable_upper(queue.lower2[i], (second.upper - mean2) * precision2)
    queue.rho[i] = at_least(at_most(rho, 1.0), -1.0)
    queue.factor[i] = factor
    queue.total[i] = total
    queue.count += 1
    if queue.count == CHUNK:
        flush_pairs(queue)
