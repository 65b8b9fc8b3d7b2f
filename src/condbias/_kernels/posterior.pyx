"""Integrates over a grid, for the whole data and for deletions.

Deleting exact results changes only the normal factor of the integrand, and deleting a bounded result divides
one probability out, so neither needs the other bounds to be evaluated again.
"""

from libc.math cimport NAN

from condbias._kernels.bounds cimport Bound
from condbias._kernels.job cimport spend
from condbias._kernels.packs cimport PACK, Pack, load, store, total_of, zeros
from condbias._kernels.quadrature cimport KEPT_FACTORS, Factor, bound_factor, build_grid, highest, reserve
from condbias._kernels.sums cimport dot
from condbias._kernels.vecmath cimport at_least, fast_exp, fast_log


cdef inline double shortfall(bint fine, double edge_density, double variance) noexcept nogil:
    """Positive if the density at the grid's ends, as a share of the whole, is not negligible."""
    return edge_density * edge_density * variance - (1e-16 * 1e-16 if fine else 2e-10 * 2e-10)


cdef inline bint is_too_steep(double spacing, double variance, double planned) noexcept nogil:
    """Panels are as wide as the fit's own density allows, so they cannot serve a much narrower one."""
    return (spacing == 0.0) & (variance < 0.8 * planned)


