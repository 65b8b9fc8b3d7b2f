"""Dense linear algebra for tall, thin designs. A tile stays in the first-level cache while it is worked on."""

from libc.math cimport fabs, sqrt

from condbias._kernels.job cimport Doubles, fill
from condbias._kernels.sums cimport dot


cdef inline double long_dot(const double* left, const double* right, Py_ssize_t count) noexcept nogil:
    """With enough partial sums to hide the latency of each addition."""
    cdef double lanes[16]
    cdef Py_ssize_t i, lane, blocks = count // 16
    fill(lanes, 16, 0.0)
    for i in range(blocks):
        for lane in range(16):
            lanes[lane] += left[i * 16 + lane] * right[i * 16 + lane]
    for lane in range(4):
        lanes[lane] = (lanes[lane] + lanes[lane + 4]) + (lanes[lane + 8] + lanes[lane + 12])
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]) + dot(left + 16 * blocks, right + 16 * blocks, count % 16)


cdef inline void subtract(Doubles target, const double* source, double factor, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        target[i] -= factor * source[i]


cdef void absorb_tile(double* r, Py_ssize_t size, double* tile, Py_ssize_t rows) noexcept nogil:
    """Makes R the triangular factor of its own rows and the tile's. The tile is destroyed."""
    cdef double* pivot
    cdef double square, norm, lead, scale, factor
    cdef Py_ssize_t j, k
    for k in range(size):
        pivot = tile + k * TILE_STRIDE
        square = long_dot(pivot, pivot, rows)
        if square == 0.0:
            continue
        norm = sqrt(r[k * size + k] * r[k * size + k] + square)
        lead = r[k * size + k] + norm
        r[k * size + k], scale = norm, 1.0 / (norm * lead)
        for j in range(k + 1, size):
            factor = (lead * r[k * size + j] + long_dot(pivot, tile + j * TILE_STRIDE, rows)) * scale
            r[k * size + j] = factor * lead - r[k * size + j]
            subtract(tile + j * TILE_STRIDE, pivot, factor, rows)


cdef void whiten_tile(const double* r, Py_ssize_t size, double* tile, Py_ssize_t rows) noexcept nogil:
    """Turns rows (x, y) into (q, residual), where q is the row of the orthogonal factor."""
    cdef double lanes[32]
    cdef double factor
    cdef Py_ssize_t block, j, k, lane
    cdef double* part
    for k in range(size):
        fill(tile + k * TILE_STRIDE + rows, -rows & 31, 0.0)
    for block in range((rows + 31) // 32):
        part = tile + 32 * block
        for k in range(size):
            for lane in range(32):
                lanes[lane] = part[k * TILE_STRIDE + lane]
            for j in range(k):
                factor = r[j * size + k]
                for lane in range(32):
                    lanes[lane] -= factor * part[j * TILE_STRIDE + lane]
            factor = 1.0 / r[k * size + k] if k < size - 1 else 1.0
            for lane in range(32):
                part[k * TILE_STRIDE + lane] = factor * lanes[lane]


cdef Py_ssize_t first_dependent(const double* r, Py_ssize_t size, double* work) noexcept nogil:
    """The first column of X that the earlier ones reproduce to 12 digits, or -1. `work` holds 2 * size."""
    cdef double* norms = work + size
    cdef double growth
    cdef Py_ssize_t j, k
    for k in range(size - 1):
        norms[k] = 0.0
        for j in range(k + 1):
            norms[k] += r[j * size + k] * r[j * size + k]
        norms[k] = sqrt(norms[k])
        fill(work, k, 0.0)
        work[k], growth = 1.0, 0.0
        solve_upper(r, k + 1, size, work)
        for j in range(k + 1):
            growth += fabs(work[j]) * norms[j]
        if not growth < 1e12:
            return k
    return -1


cdef double cholesky(double* matrix, Py_ssize_t size, Py_ssize_t stride) noexcept nogil:
    """Overwrites the upper triangle with R, where R'R is the matrix. Returns the determinant, or 0 on failure."""
    cdef double determinant = 1.0, scale
    cdef Py_ssize_t j, k
    for k in range(size):
        if not matrix[k * stride + k] > 0.0:
            return 0.0
        determinant *= matrix[k * stride + k]
        scale = 1.0 / sqrt(matrix[k * stride + k])
        for j in range(k, size):
            matrix[k * stride + j] *= scale
        for j in range(k + 1, size):
            subtract(matrix + j * stride + j, matrix + k * stride + j, matrix[k * stride + j], size - j)
    return determinant
