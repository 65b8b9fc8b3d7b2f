# Least squares by Householder reflections, a tile of rows at a time. R is upper triangular, stored by rows.

cdef enum:
    TILE = 128
    TILE_STRIDE = 136  # between a tile's columns; a power of two would crowd them into a few cache sets


cdef void absorb_tile(double* r, Py_ssize_t size, double* tile, Py_ssize_t rows) noexcept nogil
cdef void whiten_tile(const double* r, Py_ssize_t size, double* tile, Py_ssize_t rows) noexcept nogil
cdef Py_ssize_t first_dependent(const double* r, Py_ssize_t size, double* work) noexcept nogil
cdef double cholesky(double* matrix, Py_ssize_t size, Py_ssize_t stride) noexcept nogil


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
