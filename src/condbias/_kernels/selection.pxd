# Order statistics in linear time, by passes that have no branch to mispredict.

from libc.math cimport sqrt

cdef enum:
    SAMPLE = 1024


# The `rank` smallest keys are those up to `key`, but for `surplus` of those that equal it.
cdef struct Cut:
    double key
    Py_ssize_t surplus


cdef inline double any_of(const double* keys, Py_ssize_t count, unsigned long long* state) noexcept nogil:
    """A scrambled choice keeps patterned input linear. No result depends on it."""
    state[0] = state[0] * <unsigned long long>6364136223846793005ULL + 1
    return keys[<Py_ssize_t>((state[0] >> 11) * (1.0 / 9007199254740992.0) * (count - 0.5))]


cdef inline Py_ssize_t keep_side(
    const double* keys, Py_ssize_t count, double pivot, double side, double* out,
) noexcept nogil:
    """Copies the keys above the pivot (side 1) or below it (-1). `out` may be `keys`."""
    cdef Py_ssize_t i, found = 0
    cdef double key
    for i in range(count):
        key = keys[i]
        out[found] = key
        found += side * key > side * pivot
    return found


cdef inline double pivot_near(
    const double* keys, Py_ssize_t count, Py_ssize_t rank, unsigned long long* state,
) noexcept nogil:
    """A key that probably leaves the rank just inside the shorter side."""
    cdef double sample[SAMPLE]
    cdef double expected = <double>rank / count * SAMPLE, margin, first, second, third
    cdef Py_ssize_t i
    if count < 8 * SAMPLE:
        first, second = any_of(keys, count, state), any_of(keys, count, state)
        third = any_of(keys, count, state)
        if 4 * rank < count:
            return min(first, second, third)
        if 4 * rank > 3 * count:
            return max(first, second, third)
        return max(min(first, second), min(max(first, second), third))
    for i in range(<Py_ssize_t>SAMPLE):
        sample[i] = any_of(keys, count, state)
    margin = 2.0 + 2.5 * sqrt(expected * (1.0 - expected / SAMPLE))
    expected += margin if 2 * rank < count else -margin
    return cut_at(sample, SAMPLE, <Py_ssize_t>expected, sample).key


cdef inline Cut cut_at(const double* keys, Py_ssize_t count, Py_ssize_t rank, double* scratch) noexcept nogil:
    """For a rank from 1 to `count`, and keys that are not NaN. `scratch` may be `keys`."""
    cdef unsigned long long state = count
    cdef Py_ssize_t i, below, through
    cdef double pivot
    while True:
        pivot, below, through = pivot_near(keys, count, rank, &state), 0, 0
        for i in range(count):
            below += keys[i] < pivot
            through += keys[i] <= pivot
        if rank <= below:
            count = keep_side(keys, count, pivot, -1.0, scratch)
        elif rank > through:
            count, rank = keep_side(keys, count, pivot, 1.0, scratch), rank - through
        else:
            return Cut(pivot, through - rank)
        keys = scratch


cdef inline Py_ssize_t most_within(double* costs, Py_ssize_t count, double budget) noexcept nogil:
    """How many of the cheapest costs, none negative, sum to less than the budget. Overwrites them."""
    cdef unsigned long long state = count
    cdef Py_ssize_t i, below, ties, taken = 0
    cdef double pivot, total, spent = 0.0
    while count:
        pivot, total, below, ties = pivot_near(costs, count, count // 2, &state), 0.0, 0, 0
        for i in range(count):
            total += costs[i] * (costs[i] < pivot)
            below += costs[i] < pivot
            ties += costs[i] == pivot
        if spent + total >= budget:
            count = keep_side(costs, count, pivot, -1.0, costs)
            continue
        for i in range(ties):
            if spent + (total + (i + 1) * pivot) >= budget:
                return taken + below + i
        spent, taken = spent + (total + ties * pivot), taken + below + ties
        count = keep_side(costs, count, pivot, 1.0, costs)
    return taken
