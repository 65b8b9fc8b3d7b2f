"""Dense matrices, stored by rows. Large decompositions go to SciPy's LAPACK, which is imported on first use."""

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from libc.math cimport NAN, fabs, sqrt

from condbias._kernels.figures cimport usable_variance
from condbias._kernels.job cimport fill, spend
from condbias._kernels.packs cimport PACK, Pack, load, store, zeros


cdef extern from *:
    """
    /* Only inlining keeps a block's sums in registers. vecmath.pxd defines the attribute. */
    struct condbias_matrix;
    #define CONDBIAS_PRODUCT struct condbias_matrix, struct condbias_matrix, struct condbias_matrix, int, int, \\
        Py_ssize_t, Py_ssize_t, Py_ssize_t
    CONDBIAS_INLINE void condbias_multiply_block(CONDBIAS_PRODUCT);
    CONDBIAS_INLINE void condbias_multiply_panel(CONDBIAS_PRODUCT);
    CONDBIAS_INLINE void condbias_multiply_panels(CONDBIAS_PRODUCT, Py_ssize_t);
    """

ctypedef void (*Potrf)(const char*, int*, double*, int*, int*) noexcept nogil
ctypedef void (*Trtri)(const char*, const char*, int*, double*, int*, int*) noexcept nogil
ctypedef void (*Syevd)(
    const char*, const char*, int*, double*, int*, double*, double*, int*, int*, int*, int*,
) noexcept nogil

cdef enum:
    SMALL = 160  # up to this size, the loops here are quicker than LAPACK


cdef void* lapack(const char* name) except NULL with gil:
    from scipy.linalg.cython_lapack import __pyx_capi__ as routines

    capsule = routines[name.decode()]
    if b", int *, " not in PyCapsule_GetName(capsule):
        raise ImportError("This build of SciPy has a LAPACK with 64-bit integers. Install a standard one.")
    return PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef inline void multiply_block "condbias_multiply_block"(
    Matrix out, Matrix left, Matrix right, int mode, int rows, Py_ssize_t first, Py_ssize_t last, Py_ssize_t packs,
) noexcept nogil:
    """Up to four rows of three packs, or eight of one, whose sums stay in registers. None is to spare."""
    cdef Pack sums[8][3]
    cdef Pack parts[3]
    cdef double* target
    cdef Py_ssize_t i, j, k
    for i in range(rows):
        for j in range(packs):
            sums[i][j] = zeros()
    for k in range(first, last):
        for j in range(packs):
            parts[j] = load(right.data + k * right.down + j * PACK)
        for i in range(rows):
            for j in range(packs):
                sums[i][j] += parts[j] * at(left, i, k)[0]
    for i in range(rows):
        for j in range(packs):
            target = out.data + i * out.down + j * PACK
            if mode != SET:
                sums[i][j] = load(target) + sums[i][j] if mode == ADD else load(target) - sums[i][j]
            store(target, sums[i][j])


cdef inline void multiply_panel "condbias_multiply_panel"(
    Matrix out, Matrix left, Matrix right, int mode, int shape, Py_ssize_t rows, Py_ssize_t depth, Py_ssize_t packs,
) noexcept nogil:
    # Rows that fill no block are slow, so they are taken from the short end of a triangle.
    cdef Py_ssize_t first, last, step, i = 0, alone = rows & 3 if shape == LEFT_LOWER else 0
    while packs == 1 and shape == FULL and i <= rows - 8:
        multiply_block(corner(out, i, 0), corner(left, i, 0), right, mode, 8, 0, depth, 1)
        i += 8
    while i < rows:
        step = 4 if alone <= i <= rows - 4 else 1
        first, last = i if shape == LEFT_UPPER else 0, i + step if shape == LEFT_LOWER else depth
        if step == 4:
            multiply_block(corner(out, i, 0), corner(left, i, 0), right, mode, 4, first, last, packs)
        else:
            multiply_block(corner(out, i, 0), corner(left, i, 0), right, mode, 1, first, last, packs)
        i += step


cdef inline void multiply_panels "condbias_multiply_panels"(
    Matrix out, Matrix left, Matrix right, int mode, int shape, Py_ssize_t rows, Py_ssize_t depth, Py_ssize_t j,
    Py_ssize_t stop,
) noexcept nogil:
    """The columns from j to `stop`."""
    cdef Py_ssize_t reach
    while j < stop:
        reach = min(depth, j + 3 * PACK) if shape == RIGHT_UPPER else depth
        if stop - j > 2 * PACK:
            multiply_panel(corner(out, 0, j), left, corner(right, 0, j), mode, shape, rows, reach, 3)
        elif stop - j > PACK:
            multiply_panel(corner(out, 0, j), left, corner(right, 0, j), mode, shape, rows, reach, 2)
        else:
            multiply_panel(corner(out, 0, j), left, corner(right, 0, j), mode, shape, rows, reach, 1)
        j += 3 * PACK


