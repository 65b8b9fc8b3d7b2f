"""The sets whose deletion moves a weighted mean furthest, exactly and in linear time.

The results that are kept have a mean above t just when their terms w(y - t) have a positive sum. So the best
set for a given t is a selection, and Dinkelbach's iteration raises t to that set's mean until none is higher.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, nextafter, sqrt
from libc.string cimport memcmp, memcpy, memset

from condbias._kernels.job cimport (
    Flags, Job, Rows, doubles, flag_row, flags_of, indices, positions_of, row, rows_of, spend, start_job,
    writable, writable_codes, writable_positions,
)
from condbias._kernels.packs cimport PACK, Pack, load, magnitudes, total_of, zeros
from condbias._kernels.selection cimport Shortlist, most_within, nominate, shorten

cdef enum:
    TILE = 256  # terms are computed this many at a time
    SLACK = 32  # a shortlist may grow to twice the size of the set, and by this many, before it is cut


cdef struct Mean:
    Job job
    Rows values
    Rows errors
    Flags removed
    Py_ssize_t unit_count
    double prior_mean
    double prior_weight
    # One replicate's exact results, followed by the prior, which is never deleted.
    Py_ssize_t count
    Py_ssize_t* position
    double* value
    double* weight


# A weighted mean is origin + shift. A `Summary` will not do: it measures spread by squares, so a far value
# of slight weight would blur differences between sets that are well above the mean's own rounding.
cdef struct Centre:
    double origin
    double shift
    double information
    double spread  # the mean distance from the origin, which bounds the rounding of the shift


cdef struct Choice:
    Py_ssize_t* members  # rising
    Centre rest


cdef int open_mean(Mean* mean, object problem, tuple prior, list blocks, object poll) except -1:
    cdef Py_ssize_t room = problem.units + 1
    memset(mean, 0, sizeof(Mean))
    mean.job, mean.unit_count = start_job(blocks, poll), problem.units
    mean.values, mean.errors = rows_of(problem.value), rows_of(problem.error)
    mean.removed = flags_of(problem.removed)
    mean.prior_mean, mean.prior_weight = prior
    mean.position = indices(&mean.job, room)
    mean.value, mean.weight = doubles(&mean.job, room), doubles(&mean.job, room)
    return 0


cdef int gather(Mean* mean, Py_ssize_t replicate) except -1 nogil:
    cdef const double* value = row(mean.values, replicate)
    cdef const double* error = row(mean.errors, replicate)
    cdef const unsigned char* removed = flag_row(mean.removed, replicate)
    cdef Py_ssize_t i, count = 0
    for i in range(mean.unit_count):
        mean.position[count], mean.value[count] = i, value[i]
        mean.weight[count] = 1.0 if error == NULL else error[i]
        count += value[i] == value[i] and (removed == NULL or not removed[i])
    for i in range(count):
        mean.weight[i] = 1.0 / (mean.weight[i] * mean.weight[i])
    mean.count, mean.value[count], mean.weight[count] = count, mean.prior_mean, mean.prior_weight
    return spend(&mean.job, 50.0 + 5.0 * mean.unit_count)


cdef inline void write_terms(
    const Mean* mean, Py_ssize_t first, Py_ssize_t count, double sign, double level, double* terms,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        terms[i] = sign * mean.weight[first + i] * (mean.value[first + i] - level)


cdef Centre centre_of(
    const double* value, const double* weight, Py_ssize_t count, double origin,
) noexcept nogil:
    """Moves the origin until it is among the values that matter, however far off a slight one lies."""
    cdef Pack totals, signed_sums, distances, terms
    cdef double total, signed_sum, distance
    cdef Py_ssize_t i
    cdef Centre centre
    # Each pass gains 15 digits, and a double spans fewer than 640.
    for _ in range(44):
        totals = signed_sums = distances = zeros()
        for i in range(count // PACK):
            terms = load(weight + i * PACK) * (load(value + i * PACK) - origin)
            totals += load(weight + i * PACK)
            signed_sums += terms
            distances += magnitudes(terms)
        total, signed_sum, distance = total_of(totals), total_of(signed_sums), total_of(distances)
        for i in range(count - count % PACK, count):
            total += weight[i]
            signed_sum += weight[i] * (value[i] - origin)
            distance += fabs(weight[i] * (value[i] - origin))
        centre = Centre(origin, signed_sum / total, total, distance / total)
        origin += centre.shift
        if origin == centre.origin or fabs(centre.shift) <= 0.9 * centre.spread:
            break
    return centre


cdef void list_lowest(
    const Mean* mean, Py_ssize_t size, double sign, double level, double bar, Shortlist* lowest,
) noexcept nogil:
    """Finds the `size` lowest terms in one pass. They are all below `bar`, unless it is NaN."""
    cdef double terms[TILE]
    cdef Py_ssize_t count, first = 0
    lowest.count, lowest.bar = 0, bar
    while first < mean.count:
        count = min(mean.count - first, <Py_ssize_t>TILE)
        write_terms(mean, first, count, sign, level, terms)
        nominate(lowest, terms, count, first)
        first += count
        if lowest.count > (size if first == mean.count else 2 * size + SLACK):
            shorten(lowest, size)


cdef double bar_above(
    const Mean* mean, const Py_ssize_t* members, Py_ssize_t size, double sign, double level,
) noexcept nogil:
    cdef double term, highest = -INFINITY
    cdef Py_ssize_t j
    for j in range(size):
        write_terms(mean, members[j], 1, sign, level, &term)
        highest = max(highest, term)
    return nextafter(highest, INFINITY) if highest < INFINITY else NAN


cdef Centre centre_without(Mean* mean, Shortlist* deleted, double origin) noexcept nogil:
    """What is left is summed afresh, since a downdate could cancel."""
    cdef Py_ssize_t j
    for j in range(deleted.count):
        deleted.scratch[j] = mean.weight[deleted.places[j]]
        mean.weight[deleted.places[j]] = 0.0
    cdef Centre rest = centre_of(mean.value, mean.weight, mean.count + 1, origin)
    for j in range(deleted.count):
        mean.weight[deleted.places[j]] = deleted.scratch[j]
    return rest


cdef inline double excess(Centre left, Centre right) noexcept nogil:
    return (left.origin - right.origin) + (left.shift - right.shift)


cdef int push(
    Mean* mean, Py_ssize_t size, double sign, double level, Shortlist* trial, Choice* best,
) except -1 nogil:
    """Finds the deletion that leaves the highest mean (sign 1) or the lowest (-1), starting from `level`.

    Each level is just beyond the rounding error of the last mean. At the mean itself a dominant result's term
    would be noise, and could hide a far better set. The levels rise strictly, so the search ends.
    """
    cdef Centre rest
    cdef double ceiling, bar = NAN
    cdef bint first = True
    while True:
        list_lowest(mean, size, sign, level, bar, trial)
        if not first and memcmp(trial.places, best.members, size * sizeof(Py_ssize_t)) == 0:
            return 0
        rest = centre_without(mean, trial, level)
        if first or sign * excess(rest, best.rest) > 0.0:
            memcpy(best.members, trial.places, size * sizeof(Py_ssize_t))
            best.rest = rest
        ceiling = rest.origin + rest.shift
        ceiling += sign * DBL_EPSILON * (fabs(ceiling) + (8.0 + sqrt(<double>mean.count)) * rest.spread)
        if not (first or sign * ceiling > sign * level):
            return 0
        level, bar, first = ceiling, bar_above(mean, best.members, size, sign, ceiling), False
        spend(&mean.job, 100.0 + 8.0 * mean.count)


cdef double pull_of(const Mean* mean, const Choice* choice, Py_ssize_t size) noexcept nogil:
    """The sum of the members' terms. Divided by the total weight, that is the bias in full."""
    cdef double total = 0.0
    cdef Py_ssize_t i, j
    for j in range(size):
        i = choice.members[j]
        total += mean.weight[i] * ((mean.value[i] - choice.rest.origin) - choice.rest.shift)
    return total


