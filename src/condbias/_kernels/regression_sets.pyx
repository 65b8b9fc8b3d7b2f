"""Block downdates of a QR factorisation, on rows of Q."""

from libc.math cimport sqrt
from libc.string cimport memcpy

from condbias._kernels.bounds cimport is_bounded
from condbias._kernels.figures cimport BIAS, NOT_CONVERGED, OK
from condbias._kernels.job cimport doubles, fetch, fill, indices, spend
from condbias._kernels.latent cimport open_latent, solve_latent
from condbias._kernels.prediction cimport report_outcome
from condbias._kernels.propagation cimport Site
from condbias._kernels.qr cimport TILE, cholesky, solve_transposed, solve_upper
from condbias._kernels.regression cimport downdate_holds, fitted_value
from condbias._kernels.regression_deletions cimport doubt, wants_bias_alone
from condbias._kernels.sums cimport dot
from condbias._kernels.tiles cimport is_deleted, is_exact, limits_at, set_of, variance_at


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


cdef inline void whiten_unit(const Regression* model, Py_ssize_t i, double deviation, double* q) noexcept nogil:
    cdef Py_ssize_t k, p = model.p
    for k in range(p):
        q[k] = model.units.design[i * p + k] / deviation
    solve_transposed(model.r, p, p + 1, q)


cdef double downdate_set(DeletionSpace* space, const Regression* model, Py_ssize_t c, Outcome* outcome) noexcept nogil:
    """Sets `space.edited` to the fit without a set's exact units. Returns the share of the determinant that is left.

    `space.matrix` is left as the Cholesky factor of I - Q'Q over the set, followed by the step in the mean.
    """
    cdef Latent* edited = &space.edited
    cdef Py_ssize_t j, k, p = model.p, i = space.first_of_set[c]
    cdef double* step = space.matrix + p * p
    cdef double* q = step + p
    cdef double deviation, residual, weight
    memcpy(edited.drift, model.loading, p * sizeof(double))
    edited.rss, edited.dof = model.totals.rss, model.totals.dof
    outcome.offset, outcome.unit_risk = 0.0, model.totals.noise
    fill(space.matrix, p * (p + 1), 0.0)
    for k in range(p):
        space.matrix[k * p + k] = 1.0
    while i >= 0:
        if is_exact(&model.units, i):
            deviation = sqrt(variance_at(&model.units, i))
            residual = (model.units.value[i] - fitted_value(model, i)) / deviation
            weight = model.units.target[i] * deviation
            whiten_unit(model, i, deviation, q)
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
    if left != 0.0:
        solve_transposed(space.matrix, p, p, step)
        edited.rss -= dot(step, step, p)
    return left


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


cdef inline int spend_on_set(const Regression* model, Py_ssize_t bounds, Py_ssize_t sets) except -1 nogil:
    return spend(model.job, model.p * model.p * (model.p + bounds + model.unit_count / sets + 10.0))


cdef void list_falls(DeletionSpace* space, const Regression* model, Py_ssize_t c) noexcept nogil:
    """For a set that has just been downdated."""
    cdef Py_ssize_t p = model.p, i = space.first_of_set[c]
    cdef double* drift = space.edited.drift
    cdef double* q = space.matrix + p * (p + 1)
    cdef double deviation
    solve_transposed(space.matrix, p, p, drift)
    solve_upper(space.matrix, p, p, drift)
    while i >= 0:
        if is_exact(&model.units, i):
            deviation = sqrt(variance_at(&model.units, i))
            whiten_unit(model, i, deviation, q)
            space.units[space.listed] = i
            space.falls[space.listed] = model.units.target[i] + dot(q, drift, p) / deviation
            space.listed += 1
        i = space.next_in_set[i]


cdef int plan_biases(DeletionSpace* space, const Regression* model, Py_ssize_t count) except -1 nogil:
    cdef Outcome unused
    cdef Py_ssize_t c
    if space.falls == NULL:
        space.units, space.falls = indices(model.job, model.unit_count), doubles(model.job, model.unit_count)
        space.shares = doubles(model.job, count)
    space.edition, space.listed, space.least_share = model.units.edition, 0, 1.0
    for c in range(count):
        space.shares[c] = 1.0
        if not is_idle(space, model, c):
            spend_on_set(model, 0, count)
            space.shares[c] = downdate_set(space, model, c, &unused)
            space.least_share = min(space.least_share, space.shares[c])
            if space.shares[c] != 0.0:
                list_falls(space, model, c)
    return 0


cdef int write_biases(DeletionSpace* space, const Regression* model, Py_ssize_t count, double* biases) except -1 nogil:
    """Without bounds they are linear in the residuals. They need no RSS, so an outlier is no cause for doubt."""
    cdef Py_ssize_t c, i, j
    if space.falls == NULL or space.edition != model.units.edition:
        plan_biases(space, model, count)
    fill(biases, count, 0.0)
    fetch(biases, count, min(count, <Py_ssize_t>TILE))
    for j in range(space.listed):
        i = space.units[j]
        biases[set_of(&model.units, i)] += space.falls[j] * (model.units.value[i] - fitted_value(model, i))
    for c in range(0 if downdate_holds(model, space.least_share, 0.0) else count):
        if not downdate_holds(model, space.shares[c], 0.0):
            doubt(space, c)
    return spend(model.job, 100.0 + count + (2.0 + model.p) * space.listed)


cdef int delete_sets(
    DeletionSpace* space, Regression* model, const Latent* latent, const Outcome* whole, bint with_risk,
    Output* output, Py_ssize_t first,
) except -1 nogil:
    """Each set in turn, or each unit when some are bounded: a block downdate, and the bounds applied again."""
    cdef Latent* edited = &space.edited
    cdef Outcome outcome = whole[0]
    cdef double left, rss = model.totals.rss
    cdef Py_ssize_t c
    link_sets(space, model, output.width)
    open_latent(edited, model.job, model.settings, model.p, latent.count)
    if latent.count == 0 and wants_bias_alone(output):
        return write_biases(space, model, output.width, output.columns[BIAS] + first)
    for c in range(output.width):
        if is_idle(space, model, c):
            report_outcome(whole, whole, output, first + c)
            continue
        spend_on_set(model, latent.count, output.width)
        left = downdate_set(space, model, c, &outcome)
        if not downdate_holds(model, left, rss - edited.rss if rss > 0.0 else 0.0):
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
