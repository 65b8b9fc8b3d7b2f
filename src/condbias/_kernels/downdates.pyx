"""Turns each deletion from a stratified model into edits of the strata that it touches."""

from libc.math cimport INFINITY, fabs

from condbias._kernels.changes cimport SUM_RISK, SUM_TARGET, Edits, change_of, reserve_changes, start_sums
from condbias._kernels.figures cimport CANCELLED
from condbias._kernels.job cimport Doubles, fill, indices
from condbias._kernels.strata cimport Members, Pending, Stratum, set_of
from condbias._kernels.sums cimport Summary, summarise


cdef void downdate_members(
    Members members, Edits edits, Doubles rss, Doubles dof, const Stratum* stratum,
) noexcept nogil:
    """Rank-one downdates: member m is edit m and change m."""
    cdef double origin = stratum.origin, shift = stratum.block.shift, information = stratum.block.information
    cdef double weight, residual
    cdef Downdate left
    cdef Py_ssize_t m
    for m in range(stratum.first, stratum[1].first):
        weight, residual = members.weight[m], (members.value[m] - origin) - shift
        left = downdate(information, weight, weight * residual, weight * residual * residual)
        edits.information[m], edits.variance[m], edits.shift[m] = information - weight, left.variance, shift - left.fall
        rss[m] -= left.drop if information - weight > CANCELLED * information else 0.0
        dof[m] -= members.exact[m] * members.kept[m]


cdef Py_ssize_t downdate_sets(
    Model* model, Changes* changes, const Stratum* stratum, const Py_ssize_t* sets,
) noexcept nogil:
    """Block downdates, one for each set that has a member here. Returns where the stratum's edits end."""
    cdef Members members = model.members
    cdef Edits edits = changes.edits
    cdef double* weights = changes.scratch[0]
    cdef double* firsts = changes.scratch[1]
    cdef double* seconds = changes.scratch[2]
    cdef double residual, information = stratum.block.information
    cdef Downdate left
    cdef Py_ssize_t m, c, e, end = stratum.first_edit
    for m in range(stratum.first, stratum[1].first):
        c = set_of(sets, members.position[m])
        if c < 0:
            continue
        e = changes.latest_edit[c]
        if e < stratum.first_edit:
            e = changes.latest_edit[c] = end
            end += 1
            edits.change[e] = c
            weights[e] = firsts[e] = seconds[e] = 0.0
        residual = (members.value[m] - stratum.origin) - stratum.block.shift
        weights[e] += members.weight[m]
        firsts[e] += members.weight[m] * residual
        seconds[e] += members.weight[m] * residual * residual
        changes.dof[c] -= members.exact[m] * members.kept[m]
    for e in range(stratum.first_edit, end):
        left = downdate(information, weights[e], firsts[e], seconds[e])
        edits.information[e], edits.variance[e] = information - weights[e], left.variance
        edits.shift[e] = stratum.block.shift - left.fall
        changes.rss[edits.change[e]] -= left.drop if edits.information[e] > CANCELLED * information else 0.0
    return end


cdef void resum(
    Model* model, Changes* changes, const Stratum* stratum, Py_ssize_t e, const Py_ssize_t* sets,
) noexcept nogil:
    """Sums a stratum again for an edit that takes nearly all its weight, where a downdate would cancel."""
    cdef Members members = model.members
    cdef Py_ssize_t m, c = change_of(&changes.edits, e), first = stratum.first, count = stratum[1].first - first
    for m in range(first, first + count):
        model.scratch[m] = 0.0 if set_of(sets, members.position[m]) == changes.slot[c] else members.weight[m]
    cdef Summary left = summarise(members.value + first, model.scratch + first, count)
    changes.edits.information[e] = left.information
    changes.edits.variance[e] = 1.0 / left.information
    changes.edits.shift[e] = (left.origin - stratum.origin) + left.shift if left.information > 0.0 else 0.0
    changes.rss[c] += left.rss - stratum.rss
    if left.information == 0.0:
        changes.dof[c] += 1.0
        changes.live[c] -= 1.0
    elif not stratum.block.information < 1e8 * left.information:
        # The shift may be so many of the remaining deviations that it has lost their digits.
        changes.doubt[c] += (left.origin - stratum.origin) ** 2 * left.information > 1e12


