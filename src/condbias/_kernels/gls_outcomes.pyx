"""Downdates every lane of a tile at once, and refits those that cancel.

A set of lanes is an int with a bit for each. Solvers come in an array, and each one's refits are done by the next.
"""

from libc.math cimport NAN
from libc.string cimport memcpy

from condbias._kernels.figures cimport (
    CANCELLED, NO_EXACT, NOT_CONVERGED, OK, RANK_DEFICIENT, Output, Settings, scale_of, sigma_of,
)
from condbias._kernels.gls cimport LANES, Model, Regression, Tile, deleted_kind, fit_tile, predict_others, strain
from condbias._kernels.gls_bounds cimport apply_bounds, read_bounds
from condbias._kernels.gls_deletions cimport Plan, plan_of, weigh
from condbias._kernels.gls_solver cimport WITH_PREDICTIONS, WITH_RISK, WITH_SCALE, blank_lane, copy_lane
from condbias._kernels.job cimport doubles, row, spend
from condbias._kernels.matrices cimport at
from condbias._kernels.packs cimport PACK, Pack, load, store, zeros


cdef int open_solver(Solver* solver, const Inputs* inputs, const Sets* sets) except -1 nogil:
    solver.model.inputs, solver.planner.model, solver.planner.sets = inputs, &solver.model, sets
    solver.deleted = doubles(inputs.job, 2 * sets.block.down * inputs.lanes)
    return 0


cdef inline int every_lane(const Model* model) noexcept nogil:
    return (1 << model.count) - 1


