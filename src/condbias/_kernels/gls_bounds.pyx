"""Poses each lane's bounded units as a latent problem in xi, their eta, and the variables that a deletion adds."""

from libc.math cimport NAN, exp, sqrt
from libc.string cimport memcpy, memset

from condbias._kernels.bounds cimport Bound, read_limits
from condbias._kernels.cluster cimport Cluster, Moments, pairwise_moments
from condbias._kernels.figures cimport NOT_CONVERGED, reciprocal
from condbias._kernels.gls cimport Inputs, Model, Regression, predict_others
from condbias._kernels.gls_deletions cimport Plan, Shares, apply_root, plan_of
from condbias._kernels.gls_solver cimport WITH_ADDED_SCATTER, WITH_PREDICTIONS, WITH_RISK, WITH_VARIANCE, Limits
from condbias._kernels.job cimport allocate, doubles, fill, row, spend
from condbias._kernels.latent cimport Latent, open_latent, solve_latent, sum_moments
from condbias._kernels.matrices cimport (
    ADD, FULL, LEFT_UPPER, SET, Matrix, add_multiple, at, corner, multiply, stride_for, transposed,
)
from condbias._kernels.propagation cimport Site
from condbias._kernels.roots cimport NUDGE, inherited_variance
from condbias._kernels.sums cimport dot


# What the lanes share after one deletion.
cdef struct Posed:
    const Plan* plan
    Matrix added     # each bounded unit's loadings on the added variables
    double* weights  # l on each bounded unit
    double* drift    # the loadings of the rest of l'y
    double apart     # and its variance from the unobserved units' own eta
    double* aim      # the aim's loadings
    double* falls    # what it loses for each unit of e, through the bounded units of a population


cdef inline Matrix predictor_of(const Solver* solver) noexcept nogil:
    return Matrix(solver.predictor, stride_for(solver.model.bounded), 1)


cdef inline void write_loadings(const Model* model, const Posed* posed, Py_ssize_t j, double* out) noexcept nogil:
    cdef Py_ssize_t k, n = model.exact, p = model.inputs.p
    for k in range(p):
        out[k] = at(model.fits[0].free, k, j)[0]
    for k in range(model.bounded):
        out[p + k] = at(model.factor, n + k, n + j)[0]
    memcpy(out + p + model.bounded, at(posed.added, j, 0), posed.plan.count * sizeof(double))


cdef int make_room(Solver* solver, Py_ssize_t dimension) except -1 nogil:
    cdef const Inputs* inputs = solver.model.inputs
    cdef Py_ssize_t room = dimension + solver.room // 2
    if dimension > solver.room:
        solver.room, solver.edition, solver.latent.capacity = room, 0, 0
        solver.predictor = doubles(inputs.job, (inputs.units + 1) * stride_for(room))
        solver.work = doubles(inputs.job, (room + 5) * room)
        open_latent(&solver.latent, inputs.job, inputs.settings, room, room)
    return 0


cdef int find_predictor(Solver* solver) except -1 nogil:
    cdef const Model* model = &solver.model
    cdef const Regression* fit = &model.fits[0]
    cdef Matrix predictor = predictor_of(solver)
    cdef Py_ssize_t j, k, n = model.exact, p = model.inputs.p, bounded = model.bounded
    multiply(predictor, model.factor, corner(model.factor, 0, n), SET, LEFT_UPPER, n, n, bounded, model.inputs.job)
    multiply(predictor, transposed(fit.pull), fit.free, ADD, FULL, n, p, bounded, model.inputs.job)
    fill(at(predictor, n, 0), bounded, 0.0)
    for k in range(p + bounded):
        for j in range(bounded):
            at(predictor, n, j)[0] += (at(fit.free, k, j) if k < p else at(model.factor, n + k - p, n + j))[0] ** 2
    solver.edition = model.edition
    return 0


cdef int read_bounds(Solver* solver) except -1 nogil:
    """Measures each lane's limits from their predictions, which join a population's aim."""
    cdef Model* model = &solver.model
    cdef const Inputs* inputs = model.inputs
    cdef Regression* fit = &model.fits[0]
    cdef Py_ssize_t j, lane, unit
    cdef double baseline, predicted, lower, upper
    cdef Limits* limits
    if solver.limits == NULL:
        solver.limits = <Limits*>allocate(inputs.job, inputs.lanes * inputs.units * sizeof(Limits))
    predict_others(model, model.bounded)
    for lane in range(model.count):
        for j in range(model.bounded):
            unit, limits = model.order[model.exact + j], &solver.limits[lane * model.bounded + j]
            lower = row(inputs.lower, model.replicates[lane])[unit] if inputs.lower.data != NULL else NAN
            upper = row(inputs.upper, model.replicates[lane])[unit] if inputs.upper.data != NULL else NAN
            read_limits(NAN, &lower, &upper)
            baseline, predicted = at(fit.tile.baseline, j, lane)[0], at(fit.tile.predicted, j, lane)[0]
            limits.lower, limits.upper = (lower - baseline) - predicted, (upper - baseline) - predicted
            limits.width = upper - lower
            if inputs.settings.population:
                fit.tile.reference[lane] += model.target[model.exact + j] * baseline
                fit.tile.offset[lane] += model.target[model.exact + j] * predicted
        solver.sigma[lane] = NAN
    return 0


