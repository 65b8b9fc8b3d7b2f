# Deletions from a stratified model, side by side. The fit itself is one change that edits nothing.

from condbias._kernels.figures cimport Output, Settings
from condbias._kernels.job cimport Doubles
from condbias._kernels.strata cimport Model


# What one change makes of one stratum. Edits are sorted by stratum.
cdef struct Edits:
    Py_ssize_t* change   # NULL when edit i is change i
    Py_ssize_t* dropped  # the first of the stratum's bounds that it deletes, or -1
    Doubles information  # 0 when no exact unit is left
    Doubles variance     # its reciprocal
    Doubles shift
    Doubles drift


# Each is a sum over the strata, with b measured from the model's reference.
cdef enum:
    SUM_INFORMATION  # T
    SUM_FIRST        # T b
    SUM_SECOND       # T b²
    SUM_TARGET       # l'y, as an offset from the reference
    SUM_RISK         # in units of scale²
    SUM_EXCESS       # -d log P(bounds) / d log tau
    SUM_COUNT


cdef struct Changes:
    Py_ssize_t count
    Py_ssize_t capacity
    Py_ssize_t* slot  # where each is reported; negative for nowhere
    Py_ssize_t* latest_edit
    Edits edits
    Doubles rss
    Doubles dof
    Doubles live
    Doubles share     # the sum of l, which normalises a consensus
    Doubles sigma
    Doubles scale
    Doubles doubt     # non-zero where the change must be refitted from the data
    double* sums[SUM_COUNT]
    double* scratch[3]


# Which sums are needed.
cdef struct Wants:
    bint spread  # T, T b and T b²
    bint target
    bint risk


# A fit's estimate is reference + offset. The rest is kept to detect cancellation in its deletions.
cdef struct Baseline:
    double reference
    double offset
    double information
    double chi2
    double risk
    double share


cdef int reserve_changes(Model* model, Changes* changes, Py_ssize_t count) except -1 nogil
cdef Wants wants_of(const Model* model, const Output* output) noexcept nogil
cdef void start_sums(Model* model, Changes* changes) noexcept nogil
cdef void add_normal_strata(const Model* model, Changes* changes, Wants wants) noexcept nogil
cdef void set_scales(const Model* model, Changes* changes) noexcept nogil


cdef inline Py_ssize_t change_of(const Edits* edits, Py_ssize_t edit) noexcept nogil:
    return edit if edits.change == NULL else edits.change[edit]


cdef inline bint is_centre(Settings settings) noexcept nogil:
    """Whether the estimate is the strata's weighted centre rather than l'y."""
    return settings.joint and not settings.population


cdef inline Wants with_estimate(const Model* model, Wants wants) noexcept nogil:
    return Wants(wants.spread or is_centre(model.settings), wants.target or not is_centre(model.settings), wants.risk)