cdef void retarget_exact(Model* model, Changes* changes, const Stratum* stratum, const Py_ssize_t* sets) noexcept nogil:
    """Takes the deleted exact units out of the target's known part."""
    cdef Members members = model.members
    cdef Doubles target = changes.sums[SUM_TARGET]
    cdef Doubles share = changes.share
    cdef bint population = model.settings.population
    cdef double origin = stratum.origin if population else model.reference, counted
    cdef Py_ssize_t m, c, e
    if sets == NULL and not population:
        for m in range(stratum.first, stratum[1].first):
            target[m] -= members.counted[m] * (members.value[m] - origin)
            share[m] -= members.counted[m]
        return
    for m in range(stratum.first, stratum[1].first):
        counted = members.counted[m]
        if counted == 0.0:
            continue
        c = m if sets == NULL else sets[members.position[m]]
        e = m if sets == NULL else changes.latest_edit[c]
        target[c] -= counted * (members.value[m] - origin)
        if population:
            changes.edits.drift[e] += counted
            changes.sums[SUM_RISK][c] += members.target[m] * members.target[m] * members.variance[m]
        else:
            share[c] -= counted


cdef void retarget_pending(Model* model, Changes* changes, Stratum* stratum, const Py_ssize_t* sets) noexcept nogil:
    """Takes out the deleted units that are not exact, and chains each edit's bounds together."""
    cdef Edits edits = changes.edits
    cdef const Pending* unit
    cdef Py_ssize_t j, c, e
    for j in range(stratum.first_pending, stratum[1].first_pending):
        unit = &model.pending[j]
        c = unit.member if sets == NULL else sets[model.members.position[unit.member]]
        e = unit.member if sets == NULL else changes.latest_edit[c]
        if unit.bound >= 0:
            stratum.block.bounds[unit.bound].edit, stratum.block.bounds[unit.bound].next = e, edits.dropped[e]
            edits.dropped[e] = unit.bound
        if model.settings.population:
            if unit.bound >= 0:
                edits.drift[e] += unit.share
                changes.sums[SUM_RISK][c] += unit.noise
            continue
        changes.share[c] -= unit.share
        changes.sums[SUM_TARGET][c] -= unit.share * (stratum.origin - model.reference)
        if unit.bound < 0:
            edits.drift[e] -= unit.share
            changes.sums[SUM_RISK][c] -= unit.noise
            # Whether anything is left to predict in a stratum with no exact unit is too fine for a difference.
            changes.doubt[c] += edits.information[e] == 0.0


cdef inline double leaning(const Model* model, const Stratum* stratum) noexcept nogil:
    """The size of a group's part in a consensus's target."""
    return 0.0 if model.settings.population else fabs(stratum.share * (stratum.origin - model.reference))


cdef int list_deletions(Model* model, Changes* changes, const Py_ssize_t* sets, Py_ssize_t set_count) except -1 nogil:
    """Makes one change for each member, or with `sets` for each set."""
    cdef Py_ssize_t k, c, e, starved, end = 0, count = model.members.count
    cdef Stratum* stratum
    cdef double least, lean = 0.0
    reserve_changes(model, changes, count)
    cdef Py_ssize_t* dropped = changes.edits.dropped
    cdef const double* information = changes.edits.information
    changes.count = count if sets == NULL else set_count
    if sets == NULL:
        changes.slot = model.members.position
    else:
        if changes.slot == NULL:
            changes.slot, changes.latest_edit = indices(model.job, count), indices(model.job, count)
            changes.edits.change = indices(model.job, count)
        for c in range(set_count):
            changes.slot[c], changes.latest_edit[c] = c, -1
    start_sums(model, changes)
    for k in range(model.stratum_count):
        lean += leaning(model, &model.strata[k])
    for k in range(model.stratum_count):
        stratum = &model.strata[k]
        stratum.first_edit = end
        if sets == NULL:
            downdate_members(model.members, changes.edits, changes.rss, changes.dof, stratum)
            end = stratum[1].first
        else:
            end = downdate_sets(model, changes, stratum, sets)
        fill(changes.edits.drift + stratum.first_edit, end - stratum.first_edit, stratum.drift)
        least, starved = CANCELLED * stratum.block.information, 0
        for e in range(stratum.first_edit, end):
            dropped[e] = -1
            starved |= -1 if information[e] <= least else 0
        for e in range(stratum.first_edit, end if starved else 0):
            if stratum.block.information == 0.0:
                changes.edits.variance[e], changes.edits.shift[e] = INFINITY, 0.0
            elif changes.edits.information[e] <= least and changes.slot[change_of(&changes.edits, e)] >= 0:
                resum(model, changes, stratum, e, sets)
                # A gross value that is alone in its group shows in no sum of squares.
                changes.doubt[change_of(&changes.edits, e)] += leaning(model, stratum) > 0.1 * lean
        retarget_exact(model, changes, stratum, sets)
        retarget_pending(model, changes, stratum, sets)
    model.strata[model.stratum_count].first_edit = end
    least = CANCELLED * model.rss
    for c in range(changes.count):
        changes.doubt[c] += 1.0 if changes.rss[c] < least else 0.0
    return 0
