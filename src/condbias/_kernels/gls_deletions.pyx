"""Plans the deletion of each set, once for all the replicates that share a model."""

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from condbias._kernels.figures cimport CANCELLED
from condbias._kernels.gls cimport Regression
from condbias._kernels.job cimport Job, allocate, doubles, fill, indices, spend
from condbias._kernels.matrices cimport (
    FULL, LEFT_UPPER, RIGHT_UPPER, SET, add_multiple, at, cholesky, corner, invert, multiply, one_row, rescale,
    stride_for,
)
from condbias._kernels.sums cimport dot


cdef int open_sets(Sets* sets, const Inputs* inputs, const Py_ssize_t* numbers, Py_ssize_t count) except -1 nogil:
    """Lists the members of `count` sets, from each unit's number. Without numbers each unit is a set."""
    cdef Job* job = inputs.job
    cdef Py_ssize_t i, number, largest = 1, units = inputs.units if count else 0
    sets.count, sets.starts, sets.members = count, indices(job, count + 3), indices(job, units)
    memset(sets.starts, 0, (count + 3) * sizeof(Py_ssize_t))
    # Counts are held two places on, so that filling the sets moves each start into its place.
    for i in range(units):
        sets.starts[3 + (numbers[i] if numbers != NULL else i)] += 1
    for number in range(count):
        largest = max(largest, sets.starts[3 + number])
        sets.starts[3 + number] += sets.starts[2 + number]
    for i in range(units):
        number = 2 + (numbers[i] if numbers != NULL else i)
        sets.members[sets.starts[number]] = i
        sets.starts[number] += 1
    sets.block = Matrix(doubles(job, largest * stride_for(largest)), stride_for(largest), 1)
    sets.vector, sets.places = doubles(job, largest), indices(job, largest)
    return 0


cdef inline Py_ssize_t places_below(
    const Planner* planner, Py_ssize_t number, Py_ssize_t limit, Py_ssize_t* places,
) noexcept nogil:
    """Lists the places of a set's members that are below the limit, and returns how many there are."""
    cdef Py_ssize_t i, count = 0
    for i in range(planner.sets.starts[number], planner.sets.starts[number + 1]):
        places[count] = planner.model.places[planner.sets.members[i]]
        count += places[count] < limit
    return count


