# Order statistics in linear time, by passes that have no branch to mispredict.

from libc.math cimport NAN, sqrt

cdef enum:
    SAMPLE = 1024


# The `rank` smallest keys are those up to `key`, but for `surplus` of those that equal it.
cdef struct Cut:
    double key
    Py_ssize_t surplus


# The keys so far that may be among the lowest of a long run, with their places in it.
cdef struct Shortlist:
    Py_ssize_t count
    double bar  # no later key matters unless it is below this; NaN lets all in
    double* keys
    Py_ssize_t* places
    double* scratch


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


cdef inline void nominate(Shortlist* shortlist, const double* keys, Py_ssize_t count, Py_ssize_t first) noexcept nogil:
    """Adds those of the keys, from place `first` of the run, that are below the bar."""
    cdef Py_ssize_t i, passed_over = 0, found = shortlist.count
    cdef double bar = shortlist.bar
    for i in range(count):
        passed_over += keys[i] >= bar
    if passed_over == count:
        return
    for i in range(count):
        shortlist.keys[found], shortlist.places[found] = keys[i], first + i
        found += not keys[i] >= bar
    shortlist.count = found


cdef inline void shorten(Shortlist* shortlist, Py_ssize_t size) noexcept nogil:
    """Keeps the `size` lowest, in their order. A tie goes to the earlier."""
    cdef double* keys = shortlist.keys
    cdef Cut cut = cut_at(keys, shortlist.count, size, shortlist.scratch)
    cdef Py_ssize_t i = shortlist.count, found = 0
    cdef double key
    while cut.surplus:
        i -= 1
        if keys[i] == cut.key:
            keys[i], cut.surplus = NAN, cut.surplus - 1
    for i in range(shortlist.count):
        key = keys[i]
        keys[found], shortlist.places[found] = key, shortlist.places[i]
        found += key <= cut.key
    shortlist.count, shortlist.bar = size, cut.key


cdef inline double median(const double* keys, Py_ssize_t count, double* scratch) noexcept nogil:
    cdef Cut lower = cut_at(keys, count, (count + 1) // 2, scratch)
    if count % 2 or lower.surplus:
        return lower.key
    return 0.5 * (lower.key + cut_at(keys, count, count // 2 + 1, scratch).key)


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