cdef int multiply(
    Matrix out, Matrix left, Matrix right, int mode, int shape, Py_ssize_t rows, Py_ssize_t depth, Py_ssize_t width,
    Job* job,
) except -1 nogil:
    """Only `left` may be transposed, and `width` is rounded up to whole packs. LEFT_UPPER may overwrite `right`.

    Unlike BLAS, this sums each entry in one order whatever the width, so a batch has the bits of its members.
    """
    cdef Py_ssize_t j
    for j in range(0, width, 24):
        multiply_panels(out, left, right, mode, shape, rows, depth, j, min(j + 24, width))
        spend(job, rows * depth)
    return 0


cdef Py_ssize_t cholesky(Job* job, Matrix matrix, Py_ssize_t size, double least, double* work) except -1 nogil:
    """Overwrites the upper triangle with U, where U'U is the matrix.

    Returns `size`, or the first row that keeps no more than the `least` share of its diagonal entry.
    """
    cdef int order = size, stride = matrix.down, failure = 0
    cdef double* pivot
    cdef Matrix above
    cdef Py_ssize_t k
    for k in range(size):
        work[k] = least * at(matrix, k, k)[0]
    if size > SMALL:
        (<Potrf>lapack("dpotrf"))("L", &order, matrix.data, &stride, &failure)
    spend(job, 0.05 * size * size * size)
    for k in range(size):
        pivot = at(matrix, k, k)
        if size <= SMALL:
            above = corner(matrix, 0, k)
            multiply_panels(one_row(pivot), transposed(above), above, SUBTRACT, FULL, 1, k, 0, size - k)
            rescale(pivot, 1.0 / sqrt(pivot[0]), size - k)
        if k + 1 == failure or not pivot[0] * pivot[0] > work[k]:
            return k
    return size


cdef int invert(Job* job, Matrix upper, Py_ssize_t size, double* work) except -1 nogil:
    """In place, for a triangular matrix with zeros below its diagonal."""
    cdef int order = size, stride = upper.down, failure
    cdef double* pivot
    cdef Py_ssize_t j, k, later
    if size > SMALL:
        (<Trtri>lapack("dtrtri"))("L", "N", &order, upper.data, &stride, &failure)
    for later in range(size if size <= SMALL else 0):
        k = size - 1 - later
        pivot = at(upper, k, k)
        multiply_panels(
            one_row(work), one_row(pivot + 1), corner(upper, k + 1, k + 1), SET, RIGHT_UPPER, 1, later, 0, later,
        )
        pivot[0] = 1.0 / pivot[0]
        for j in range(later):
            pivot[1 + j] = -pivot[0] * work[j]
    return spend(job, 0.05 * size * size * size)


cdef int diagonalise(Matrix matrix, Py_ssize_t size, double* values, double* work) except -1 nogil:
    """From the upper triangle. Each row becomes an eigenvector, and the `values` rise, or are NaN on failure."""
    cdef int order = size, stride = matrix.down, failure, integers = 3 + 5 * size
    cdef int numbers = diagonalising_room(size) - integers
    (<Syevd>lapack("dsyevd"))(
        "V", "L", &order, matrix.data, &stride, values, work, &numbers, <int*>(work + numbers), &integers, &failure,
    )
    if failure:
        fill(values, size, NAN)
    return 0


cdef (Py_ssize_t, Py_ssize_t) average_triangles(double* matrix, Py_ssize_t size, double* work) noexcept nogil:
    """Averages a covariance with its transpose. Returns the row and column of an impossible entry, or -1 twice."""
    cdef Py_ssize_t i, j, band
    cdef double below, above, most
    for i in range(size):
        if not usable_variance(matrix[i * size + i]):
            return i, i
        work[i] = sqrt(matrix[i * size + i])
    # Narrow bands keep the transposed entries in the cache.
    for band in range(0, size, 16):
        for i in range(band + 1, size):
            for j in range(band, min(band + 16, i)):
                below, above, most = matrix[i * size + j], matrix[j * size + i], work[i] * work[j]
                if not fabs(below) < (1.0 - 1e-14) * most:
                    return j, i
                if below != above:
                    # The tolerance admits a matrix that was computed in single precision.
                    if not fabs(below - above) <= 1e-6 * most:
                        return j, i
                    matrix[i * size + j] = matrix[j * size + i] = 0.5 * (below + above)
    return -1, -1
