# Sums and weighted means.

from condbias._kernels.packs cimport PACK, Pack, load, total_of, zeros


# The weighted mean is origin + shift, so that values far from zero keep their differences.
cdef struct Summary:
    double origin
    double shift
    double information  # the sum of the weights
    double rss


cdef inline double dot(const double* left, const double* right, Py_ssize_t count) noexcept nogil:
    cdef Pack even = zeros(), odd = zeros()
    cdef double rest = 0.0
    cdef Py_ssize_t i = 0
    while i + 2 * PACK <= count:
        even += load(left + i) * load(right + i)
        odd += load(left + i + PACK) * load(right + i + PACK)
        i += 2 * PACK
    if i + PACK <= count:
        even += load(left + i) * load(right + i)
    for i in range(count & (PACK - 1)):
        rest += left[count - 1 - i] * right[count - 1 - i]
    return rest if count < PACK else total_of(even + odd) + rest


cdef inline void sums_about(
    const double* value, const double* weight, Py_ssize_t count, double origin, double* sums,
) noexcept nogil:
    """The sums of weight * (value - origin)^k for k = 0, 1, 2."""
    cdef Pack total = zeros(), first = zeros(), second = zeros(), deviations, pulls, others, other_pulls
    cdef double deviation, rest0 = 0.0, rest1 = 0.0, rest2 = 0.0
    cdef Py_ssize_t i
    for i in range(count // (2 * PACK)):
        deviations, others = load(value + 2 * i * PACK) - origin, load(value + (2 * i + 1) * PACK) - origin
        pulls, other_pulls = load(weight + 2 * i * PACK) * deviations, load(weight + (2 * i + 1) * PACK) * others
        total += load(weight + 2 * i * PACK) + load(weight + (2 * i + 1) * PACK)
        first += pulls + other_pulls
        second += pulls * deviations + other_pulls * others
    if count & PACK:
        i = count & -(2 * PACK)
        deviations = load(value + i) - origin
        pulls = load(weight + i) * deviations
        total, first, second = total + load(weight + i), first + pulls, second + pulls * deviations
    for i in range(count - (count & (PACK - 1)), count):
        deviation = value[i] - origin
        rest0 += weight[i]
        rest1 += weight[i] * deviation
        rest2 += weight[i] * deviation * deviation
    sums[0], sums[1], sums[2] = total_of(total) + rest0, total_of(first) + rest1, total_of(second) + rest2


cdef inline bint settle(Summary* summary, const double* sums) noexcept nogil:
    """Completes a summary from the sums about its origin. Returns whether its RSS is free of cancellation."""
    summary.shift, summary.information = sums[1] / sums[0], sums[0]
    summary.rss = max(sums[2] - summary.shift * sums[1], 0.0)
    return not summary.shift * sums[1] > 0.9 * sums[2]


cdef inline Summary summarise(const double* value, const double* weight, Py_ssize_t count) noexcept nogil:
    """Units of zero weight are left out, and their values need only be finite."""
    cdef Summary summary = Summary(0.0, 0.0, 0.0, 0.0)
    cdef double sums[3]
    cdef Py_ssize_t first = 0
    while first < count and weight[first] == 0.0:
        first += 1
    if first == count:
        return summary
    # Starting from a value makes identical values exact.
    summary.origin = value[first]
    for _ in range(6):
        summary.origin += summary.shift
        sums_about(value, weight, count, summary.origin, sums)
        if settle(&summary, sums):
            break
    return summary


cdef inline void merge(Summary* total, Summary part) noexcept nogil:
    """Adds the units of `part`. The mean is measured from whichever of the two weighs more."""
    cdef Summary heavy = total[0], light = part
    if part.information > total.information:
        heavy, light = part, total[0]
    if light.information == 0.0:
        total[0] = heavy
        total.rss += light.rss
        return
    cdef double gap = (light.origin - heavy.origin) + (light.shift - heavy.shift)
    cdef double share = light.information / (heavy.information + light.information), shift = heavy.shift + gap * share
    total.origin = heavy.origin + shift
    total.shift = (heavy.origin - total.origin) + shift
    total.information = heavy.information + light.information
    total.rss = heavy.rss + light.rss + gap * gap * (heavy.information * share)
