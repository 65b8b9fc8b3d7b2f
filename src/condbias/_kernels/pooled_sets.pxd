# Deletions of sets from replicates that were fitted as plain weighted means.

from condbias._kernels.pooled cimport Kept, Pool


# Over the results of one set.
cdef struct SetSums:
    double weight
    double first   # weighted residuals
    double second  # and their squares
    double count


# Starts zeroed, apart from `sets`.
cdef struct SetSpace:
    const Py_ssize_t* sets
    SetSums* sums
    # For replicates that share their errors:
    SetSums* shared  # the weights and counts
    double* lanes    # for each set, a tile of first sums and one of second


cdef Py_ssize_t delete_pooled_sets(
    Pool* pool, SetSpace* space, const Kept* fits, Py_ssize_t start, Py_ssize_t stop,
) except -1 nogil
