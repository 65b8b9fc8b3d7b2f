"""Each exact unit's standing in the least-squares fit of the exact units: leverage, residuals and Cook's distance."""

from libc.math cimport INFINITY, NAN, sqrt
from libc.string cimport memcpy, memset

from condbias._kernels.changes cimport Changes
from condbias._kernels.downdates cimport list_deletions
from condbias._kernels.figures cimport CANCELLED, OK, Settings, sigma_of
from condbias._kernels.job cimport Job, Rows, fill, indices, row, rows_of, spend, start_job, writable
from condbias._kernels.qr cimport TILE_STRIDE, solve_transposed, whiten_tile
from condbias._kernels.regression cimport (
    Regression, check_units, factorise, next_tile, open_regression, select_replicate, variance_at,
)
from condbias._kernels.strata cimport Model, Stratum, gather, keep, open_model, weigh
from condbias._kernels.sums cimport dot

COLUMN_NAMES = ("leverage", "studentized_residual", "cooks_distance", "residual", "gain", "variance")

cdef enum:
    LEVERAGE
    STUDENTIZED
    COOKS
    RESIDUAL  # y - x beta
    GAIN      # a - l, the weight that the unit has in the estimate through the predictions
    VARIANCE  # w, with a missing error filled in; of every unit in a stratified model
    COLUMN_COUNT


cdef struct Sheet:
    double* columns[COLUMN_COUNT]  # this replicate's rows, or NULL
    Settings settings
    double sigma
    double dof
    double coefficients


cdef Sheet sheet_of(dict outputs) except *:
    cdef Sheet sheet
    memset(&sheet, 0, sizeof(Sheet))
    for name, array in outputs.items():
        sheet.columns[<int>COLUMN_NAMES.index(name)] = writable(array)
    return sheet


cdef Sheet blank_rows(Sheet sheet, Py_ssize_t replicate, Py_ssize_t width) noexcept nogil:
    cdef int column
    for column in range(<int>COLUMN_COUNT):
        if sheet.columns[column] != NULL:
            sheet.columns[column] += replicate * width
            fill(sheet.columns[column], width, NAN)
    return sheet


cdef inline void write_fitted(
    const Sheet* sheet, Py_ssize_t i, double leverage, double residual, double gain,
) noexcept nogil:
    if sheet.columns[LEVERAGE] != NULL:
        sheet.columns[LEVERAGE][i] = leverage
    if sheet.columns[RESIDUAL] != NULL:
        sheet.columns[RESIDUAL][i] = residual
    if sheet.columns[GAIN] != NULL:
        sheet.columns[GAIN][i] = gain


cdef inline void write_deleted(
    const Sheet* sheet, Py_ssize_t i, double deleted, double others, double rss,
) noexcept nogil:
    """The other units, with this RSS, miss the unit by `deleted` ± sqrt(`others`), in units of its own error."""
    if sheet.columns[STUDENTIZED] != NULL:
        sheet.columns[STUDENTIZED][i] = deleted / (sqrt(1.0 + others) * sigma_of(rss, sheet.dof - 1.0, sheet.settings))
    if sheet.columns[COOKS] != NULL:
        sheet.columns[COOKS][i] = deleted * deleted * others / ((1.0 + others) * sheet.coefficients * sheet.sigma ** 2)


cdef inline bint wants_deleted(const Sheet* sheet) noexcept nogil:
    return sheet.columns[STUDENTIZED] != NULL or sheet.columns[COOKS] != NULL


cdef void write_fitted_strata(const Model* model, const Sheet* sheet) noexcept nogil:
    cdef const Stratum* stratum
    cdef double total = 0.0, loading, variance, drift
    cdef Py_ssize_t k, m
    for k in range(model.stratum_count):
        total += model.strata[k].share
    for k in range(model.stratum_count):
        stratum = &model.strata[k]
        variance = 1.0 / stratum.block.information
        # A joint consensus is not l'y, and gives its predictions no weight.
        drift = stratum.drift if model.settings.population else 0.0 if model.settings.joint else stratum.drift / total
        for m in range(stratum.first, stratum[1].first):
            if sheet.columns[VARIANCE] != NULL and model.members.position[m] >= 0:
                sheet.columns[VARIANCE][model.members.position[m]] = model.members.variance[m]
            if model.members.weight[m] > 0.0 and model.members.position[m] >= 0:
                loading = model.members.loading[m] if model.settings.population else 1.0
                write_fitted(
                    sheet, model.members.position[m], model.members.weight[m] * variance,
                    loading * ((model.members.value[m] - stratum.origin) - stratum.block.shift),
                    drift * model.members.weight[m] * variance / loading,
                )


