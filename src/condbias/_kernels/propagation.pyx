"""Expectation propagation (Minka 2001), with the covariance kept as a square root so that it stays positive."""

from libc.math cimport INFINITY, NAN, fabs, sqrt

from condbias._kernels.bounds cimport CHUNK, Bound, Truncations, set_limits, truncate, truncate_mixed
from condbias._kernels.job cimport Doubles, fill, spend
from condbias._kernels.qr cimport cholesky, solve_transposed, solve_upper
from condbias._kernels.sums cimport dot
from condbias._kernels.vecmath cimport at_least, at_most

cdef double SETTLED = 1e-10


cdef struct Belief:
    Py_ssize_t dimension
    double* mean
    double* root       # row k is column k of a matrix S with covariance S S'
    double* projected  # S' u for the unit in hand
    double* direction  # S S' u
    double centre      # the mean and variance of u . xi
    double variance


# The sites and their units by columns, for updating them all at once.
cdef struct Crowd:
    Py_ssize_t count  # 0 if they must be updated in turn
    double* loadings
    double* prior     # the variance of u . xi before any bound
    double* own       # and of the unit's own error
    double* precision
    double* shift
    double* matrix


# The belief about u . xi without the unit's own site.
cdef struct Cavity:
    double centre
    double variance
    double deviation  # of the unit, its own error included


# The site that gives a unit the moments of its bound.
cdef struct Match:
    double precision
    double shift
    double moved  # how far the unit's marginal is from those moments
    double excess
    double mean   # of the unit


cdef inline Cavity cavity_of(double centre, double variance, Site site, double prior, double own) noexcept nogil:
    cdef double widened = 1.0 / at_least(1.0 / variance - site.precision, 1.0 / prior)
    return Cavity(centre + widened * (site.precision * centre - site.shift), widened, sqrt(widened + own))


cdef inline Match match(
    Cavity cavity, const Truncations* t, Py_ssize_t i, double centre, double variance, double prior, double own,
) noexcept nogil:
    cdef double pull = t.mean[i] / cavity.deviation, mean = cavity.centre + cavity.variance * pull
    # A stiffer site could not be divided out again.
    cdef double precision = (
        at_least(1.0 - t.variance[i], 0.0) / at_least(own + t.variance[i] * cavity.variance, 1e-9 * prior)
    )
    cdef double moved = (
        fabs(mean - centre) / (sqrt(cavity.variance) + fabs(mean))
        + fabs(1.0 / (1.0 + cavity.variance * precision) - variance / cavity.variance)
    )
    return Match(
        precision, precision * mean + pull, moved, t.stretch[i] + cavity.centre * pull,
        cavity.centre + cavity.deviation * t.mean[i],
    )


cdef inline void project(Belief* belief, const double* loading) noexcept nogil:
    cdef Py_ssize_t k, d = belief.dimension
    for k in range(d):
        belief.projected[k] = dot(belief.root + k * d, loading, d)
    belief.centre, belief.variance = dot(belief.mean, loading, d), dot(belief.projected, belief.projected, d)


cdef inline void absorb(Belief* belief, double precision, double shift, double gain) noexcept nogil:
    """Multiplies in a site for the projected unit. `gain` is 1 + precision * its variance."""
    cdef Py_ssize_t i, k, d = belief.dimension
    cdef double step = (shift - precision * belief.centre) / gain, shrink = precision / (gain + sqrt(gain)), factor
    fill(belief.direction, d, 0.0)
    for k in range(d):
        factor = belief.projected[k]
        for i in range(d):
            belief.direction[i] += factor * belief.root[k * d + i]
    for k in range(d):
        belief.mean[k] += step * belief.direction[k]
        factor = shrink * belief.projected[k]
        for i in range(d):
            belief.root[k * d + i] -= factor * belief.direction[i]


cdef double refine(
    Belief* belief, const double* loading, Bound* bound, Site* site, double tau, double offset, double damping,
    double* excess,
) noexcept nogil:
    """Matches one site to its bound's moments. Returns how far the unit's marginal moved."""
    cdef Truncations t
    project(belief, loading)
    cdef double prior = dot(loading, loading, belief.dimension), own = bound.errors[0] * bound.errors[0]
    cdef Cavity cavity = cavity_of(belief.centre, belief.variance, site[0], prior, own)
    set_limits(&t, 0, bound, (offset + cavity.centre) / tau, tau / cavity.deviation)
    truncate(&t, 1, bound)
    cdef Match matched = match(cavity, &t, 0, belief.centre, belief.variance, prior, own)
    cdef double precision = damping * (matched.precision - site.precision)
    cdef double shift = damping * (matched.shift - site.shift)
    site.precision += precision
    site.shift += shift
    absorb(belief, precision, shift, at_least(1.0 + precision * belief.variance, belief.variance / prior))
    excess[0] += matched.excess
    bound.predicted = (offset + matched.mean) / tau
    return matched.moved


