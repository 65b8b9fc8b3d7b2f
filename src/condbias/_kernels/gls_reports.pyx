"""Turns outcomes into figures, and deleted residuals into each exact unit's leverage, residual and Cook's distance."""

from libc.math cimport NAN, sqrt

from condbias._kernels.figures cimport (
    BIAS, CHI2, CHI2_DOF, COLUMN_COUNT, DOF, ESTIMATE, INFORMATION, RISK, SCATTER, SIGMA, STD_ERROR, TAU,
    Settings, risk_of, scatter_of, status_of, std_error_of,
)
from condbias._kernels.gls cimport ABSENT, EXACT, LANES, UNOBSERVED, Regression, fit_tile, predict_others
from condbias._kernels.gls_deletions cimport Plan, plan_of
from condbias._kernels.gls_outcomes cimport downdate
from condbias._kernels.gls_solver cimport Wants
from condbias._kernels.job cimport Doubles, row
from condbias._kernels.matrices cimport at


cdef inline const double* compute_column(
    Settings settings, Outcomes* whole, Outcomes* out, Py_ssize_t width, int name, Doubles values,
) noexcept nogil:
    cdef Py_ssize_t i
    if name == BIAS:
        for i in range(width):
            values[i] = (whole.reference[i] - out.reference[i]) + (whole.offset[i] - out.offset[i])
    elif name == ESTIMATE:
        for i in range(width):
            values[i] = out.reference[i] + out.offset[i]
    elif name == RISK or (name == STD_ERROR and settings.population):
        for i in range(width):
            values[i] = risk_of(out.unit_risk[i], out.scale[i])
        for i in range(width if name == STD_ERROR else 0):
            values[i] = sqrt(values[i])
    elif name == SCATTER or name == STD_ERROR:
        for i in range(width):
            values[i] = scatter_of(out.chi2[i], out.chi2_dof[i], settings) if out.chi2[i] == out.chi2[i] else NAN
        for i in range(width if name == STD_ERROR else 0):
            values[i] = std_error_of(values[i], out.variance[i], settings)
    elif name == TAU or name == INFORMATION:
        for i in range(width):
            values[i] = sqrt(out.extra[i]) if name == TAU else 1.0 / out.variance[i]
    else:
        return (
            &out.sigma[0] if name == SIGMA else &out.dof[0] if name == DOF else &out.chi2[0] if name == CHI2
            else &out.chi2_dof[0] if name == CHI2_DOF else &out.added_scatter[0]
        )
    return values


cdef void report(const Model* model, Outcomes* whole, Outcomes* out, Output* output, Py_ssize_t column) noexcept nogil:
    """Writes each lane's figures in one column of its replicate's rows."""
    cdef double room[LANES]
    cdef const double* values
    cdef double* target
    cdef Py_ssize_t i, width = output.width
    cdef int name
    for name in range(<int>COLUMN_COUNT):
        if output.columns[name] != NULL:
            values = compute_column(model.inputs.settings, whole, out, model.width, name, room)
            target = output.columns[name] + column
            for i in range(model.count):
                target[model.replicates[i] * width] = values[i]
    for i in range(model.count if output.status != NULL else 0):
        output.status[model.replicates[i] * width + column] = <int>out.status[i] or status_of(
            out.offset[i], out.unit_risk[i], out.sigma[i], out.scale[i],
        )


cdef int refit_residual(
    Solver* solver, Py_ssize_t unit, Py_ssize_t lane, double* miss, double* deviation, Outcomes* out,
) except -1 nogil:
    """How far the other exact units miss this one, the deviation of that miss over sigma, and their sigma."""
    cdef const Model* model = &solver.model
    cdef Model* others = &solver[1].model
    cdef const Regression* fit = &others.fits[0]
    cdef signed char* kinds = model.inputs.kinds
    cdef Py_ssize_t i
    cdef Outcomes own
    for i in range(model.inputs.units):
        kinds[i] = UNOBSERVED if i == unit else EXACT if model.memo.kinds[i] == EXACT else ABSENT
    miss[0] = NAN
    if fit_tile(others, kinds, model.memo.extra, &model.replicates[lane], 1) >= 0 or fit.dependent >= 0:
        return 0
    predict_others(others, 1)
    miss[0] = row(model.inputs.value, model.replicates[lane])[unit] - fit.tile.baseline.data[0]
    miss[0] -= fit.tile.predicted.data[0]
    deviation[0] = at(others.factor, others.exact, others.exact)[0] ** 2
    for i in range(model.inputs.p):
        deviation[0] += at(fit.free, i, 0)[0] ** 2
    downdate(solver + 1, 0, 0, Wants(True, True, False, False, False, NULL), &own)
    deviation[0], out.sigma[lane] = sqrt(deviation[0]), own.sigma[0]
    return 0


cdef int report_residuals(Solver* solver, Residuals columns) except -1 nogil:
    """Of a tile that has just been fitted, whose sets are single units. The rest of each row is left as it is."""
    cdef const Model* model = &solver.model
    cdef const Regression* fit = &model.fits[0]
    cdef Wants wants = Wants(True, True, False, False, False, NULL)
    cdef Outcomes whole, out
    cdef const Plan* plan
    cdef Py_ssize_t c, place, unit, lane, entry
    cdef double pull, miss, deviation
    cdef int doubted = 0
    downdate(solver, 0, 0, wants, &whole)
    for place in range(model.exact if fit.dependent < 0 else 0):
        unit, pull = model.order[place], 0.0
        for c in range(model.inputs.p):
            pull += at(fit.pull, c, place)[0] ** 2
        plan = plan_of(&solver.planner, 0, 1 + unit)
        for lane in range(model.count if columns.leverage != NULL else 0):
            columns.leverage[model.replicates[lane] * model.inputs.units + unit] = pull / plan.precision
        if columns.studentized == NULL and columns.cooks == NULL:
            continue
        doubted = downdate(solver, 0, 1 + unit, wants, &out)
        for lane in range(model.count):
            entry, deviation = model.replicates[lane] * model.inputs.units + unit, plan.root.data[0]
            miss = solver.deleted[lane] * deviation
            if doubted >> lane & 1:
                refit_residual(solver, unit, lane, &miss, &deviation, &out)
            if columns.studentized != NULL:
                columns.studentized[entry] = miss / (deviation * out.sigma[lane])
            if columns.cooks != NULL:
                columns.cooks[entry] = miss * miss * pull / (model.inputs.p * whole.sigma[lane] ** 2)
    return 0
