# Products and decompositions of dense matrices.

from condbias._kernels.job cimport Doubles, Job


# Small enough to be passed in registers.
cdef struct Matrix "condbias_matrix":
    double* data
    int down    # the step to the next row
    int across  # and to the next column

# What `multiply` does with its product.
cdef enum:
    SET
    ADD
    SUBTRACT

# Which factor of a product is triangular. Its zeros must be stored, but most are skipped.
cdef enum:
    FULL
    LEFT_UPPER
    LEFT_LOWER
    RIGHT_UPPER


cdef int multiply(
    Matrix out, Matrix left, Matrix right, int mode, int shape, Py_ssize_t rows, Py_ssize_t depth, Py_ssize_t width,
    Job* job,
) except -1 nogil
cdef Py_ssize_t cholesky(Job* job, Matrix matrix, Py_ssize_t size, double least, double* work) except -1 nogil
cdef int invert(Job* job, Matrix upper, Py_ssize_t size, double* work) except -1 nogil
cdef int diagonalise(Matrix matrix, Py_ssize_t size, double* values, double* work) except -1 nogil
cdef (Py_ssize_t, Py_ssize_t) average_triangles(double* matrix, Py_ssize_t size, double* work) noexcept nogil


cdef inline Py_ssize_t stride_for(Py_ssize_t width) noexcept nogil:
    """Leaves room for a product to overrun a row, and avoids the powers of two that crowd the cache."""
    return (width + 6) // 4 * 4 | 4


cdef inline Py_ssize_t diagonalising_room(Py_ssize_t size) noexcept nogil:
    return 4 + 11 * size + 2 * size * size


cdef inline double* at(Matrix matrix, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return matrix.data + i * matrix.down + j * matrix.across


cdef inline Matrix corner(Matrix matrix, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return Matrix(at(matrix, i, j), matrix.down, matrix.across)


cdef inline Matrix transposed(Matrix matrix) noexcept nogil:
    return Matrix(matrix.data, matrix.across, matrix.down)


cdef inline Matrix one_row(double* data) noexcept nogil:
    return Matrix(data, 0, 1)


cdef inline void add_multiple(Doubles target, const double* source, double factor, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        target[i] += factor * source[i]


cdef inline void rescale(double* values, double factor, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        values[i] *= factor
