"""The part of each change's sums that needs no integral."""

from libc.math cimport NAN

from condbias._kernels.figures cimport (
    BIAS, CHI2, ESTIMATE, INFORMATION, RISK, SCATTER, STD_ERROR, Settings, scale_of, sigma_of,
)
from condbias._kernels.job cimport Job, doubles, fill, indices
from condbias._kernels.strata cimport Stratum


cdef int reserve_changes(Model* model, Changes* changes, Py_ssize_t count) except -1 nogil:
    """`changes` starts zeroed. No change has more edits than units, so `count` bounds both."""
    cdef Job* job = model.job
    cdef int i
    if count <= changes.capacity:
        return 0
    changes.capacity = count
    changes.edits.dropped = indices(job, count)
    changes.edits.information, changes.edits.variance = doubles(job, count), doubles(job, count)
    changes.edits.shift, changes.edits.drift = doubles(job, count), doubles(job, count)
    changes.rss, changes.dof, changes.live = doubles(job, count), doubles(job, count), doubles(job, count)
    changes.share, changes.doubt = doubles(job, count), doubles(job, count)
    changes.sigma, changes.scale = doubles(job, count), doubles(job, count)
    for i in range(<int>SUM_COUNT):
        changes.sums[i] = doubles(job, count)
    for i in range(3):
        changes.scratch[i] = doubles(job, count)
    return 0


cdef Wants wants_of(const Model* model, const Output* output) noexcept nogil:
    cdef bint error = output.columns[STD_ERROR] != NULL
    cdef Wants wants = Wants(False, False, output.columns[RISK] != NULL or (error and model.settings.population))
    if not model.settings.population:
        wants.spread = (error or output.columns[CHI2] != NULL or output.columns[SCATTER] != NULL
                        or output.columns[INFORMATION] != NULL)
    if output.columns[ESTIMATE] != NULL or output.columns[BIAS] != NULL or output.status != NULL:
        return with_estimate(model, wants)
    return wants


cdef void start_sums(Model* model, Changes* changes) noexcept nogil:
    """Sets every change to the fit itself, before any edit. The model's reference must be set."""
    cdef Py_ssize_t k, count = changes.count
    cdef double share = 0.0, target = 0.0
    cdef Stratum* stratum
    for k in range(model.stratum_count):
        stratum = &model.strata[k]
        share += stratum.share
        target += stratum.base
        if not model.settings.population:
            target += stratum.share * (stratum.origin - model.reference)
    fill(changes.rss, count, model.rss)
    fill(changes.dof, count, model.dof)
    fill(changes.live, count, model.live)
    fill(changes.share, count, 1.0 if model.settings.population else share)
    fill(changes.doubt, count, 0.0)
    fill(changes.sums[SUM_TARGET], count, target)
    fill(changes.sums[SUM_RISK], count, model.noise)


cdef inline double normal_term(
    int kind, double offset, double information, double variance, double shift, double drift,
) noexcept nogil:
    """A stratum's part in one sum when its coefficient is normal. `offset` is origin - reference."""
    if kind == SUM_INFORMATION:
        return information
    if kind == SUM_FIRST:
        return information * (offset + shift)
    if kind == SUM_SECOND:
        return information * (offset + shift) * (offset + shift)
    if drift == 0.0:
        return 0.0
    if information == 0.0:
        return NAN
    return drift * shift if kind == SUM_TARGET else drift * drift * variance


cdef inline void add_normal_terms(const Model* model, Changes* changes, int kind) noexcept nogil:
    cdef Edits edits = changes.edits
    cdef Doubles sums = changes.sums[kind]
    cdef const Stratum* stratum
    cdef double offset, old, whole = 0.0
    cdef Py_ssize_t k, e
    for k in range(model.stratum_count):
        stratum = &model.strata[k]
        if model.settings.joint and stratum.block.count:
            continue
        if kind >= SUM_TARGET and stratum.drift == 0.0 and not model.settings.population:
            continue
        offset = stratum.origin - model.reference
        old = normal_term(
            kind, offset, stratum.block.information, 1.0 / stratum.block.information, stratum.block.shift,
            stratum.drift,
        )
        whole += old
        if edits.change == NULL:
            for e in range(stratum.first_edit, stratum[1].first_edit):
                sums[e] += normal_term(
                    kind, offset, edits.information[e], edits.variance[e], edits.shift[e], edits.drift[e]) - old
        else:
            for e in range(stratum.first_edit, stratum[1].first_edit):
                sums[edits.change[e]] += normal_term(
                    kind, offset, edits.information[e], edits.variance[e], edits.shift[e], edits.drift[e]) - old
    for e in range(changes.count if whole != 0.0 else 0):
        sums[e] += whole


cdef void add_normal_strata(const Model* model, Changes* changes, Wants wants) noexcept nogil:
    """Adds every stratum under pairwise, and those without bounds under joint."""
    if wants.spread:
        fill(changes.sums[SUM_INFORMATION], changes.count, 0.0)
        fill(changes.sums[SUM_FIRST], changes.count, 0.0)
        fill(changes.sums[SUM_SECOND], changes.count, 0.0)
        add_normal_terms(model, changes, SUM_INFORMATION)
        add_normal_terms(model, changes, SUM_FIRST)
        add_normal_terms(model, changes, SUM_SECOND)
    add_normal_terms(model, changes, SUM_TARGET)
    if wants.risk:
        add_normal_terms(model, changes, SUM_RISK)


cdef void set_scales(const Model* model, Changes* changes) noexcept nogil:
    """From the exact units alone."""
    cdef Settings settings = model.settings
    cdef Py_ssize_t c
    for c in range(changes.count):
        changes.sigma[c] = sigma_of(changes.rss[c], changes.dof[c], settings)
        changes.scale[c] = scale_of(changes.sigma[c], settings)
