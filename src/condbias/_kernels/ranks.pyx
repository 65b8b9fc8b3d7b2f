"""Sorts deletions by size. NumPy's stable sort would take twenty times as long as the fits."""

cimport numpy as cnp
from libc.math cimport fabs

from condbias._kernels.job cimport rows_of, writable_positions
from condbias._kernels.memory cimport new_rows

import numpy as np

cnp.import_array()

cdef enum:
    FEW = 256  # up to so many, comparing every pair is quicker than sorting


cdef void rank_few(const double* figure, Py_ssize_t count, Py_ssize_t* out) noexcept nogil:
    cdef double keys[<int>FEW]
    cdef Py_ssize_t tied[<int>FEW]
    cdef Py_ssize_t ahead[<int>FEW]
    cdef Py_ssize_t i, j, k, padded = (count + 3) & -4
    for i in range(count):
        keys[i] = fabs(figure[i]) if figure[i] == figure[i] else -1.0
    for i in range(count, padded):
        keys[i] = -1.0
    for i in range(padded):
        ahead[i] = tied[i] = 0
    for j in range(padded // 4):
        for i in range(padded):
            for k in range(4):
                ahead[i] -= -1 if keys[4 * j + k] > keys[i] else 0
    for i in range(count):
        out[ahead[i] + tied[ahead[i]]] = i
        tied[ahead[i]] += 1


cdef rank_many(rows):
    """The quick sort leaves ties in any order, so a second one sorts the positions within each run of them."""
    keys = np.fmin(-np.abs(rows), 1.0)
    order = keys.argsort()
    keys.sort()
    steps = keys[:, 1:] != keys[:, :-1]
    if not steps.all():
        runs = steps.cumsum(axis=1) * rows.shape[1]
        order[:, 1:] += runs
        order.sort()
        order[:, 1:] -= runs
    return order


def ranking(figures):
    """Positions along the last axis by falling magnitude, with ties in order and NaN last."""
    cdef Py_ssize_t i, count = figures.shape[figures.ndim - 1]
    rows = np.ascontiguousarray(figures).reshape(-1, count)
    if count > FEW:
        return rank_many(rows).reshape(figures.shape)
    cdef Py_ssize_t replicates = len(rows)
    order = new_rows(replicates, count, cnp.NPY_INTP)
    cdef const double* figure = rows_of(rows).data
    cdef Py_ssize_t* out = writable_positions(order)
    with nogil:
        for i in range(replicates):
            rank_few(figure + i * count, count, out + i * count)
    return order.reshape(figures.shape)
