"""One joint fit of a stratified model."""

from libc.math cimport INFINITY, NAN, ceil, exp, log, sqrt

from condbias._kernels.bounds cimport Bound, gap_to
from condbias._kernels.changes cimport SUM_COUNT
from condbias._kernels.figures cimport reciprocal, scale_of, sigma_of
from condbias._kernels.job cimport allocate, spend
from condbias._kernels.posterior cimport integrate, predict_bounds
from condbias._kernels.quadrature cimport REACH, Factor, bound_factor
from condbias._kernels.roots cimport (
    NUDGE, ScaleEquation, balance_of, find_root, inherited_variance, scale_balance, solve_scale,
)
from condbias._kernels.strata cimport Stratum
from condbias._kernels.vecmath cimport at_least, at_most


cdef int integrate_strata(JointSpace* space, double tau, bint predicting, double* excess) except -1 nogil:
    cdef Stratum* stratum
    cdef Posterior* posterior
    cdef Py_ssize_t k
    excess[0] = space.log_evidence = 0.0
    space.grid.tau = tau
    for k in range(space.model.stratum_count):
        stratum, posterior = &space.model.strata[k], &space.posteriors[k]
        if stratum.block.count:
            # A missing error's narrow component can hold the last sigma's mode long after it has ceased to matter.
            space.grid.anchor = stratum.block.shift if space.model.rugged else stratum.anchor
            integrate(&space.grid, &stratum.block, REACH, posterior)
            stratum.mean, stratum.anchor = posterior.mean, space.grid.anchor
            excess[0] += posterior.excess
            space.log_evidence += posterior.log_evidence
            if predicting:
                predict_bounds(&space.grid, &stratum.block)
    return 0


cdef int total_excess(void* space, double tau, double* excess) except -1 nogil:
    return integrate_strata(<JointSpace*>space, tau, False, excess)


cdef double rough_balance(const Model* model, double tau) noexcept nogil:
    """The equation for sigma, as if the bounded units were independent."""
    cdef double balance = model.rss * tau * tau, here = 0.0
    cdef const Stratum* stratum
    cdef Factor factor
    cdef Bound bound
    cdef Py_ssize_t j, k
    cdef int component
    for k in range(model.stratum_count):
        stratum = &model.strata[k]
        for j in range(stratum.block.count):
            bound = stratum.block.bounds[j]
            for component in range(bound.components):
                bound.errors[component] = sqrt(bound.errors[component] ** 2 + 1.0 / stratum.block.information)
            bound_factor(&bound, tau, stratum.block.shift, &here, 1, False, &factor)
            balance += factor.stretch[0]
    return balance


cdef double mixture_span(const Model* model, double dof) noexcept nogil:
    """The log of the widest ratio among a missing error's components, or 0 if they cannot make a second peak."""
    cdef double span = 0.0, bumps = 0.0, ratio
    cdef Py_ssize_t j
    for j in range(model.bound_count):
        if model.bounds[j].components > 1:
            ratio = log(model.bounds[j].errors[0] / model.bounds[j].errors[2])
            span = at_least(span, ratio)
            bumps += 1.0 if model.bounds[j].width == INFINITY else 1.0 + ratio
    # Errors within a factor of 5 blend smoothly, and a few mixtures cannot outweigh the exact results.
    return 0.0 if span < 1.6 or 2.0 * bumps < dof else span


cdef int seek_other_maxima(JointSpace* space, ScaleEquation* equation) except -1 nogil:
    """With missing errors, a bound may be explained by a wide error or by a large sigma. Takes the likelier."""
    cdef Model* model = space.model
    cdef double span = mixture_span(model, model.dof), found = -log(model.sigma)
    cdef double x, here, value, height, previous = 1.0, best = -INFINITY
    if span == 0.0:
        return 0
    cdef double margin = 1.0 + 0.2 * model.dof
    cdef double low = found - 0.5 * ceil(2.0 * span + 2.0)
    cdef double high = at_most(found + span + 1.0, 0.5 * log((model.dof + model.bound_count) / model.rss))
    here, x = rough_balance(model, exp(found)), low
    while x < high + 0.5 and not model.rugged:
        spend(model.job, 200.0 * model.bound_count)
        if x < found - 0.25:
            model.rugged = rough_balance(model, exp(x)) > here - margin
        elif x > found + 0.25:
            model.rugged = rough_balance(model, exp(x)) < here + margin
        x += 0.5
    x = low
    while model.rugged and (x < high + 0.5 or best == -INFINITY) and x < found + span + 2.0:
        scale_balance(equation, x, &value)
        if previous < 0.0 <= value:
            find_root(scale_balance, equation, x, 4.0 * (value - previous), x - 0.25, x, &here)
            height = model.dof * here - 0.5 * model.rss * exp(2.0 * here) + space.log_evidence
            if height > best:
                best, model.sigma = height, exp(-here)
        previous, x = value, x + 0.25
    return 0


cdef (double, double) violation_of(const Model* model) noexcept nogil:
    """The sum of the squared standardised gaps to the bounds that exclude their prediction, and their number."""
    cdef double violation = 0.0, violated = 0.0, gap
    cdef const Stratum* stratum
    cdef const Bound* bound
    cdef Py_ssize_t j, k
    for k in range(model.stratum_count):
        stratum = &model.strata[k]
        for j in range(stratum.block.count):
            bound = &stratum.block.bounds[j]
            gap = gap_to(bound, bound.loading * stratum.block.shift)
            violation += gap * gap / (bound.errors[0] ** 2 + bound.loading ** 2 / stratum.block.information)
            violated += gap != 0.0
    return violation, violated


