"""Checks and factorises one replicate of a general linear model."""

from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memset

from condbias._kernels.bounds cimport is_bounded
from condbias._kernels.figures cimport BAD_DESIGN, BAD_ERROR, BAD_TARGET, OK, in_range, settings_of, usable_variance
from condbias._kernels.job cimport allocate, doubles, fill, flag_row, flags_of, row, rows_of, spend
from condbias._kernels.packs cimport PACK, load, store
from condbias._kernels.qr cimport TILE_STRIDE, absorb_tile, first_dependent, solve_upper
from condbias._kernels.sums cimport dot


cdef int open_regression(Regression* model, Job* job, object problem) except -1:
    """The caller keeps `problem` alive."""
    cdef Py_ssize_t p = problem.coefficients
    memset(model, 0, sizeof(Regression))
    model.job, model.settings, model.unit_count, model.p = job, settings_of(problem), problem.units, p
    model.value, model.design = rows_of(problem.value), rows_of(problem.design)
    model.variance, model.target = rows_of(problem.variance), rows_of(problem.target)
    model.lower, model.upper = rows_of(problem.lower), rows_of(problem.upper)
    model.prior = rows_of(problem.prior_factor).data
    model.removed = flags_of(problem.removed)
    model.totals = <Totals*>doubles(job, state_size(p))
    model.r = <double*>(model.totals + 1)
    model.drift = model.r + (p + 1) * (p + 1)
    model.pinned, model.coef, model.work = doubles(job, p), doubles(job, p), doubles(job, 2 * (p + 1))
    model.tile.columns = doubles(job, (p + 1) * TILE_STRIDE)
    if model.lower.data != NULL or model.upper.data != NULL:
        model.bounds = <Bound*>allocate(job, model.unit_count * sizeof(Bound))
    return 0


cdef void select_replicate(Regression* model, Py_ssize_t replicate) noexcept nogil:
    model.units = Units(
        row(model.value, replicate), row(model.design, replicate), row(model.variance, replicate),
        row(model.target, replicate), row(model.lower, replicate), row(model.upper, replicate),
        flag_row(model.removed, replicate), NULL, -1,
    )


