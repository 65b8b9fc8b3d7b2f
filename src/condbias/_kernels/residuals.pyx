"""Each exact unit's standing in the least-squares fit of the exact units: leverage, residuals and Cook's distance."""

from libc.math cimport NAN, sqrt
from libc.string cimport memset

from condbias._kernels.changes cimport Changes
from condbias._kernels.downdates cimport Downdate, list_deletions
from condbias._kernels.figures cimport OK, Settings, sigma_of
from condbias._kernels.job cimport Doubles, Job, Rows, fill, indices, row, rows_of, spend, start_job, writable
from condbias._kernels.pooled cimport Kept, cancels, dof_of, gain_of, without
from condbias._kernels.regression cimport (
    Regression, downdate_holds, next_whitened, open_regression, residuals_of, spend_on, take_up,
)
from condbias._kernels.regression_deletions cimport Standing, refit_without
from condbias._kernels.strata cimport Model, gather, keep, open_model, weigh
from condbias._kernels.sums cimport Summary
from condbias._kernels.tiles cimport Tile, rewind, variance_at

COLUMN_NAMES = ("leverage", "studentized_residual", "cooks_distance", "variance")

cdef enum:
    LEVERAGE
    STUDENTIZED
    COOKS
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


cdef inline Sheet rows_at(Sheet sheet, Py_ssize_t replicate, Py_ssize_t width) noexcept nogil:
    cdef int column
    for column in range(<int>COLUMN_COUNT):
        if sheet.columns[column] != NULL:
            sheet.columns[column] += replicate * width
    return sheet


cdef void blank(const Sheet* sheet, Py_ssize_t width) noexcept nogil:
    cdef int column
    for column in range(<int>COLUMN_COUNT):
        if sheet.columns[column] != NULL:
            fill(sheet.columns[column], width, NAN)


cdef inline void write_column(const Sheet* sheet, int column, Py_ssize_t i, double figure) noexcept nogil:
    if sheet.columns[column] != NULL:
        sheet.columns[column][i] = figure


cdef inline double leverage_of(double others) noexcept nogil:
    return others / (1.0 + others)


cdef inline double deleted_figure(
    int column, const Sheet* sheet, double deleted, double others, double rss,
) noexcept nogil:
    """The other units, with this RSS, miss the unit by `deleted` ± sqrt(`others`), in units of its own error."""
    if column == STUDENTIZED:
        return deleted / (sqrt(1.0 + others) * sigma_of(rss, sheet.dof - 1.0, sheet.settings))
    if column == COOKS:
        return deleted * deleted * others / ((1.0 + others) * sheet.coefficients * sheet.sigma ** 2)
    return leverage_of(others)


cdef inline void write_deleted(
    const Sheet* sheet, Py_ssize_t i, double deleted, double others, double rss,
) noexcept nogil:
    if sheet.columns[STUDENTIZED] != NULL:
        sheet.columns[STUDENTIZED][i] = deleted_figure(STUDENTIZED, sheet, deleted, others, rss)
    if sheet.columns[COOKS] != NULL:
        sheet.columns[COOKS][i] = deleted_figure(COOKS, sheet, deleted, others, rss)


cdef inline bint write_plain_column(
    int column, Sheet sheet, Summary whole, const double* value, const double* error, Py_ssize_t count,
) noexcept nogil:
    """Returns whether no downdate cancels."""
    cdef Doubles out = sheet.columns[column]
    cdef Py_ssize_t i, faults = 0
    cdef double gain, own
    cdef Downdate left
    for i in range(count if out != NULL else 0):
        own = error[i] if error != NULL else 1.0
        gain = gain_of(whole.information, own * own)
        left = without(whole, 0.0, value[i], gain)
        faults |= -1 if cancels(whole, gain, left) else 0
        # The others miss it by its residual times 1 + gain, which is gain * information * own².
        out[i] = deleted_figure(column, &sheet, left.fall * whole.information * own, gain, whole.rss - left.drop)
    return faults == 0


