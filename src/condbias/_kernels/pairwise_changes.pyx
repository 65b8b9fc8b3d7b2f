"""One deletion among thousands barely moves a stratum's mean, its variance or sigma.

The sum of the stratum's predictions is smooth in all three, so a cubic in each gives it to about 1e-13.
"""

from libc.math cimport fabs, sqrt

from condbias._kernels.bounds cimport CHUNK, Bound
from condbias._kernels.changes cimport SUM_TARGET, Edits, change_of
from condbias._kernels.chebyshev cimport Nodes, place_nodes
from condbias._kernels.figures cimport reciprocal
from condbias._kernels.job cimport fill, spend
from condbias._kernels.pairwise cimport Views, predict_mean
from condbias._kernels.strata cimport Stratum
from condbias._kernels.sums cimport dot
from condbias._kernels.vecmath cimport at_most


cdef extern from *:
    """
    #define CONDBIAS_NEAR 0.002
    """
    # How far each may move, as a share of the scale on which the predictions change.
    const double NEAR "CONDBIAS_NEAR"


# A stratum's sum at 4 by 4 by 4 nodes, which lie in [-1, 1] times each reach about the centre.
cdef struct Surface:
    double shift_reach
    double variance_reach
    double sums[64]


cdef inline void cardinal_weights(const Nodes* nodes, double x, double* weights) noexcept nogil:
    """Lagrange's, for the nodes a, -a, b, -b."""
    cdef double outer = nodes.at[0], inner = nodes.at[2], spread = 0.5 / (outer * outer - inner * inner)
    cdef double far = (x * x - inner * inner) * spread, near = (outer * outer - x * x) * spread
    weights[0], weights[1] = far * (1.0 + x / outer), far * (1.0 - x / outer)
    weights[2], weights[3] = near * (1.0 + x / inner), near * (1.0 - x / inner)


