"""Expectation propagation (Minka 2001), with the covariance kept as a square root so that it stays positive."""

from libc.math cimport INFINITY, NAN, fabs, sqrt

from condbias._kernels.bounds cimport Bound, Truncations, set_limits, truncate
from condbias._kernels.job cimport fill, spend
from condbias._kernels.sums cimport dot
from condbias._kernels.vecmath cimport at_least, at_most


cdef struct Belief:
    Py_ssize_t dimension
    double* mean
    double* root       # row k is column k of a matrix S with covariance S S'
    double* projected  # S' u for the unit in hand
    double* direction  # S S' u
    double centre      # the mean and variance of u . xi
    double variance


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
    cdef double cavity = 1.0 / at_least(1.0 / belief.variance - site.precision, 1.0 / prior)
    cdef double centre = belief.centre + cavity * (site.precision * belief.centre - site.shift)
    cdef double deviation = sqrt(cavity + own)
    set_limits(&t, 0, bound, (offset + centre) / tau, tau / deviation)
    truncate(&t, 1, bound)
    cdef double pull = t.mean[0] / deviation, mean = centre + cavity * pull
    # A stiffer site could not be divided out again.
    cdef double precision = at_least(1.0 - t.variance[0], 0.0) / at_least(own + t.variance[0] * cavity, 1e-9 * prior)
    cdef double moved = (fabs(mean - belief.centre) / (sqrt(cavity) + fabs(mean))
                         + fabs(1.0 / (1.0 + cavity * precision) - belief.variance / cavity))
    cdef double shift = damping * (precision * mean + pull - site.shift)
    precision = damping * (precision - site.precision)
    site.precision += precision
    site.shift += shift
    absorb(belief, precision, shift, at_least(1.0 + precision * belief.variance, belief.variance / prior))
    excess[0] += t.stretch[0] + centre * pull
    bound.predicted = (offset + centre + deviation * t.mean[0]) / tau
    return moved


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


cdef int converge(
    Job* job, Belief* belief, Cluster* cluster, Site* sites, double tau, const double* moves, double tilt, Moments* out,
) except -1 nogil:
    """Sweeps until the sites settle, with unit j's mean moved by tilt * moves[j]. Sets the excess and the target."""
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
        if moved < 1e-10 or (sweep > 8 and before <= moved < 1e-6):
            break
    out.target += dot(cluster.drift, belief.mean, d) / tau
    if not moved < 1e-4:
        out.excess = out.target = NAN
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
    Job* job, Belief* belief, Cluster* cluster, Site* sites, double tau, double* work, double* risk,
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
    converge(job, belief, cluster, sites, tau, moves, tilt, &up)
    converge(job, belief, cluster, sites, tau, moves, -tilt, &down)
    risk[0] = (up.target - down.target) * tau / (2.0 * tilt) + dot(cluster.drift, work, d)
    return 0


cdef int propagate(
    Job* job, Cluster* cluster, double tau, bint with_risk, Site* sites, double* work, Moments* out,
) except -1 nogil:
    """Starts from the given sites, indexed by each bound's `unit`. `work` holds d * (d + 3) + count numbers."""
    cdef Py_ssize_t i, d = cluster.dimension
    cdef Belief belief = Belief(d, cluster.mean, work, work + d * d, work + d * (d + 1), 0.0, 0.0)
    restore(job, &belief, cluster, sites)
    converge(job, &belief, cluster, sites, tau, NULL, 0.0, out)
    out.risk = 0.0 * out.target
    if with_risk and out.target == out.target:
        respond(job, &belief, cluster, sites, tau, work + d * (d + 2), &out.risk)
        converge(job, &belief, cluster, sites, tau, NULL, 0.0, out)
    for i in range(d):
        belief.mean[i] /= tau
    return 0
