# Rank-one changes of an upper triangular factor R, stored by rows, by plane rotations.

from libc.math cimport sqrt

from condbias._kernels.job cimport fill
from condbias._kernels.qr cimport solve_transposed


cdef inline void add_row(double* r, Py_ssize_t size, double* row) noexcept nogil:
    """R'R gains row'row. The row is destroyed."""
    cdef double norm, cosine, sine, upper
    cdef Py_ssize_t j, k
    for k in range(size):
        norm = sqrt(r[k * size + k] * r[k * size + k] + row[k] * row[k])
        if row[k] == 0.0 or norm == 0.0:
            continue
        cosine, sine = r[k * size + k] / norm, row[k] / norm
        r[k * size + k] = norm
        for j in range(k + 1, size):
            upper = r[k * size + j]
            r[k * size + j] = cosine * upper + sine * row[j]
            row[j] = cosine * row[j] - sine * upper


cdef inline double remove_row(double* r, Py_ssize_t size, double* row, double* work) noexcept nogil:
    """R'R loses row'row. Returns the ratio of its determinants; or 0, leaving R, if that would cancel."""
    cdef double ratio = 1.0, lead, norm, cosine, sine, upper
    cdef Py_ssize_t j, k
    solve_transposed(r, size, size, row)
    for k in range(size):
        ratio -= row[k] * row[k]
    if not ratio > 0.25:
        return 0.0
    lead = sqrt(ratio)
    fill(work, size, 0.0)
    for k in range(size - 1, -1, -1):
        norm = sqrt(lead * lead + row[k] * row[k])
        cosine, sine, lead = lead / norm, row[k] / norm, norm
        for j in range(k, size):
            upper = r[k * size + j]
            r[k * size + j] = cosine * upper - sine * work[j]
            work[j] = cosine * work[j] + sine * upper
    return ratio
