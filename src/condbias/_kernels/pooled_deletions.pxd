# Deletions of single results from replicates that were fitted as plain weighted means.

from condbias._kernels.pooled cimport Kept, Pool
from condbias._kernels.sums cimport Summary


cdef void delete_pooled(Pool* pool, const Kept* fits, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
cdef void refit(
    Pool* pool, Summary whole, Py_ssize_t replicate, const Py_ssize_t* sets, Py_ssize_t deleted,
) noexcept nogil
