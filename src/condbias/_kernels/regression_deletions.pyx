"""Rank-one downdates of a QR factorisation. They work on rows of Q, so the design's conditioning enters only once."""

from libc.string cimport memset

from condbias._kernels.figures cimport BIAS, COLUMN_COUNT, DOF, ESTIMATE, STD_ERROR, Settings, sigma_of
from condbias._kernels.job cimport fetch, fill, spend
from condbias._kernels.prediction cimport figure_in, report_outcome, status_in
from condbias._kernels.qr cimport TILE, solve_transposed
from condbias._kernels.regression cimport (
    downdate_holds, factorise, fitted_value, next_whitened, residuals_of, spend_on,
)
from condbias._kernels.sums cimport dot
from condbias._kernels.tiles cimport Tile, rewind, variance_at


cdef void report_unchanged(const Outcome* whole, Output* output, Py_ssize_t first) noexcept nogil:
    """Reports every deletion as changing nothing."""
    cdef int column
    report_outcome(whole, whole, output, first)
    for column in range(<int>COLUMN_COUNT):
        if output.columns[column] != NULL:
            fill(output.columns[column] + first, output.width, output.columns[column][first])
    if output.status != NULL:
        memset(output.status + first, output.status[first], output.width)


cdef inline void write_biases(
    DeletionSpace* space, const Regression* model, const Tile* tile, double* biases,
) noexcept nogil:
    """A bias alone needs no RSS, so an outlier is no cause for doubt."""
    cdef double bias[TILE]
    cdef const double* residual = residuals_of(model, tile)
    cdef Py_ssize_t j, doubts = 0
    for j in range(tile.rows):
        bias[j] = tile.weight[j] * (residual[j] / (1.0 - tile.leverage[j]))
        doubts += not downdate_holds(model, 1.0 - tile.leverage[j], 0.0)
    for j in range(tile.rows):
        biases[tile.position[j]] = bias[j]
    for j in range(tile.rows if doubts else 0):
        if not downdate_holds(model, 1.0 - tile.leverage[j], 0.0):
            doubt(space, tile.position[j])


cdef inline Outcome without_row(
    Outcome whole, Settings settings, double rss, const Tile* tile, const double* residual, Py_ssize_t j,
) noexcept nogil:
    cdef double left = 1.0 - tile.leverage[j], deleted = residual[j] / left
    cdef double sigma = sigma_of(rss - residual[j] * deleted, whole.dof - 1.0, settings)
    cdef double unit_risk = whole.unit_risk + tile.weight[j] * tile.weight[j] / left
    return Outcome(whole.reference, -tile.weight[j] * deleted, unit_risk, sigma, sigma, whole.dof - 1.0, whole.status)


cdef inline void write_column(
    int column, const Regression* model, const Tile* tile, Outcome whole, double* out,
) noexcept nogil:
    cdef double figures[TILE]
    cdef const double* residual = residuals_of(model, tile)
    cdef Py_ssize_t j
    for j in range(tile.rows):
        figures[j] = figure_in(column, without_row(whole, model.settings, model.totals.rss, tile, residual, j), whole)
    for j in range(tile.rows):
        out[tile.position[j]] = figures[j]


cdef inline bint row_holds(const Regression* model, double leverage, double residual) noexcept nogil:
    return downdate_holds(model, 1.0 - leverage, residual * (residual / (1.0 - leverage)))


cdef inline void write_outcomes(
    DeletionSpace* space, const Regression* model, const Tile* tile, const Outcome* whole, Output* output,
    Py_ssize_t first,
) noexcept nogil:
    cdef const double* residual = residuals_of(model, tile)
    cdef Py_ssize_t j, doubts = 0
    cdef int column
    for column in range(<int>DOF + 1):
        # A constant column lets the compiler strip each loop down to its own formula.
        if output.columns[column] != NULL and column == STD_ERROR:
            write_column(STD_ERROR, model, tile, whole[0], output.columns[column] + first)
        elif output.columns[column] != NULL and column == ESTIMATE:
            write_column(ESTIMATE, model, tile, whole[0], output.columns[column] + first)
        elif output.columns[column] != NULL:
            write_column(column, model, tile, whole[0], output.columns[column] + first)
    for j in range(tile.rows if output.status != NULL else 0):
        output.status[first + tile.position[j]] = status_in(
            without_row(whole[0], model.settings, model.totals.rss, tile, residual, j),
        )
    for j in range(tile.rows):
        doubts += not row_holds(model, tile.leverage[j], residual[j])
    for j in range(tile.rows if doubts else 0):
        if not row_holds(model, tile.leverage[j], residual[j]):
            doubt(space, tile.position[j])


cdef int delete_rows(
    DeletionSpace* space, Regression* model, const Outcome* whole, Output* output, Py_ssize_t first,
) except -1 nogil:
    """Each unit in turn, when none is bounded: rank-one downdates in closed form."""
    cdef bint bias_alone = wants_bias_alone(output)
    cdef const Tile* tile
    cdef int column
    if model.totals.exact_count < model.unit_count:
        if bias_alone:
            memset(output.columns[BIAS] + first, 0, model.unit_count * sizeof(double))
        else:
            report_unchanged(whole, output, first)
    rewind(&model.whitened, &model.units)
    while (tile := next_whitened(model)) != NULL:
        if bias_alone:
            write_biases(space, model, tile, output.columns[BIAS] + first)
        else:
            write_outcomes(space, model, tile, whole, output, first)
        spend_on(model, tile)
    for column in range(<int>DOF + 1):
        if output.columns[column] != NULL:
            fetch(output.columns[column], first + model.unit_count, min(model.unit_count, <Py_ssize_t>TILE))
    return spend(model.job, 100.0 + model.unit_count)


cdef int refit_without(Regression* model, Py_ssize_t i, Standing* standing) except -1 nogil:
    """Leaves the model without exact unit i. Returns whether the others determine it; if so, sets the standing."""
    cdef Py_ssize_t k, p = model.p
    cdef double variance = variance_at(&model.units, i)
    cdef double* row = model.work
    cdef double* drift = model.work + p
    model.units.deleted = i
    factorise(model)
    if model.dependent >= 0:
        return False
    for k in range(p):
        row[k] = model.units.design[i * p + k]
        drift[k] = model.drift[k] - model.units.target[i] * row[k]
    solve_transposed(model.r, p, p + 1, row)
    solve_transposed(model.r, p, p + 1, drift)
    standing.miss = model.units.value[i] - fitted_value(model, i)
    standing.others, standing.gain = dot(row, row, p) / variance, dot(row, drift, p) / variance
    return True
