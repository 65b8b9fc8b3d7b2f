# Least squares by Householder reflections, a tile of rows at a time. R is upper triangular, stored by rows.

cdef enum:
    TILE = 256
    TILE_STRIDE = 264  # between a tile's columns; a power of two would crowd them into a few cache sets
    STRIP = 16         # rows of zeros pad a tile to a multiple of this


cdef struct Conditioning:
    Py_ssize_t dependent  # the first column of X that the earlier ones reproduce to 12 digits, or -1
    double growth         # of rounding errors in a solve with R: about X's condition number, with its columns scaled


# A tile holds X's columns and then y, and R is `size` square. Each step is taken for X first, and then for any y.
# `upcoming`, unless NULL, is the next tile's rows of X, to be fetched from memory during the arithmetic.
cdef void absorb_design(
    double* r, Py_ssize_t size, double* tile, Py_ssize_t rows, const double* upcoming,
) noexcept nogil
cdef void absorb_values(double* r, Py_ssize_t size, double* tile, Py_ssize_t rows) noexcept nogil
cdef void whiten_design(
    const double* r, Py_ssize_t size, double* tile, Py_ssize_t rows, const double* upcoming,
) noexcept nogil
cdef void whiten_values(const double* r, Py_ssize_t size, double* tile, Py_ssize_t rows) noexcept nogil
cdef Conditioning conditioning_of(const double* r, Py_ssize_t size, double* work) noexcept nogil
cdef double cholesky(double* matrix, Py_ssize_t size, Py_ssize_t stride) noexcept nogil


cdef inline Py_ssize_t padded(Py_ssize_t rows) noexcept nogil:
    return (rows + STRIP - 1) & -STRIP


cdef inline void solve_transposed(const double* r, Py_ssize_t size, Py_ssize_t stride, double* x) noexcept nogil:
    """x becomes the solution of R' z = x."""
    cdef Py_ssize_t j, k
    cdef double z
    for k in range(size):
        z = x[k] = x[k] / r[k * stride + k]
        for j in range(k + 1, size):
            x[j] -= z * r[k * stride + j]


cdef inline void solve_upper(const double* r, Py_ssize_t size, Py_ssize_t stride, double* x) noexcept nogil:
    """x becomes the solution of R z = x."""
    cdef Py_ssize_t j, k
    for k in range(size - 1, -1, -1):
        for j in range(k + 1, size):
            x[k] -= r[k * stride + j] * x[j]
        x[k] /= r[k * stride + k]
