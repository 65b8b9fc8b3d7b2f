"""The forward search: from a robust start, each fit's m + 1 closest units make the next subset."""

from libc.math cimport INFINITY, fabs, isnan, sqrt
from libc.string cimport memcpy

from condbias._kernels.growing cimport (
    Entry, Subset, admit, deletion_square, expel, factor_of, refactor, solve_block, sort_entries,
)
from condbias._kernels.job cimport (
    Flags, Job, Rows, allocate, doubles, fill, flag_row, flags_of, indices, positions_of, row, rows_of,
    spend, start_job, writable, writable_positions,
)
from condbias._kernels.median_start cimport Sampler, start_block
from condbias._kernels.sums cimport dot

# Less a unit's barrier, this is above any residual inside the subset and below any outside: no branch.
cdef double FAR = 1e300


cdef struct Inputs:
    Rows value
    Rows variance
    Rows design
    Rows target
    Rows totals
    Flags exact
    const Py_ssize_t* order
    const Py_ssize_t* starts


cdef struct Search:
    Subset subset
    Sampler sampler
    Py_ssize_t* position  # of each unit in the input
    Py_ssize_t* place     # when each unit entered, or -1
    Py_ssize_t entered
    unsigned char* stale  # the blocks that have changed since they were measured
    double* origin        # the starting coefficients, taken out of y so that an offset costs no digits
    double* target        # l times the error, or NULL for a consensus
    double* counted       # `target` in the subset, and 0 outside it
    const double* totals  # X'l for a population; for a consensus, the weight of each group's missing results


cdef struct Trace:
    # One replicate's rows, indexed by the size of the subset less `smallest`.
    double* estimate
    double* sigma
    double* distance  # the minimum deletion residual times sigma
    Py_ssize_t smallest


cdef int open_search(
    Search* search, Job* job, Py_ssize_t units, Py_ssize_t blocks, Py_ssize_t p, bint population
) except -1:
    cdef Subset* subset = &search.subset
    subset.job, subset.blocks, subset.p = job, blocks, p
    subset.first, subset.block = indices(job, blocks + 1), indices(job, units)
    subset.columns, subset.work = doubles(job, (p + 1) * units), doubles(job, 2 * (p + 1))
    subset.barrier, subset.residual = doubles(job, units), doubles(job, units)
    subset.ceiling = doubles(job, units)
    subset.factors, subset.coef = doubles(job, blocks * (p + 1) * (p + 1)), doubles(job, blocks * p)
    subset.entries = <Entry*>allocate(job, units * sizeof(Entry))
    search.sampler = Sampler(
        0, indices(job, units), indices(job, p), doubles(job, p), doubles(job, p * p), doubles(job, units),
    )
    search.position, search.place = indices(job, units), indices(job, units)
    search.stale = <unsigned char*>allocate(job, blocks)
    search.origin, search.counted = doubles(job, blocks * p), doubles(job, units)
    search.target = doubles(job, units) if population else NULL
    return 0


cdef void gather(Search* search, const Inputs* inputs, Py_ssize_t replicate) noexcept nogil:
    """Copies the exact units, sorted within blocks so that the order of the input's rows does not matter."""
    cdef Subset* subset = &search.subset
    cdef const double* value = row(inputs.value, replicate)
    cdef const double* variance = row(inputs.variance, replicate)
    cdef const double* design = row(inputs.design, replicate)
    cdef const unsigned char* exact = flag_row(inputs.exact, replicate)
    cdef Py_ssize_t block, i, j, k, p = subset.p, count = 0
    cdef double error, tie
    for block in range(subset.blocks):
        subset.first[block] = count
        for j in range(inputs.starts[block], inputs.starts[block + 1]):
            i = inputs.order[j]
            if exact[i]:
                tie = 1.0
                for k in range(p):
                    tie = 0.618 * tie + design[i * p + k]
                subset.entries[count], subset.block[count] = Entry(value[i], tie / variance[i], i), block
                count += 1
        sort_entries(subset.entries + subset.first[block], count - subset.first[block])
    subset.count = subset.first[subset.blocks] = count
    for j in range(count):
        i = search.position[j] = subset.entries[j].unit
        error = sqrt(variance[i])
        for k in range(p):
            subset.columns[k * count + j] = design[i * p + k] / error
        subset.columns[p * count + j] = value[i] / error
        if search.target != NULL:
            search.target[j] = row(inputs.target, replicate)[i] * error
    search.totals = row(inputs.totals, replicate)