cdef int restore(Job* job, Belief* belief, const Cluster* cluster, Site* sites) except -1 nogil:
    """The belief that the sites stand for."""
    cdef Py_ssize_t j, d = cluster.dimension
    cdef Site* site
    fill(belief.mean, d, 0.0)
    fill(belief.root, d * d, 0.0)
    for j in range(d):
        belief.root[j * d + j] = 1.0
    for j in range(cluster.count):
        site = &sites[cluster.bounds[j].unit]
        if site.precision > 0.0 and site.precision + fabs(site.shift) < INFINITY:
            project(belief, cluster.loadings + j * d)
            absorb(belief, site.precision, site.shift, 1.0 + site.precision * belief.variance)
            spend(job, 20.0 + 1.5 * d * d)
        else:
            site.precision = site.shift = 0.0
    return 0


cdef Crowd crowd_of(const Cluster* cluster, const Site* sites, double* work) noexcept nogil:
    """Sites may be updated at once if they are weak: no unit's own error is less than its share of the latent ones."""
    cdef Py_ssize_t j, k, d = cluster.dimension, count = cluster.count if cluster.count >= d else 0
    cdef Crowd crowd = Crowd(count, work + 4 * count, work, work + count, work + 2 * count, work + 3 * count, NULL)
    cdef Site site
    crowd.matrix = crowd.loadings + count * d
    for j in range(count):
        crowd.prior[j] = dot(cluster.loadings + j * d, cluster.loadings + j * d, d)
        crowd.own[j] = cluster.bounds[j].errors[0] ** 2
        site = sites[cluster.bounds[j].unit]
        crowd.precision[j], crowd.shift[j] = site.precision, site.shift
        crowd.count = crowd.count if crowd.prior[j] <= crowd.own[j] else 0
        for k in range(d):
            crowd.loadings[k * count + j] = cluster.loadings[j * d + k]
    return crowd


cdef bint restore_together(Belief* belief, const Crowd* crowd) noexcept nogil:
    """As `restore`, by way of the precision matrix, which weak sites leave well conditioned. The root is triangular."""
    cdef double weighted[CHUNK]
    cdef Py_ssize_t i, j, k, size, first = 0, d = belief.dimension, count = crowd.count
    fill(crowd.matrix, d * d, 0.0)
    fill(belief.root, d * d, 0.0)
    for k in range(d):
        crowd.matrix[k * d + k] = belief.root[k * d + k] = 1.0
        belief.mean[k] = dot(crowd.shift, crowd.loadings + k * count, count)
    while first < count:
        size = min(<Py_ssize_t>CHUNK, count - first)
        for k in range(d):
            for i in range(size):
                weighted[i] = crowd.precision[first + i] * crowd.loadings[k * count + first + i]
            for j in range(k, d):
                crowd.matrix[k * d + j] += dot(weighted, crowd.loadings + j * count + first, size)
        first += size
    if not cholesky(crowd.matrix, d, d) > 0.0:
        return False
    solve_transposed(crowd.matrix, d, d, belief.mean)
    solve_upper(crowd.matrix, d, d, belief.mean)
    for k in range(d):
        solve_upper(crowd.matrix, k + 1, d, belief.root + k * d)
    return True


cdef inline void combine(
    const Crowd* crowd, Py_ssize_t first, Py_ssize_t size, const double* factors, Py_ssize_t terms, Doubles out,
) noexcept nogil:
    """Some units' loadings times a vector that is zero after its first `terms`."""
    cdef Py_ssize_t i, k
    for i in range(size):
        out[i] = factors[0] * crowd.loadings[first + i]
    for k in range(1, terms):
        for i in range(size):
            out[i] += factors[k] * crowd.loadings[k * crowd.count + first + i]


