# Sums and weighted means. Lanes of partial sums vectorise without letting the compiler reorder anything.

cdef enum:
    LANES = 8


# The weighted mean is origin + shift, so that values far from zero keep their differences.
cdef struct Summary:
    double origin
    double shift
    double information  # the sum of the weights
    double rss


cdef inline double lane_total(const double* lanes) noexcept nogil:
    return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))


cdef inline double dot(const double* left, const double* right, Py_ssize_t count) noexcept nogil:
    cdef double lanes[LANES]
    cdef double rest = 0.0
    cdef Py_ssize_t i, lane, blocks = count // LANES
    for i in range(blocks * LANES, count):
        rest += left[i] * right[i]
    if blocks == 0:
        return rest
    for lane in range(<Py_ssize_t>LANES):
        lanes[lane] = 0.0
    for i in range(blocks):
        for lane in range(<Py_ssize_t>LANES):
            lanes[lane] += left[i * LANES + lane] * right[i * LANES + lane]
    return lane_total(lanes) + rest


cdef void sums_about(
    const double* value, const double* weight, Py_ssize_t count, double origin, double* sums,
) noexcept nogil
cdef Summary summarise(const double* value, const double* weight, Py_ssize_t count) noexcept nogil
cdef double median(double* values, Py_ssize_t count) noexcept nogil
