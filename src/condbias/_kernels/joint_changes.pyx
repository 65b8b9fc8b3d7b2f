"""Solves all deletions together, at a few shared values of sigma.

At each value one grid for each stratum serves every deletion. The sums are smooth in tau = 1/sigma, so each
deletion's own sigma, and its sums there, follow by interpolation. What cannot be vouched for is marked in doubt.
"""

from libc.math cimport INFINITY, NAN, fabs, sqrt

from condbias._kernels.bounds cimport CHUNK
from condbias._kernels.changes cimport (
    SUM_COUNT, SUM_EXCESS, SUM_FIRST, SUM_INFORMATION, SUM_RISK, SUM_SECOND, SUM_TARGET, Edits, change_of,
)
from condbias._kernels.chebyshev cimport (
    Nodes, divide_differences, error_factor, interpolate, nodes_needed, place_nodes,
)
from condbias._kernels.figures cimport floor_of, reciprocal
from condbias._kernels.job cimport allocate, doubles, fill, spend
from condbias._kernels.joint cimport mixture_span, terms_of
from condbias._kernels.posterior cimport Posterior, Posteriors, drop_bounds, integrate, reweight
from condbias._kernels.quadrature cimport KEPT_FACTORS, REACH, Block, Factor
from condbias._kernels.strata cimport Model, Stratum
from condbias._kernels.vecmath cimport at_least, at_most


cdef struct Terms:
    double rows[<int>SUM_COUNT][<int>CHUNK]


cdef double reach_for(const Stratum* stratum, const Edits* edits, double tau) noexcept nogil:
    """How many deviations the grid needs to serve the edits, leaving aside any that move it too far."""
    cdef double reach = REACH + 0.6, needed, root = sqrt(stratum.block.information)
    cdef Py_ssize_t e
    for e in range(stratum.first_edit, stratum[1].first_edit):
        needed = root * (fabs(edits.shift[e] - stratum.block.shift) * tau + REACH * sqrt(edits.variance[e]))
        reach = needed if reach < needed < 14.0 else reach
    return reach


cdef Py_ssize_t bounds_left(const Stratum* stratum, Py_ssize_t dropped) noexcept nogil:
    cdef Py_ssize_t count = stratum.block.count
    while dropped >= 0:
        count, dropped = count - 1, stratum.block.bounds[dropped].next
    return count


cdef inline bint is_near(const Stratum* stratum, const Edits* edits, Py_ssize_t e) noexcept nogil:
    """Missing errors can make a spike on the fit's grid, while a far vaguer mean leaves most of its mass outside."""
    return edits.information[e] > 0.01 * stratum.block.information


cdef int edit_terms(
    JointSpace* space, const Stratum* stratum, const Posterior* whole, const Edits* edits, Py_ssize_t e, double* terms,
) except -1 nogil:
    """For an edit that reweighting alone does not serve."""
    cdef Block edited = Block(edits.shift[e], edits.information[e], stratum.block.bounds, stratum.block.count, e)
    cdef Posterior posterior
    posterior.covered = False
    if edits.information[e] == 0.0:
        fill(terms, SUM_COUNT, NAN if bounds_left(stratum, edits.dropped[e]) else 0.0)
        if edits.drift[e] != 0.0:
            terms[SUM_TARGET] = terms[SUM_RISK] = NAN
        return 0
    if edits.dropped[e] >= 0 and is_near(stratum, edits, e):
        drop_bounds(&space.grid, &stratum.block, whole, &edited, edits.dropped[e], &space.spare, &posterior)
    if not posterior.covered:
        space.spare.tau, space.spare.anchor, space.spare.detailed = space.grid.tau, edited.shift, space.grid.detailed
        integrate(&space.spare, &edited, REACH, &posterior)
    terms_of(&posterior, stratum.origin - space.model.reference, edits.drift[e], terms)
    return 0


cdef void edited_terms(
    const Posteriors* edited, double offset, const double* drift, Py_ssize_t count, Terms* terms,
) noexcept nogil:
    cdef Posterior posterior
    cdef double own[SUM_COUNT]
    cdef Py_ssize_t i
    cdef int kind
    for i in range(count):
        posterior.excess, posterior.mean, posterior.variance = edited.excess[i], edited.mean[i], edited.variance[i]
        posterior.total, posterior.total_variance = edited.total[i], edited.total_variance[i]
        posterior.covariance = edited.covariance[i]
        terms_of(&posterior, offset, drift[i], own)
        for kind in range(<int>SUM_COUNT):
            terms.rows[kind][i] = own[kind]


