"""The moments of a cluster that can be had exactly: pairwise, of one or two bounds, or over one variable."""

from libc.math cimport fabs, sqrt

from condbias._kernels.bivariate cimport rectangle_moments
from condbias._kernels.bounds cimport (
    CHUNK, PairQueue, Truncations, flush_pairs, queue_pair, set_limits, truncate, truncate_mixed, truncated_mean,
    usable_upper,
)
from condbias._kernels.figures cimport reciprocal
from condbias._kernels.job cimport fill, spend
from condbias._kernels.posterior cimport Posterior, integrate, predict_bounds, target_of, unit_risk_of
from condbias._kernels.quadrature cimport REACH, Block
from condbias._kernels.sums cimport dot
from condbias._kernels.vecmath cimport at_least, at_most


# The target as a regression on two standardised units, plus a residual that their bounds leave alone.
cdef struct Pair:
    double deviation[2]
    double scale[2]  # their reciprocals
    double skew[2]   # how much of the units' difference to add to their sum, and of their sum to their difference
    double along     # 1 + their correlation
    double across    # 1 - their correlation
    double slope[2]
    double residual


cdef inline double shared(const Cluster* cluster, Py_ssize_t j, Py_ssize_t k) noexcept nogil:
    return dot(cluster.loadings + j * cluster.dimension, cluster.loadings + k * cluster.dimension, cluster.dimension)


cdef inline double deviation_of(const Cluster* cluster, Py_ssize_t j) noexcept nogil:
    return sqrt(shared(cluster, j, j) + cluster.bounds[j].errors[0] * cluster.bounds[j].errors[0])


cdef inline double with_drift(const Cluster* cluster, Py_ssize_t j) noexcept nogil:
    return dot(cluster.loadings + j * cluster.dimension, cluster.drift, cluster.dimension)


cdef int pairwise_moments(
    Job* job, Cluster* cluster, double scale, bint with_risk, double* deviation, Moments* out,
) except -1 nogil:
    """`deviation` is room for one number for each bound."""
    cdef Truncations t
    cdef PairQueue queue
    cdef Bound* bound
    cdef double tau = reciprocal(scale), covariance
    cdef Py_ssize_t i, j, k, size, first = 0
    out[0] = Moments(0.0, 0.0, dot(cluster.drift, cluster.drift, cluster.dimension))
    fill(cluster.mean, cluster.dimension, 0.0)
    while first < cluster.count:
        size = min(<Py_ssize_t>CHUNK, cluster.count - first)
        for i in range(size):
            deviation[first + i] = deviation_of(cluster, first + i)
            set_limits(&t, i, &cluster.bounds[first + i], 0.0, tau / deviation[first + i])
        truncate_mixed(&t, size)
        for i in range(size):
            j, bound = first + i, &cluster.bounds[first + i]
            bound.predicted = truncated_mean(bound, 0.0, deviation[j] * scale, t.excess[i])
            out.target += bound.weight * bound.predicted
            if with_risk:
                out.risk += bound.weight * t.variance[i] * (
                    bound.weight * deviation[j] * deviation[j] + 2.0 * with_drift(cluster, j)
                )
        first += size
    queue.count = 0
    for j in range(cluster.count if with_risk else 0):
        spend(job, (150.0 + cluster.dimension) * j)
        for k in range(j):
            covariance = shared(cluster, j, k)
            if covariance != 0.0:
                queue_pair(
                    &queue, &cluster.bounds[j], 0.0, tau / deviation[j], &cluster.bounds[k], 0.0, tau / deviation[k],
                    covariance / (deviation[j] * deviation[k]),
                    2.0 * cluster.bounds[j].weight * cluster.bounds[k].weight * deviation[j] * deviation[k], &out.risk,
                )
    flush_pairs(&queue)
    return 0


