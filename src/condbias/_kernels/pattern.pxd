# What the replicates of a pairwise consensus share when they have the same errors and the same results bounded.

from condbias._kernels.job cimport Doubles
from condbias._kernels.strata cimport Model
from condbias._kernels.sums cimport Summary


# A result that is not exact.
cdef struct Predicted:
    Py_ssize_t position
    Py_ssize_t stratum
    double side       # 1 for a lower bound, -1 for an upper one, and 0 for neither
    double variance
    double weight
    double deviation  # of its prediction, in units of sigma
    double precision  # the reciprocal of that
    double gap        # side * (limit - its group's mean), in the latest replicate
    double offset     # z less the reference, likewise


cdef struct Group:
    Py_ssize_t first  # its exact results end where the next group's begin
    double carried    # the weight of its predicted results
    Summary summary   # of the latest replicate


# Starts zeroed. Arrays over the exact results are sorted by group, and padded to `lanes`.
cdef struct Pattern:
    Model* model
    bint known
    const double* error
    Py_ssize_t exact_count
    Py_ssize_t lanes
    Py_ssize_t predicted_count
    Py_ssize_t bound_count
    double share            # the weight of all results
    Group* groups           # with one more at the end, to close the ranges
    Predicted* predicted
    Py_ssize_t* position
    Doubles variance
    Doubles weight
    Doubles value           # of the latest replicate
    # What each exact result's deletion leaves.
    bint prepared
    bint balanced           # whether no deletion takes nearly all of a weight
    Doubles gain
    Doubles information     # of its group, before the deletion
    Doubles normaliser      # 1 / the weight of all other results
    Py_ssize_t capacity
    double* effects         # for each bound, `lanes` each of the precision, the pull and the spread


cdef int read_pattern(Pattern* pattern, Py_ssize_t replicate) except -1 nogil
cdef int prepare_deletions(Pattern* pattern) except -1 nogil