cdef int sum_at(JointSpace* space, Changes* changes, double tau, double* sums) except -1 nogil:
    """Writes the bounded strata's part of sum s for change c at sums[s * changes.count + c]."""
    cdef Model* model = space.model
    cdef Edits* edits = &changes.edits
    cdef const Stratum* stratum
    cdef Posterior unedited
    cdef Terms terms
    cdef double* row
    cdef double term
    cdef Posteriors edited
    cdef double whole[SUM_COUNT]
    cdef double old[SUM_COUNT]
    cdef double new[SUM_COUNT]
    cdef Py_ssize_t k, i, e, c, first, size, count = changes.count
    cdef int kind
    fill(sums, SUM_COUNT * count, 0.0)
    fill(whole, SUM_COUNT, 0.0)
    fill(new, SUM_COUNT, 0.0)
    for k in range(model.stratum_count):
        stratum = &model.strata[k]
        if stratum.block.count == 0:
            continue
        space.grid.tau, space.grid.anchor = tau, stratum.anchor
        integrate(&space.grid, &stratum.block, reach_for(stratum, edits, tau), &unedited)
        if space.grid.count == 0:
            fill(changes.doubt, count, 1.0)
            return 0
        terms_of(&unedited, stratum.origin - model.reference, stratum.drift, old)
        for kind in range(<int>SUM_COUNT):
            whole[kind] += old[kind]
        first = stratum.first_edit
        while first < stratum[1].first_edit:
            size = min(<Py_ssize_t>CHUNK, stratum[1].first_edit - first)
            reweight(
                &space.grid, &stratum.block, &unedited, edits.shift + first, edits.information + first, size,
                &edited,
            )
            spend(model.job, 3.0 * size * space.grid.count)
            edited_terms(&edited, stratum.origin - model.reference, edits.drift + first, size, &terms)
            for i in range(size):
                e = first + i
                if edits.dropped[e] >= 0 or not (edited.uncovered[i] <= 0.0 and is_near(stratum, edits, e)):
                    if changes.doubt[change_of(edits, e)] == 0.0:
                        edit_terms(space, stratum, &unedited, edits, e, new)
                    for kind in range(<int>SUM_COUNT):
                        terms.rows[kind][i] = new[kind]
            for kind in range(<int>SUM_COUNT):
                row, term = sums + kind * count, old[kind]
                if edits.change == NULL:
                    for i in range(size):
                        row[first + i] += terms.rows[kind][i] - term
                else:
                    for i in range(size):
                        row[edits.change[first + i]] += terms.rows[kind][i] - term
            first += size
    for kind in range(<int>SUM_COUNT):
        for c in range(count):
            sums[kind * count + c] += whole[kind]
    return 0


cdef void span_roots(Changes* changes, double tau, const double* excess, double* low, double* high) noexcept nogil:
    """The range of new tau / tau - 1 over the changes. Those that move sigma too far are left in doubt."""
    cdef double rss, dof, root, step
    cdef Py_ssize_t c
    low[0], high[0] = -1e-6, 1e-6
    for c in range(changes.count):
        if excess[c] != excess[c] or changes.slot[c] < 0:
            continue
        # The likelihood is concave in tau, so treating the excess as proportional to tau overshoots the root.
        rss, dof = changes.rss[c] * tau * tau, changes.dof[c]
        root = sqrt(excess[c] * excess[c] + 4.0 * rss * dof)
        step = 1.05 * (2.0 * dof / (excess[c] + root) - 1.0)
        if not (-0.25 < step < 0.35 and dof > 0.0):
            changes.doubt[c] = 1.0
        if changes.doubt[c] == 0.0:
            low[0], high[0] = at_most(low[0], step), at_least(high[0], step)


cdef void solve_roots(
    Changes* changes, const Nodes* nodes, double tau, const double* table, double* step,
) noexcept nogil:
    """Newton's method on each change's equation for sigma."""
    cdef Py_ssize_t c, count = changes.count
    cdef double* excess = changes.scratch[1]
    cdef double* slope = changes.scratch[2]
    cdef double rss, low = nodes.low, high = nodes.high
    fill(step, count, 0.0)
    for _ in range(3 if high - low < 0.02 else 6):
        interpolate(nodes, table + SUM_EXCESS * count, SUM_COUNT * count, count, step, excess, slope)
        for c in range(count):
            rss = changes.rss[c] * tau * tau * (1.0 + step[c])
            slope[c] += 2.0 * rss
            excess[c] = (rss * (1.0 + step[c]) - changes.dof[c] + excess[c]) / slope[c]
            step[c] = at_least(at_most(step[c] - excess[c], high), low)
    for c in range(count):
        changes.doubt[c] += 1.0 if fabs(excess[c]) > (1e-7 if low < step[c] < high else 1e-11) else 0.0
        # Only missing errors can flatten the likelihood this much, and then it may have another peak.
        changes.doubt[c] += 1.0 if slope[c] * (1.0 + step[c]) < 0.7 * changes.dof[c] else 0.0


