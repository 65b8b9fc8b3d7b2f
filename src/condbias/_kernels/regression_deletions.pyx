"""Downdates of a QR factorisation. They work on rows of Q, so the design's conditioning enters only once."""

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from condbias._kernels.bounds cimport is_bounded
from condbias._kernels.figures cimport BIAS, COLUMN_COUNT, NOT_CONVERGED, OK, sigma_of
from condbias._kernels.job cimport doubles, fetch, fill, indices, spend
from condbias._kernels.latent cimport open_latent, solve_latent
from condbias._kernels.prediction cimport report_outcome
from condbias._kernels.propagation cimport Site
from condbias._kernels.qr cimport TILE, cholesky, solve_transposed
from condbias._kernels.regression cimport (
    downdate_holds, factorise, fitted_value, next_whitened, residuals_of, spend_on,
)
from condbias._kernels.sums cimport dot
from condbias._kernels.tiles cimport Tile, is_deleted, is_exact, limits_at, rewind, set_of, variance_at


cdef bint wants_bias_alone(const Output* output) noexcept nogil:
    cdef int column
    for column in range(<int>COLUMN_COUNT):
        if (output.columns[column] != NULL) != (column == BIAS):
            return False
    return output.status == NULL


cdef void report_unchanged(const Outcome* whole, Output* output, Py_ssize_t first) noexcept nogil:
    """Reports every deletion as changing nothing."""
    cdef int column
    report_outcome(whole, whole, output, first)
    for column in range(<int>COLUMN_COUNT):
        if output.columns[column] != NULL:
            fill(output.columns[column] + first, output.width, output.columns[column][first])
    if output.status != NULL:
        memset(output.status + first, output.status[first], output.width)


cdef inline void doubt(DeletionSpace* space, Py_ssize_t deletion) noexcept nogil:
    space.doubted[space.doubts] = deletion
    space.doubts += 1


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


cdef inline void write_outcomes(
    DeletionSpace* space, const Regression* model, const Tile* tile, const Outcome* whole, Output* output,
    Py_ssize_t first,
) noexcept nogil:
    cdef const double* residual = residuals_of(model, tile)
    cdef Outcome outcome = whole[0]
    cdef double left, deleted, drop
    cdef Py_ssize_t j
    outcome.dof = model.totals.dof - 1.0
    for j in range(tile.rows):
        left = 1.0 - tile.leverage[j]
        deleted = residual[j] / left
        drop = residual[j] * deleted
        if not downdate_holds(model, left, drop):
            doubt(space, tile.position[j])
            continue
        outcome.offset = -tile.weight[j] * deleted
        outcome.unit_risk = whole.unit_risk + tile.weight[j] * tile.weight[j] / left
        outcome.sigma = outcome.scale = sigma_of(model.totals.rss - drop, outcome.dof, model.settings)
        report_outcome(&outcome, whole, output, first + tile.position[j])


cdef int delete_rows(
    DeletionSpace* space, Regression* model, const Outcome* whole, Output* output, Py_ssize_t first,
) except -1 nogil:
    """Each unit in turn, when none is bounded: rank-one downdates in closed form."""
    cdef bint bias_alone = wants_bias_alone(output)
    cdef const Tile* tile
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
    if bias_alone:
        fetch(output.columns[BIAS], first + model.unit_count, min(model.unit_count, <Py_ssize_t>TILE))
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


cdef int link_sets(DeletionSpace* space, const Regression* model, Py_ssize_t count) except -1 nogil:
    cdef Py_ssize_t i, c, p = model.p
    if space.matrix != NULL:
        return 0
    space.matrix = doubles(model.job, p * (p + 2))
    space.first_of_set, space.next_in_set = indices(model.job, count), indices(model.job, model.unit_count)
    for c in range(count):
        space.first_of_set[c] = -1
    for i in range(model.unit_count - 1, -1, -1):
        c = set_of(&model.units, i)
        space.next_in_set[i], space.first_of_set[c] = space.first_of_set[c], i
    return 0


