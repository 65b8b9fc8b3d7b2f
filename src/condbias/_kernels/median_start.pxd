# A robust start: of many exact fits to p units, the one with the least median residual (Rousseeuw 1984).

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport uint64_t

from condbias._kernels.growing cimport Subset, admit, determined, factor_of, solve_block
from condbias._kernels.job cimport fill, spend
from condbias._kernels.selection cimport cut_at
from condbias._kernels.sums cimport dot

cdef enum:
    TRIALS = 500


cdef struct Sampler:
    uint64_t state
    Py_ssize_t* deck   # the block's units, with the latest sample first
    Py_ssize_t* best   # p units
    double* scales     # of the columns
    double* basis      # p orthonormal rows that span the sample
    double* distances  # room for one for each unit


cdef inline bint extends_basis(
    const Subset* subset, Sampler* sampler, Py_ssize_t unit, Py_ssize_t rank
) noexcept nogil:
    cdef Py_ssize_t j, k, p = subset.p
    cdef double* row = sampler.basis + rank * p
    cdef double whole, left, part
    for k in range(p):
        row[k] = subset.columns[k * subset.count + unit] * sampler.scales[k]
    whole = dot(row, row, p)
    # The second round removes what rounding left in the first.
    for j in range(2 * rank):
        part = dot(row, sampler.basis + j % rank * p, p)
        for k in range(p):
            row[k] -= part * sampler.basis[j % rank * p + k]
    left = dot(row, row, p)
    if not left > 1e-22 * whole:
        return False
    for k in range(p):
        row[k] /= sqrt(left)
    return True


cdef inline int draw_sample(const Subset* subset, Sampler* sampler, Py_ssize_t count) except -1 nogil:
    """Brings p independent rows to the front of the deck, passing over any that add nothing."""
    cdef Py_ssize_t i, pick, rank = 0
    cdef Py_ssize_t* deck = sampler.deck
    for i in range(count):
        # Knuth's linear congruential generator. A fixed stream makes the search repeatable.
        sampler.state = sampler.state * 6364136223846793005ULL + 1442695040888963407ULL
        pick = i + <Py_ssize_t>((sampler.state >> 32) * <uint64_t>(count - i) >> 32)
        deck[i], deck[pick] = deck[pick], deck[i]
        spend(subset.job, 2.0 * subset.p * subset.p)
        if extends_basis(subset, sampler, deck[i], rank):
            deck[i], deck[rank] = deck[rank], deck[i]
            rank += 1
            if rank == subset.p:
                return True
    return False


cdef inline bint fit_sample(Subset* subset, Py_ssize_t block, const Py_ssize_t* units) noexcept nogil:
    cdef Py_ssize_t k
    fill(factor_of(subset, block), (subset.p + 1) * (subset.p + 1), 0.0)
    for k in range(subset.p):
        admit(subset, units[k])
    if not determined(subset, block):
        return False
    solve_block(subset, block)
    return True


cdef inline double median_below(const Subset* subset, Py_ssize_t block, double limit, double* distances) noexcept nogil:
    """The |residual| that covers just over half of the block, if it is below `limit`; otherwise infinity."""
    cdef Py_ssize_t i, below = 0, first = subset.first[block], last = subset.first[block + 1]
    cdef Py_ssize_t half = (last - first + subset.p + 1) // 2
    cdef const double* residual = subset.residual
    for i in range(first, last):
        below += fabs(residual[i]) < limit
    if below < half:
        return INFINITY
    below = 0
    for i in range(first, last):
        distances[below] = fabs(residual[i])
        below += fabs(residual[i]) < limit
    return cut_at(distances, below, half, distances).key


cdef inline int start_block(Subset* subset, Sampler* sampler, Py_ssize_t block) except -1 nogil:
    """Makes the best sample the block's part of the subset. Returns whether there was any of full rank."""
    cdef Py_ssize_t i, k, trial, p = subset.p, first = subset.first[block]
    cdef Py_ssize_t count = subset.first[block + 1] - first
    cdef Py_ssize_t trials = min(count, <Py_ssize_t>TRIALS) if p == 1 else TRIALS
    cdef double median, least = INFINITY
    sampler.state = 1
    for i in range(count):
        sampler.deck[i] = first + i
    for k in range(p):
        sampler.scales[k] = INFINITY
        for i in range(first, first + count):
            sampler.scales[k] = min(sampler.scales[k], 1.0 / fabs(subset.columns[k * subset.count + i]))
    for trial in range(trials):
        spend(subset.job, (p + 1.0) * (count + p * p))
        if p == 1 and count <= TRIALS:
            # The units are sorted by value. Starting from the middle one leaves few later trials to rank.
            sampler.deck[0] = first + (count // 2 + trial) % count
        elif not draw_sample(subset, sampler, count):
            continue
        if not fit_sample(subset, block, sampler.deck):
            continue
        # A tie goes to the earlier trial, whichever way it is rounded.
        median = median_below(subset, block, least * (1.0 - 1e-9), sampler.distances)
        if median < least:
            least = median
            for k in range(p):
                sampler.best[k] = sampler.deck[k]
    fill(subset.barrier + first, count, INFINITY)
    return least < INFINITY and fit_sample(subset, block, sampler.best)
