"""Passes over simulated replicates, whose rows are too short for NumPy to loop over quickly."""

from libc.math cimport NAN, fabs

from condbias._kernels.job cimport rows_of, writable
from condbias._kernels.vecmath cimport at_least

cdef enum:
    CHAINS = 4  # running maxima, so that a comparison does not wait for the one before it


def rescale(noise, deviations, means):
    """Turn rows of standard scores into values, in place."""
    cdef double* value = writable(noise)
    cdef const double* deviation = rows_of(deviations[None]).data
    cdef const double* mean = rows_of(means[None]).data
    cdef Py_ssize_t i, count = len(noise), width = noise.shape[1]
    with nogil:
        for _ in range(count):
            for i in range(width):
                value[i] = mean[i] + deviation[i] * value[i]
            value += width


cdef inline double largest_of(const double* numbers, Py_ssize_t count) noexcept nogil:
    cdef double largest[CHAINS]
    cdef Py_ssize_t i, j
    for j in range(<Py_ssize_t>CHAINS):
        largest[j] = -1.0
    for i in range(count // CHAINS):
        for j in range(<Py_ssize_t>CHAINS):
            largest[j] = at_least(largest[j], fabs(numbers[i * CHAINS + j]))
    for i in range(count - count % CHAINS, count):
        largest[0] = at_least(largest[0], fabs(numbers[i]))
    for j in range(1, <Py_ssize_t>CHAINS):
        largest[0] = at_least(largest[0], largest[j])
    return largest[0] if largest[0] >= 0.0 else NAN


def write_largest(rows, out):
    """Write each row's largest magnitude, passing over NaN unless the row holds nothing else."""
    cdef const double* numbers = rows_of(rows).data
    cdef double* largest = writable(out[None])
    cdef Py_ssize_t r, count = len(rows), width = rows.shape[1]
    with nogil:
        for r in range(count):
            largest[r] = largest_of(numbers + r * width, width)