cdef double refine_together(
    const Belief* belief, Crowd crowd, Bound* bounds, Py_ssize_t first, Py_ssize_t size, double tau,
    const double* moves, double tilt, Moments* out,
) noexcept nogil:
    """As `refine`, for a chunk of sites against the same belief. Each loop is short enough to vectorise."""
    cdef Truncations t
    cdef double centre[CHUNK]
    cdef double variance[CHUNK]
    cdef double part[CHUNK]
    cdef double offset[CHUNK]
    cdef double cavities[3][CHUNK]
    cdef double results[3][CHUNK]
    cdef double moved = 0.0, excess = 0.0, target = 0.0, sigma = 1.0 / tau
    cdef Site site
    cdef Cavity cavity
    cdef Match matched
    cdef Py_ssize_t i, j, k, d = belief.dimension
    combine(&crowd, first, size, belief.mean, d, centre)
    fill(variance, size, 0.0)
    for k in range(d):
        combine(&crowd, first, size, belief.root + k * d, k + 1, part)
        for i in range(size):
            variance[i] += part[i] * part[i]
    for i in range(size):
        j = first + i
        site = Site(crowd.precision[j], crowd.shift[j])
        cavity = cavity_of(centre[i], variance[i], site, crowd.prior[j], crowd.own[j])
        cavities[0][i], cavities[1][i], cavities[2][i] = cavity.centre, cavity.variance, cavity.deviation
        part[i] = tau / cavity.deviation
    for i in range(size):
        offset[i] = tilt * moves[first + i] if tilt else 0.0
        set_limits(&t, i, &bounds[first + i], (offset[i] + cavities[0][i]) * sigma, part[i])
    truncate_mixed(&t, size)
    for i in range(size):
        j, cavity = first + i, Cavity(cavities[0][i], cavities[1][i], cavities[2][i])
        matched = match(cavity, &t, i, centre[i], variance[i], crowd.prior[j], crowd.own[j])
        crowd.precision[j], crowd.shift[j] = matched.precision, matched.shift
        results[0][i], results[1][i], results[2][i] = matched.moved, matched.excess, (offset[i] + matched.mean) * sigma
    for i in range(size):
        moved, excess = at_least(moved, results[0][i]), excess + results[1][i]
        bounds[first + i].predicted = results[2][i]
        target += bounds[first + i].weight * results[2][i]
    out.excess += excess
    out.target += target
    return moved


cdef int converge_together(
    Job* job, Belief* belief, Crowd* crowd, Cluster* cluster, double tau, const double* moves, double tilt,
    Moments* out,
) except -1 nogil:
    """Returns whether the crowd's sites have settled. It gives up as soon as they are slow to."""
    cdef Py_ssize_t first, size, d = cluster.dimension
    cdef double moved = INFINITY, before, step
    cdef int sweep
    for sweep in range(40):
        if not restore_together(belief, crowd):
            break
        before, moved, out.excess, out.target, first = moved, 0.0, 0.0, 0.0, 0
        while first < crowd.count:
            size = min(<Py_ssize_t>CHUNK, crowd.count - first)
            step = refine_together(belief, crowd[0], cluster.bounds, first, size, tau, moves, tilt, out)
            moved = at_least(moved, step)
            spend(job, (20.0 + 0.3 * d * d) * size)
            first += size
        if moved < SETTLED:
            return out.excess + out.target < INFINITY and restore_together(belief, crowd)
        if sweep > 2 and not moved < 0.5 * before:
            break
    return False


cdef int converge_in_turn(
    Job* job, Belief* belief, Cluster* cluster, Site* sites, double tau, const double* moves, double tilt, Moments* out,
) except -1 nogil:
    """Returns whether the sites have settled."""
    cdef Py_ssize_t j, d = cluster.dimension
    cdef double moved = INFINITY, before
    cdef Bound* bound
    cdef int sweep
    for sweep in range(400):
        before, moved, out.excess, out.target = moved, 0.0, 0.0, 0.0
        for j in range(cluster.count):
            bound = &cluster.bounds[j]
            moved = at_least(moved, refine(
                belief, cluster.loadings + j * d, bound, &sites[bound.unit], tau, tilt * moves[j] if tilt else 0.0,
                1.0 if sweep < 40 else 0.5, &out.excess,
            ))
            out.target += bound.weight * bound.predicted
            spend(job, 60.0 + 1.5 * d * d)
        # Rounding can stall very stiff sites short of the tolerance.
        if moved < SETTLED or (sweep > 8 and before <= moved < 1e-6):
            break
    return moved < 1e-4


