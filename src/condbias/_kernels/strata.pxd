# The model in which each unit loads on one coefficient: every consensus, ratio and stratified model.

from condbias._kernels.bounds cimport Bound
from condbias._kernels.figures cimport Settings
from condbias._kernels.job cimport Doubles, Flags, Job, Rows
from condbias._kernels.quadrature cimport Block


cdef struct Inputs:
    Rows value
    Rows error     # a consensus has errors or nothing; a population has variances or nothing
    Rows lower
    Rows upper
    Rows loading   # x, for a population
    Rows target    # l, for a population
    Flags removed
    const Py_ssize_t* stratum  # NULL when there is only one
    const double* prior_mean
    const double* prior_variance


# The units sorted by stratum. A prior on a coefficient is its stratum's last member, with position -1.
cdef struct Members:
    Py_ssize_t count
    Py_ssize_t* position
    Doubles value     # y / x, or 0
    Doubles variance  # w
    Doubles loading   # x
    Doubles target    # l
    Doubles exact     # 1 or 0
    Doubles kept      # 1, or 0 once deleted
    Doubles weight    # x² / w for exact units that are kept
    Doubles counted   # l x for those same units


# A unit that is not exact.
cdef struct Pending:
    Py_ssize_t member
    double lower
    double upper
    bint imputed
    double share  # l x
    double noise  # l² w
    Py_ssize_t bound  # its place among the stratum's bounds, or -1


cdef struct Stratum:
    Block block
    Py_ssize_t first  # its members, and below them its pending units and edits, end where the next begin
    Py_ssize_t first_pending
    Py_ssize_t first_edit
    double typical_error  # exp(m) and exp(√3 s), for the missing errors
    double error_spread
    double origin
    double rss
    double exact_count
    double counted  # the sum of l x over its exact units
    double base     # and of l (y - x origin)
    double share    # the sum of l x over all its units
    double drift    # and over the unobserved ones
    double mean     # of the coefficient less `origin`, once solved
    double anchor   # near the posterior mode
    double pivot    # the origin to use when the model is `pivoted`


cdef struct Model:
    Job* job
    Settings settings
    Inputs inputs
    Members members
    Py_ssize_t stratum_count
    Stratum* strata  # with one more at the end, to close the ranges
    Pending* pending
    Bound* bounds
    double* scratch
    Py_ssize_t bound_count
    Py_ssize_t unit_count
    double extra_variance
    double rss
    double dof
    double live      # strata that have an exact unit or a prior
    double noise     # the sum of l² w over the unobserved units
    double reference  # near the estimate; targets are summed as offsets from it
    double sigma
    double scale
    double solved_sigma  # from an earlier evaluation of the same fit, or NaN
    bint converged
    bint pivoted     # whether bounded strata are measured from their modes, rather than from their exact units
    bint rugged      # whether the likelihood may have several maxima in sigma


cdef int open_model(Model* model, Job* job, object problem) except -1
cdef int gather(Model* model, Py_ssize_t replicate, Py_ssize_t* culprit) except -1 nogil
cdef void keep(Model* model, Py_ssize_t replicate, const Py_ssize_t* sets, Py_ssize_t deleted) noexcept nogil
cdef void pivot(Model* model) noexcept nogil
cdef int weigh(Model* model, double extra_variance, bint with_prior) except -1 nogil


cdef inline Py_ssize_t set_of(const Py_ssize_t* sets, Py_ssize_t position) noexcept nogil:
    """The deletion that takes this unit: its set, or without sets its own. Nothing deletes a prior."""
    return position if sets == NULL or position < 0 else sets[position]
