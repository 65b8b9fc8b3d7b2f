"""Weighted means and medians."""


cdef void sums_about(
    const double* value, const double* weight, Py_ssize_t count, double origin, double* sums,
) noexcept nogil:
    """The sums of weight * (value - origin)^k for k = 0, 1, 2."""
    cdef Pack total = zeros(), first = zeros(), second = zeros(), deviations, pulls
    cdef double deviation, rest0 = 0.0, rest1 = 0.0, rest2 = 0.0
    cdef Py_ssize_t i
    for i in range(count // PACK):
        deviations = load(value + i * PACK) - origin
        pulls = load(weight + i * PACK) * deviations
        total += load(weight + i * PACK)
        first += pulls
        second += pulls * deviations
    for i in range(count - (count & (PACK - 1)), count):
        deviation = value[i] - origin
        rest0 += weight[i]
        rest1 += weight[i] * deviation
        rest2 += weight[i] * deviation * deviation
    sums[0], sums[1], sums[2] = total_of(total) + rest0, total_of(first) + rest1, total_of(second) + rest2


cdef Summary summarise(const double* value, const double* weight, Py_ssize_t count) noexcept nogil:
    """Units of zero weight are left out, and their values need only be finite."""
    cdef Summary summary = Summary(0.0, 0.0, 0.0, 0.0)
    cdef double sums[3]
    cdef Py_ssize_t first = 0
    while first < count and weight[first] == 0.0:
        first += 1
    if first == count:
        return summary
    # Starting from a value makes identical values exact. The origin moves until RSS is free of cancellation.
    summary.origin = value[first]
    for _ in range(6):
        summary.origin += summary.shift
        sums_about(value, weight, count, summary.origin, sums)
        summary.shift = sums[1] / sums[0]
        if not summary.shift * sums[1] > 0.9 * sums[2]:
            break
    summary.information = sums[0]
    summary.rss = max(sums[2] - summary.shift * sums[1], 0.0)
    return summary


cdef double median(double* values, Py_ssize_t count) noexcept nogil:
    """Reorders the values."""
    cdef Py_ssize_t low = 0, high = count - 1, middle = count // 2, left, right
    cdef unsigned long long state = 1
    cdef double pivot, below
    while low < high:
        # A scrambled pivot keeps patterned input linear.
        state = state * <unsigned long long>6364136223846793005ULL + 1
        pivot = values[low + <Py_ssize_t>((state >> 16) % <unsigned long long>(high - low + 1))]
        left, right = low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left += 1
                right -= 1
        if right < middle:
            low = left
        if middle < left:
            high = right
    if count % 2:
        return values[middle]
    below = values[0]
    for left in range(middle):
        below = max(below, values[left])
    return 0.5 * (below + values[middle])