cdef inline void subtract_deleted(
    const Tile* tile, const Plan* plan, Py_ssize_t count, double* deleted, Outcomes* out,
) noexcept nogil:
    cdef const double* strains = tile.residual.data
    cdef Py_ssize_t a, b, i, width = tile.residual.down
    cdef Pack rss, offset, e
    for i in range(width // PACK):
        rss, offset = load(tile.rss + i * PACK), load(tile.offset + i * PACK)
        for a in range(count):
            e = zeros()
            for b in range(a + 1):
                e += load(strains + plan.places[b] * width + i * PACK) * plan.root.data[b * plan.root.down + a]
            store(deleted + a * width + i * PACK, e)
            rss -= e * e
            offset -= e * plan.slope[a]
        store(out.rss + i * PACK, rss)
        store(out.offset + i * PACK, offset)
        store(out.reference + i * PACK, load(tile.reference + i * PACK))


cdef inline int cancelled_lanes(const double* left, const double* whole, const Model* model) noexcept nogil:
    cdef Py_ssize_t i, faults = 0
    cdef int lanes = 0
    for i in range(model.width):
        faults |= -1 if left[i] < CANCELLED * whole[i] else 0
    for i in range(model.count if faults else 0):
        lanes |= (left[i] < CANCELLED * whole[i]) << i
    return lanes


cdef void find_scale(const Model* model, const Plan* plan, Py_ssize_t spare, Wants wants, Outcomes* out) noexcept nogil:
    """All that follows from RSS."""
    cdef Settings settings = model.inputs.settings
    cdef double dof = spare + settings.prior_dof, variance = plan.variance, extra = model.memo.extra
    cdef double unit_risk = variance if settings.population else plan.risk
    cdef Py_ssize_t i
    for i in range(model.width):
        out.rss[i] = (out.rss[i] if spare > 0 else 0.0) + settings.prior_rss
        out.chi2[i], out.chi2_dof[i], out.variance[i] = out.rss[i] if dof > 0.0 else 0.0, dof, variance
    for i in range(model.width if wants & WITH_SCALE else 0):
        out.sigma[i] = sigma_of(out.rss[i], dof, settings)
        out.scale[i], out.dof[i], out.unit_risk[i] = scale_of(out.sigma[i], settings), dof, unit_risk
        out.extra[i], out.added_scatter[i], out.status[i] = extra, 0.0, OK


cdef int downdate(Solver* solver, int which, Py_ssize_t number, Wants wants, Outcomes* out) except -1 nogil:
    """The outcomes of `fits[which]` without a set and without bounds. Returns the lanes that need a refit."""
    cdef Model* model = &solver.model
    cdef Regression* fit = &model.fits[which]
    cdef const Plan* plan = plan_of(&solver.planner, which, number)
    cdef Py_ssize_t width = model.width
    cdef double* deleted = solver.deleted + which * plan.count * width
    if plan.count and not fit.strained:
        strain(model, fit)
    if plan.count == 1:
        subtract_deleted(&fit.tile, plan, 1, deleted, out)
    else:
        subtract_deleted(&fit.tile, plan, plan.count, deleted, out)
    cdef int doubted = every_lane(model) if plan.cancelled else cancelled_lanes(out.rss, fit.tile.rss, model)
    if wants:
        find_scale(model, plan, fit.spare - plan.count, wants, out)
    return doubted


cdef int set_prior_apart(Solver* solver, Py_ssize_t number, Wants wants, Outcomes* out) except -1 nogil:
    """l'y takes the prior only through the predicted units' share of the information, and its spread not at all."""
    cdef const Model* model = &solver.model
    cdef Outcomes bare
    cdef Py_ssize_t i
    cdef double share = 0.0
    cdef int doubted = downdate(solver, 1, number, wants, &bare) if model.exact else 0
    if model.exact and model.size > model.exact:
        share = 1.0 - 1.0 / (bare.variance[0] * plan_of(&solver.planner, 0, number).information)
    for i in range(model.count):
        if model.exact:
            out.offset[i] = bare.offset[i] + share * (
                (out.reference[i] - bare.reference[i]) + (out.offset[i] - bare.offset[i])
            )
            out.reference[i], out.chi2[i] = bare.reference[i], bare.chi2[i]
            out.chi2_dof[i], out.variance[i] = bare.chi2_dof[i], bare.variance[i]
        else:
            out.offset[i] = out.offset[i] if model.size else NAN
            out.chi2[i] = out.chi2_dof[i] = out.variance[i] = NAN
    return doubted


cdef inline int solve_without(Solver* solver, Py_ssize_t number, Wants wants, Outcomes* out) except -1 nogil:
    """Returns the lanes that need a refit."""
    cdef const Model* model = &solver.model
    cdef bint apart = model.inputs.prior_is_apart
    if model.size > model.exact and not model.inputs.settings.population:
        if wants & WITH_RISK or apart or (model.bounded and not model.inputs.settings.joint):
            weigh(&solver.planner, number)
    wants |= WITH_SCALE if model.bounded or apart else 0
    cdef int doubted = downdate(solver, 0, number, wants, out)
    if apart:
        doubted |= set_prior_apart(solver, number, wants, out)
    if model.bounded and doubted != every_lane(model):
        apply_bounds(solver, number, wants, doubted, out)
    return doubted


cdef void write_predictions(const Model* model, const Outcomes* out) noexcept nogil:
    cdef const Output* output = &model.inputs.output
    cdef const Tile* tile = &model.fits[0].tile
    cdef Py_ssize_t i, lane, replicate, n = model.exact, p = model.inputs.p, units = model.inputs.units
    cdef double* completed
    cdef bint solved
    for lane in range(model.count):
        replicate, solved = model.replicates[lane], out.status[lane] == OK
        for i in range(p if output.coef != NULL else 0):
            output.coef[replicate * p + i] = at(tile.origin, i, lane)[0] + at(tile.shift, i, lane)[0] if solved else NAN
        if output.completed != NULL:
            completed = output.completed + replicate * units
            memcpy(completed, row(model.inputs.value, replicate), units * sizeof(double))
            for i in range(0 if out.status[lane] == NOT_CONVERGED else n, units):
                completed[model.order[i]] = (
                    at(tile.baseline, i - n, lane)[0] + at(tile.predicted, i - n, lane)[0]
                    if solved and i < model.size else NAN
                )


cdef int solve_fit(Solver* solver, Wants wants, Outcomes* out) except -1 nogil:
    """Of a tile that has just been fitted. Where some coefficient is not determined, other figures may still be."""
    cdef const Model* model = &solver.model
    cdef const Regression* fit = &model.fits[0]
    cdef Py_ssize_t lane
    cdef bint empty = model.exact + fit.priors == 0
    wants |= WITH_SCALE
    if wants & WITH_PREDICTIONS:
        predict_others(model, model.size - model.exact)
    if model.bounded:
        read_bounds(solver)
    if not empty:
        solve_without(solver, 0, wants, out)
    for lane in range(model.count if fit.dependent >= 0 else 0):
        out.status[lane] = RANK_DEFICIENT
        if not (fit.bounds_determined and fit.target_determined):
            out.offset[lane] = out.unit_risk[lane] = NAN
        if model.inputs.settings.joint and not fit.bounds_determined:
            out.sigma[lane] = model.inputs.settings.sigma
        if empty:
            blank_lane(out, lane, NO_EXACT)
    if wants & WITH_PREDICTIONS:
        write_predictions(model, out)
    return 0


cdef int refit(Solver* solver, Py_ssize_t number, double extra, int lanes, Wants wants, Outcomes* out) except -1 nogil:
    """Replaces some lanes' outcomes by those of W + extra * I without a set, from the data."""
    cdef const Model* model = &solver.model
    cdef const Sets* sets = solver.planner.sets
    cdef signed char* kinds = model.inputs.kinds
    cdef Py_ssize_t replicates[LANES]
    cdef Py_ssize_t i, count = 0
    cdef Outcomes own
    memcpy(kinds, model.memo.kinds, model.inputs.units)
    for i in range(sets.starts[number], sets.starts[number + 1]):
        kinds[sets.members[i]] = deleted_kind(model.inputs.settings)
    for i in range(model.count):
        if lanes >> i & 1:
            replicates[count] = model.replicates[i]
            count += 1
    if fit_tile(&solver[1].model, kinds, extra, replicates, count) < 0:
        solve_fit(solver + 1, wants, &own)
    else:
        for i in range(count):
            blank_lane(&own, i, NOT_CONVERGED)
    for i in range(model.count - 1, -1, -1):
        if lanes >> i & 1:
            count -= 1
            copy_lane(out, i, &own, count)
    return 0


cdef int solve_deletion(Solver* solver, Py_ssize_t number, Wants wants, Outcomes* out) except -1 nogil:
    """After `solve_fit`."""
    cdef int doubted = every_lane(&solver.model)
    if solver.model.fits[0].dependent < 0:
        doubted = solve_without(solver, number, wants, out)
    if doubted:
        refit(solver, number, 0.0, doubted, wants, out)
    return spend(solver.model.inputs.job, 100.0)