cdef int estimate_sigma(JointSpace* space) except -1 nogil:
    cdef Model* model = space.model
    cdef ScaleEquation equation = ScaleEquation(total_excess, space, model.rss, model.dof, model.bound_count)
    if model.solved_sigma == model.solved_sigma:
        model.sigma = model.solved_sigma
        return 0
    violation, violated = violation_of(model)
    space.grid.detailed = False
    solve_scale(&equation, violation, violated, NAN, &model.sigma)
    if model.sigma > 0.0:
        seek_other_maxima(space, &equation)
    model.converged = model.sigma == model.sigma
    return 0


cdef int solve_joint(JointSpace* space, Model* model, Wants wants, bint predicting) except -1 nogil:
    """Sets the model's sigma and scale, and each bounded stratum's posterior."""
    cdef Stratum* stratum
    cdef bint determined = True
    cdef double excess
    cdef Py_ssize_t k
    if space.model == NULL:
        space.model, space.grid.job, space.spare.job = model, model.job, model.job
        # A given sigma does not grow with the distance between groups, which magnifies any error in their weights.
        space.grid.fine = space.spare.fine = model.settings.sigma == model.settings.sigma and model.stratum_count > 1
        space.posteriors = <Posterior*>allocate(model.job, model.stratum_count * sizeof(Posterior))
    for k in range(model.stratum_count):
        stratum = &model.strata[k]
        if stratum.block.count:
            determined &= stratum.block.information > 0.0
    model.sigma = sigma_of(model.rss, model.dof, model.settings)
    if model.settings.sigma != model.settings.sigma and model.dof > 0.0:
        if determined:
            estimate_sigma(space)
        else:
            model.sigma = NAN
    model.scale = scale_of(model.sigma, model.settings)
    if determined and model.converged and model.scale == model.scale:
        space.grid.detailed = wants.target or wants.risk
        integrate_strata(space, reciprocal(model.scale), predicting, &excess)
        model.converged = excess == excess
        return 0
    for k in range(model.stratum_count):
        space.posteriors[k] = Posterior(NAN, NAN, NAN, NAN, NAN, NAN, NAN, False)
        model.strata[k].mean = NAN if model.strata[k].block.count else model.strata[k].mean
    for k in range(model.bound_count):
        model.bounds[k].predicted = NAN
    return 0


cdef bint peaks_near_one(const Model* model) noexcept nogil:
    """Whether one group gives sigma a single peak, and below about 10: integrals far below the peak are slow."""
    cdef Py_ssize_t j
    for j in range(model.bound_count):
        if model.bounds[j].components > 1:
            return False
    if not (model.bound_count > 0 and model.dof >= 1.0 and model.strata[0].block.information > 0.0):
        return False
    return model.rss + violation_of(model)[0] < 100.0 * (model.dof + model.bound_count)


cdef double balance_at_one(const JointSpace* space) noexcept nogil:
    """The equation for sigma, for one group that has just been solved at sigma = 1."""
    return balance_of(space.model.rss + space.posteriors[0].excess, space.model.dof, space.model.bound_count)


cdef double centre_of(const JointSpace* space, double* information, double* excess) noexcept nogil:
    """The consensus less the model's reference, from the strata as they were last integrated."""
    cdef const Stratum* stratum
    cdef double first = 0.0, own
    cdef Py_ssize_t k
    information[0] = excess[0] = 0.0
    for k in range(space.model.stratum_count):
        stratum = &space.model.strata[k]
        own = 1.0 / space.posteriors[k].variance if stratum.block.count else stratum.block.information
        excess[0] += space.posteriors[k].excess if stratum.block.count else 0.0
        information[0] += own
        first += own * ((stratum.origin - space.model.reference) + stratum.mean)
    return first / information[0]


cdef int find_added_scatter(JointSpace* space, double* added) except -1 nogil:
    """Under censoring the consensus moves with sigma, so it inherits some of sigma's variance. Spoils the solution."""
    cdef Model* model = space.model
    cdef double tau = reciprocal(model.scale), information, excess, moved_information, moved_excess
    cdef double centre = centre_of(space, &information, &excess)
    space.grid.detailed = False
    integrate_strata(space, tau * exp(NUDGE), False, &moved_excess)
    cdef double moved = centre_of(space, &moved_information, &moved_excess) - centre
    added[0] = information * inherited_variance(model.rss, model.dof, model.sigma, tau, moved, moved_excess - excess)
    return 0


cdef void add_joint(const JointSpace* space, Changes* changes) noexcept nogil:
    """Adds the solved strata to the sums of the fit itself."""
    cdef const Stratum* stratum
    cdef double terms[SUM_COUNT]
    cdef Py_ssize_t k
    cdef int kind
    for k in range(space.model.stratum_count):
        stratum = &space.model.strata[k]
        if stratum.block.count:
            terms_of(&space.posteriors[k], stratum.origin - space.model.reference, stratum.drift, terms)
            for kind in range(<int>SUM_EXCESS):
                changes.sums[kind][0] += terms[kind]
    changes.sigma[0], changes.scale[0] = space.model.sigma, space.model.scale