cdef bint downdate_set(DeletionSpace* space, const Regression* model, Py_ssize_t c, Outcome* outcome) noexcept nogil:
    """Takes a set's exact units out of `space.edited`. Returns whether that is free of cancellation.

    `space.matrix` is left as the Cholesky factor of I - Q'Q over the set, followed by the step in the mean.
    """
    cdef Latent* edited = &space.edited
    cdef Py_ssize_t j, k, p = model.p, i = space.first_of_set[c]
    cdef double* step = space.matrix + p * p
    cdef double* q = step + p
    cdef double deviation, residual, weight
    fill(space.matrix, p * (p + 1), 0.0)
    for k in range(p):
        space.matrix[k * p + k] = 1.0
    while i >= 0:
        if is_exact(&model.units, i):
            deviation = sqrt(variance_at(&model.units, i))
            residual = (model.units.value[i] - fitted_value(model, i)) / deviation
            weight = model.units.target[i] * deviation
            for k in range(p):
                q[k] = model.units.design[i * p + k] / deviation
            solve_transposed(model.r, p, p + 1, q)
            for k in range(p):
                step[k] -= residual * q[k]
                edited.drift[k] += weight * q[k]
                for j in range(k, p):
                    space.matrix[k * p + j] -= q[k] * q[j]
            outcome.offset -= weight * residual
            outcome.unit_risk += weight * weight
            edited.rss -= residual * residual
            edited.dof -= 1.0
        i = space.next_in_set[i]
    cdef double left = cholesky(space.matrix, p, p)
    if left == 0.0:
        return False
    solve_transposed(space.matrix, p, p, step)
    edited.rss -= dot(step, step, p)
    cdef double rss = model.totals.rss
    return downdate_holds(model, left, rss - edited.rss if rss > 0.0 else 0.0)


cdef void move_bounds(
    DeletionSpace* space, const Regression* model, const Latent* latent, Py_ssize_t c, Outcome* outcome,
) noexcept nogil:
    """Restates the bounds in the downdated coordinates. Those in the set become unobserved."""
    cdef Latent* edited = &space.edited
    cdef Py_ssize_t j, k, i, p = model.p
    cdef const double* step = space.matrix + p * p
    cdef double* loading
    cdef double shift, weight
    solve_transposed(space.matrix, p, p, edited.drift)
    outcome.offset += dot(edited.drift, step, p)
    edited.count = 0
    for j in range(latent.count):
        loading, i, weight = edited.loadings + edited.count * p, model.bounds[j].unit, latent.bounds[j].weight
        memcpy(loading, latent.loadings + j * p, p * sizeof(double))
        solve_transposed(space.matrix, p, p, loading)
        shift = dot(loading, step, p)
        outcome.offset += weight * shift
        if c == set_of(&model.units, i):
            outcome.unit_risk += weight * weight * variance_at(&model.units, i)
            for k in range(p):
                edited.drift[k] += weight * loading[k]
        else:
            edited.bounds[edited.count] = latent.bounds[j]
            edited.bounds[edited.count].lower -= shift
            edited.bounds[edited.count].upper -= shift
            edited.count += 1


cdef bint is_idle(const DeletionSpace* space, const Regression* model, Py_ssize_t c) noexcept nogil:
    """Whether every unit of the set is unobserved already."""
    cdef Py_ssize_t i = space.first_of_set[c]
    cdef double lower, upper
    while i >= 0:
        limits_at(&model.units, i, &lower, &upper)
        if is_exact(&model.units, i) or (is_bounded(lower, upper) and not is_deleted(&model.units, i)):
            return False
        i = space.next_in_set[i]
    return True


cdef int delete_sets(
    DeletionSpace* space, Regression* model, const Latent* latent, const Outcome* whole, bint with_risk,
    Output* output, Py_ssize_t first,
) except -1 nogil:
    """Each set in turn, or each unit when some are bounded: a block downdate, and the bounds applied again."""
    cdef Latent* edited = &space.edited
    cdef Outcome outcome = whole[0]
    cdef Py_ssize_t c
    link_sets(space, model, output.width)
    open_latent(edited, model.job, model.settings, model.p, latent.count)
    for c in range(output.width):
        if is_idle(space, model, c):
            report_outcome(whole, whole, output, first + c)
            continue
        memcpy(edited.drift, model.loading, model.p * sizeof(double))
        edited.rss, edited.dof = model.totals.rss, model.totals.dof
        outcome.offset, outcome.unit_risk = 0.0, model.totals.noise
        spend(model.job, model.p * model.p * (model.p + latent.count + model.unit_count / output.width + 10.0))
        if not downdate_set(space, model, c, &outcome):
            doubt(space, c)
            continue
        move_bounds(space, model, latent, c, &outcome)
        if latent.count:
            memcpy(edited.sites, latent.sites, latent.count * sizeof(Site))
            edited.sigma = latent.sigma
        solve_latent(edited, with_risk)
        outcome.offset += edited.target
        outcome.unit_risk += edited.risk
        outcome.sigma, outcome.scale, outcome.dof = edited.sigma, edited.scale, edited.dof
        outcome.status = OK if edited.converged else NOT_CONVERGED
        report_outcome(&outcome, whole, output, first + c)
    return 0
