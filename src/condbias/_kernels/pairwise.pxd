# The paper's computation: each bounded unit, and each pair of them, truncated by its own bounds alone.

from condbias._kernels.bounds cimport CHUNK, Bound
from condbias._kernels.changes cimport Changes, Wants
from condbias._kernels.strata cimport Model


# One stratum as each of a run of changes leaves it.
cdef struct Views:
    Py_ssize_t first
    Py_ssize_t count
    double shift[CHUNK]
    double variance[CHUNK]  # NaN where no exact unit is left
    double drift[CHUNK]
    double scale[CHUNK]
    double tau[CHUNK]
    double predicted[CHUNK]
    double risk[CHUNK]


cdef void predict_mean(const Bound* bound, Views* views) noexcept nogil
cdef int add_pairwise(Model* model, Changes* changes, Wants wants) except -1 nogil