cdef inline double exact_precision(const Model* model, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """An entry of the inverse of the exact units' W, or 0 for any other unit."""
    cdef Py_ssize_t first = max(i, j)
    if first >= model.exact:
        return 0.0
    return dot(at(model.factor, i, first), at(model.factor, j, first), model.exact - first)


cdef inline int factorise_block(const Model* model, Matrix block, Py_ssize_t count) except -1 nogil:
    """Returns whether the members are far enough from collinear."""
    return cholesky(model.inputs.job, block, count, CANCELLED * CANCELLED, model.inputs.work) == count


cdef inline double projected(const Model* model, const Regression* fit, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """What estimating beta takes from an entry of the precision."""
    cdef double total = 0.0
    cdef Py_ssize_t c
    for c in range(model.inputs.p):
        total += at(fit.pull, c, i)[0] * at(fit.pull, c, j)[0]
    return total


cdef int factorise_members(const Model* model, const Regression* fit, Plan* plan, Matrix block) except -1 nogil:
    """Returns whether P_II keeps enough of the members' precision."""
    cdef Py_ssize_t a, b, count = plan.count
    cdef const Py_ssize_t* places = plan.places
    # A deletion that leaves no degree of freedom has no standard error to dwarf the digits that it loses.
    cdef double left, kept = 1.0, least = CANCELLED if model.exact - count > model.inputs.p else 0.125
    if count == 1:
        plan.precision = exact_precision(model, places[0], places[0])
        left = plan.precision - projected(model, fit, places[0], places[0])
        plan.root.data[0] = 1.0 / sqrt(left)
        return left >= least * plan.precision
    for a in range(count):
        fill(at(block, a, 0), count + 3, 0.0)
        fill(at(plan.root, a, 0), count + 3, 0.0)
        for b in range(a, count):
            at(block, a, b)[0] = exact_precision(model, places[a], places[b])
            at(plan.root, a, b)[0] = at(block, a, b)[0] - projected(model, fit, places[a], places[b])
        spend(model.inputs.job, 0.2 * count * (model.exact + 5 * model.inputs.p))
    if not (factorise_block(model, block, count) and factorise_block(model, plan.root, count)):
        return False
    for a in range(count):
        kept *= (at(plan.root, a, a)[0] / at(block, a, a)[0]) ** 2
    invert(model.inputs.job, plan.root, count, model.inputs.work)
    return kept >= least


cdef Plan* make_plan(Planner* planner, int which, Py_ssize_t number) except NULL nogil:
    cdef const Model* model = planner.model
    cdef const Regression* fit = &model.fits[which]
    cdef const Sets* sets = planner.sets
    cdef Job* job = model.inputs.job
    cdef Py_ssize_t a, i, n = model.exact, p = model.inputs.p, size = sets.starts[number + 1] - sets.starts[number]
    if planner.plans[which] == NULL:
        planner.plans[which] = <Plan*>allocate(job, (sets.count + 1) * sizeof(Plan))
        memset(planner.plans[which], 0, (sets.count + 1) * sizeof(Plan))
    cdef Plan* plan = &planner.plans[which][number]
    if plan.edition == 0:
        plan.root = Matrix(doubles(job, size * (stride_for(size) + 2)), stride_for(size), 1)
        plan.slope, plan.fall, plan.places = at(plan.root, size, 0), at(plan.root, size, size), indices(job, size)
    plan.edition, plan.weighed, plan.risk = model.edition, False, 0.0
    if number == 0:
        plan.variance = dot(fit.loadings, fit.loadings, p)
        plan.variance += dot(fit.loadings + p + n, fit.loadings + p + n, model.size - n)
        return plan
    plan.count = places_below(planner, number, n, plan.places)
    plan.cancelled = plan.count > 0 and not factorise_members(model, fit, plan, sets.block)
    for a in range(plan.count):
        i = plan.places[a]
        plan.slope[a] = fit.gain[i] + (model.target[i] if model.inputs.settings.population else 0.0)
    apply_root(plan.root, plan.count, plan.slope)
    for a in range(plan.count):
        plan.fall[a] = dot(at(plan.root, a, a), plan.slope + a, plan.count - a)
    plan.variance = plan_of(planner, which, 0).variance + dot(plan.slope, plan.slope, plan.count)
    return plan


cdef int invert_others(const Model* model, Shares* shares) except -1 nogil:
    cdef Job* job = model.inputs.job
    cdef double* work = model.inputs.work
    cdef Py_ssize_t i, n = model.exact, others = model.size - n, units = model.inputs.units
    if others > shares.room:
        shares.room = min(2 * others if shares.room else others, units)
        shares.ones, shares.weights = doubles(job, stride_for(units)), doubles(job, units)
        shares.loadings = doubles(job, units + 1)
        shares.inverse.data = doubles(job, units * stride_for(shares.room))
    shares.edition, shares.inverse = model.edition, Matrix(shares.inverse.data, stride_for(others), 1)
    cdef Matrix own = corner(shares.inverse, n, 0)
    for i in range(others):
        memcpy(at(own, i, 0), at(model.factor, n + i, n), (others + 3) * sizeof(double))
    invert(job, own, others, work)
    multiply(shares.inverse, corner(model.factor, 0, n), own, SET, RIGHT_UPPER, n, others, others, job)
    multiply(shares.inverse, model.factor, shares.inverse, SET, LEFT_UPPER, n, n, others, job)
    for i in range(n):
        rescale(at(shares.inverse, i, 0), -1.0, others)
    # A consensus's design is its ones.
    multiply(one_row(shares.ones), model.design, model.factor, SET, RIGHT_UPPER, 1, n, n, job)
    multiply(one_row(shares.ones + n), model.design, shares.inverse, SET, FULL, 1, model.size, others, job)
    shares.information = dot(shares.ones, shares.ones, model.size)
    return 0


cdef int whiten_ones_without(Planner* planner, Py_ssize_t number, Plan* plan, double* left) except -1 nogil:
    """Sets the information of the units that a deletion leaves, and their whitened ones after the exact units'.

    Returns how many of them are not exact.
    """
    cdef const Model* model = planner.model
    cdef const Shares* shares = &planner.shares
    cdef Matrix block = planner.sets.block
    cdef Py_ssize_t* places = planner.sets.places
    cdef double* lost = planner.sets.vector
    cdef Py_ssize_t a, b, i, n = model.exact, others = model.size - n
    cdef Py_ssize_t count = places_below(planner, number, model.size, places)
    for a in range(count):
        i = places[a]
        fill(at(block, a, 0), count + 3, 0.0)
        for b in range(a, count):
            at(block, a, b)[0] = exact_precision(model, i, places[b]) + dot(
                at(shares.inverse, i, 0), at(shares.inverse, places[b], 0), others,
            )
        lost[a] = dot(at(shares.inverse, i, 0), shares.ones + n, others)
        if i < n:
            lost[a] += dot(at(model.factor, i, i), shares.ones + i, n - i)
        spend(model.inputs.job, 0.2 * (count + 3) * model.size)
    plan.cancelled |= not factorise_block(model, block, count)
    invert(model.inputs.job, block, count, model.inputs.work)
    apply_root(block, count, lost)
    plan.information = shares.information - dot(lost, lost, count)
    plan.cancelled |= not plan.information >= CANCELLED * shares.information
    memcpy(left, shares.ones + n, others * sizeof(double))
    for a in range(count):
        add_multiple(left, at(shares.inverse, places[a], 0), -dot(at(block, a, a), lost + a, count - a), others)
    return others - (count - plan.count)


cdef int weigh(Planner* planner, Py_ssize_t number) except -1 nogil:
    """Works out a consensus's l'y after a deletion. Without bounds, the plan holds all that is needed of it."""
    cdef const Model* model = planner.model
    cdef Shares* shares = &planner.shares
    cdef Plan* plan = plan_of(planner, 0, number)
    cdef Py_ssize_t a, j, n = model.exact, bounded = model.bounded, others = model.size - n
    if plan.weighed and not bounded:
        return 0
    if shares.edition != model.edition:
        invert_others(model, shares)
    cdef double* left = shares.weights
    cdef double* added = shares.loadings + 1 + bounded
    shares.others = whiten_ones_without(planner, number, plan, left)
    rescale(left, 1.0 / plan.information if shares.others else 0.0, others)
    cdef double on_beta = dot(left, shares.ones + n, others)
    for a in range(plan.count):
        added[a] = -dot(at(shares.inverse, plan.places[a], 0), left, others)
    apply_root(plan.root, plan.count, added)
    add_multiple(added, plan.slope, on_beta, plan.count)
    shares.loadings[0] = on_beta * model.fits[0].loadings[0]
    shares.apart = dot(left + bounded, left + bounded, others - bounded)
    for j in range(bounded):
        shares.loadings[1 + j], shares.weights[j] = left[j], dot(at(shares.inverse, n + j, j), left + j, others - j)
    plan.weighed, plan.risk = True, shares.apart + dot(shares.loadings, shares.loadings, 1 + bounded + plan.count)
    return 0
