# The joint method for a stratified model: all bounds at once, and sigma by restricted likelihood.

from condbias._kernels.changes cimport (
    SUM_EXCESS, SUM_FIRST, SUM_INFORMATION, SUM_RISK, SUM_SECOND, SUM_TARGET, Changes, Wants,
)
from condbias._kernels.posterior cimport Posterior, target_of, unit_risk_of
from condbias._kernels.quadrature cimport Grid
from condbias._kernels.strata cimport Model


# Starts zeroed, and is kept from one replicate to the next for its memory.
cdef struct JointSpace:
    Model* model
    Grid grid
    Grid spare
    Posterior* posteriors  # of each stratum that has bounds, once solved
    double log_evidence
    double* table
    Py_ssize_t table_size


cdef double mixture_span(const Model* model, double dof) noexcept nogil
cdef int solve_joint(JointSpace* space, Model* model, Wants wants, bint predicting) except -1 nogil
cdef bint peaks_near_one(const Model* model) noexcept nogil
cdef double balance_at_one(const JointSpace* space) noexcept nogil
cdef int find_added_scatter(JointSpace* space, double* added) except -1 nogil
cdef void add_joint(const JointSpace* space, Changes* changes) noexcept nogil


cdef inline void terms_of(const Posterior* posterior, double offset, double drift, double* terms) noexcept nogil:
    """A stratum's part in each sum. `offset` is origin - reference."""
    terms[SUM_INFORMATION] = 1.0 / posterior.variance
    terms[SUM_FIRST] = terms[SUM_INFORMATION] * (offset + posterior.mean)
    terms[SUM_SECOND] = terms[SUM_FIRST] * (offset + posterior.mean)
    terms[SUM_TARGET] = target_of(posterior, drift)
    terms[SUM_RISK] = unit_risk_of(posterior, drift)
    terms[SUM_EXCESS] = posterior.excess