cdef inline void combine(const Cluster* cluster, const Pair* pair, Py_ssize_t i, double* both) noexcept nogil:
    """The sum and the difference of the standardised units' loadings on variable i."""
    cdef double first = cluster.loadings[i] * pair.scale[0]
    cdef double second = cluster.loadings[(cluster.count - 1) * cluster.dimension + i] * pair.scale[1]
    both[0] = (first + second) + pair.skew[0] * (first - second)
    both[1] = (first - second) + pair.skew[1] * (first + second)


cdef void square_up(const Cluster* cluster, Pair* pair, const double* own) noexcept nogil:
    """The sum and difference are uncorrelated. If one is slight, rounding has mixed in some of the other."""
    cdef double overlap = (own[0] - own[1]) * (own[0] + own[1]), sums = 0.0, differences = 0.0
    cdef double both[2]
    cdef Py_ssize_t i
    pair.skew[0] = pair.skew[1] = 0.0
    for i in range(cluster.dimension):
        combine(cluster, pair, i, both)
        overlap += both[0] * both[1]
        sums += both[0] * both[0]
        differences += both[1] * both[1]
    if differences > 3.0:
        pair.skew[0] = -overlap / differences
    elif sums > 3.0:
        pair.skew[1] = -overlap / sums


cdef void regress_on_pair(const Cluster* cluster, Pair* pair) noexcept nogil:
    """Works on the units' sum and difference, which stay accurate however nearly they are collinear."""
    cdef Py_ssize_t i, j
    cdef double own[2]
    cdef double both[2]
    cdef double with_total = 0.0, with_difference = 0.0
    pair.scale[1], own[1] = 0.0, 1.0
    for j in range(cluster.count):
        pair.deviation[j] = deviation_of(cluster, j)
        pair.scale[j] = 1.0 / pair.deviation[j]
        own[j] = cluster.bounds[j].errors[0] * pair.scale[j]
    square_up(cluster, pair, own)
    pair.along = pair.across = 0.5 * dot(own, own, 2) + 1e-30
    for i in range(cluster.dimension):
        combine(cluster, pair, i, both)
        pair.along += 0.5 * both[0] * both[0]
        pair.across += 0.5 * both[1] * both[1]
        with_total += cluster.drift[i] * both[0]
        with_difference += cluster.drift[i] * both[1]
    decorrelate(pair, with_total, with_difference, pair.slope)
    pair.residual = (pair.slope[0] * own[0]) ** 2 + (pair.slope[1] * own[1]) ** 2
    for i in range(cluster.dimension):
        pair.residual += (cluster.drift[i] - regressed(cluster, pair, i, with_total, with_difference)) ** 2
    for j in range(cluster.count):
        pair.slope[j] += cluster.bounds[j].weight * pair.deviation[j]


cdef inline void decorrelate(const Pair* pair, double total, double difference, double* solved) noexcept nogil:
    """Multiplies a vector, given by its entries' sum and difference, by the inverse correlation matrix."""
    solved[0] = 0.5 * (total / pair.along + difference / pair.across)
    solved[1] = 0.5 * (total / pair.along - difference / pair.across)


cdef inline double regressed(
    const Cluster* cluster, const Pair* pair, Py_ssize_t i, double total, double difference,
) noexcept nogil:
    """The mean of variable i, given the standardised units' sum and difference."""
    cdef double both[2]
    combine(cluster, pair, i, both)
    return 0.5 * (both[0] * (total / pair.along) + both[1] * (difference / pair.across))


