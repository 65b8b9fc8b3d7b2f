"""Medians."""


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