cdef void moments(Grid* grid, const Block* block, double total_at_anchor, Posterior* posterior) noexcept nogil:
    cdef Pack masses = zeros(), firsts = zeros(), stretches = zeros(), seconds = zeros(), t
    cdef double total, change, offset
    cdef double* weight = grid.weight
    cdef const double* node = grid.node
    cdef Py_ssize_t i, count = grid.count
    if count == 0:
        posterior[0] = Posterior(NAN, NAN, NAN, NAN, NAN, NAN, NAN, False)
        return
    cdef double top = highest(grid.log_density, count)
    for i in range(count):
        weight[i] = grid.rule[i] * fast_exp(grid.log_density[i] - top)
    for i in range(count // PACK):
        masses += load(weight + i * PACK)
        firsts += load(weight + i * PACK) * load(node + i * PACK)
        stretches += load(weight + i * PACK) * load(grid.stretch + i * PACK)
    cdef double mass = total_of(masses), stretch = total_of(stretches)
    change = 1.0 / mass
    cdef double mean = total_of(firsts) * change
    for i in range(count // PACK):
        t = load(node + i * PACK) - mean
        seconds += load(weight + i * PACK) * t * t
        store(weight + i * PACK, load(weight + i * PACK) * change)
    cdef double variance = total_of(seconds) * change
    offset = mean - (block.shift - grid.anchor) * grid.tau
    posterior.excess = (variance + offset * offset) * block.information - 1.0 + stretch * change
    posterior.mean = grid.anchor + mean / grid.tau
    posterior.variance = variance
    posterior.log_evidence = grid.log_scale + top + fast_log(mass)
    change = weight[0] / grid.rule[0] + weight[count - 1] / grid.rule[count - 1]
    posterior.covered = shortfall(grid.fine, change, variance) <= 0.0 and weight[0] + weight[count - 1] < 1e-6
    posterior.total = posterior.total_variance = posterior.covariance = 0.0
    if grid.detailed:
        total = dot(weight, grid.total, count)
        posterior.total = total_at_anchor + total / grid.tau
        for i in range(count):
            change = grid.total[i] - total
            posterior.total_variance += weight[i] * (grid.spread[i] + change * change)
            posterior.covariance += weight[i] * change * (grid.node[i] - mean)


cdef double total_loading(const Block* block) noexcept nogil:
    cdef double total = 0.0
    cdef const Bound* bound
    cdef Py_ssize_t j
    for j in range(block.count):
        bound = &block.bounds[j]
        if bound.edit != block.skipped:
            total += bound.weight * bound.loading
    return total


cdef int integrate(Grid* grid, const Block* block, double reach, Posterior* posterior) except -1 nogil:
    build_grid(grid, block, reach)
    grid.loading = total_loading(block) if grid.detailed else 0.0
    moments(grid, block, grid.anchor * grid.loading, posterior)
    return 0


cdef void predict_bounds(const Grid* grid, const Block* block) noexcept nogil:
    """Sets each bound's `predicted` from a grid that has been integrated."""
    cdef Factor factor
    cdef Bound* bound
    cdef double mean = dot(grid.weight, grid.node, grid.count), residual
    cdef Py_ssize_t j, first, count
    for j in range(block.count):
        bound = &block.bounds[j]
        residual, first = 0.0 if grid.count else NAN, 0
        while first < grid.count:
            count = min(<Py_ssize_t>CHUNK, grid.count - first)
            bound_factor(bound, grid.tau, grid.anchor, grid.node + first, count, True, &factor)
            residual += dot(grid.weight + first, factor.mean, count)
            first += count
        bound.predicted = bound.loading * grid.anchor + (bound.loading * mean + residual) / grid.tau


cdef inline void add_to(double* sums, Pack terms) noexcept nogil:
    store(sums, load(sums) + terms)


cdef inline void add_nodes(
    const Grid* grid, Py_ssize_t first, Py_ssize_t stop, double centre, double total_centre,
    Pack ratio, Pack growth, Pack acceleration, Py_ssize_t c, double* mass, Posteriors* sums,
) noexcept nogil:
    """Adds a run of nodes to the sums of a pack of posteriors. `ratio` reweights the first node."""
    cdef Pack masses = zeros(), firsts = zeros(), seconds = zeros(), stretches = zeros(), weights = zeros()
    cdef Pack totals = zeros(), squares = zeros(), products = zeros()
    cdef double t, total
    cdef Py_ssize_t i
    if first == 0:
        add_to(sums.uncovered + c, ratio * (grid.weight[0] / grid.rule[0]))
    for i in range(first, stop):
        t, weights = grid.node[i] - centre, ratio * grid.weight[i]
        ratio *= growth
        growth *= acceleration
        masses += weights
        firsts += weights * t
        seconds += weights * (t * t)
        stretches += weights * grid.stretch[i]
        if grid.detailed:
            total = grid.total[i] - total_centre
            totals += weights * total
            squares += weights * (grid.spread[i] + total * total)
            products += weights * (total * t)
    if stop == grid.count:
        add_to(sums.uncovered + c, weights * (1.0 / grid.rule[stop - 1]))
    add_to(mass + c, masses)
    add_to(sums.mean + c, firsts)
    add_to(sums.variance + c, seconds)
    add_to(sums.excess + c, stretches)
    add_to(sums.total + c, totals)
    add_to(sums.total_variance + c, squares)
    add_to(sums.covariance + c, products)


cdef void reweight(
    const Grid* grid, const Block* block, const Posterior* whole,
    const double* shift, const double* information, Py_ssize_t count, Posteriors* edited,
) noexcept nogil:
    """The posteriors when the block's normal factor is replaced by each of up to CHUNK others."""
    cdef Posteriors sums
    cdef double linear[CHUNK]
    cdef double quadratic[CHUNK]
    cdef double ratio[CHUNK]
    cdef double growth[CHUNK]
    cdef double acceleration[CHUNK]
    cdef double mass[CHUNK]
    cdef double tau = grid.tau, sigma = 1.0 / tau, spacing = grid.spacing, old = block.information
    cdef double centre = dot(grid.weight, grid.node, grid.count), anchor = grid.anchor, old_shift = block.shift
    cdef double total_centre = dot(grid.weight, grid.total, grid.count)
    cdef double offset = (old_shift - anchor) * tau - centre
    cdef double t, total, square, mean, scale, whole_mean = whole.mean, whole_total = whole.total
    cdef Py_ssize_t i, c, padded = (count + 3) // 4 * 4
    # The new normal factor over the old is exp(t * (linear + quadratic * t)), with t measured from the mean.
    for c in range(count):
        quadratic[c] = 0.5 * (old - information[c])
        linear[c] = (shift[c] - old_shift) * tau * information[c] - 2.0 * quadratic[c] * offset
    for c in range(count, padded):
        quadratic[c] = linear[c] = 0.0
    for c in range(padded):
        mass[c] = sums.excess[c] = sums.mean[c] = sums.variance[c] = sums.uncovered[c] = 0.0
        sums.total[c] = sums.total_variance[c] = sums.covariance[c] = 0.0
    for i in range(grid.count if spacing == 0.0 else 1):
        t = grid.node[i] - centre
        for c in range(padded):
            ratio[c] = fast_exp(t * (linear[c] + quadratic[c] * t))
        # On even nodes two products a node replace the exponential.
        for c in range(padded if i == 0 else 0):
            growth[c] = fast_exp(spacing * (linear[c] + quadratic[c] * (2.0 * t + spacing)))
            acceleration[c] = fast_exp(2.0 * quadratic[c] * spacing * spacing)
        for c in range(padded // PACK):
            add_nodes(
                grid, i, i + 1 if spacing == 0.0 else grid.count, centre, total_centre, load(ratio + c * PACK),
                load(growth + c * PACK), load(acceleration + c * PACK), c * PACK, mass, &sums,
            )
    for c in range(count):
        scale = 1.0 / mass[c]
        mean, total = sums.mean[c] * scale, sums.total[c] * scale
        square = sums.variance[c] * scale - mean * mean
        t = mean - offset - (shift[c] - old_shift) * tau
        edited.excess[c] = (square + t * t) * information[c] - 1.0 + sums.excess[c] * scale
        edited.mean[c] = whole_mean + mean * sigma
        edited.variance[c] = square
        edited.total[c] = whole_total + total * sigma
        edited.total_variance[c] = sums.total_variance[c] * scale - total * total
        edited.covariance[c] = sums.covariance[c] * scale - total * mean
        # Mass piled on one end node has no variance, so the grid's own is the least that counts.
        edited.uncovered[c] = shortfall(grid.fine, sums.uncovered[c] * scale, at_least(square, whole.variance))
        edited.uncovered[c] = 1.0 if is_too_steep(spacing, square, whole.variance) else edited.uncovered[c]


cdef int drop_bounds(
    const Grid* grid, const Block* block, const Posterior* whole, const Block* edited, Py_ssize_t first,
    Grid* scratch, Posterior* posterior,
) except -1 nogil:
    """The posterior of `edited`, which lacks the bounds that are chained from `first`."""
    cdef Factor spare
    cdef const Factor* factor
    cdef const Bound* bound
    cdef double centre = (block.shift - grid.anchor) * grid.tau, loading = grid.loading, t, weight
    cdef double quadratic = 0.5 * (block.information - edited.information)
    cdef double linear = (edited.shift - block.shift) * grid.tau * edited.information - 2.0 * quadratic * centre
    cdef Py_ssize_t i, start, count
    reserve(scratch, grid.count)
    scratch.count, scratch.tau, scratch.anchor = grid.count, grid.tau, grid.anchor
    scratch.detailed, scratch.fine, scratch.log_scale = grid.detailed, grid.fine, 0.0
    for i in range(grid.count):
        t = grid.node[i]
        scratch.node[i], scratch.rule[i], scratch.stretch[i] = t, grid.rule[i], grid.stretch[i]
        scratch.log_density[i] = grid.log_density[i] + t * (linear + quadratic * t)
    if grid.detailed:
        for i in range(grid.count):
            scratch.total[i], scratch.spread[i] = grid.total[i], grid.spread[i]
    while first >= 0:
        bound = &block.bounds[first]
        weight, start = bound.weight, 0
        loading -= weight * bound.loading
        while start < grid.count:
            count = min(<Py_ssize_t>CHUNK, grid.count - start)
            if grid.factors != NULL and grid.spacing != 0.0 and first < KEPT_FACTORS:
                factor = &grid.factors[first]
            else:
                factor = &spare
                bound_factor(bound, grid.tau, grid.anchor, grid.node + start, count, grid.detailed, &spare)
            for i in range(count):
                scratch.log_density[start + i] -= (
                    factor.exponent[i] + factor.tilt * grid.node[start + i] + fast_log(factor.mass[i])
                )
                scratch.stretch[start + i] -= factor.stretch[i]
            if grid.detailed:
                for i in range(count):
                    scratch.total[start + i] -= weight * (bound.loading * grid.node[start + i] + factor.mean[i])
                    scratch.spread[start + i] -= weight * weight * factor.variance[i]
            start += count
        spend(grid.job, 20.0 * grid.count)
        first = bound.next
    moments(scratch, edited, grid.anchor * loading, posterior)
    posterior.covered &= not is_too_steep(grid.spacing, posterior.variance, whole.variance)
    return 0
