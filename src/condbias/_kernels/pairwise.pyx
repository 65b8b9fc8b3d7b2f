"""Pairwise moments in a stratified model, vectorised over the changes."""

from libc.math cimport INFINITY, NAN, sqrt

from condbias._kernels.bounds cimport (
    CHUNK, Bound, PairQueue, Truncations, flush_pairs, gap_to, queue_pair, set_limits, truncate,
)
from condbias._kernels.changes cimport SUM_RISK, SUM_TARGET, change_of
from condbias._kernels.figures cimport reciprocal
from condbias._kernels.job cimport spend
from condbias._kernels.normal cimport half_line
from condbias._kernels.strata cimport Stratum
from condbias._kernels.vecmath cimport at_least, at_most


cdef void view_stratum(const Changes* changes, const Stratum* stratum, Views* views) noexcept nogil:
    cdef double shift = stratum.block.shift, variance = 1.0 / stratum.block.information, drift = stratum.drift
    cdef Py_ssize_t i, e, first = views.first
    for i in range(views.count):
        views.shift[i], views.variance[i], views.drift[i] = shift, variance, drift
    if changes.edits.change == NULL:
        for e in range(max(stratum.first_edit, first), min(stratum[1].first_edit, first + views.count)):
            views.shift[e - first], views.variance[e - first] = changes.edits.shift[e], changes.edits.variance[e]
            views.drift[e - first] = changes.edits.drift[e]
    else:
        for e in range(stratum.first_edit, stratum[1].first_edit):
            i = changes.edits.change[e] - first
            if 0 <= i < views.count:
                views.shift[i], views.variance[i] = changes.edits.shift[e], changes.edits.variance[e]
                views.drift[i] = changes.edits.drift[e]
    for i in range(views.count):
        views.variance[i] = views.variance[i] if views.variance[i] < INFINITY else NAN


cdef void predict_half_line(const Bound* bound, Views* views) noexcept nogil:
    """The common case of `predict_bound`, in one pass and without the variance."""
    cdef double sign = 1.0 if bound.upper == INFINITY else -1.0, own = bound.errors[0] * bound.errors[0]
    cdef double limit = at_least(bound.lower, -bound.upper), loading = sign * bound.loading, mean, deviation, a
    cdef Py_ssize_t i
    for i in range(views.count):
        mean = loading * views.shift[i]
        views.risk[i] = sqrt(own + loading * loading * views.variance[i])
        views.predicted[i] = at_most((limit - mean) * views.tau[i] / views.risk[i], 1e100)
    for i in range(views.count):
        mean, deviation, a = loading * views.shift[i], views.risk[i] * views.scale[i], views.predicted[i]
        views.predicted[i] = sign * (at_least(mean, limit) + deviation * half_line(a).excess)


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
        views.predicted[i] = mean + gap_to(&unit, mean) + deviation[i] * views.scale[i] * t.excess[i]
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


cdef int add_pairs(Model* model, Changes* changes, const Stratum* stratum, Views* views, PairQueue* queue) except -1 nogil:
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


cdef int add_pairwise(Model* model, Changes* changes, Wants wants) except -1 nogil:
    """Adds the bounded units to the target and risk. Each bound's `predicted` is that of the first change."""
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
                if views.first == 0:
                    bound.predicted = views.predicted[0]
                if 0 <= deleted < views.count:
                    views.predicted[deleted] = views.risk[deleted] = 0.0
                for i in range(views.count):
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
