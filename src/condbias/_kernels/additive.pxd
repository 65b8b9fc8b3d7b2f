# Additive dispersion for a consensus in which every result is exact: the Mandel-Paule estimate.

from condbias._kernels.figures cimport Output
from condbias._kernels.strata cimport Model
from condbias._kernels.sums cimport Summary


# Starts zeroed.
cdef struct AdditiveSpace:
    double* weight
    Py_ssize_t* doubted
    double extra  # tau²
    double slope  # -d chi² / d tau² there
    Summary summary


cdef int solve_additive(AdditiveSpace* space, const Model* model, Py_ssize_t replicate) except -1 nogil
cdef Py_ssize_t delete_additive(
    AdditiveSpace* space, const Model* model, Output* output, Py_ssize_t replicate,
) except -1 nogil
