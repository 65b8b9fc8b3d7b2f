# The paper's computation: each bounded unit, and each pair of them, truncated by its own bounds alone.

from condbias._kernels.bounds cimport CHUNK, Bound
from condbias._kernels.changes cimport Changes, Wants
from condbias._kernels.strata cimport Model


# One stratum as each of a run of changes leaves it. The arrays are read in fours, past the count.
cdef struct Views:
    Py_ssize_t first
    Py_ssize_t count
    Py_ssize_t first_edited  # outside this range the variance is the usual one
    Py_ssize_t stop_edited
    double usual_variance
    double shift[CHUNK]
    double variance[CHUNK]  # NaN where no exact unit is left
    double drift[CHUNK]
    double scale[CHUNK]
    double tau[CHUNK]
    double predicted[CHUNK]
    double risk[CHUNK]


cdef void predict_mean(const Bound* bound, Views* views) noexcept nogil
cdef int predict_fit(Model* model, double scale, double* target) except -1 nogil
cdef int add_pairwise(Model* model, Changes* changes, Wants wants) except -1 nogil