cdef int one_factor_moments(
    Grid* grid, const Cluster* cluster, const Pair* pair, double tau, double* mean, Moments* out,
) except -1 nogil:
    """Two units so correlated that their covariances would cancel are one variable plus two small errors."""
    cdef Bound bounds[2]
    cdef Block block = Block(0.0, 1.0, &bounds[0], 2, -2)
    cdef Posterior posterior
    cdef double apart = at_most(pair.along, pair.across)
    cdef int j
    for j in range(2):
        bounds[j] = cluster.bounds[j]
        bounds[j].loading = pair.deviation[j] * sqrt(1.0 - apart) * (-1.0 if j and pair.along < pair.across else 1.0)
        bounds[j].errors[0], bounds[j].weight = pair.deviation[j] * sqrt(apart), pair.slope[j] / pair.deviation[j]
    grid.tau, grid.anchor, grid.detailed = tau, 0.0, True
    integrate(grid, &block, REACH, &posterior)
    predict_bounds(grid, &block)
    for j in range(2):
        mean[j] = bounds[j].predicted * tau / pair.deviation[j]
    out[0] = Moments(posterior.excess, posterior.total, posterior.total_variance)
    return 0


cdef int few_moments(Grid* grid, Cluster* cluster, double tau, Moments* out) except -1 nogil:
    """For one or two bounds. A lone bound is paired with an unbounded unit that loads on nothing."""
    cdef Truncations t
    cdef Pair pair
    cdef double pull[2]
    cdef Py_ssize_t i, j
    regress_on_pair(cluster, &pair)
    # A slight correlation with a very far bound needs all its digits, which `along` less `across` would lose.
    cdef double rho = shared(cluster, 0, 1) / pair.deviation[0] / pair.deviation[1] if cluster.count == 2 else 0.0
    cdef double covariance = 0.0
    cdef const double* slope = pair.slope
    t.mean[1], t.variance[1] = 0.0, 1.0
    for j in range(cluster.count):
        set_limits(&t, j, &cluster.bounds[j], 0.0, tau / pair.deviation[j])
        t.b[j] = usable_upper(t.a[j], t.b[j])
    if cluster.count == 1:
        truncate(&t, 1, cluster.bounds)
    elif fabs(rho) > 0.999:
        one_factor_moments(grid, cluster, &pair, tau, t.mean, out)
    else:
        rectangle_moments(
            1, t.a, t.b, t.a + 1, t.b + 1, &rho, t.mean, t.mean + 1, t.variance, t.variance + 1, &covariance,
        )
    decorrelate(&pair, t.mean[0] + t.mean[1], t.mean[0] - t.mean[1], pull)
    if not fabs(rho) > 0.999:
        out.excess = ((t.variance[0] + t.variance[1] - 2.0 * rho * covariance) / (pair.along * pair.across)
                      + dot(t.mean, pull, 2) - 2.0)
        out.target = dot(slope, t.mean, 2) / tau
        out.risk = slope[0] * slope[0] * t.variance[0] + slope[1] * (
            2.0 * slope[0] * covariance + slope[1] * t.variance[1]
        )
    out.risk = at_least(out.risk, 0.0) + pair.residual
    for j in range(cluster.count):
        cluster.bounds[j].predicted = pair.deviation[j] * t.mean[j] / tau
    for i in range(cluster.dimension):
        cluster.mean[i] = regressed(cluster, &pair, i, t.mean[0] + t.mean[1], t.mean[0] - t.mean[1]) / tau
    return spend(grid.job, 500.0)


cdef int line_moments(Grid* grid, Cluster* cluster, double tau, bint final, Moments* out) except -1 nogil:
    """For one latent variable. Only the excess is computed unless this is the `final` evaluation."""
    cdef Block block = Block(0.0, 1.0, cluster.bounds, cluster.count, -2)
    cdef Posterior posterior
    cdef Py_ssize_t j
    for j in range(cluster.count):
        cluster.bounds[j].loading = cluster.loadings[j]
    grid.tau, grid.anchor, grid.detailed = tau, 0.0, final
    integrate(grid, &block, REACH, &posterior)
    if final:
        predict_bounds(grid, &block)
    cluster.mean[0] = posterior.mean
    out[0] = Moments(
        posterior.excess, target_of(&posterior, cluster.drift[0]), unit_risk_of(&posterior, cluster.drift[0]),
    )
    return 0