cdef bint all_in_range(const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, faults = 0
    for i in range(count):
        faults |= 0 if in_range(values[i]) else -1
    return faults == 0


cdef int check_units(const Regression* model, Py_ssize_t* culprit) noexcept nogil:
    """Returns a status. For bad input, `culprit` is the position at fault."""
    cdef const Units* units = &model.units
    cdef Py_ssize_t i, faults = 0, count = model.unit_count
    cdef double lower, upper
    cdef int status
    for i in range(count):
        faults |= 0 if in_range(units.target[i]) & (
            in_range(units.value[i]) | (units.value[i] != units.value[i])
        ) else -1
    for i in range(count if units.variance != NULL else 0):
        faults |= 0 if usable_variance(units.variance[i]) else -1
    cdef bint sound_design = all_in_range(units.design, count * model.p)
    if faults == 0 and sound_design and model.bounds == NULL:
        return OK
    for i in range(count):
        status = limits_at(units, i, &lower, &upper)
        if not usable_variance(variance_at(units, i)):
            status = BAD_ERROR
        if not in_range(units.target[i]):
            status = BAD_TARGET
        if not (sound_design or all_in_range(units.design + i * model.p, model.p)):
            status = BAD_DESIGN
        if status != OK:
            culprit[0] = i
            return status
    return OK


cdef inline void put_four(double* column, const double* scale, double a, double b, double c, double d) noexcept nogil:
    cdef double entries[4]
    cdef Py_ssize_t i
    entries[0], entries[1], entries[2], entries[3] = a, b, c, d
    for i in range(4 // PACK):
        store(column + i * PACK, load(entries + i * PACK) * load(scale + i * PACK))


cdef bint next_tile(Regression* model, bint weighted) noexcept nogil:
    """Loads the exact units from `tile.next` on. Returns whether there were any."""
    cdef Units units = model.units
    cdef Tile* tile = &model.tile
    cdef double* columns = tile.columns
    cdef const double* x[4]
    cdef Py_ssize_t k, j, lane, p = model.p, i = tile.next, rows = 0, count = model.unit_count
    cdef bint deleting = units.removed != NULL or units.deleted >= 0
    while i < count and rows < TILE:
        tile.position[rows] = i
        rows += units.value[i] == units.value[i] and not (deleting and is_deleted(&units, i))
        i += 1
    tile.next, tile.rows = i, rows
    for j in range(rows, (rows + 3) // 4 * 4):
        tile.position[j] = tile.position[0]
    fill(tile.scale, (rows + 3) // 4 * 4, 1.0)
    if weighted and units.variance != NULL:
        for j in range(rows):
            tile.scale[j] = units.variance[tile.position[j]]
        for j in range(rows):
            tile.scale[j] = 1.0 / sqrt(tile.scale[j])
    # Four rows at a time, so that each column is written a vector at a time.
    for j in range(0, rows, 4):
        for lane in range(4):
            x[lane] = units.design + tile.position[j + lane] * p
        for k in range(p):
            put_four(columns + k * TILE_STRIDE + j, tile.scale + j, x[0][k], x[1][k], x[2][k], x[3][k])
    for j in range(rows):
        columns[p * TILE_STRIDE + j] = tile.scale[j] * units.value[tile.position[j]]
    return rows > 0


cdef int sum_units(Regression* model) except -1 nogil:
    """Sums the target over the exact and the unobserved units, and lists the bounded ones."""
    cdef Units units = model.units
    cdef Py_ssize_t i, k, p = model.p, exact = 0, bounded = 0
    cdef double known = 0.0, noise = 0.0, lower, upper, weight
    cdef Bound* bound
    fill(model.drift, p, 0.0)
    for i in range(model.unit_count):
        weight = units.target[i]
        if not is_deleted(&units, i):
            if units.value[i] == units.value[i]:
                known += weight * units.value[i]
                exact += 1
                continue
            limits_at(&units, i, &lower, &upper)
            if is_bounded(lower, upper):
                bound = &model.bounds[bounded]
                bound.lower, bound.upper, bound.width, bound.weight = lower, upper, upper - lower, weight
                bound.errors[0], bound.components, bound.unit, bound.edit = sqrt(variance_at(&units, i)), 1, i, -1
                bounded += 1
                continue
        noise += weight * weight * variance_at(&units, i)
        for k in range(p):
            model.drift[k] += weight * units.design[i * p + k]
    model.totals[0] = Totals(exact, bounded, known, noise)
    return spend(model.job, (3.0 + p) * model.unit_count)


cdef int triangulate(Regression* model, bint weighted) except -1 nogil:
    """Returns 1 plus the first dependent column, or 0."""
    cdef Py_ssize_t k, size = model.p + 1
    if model.prior != NULL:
        memcpy(model.r, model.prior, size * size * sizeof(double))
    else:
        fill(model.r, size * size, 0.0)
        for k in range(model.p):
            model.r[k * size + k] = model.pinned[k]
    model.tile.next = 0
    while next_tile(model, weighted):
        absorb_tile(model.r, size, model.tile.columns, model.tile.rows)
        spend(model.job, 0.3 * size * (size + 5) * model.tile.rows)
    return 0 if model.prior != NULL else 1 + first_dependent(model.r, size, model.work)


cdef bint is_blind(const Regression* model, const double* x, Py_ssize_t column) noexcept nogil:
    """Whether x . beta ignores the direction that `pin` has found to be free."""
    cdef const double* free = model.work
    cdef const double* norms = model.work + model.p + 1
    cdef double size = 0.0, reach = 0.0
    cdef Py_ssize_t j
    for j in range(column + 1):
        size += fabs(x[j]) / norms[j]
        reach = max(reach, fabs(free[j]) * norms[j])
    return fabs(dot(x, free, column + 1)) <= 1e-11 * size * reach


cdef void pin(Regression* model, Py_ssize_t column) noexcept nogil:
    """Holds a dependent column's coefficient at zero by one more row, which leaves the fit as it is."""
    cdef Py_ssize_t j, size = model.p + 1
    cdef double* free = model.work
    cdef double* norms = model.work + size
    # `first_dependent` has left the columns' norms there.
    norms[column] = norms[column] if norms[column] > 0.0 else 1.0
    model.pinned[column], model.dependent = norms[column], column if model.dependent < 0 else model.dependent
    for j in range(column):
        free[j] = -model.r[j * size + column]
    solve_upper(model.r, column, size, free)
    free[column] = 1.0
    model.drift_estimable &= is_blind(model, model.drift, column)
    for j in range(<Py_ssize_t>model.totals.bound_count):
        model.bounds_estimable &= is_blind(model, model.units.design + model.bounds[j].unit * model.p, column)


cdef int factorise(Regression* model) except -1 nogil:
    cdef Py_ssize_t column
    sum_units(model)
    fill(model.pinned, model.p, 0.0)
    model.dependent, model.drift_estimable, model.bounds_estimable = -1, True, True
    # Extreme weights can mimic dependence, so the unweighted design has the last word.
    if triangulate(model, True):
        while True:
            column = triangulate(model, False) - 1
            if column < 0 or model.pinned[column] != 0.0:
                break
            pin(model, column)
        triangulate(model, True)
    solve_coefficients(model)
    return 0


cdef void solve_coefficients(Regression* model) noexcept nogil:
    """Sets all that follows from R and the totals."""
    cdef Py_ssize_t k, p = model.p
    model.dof = model.totals.exact_count - (p if model.prior == NULL else 0)
    for k in range(p):
        model.coef[k] = model.r[k * (p + 1) + p]
        model.dof += model.pinned[k] != 0.0
    solve_upper(model.r, p, p + 1, model.coef)
    model.rss = (model.r[p * (p + 1) + p] ** 2 if model.dof > 0.0 else 0.0) + model.settings.prior_rss
    model.dof += model.settings.prior_dof
