# Taking units out of a weighted mean.

from condbias._kernels.changes cimport Changes
from condbias._kernels.strata cimport Model


# What is left of a weighted mean.
cdef struct Downdate:
    double variance  # 1 / the weight that is left
    double fall      # of the mean
    double drop      # of RSS


cdef inline Downdate downdate(double information, double weight, double first, double second) noexcept nogil:
    """Removes units whose weights, weighted residuals and weighted squared residuals have these sums."""
    cdef Downdate left
    left.variance = 1.0 / (information - weight)
    left.fall = first * left.variance
    left.drop = second + first * left.fall
    return left


cdef int list_deletions(Model* model, Changes* changes, const Py_ssize_t* sets, Py_ssize_t set_count) except -1 nogil