cdef inline bint is_empty(const Subset* subset, Py_ssize_t block) noexcept nogil:
    return subset.first[block] == subset.first[block + 1]


cdef void enter(Search* search, Py_ssize_t unit) noexcept nogil:
    search.stale[search.subset.block[unit]] = True
    if search.target != NULL:
        search.counted[unit] = search.target[unit]
    if search.place[unit] < 0:
        search.place[unit] = search.entered
        search.entered += 1


cdef Py_ssize_t begin(Search* search) except -1 nogil:
    """Fits the starting subset, and returns its size, or 0 if there is none."""
    cdef Subset* subset = &search.subset
    cdef Py_ssize_t block, i, p = subset.p
    fill(subset.coef, subset.blocks * p, 0.0)
    for block in range(subset.blocks):
        search.stale[block] = False
        if not (is_empty(subset, block) or start_block(subset, &search.sampler, block)):
            return 0
    memcpy(search.origin, subset.coef, subset.blocks * p * sizeof(double))
    memcpy(subset.columns + p * subset.count, subset.residual, subset.count * sizeof(double))
    search.entered = 0
    for i in range(subset.count):
        search.place[i], search.counted[i] = -1, 0.0
        if subset.barrier[i] == 0.0:
            subset.columns[p * subset.count + i] = 0.0
            enter(search, i)
    for block in range(subset.blocks):
        refactor(subset, block)
    return search.entered


cdef double solve(Search* search) noexcept nogil:
    """Brings the residuals up to date, and returns the subset's sum of their squares."""
    cdef Subset* subset = &search.subset
    cdef Py_ssize_t block
    cdef double rss = 0.0
    for block in range(subset.blocks):
        if search.stale[block]:
            search.stale[block] = False
            solve_block(subset, block)
        rss += factor_of(subset, block)[subset.p * (subset.p + 2)] ** 2
    return rss


cdef double target_estimate(const Search* search) noexcept nogil:
    cdef const Subset* subset = &search.subset
    cdef Py_ssize_t size = subset.blocks * subset.p
    return dot(search.totals, search.origin, size) + (
        dot(search.totals, subset.coef, size) + dot(search.counted, subset.residual, subset.count)
    )


cdef double consensus_estimate(const Search* search) noexcept nogil:
    cdef const Subset* subset = &search.subset
    cdef Py_ssize_t block
    cdef double weight, total = 0.0, mean = 0.0
    for block in range(subset.blocks):
        if not is_empty(subset, block):
            weight = factor_of(subset, block)[0] ** 2 + search.totals[block]
            total += weight
            mean += weight / total * (search.origin[block] + subset.coef[block] - mean)
    return mean


cdef Py_ssize_t list_contenders(Subset* subset) noexcept nogil:
    """Sorts the nearest unit outside, and all that are on the wrong side of another, into `entries`."""
    cdef const double* residual = subset.residual
    cdef const double* barrier = subset.barrier
    cdef double nearest = INFINITY, furthest = 0.0, distance
    cdef Py_ssize_t i, count = 0
    for i in range(subset.count):
        distance = fabs(residual[i])
        furthest = max(distance - barrier[i], furthest)
        nearest = min(max(distance, FAR - barrier[i]), nearest)
    furthest = max(furthest, nearest)
    for i in range(subset.count):
        distance = fabs(residual[i])
        if (distance >= nearest) & (distance <= furthest):
            subset.entries[count] = Entry(distance, barrier[i], i)
            count += 1
    if nearest == furthest:
        # Only ties, in which the first unit outside wins. Rounded data have many, so they are not sorted.
        for i in range(count):
            if subset.entries[i].tie > 0.0:
                subset.entries[0] = subset.entries[i]
                return 1
    sort_entries(subset.entries, count)
    return count


cdef double least_deletion_square(Subset* subset, Py_ssize_t nearest) noexcept nogil:
    cdef const double* residual = subset.residual
    cdef const double* barrier = subset.barrier
    cdef const double* ceiling = subset.ceiling
    cdef double least = deletion_square(subset, nearest)
    cdef Py_ssize_t i
    for i in range(subset.count):
        if max(residual[i] * residual[i], FAR - barrier[i]) < least * (1.0 + ceiling[i]) and barrier[i] > 0.0:
            least = min(least, deletion_square(subset, i))
    return least


