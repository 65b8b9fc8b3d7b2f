# The predictor of a factorised general linear model.

from condbias._kernels.figures cimport Output
from condbias._kernels.latent cimport Latent
from condbias._kernels.regression cimport Regression


# The estimate is reference + offset.
cdef struct Outcome:
    double reference
    double offset
    double unit_risk
    double sigma
    double scale
    double dof
    int status  # a failure; OK leaves the status to the figures


cdef int predict(const Regression* model, Latent* latent, bint with_risk, Outcome* outcome) except -1 nogil
cdef void report_outcome(const Outcome* outcome, const Outcome* whole, Output* output, Py_ssize_t at) noexcept nogil
cdef void report_predictions(
    Regression* model, const Latent* latent, Output* output, Py_ssize_t replicate,
) noexcept nogil
