# Deletions from a factorised general linear model. `delete_rows` and `delete_sets` list those that must be refitted.

from condbias._kernels.figures cimport Output
from condbias._kernels.latent cimport Latent
from condbias._kernels.prediction cimport Outcome
from condbias._kernels.regression cimport Regression


# Starts zeroed.
cdef struct DeletionSpace:
    Latent edited
    Py_ssize_t* doubted
    Py_ssize_t doubts
    Py_ssize_t* first_of_set  # with `next_in_set`, the members of each set
    Py_ssize_t* next_in_set
    double* matrix


# An exact unit, seen from the fit without it. Over 1 + `others`, these are its residual, leverage and gain with it.
cdef struct Standing:
    double miss    # y - x beta
    double others  # the variance of x beta, over the unit's own
    double gain


cdef int delete_rows(
    DeletionSpace* space, Regression* model, const Outcome* whole, Output* output, Py_ssize_t first,
) except -1 nogil
cdef int refit_without(Regression* model, Py_ssize_t i, Standing* standing) except -1 nogil
cdef int delete_sets(
    DeletionSpace* space, Regression* model, const Latent* latent, const Outcome* whole, bint with_risk,
    Output* output, Py_ssize_t first,
) except -1 nogil
