"""Solves a latent problem: splits it into independent clusters, finds sigma, and sums their moments."""

from libc.math cimport NAN
from libc.string cimport memset

from condbias._kernels.bounds cimport gap_to
from condbias._kernels.cluster cimport Moments, few_moments, line_moments, pairwise_moments
from condbias._kernels.figures cimport reciprocal, scale_of, sigma_of
from condbias._kernels.job cimport allocate, doubles, fill, indices, spend
from condbias._kernels.propagation cimport propagate, propagation_room
from condbias._kernels.roots cimport ScaleEquation, solve_scale
from condbias._kernels.sums cimport dot


cdef int open_latent(
    Latent* latent, Job* job, Settings settings, Py_ssize_t dimension, Py_ssize_t count,
) except -1 nogil:
    """Makes room for `count` bounds and forgets the last problem. The dimension never changes."""
    cdef Py_ssize_t size = max(count, 2 * latent.capacity, 1)
    latent.job, latent.grid.job, latent.settings, latent.dimension = job, job, settings, dimension
    if count > latent.capacity or latent.capacity == 0:
        latent.capacity = size
        latent.drift, latent.mean = doubles(job, dimension), doubles(job, dimension)
        latent.loadings, latent.packed = doubles(job, size * dimension), doubles(job, (size + 2) * dimension)
        latent.bounds = <Bound*>allocate(job, size * sizeof(Bound))
        latent.sorted = <Bound*>allocate(job, size * sizeof(Bound))
        latent.sites = <Site*>allocate(job, size * sizeof(Site))
        latent.clusters = <Cluster*>allocate(job, (size + dimension) * sizeof(Cluster))
        latent.links = indices(job, 3 * dimension + size)
        latent.work = doubles(job, propagation_room(dimension, size))
    memset(latent.sites, 0, count * sizeof(Site))
    latent.sigma = NAN
    return 0


cdef inline Py_ssize_t leader(Py_ssize_t* parent, Py_ssize_t k) noexcept nogil:
    while parent[k] != k:
        parent[k] = parent[parent[k]]
        k = parent[k]
    return k


cdef void find_clusters(Latent* latent, Py_ssize_t* of_variable, Py_ssize_t* of_bound) noexcept nogil:
    """Variables that share a bound share a cluster. A bound that loads on nothing has its own."""
    cdef Py_ssize_t j, k, d = latent.dimension
    cdef Py_ssize_t* parent = latent.links
    for k in range(d):
        parent[k] = k
    for j in range(latent.count):
        of_bound[j] = -1
        for k in range(d):
            if latent.loadings[j * d + k] != 0.0:
                of_bound[j] = leader(parent, k) if of_bound[j] < 0 else of_bound[j]
                parent[leader(parent, k)] = of_bound[j]
    latent.cluster_count = 0
    for k in range(d):
        if parent[k] == k:
            of_variable[k] = latent.cluster_count
            latent.cluster_count += 1
    for k in range(d):
        of_variable[k] = of_variable[leader(parent, k)]
    for j in range(latent.count):
        if of_bound[j] < 0:
            of_bound[j] = latent.cluster_count
            latent.cluster_count += 1
        else:
            of_bound[j] = of_variable[of_bound[j]]


cdef void pack_clusters(Latent* latent) noexcept nogil:
    """Copies each cluster's part of the problem together. A sorted bound's `next` is where it came from."""
    cdef Py_ssize_t c, j, k, d = latent.dimension
    cdef Py_ssize_t* of_variable = latent.links + d
    cdef Py_ssize_t* place = latent.links + 2 * d
    cdef Py_ssize_t* of_bound = latent.links + 3 * d
    cdef double* room = latent.packed
    cdef Bound* bounds = latent.sorted
    cdef Cluster* cluster
    find_clusters(latent, of_variable, of_bound)
    memset(latent.clusters, 0, latent.cluster_count * sizeof(Cluster))
    for k in range(d):
        place[k] = latent.clusters[of_variable[k]].dimension
        latent.clusters[of_variable[k]].dimension += 1
    for j in range(latent.count):
        latent.clusters[of_bound[j]].count += 1
    for c in range(latent.cluster_count):
        cluster = &latent.clusters[c]
        cluster.drift, cluster.mean, cluster.loadings = room, room + cluster.dimension, room + 2 * cluster.dimension
        room += (cluster.count + 2) * cluster.dimension
        cluster.bounds = bounds
        bounds += cluster.count
        cluster.count = 0
    for k in range(d):
        latent.clusters[of_variable[k]].drift[place[k]] = latent.drift[k]
    for j in range(latent.count):
        cluster = &latent.clusters[of_bound[j]]
        for k in range(d):
            if of_variable[k] == of_bound[j]:
                cluster.loadings[cluster.count * cluster.dimension + place[k]] = latent.loadings[j * d + k]
        cluster.bounds[cluster.count] = latent.bounds[j]
        cluster.bounds[cluster.count].next = j
        cluster.count += 1


