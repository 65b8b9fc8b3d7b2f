"""Writes the figures of a stratified model."""

from libc.math cimport NAN, sqrt

from condbias._kernels.changes cimport SUM_FIRST, SUM_INFORMATION, SUM_RISK, SUM_SECOND, SUM_TARGET, is_centre
from condbias._kernels.figures cimport (
    BIAS, CANCELLED, CHI2, CHI2_DOF, COLUMN_COUNT, DOF, ESTIMATE, INFORMATION, NO_EXACT, NOT_CONVERGED,
    RANK_DEFICIENT, RISK, SCATTER, SIGMA, STD_ERROR, TAU, Settings, risk_of, scatter_of, status_of, std_error_of,
)
from condbias._kernels.job cimport Doubles
from condbias._kernels.strata cimport Pending, Stratum


cdef inline double offset_at(Settings settings, const Changes* changes, Py_ssize_t c) noexcept nogil:
    cdef const double* top = changes.sums[SUM_FIRST] if is_centre(settings) else changes.sums[SUM_TARGET]
    cdef const double* bottom = changes.sums[SUM_INFORMATION] if is_centre(settings) else changes.share
    return top[c] / bottom[c]


cdef inline double chi2_at(Settings settings, const Changes* changes, Py_ssize_t c) noexcept nogil:
    cdef double first = changes.sums[SUM_FIRST][c], within = changes.dof[c] * changes.sigma[c] * changes.sigma[c]
    cdef double between = changes.sums[SUM_SECOND][c] - first * (first / changes.sums[SUM_INFORMATION][c])
    within = changes.rss[c] if settings.sigma == settings.sigma else within
    return (within if changes.dof[c] > 0.0 else 0.0) + (between if changes.live[c] > 1.0 else 0.0 * between)


cdef inline double chi2_dof_at(const Changes* changes, Py_ssize_t c) noexcept nogil:
    return changes.dof[c] + changes.live[c] - 1.0


cdef double scatter_at(const Model* model, const Changes* changes, Py_ssize_t c) noexcept nogil:
    return scatter_of(chi2_at(model.settings, changes, c), chi2_dof_at(changes, c), model.settings)


cdef Baseline baseline_of(const Model* model, const Changes* fit) noexcept nogil:
    return Baseline(
        model.reference, offset_at(model.settings, fit, 0), fit.sums[SUM_INFORMATION][0],
        chi2_at(model.settings, fit, 0), fit.sums[SUM_RISK][0], fit.share[0],
    )


cdef int status_at(const Model* model, const Changes* changes, Py_ssize_t c, bint with_risk) noexcept nogil:
    if changes.live[c] == 0.0:
        return NO_EXACT
    if model.settings.population and changes.live[c] < model.stratum_count:
        return RANK_DEFICIENT
    if not model.converged:
        return NOT_CONVERGED
    # An undetermined prediction shows in the target, so the risk need not be computed to find it.
    cdef double unit_risk = changes.sums[SUM_RISK][c] if with_risk else 0.0 * changes.sums[SUM_TARGET][c]
    return status_of(offset_at(model.settings, changes, c), unit_risk, changes.sigma[c], changes.scale[c])


cdef inline void doubt_below(Doubles doubt, const double* left, Py_ssize_t count, double least) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(count):
        doubt[c] += 1.0 if left[c] < least else 0.0


cdef void doubt_cancelled(const Model* model, Changes* changes, Wants wants, const Baseline* whole) noexcept nogil:
    """Marks the changes that take nearly all of some sum. Only a few can."""
    cdef Settings settings = model.settings
    cdef Changes local = changes[0]
    # Only one change can take most of the weight, so it is cheap to refit that before it loses a whole digit.
    cdef double chi2 = whole.chi2, least = 0.125
    cdef Py_ssize_t c
    doubt_below(local.doubt, local.share, local.count, least * whole.share)
    if wants.risk:
        doubt_below(local.doubt, local.sums[SUM_RISK], local.count, CANCELLED * whole.risk)
    if wants.spread:
        doubt_below(local.doubt, local.sums[SUM_INFORMATION], local.count, least * whole.information)
        # With sigma given, a far bound drags the consensus and shows in no other sum.
        if model.stratum_count > 1 or settings.sigma == settings.sigma:
            for c in range(local.count):
                local.doubt[c] += (
                    1.0 if chi2_at(settings, &local, c) < CANCELLED * (chi2 + local.sums[SUM_SECOND][c]) else 0.0
                )