cdef Posed pose(Solver* solver, Py_ssize_t number, Wants wants) noexcept nogil:
    """Lists the bounded units that the set leaves, and divides l'y between them and the drift."""
    cdef const Model* model = &solver.model
    cdef const Regression* fit = &model.fits[0]
    cdef const Plan* plan = &solver.planner.plans[0][number]
    cdef Latent* latent = &solver.latent
    cdef Py_ssize_t a, i, j, n = model.exact, p = model.inputs.p, bounded = model.bounded, d = p + bounded + plan.count
    cdef bint population = model.inputs.settings.population, joint = model.inputs.settings.joint
    cdef const Shares* shares = &solver.planner.shares
    cdef double* work = solver.work
    cdef Posed posed = Posed(plan, Matrix(work + 5 * d, plan.count, 1), work, work + d, 0.0, work + 2 * d, work + 3 * d)
    cdef double* kept = work + 4 * d
    fill(work, 4 * d, 0.0)
    fill(kept, bounded, 1.0)
    for i in range(solver.planner.sets.starts[number], solver.planner.sets.starts[number + 1]):
        if n <= model.places[solver.planner.sets.members[i]] < n + bounded:
            kept[model.places[solver.planner.sets.members[i]] - n] = 0.0
    memcpy(posed.aim, fit.loadings, p * sizeof(double))
    memcpy(posed.aim + p, fit.loadings + p + n, bounded * sizeof(double))
    memcpy(posed.aim + p + bounded, plan.slope, plan.count * sizeof(double))
    if population:
        posed.weights = model.target + n
        memcpy(posed.drift, posed.aim, d * sizeof(double))
        posed.apart = dot(fit.loadings + p + n + bounded, fit.loadings + p + n + bounded, model.size - n - bounded)
    elif wants & WITH_RISK or not joint:
        memcpy(posed.drift, shares.loadings, d * sizeof(double))
        posed.weights, posed.apart = shares.weights, shares.apart

    # A pairwise estimate needs no more of a unit than its deviation, which can stand as an error of its own.
    latent.count, latent.dimension = 0, d if joint or wants & WITH_RISK else 0
    cdef double* loadings
    cdef Bound* bound
    for j in range(bounded):
        for a in range(plan.count):
            at(posed.added, j, a)[0] = at(predictor_of(solver), plan.places[a], j)[0]
        apply_root(plan.root, plan.count, at(posed.added, j, 0))
        add_multiple(posed.falls, at(posed.added, j, 0), posed.weights[j] if population else 0.0, plan.count)
        bound, loadings = &latent.bounds[latent.count], latent.loadings + latent.count * d
        bound.unit, bound.errors[0], bound.components, bound.edit = j, 0.0, 1, -1
        latent.count += kept[j] != 0.0
        if latent.dimension == 0:
            bound.errors[0] = sqrt(
                at(predictor_of(solver), n, j)[0] + dot(at(posed.added, j, 0), at(posed.added, j, 0), plan.count)
            )
            continue
        write_loadings(model, &posed, j, loadings)
        # A population's drift gains the deleted bounds. A consensus's starts as all of l'y, and loses the others.
        add_multiple(posed.drift, loadings, posed.weights[j] * (1.0 - kept[j] if population else -kept[j]), d)
    if not population and shares.others <= latent.count:  # Only rounding is left.
        posed.apart = 0.0
        fill(posed.drift, d, 0.0)
    return posed


cdef void aim_at(Latent* latent, const double* weights, const double* drift) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(latent.count):
        latent.bounds[j].weight = weights[latent.bounds[j].unit] if weights != NULL else 0.0
    memcpy(latent.drift, drift, latent.dimension * sizeof(double))


cdef int solve_afresh(Solver* solver, Py_ssize_t lane, bint with_risk, Outcomes* out) except -1 nogil:
    """Only sigma starts from the lane's fit. A stiff site that a deletion has displaced is worse than none."""
    cdef Latent* latent = &solver.latent
    memset(latent.sites, 0, solver.model.bounded * sizeof(Site))
    latent.sigma = solver.sigma[lane]
    solve_latent(latent, with_risk)
    if not latent.converged:
        out.status[lane] = NOT_CONVERGED
    return 0


cdef int find_added_scatter(Latent* latent, double* added) except -1 nogil:
    """Under censoring the consensus moves with sigma, so it inherits some of sigma's variance."""
    cdef double tau = reciprocal(latent.scale)
    cdef Moments here, moved
    sum_moments(latent, latent.scale, True, False, &here)
    sum_moments(latent, latent.scale * exp(-NUDGE), True, False, &moved)
    added[0] = inherited_variance(
        latent.rss, latent.dof, latent.sigma, tau, moved.target - here.target, moved.excess - here.excess,
    ) / latent.risk
    return 0


