"""A pairwise consensus, and the estimate after each single deletion, from the replicate's pattern.

Each prediction is its group's mean plus sigma times a lift. A deletion moves the limits that the lifts depend on
only a little, so one short series for each bound serves nearly all deletions.
"""

from libc.math cimport NAN
from libc.stdint cimport uint64_t

from condbias._kernels.downdates cimport Downdate
from condbias._kernels.figures cimport BIAS, DOF, ESTIMATE, SIGMA, Settings, dwarfs_sigma, sigma_of
from condbias._kernels.hazards cimport EDGE, Series, hazard, series_near, serves, sum_series
from condbias._kernels.job cimport spend
from condbias._kernels.packs cimport PACK, load, store
from condbias._kernels.pattern cimport Group, Predicted, prepare_deletions, read_pattern
from condbias._kernels.pooled cimport BLOCK, Kept, margin_of, report_pooled, without
from condbias._kernels.sums cimport Summary, merge
from condbias._kernels.vecmath cimport to_bits


cdef struct Solution:
    Summary pooled  # of all exact results; its origin is the reference
    double rss      # within the groups
    double dof
    double sigma
    double lift     # the bounds' part in l'y, beyond their groups' means
    double offset   # the estimate less the reference


# One entry for each exact result's deletion.
cdef struct Lanes:
    double residual[<int>BLOCK + 4]
    double taken[<int>BLOCK + 4]  # from l'y about the estimate, apart from the lifts
    double fall[<int>BLOCK]       # of its group's mean
    double sigma[<int>BLOCK]
    double tau[<int>BLOCK]
    double lift[<int>BLOCK]       # in units of sigma
    double limit[<int>BLOCK]      # of one bound, standardised


cdef bint has_patterns(const Model* model) noexcept nogil:
    cdef Settings settings = model.settings
    if settings.joint or settings.population or settings.additive or model.unit_count > BLOCK:
        return False
    return model.inputs.prior_mean == NULL and model.inputs.removed.data == NULL


cdef inline double mean_of(const Group* group, const Solution* solution) noexcept nogil:
    return (group.summary.origin - solution.pooled.origin) + group.summary.shift


cdef inline bint solve(Pattern* pattern, Solution* solution) noexcept nogil:
    """Returns whether sigma is positive and in scale with the results, and no bound is far from being met."""
    cdef const Model* model = pattern.model
    cdef Predicted* own
    cdef double a, lift, total = 0.0
    cdef Py_ssize_t j, k
    solution.pooled, solution.rss = Summary(0.0, 0.0, 0.0, model.settings.prior_rss), model.settings.prior_rss
    for k in range(model.stratum_count):
        merge(&solution.pooled, pattern.groups[k].summary)
        solution.rss += pattern.groups[k].summary.rss
    solution.dof = pattern.exact_count - model.stratum_count + model.settings.prior_dof
    solution.sigma, solution.lift = sigma_of(solution.rss, solution.dof, model.settings), 0.0
    if not (solution.dof > 0.0 and solution.sigma > 1e-100) or dwarfs_sigma(solution.pooled.rss, model.settings):
        return False
    cdef double tau = 1.0 / solution.sigma
    for k in range(model.stratum_count):
        total += pattern.groups[k].carried * mean_of(&pattern.groups[k], solution)
    for j in range(pattern.predicted_count):
        own, lift = &pattern.predicted[j], 0.0
        if own.side != 0.0:
            a = own.gap * own.precision * tau
            if not a <= EDGE:
                return False
            lift = own.side * own.deviation * solution.sigma * hazard(a)
        own.offset = mean_of(&pattern.groups[own.stratum], solution) + lift
        solution.lift += own.weight * lift
    solution.offset = (solution.pooled.information * solution.pooled.shift + total + solution.lift) / pattern.share
    return True


cdef int fit_patterned(Pattern* pattern, const Pool* pool, Py_ssize_t replicate) except -1 nogil:
    """Gives every figure but the risk and the predictions."""
    cdef double** columns = pool.output.columns
    cdef Solution solution
    if not (read_pattern(pattern, replicate) and solve(pattern, &solution)):
        return False
    # The spread about a pairwise consensus is that of its exact results, whatever their groups.
    cdef Kept exact = Kept(solution.pooled, pattern.exact_count, NAN)
    report_pooled(pool, &exact, 1, replicate)
    if columns[ESTIMATE] != NULL:
        columns[ESTIMATE][replicate] = solution.pooled.origin + solution.offset
    if columns[SIGMA] != NULL:
        columns[SIGMA][replicate] = solution.sigma
    if columns[DOF] != NULL:
        columns[DOF][replicate] = solution.dof
    return True


cdef inline void set_residuals(const Pattern* pattern, const Solution* solution, Lanes* lanes) noexcept nogil:
    """Each group's last pack runs on into the next group, which then overwrites it."""
    cdef const Group* group
    cdef double origin, shift, lean, carried
    cdef Py_ssize_t k, m
    for k in range(pattern.model.stratum_count):
        group = &pattern.groups[k]
        origin, shift, carried = group.summary.origin, group.summary.shift, group.carried
        lean, m = mean_of(group, solution) - solution.offset, group.first
        while m < (group[1].first if k + 1 < pattern.model.stratum_count else pattern.lanes):
            store(lanes.residual + m, (load(pattern.value + m) - origin) - shift)
            store(
                lanes.taken + m,
                load(pattern.weight + m) * (load(lanes.residual + m) + lean)
                + carried * load(pattern.gain + m) * load(lanes.residual + m),
            )
            m += PACK


