# Deletions from a factorised general linear model. Each routine lists those that must be refitted.

from condbias._kernels.figures cimport BIAS, COLUMN_COUNT, Output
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
    # What the sets' biases take from the design, which is kept while the units' edition lasts.
    Py_ssize_t edition
    Py_ssize_t listed    # the exact units
    Py_ssize_t* units
    double* falls        # each one's weight in its set's bias, for each unit of residual
    double* shares       # of the determinant that each set leaves
    double least_share


# An exact unit, seen from the fit without it. Over 1 + `others`, these are its residual, leverage and gain with it.
cdef struct Standing:
    double miss    # y - x beta
    double others  # the variance of x beta, over the unit's own
    double gain


cdef int delete_rows(
    DeletionSpace* space, Regression* model, const Outcome* whole, Output* output, Py_ssize_t first,
) except -1 nogil
cdef int refit_without(Regression* model, Py_ssize_t i, Standing* standing) except -1 nogil


cdef inline bint wants_bias_alone(const Output* output) noexcept nogil:
    cdef int column
    for column in range(<int>COLUMN_COUNT):
        if (output.columns[column] != NULL) != (column == BIAS):
            return False
    return output.status == NULL


cdef inline void doubt(DeletionSpace* space, Py_ssize_t deletion) noexcept nogil:
    space.doubted[space.doubts] = deletion
    space.doubts += 1
