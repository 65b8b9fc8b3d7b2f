"""Turns outcomes into figures, and deleted residuals into each exact unit's leverage, residual and Cook's distance."""

from libc.math cimport NAN, sqrt
from libc.string cimport memcpy

from condbias._kernels.figures cimport (
    BIAS, CHI2, CHI2_DOF, DOF, ESTIMATE, INFORMATION, RISK, SCATTER, SIGMA, STD_ERROR, TAU,
    Settings, risk_of, scatter_of, status_of, std_error_of,
)
from condbias._kernels.gls cimport ABSENT, EXACT, UNOBSERVED, Regression, fit_tile, predict_others, strain
from condbias._kernels.gls_deletions cimport Plan, plan_of
from condbias._kernels.gls_outcomes cimport downdate, solve_deletion
from condbias._kernels.gls_solver cimport WITH_SCALE
from condbias._kernels.job cimport Doubles, doubles, fill, prefetch, row, writable
from condbias._kernels.matrices cimport at
from condbias._kernels.packs cimport PACK, Pack, load, store, zeros


cdef int open_sheets(Sheets* sheets, const Inputs* inputs, dict outputs) except -1:
    cdef int name
    memcpy(sheets.outputs, inputs.output.columns, sizeof(inputs.output.columns))
    for name, key in enumerate(("leverage", "studentized_residual", "cooks_distance"), <int>LEVERAGE):
        sheets.outputs[name] = writable(outputs[key]) if key in outputs else NULL
    for name in range(<int>SHEET_COUNT):
        if sheets.outputs[name] != NULL or (name == STATUS and inputs.output.status != NULL):
            sheets.rows[name] = doubles(inputs.job, inputs.output.width * inputs.lanes)
            sheets.names[sheets.count] = name
            sheets.count += 1
    return 0


cdef void write_sheets(const Sheets* sheets, const Model* model) noexcept nogil:
    cdef Py_ssize_t i, k, lane, count = model.inputs.output.width, width = model.width
    cdef const double* rows
    cdef double* numbers
    cdef signed char* codes
    for k in range(sheets.count):
        rows = sheets.rows[sheets.names[k]]
        for lane in range(model.count):
            if sheets.names[k] == STATUS:
                codes = model.inputs.output.status + model.replicates[lane] * count
                for i in range(count):
                    codes[i] = <signed char>rows[i * width + lane]
            else:
                numbers = sheets.outputs[sheets.names[k]] + model.replicates[lane] * count
                for i in range(count):
                    numbers[i] = rows[i * width + lane]


cdef inline void compute_column(
    const Settings* given, Outcomes* whole, Outcomes* out, Py_ssize_t width, int name, Doubles values,
) noexcept nogil:
    cdef Settings settings = given[0]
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
    elif name == STATUS:
        for i in range(width):
            values[i] = out.status[i] or status_of(out.offset[i], out.unit_risk[i], out.sigma[i], out.scale[i])
    else:
        memcpy(values, (
            &out.sigma[0] if name == SIGMA else &out.dof[0] if name == DOF else &out.chi2[0] if name == CHI2
            else &out.chi2_dof[0] if name == CHI2_DOF else &out.added_scatter[0]
        ), width * sizeof(double))


cdef inline void fetch_output(const Sheets* sheets, const Model* model, int name, Py_ssize_t k) noexcept nogil:
    """Asking for a little of the output's memory at each deletion hides its latency, if the lanes are neighbours."""
    cdef Py_ssize_t j, first = model.replicates[0] * model.inputs.output.width + k * model.count
    for j in range(0, model.count, 8):
        prefetch(<size_t>sheets.outputs[name] + sizeof(double) * (first + j))


cdef void enter_figures(
    Sheets* sheets, const Model* model, Outcomes* whole, Outcomes* out, Py_ssize_t k,
) noexcept nogil:
    """Of deletion k, or of the fit."""
    cdef int i, name
    for i in range(sheets.count):
        name = sheets.names[i]
        fetch_output(sheets, model, name, k)
        compute_column(&model.inputs.settings, whole, out, model.width, name, sheets.rows[name] + k * model.width)


cdef int enter_biases(Sheets* sheets, Solver* solver, Outcomes* whole) except -1 nogil:
    """Where they are linear in the values. Unlike the estimate that it leaves, an outlier's bias does not cancel."""
    cdef Model* model = &solver.model
    cdef Py_ssize_t a, i, k, width = model.width
    cdef const double* strains = model.fits[0].tile.residual.data
    cdef double* biases = sheets.rows[<int>BIAS]
    cdef const Plan* plan
    cdef Outcomes out
    cdef Pack bias
    strain(model, &model.fits[0])
    for k in range(solver.planner.sets.count):
        plan = plan_of(&solver.planner, 0, 1 + k)
        if plan.cancelled:
            solve_deletion(solver, 1 + k, 0, &out)
            enter_figures(sheets, model, whole, &out, k)
            continue
        fetch_output(sheets, model, BIAS, k)
        for i in range(width // PACK):
            bias = zeros()
            for a in range(plan.count):
                bias += load(strains + plan.places[a] * width + i * PACK) * plan.fall[a]
            store(biases + k * width + i * PACK, bias)
    return 0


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
    downdate(solver + 1, 0, 0, WITH_SCALE, &own)
    deviation[0], out.sigma[lane] = sqrt(deviation[0]), own.sigma[0]
    return 0


cdef int report_residuals(Sheets* sheets, Solver* solver) except -1 nogil:
    """Of a tile that has just been fitted, whose sets are single units."""
    cdef const Model* model = &solver.model
    cdef const Regression* fit = &model.fits[0]
    cdef Outcomes whole, out
    cdef const Plan* plan
    cdef Py_ssize_t c, place, unit, lane, width = model.width
    cdef double pull, miss, deviation
    cdef int doubted
    for c in range(sheets.count):
        fill(sheets.rows[sheets.names[c]], model.inputs.units * width, NAN)
    downdate(solver, 0, 0, WITH_SCALE, &whole)
    for place in range(model.exact if fit.dependent < 0 else 0):
        unit, pull = model.order[place], 0.0
        for c in range(model.inputs.p):
            pull += at(fit.pull, c, place)[0] ** 2
        plan = plan_of(&solver.planner, 0, 1 + unit)
        if sheets.rows[LEVERAGE] != NULL:
            fill(sheets.rows[LEVERAGE] + unit * width, width, pull / plan.precision)
        if sheets.rows[STUDENTIZED] == NULL and sheets.rows[COOKS] == NULL:
            continue
        doubted = downdate(solver, 0, 1 + unit, WITH_SCALE, &out)
        for lane in range(model.count):
            deviation = plan.root.data[0]
            miss = solver.deleted[lane] * deviation
            if doubted >> lane & 1:
                refit_residual(solver, unit, lane, &miss, &deviation, &out)
            if sheets.rows[STUDENTIZED] != NULL:
                sheets.rows[STUDENTIZED][unit * width + lane] = miss / (deviation * out.sigma[lane])
            if sheets.rows[COOKS] != NULL:
                sheets.rows[COOKS][unit * width + lane] = miss * miss * pull / (model.inputs.p * whole.sigma[lane] ** 2)
    write_sheets(sheets, model)
    return 0
