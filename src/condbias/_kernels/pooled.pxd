# The loop for a consensus in which every result is exact: a plain weighted mean, read straight from the inputs.

from condbias._kernels.figures cimport Output
from condbias._kernels.strata cimport Model
from condbias._kernels.sums cimport Summary


# Starts zeroed.
cdef struct PooledSpace:
    double* weight
    const double* weighed  # the row of errors that `weight` came from
    bint usable


cdef int summarise_pooled(PooledSpace* space, const Model* model, Py_ssize_t replicate, Summary* summary) except -1 nogil
cdef void report_pooled(const Model* model, const Summary* summary, Output* output, Py_ssize_t replicate) noexcept nogil
cdef Py_ssize_t delete_pooled(
    PooledSpace* space, const Model* model, const Summary* summary, Output* output, Py_ssize_t replicate, Py_ssize_t* doubted,
) except -1 nogil
