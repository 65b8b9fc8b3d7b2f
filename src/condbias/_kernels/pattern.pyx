"""Finds a replicate's pattern, or sees that it has the pattern of the one before."""

from libc.math cimport INFINITY, fabs, sqrt

from condbias._kernels.figures cimport CANCELLED, LARGEST, OK, all_in_range
from condbias._kernels.job cimport allocate, doubles, fill, indices, row
from condbias._kernels.pooled cimport gain_of, outweighs
from condbias._kernels.strata cimport Members, Pending, gather
from condbias._kernels.sums cimport dot, summarise


cdef int make_room(Pattern* pattern) except -1 nogil:
    cdef Model* model = pattern.model
    cdef Py_ssize_t room = model.unit_count + 8
    pattern.groups = <Group*>allocate(model.job, (model.stratum_count + 1) * sizeof(Group))
    pattern.predicted = <Predicted*>allocate(model.job, room * sizeof(Predicted))
    pattern.position, pattern.value = indices(model.job, room), doubles(model.job, room)
    pattern.variance, pattern.weight = doubles(model.job, room), doubles(model.job, room)
    pattern.gain, pattern.information = doubles(model.job, room), doubles(model.job, room)
    pattern.normaliser = doubles(model.job, room)
    # Packs are read past the last exact result.
    fill(pattern.value, room, 0.0)
    fill(pattern.weight, room, 0.0)
    fill(pattern.gain, room, 0.0)
    return 0


cdef bint list_exact(Pattern* pattern) noexcept nogil:
    """Returns whether every group has an exact result."""
    cdef const Model* model = pattern.model
    cdef Members members = model.members
    cdef Py_ssize_t k, m, count = 0
    for k in range(model.stratum_count):
        pattern.groups[k].first = count
        for m in range(model.strata[k].first, model.strata[k + 1].first):
            pattern.position[count], pattern.variance[count] = members.position[m], members.variance[m]
            count += <Py_ssize_t>members.exact[m]
        if count == pattern.groups[k].first:
            return False
    pattern.groups[model.stratum_count].first = pattern.exact_count = count
    pattern.lanes = (count + 3) // 4 * 4
    for m in range(count):
        pattern.weight[m] = 1.0 / pattern.variance[m]
    return True


cdef bint list_predicted(Pattern* pattern) noexcept nogil:
    """Returns whether every bound is a half-line."""
    cdef const Model* model = pattern.model
    cdef const Pending* unit
    cdef Predicted* own
    cdef Group* group
    cdef double information
    cdef Py_ssize_t j, k
    pattern.share, pattern.bound_count = 0.0, 0
    pattern.predicted_count = model.strata[model.stratum_count].first_pending
    for k in range(model.stratum_count):
        group = &pattern.groups[k]
        information = dot(model.members.kept, pattern.weight + group.first, group[1].first - group.first)
        group.carried = 0.0
        for j in range(model.strata[k].first_pending, model.strata[k + 1].first_pending):
            unit, own = &model.pending[j], &pattern.predicted[j]
            if unit.lower > -INFINITY and unit.upper < INFINITY:
                return False
            own.position, own.stratum = model.members.position[unit.member], k
            own.side = 1.0 if unit.lower > -INFINITY else -1.0 if unit.upper < INFINITY else 0.0
            own.variance = model.members.variance[unit.member]
            own.weight, own.deviation = 1.0 / own.variance, sqrt(own.variance + 1.0 / information)
            own.precision = 1.0 / own.deviation
            group.carried += own.weight
            pattern.bound_count += own.side != 0.0
        pattern.share += information + group.carried
    return True