cdef Py_ssize_t mark_rough(
    const Model* model, const Changes* changes, const Nodes* nodes, const double* table, Wants wants,
    const Baseline* whole, double* rough,
) noexcept nogil:
    """Marks the changes whose sums the nodes do not resolve, and counts them."""
    cdef Py_ssize_t c, count = changes.count, marked = 0
    cdef const double* last = table + (nodes.count - 1) * SUM_COUNT * count
    cdef double tolerance[SUM_COUNT]
    cdef double limit
    cdef int kind
    fill(tolerance, SUM_COUNT, INFINITY)
    tolerance[SUM_EXCESS] = model.dof
    if wants.spread:
        tolerance[SUM_INFORMATION] = whole.information
        tolerance[SUM_FIRST] = sqrt(whole.information) * model.scale
        tolerance[SUM_SECOND] = whole.chi2
    if wants.risk:
        tolerance[SUM_RISK] = whole.risk
    if wants.target:
        tolerance[SUM_TARGET] = sqrt(whole.risk) * model.scale
    fill(rough, count, 0.0)
    for kind in range(<int>SUM_COUNT):
        limit = 5e-9 * tolerance[kind] / error_factor(nodes)
        for c in range(count):
            rough[c] += 1.0 if fabs(last[kind * count + c]) > limit else 0.0
    for c in range(count):
        marked += rough[c] != 0.0 and changes.doubt[c] == 0.0
    return marked


cdef double* table_for(JointSpace* space, Py_ssize_t size) except NULL nogil:
    if size > space.table_size:
        space.table, space.table_size = doubles(space.model.job, size), size
    return space.table


cdef inline bint is_wanted(int kind, Wants wants) noexcept nogil:
    return wants.risk if kind == SUM_RISK else kind == SUM_TARGET or wants.spread


cdef int add_joint_changes(JointSpace* space, Changes* changes, Wants wants, const Baseline* whole) except -1 nogil:
    """The model must be solved, and `changes` must have their sigma and scale from the exact units."""
    cdef Model* model = space.model
    cdef Py_ssize_t c, count = changes.count, stride = SUM_COUNT * count
    cdef double tau = reciprocal(model.sigma), floor = floor_of(model.settings), low, high
    cdef double* step = changes.scratch[0]
    cdef double* value = changes.scratch[1]
    cdef double* table = table_for(space, stride)
    cdef double* fixed = table
    cdef Nodes nodes
    cdef int kind, k, size
    if space.grid.factors == NULL:
        size = min(<Py_ssize_t>KEPT_FACTORS, model.members.count)
        space.grid.factors = <Factor*>allocate(model.job, size * sizeof(Factor))
    if model.settings.sigma == model.settings.sigma:
        space.grid.detailed = wants.target or wants.risk
        sum_at(space, changes, tau, table)
        for kind in range(<int>SUM_EXCESS):
            for c in range(count if is_wanted(kind, wants) else 0):
                changes.sums[kind][c] += table[kind * count + c]
        return 0
    if model.rugged or not model.sigma > 0.0:
        fill(changes.doubt, count, 1.0)
        return 0

    if mixture_span(model, model.dof - 1.0) > 0.0:
        # The fit has one peak, but a deletion may uncover another where the exact units hold sigma loosely.
        for c in range(count):
            changes.doubt[c] += changes.rss[c] < 0.7 * model.rss or changes.dof[c] < at_least(0.8 * model.dof, 16.0)
    space.grid.detailed = False
    sum_at(space, changes, tau, table)
    span_roots(changes, tau, table + SUM_EXCESS * count, &low, &high)
    space.grid.detailed = wants.target or wants.risk
    size = nodes_needed(low, high)
    for size in range(size, size + 5, 4):
        place_nodes(&nodes, size, low, high)
        table = table_for(space, (size + 1) * stride)
        for k in range(size):
            sum_at(space, changes, tau * (1.0 + nodes.at[k]), table + k * stride)
        divide_differences(&nodes, table, stride, stride)
        if mark_rough(model, changes, &nodes, table, wants, whole, value) <= 3:
            break
    for c in range(count):
        changes.doubt[c] += value[c]
    solve_roots(changes, &nodes, tau, table, step)
    for c in range(count):
        changes.sigma[c] = 1.0 / (tau * (1.0 + step[c]))
        changes.scale[c] = at_least(changes.sigma[c], floor)
    fixed = table + nodes.count * stride
    if floor * tau * (1.0 + high) >= 1.0:
        sum_at(space, changes, 1.0, fixed)
    else:
        floor = 0.0
    for kind in range(<int>SUM_EXCESS):
        if is_wanted(kind, wants):
            interpolate(&nodes, table + kind * count, stride, count, step, value, changes.scratch[2])
            for c in range(count):
                changes.sums[kind][c] += fixed[kind * count + c] if changes.sigma[c] < floor else value[c]
    return 0