cdef int write_strata(Model* model, Changes* changes, Sheet* sheet, Py_ssize_t replicate, double extra) except -1 nogil:
    cdef Py_ssize_t k, m, culprit
    cdef double root
    if gather(model, replicate, &culprit) != OK:
        return 0
    keep(model, replicate, NULL, -1)
    weigh(model, extra, True)
    sheet.sigma, sheet.dof, sheet.coefficients = sigma_of(model.rss, model.dof, model.settings), model.dof, model.live
    write_fitted_strata(model, sheet)
    if not wants_deleted(sheet):
        return 0
    list_deletions(model, changes, NULL, 0)
    for k in range(model.stratum_count):
        for m in range(model.strata[k].first, model.strata[k + 1].first):
            if model.members.weight[m] == 0.0 or changes.slot[m] < 0 or changes.edits.information[m] == 0.0:
                changes.doubt[m] = -1.0
                continue
            root = sqrt(model.members.weight[m])
            root = -root if model.settings.population and model.members.loading[m] < 0.0 else root
            changes.scratch[0][m] = root * ((model.members.value[m] - model.strata[k].origin) - changes.edits.shift[m])
            changes.scratch[1][m] = model.members.weight[m] * changes.edits.variance[m]
    for m in range(changes.count):
        if changes.doubt[m] > 0.0:
            keep(model, replicate, NULL, changes.slot[m])
            weigh(model, extra, True)
            changes.rss[m] = model.rss
        if changes.doubt[m] >= 0.0:
            write_deleted(sheet, changes.slot[m], changes.scratch[0][m], changes.scratch[1][m], changes.rss[m])
    return 0


cdef int write_refitted(Regression* model, const Sheet* sheet, Py_ssize_t i) except -1 nogil:
    cdef Py_ssize_t j, p = model.p
    cdef double variance = variance_at(&model.units, i), deleted, others, gain
    model.units.deleted = i
    factorise(model)
    if model.dependent >= 0:
        return 0
    memcpy(model.work, model.units.design + i * p, p * sizeof(double))
    deleted = model.units.value[i] - dot(model.work, model.coef, p)
    for j in range(p):
        model.drift[j] -= model.units.target[i] * model.work[j]
    solve_transposed(model.r, p, p + 1, model.work)
    solve_transposed(model.r, p, p + 1, model.drift)
    others, gain = dot(model.work, model.work, p) / variance, dot(model.work, model.drift, p) / variance
    write_fitted(sheet, i, others / (1.0 + others), deleted / (1.0 + others), gain / (1.0 + others))
    write_deleted(sheet, i, deleted / sqrt(variance), others, model.rss)
    return 0


cdef int write_regression(Regression* model, Sheet* sheet, Py_ssize_t* doubted) except -1 nogil:
    cdef Py_ssize_t i, j, k, p = model.p, doubts = 0
    cdef double leverage, gain, q, residual, deleted, most
    if check_units(model, &i) != OK:
        return 0
    factorise(model)
    sheet.sigma, sheet.dof, sheet.coefficients = sigma_of(model.rss, model.dof, model.settings), model.dof, p
    solve_transposed(model.r, p, p + 1, model.drift)
    model.tile.next, most = 0, (1.0 - CANCELLED) * model.rss if wants_deleted(sheet) else INFINITY
    while model.dependent < 0 and next_tile(model, True):
        whiten_tile(model.r, p + 1, model.tile.columns, model.tile.rows)
        spend(model.job, 0.2 * (p + 10) * (p + 10) * model.tile.rows)
        for j in range(model.tile.rows):
            i, residual, leverage, gain = model.tile.position[j], model.tile.columns[p * TILE_STRIDE + j], 0.0, 0.0
            for k in range(p):
                q = model.tile.columns[k * TILE_STRIDE + j]
                leverage += q * q
                gain += q * model.drift[k]
            write_fitted(sheet, i, leverage, residual / model.tile.scale[j], gain * model.tile.scale[j])
            deleted = residual / (1.0 - leverage)
            if 1.0 - leverage > CANCELLED and residual * deleted <= most:
                write_deleted(sheet, i, deleted, leverage / (1.0 - leverage), model.rss - residual * deleted)
            else:
                doubted[doubts] = i
                doubts += 1
    for j in range(doubts):
        write_refitted(model, sheet, doubted[j])
    return 0


def of_strata(problem, dict outputs, tau, Py_ssize_t start, Py_ssize_t stop, poll):
    """Fill `outputs` for a stratified model, with each replicate's `tau`, if any, added to its errors."""
    cdef list blocks = []
    cdef Job job = start_job(blocks, poll)
    cdef Sheet rows, sheet = sheet_of(outputs)
    cdef Rows taus = rows_of(tau)
    cdef Model model
    cdef Changes changes
    cdef Py_ssize_t replicate
    open_model(&model, &job, problem)
    memset(&changes, 0, sizeof(Changes))
    sheet.settings = model.settings
    with nogil:
        for replicate in range(start, stop):
            rows = blank_rows(sheet, replicate, model.unit_count)
            write_strata(&model, &changes, &rows, replicate, row(taus, replicate)[0] ** 2 if taus.data else 0.0)


def of_regression(problem, dict outputs, Py_ssize_t start, Py_ssize_t stop, poll):
    """Fill `outputs` for a general linear model."""
    cdef list blocks = []
    cdef Job job = start_job(blocks, poll)
    cdef Sheet rows, sheet = sheet_of(outputs)
    cdef Regression model
    cdef Py_ssize_t replicate
    open_regression(&model, &job, problem)
    cdef Py_ssize_t* doubted = indices(&job, model.unit_count)
    sheet.settings = model.settings
    with nogil:
        for replicate in range(start, stop):
            rows = blank_rows(sheet, replicate, model.unit_count)
            select_replicate(&model, replicate)
            write_regression(&model, &rows, doubted)