cdef inline bint downdate_lanes(const Pattern* pattern, const Solution* solution, Lanes* lanes) noexcept nogil:
    """Returns whether none cancels."""
    cdef Settings settings = pattern.model.settings
    cdef double dof = solution.dof - 1.0
    cdef Summary group = Summary(0.0, 0.0, 0.0, solution.rss)
    cdef uint64_t signs = 0
    cdef Downdate left
    cdef Py_ssize_t m
    for m in range(pattern.lanes):
        group.information = pattern.information[m]
        left = without(group, 0.0, lanes.residual[m], pattern.gain[m])
        signs |= to_bits(margin_of(group, left))
        lanes.fall[m], lanes.sigma[m], lanes.lift[m] = left.fall, sigma_of(group.rss - left.drop, dof, settings), 0.0
        lanes.tau[m] = 1.0 / lanes.sigma[m]
    return dof > 0.0 and not signs >> 63


cdef void add_lifts(Lanes* lanes, Py_ssize_t count, double gap, double start, const double* effects) noexcept nogil:
    """For one bound, whose standardised limit is `start` before any deletion."""
    cdef const double* precision = effects
    cdef const double* pull = effects + count
    cdef const double* spread = effects + 2 * count
    cdef Series series = series_near(start)[0]
    cdef Py_ssize_t m, strays = 0
    cdef double a
    for m in range(count):
        lanes.limit[m] = (gap * precision[m] + lanes.fall[m] * pull[m]) * lanes.tau[m]
        strays |= 0 if serves(&series, lanes.limit[m]) else -1
    for m in range(count):
        a = lanes.limit[m]
        lanes.lift[m] += spread[m] * (sum_series(&series, a) if serves(&series, a) else 0.0)
    for m in range(count if strays else 0):
        if not serves(&series, lanes.limit[m]):
            lanes.lift[m] += spread[m] * hazard(lanes.limit[m])


cdef inline double bias_of(const Pattern* pattern, const Solution* solution, const Predicted* own) noexcept nogil:
    return own.weight * (own.offset - solution.offset) / (pattern.share - own.weight)


cdef inline bint has_wild_prediction(const Pattern* pattern, const Solution* solution) noexcept nogil:
    """Whether one moves the estimate so far that taking it away again would leave only rounding."""
    cdef double most = 1e8 * solution.sigma * solution.sigma / solution.pooled.information
    cdef bint wild = False
    cdef Py_ssize_t j
    for j in range(pattern.predicted_count):
        wild |= bias_of(pattern, solution, &pattern.predicted[j]) ** 2 > most
    return wild


cdef inline void write_column(
    const Pattern* pattern, const Solution* solution, const double* bias, bint is_bias, double* out,
) noexcept nogil:
    cdef const Predicted* own
    cdef double reference = solution.pooled.origin, offset = solution.offset, moved
    cdef Py_ssize_t j, m
    for m in range(pattern.exact_count):
        out[pattern.position[m]] = bias[m] if is_bias else reference + (offset - bias[m])
    for j in range(pattern.predicted_count):
        own = &pattern.predicted[j]
        moved = bias_of(pattern, solution, own)
        out[own.position] = moved if is_bias else reference + (offset - moved)


cdef int delete_patterned(Pattern* pattern, Output* output, Py_ssize_t replicate) except -1 nogil:
    """Gives the bias and the estimate."""
    cdef const Model* model = pattern.model
    cdef const Predicted* own
    cdef Solution solution
    cdef Lanes lanes
    cdef Py_ssize_t j, m
    if not (read_pattern(pattern, replicate) and solve(pattern, &solution) and prepare_deletions(pattern)):
        return False
    set_residuals(pattern, &solution, &lanes)
    if has_wild_prediction(pattern, &solution) or not downdate_lanes(pattern, &solution, &lanes):
        return False
    cdef const double* effects = pattern.effects
    cdef Py_ssize_t count = pattern.lanes
    cdef double tau = 1.0 / solution.sigma, lift = solution.lift
    for j in range(pattern.predicted_count):
        own = &pattern.predicted[j]
        if own.side != 0.0:
            add_lifts(&lanes, count, own.gap, own.gap * own.precision * tau, effects)
            effects += 3 * count
    for m in range(count):
        lanes.taken[m] = (lanes.taken[m] + (lift - lanes.sigma[m] * lanes.lift[m])) * pattern.normaliser[m]
    if output.columns[BIAS] != NULL:
        write_column(pattern, &solution, lanes.taken, True, output.columns[BIAS] + replicate * model.unit_count)
    if output.columns[ESTIMATE] != NULL:
        write_column(pattern, &solution, lanes.taken, False, output.columns[ESTIMATE] + replicate * model.unit_count)
    spend(model.job, 2.0 * count * pattern.bound_count)
    return True
