"""Checks and factorises one replicate of a general linear model."""

from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from condbias._kernels.bounds cimport is_bounded
from condbias._kernels.figures cimport (
    BAD_DESIGN, BAD_ERROR, BAD_TARGET, LARGEST, OK, all_in_range, in_range, settings_of, usable_variance,
)
from condbias._kernels.job cimport allocate, doubles, fetch, fill, flag_row, flags_of, row, rows_of, spend
from condbias._kernels.packs cimport PACK, Pack, load, store, zeros
from condbias._kernels.qr cimport (
    TILE, TILE_STRIDE, Conditioning, absorb_design, absorb_values, conditioning_of, padded, solve_transposed,
    solve_upper, whiten_design, whiten_values,
)
from condbias._kernels.sums cimport dot
from condbias._kernels.tiles cimport (
    WORD, is_deleted, limits_at, lowest_bit, mark_exact, next_tile, rewind, select_flagged, slot_bytes,
    upcoming_rows, variance_at,
)


cdef int open_regression(Regression* model, Job* job, object problem) except -1:
    """The caller keeps `problem` alive."""
    cdef double replicates = problem.replicates, workers = problem.workers
    memset(model, 0, sizeof(Regression))
    model.job, model.settings = job, settings_of(problem)
    model.unit_count, model.p = problem.units, problem.coefficients
    model.value, model.design = rows_of(problem.value), rows_of(problem.design)
    model.variance, model.target = rows_of(problem.variance), rows_of(problem.target)
    model.lower, model.upper = rows_of(problem.lower), rows_of(problem.upper)
    model.prior = rows_of(problem.prior_factor).data
    model.removed, model.states = flags_of(problem.removed), rows_of(problem.summaries).data
    # The tiles that all threads keep may take a quarter of the memory of the batch's values, or a few megabytes.
    return make_room(model, max(2e6, 2.0 * model.unit_count * replicates / workers))


