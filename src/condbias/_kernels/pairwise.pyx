"""Pairwise moments in a stratified model, vectorised over the changes."""

from libc.math cimport INFINITY, NAN, sqrt

from condbias._kernels.bounds cimport (
    CHUNK, Bound, PairQueue, Truncations, flush_pairs, queue_pair, set_limits, truncate, truncate_mixed, truncated_mean,
)
from condbias._kernels.changes cimport SUM_RISK, SUM_TARGET, Edits, change_of
from condbias._kernels.figures cimport reciprocal
from condbias._kernels.job cimport spend
from condbias._kernels.normal cimport half_line_from, prepare_half_lines
from condbias._kernels.strata cimport Stratum
from condbias._kernels.vecmath cimport at_least, at_most


cdef inline double determined(double variance) noexcept nogil:
    return variance if variance < INFINITY else NAN


cdef void view_stratum(const Changes* changes, const Stratum* stratum, Views* views) noexcept nogil:
    cdef double shift = stratum.block.shift, variance = determined(1.0 / stratum.block.information)
    cdef double drift = stratum.drift
    cdef Edits edits = changes.edits
    cdef Py_ssize_t i, e, first = views.first
    for i in range((views.count + 3) // 4 * 4):
        views.shift[i], views.variance[i], views.drift[i] = shift, variance, drift
    views.usual_variance, views.first_edited, views.stop_edited = variance, 0, views.count
    if edits.change == NULL:
        views.first_edited = min(max(stratum.first_edit - first, 0), views.count)
        views.stop_edited = min(max(stratum[1].first_edit - first, 0), views.count)
        for i in range(views.first_edited, views.stop_edited):
            views.shift[i], views.variance[i] = edits.shift[first + i], determined(edits.variance[first + i])
            views.drift[i] = edits.drift[first + i]
    else:
        for e in range(stratum.first_edit, stratum[1].first_edit):
            i = edits.change[e] - first
            if 0 <= i < views.count:
                views.shift[i], views.variance[i] = edits.shift[e], determined(edits.variance[e])
                views.drift[i] = edits.drift[e]


cdef void predict_half_line(const Bound* bound, Views* views) noexcept nogil:
    """The common case of `predict_bound`, in one pass and without the variance."""
    cdef double sign = 1.0 if bound.upper == INFINITY else -1.0, own = bound.errors[0] * bound.errors[0]
    cdef double limit = at_least(bound.lower, -bound.upper), loading = sign * bound.loading
    cdef double a[CHUNK]
    cdef double deviation[CHUNK]
    cdef double parts[3][CHUNK]
    cdef double usual = sqrt(own + loading * loading * views.usual_variance), precision = 1.0 / usual
    cdef Py_ssize_t i, count = views.count, padded = (count + 3) // 4 * 4
    for i in range(padded):
        deviation[i], a[i] = usual, precision
    for i in range(views.first_edited // 4 * 4, (views.stop_edited + 3) // 4 * 4):
        deviation[i] = sqrt(own + loading * loading * views.variance[i])
        a[i] = 1.0 / deviation[i]
    for i in range(padded):
        a[i] = at_most((limit - loading * views.shift[i]) * views.tau[i] * a[i], 1e100)
    prepare_half_lines(padded, a, parts[0], parts[1], parts[2])
    for i in range(padded):
        views.predicted[i] = sign * (
            at_least(loading * views.shift[i], limit)
            + deviation[i] * views.scale[i] * half_line_from(a[i], parts[0][i], parts[1][i], parts[2][i]).excess
        )


cdef void predict_bound(const Bound* bound, Views* views) noexcept nogil:
    """The unit's truncated mean (3.6), and its part in the risk apart from other bounded units."""
    cdef Truncations t
    cdef double deviation[CHUNK]
    cdef Bound unit = bound[0]
    cdef double mean
    cdef Py_ssize_t i
    for i in range(views.count):
        deviation[i] = sqrt(unit.errors[0] * unit.errors[0] + unit.loading * unit.loading * views.variance[i])
        set_limits(&t, i, &unit, unit.loading * views.shift[i], views.tau[i] / deviation[i])
    truncate(&t, views.count, bound)
    for i in range(views.count):
        mean = unit.loading * views.shift[i]
        views.predicted[i] = truncated_mean(&unit, mean, deviation[i] * views.scale[i], t.excess[i])
        views.risk[i] = unit.weight * t.variance[i] * (
            unit.weight * deviation[i] * deviation[i] + 2.0 * unit.loading * views.variance[i] * views.drift[i]
        )


cdef void predict_mean(const Bound* bound, Views* views) noexcept nogil:
    if bound.width == INFINITY:
        predict_half_line(bound, views)
    else:
        predict_bound(bound, views)


cdef inline Py_ssize_t deleted_in(const Changes* changes, const Bound* bound, const Views* views) noexcept nogil:
    """Which of the views lacks this bound; out of range if none does."""
    return change_of(&changes.edits, bound.edit) - views.first if bound.edit >= 0 else -1


cdef int add_pairs(
    Model* model, Changes* changes, const Stratum* stratum, Views* views, PairQueue* queue,
) except -1 nogil:
    cdef const Bound* one
    cdef const Bound* other
    cdef double first, second, variance
    cdef Py_ssize_t i, j, k
    for j in range(stratum.block.count):
        one = &stratum.block.bounds[j]
        spend(model.job, 150.0 * j * views.count)
        for k in range(j):
            other = &stratum.block.bounds[k]
            for i in range(views.count):
                if i == deleted_in(changes, one, views) or i == deleted_in(changes, other, views):
                    continue
                variance = views.variance[i]
                first = sqrt(one.errors[0] * one.errors[0] + one.loading * one.loading * variance)
                second = sqrt(other.errors[0] * other.errors[0] + other.loading * other.loading * variance)
                queue_pair(
                    queue, one, one.loading * views.shift[i], views.tau[i] / first,
                    other, other.loading * views.shift[i], views.tau[i] / second,
                    one.loading * other.loading * variance / (first * second),
                    2.0 * one.weight * other.weight * first * second, &changes.sums[SUM_RISK][views.first + i],
                )
    return 0


cdef int predict_fit(Model* model, double scale, double* target) except -1 nogil:
    """Sets each bound's `predicted` and adds it to the target. With nothing deleted, the bounds fill the vectors."""
    cdef Truncations t
    cdef double mean[CHUNK]
    cdef double deviation[CHUNK]
    cdef const Stratum* stratum = model.strata
    cdef Bound* bound
    cdef double tau = reciprocal(scale)
    cdef Py_ssize_t i, size, first = 0
    while first < model.bound_count:
        size = min(<Py_ssize_t>CHUNK, model.bound_count - first)
        for i in range(size):
            bound = &model.bounds[first + i]
            while bound >= stratum.block.bounds + stratum.block.count:
                stratum += 1
            mean[i] = bound.loading * stratum.block.shift
            deviation[i] = sqrt(bound.errors[0] ** 2 + bound.loading ** 2 * determined(1.0 / stratum.block.information))
            set_limits(&t, i, bound, mean[i], tau / deviation[i])
        truncate_mixed(&t, size)
        for i in range(size):
            bound = &model.bounds[first + i]
            bound.predicted = truncated_mean(bound, mean[i], deviation[i] * scale, t.excess[i])
            target[0] += bound.weight * bound.predicted
        first += size
    return spend(model.job, 20.0 * model.bound_count)


cdef int add_pairwise(Model* model, Changes* changes, Wants wants) except -1 nogil:
    """Adds the bounded units to each change's target and risk, as wanted."""
    cdef Views views
    cdef PairQueue queue
    cdef Stratum* stratum
    cdef Bound* bound
    cdef double* target
    cdef double* risk
    cdef double weight
    cdef Py_ssize_t i, j, k, deleted
    queue.count = views.first = 0
    while views.first < changes.count:
        views.count = min(<Py_ssize_t>CHUNK, changes.count - views.first)
        target, risk = changes.sums[SUM_TARGET] + views.first, changes.sums[SUM_RISK] + views.first
        for i in range(views.count):
            views.scale[i] = changes.scale[views.first + i]
            views.tau[i] = reciprocal(views.scale[i])
        for i in range(views.count, (views.count + 3) // 4 * 4):
            views.scale[i] = views.tau[i] = 1.0
        for k in range(model.stratum_count):
            stratum = &model.strata[k]
            if stratum.block.count == 0:
                continue
            view_stratum(changes, stratum, &views)
            for j in range(stratum.block.count):
                bound = &stratum.block.bounds[j]
                if wants.risk:
                    predict_bound(bound, &views)
                else:
                    predict_mean(bound, &views)
                weight, deleted = bound.weight, deleted_in(changes, bound, &views)
                if 0 <= deleted < views.count:
                    views.predicted[deleted] = views.risk[deleted] = 0.0
                for i in range(views.count if wants.target else 0):
                    target[i] += weight * views.predicted[i]
                if wants.risk:
                    for i in range(views.count):
                        risk[i] += views.risk[i]
            spend(model.job, 15.0 * stratum.block.count * views.count)
            if wants.risk:
                add_pairs(model, changes, stratum, &views, &queue)
        views.first += views.count
    flush_pairs(&queue)
    return 0