cdef inline Py_ssize_t count_limits(const double* limits, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, found = 0
    for i in range(count if limits != NULL else 0):
        found += 1 if fabs(limits[i]) < INFINITY else 0
    return found


cdef bint read_replicate(Pattern* pattern, Py_ssize_t replicate) noexcept nogil:
    """Sums each group and measures each limit. Returns whether the replicate is sound and has this pattern."""
    cdef const Model* model = pattern.model
    cdef const double* value = row(model.inputs.value, replicate)
    cdef const double* lower = row(model.inputs.lower, replicate)
    cdef const double* upper = row(model.inputs.upper, replicate)
    cdef Predicted* own
    cdef Group* group
    cdef double limit
    cdef Py_ssize_t j, k, m
    for j in range(pattern.predicted_count):
        if value[pattern.predicted[j].position] == value[pattern.predicted[j].position]:
            return False
    for m in range(pattern.exact_count):
        pattern.value[m] = value[pattern.position[m]]
    if count_limits(lower, model.unit_count) + count_limits(upper, model.unit_count) != pattern.bound_count:
        return False
    if not all_in_range(pattern.value, pattern.lanes):
        return False
    for k in range(model.stratum_count):
        group, m = &pattern.groups[k], pattern.groups[k].first
        group.summary = summarise(pattern.value + m, pattern.weight + m, group[1].first - m)
    for j in range(pattern.predicted_count):
        own = &pattern.predicted[j]
        if own.side != 0.0:
            limit, group = lower[own.position] if own.side > 0.0 else upper[own.position], &pattern.groups[own.stratum]
            if not fabs(limit) < LARGEST:
                return False
            own.gap = own.side * ((limit - group.summary.origin) - group.summary.shift)
    return True


cdef int read_pattern(Pattern* pattern, Py_ssize_t replicate) except -1 nogil:
    """Returns whether the replicate is sound, has an exact result in each group, and has no two-sided bound."""
    cdef Model* model = pattern.model
    cdef const double* error = row(model.inputs.error, replicate)
    cdef Py_ssize_t culprit
    if pattern.known and error == pattern.error and read_replicate(pattern, replicate):
        return True
    if pattern.groups == NULL:
        make_room(pattern)
    pattern.known = pattern.prepared = False
    if gather(model, replicate, &culprit) != OK:
        return False
    fill(model.members.kept, model.members.count, 1.0)
    pattern.known, pattern.error = list_exact(pattern) and list_predicted(pattern), error
    fill(pattern.value + pattern.exact_count, pattern.lanes - pattern.exact_count, 0.0)
    return pattern.known and read_replicate(pattern, replicate)


cdef void set_effects(const Pattern* pattern, const Predicted* own, double* effects) noexcept nogil:
    """A bound's standardised limit is gap * precision + fall * pull, and it adds spread * hazard to l'y."""
    cdef const Group* group = &pattern.groups[own.stratum]
    cdef Doubles precision = effects
    cdef Doubles pull = effects + pattern.lanes
    cdef Doubles spread = effects + 2 * pattern.lanes
    cdef double variance = 1.0 / group.summary.information, side = own.side, weight = side * own.weight
    cdef double unedited = own.variance + variance, deviation
    cdef Py_ssize_t m
    fill(precision, pattern.lanes, own.precision)
    fill(pull, pattern.lanes, 0.0)
    fill(spread, pattern.lanes, weight * own.deviation)
    for m in range(group.first, group[1].first):
        deviation = sqrt(unedited + pattern.gain[m] * variance)
        precision[m], spread[m] = 1.0 / deviation, weight * deviation
        pull[m] = side * precision[m]


cdef int prepare_deletions(Pattern* pattern) except -1 nogil:
    """For a pattern that has just been read. Returns whether downdates serve all its deletions."""
    cdef const Group* group
    cdef double heaviest = (1.0 - CANCELLED) * pattern.share, share = pattern.share
    cdef Py_ssize_t j, k, m, faults = 0, count = pattern.exact_count, size = 3 * pattern.lanes * pattern.bound_count
    if pattern.prepared:
        return pattern.balanced
    for k in range(pattern.model.stratum_count):
        group = &pattern.groups[k]
        fill(pattern.information + group.first, group[1].first - group.first, group.summary.information)
    for m in range(count):
        pattern.gain[m] = gain_of(pattern.information[m], pattern.variance[m])
        pattern.normaliser[m] = 1.0 / (share - pattern.weight[m])
        faults |= -1 if outweighs(pattern.gain[m]) else 0
    for m in range(count, pattern.lanes):
        pattern.gain[m] = pattern.information[m] = pattern.normaliser[m] = 0.0
    for j in range(pattern.predicted_count):
        faults |= pattern.predicted[j].weight > heaviest
    pattern.prepared, pattern.balanced = True, faults == 0
    if size > pattern.capacity:
        pattern.effects, pattern.capacity = doubles(pattern.model.job, 2 * size), 2 * size
    size = 0
    for j in range(pattern.predicted_count if pattern.balanced else 0):
        if pattern.predicted[j].side != 0.0:
            set_effects(pattern, &pattern.predicted[j], pattern.effects + size)
            size += 3 * pattern.lanes
    return pattern.balanced