cdef int sum_moments(Latent* latent, double scale, bint final, bint with_risk, Moments* total) except -1 nogil:
    cdef double tau = reciprocal(scale)
    cdef Cluster* cluster
    cdef Moments moments
    cdef Py_ssize_t c
    total[0] = Moments(0.0, 0.0, 0.0)
    for c in range(latent.cluster_count):
        cluster = &latent.clusters[c]
        if cluster.count == 0 or not latent.settings.joint or scale == 0.0 or scale != scale:
            pairwise_moments(latent.job, cluster, scale, with_risk, latent.work, &moments)
        elif cluster.dimension == 1 and cluster.count > 1:
            line_moments(&latent.grid, cluster, tau, final, &moments)
        elif cluster.count <= 2:
            few_moments(&latent.grid, cluster, tau, &moments)
        else:
            propagate(latent.job, cluster, tau, with_risk, latent.sites, latent.work, &moments)
        total.excess += moments.excess
        total.target += moments.target
        total.risk += moments.risk
    return 0


cdef int total_excess(void* latent, double tau, double* excess) except -1 nogil:
    cdef Moments total
    sum_moments(<Latent*>latent, 1.0 / tau, False, False, &total)
    excess[0] = total.excess
    return 0


cdef int estimate_sigma(Latent* latent, double guess) except -1 nogil:
    cdef ScaleEquation equation = ScaleEquation(total_excess, latent, latent.rss, latent.dof, latent.count)
    cdef double violation = 0.0, violated = 0.0, gap
    cdef const double* loading
    cdef Py_ssize_t j
    for j in range(latent.count):
        gap, loading = gap_to(&latent.bounds[j], 0.0), latent.loadings + j * latent.dimension
        violation += gap * gap / (latent.bounds[j].errors[0] ** 2 + dot(loading, loading, latent.dimension))
        violated += gap != 0.0
    solve_scale(&equation, violation, violated, guess, &latent.sigma)
    latent.converged = latent.sigma == latent.sigma
    return 0


cdef int solve_latent(Latent* latent, bint with_risk) except -1 nogil:
    """Starts from the sigma and sites of the last problem, unless it has been opened again since."""
    cdef Settings settings = latent.settings
    cdef double guess = latent.sigma
    cdef Moments total
    cdef Py_ssize_t k, j, d = latent.dimension
    spend(latent.job, (10.0 + 5.0 * d) * (latent.count + 10))
    latent.converged, latent.sigma = True, sigma_of(latent.rss, latent.dof, settings)
    if latent.count == 0:
        latent.scale, latent.target, latent.risk = scale_of(latent.sigma, settings), 0.0, dot(
            latent.drift, latent.drift, d,
        )
        fill(latent.mean, d, 0.0)
        return 0
    pack_clusters(latent)
    if settings.joint and settings.sigma != settings.sigma and latent.dof > 0.0:
        estimate_sigma(latent, guess)
    latent.scale = scale_of(latent.sigma, settings) if latent.converged else NAN
    sum_moments(latent, latent.scale, True, with_risk, &total)
    latent.converged &= total.excess == total.excess
    latent.target, latent.risk = total.target, total.risk
    for k in range(d):
        latent.mean[k] = latent.clusters[latent.links[d + k]].mean[latent.links[2 * d + k]]
    if settings.joint and latent.scale != latent.scale:
        fill(latent.mean, d, NAN)
    for j in range(latent.count):
        latent.bounds[latent.sorted[j].next].predicted = latent.sorted[j].predicted
    return 0