def push_means(problem, tuple prior, sizes, signs, found, Py_ssize_t start, Py_ssize_t stop, poll):
    """For each replicate with a positive size, write to `found` the set that moves the mean furthest.

    `prior` is a mean and its weight. A sign of 0 means either way. A replicate that has no more results
    than the size is passed over, and is not marked as optimal.
    """
    cdef list blocks = []
    cdef Mean mean
    open_mean(&mean, problem, prior, blocks, poll)
    cdef const Py_ssize_t* size = positions_of(sizes)
    cdef const Py_ssize_t* sign = positions_of(signs)
    cdef Py_ssize_t* positions = writable_positions(found.positions)
    cdef double* estimate = writable(found.estimate[None])
    cdef double* bias = writable(found.bias[None])
    cdef signed char* optimal = writable_codes(found.optimal[None].view("int8"))
    cdef Py_ssize_t r, j, side, width = found.positions.shape[1]
    cdef Py_ssize_t room = min(2 * width + SLACK + TILE, mean.unit_count)
    cdef Shortlist trial
    cdef Choice best
    cdef Centre whole
    cdef double shift, largest
    trial.keys, trial.scratch = doubles(&mean.job, room), doubles(&mean.job, room)
    trial.places, best.members = indices(&mean.job, room), indices(&mean.job, width)
    with nogil:
        for r in range(start, stop):
            if size[r] <= 0:
                continue
            gather(&mean, r)
            if size[r] >= mean.count:
                continue
            whole = centre_of(mean.value, mean.weight, mean.count + 1, mean.value[0])
            optimal[r], largest = True, -INFINITY
            for side in range(-1, 2, 2):
                if side == -sign[r]:
                    continue
                push(&mean, size[r], side, whole.origin + whole.shift, &trial, &best)
                shift = pull_of(&mean, &best, size[r]) / whole.information
                if fabs(shift) > largest:
                    largest, bias[r], estimate[r] = fabs(shift), shift, best.rest.origin + best.rest.shift
                    for j in range(size[r]):
                        positions[r * width + j] = mean.position[best.members[j]]


def count_fewest(problem, tuple prior, past, signs, sizes, Py_ssize_t start, Py_ssize_t stop, poll):
    """For each replicate with a sign, write how few deletions take the mean past a value; -1 if none do."""
    cdef list blocks = []
    cdef Mean mean
    open_mean(&mean, problem, prior, blocks, poll)
    cdef const double* level = rows_of(past[None]).data
    cdef const Py_ssize_t* sign = positions_of(signs)
    cdef Py_ssize_t* size = writable_positions(sizes[None])
    cdef Py_ssize_t r, i, against
    cdef double* terms = doubles(&mean.job, mean.unit_count + 1)
    cdef double term, support
    with nogil:
        for r in range(start, stop):
            if sign[r] == 0:
                continue
            gather(&mean, r)
            write_terms(&mean, 0, mean.count + 1, sign[r], level[r], terms)
            support, against = terms[mean.count], 0
            for i in range(mean.count):
                term = terms[i]
                support += max(term, 0.0)
                terms[against] = -term
                against += term < 0.0
            # The mean is short of the value, so at least one result must go, whatever the rounding.
            size[r] = max(against - most_within(terms, against, support), 1) if support > 0.0 else -1