cdef void compute_column(
    const Model* model, Changes changes, const Baseline* whole, int column, Doubles out,
) noexcept nogil:
    cdef Settings settings = model.settings
    cdef double reference = model.reference, moved = whole.reference - reference, offset = whole.offset
    cdef double tau = sqrt(model.extra_variance), share
    cdef Py_ssize_t c
    if column == ESTIMATE:
        for c in range(changes.count):
            out[c] = reference + offset_at(settings, &changes, c)
    elif column == BIAS:
        for c in range(changes.count):
            out[c] = moved + (offset - offset_at(settings, &changes, c))
    elif column == RISK or (column == STD_ERROR and settings.population):
        for c in range(changes.count):
            # Under joint a prior that is left alone is an estimate, with no weight and nothing to predict.
            share = 1.0 if settings.joint and changes.sums[SUM_RISK][c] == 0.0 else changes.share[c]
            out[c] = risk_of(changes.sums[SUM_RISK][c] / (share * share), changes.scale[c])
            out[c] = out[c] if column == RISK else sqrt(out[c])
    elif column == STD_ERROR or column == SCATTER:
        for c in range(changes.count):
            out[c] = scatter_of(chi2_at(settings, &changes, c), chi2_dof_at(&changes, c), settings)
        for c in range(changes.count if column == STD_ERROR else 0):
            out[c] = std_error_of(out[c], 1.0 / changes.sums[SUM_INFORMATION][c], settings)
    else:
        for c in range(changes.count):
            out[c] = (
                changes.sigma[c] if column == SIGMA else changes.dof[c] if column == DOF
                else tau if column == TAU else chi2_at(settings, &changes, c) if column == CHI2
                else chi2_dof_at(&changes, c) if column == CHI2_DOF
                else changes.sums[SUM_INFORMATION][c] if column == INFORMATION else 0.0
            )


cdef void report(
    const Model* model, Changes* changes, Wants wants, const Baseline* whole, Output* output, Py_ssize_t first,
) noexcept nogil:
    """Writes each change at `first` plus its slot."""
    cdef double* values = changes.scratch[0]
    cdef double* out
    cdef Py_ssize_t c
    cdef int column
    for column in range(<int>COLUMN_COUNT):
        out = output.columns[column]
        if out != NULL:
            compute_column(model, changes[0], whole, column, values)
            for c in range(changes.count):
                if changes.slot[c] >= 0:
                    out[first + changes.slot[c]] = values[c] if changes.live[c] > 0.0 else NAN
    if output.status != NULL:
        for c in range(changes.count):
            if changes.slot[c] >= 0:
                output.status[first + changes.slot[c]] = status_at(model, changes, c, wants.risk)


cdef void report_predictions(
    const Model* model, const double* value, Output* output, Py_ssize_t replicate,
) noexcept nogil:
    """Writes the coefficients, and the values with z filled in."""
    cdef const Stratum* stratum
    cdef const Pending* unit
    cdef double* completed = output.completed + replicate * model.unit_count
    cdef bint population = model.settings.population
    cdef double coefficient, loading
    cdef Py_ssize_t k, m, j, position
    for k in range(model.stratum_count):
        stratum = &model.strata[k]
        coefficient = stratum.origin + stratum.mean if stratum.block.information > 0.0 else NAN
        if output.coef != NULL:
            output.coef[replicate * model.stratum_count + k] = coefficient
        if output.completed == NULL:
            continue
        for m in range(stratum.first, stratum[1].first):
            position = model.members.position[m]
            if position < 0:
                continue
            if model.members.exact[m] * model.members.kept[m] != 0.0:
                completed[position] = value[position]
            elif population:
                completed[position] = model.members.loading[m] * coefficient
            else:
                completed[position] = coefficient if model.members.kept[m] != 0.0 else NAN
        for j in range(stratum.first_pending, stratum[1].first_pending):
            unit = &model.pending[j]
            if unit.bound >= 0:
                loading = stratum.block.bounds[unit.bound].loading
                completed[model.members.position[unit.member]] = (
                    loading * stratum.origin + stratum.block.bounds[unit.bound].predicted
                )