cdef int advance(Search* search, Py_ssize_t near, Py_ssize_t far, bint keep_places) except -1 nogil:
    """Admits the contender `near`, then swaps in each later one outside for a further one inside."""
    cdef Subset* subset = &search.subset
    cdef const Entry* entries = subset.entries
    cdef Py_ssize_t leaver
    admit(subset, entries[near].unit)
    enter(search, entries[near].unit)
    while True:
        near, far = near + 1, far - 1
        while near < far and entries[near].tie == 0.0:
            near += 1
        while near < far and entries[far].tie > 0.0:
            far -= 1
        if near >= far:
            return 0
        spend(subset.job, 0.3 * subset.count + 10.0 * subset.p * subset.p)
        leaver = entries[far].unit
        admit(subset, entries[near].unit)
        if not expel(subset, leaver):
            subset.barrier[entries[near].unit] = INFINITY
            return refactor(subset, subset.block[entries[near].unit])
        enter(search, entries[near].unit)
        search.stale[subset.block[leaver]], search.counted[leaver] = True, 0.0
        if not keep_places:
            search.place[leaver] = -1


cdef int grow(Search* search, const Trace* trace, double known_sigma, Py_ssize_t settled) except -1 nogil:
    """Returns whether the search could be made. From size `settled`, a unit that leaves keeps its place."""
    cdef Subset* subset = &search.subset
    cdef Py_ssize_t size, step, count, near, start = begin(search)
    cdef double rss
    if start == 0:
        return False
    for size in range(start, subset.count + 1):
        spend(subset.job, (3.0 + 0.3 * subset.p) * subset.count + 5.0 * subset.blocks)
        step, rss = size - trace.smallest, solve(search)
        trace.sigma[step] = sqrt(rss / (size - start)) if isnan(known_sigma) and size > start else known_sigma
        trace.estimate[step] = target_estimate(search) if search.target else consensus_estimate(search)
        if size == subset.count:
            break
        count, near = list_contenders(subset), 0
        while near < count and subset.entries[near].tie == 0.0:
            near += 1
        if near == count:
            return False  # The residuals have overflowed.
        trace.distance[step] = sqrt(least_deletion_square(subset, subset.entries[near].unit))
        advance(search, near, count, size >= settled)
    return True


def run(model, dict outputs, Py_ssize_t smallest, replicates, settled, poll):
    """Search the given replicates, filling their rows of `outputs`, whose columns start at size `smallest`.

    The rows of "place" get each exact unit's rank of entry, and are left alone if a search fails.
    """
    cdef list blocks = []
    cdef Job job = start_job(blocks, poll)
    cdef Inputs inputs = Inputs(
        rows_of(model.value), rows_of(model.variance), rows_of(model.design), rows_of(model.target),
        rows_of(model.totals), flags_of(model.exact), positions_of(model.order), positions_of(model.starts),
    )
    cdef const Py_ssize_t* members = positions_of(replicates)
    cdef const Py_ssize_t* settled_at = positions_of(settled)
    cdef Py_ssize_t* place = writable_positions(outputs["place"])
    cdef double* estimate = writable(outputs["estimate"])
    cdef double* sigma = writable(outputs["sigma"])
    cdef double* distance = writable(outputs["distance"])
    cdef Py_ssize_t i, j, offset, count = len(replicates)
    cdef Py_ssize_t units = outputs["place"].shape[1], width = outputs["estimate"].shape[1]
    cdef double known_sigma = model.sigma
    cdef Search search
    cdef Trace trace
    open_search(
        &search, &job, smallest + width - 1, len(model.starts) - 1, model.design.shape[1] // units,
        model.target is not None,
    )
    with nogil:
        for j in range(count):
            offset = members[j] * width
            trace.estimate, trace.sigma, trace.distance = estimate + offset, sigma + offset, distance + offset
            trace.smallest = smallest
            gather(&search, &inputs, members[j])
            if grow(&search, &trace, known_sigma, settled_at[members[j]]):
                for i in range(search.subset.count):
                    place[members[j] * units + search.position[i]] = search.place[i]
