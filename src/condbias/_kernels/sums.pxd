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


cdef void sums_about(
    const double* value, const double* weight, Py_ssize_t count, double origin, double* sums,
) noexcept nogil
cdef Summary summarise(const double* value, const double* weight, Py_ssize_t count) noexcept nogil
cdef double median(double* values, Py_ssize_t count) noexcept nogil