cdef int make_room(Regression* model, double spare) except -1 nogil:
    """`spare` is how many bytes may go to keeping tiles from one replicate to the next."""
    cdef Job* job = model.job
    cdef Py_ssize_t p = model.p, flag_bytes = (model.unit_count // WORD + 1) * sizeof(uint64_t)
    model.totals = <Totals*>doubles(job, state_size(p) + PACK)
    model.r = <double*>(model.totals + 1)
    model.coef = model.r + (p + 1) * (p + 1)
    model.loading, model.drift = model.coef + p, model.coef + 2 * p
    model.pinned, model.work = doubles(job, p), doubles(job, 2 * (p + 1))
    model.units.exact = <uint64_t*>memset(allocate(job, flag_bytes), 0, flag_bytes)
    model.reflected.job, model.reflected.spare = job, spare
    model.reflected.unit_count, model.reflected.p = model.unit_count, p
    model.whitened = model.reflected
    if model.lower.data != NULL or model.upper.data != NULL:
        model.bounds = <Bound*>allocate(job, model.unit_count * sizeof(Bound))
    return 0


cdef Py_ssize_t room_needed(Py_ssize_t unit_count, Py_ssize_t p) noexcept nogil:
    """The most bytes, alignment included, that a model with no bounds and nothing to spare takes from its job."""
    return (state_size(p) + 3 * p + unit_count // WORD) * sizeof(double) + 2 * slot_bytes(p) + 2048


cdef void select_replicate(Regression* model, Py_ssize_t replicate) noexcept nogil:
    cdef Units* units = &model.units
    if units.design == NULL or model.design.stride or model.variance.stride or model.target.stride:
        units.design, units.variance = row(model.design, replicate), row(model.variance, replicate)
        units.target, model.design_state = row(model.target, replicate), UNCHECKED
        units.edition += 1
    units.value, units.removed = row(model.value, replicate), flag_row(model.removed, replicate)
    units.lower, units.upper = row(model.lower, replicate), row(model.upper, replicate)
    units.sets, units.deleted = NULL, -1


cdef bint all_usable(const double* variances, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, faults = 0
    for i in range(count):
        faults |= 0 if usable_variance(variances[i]) else -1
    return faults == 0


cdef bint values_are_sound(const Regression* model) noexcept nogil:
    cdef Py_ssize_t i, faults = 0
    if model.units.removed == NULL and model.magnitude <= LARGEST:
        return True
    for i in range(model.unit_count):
        faults |= -<Py_ssize_t>(fabs(model.units.value[i]) > LARGEST)
    return faults == 0


cdef inline bint design_is_sound(const Regression* model, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef const Units* units = &model.units
    return (
        all_in_range(units.design + first * model.p, count * model.p) and all_in_range(units.target + first, count)
        and (units.variance == NULL or all_usable(units.variance + first, count))
    )


cdef int find_fault(const Regression* model, Py_ssize_t* culprit) noexcept nogil:
    cdef const Units* units = &model.units
    cdef Py_ssize_t i
    cdef double lower, upper
    cdef int status
    for i in range(model.unit_count):
        status = limits_at(units, i, &lower, &upper)
        if not usable_variance(variance_at(units, i)):
            status = BAD_ERROR
        if not in_range(units.target[i]):
            status = BAD_TARGET
        if not (model.design_state == SOUND or all_in_range(units.design + i * model.p, model.p)):
            status = BAD_DESIGN
        if status != OK:
            culprit[0] = i
            return status
    return OK


cdef uint64_t list_bounds(Regression* model, Py_ssize_t first, uint64_t flags) noexcept nogil:
    """Adds to the list those of a word's flagged units that are bounded. Returns the flags of the rest."""
    cdef const Units* units = &model.units
    cdef uint64_t unobserved = flags
    cdef double lower, upper
    cdef Py_ssize_t i
    cdef Bound* bound
    while flags:
        i = first + lowest_bit(flags)
        flags &= flags - 1
        limits_at(units, i, &lower, &upper)
        if is_bounded(lower, upper) and not is_deleted(units, i):
            bound = &model.bounds[<Py_ssize_t>model.totals.bound_count]
            bound.lower, bound.upper, bound.width, bound.weight = lower, upper, upper - lower, units.target[i]
            bound.errors[0], bound.components, bound.unit, bound.edit = sqrt(variance_at(units, i)), 1, i, -1
            model.totals.bound_count += 1.0
            unobserved ^= <uint64_t>1 << (i - first)
    return unobserved


cdef inline void add_rows(Regression* model, Py_ssize_t first, const double* weight, Py_ssize_t count) noexcept nogil:
    """Adds weighted rows of X to the drift. A row's last pack runs on into the next rows, and into spare room."""
    cdef Pack sums[4]
    cdef Py_ssize_t i, k, way, p = model.p, fours = max(min(count, model.unit_count - first - 3), 0) // 4
    cdef const double* design = model.units.design + first * p
    cdef double* drift = model.drift
    if p == 1:
        drift[0] += dot(weight, design, count)
        return
    for k in range((p + PACK - 1) // PACK):
        for way in range(4):
            sums[way] = zeros()
        for i in range(fours):
            for way in range(4):
                sums[way] += load(design + (4 * i + way) * p + k * PACK) * weight[4 * i + way]
        store(drift + k * PACK, load(drift + k * PACK) + ((sums[0] + sums[1]) + (sums[2] + sums[3])))
    for i in range(4 * fours, count):
        for k in range(p):
            drift[k] += weight[i] * design[i * p + k]


cdef int survey(Regression* model, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    """Checks these units' design if need be, lists the bounded ones, and sums the drift and noise of the unobserved."""
    cdef const Units* units = &model.units
    cdef double weight[WORD]
    cdef double spread[WORD]
    cdef Py_ssize_t count, i
    cdef uint64_t flags
    spend(model.job, (1.0 + 0.5 * model.p) * (stop - first))
    while first < stop:
        count = min(<Py_ssize_t>WORD, stop - first)
        if model.design_state == UNCHECKED and not design_is_sound(model, first, count):
            model.design_state = FAULTY
        flags = ~units.exact[first // WORD] & (~<uint64_t>0 >> (WORD - count))
        if model.bounds != NULL:
            flags = list_bounds(model, first, flags)
        if flags:
            select_flagged(flags, units.target + first, count, weight)
            for i in range(count):
                spread[i] = weight[i] * variance_at(units, first + i)
            model.totals.noise += dot(weight, spread, count)
            add_rows(model, first, weight, count)
        first += count
    return 0


cdef inline void start_factor(Regression* model, bint keep_design) noexcept nogil:
    """R before any unit has been absorbed."""
    cdef Py_ssize_t k, p = model.p, size = p + 1
    if keep_design:
        for k in range(size):
            model.r[k * size + p] = model.prior[k * size + p] if model.prior != NULL else 0.0
    elif model.prior != NULL:
        memcpy(model.r, model.prior, size * size * sizeof(double))
    else:
        fill(model.r, size * size, 0.0)
        for k in range(p):
            model.r[k * size + k] = model.pinned[k]


cdef int triangulate(Regression* model, bint weighted, bint surveying) except -1 nogil:
    """y is always absorbed after X, so it gives the same bits whether or not X's reflections are reused.

    The survey keeps pace with the tiles, so that X comes from memory once.
    """
    cdef Tiles* tiles = &model.reflected
    cdef Py_ssize_t p = model.p, surveyed = 0
    cdef Tile* tile
    rewind(tiles, &model.units)
    start_factor(model, tiles.reused)
    model.totals.exact_count = model.totals.known = model.magnitude = 0.0
    while (tile := next_tile(tiles, &model.units, weighted)) != NULL:
        if not tiles.reused:
            absorb_design(model.r, p + 1, tile.columns, tile.rows, upcoming_rows(tiles, &model.units))
        absorb_values(model.r, p + 1, tile.columns, tile.rows)
        model.totals.exact_count += tile.rows
        model.totals.known += tile.known
        model.magnitude += tile.magnitude
        if surveying:
            survey(model, surveyed, tiles.next_unit)
            surveyed = tiles.next_unit
        spend(model.job, 0.2 * (p + 5) * (5 if tiles.reused else p + 5) * tile.rows)
    if surveying:
        survey(model, surveyed, model.unit_count)
    return spend(model.job, 100.0 + 0.2 * model.unit_count)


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
    # `conditioning_of` has left the columns' norms there.
    norms[column] = norms[column] if norms[column] > 0.0 else 1.0
    model.pinned[column] = norms[column]
    if model.dependent < 0:
        model.dependent = column
    for j in range(column):
        free[j] = -model.r[j * size + column]
    solve_upper(model.r, column, size, free)
    free[column] = 1.0
    model.drift_estimable &= is_blind(model, model.drift, column)
    for j in range(<Py_ssize_t>model.totals.bound_count):
        model.bounds_estimable &= is_blind(model, model.units.design + model.bounds[j].unit * model.p, column)


cdef int pin_dependent(Regression* model) except -1 nogil:
    """Extreme weights can mimic dependence, so the unweighted design has the last word. Nothing here is reused."""
    cdef Py_ssize_t column
    while True:
        model.units.edition += 1
        triangulate(model, False, False)
        column = conditioning_of(model.r, model.p + 1, model.work).dependent
        if column < 0 or model.pinned[column] != 0.0:
            break
        pin(model, column)
    model.units.edition += 1
    triangulate(model, True, False)
    model.units.edition += 1
    return 0


cdef inline void unpin(Regression* model) noexcept nogil:
    fill(model.pinned, model.p, 0.0)
    model.dependent, model.drift_estimable, model.bounds_estimable = -1, True, True


cdef int factorise(Regression* model) except -1 nogil:
    """Costs O(n p), not O(n p²), if only the exact values have changed since the last time."""
    cdef Conditioning conditioning
    mark_exact(&model.units, model.unit_count)
    # The flags do not tell a bounded unit from an unobserved one.
    model.units.edition += model.bounds != NULL
    if model.reflected.edition == model.units.edition:
        triangulate(model, True, False)
    else:
        unpin(model)
        model.totals.bound_count = model.totals.noise = 0.0
        fill(model.drift, model.p + PACK, 0.0)
        triangulate(model, True, True)
        model.design_state = FAULTY if model.design_state == FAULTY else SOUND
        conditioning = conditioning_of(model.r, model.p + 1, model.work)
        model.totals.growth = conditioning.growth
        if conditioning.dependent >= 0 and model.prior == NULL and model.design_state == SOUND:
            pin_dependent(model)
        memcpy(model.loading, model.drift, model.p * sizeof(double))
        solve_transposed(model.r, model.p, model.p + 1, model.loading)
    solve_coefficients(model)
    return 0


cdef int take_up(Regression* model, Py_ssize_t replicate, Py_ssize_t* culprit) except -1 nogil:
    """Restores a replicate, or checks and factorises it. Returns a status, with `culprit` the position at fault."""
    select_replicate(model, replicate)
    if model.states != NULL and restore(model, <const Totals*>(model.states + replicate * state_size(model.p))):
        return OK
    # A wide design is slow to factorise, and its faults should not wait for that.
    if model.p > 64 and model.design_state == UNCHECKED:
        model.design_state = SOUND if design_is_sound(model, 0, model.unit_count) else FAULTY
    if model.design_state != FAULTY:
        factorise(model)
    if model.design_state == SOUND and model.bounds == NULL and values_are_sound(model):
        return OK
    return find_fault(model, culprit)


cdef void save(Regression* model, Py_ssize_t replicate, bint sound, double* states) noexcept nogil:
    """Only a sound replicate with no bounds and nothing pinned can be restored."""
    cdef Totals* saved = <Totals*>(states + replicate * state_size(model.p))
    if model.last_edition != model.units.edition:
        model.last_edition, model.last_alike = model.units.edition, replicate
    memcpy(saved, model.totals, state_size(model.p) * sizeof(double))
    saved.alike = model.last_alike if sound and model.dependent < 0 and saved.bound_count == 0.0 else -1.0


cdef bint restore(Regression* model, const Totals* saved) noexcept nogil:
    """Returns whether it could."""
    if saved.alike < 0.0:
        return False
    if saved.alike == model.last_alike and model.units.edition == model.last_edition:
        fetch(model.units.value, model.unit_count, min(model.unit_count, <Py_ssize_t>TILE))
    else:
        mark_exact(&model.units, model.unit_count)
        model.units.edition += model.bounds != NULL
        model.last_edition, model.last_alike = model.units.edition, saved.alike
        unpin(model)
    memcpy(model.totals, saved, state_size(model.p) * sizeof(double))
    return True


cdef void solve_coefficients(Regression* model) noexcept nogil:
    """Sets all that follows from R's last column."""
    cdef Totals* totals = model.totals
    cdef Py_ssize_t k, p = model.p
    cdef double dof = totals.exact_count - (p if model.prior == NULL else 0), signal = 0.0
    cdef double residual = model.r[p * (p + 1) + p]
    for k in range(p):
        model.coef[k] = model.r[k * (p + 1) + p]
        signal = max(signal, fabs(model.coef[k]))
        dof += model.pinned[k] != 0.0
    solve_upper(model.r, p, p + 1, model.coef)
    totals.rss = (residual * residual if dof > 0.0 else 0.0) + model.settings.prior_rss
    totals.dof = dof + model.settings.prior_dof
    # Cancellation multiplies the rounding errors in Q's rows and in the residuals, which may be large already.
    # The cap allows a digit to be lost in any case, and holds the refits to about one for each coefficient.
    totals.least_share = min(4e-6 * (totals.growth + signal / (residual + 1e-300)), 0.125)


cdef inline void weigh_rows(Tile* tile, const double* loading, Py_ssize_t p) noexcept nogil:
    """Sets what each unit's row of Q says of it."""
    cdef Pack leverage[4]
    cdef Pack gain[4]
    cdef Pack q
    cdef Py_ssize_t strip, j, k, lane
    for strip in range(padded(tile.rows) // (4 * PACK)):
        j = strip * 4 * PACK
        for lane in range(4):
            leverage[lane] = gain[lane] = zeros()
        for k in range(p):
            for lane in range(4):
                q = load(tile.columns + k * TILE_STRIDE + j + lane * PACK)
                leverage[lane] += q * q
                gain[lane] += q * loading[k]
        for lane in range(4):
            store(tile.leverage + j + lane * PACK, leverage[lane])
            store(tile.gain + j + lane * PACK, gain[lane])
    for j in range(tile.rows):
        tile.weight[j] = tile.target[j] / tile.scale[j] + tile.gain[j]


cdef const Tile* next_whitened(Regression* model) noexcept nogil:
    """The next tile since `whitened` was rewound, holding rows of Q and then the scaled residuals; or NULL."""
    cdef Tile* tile = next_tile(&model.whitened, &model.units, True)
    cdef Py_ssize_t p = model.p
    if tile == NULL:
        return NULL
    if not model.whitened.reused:
        whiten_design(model.r, p + 1, tile.columns, tile.rows, upcoming_rows(&model.whitened, &model.units))
        weigh_rows(tile, model.loading, p)
    whiten_values(model.r, p + 1, tile.columns, tile.rows)
    return tile
