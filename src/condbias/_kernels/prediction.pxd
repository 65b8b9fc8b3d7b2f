# The predictor of a factorised general linear model.

from libc.math cimport sqrt

from condbias._kernels.figures cimport BIAS, ESTIMATE, RISK, SIGMA, STD_ERROR, Output, risk_of, status_of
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


cdef inline double figure_in(int column, Outcome outcome, Outcome whole) noexcept nogil:
    """A population has the columns up to DOF."""
    if column == ESTIMATE:
        return outcome.reference + outcome.offset
    if column == BIAS:
        return (whole.reference - outcome.reference) + (whole.offset - outcome.offset)
    if column == RISK:
        return risk_of(outcome.unit_risk, outcome.scale)
    if column == STD_ERROR:
        return sqrt(risk_of(outcome.unit_risk, outcome.scale))
    return outcome.sigma if column == SIGMA else outcome.dof


cdef inline int status_in(Outcome outcome) noexcept nogil:
    return outcome.status or status_of(outcome.offset, outcome.unit_risk, outcome.sigma, outcome.scale)
