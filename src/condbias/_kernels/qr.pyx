"""Dense linear algebra for tall, thin designs. A tile stays in the first-level cache while it is worked on."""

from libc.math cimport fabs, sqrt

from condbias._kernels.job cimport Doubles, fetch, fill
from condbias._kernels.packs cimport PACK, Pack, load, store, total_of, zeros


cdef enum:
    PANEL = 12  # columns that fit in the first-level cache together


# Each column of a tile keeps two more numbers, past its rows.
cdef enum:
    LEAD = TILE  # a reflection's entry for the row of R
    SCALE        # 2 over its squared length, or 0 if it is to be skipped; in whitening, 1 over R's diagonal


# One pass over some columns, which finishes a reflection and starts the next.
cdef struct Sweep:
    Py_ssize_t rows
    const double* earlier   # multiples of this column are taken away
    const double* pivot     # and the results are multiplied by this one, which may be the first of them
    const double* upcoming  # what is still to be fetched from memory
    Py_ssize_t upcoming_count


cdef inline void sweep_group(
    Sweep sweep, double* columns, int width, const double* factors, double* products, const double* fetched,
) noexcept nogil:
    """For 1, 2 or 4 columns. There are always four sums under way, which keeps the arithmetic units busy."""
    cdef Pack sums[4]
    cdef Pack entries[4]
    cdef double factor[4]
    cdef Pack shared
    cdef Py_ssize_t step, i
    cdef int j, way, ways = 4 // width
    for j in range(4):
        sums[j], factor[j] = zeros(), factors[j % width]
    for step in range(sweep.rows // (ways * PACK)):
        if width == 4:
            fetch(fetched, step * PACK, 1)
        for way in range(ways):
            i = (step * ways + way) * PACK
            shared = load(sweep.earlier + i)
            for j in range(width):
                entries[j] = load(columns + j * TILE_STRIDE + i) - shared * factor[j]
                store(columns + j * TILE_STRIDE + i, entries[j])
            shared = load(sweep.pivot + i)
            for j in range(width):
                sums[way * width + j] += shared * entries[j]
    for j in range(width):
        for way in range(1, ways):
            sums[j] += sums[way * width + j]
        products[j] = total_of(sums[j])


cdef inline void sweep_columns(
    Sweep* sweep, double* panel, Py_ssize_t j, Py_ssize_t stop, const double* factors, double* products,
) noexcept nogil:
    cdef const double* fetched
    while j + 4 <= stop:
        fetched = sweep.pivot
        if sweep.upcoming_count >= sweep.rows:
            fetched = sweep.upcoming
            sweep.upcoming += sweep.rows
            sweep.upcoming_count -= sweep.rows
        sweep_group(sweep[0], panel + j * TILE_STRIDE, 4, factors + j, products + j, fetched)
        j += 4
    if j + 2 <= stop:
        sweep_group(sweep[0], panel + j * TILE_STRIDE, 2, factors + j, products + j, NULL)
        j += 2
    if j < stop:
        sweep_group(sweep[0], panel + j * TILE_STRIDE, 1, factors + j, products + j, NULL)


cdef inline void make_reflection(double* pivot, double square, double* diagonal) noexcept nogil:
    cdef double norm = sqrt(diagonal[0] * diagonal[0] + square)
    pivot[<int>LEAD], pivot[<int>SCALE] = diagonal[0] + norm, 0.0
    if square != 0.0:
        diagonal[0], pivot[<int>SCALE] = norm, 1.0 / (norm * pivot[<int>LEAD])


cdef inline double reflect_entry(const double* pivot, double product, double* entry) noexcept nogil:
    """Reflects a column's entry in R. Returns the multiple of the pivot that the column itself must lose."""
    cdef double lead = pivot[<int>LEAD], scale = pivot[<int>SCALE], factor = (lead * entry[0] + product) * scale
    if scale != 0.0:
        entry[0] = factor * lead - entry[0]
    return factor


cdef inline void absorb_panel(
    double* r, Py_ssize_t size, double* tile, Sweep* sweep, Py_ssize_t first, Py_ssize_t width,
) noexcept nogil:
    cdef double factors[PANEL]
    cdef double products[PANEL]
    cdef double* pivot
    cdef double* r_row
    cdef Py_ssize_t j, k, done = 0
    fill(factors, PANEL, 0.0)
    sweep.pivot = tile
    for k in range(first + width):
        pivot, r_row = tile + k * TILE_STRIDE, r + k * size + first
        sweep.earlier, sweep.pivot = sweep.pivot, pivot
        sweep_columns(sweep, tile + first * TILE_STRIDE, done, width, factors, products)
        if k >= first:
            make_reflection(pivot, products[done], r_row + done)
            done += 1
        for j in range(done, width):
            factors[j] = reflect_entry(pivot, products[j], r_row + j)


cdef void absorb_design(
    double* r, Py_ssize_t size, double* tile, Py_ssize_t rows, const double* upcoming,
) noexcept nogil:
    """Makes R the triangular factor of its own rows and the tile's. Each column is left holding its reflection."""
    cdef Py_ssize_t first = 0, p = size - 1
    cdef Sweep sweep = Sweep(padded(rows), NULL, NULL, upcoming, p * padded(rows) if upcoming != NULL else 0)
    while first < p:
        absorb_panel(r, size, tile, &sweep, first, min(<Py_ssize_t>PANEL, p - first))
        first += PANEL


cdef void absorb_values(double* r, Py_ssize_t size, double* tile, Py_ssize_t rows) noexcept nogil:
    """Completes R's last column, and destroys y."""
    cdef Sweep sweep = Sweep(padded(rows), NULL, tile, NULL, 0)
    cdef double factor = 0.0, product
    cdef Py_ssize_t k, p = size - 1
    for k in range(size):
        sweep.earlier, sweep.pivot = sweep.pivot, tile + k * TILE_STRIDE
        sweep_group(sweep, tile + p * TILE_STRIDE, 1, &factor, &product, NULL)
        if k < p:
            factor = reflect_entry(sweep.pivot, product, r + k * size + p)
        elif product != 0.0:
            r[p * size + p] = sqrt(r[p * size + p] ** 2 + product)


cdef inline void whiten_strip(
    const double* r, Py_ssize_t size, double* tile, Py_ssize_t first_row, Py_ssize_t k, int width,
) noexcept nogil:
    """Four packs of column k, and of the next too if `width` is 2."""
    cdef Pack sums[2][4]
    cdef double* strip = tile + first_row
    cdef double scale
    cdef Py_ssize_t j
    cdef int lane, column
    for column in range(width):
        for lane in range(4):
            sums[column][lane] = load(strip + (k + column) * TILE_STRIDE + lane * PACK)
    for j in range(k):
        for column in range(width):
            for lane in range(4):
                sums[column][lane] -= load(strip + j * TILE_STRIDE + lane * PACK) * r[j * size + k + column]
    for column in range(width):
        scale = tile[(k + column) * TILE_STRIDE + SCALE]
        for lane in range(4):
            if column:
                sums[1][lane] -= sums[0][lane] * r[k * size + k + 1]
            sums[column][lane] *= scale
        for lane in range(4):
            store(strip + (k + column) * TILE_STRIDE + lane * PACK, sums[column][lane])


cdef void whiten_design(
    const double* r, Py_ssize_t size, double* tile, Py_ssize_t rows, const double* upcoming,
) noexcept nogil:
    """Turns X's columns into those of the orthogonal factor."""
    cdef Py_ssize_t strip, pair, k, p = size - 1, height = 4 * PACK
    for k in range(p):
        tile[k * TILE_STRIDE + SCALE] = 1.0 / r[k * size + k]
    for strip in range(padded(rows) // height):
        for pair in range(p // 2):
            if upcoming != NULL:
                fetch(upcoming, height * (strip * p + 2 * pair), 2 * height)
            whiten_strip(r, size, tile, height * strip, 2 * pair, 2)
        if p % 2:
            whiten_strip(r, size, tile, height * strip, p - 1, 1)


cdef void whiten_values(const double* r, Py_ssize_t size, double* tile, Py_ssize_t rows) noexcept nogil:
    """Turns y into the residuals."""
    cdef Py_ssize_t strip, p = size - 1, height = 4 * PACK
    tile[p * TILE_STRIDE + SCALE] = 1.0
    for strip in range(padded(rows) // height):
        whiten_strip(r, size, tile, height * strip, p, 1)


cdef Conditioning conditioning_of(const double* r, Py_ssize_t size, double* work) noexcept nogil:
    """`work` holds 2 * size. Its second half is left with the columns' norms, as far as the dependent one."""
    cdef double* norms = work + size
    cdef double growth, square, largest = 0.0
    cdef Py_ssize_t j, k
    for k in range(size - 1):
        square = 0.0
        for j in range(k + 1):
            square += r[j * size + k] * r[j * size + k]
            work[j] = j == k
        norms[k], growth = sqrt(square), 0.0
        solve_upper(r, k + 1, size, work)
        for j in range(k + 1):
            growth += fabs(work[j]) * norms[j]
        if not growth < 1e12:
            return Conditioning(k, 1e12)
        largest = max(largest, growth)
    return Conditioning(-1, largest)


cdef inline void subtract(Doubles target, const double* source, double factor, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        target[i] -= factor * source[i]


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