cdef inline void set_view(Views* views, Py_ssize_t i, double shift, double variance, double scale) noexcept nogil:
    """Views are set in order. The rest of this one's four repeat it."""
    cdef Py_ssize_t lane
    for lane in range(i, i // 4 * 4 + 4):
        views.shift[lane], views.variance[lane], views.drift[lane] = shift, variance, 0.0
        views.scale[lane], views.tau[lane] = scale, reciprocal(scale)
    views.usual_variance, views.first_edited, views.stop_edited = variance, 0, i + 1


cdef int sum_views(Model* model, const Stratum* stratum, Views* views, double* sums) except -1 nogil:
    cdef Py_ssize_t i, j
    if views.count == 0:
        return 0
    fill(sums, views.count, 0.0)
    for j in range(stratum.block.count):
        predict_mean(&stratum.block.bounds[j], views)
        for i in range(views.count):
            sums[i] += stratum.block.bounds[j].weight * views.predicted[i]
    return spend(model.job, 15.0 * stratum.block.count * views.count)


cdef int build_surface(
    Model* model, const Stratum* stratum, const Nodes* nodes, double scale, Surface* surface,
) except -1 nogil:
    cdef double variance = 1.0 / stratum.block.information, sharpest = 1e300
    cdef Views views
    cdef Py_ssize_t i
    for i in range(stratum.block.count):
        sharpest = at_most(sharpest, (stratum.block.bounds[i].errors[0] / stratum.block.bounds[i].loading) ** 2)
    surface.shift_reach = NEAR * scale * sqrt(sharpest + variance)
    surface.variance_reach = NEAR * (sharpest + variance)
    views.count = 64
    for i in range(64):
        set_view(
            &views, i, stratum.block.shift + surface.shift_reach * nodes.at[i // 16],
            variance + surface.variance_reach * nodes.at[i // 4 % 4], scale * (1.0 + NEAR * nodes.at[i % 4]),
        )
    return sum_views(model, stratum, &views, surface.sums)


cdef bint read_surface(
    const Surface* surface, const Nodes* nodes, double shift, double variance, const double* by_scale, double* total,
) noexcept nogil:
    """At these moves of the mean and the variance. Returns whether they are within reach."""
    cdef double by_shift[4]
    cdef double by_variance[4]
    cdef double lanes[4]
    cdef int i, lane
    if not (fabs(shift) <= surface.shift_reach and fabs(variance) <= surface.variance_reach):
        return False
    cardinal_weights(nodes, shift / surface.shift_reach, by_shift)
    cardinal_weights(nodes, variance / surface.variance_reach, by_variance)
    fill(lanes, 4, 0.0)
    for i in range(16):
        for lane in range(4):
            lanes[lane] += by_shift[i // 4] * by_variance[i % 4] * (surface.sums[4 * i + lane] - surface.sums[lane])
    total[0] = dot(lanes, by_scale, 4) + dot(surface.sums, by_scale, 4)
    return True


cdef double dropped_total(const Stratum* stratum, const Edits* edits, Py_ssize_t e, double scale) noexcept nogil:
    cdef Py_ssize_t j = edits.dropped[e]
    cdef const Bound* bound
    cdef double total = 0.0
    cdef Views views
    views.count = 1
    set_view(&views, 0, edits.shift[e], edits.variance[e], scale)
    while j >= 0:
        bound = &stratum.block.bounds[j]
        predict_mean(bound, &views)
        total, j = total + bound.weight * views.predicted[0], bound.next
    return total


cdef int add_edits(
    Model* model, Changes* changes, const Stratum* stratum, const Nodes* nodes, double scale, const double* unedited,
) except -1 nogil:
    """Adds what each edit changes in this stratum's sum, which is `unedited` at the four scales."""
    cdef const Edits* edits = &changes.edits
    cdef double* target = changes.sums[SUM_TARGET]
    cdef bint large = stratum[1].first_edit - stratum.first_edit > 200
    cdef double by_scale[4]
    cdef double sums[CHUNK]
    cdef Py_ssize_t waiting[CHUNK]
    cdef double total, variance = 1.0 / stratum.block.information
    cdef Surface surface
    cdef Views views
    cdef Py_ssize_t i, e, c
    if large:
        build_surface(model, stratum, nodes, scale, &surface)
    views.count = 0
    for e in range(stratum.first_edit, stratum[1].first_edit):
        c = change_of(edits, e)
        changes.doubt[c] += edits.information[e] == 0.0
        if changes.doubt[c] == 0.0:
            cardinal_weights(nodes, (changes.scale[c] / scale - 1.0) / NEAR, by_scale)
            target[c] -= dot(unedited, by_scale, 4) + dropped_total(stratum, edits, e, changes.scale[c])
            if large and read_surface(
                &surface, nodes, edits.shift[e] - stratum.block.shift, edits.variance[e] - variance, by_scale, &total,
            ):
                target[c] += total
            else:
                set_view(&views, views.count, edits.shift[e], edits.variance[e], changes.scale[c])
                waiting[views.count] = c
                views.count += 1
        if views.count == CHUNK or e + 1 == stratum[1].first_edit:
            sum_views(model, stratum, &views, sums)
            for i in range(views.count):
                target[waiting[i]] += sums[i]
            views.count = 0
    return 0


cdef int add_pairwise_changes(Model* model, Changes* changes, double scale) except -1 nogil:
    """`scale` is that of the fit, and is positive. A change that moves it too far is left in doubt."""
    cdef double unedited[4]
    cdef double whole[4]
    cdef double by_scale[4]
    cdef const Stratum* stratum
    cdef Nodes nodes
    cdef Views views
    cdef Py_ssize_t i, k, c
    place_nodes(&nodes, 4, -1.0, 1.0)
    for c in range(changes.count):
        changes.doubt[c] += 0.0 if fabs(changes.scale[c] - scale) <= NEAR * scale else 1.0
    fill(whole, 4, 0.0)
    views.count = 4
    for k in range(model.stratum_count):
        stratum = &model.strata[k]
        if stratum.block.count:
            for i in range(4):
                set_view(
                    &views, i, stratum.block.shift, 1.0 / stratum.block.information,
                    scale * (1.0 + NEAR * nodes.at[i]),
                )
            sum_views(model, stratum, &views, unedited)
            add_edits(model, changes, stratum, &nodes, scale, unedited)
            for i in range(4):
                whole[i] += unedited[i]
    for c in range(changes.count):
        cardinal_weights(&nodes, (changes.scale[c] / scale - 1.0) / NEAR, by_scale)
        changes.sums[SUM_TARGET][c] += dot(whole, by_scale, 4)
    return 0