cdef bint write_plain(const Model* model, const Kept* fit, Py_ssize_t replicate, Sheet* sheet) noexcept nogil:
    """For a weighted mean of all the results. Returns whether it could."""
    cdef const double* value = row(model.inputs.value, replicate)
    cdef const double* error = row(model.inputs.error, replicate)
    cdef Py_ssize_t count = model.unit_count
    if fit == NULL or fit.count != count:
        return False
    sheet.dof, sheet.coefficients = dof_of(model, count), 1.0
    sheet.sigma = sigma_of(fit.mean.rss, sheet.dof, model.settings)
    return (
        write_plain_column(LEVERAGE, sheet[0], fit.mean, value, error, count)
        and write_plain_column(STUDENTIZED, sheet[0], fit.mean, value, error, count)
        and write_plain_column(COOKS, sheet[0], fit.mean, value, error, count)
    )


cdef inline bint wants_deleted(const Sheet* sheet) noexcept nogil:
    return sheet.columns[STUDENTIZED] != NULL or sheet.columns[COOKS] != NULL


cdef void write_fitted_strata(const Model* model, const Sheet* sheet) noexcept nogil:
    cdef Py_ssize_t k, m, i
    for k in range(model.stratum_count):
        for m in range(model.strata[k].first, model.strata[k + 1].first):
            i = model.members.position[m]
            if i >= 0:
                write_column(sheet, VARIANCE, i, model.members.variance[m])
            if i >= 0 and model.members.weight[m] > 0.0:
                write_column(sheet, LEVERAGE, i, model.members.weight[m] / model.strata[k].block.information)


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


cdef int write_regression(Regression* model, Py_ssize_t replicate, Sheet* sheet, Py_ssize_t* doubted) except -1 nogil:
    cdef Py_ssize_t i, j, doubts = 0
    cdef double left, residual, drop
    cdef const Tile* tile
    cdef Standing unit
    if take_up(model, replicate, &i) != OK or model.dependent >= 0:
        return 0
    sheet.dof, sheet.coefficients = model.totals.dof, model.p
    sheet.sigma = sigma_of(model.totals.rss, sheet.dof, model.settings)
    rewind(&model.whitened, &model.units)
    while (tile := next_whitened(model)) != NULL:
        spend_on(model, tile)
        for j in range(tile.rows):
            i, left, residual = tile.position[j], 1.0 - tile.leverage[j], residuals_of(model, tile)[j]
            drop = residual * (residual / left) if wants_deleted(sheet) else 0.0
            write_column(sheet, LEVERAGE, i, tile.leverage[j])
            if downdate_holds(model, left, drop):
                write_deleted(sheet, i, residual / left, tile.leverage[j] / left, model.totals.rss - drop)
            else:
                doubted[doubts] = i
                doubts += 1
    for j in range(doubts):
        i = doubted[j]
        if refit_without(model, i, &unit):
            write_column(sheet, LEVERAGE, i, leverage_of(unit.others))
            write_deleted(sheet, i, unit.miss / sqrt(variance_at(&model.units, i)), unit.others, model.totals.rss)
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
    cdef bint pooled = model.stratum_count == 1 and tau is None and sheet.columns[VARIANCE] == NULL
    cdef Rows kept = rows_of(problem.summaries if pooled else None)
    with nogil:
        for replicate in range(start, stop):
            rows = rows_at(sheet, replicate, model.unit_count)
            spend(&job, 20.0 + 3.0 * model.unit_count)
            if write_plain(&model, <const Kept*>row(kept, replicate), replicate, &rows):
                continue
            blank(&rows, model.unit_count)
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
            rows = rows_at(sheet, replicate, model.unit_count)
            blank(&rows, model.unit_count)
            write_regression(&model, replicate, &rows, doubted)
