"""Downdates of a QR factorisation. They work on rows of Q, so the design's conditioning enters only once."""

from libc.math cimport sqrt
from libc.string cimport memcpy

from condbias._kernels.bounds cimport is_bounded
from condbias._kernels.figures cimport BIAS, CANCELLED, COLUMN_COUNT, NOT_CONVERGED, OK, sigma_of
from condbias._kernels.job cimport doubles, fill, indices, spend
from condbias._kernels.latent cimport open_latent, solve_latent
from condbias._kernels.prediction cimport report_outcome
from condbias._kernels.propagation cimport Site
from condbias._kernels.qr cimport TILE, TILE_STRIDE, cholesky, solve_transposed, whiten_tile
from condbias._kernels.regression cimport Tile, is_deleted, limits_at, next_tile, variance_at
from condbias._kernels.sums cimport dot


cdef bint wants_bias_alone(const Output* output) noexcept nogil:
    cdef int column
    for column in range(<int>COLUMN_COUNT):
        if (output.columns[column] != NULL) != (column == BIAS):
            return False
    return output.status == NULL


cdef int delete_rows(
    DeletionSpace* space, Regression* model, const Latent* latent, const Outcome* whole, Output* output,
    Py_ssize_t first,
) except -1 nogil:
    """Each unit in turn, when none is bounded: rank-one downdates in closed form."""
    cdef double left[TILE]     # 1 - leverage
    cdef double weight[TILE]   # of the whitened value in the estimate
    cdef double deleted[TILE]  # the residual from the fit without the unit
    cdef Tile* tile = &model.tile
    cdef const double* residual = tile.columns + model.p * TILE_STRIDE
    cdef const double* column
    cdef double drift, most = (1.0 - CANCELLED) * model.rss
    cdef bint bias_alone = wants_bias_alone(output)
    cdef Outcome outcome = whole[0]
    cdef Py_ssize_t i, j, k
    if bias_alone:
        fill(output.columns[BIAS] + first, model.unit_count if model.totals.exact_count < model.unit_count else 0, 0.0)
    else:
        for i in range(model.unit_count if model.totals.exact_count < model.unit_count else 0):
            report_outcome(whole, whole, output, first + i)
    outcome.dof, tile.next = model.dof - 1.0, 0
    while next_tile(model, True):
        whiten_tile(model.r, model.p + 1, tile.columns, tile.rows)
        for j in range(tile.rows):
            left[j], weight[j] = 1.0, model.units.target[tile.position[j]] / tile.scale[j]
        for k in range(model.p):
            column, drift = tile.columns + k * TILE_STRIDE, latent.drift[k]
            for j in range(tile.rows):
                left[j] -= column[j] * column[j]
                weight[j] += drift * column[j]
        for j in range(tile.rows):
            deleted[j] = residual[j] / left[j]
        for j in range(tile.rows):
            i = tile.position[j]
            if not left[j] > CANCELLED or (not bias_alone and residual[j] * deleted[j] > most):
                space.doubted[space.doubts] = i
                space.doubts += 1
            elif bias_alone:
                output.columns[BIAS][first + i] = weight[j] * deleted[j]
            else:
                outcome.offset = -weight[j] * deleted[j]
                outcome.unit_risk = whole.unit_risk + weight[j] * weight[j] / left[j]
                outcome.sigma = outcome.scale = sigma_of(
                    model.rss - residual[j] * deleted[j], outcome.dof, model.settings,
                )
                report_outcome(&outcome, whole, output, first + i)
        spend(model.job, 0.2 * (model.p + 5) * (model.p + 5) * tile.rows)
    return 0


cdef int link_sets(DeletionSpace* space, const Regression* model, Py_ssize_t count) except -1 nogil:
    cdef Py_ssize_t i, c, p = model.p
    if space.matrix != NULL:
        return 0
    space.matrix = doubles(model.job, p * (p + 2))
    space.first_of_set, space.next_in_set = indices(model.job, count), indices(model.job, model.unit_count)
    for c in range(count):
        space.first_of_set[c] = -1
    for i in range(model.unit_count - 1, -1, -1):
        c = i if model.units.sets == NULL else model.units.sets[i]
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
        if model.units.value[i] == model.units.value[i] and not is_deleted(&model.units, i):
            deviation = sqrt(variance_at(&model.units, i))
            residual = (model.units.value[i] - dot(model.units.design + i * p, model.coef, p)) / deviation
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
    if not cholesky(space.matrix, p, p) > CANCELLED:
        return False
    solve_transposed(space.matrix, p, p, step)
    edited.rss -= dot(step, step, p)
    return model.rss == 0.0 or not edited.rss < CANCELLED * model.rss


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
        if c == (i if model.units.sets == NULL else model.units.sets[i]):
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
        if (
            model.units.value[i] == model.units.value[i] or is_bounded(lower, upper)
        ) and not is_deleted(&model.units, i):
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
        memcpy(edited.drift, latent.drift, model.p * sizeof(double))
        edited.rss, edited.dof, outcome.offset, outcome.unit_risk = model.rss, model.dof, 0.0, model.totals.noise
        spend(model.job, model.p * model.p * (model.p + latent.count + model.unit_count / output.width + 10.0))
        if not downdate_set(space, model, c, &outcome):
            space.doubted[space.doubts] = c
            space.doubts += 1
            continue
        move_bounds(space, model, latent, c, &outcome)
        memcpy(edited.sites, latent.sites, latent.count * sizeof(Site))
        edited.sigma = latent.sigma
        solve_latent(edited, with_risk)
        outcome.offset += edited.target
        outcome.unit_risk += edited.risk
        outcome.sigma, outcome.scale, outcome.dof = edited.sigma, edited.scale, edited.dof
        outcome.status = OK if edited.converged else NOT_CONVERGED
        report_outcome(&outcome, whole, output, first + c)
    return 0