cdef void move_predictions(Solver* solver, Py_ssize_t lane) noexcept nogil:
    """By what the bounds of the fit have told."""
    cdef const Model* model = &solver.model
    cdef const Regression* fit = &model.fits[0]
    cdef const double* mean = solver.latent.mean
    cdef Py_ssize_t j, k, n = model.exact, p = model.inputs.p
    for j in range(model.bounded):
        at(fit.tile.predicted, j, lane)[0] += solver.latent.bounds[j].predicted
    for k in range(p + model.bounded if model.inputs.settings.joint else 0):
        for j in range(p if k < p else 0):
            at(fit.tile.shift, j, lane)[0] += at(fit.spread, j, k)[0] * mean[k]
        for j in range(model.bounded, model.size - n):
            at(fit.tile.predicted, j, lane)[0] += mean[k] * (
                at(fit.free, k, j) if k < p else at(model.factor, n + k - p, n + j)
            )[0]


cdef int solve_joint(
    Solver* solver, const Posed* posed, bint is_fit, Wants wants, Py_ssize_t lane, Outcomes* out,
) except -1 nogil:
    cdef Latent* latent = &solver.latent
    latent.settings, latent.rss, latent.dof = solver.model.inputs.settings, out.rss[lane], out.dof[lane]
    cdef bint population = latent.settings.population, estimated = latent.settings.sigma != latent.settings.sigma
    aim_at(latent, posed.weights if population else NULL, posed.drift if population else posed.aim)
    solve_afresh(solver, lane, wants & (WITH_RISK if population else WITH_VARIANCE), out)
    out.sigma[lane], out.scale[lane] = latent.sigma, latent.scale
    out.offset[lane] += latent.target
    if is_fit:
        solver.sigma[lane] = latent.sigma
    if wants & WITH_PREDICTIONS:
        move_predictions(solver, lane)
    if not population:
        out.variance[lane] = latent.risk
        if estimated and latent.dof > 0.0:
            out.chi2[lane] = latent.dof * latent.sigma ** 2
            if is_fit and wants & WITH_ADDED_SCATTER and latent.converged:
                find_added_scatter(latent, &out.added_scatter[lane])
        if not wants & WITH_RISK:
            return 0
        latent.settings.sigma = latent.scale
        aim_at(latent, posed.weights, posed.drift)
        solve_afresh(solver, lane, True, out)
    out.unit_risk[lane] = latent.risk + posed.apart
    return 0


cdef int solve_pairwise(
    Solver* solver, const Posed* posed, Wants wants, Py_ssize_t lane, Outcomes* out,
) except -1 nogil:
    cdef Latent* latent = &solver.latent
    cdef Cluster cluster = Cluster(
        latent.dimension, latent.count, latent.loadings, latent.bounds, latent.drift, latent.mean,
    )
    cdef Moments moments
    aim_at(latent, posed.weights, posed.drift)
    pairwise_moments(latent.job, &cluster, out.scale[lane], wants & WITH_RISK, latent.work, &moments)
    out.offset[lane] += moments.target
    out.unit_risk[lane] = moments.risk + posed.apart
    if wants & WITH_PREDICTIONS:
        move_predictions(solver, lane)
    return spend(latent.job, 30.0 * latent.count)


cdef int apply_bounds(Solver* solver, Py_ssize_t number, Wants wants, int skipped, Outcomes* out) except -1 nogil:
    """Amends the outcomes without bounds, but not in the lanes whose bits are `skipped`."""
    cdef const Model* model = &solver.model
    cdef Latent* latent = &solver.latent
    cdef const Limits* limits
    cdef Bound* bound
    cdef Py_ssize_t a, j, lane
    cdef double moved
    make_room(solver, model.inputs.p + model.bounded + plan_of(&solver.planner, 0, number).count)
    if solver.edition != model.edition:
        find_predictor(solver)
    cdef Posed posed = pose(solver, number, wants)
    spend(latent.job, model.bounded * (20.0 + latent.dimension))
    for lane in range(model.count):
        if skipped >> lane & 1:
            continue
        for j in range(latent.count):
            bound, moved = &latent.bounds[j], 0.0
            limits = &solver.limits[lane * model.bounded + bound.unit]
            for a in range(posed.plan.count):
                moved += at(posed.added, bound.unit, a)[0] * solver.deleted[a * model.width + lane]
            bound.lower, bound.upper, bound.width = limits.lower + moved, limits.upper + moved, limits.width
        for a in range(posed.plan.count):
            out.offset[lane] -= posed.falls[a] * solver.deleted[a * model.width + lane]
        if model.inputs.settings.joint:
            solve_joint(solver, &posed, number == 0, wants, lane, out)
        else:
            solve_pairwise(solver, &posed, wants, lane, out)
    return 0
