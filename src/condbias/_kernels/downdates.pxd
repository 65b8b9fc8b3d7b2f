# Taking units out of a weighted mean.

from condbias._kernels.changes cimport Changes
from condbias._kernels.strata cimport Model


# What is left of a weighted mean.
cdef struct Downdate:
    double variance  # 1 / the weight that is left
    double fall      # of the mean
    double drop      # of RSS


cdef inline Downdate downdate(double variance, double first, double second) noexcept nogil:
    """Removes units whose weighted residuals and weighted squared residuals have these sums."""
    return Downdate(variance, first * variance, second + first * (first * variance))


cdef int list_deletions(Model* model, Changes* changes, const Py_ssize_t* sets, Py_ssize_t set_count) except -1 nogil
