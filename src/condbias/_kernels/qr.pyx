"""Dense linear algebra for tall, thin designs. A tile stays in the first-level cache while it is worked on."""

from libc.math cimport fabs, sqrt

from condbias._kernels.job cimport Doubles, fill
from condbias._kernels.packs cimport PACK, Pack, load, store, total_of, zeros
from condbias._kernels.sums cimport dot


cdef inline void subtract(Doubles target, const double* source, double factor, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        target[i] -= factor * source[i]


cdef inline void pad(double* tile, Py_ssize_t size, Py_ssize_t rows, Py_ssize_t padded) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size if padded > rows else 0):
        fill(tile + k * TILE_STRIDE + rows, padded - rows, 0.0)


cdef inline void reflect(
    double* r_row, const double* pivot, double* columns, int width, Py_ssize_t rows, double lead, double scale,
) noexcept nogil:
    """Applies one reflection to up to four columns, which share each load of the pivot."""
    cdef Pack even[4]
    cdef Pack odd[4]
    cdef double factors[4]
    cdef Pack first, second
    cdef Py_ssize_t i
    cdef int j
    for j in range(width):
        even[j] = odd[j] = zeros()
    for i in range(rows // (2 * PACK)):
        first, second = load(pivot + 2 * i * PACK), load(pivot + (2 * i + 1) * PACK)
        for j in range(width):
            even[j] += first * load(columns + j * TILE_STRIDE + 2 * i * PACK)
            odd[j] += second * load(columns + j * TILE_STRIDE + (2 * i + 1) * PACK)
    for j in range(width):
        factors[j] = (lead * r_row[j] + total_of(even[j] + odd[j])) * scale
        r_row[j] = factors[j] * lead - r_row[j]
    for i in range(rows // PACK):
        first = load(pivot + i * PACK)
        for j in range(width):
            store(columns + j * TILE_STRIDE + i * PACK, load(columns + j * TILE_STRIDE + i * PACK) - first * factors[j])


cdef void absorb_tile(double* r, Py_ssize_t size, double* tile, Py_ssize_t rows) noexcept nogil:
    """Makes R the triangular factor of its own rows and the tile's. The tile is destroyed."""
    cdef double* pivot
    cdef double square, norm, lead, scale
    cdef Py_ssize_t j, k, padded = (rows + 7) // 8 * 8
    pad(tile, size, rows, padded)
    for k in range(size):
        pivot = tile + k * TILE_STRIDE
        square = dot(pivot, pivot, padded)
        if square == 0.0:
            continue
        norm = sqrt(r[k * size + k] * r[k * size + k] + square)
        lead = r[k * size + k] + norm
        r[k * size + k], scale, j = norm, 1.0 / (norm * lead), k + 1
        while j + 4 <= size:
            reflect(r + k * size + j, pivot, tile + j * TILE_STRIDE, 4, padded, lead, scale)
            j += 4
        if j + 2 <= size:
            reflect(r + k * size + j, pivot, tile + j * TILE_STRIDE, 2, padded, lead, scale)
            j += 2
        if j < size:
            reflect(r + k * size + j, pivot, tile + j * TILE_STRIDE, 1, padded, lead, scale)


cdef void whiten_tile(const double* r, Py_ssize_t size, double* tile, Py_ssize_t rows) noexcept nogil:
    """Turns rows (x, y) into (q, residual), where q is the row of the orthogonal factor."""
    cdef Pack sums[8]
    cdef double factor, scale
    cdef Py_ssize_t block, j, k, lane, blocks = (rows + 8 * PACK - 1) // (8 * PACK)
    cdef double* part
    pad(tile, size, rows, blocks * 8 * PACK)
    for k in range(size):
        scale = 1.0 / r[k * size + k] if k < size - 1 else 1.0
        for block in range(blocks):
            part = tile + 8 * PACK * block
            for lane in range(8):
                sums[lane] = load(part + k * TILE_STRIDE + lane * PACK)
            for j in range(k):
                factor = r[j * size + k]
                for lane in range(8):
                    sums[lane] -= load(part + j * TILE_STRIDE + lane * PACK) * factor
            for lane in range(8):
                store(part + k * TILE_STRIDE + lane * PACK, sums[lane] * scale)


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
