# Deletions from replicates that were fitted as plain weighted means.

from condbias._kernels.pooled cimport Kept, Pool


# Over the results of one set.
cdef struct SetSums:
    double weight
    double first   # weighted residuals
    double second  # and their squares
    double count


cdef void delete_pooled(Pool* pool, const Kept* fits, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
cdef bint delete_pooled_sets(
    Pool* pool, const Kept* fit, Py_ssize_t replicate, const Py_ssize_t* sets, SetSums* sums,
) noexcept nogil
