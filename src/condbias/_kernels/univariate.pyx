"""Univariate truncated moments over arrays."""

from libc.math cimport NAN

from condbias._kernels.intervals cimport Intervals, truncate_all
from condbias._kernels.lanes cimport CHUNK, padded
from condbias._kernels.vecmath cimport at_least


cdef void interval_moments(
    Py_ssize_t count, const double* lower, const double* upper, double* mean, double* variance
) noexcept nogil:
    cdef Intervals chunk
    cdef double sign[CHUNK]
    cdef double low, high
    cdef Py_ssize_t start = 0, size, i
    while start < count:
        size = min(count - start, CHUNK)
        for i in range(size):
            low, high = lower[start + i], upper[start + i]
            chunk.start[i] = at_least(low, -high)
            chunk.width[i] = high - low
            sign[i] = (-1.0 if -high > low else 1.0) + (0.0 if low < high else <double>NAN)
        for i in range(size, padded(size)):
            chunk.start[i] = chunk.start[0]
            chunk.width[i] = chunk.width[0]
        truncate_all(padded(size), &chunk, False)
        # Adding 0 turns -0 into 0.
        for i in range(size):
            mean[start + i] = chunk.location[i] * sign[i] + 0.0
            variance[start + i] = chunk.variance[i] * (sign[i] * sign[i])
        start += size