cdef int converge(
    Job* job, Belief* belief, Crowd* crowd, Cluster* cluster, Site* sites, double tau, const double* moves,
    double tilt, Moments* out,
) except -1 nogil:
    """Sweeps until the sites settle, with unit j's mean moved by tilt * moves[j]. Sets the excess and the target."""
    cdef Py_ssize_t j
    if crowd.count and not converge_together(job, belief, crowd, cluster, tau, moves, tilt, out):
        crowd.count = 0
        restore(job, belief, cluster, sites)
    for j in range(crowd.count):
        sites[cluster.bounds[j].unit] = Site(crowd.precision[j], crowd.shift[j])
    if not (crowd.count or converge_in_turn(job, belief, cluster, sites, tau, moves, tilt, out)):
        out.excess = out.target = NAN
    out.target += dot(cluster.drift, belief.mean, cluster.dimension) / tau
    return 0


cdef double variance_under(Belief* belief, const Cluster* cluster, const Site* sites, double* combined) noexcept nogil:
    """Of the target under these sites, or under none. `combined` is left as its loading."""
    cdef Py_ssize_t i, j, d = cluster.dimension
    cdef double own = 0.0, follow = 1.0
    cdef const Bound* bound
    for i in range(d):
        combined[i] = cluster.drift[i]
    for j in range(cluster.count):
        # Under its site a unit follows its latent part by a fraction, plus an error of its own.
        bound = &cluster.bounds[j]
        if sites != NULL:
            follow = at_most(at_least(1.0 - sites[bound.unit].precision * bound.errors[0] ** 2, 0.0), 1.0)
        own += (bound.weight * bound.errors[0]) ** 2 * follow
        for i in range(d):
            combined[i] += bound.weight * follow * cluster.loadings[j * d + i]
    if sites == NULL:
        return own + dot(combined, combined, d)
    project(belief, combined)
    return own + belief.variance


cdef int respond(
    Job* job, Belief* belief, Crowd* crowd, Cluster* cluster, Site* sites, double tau, double* work, double* risk,
) except -1 nogil:
    """The target's variance as the slope of its mean when the distribution is tilted by exp(tilt * target).

    The sites' own variance ignores the bounds' skewness, and this linear response does not.
    """
    cdef Py_ssize_t j, d = cluster.dimension
    cdef double* moves = work + d
    cdef Moments up, down
    risk[0] = variance_under(belief, cluster, sites, work)
    # A target that its bounds pin down is nearly normal, and its response would be lost in rounding.
    if not risk[0] > 1e-5 * variance_under(belief, cluster, NULL, work):
        return 0
    for j in range(cluster.count):
        moves[j] = dot(cluster.loadings + j * d, work, d) + cluster.bounds[j].weight * cluster.bounds[j].errors[0] ** 2
    cdef double tilt = 1e-3 / sqrt(risk[0])
    converge(job, belief, crowd, cluster, sites, tau, moves, tilt, &up)
    converge(job, belief, crowd, cluster, sites, tau, moves, -tilt, &down)
    risk[0] = (up.target - down.target) * tau / (2.0 * tilt) + dot(cluster.drift, work, d)
    return 0


cdef int propagate(
    Job* job, Cluster* cluster, double tau, bint with_risk, Site* sites, double* work, Moments* out,
) except -1 nogil:
    """Starts from the given sites, indexed by each bound's `unit`. `work` holds `propagation_room` numbers."""
    cdef Py_ssize_t i, d = cluster.dimension
    cdef Belief belief = Belief(d, cluster.mean, work, work + d * d, work + d * (d + 1), 0.0, 0.0)
    cdef Crowd crowd = crowd_of(cluster, sites, work + d * (d + 3) + cluster.count)
    if crowd.count == 0:
        restore(job, &belief, cluster, sites)
    converge(job, &belief, &crowd, cluster, sites, tau, NULL, 0.0, out)
    out.risk = 0.0 * out.target
    if with_risk and out.target == out.target:
        respond(job, &belief, &crowd, cluster, sites, tau, work + d * (d + 2), &out.risk)
        converge(job, &belief, &crowd, cluster, sites, tau, NULL, 0.0, out)
    for i in range(d):
        belief.mean[i] /= tau
    return 0
