"""Sorts deletions by size. NumPy's stable sort would take twenty times as long as the fits."""

cimport numpy as cnp
from libc.math cimport fabs

from condbias._kernels.job cimport (
    Flags, Job, Rows, allocate, flag_row, flags_of, row, rows_of, spend, start_job, writable_positions,
)
from condbias._kernels.memory cimport new_rows
from condbias._kernels.pooled cimport is_present

import numpy as np

cnp.import_array()

cdef enum:
    FEW = 256  # up to so many, comparing every pair is quicker than sorting
    LEFT_OUT = -2  # a key below that of any figure


cdef struct Entry:
    double key
    Py_ssize_t position


cdef inline bint trails(Entry one, Entry other) noexcept nogil:
    return (one.key < other.key) | ((one.key == other.key) & (one.position > other.position))


cdef inline void replace_last(Entry* heap, Py_ssize_t count, Entry entry) noexcept nogil:
    """The heap has on top the entry that trails all others, and a spare place at its end."""
    cdef Py_ssize_t parent = 0, child = 1
    while child < count:
        child += (child + 1 < count) & trails(heap[child + 1], heap[child])
        if not trails(heap[child], entry):
            break
        heap[parent], parent, child = heap[child], child, 2 * child + 1
    heap[parent] = entry


cdef inline double key_of(double figure) noexcept nogil:
    return fabs(figure) if figure == figure else -1.0


cdef void order_few(double* keys, Py_ssize_t count, Py_ssize_t* out) noexcept nogil:
    """By falling key, with ties in order. There is room to pad the keys to a multiple of four."""
    cdef Py_ssize_t tied[<int>FEW]
    cdef Py_ssize_t ahead[<int>FEW]
    cdef Py_ssize_t i, j, k, padded = (count + 3) & -4
    for i in range(count, padded):
        keys[i] = LEFT_OUT
    for i in range(padded):
        ahead[i] = tied[i] = 0
    for j in range(padded // 4):
        for i in range(padded):
            for k in range(4):
                ahead[i] -= -1 if keys[4 * j + k] > keys[i] else 0
    for i in range(count):
        out[ahead[i] + tied[ahead[i]]] = i
        tied[ahead[i]] += 1


cdef void lead_few(
    const double* bias, const double* value, const unsigned char* removed, Py_ssize_t units, Py_ssize_t count,
    Py_ssize_t* out,
) noexcept nogil:
    cdef double keys[<int>FEW]
    cdef Py_ssize_t order[<int>FEW]
    cdef Py_ssize_t i
    for i in range(units):
        keys[i] = key_of(bias[i]) if is_present(value, removed, i) else LEFT_OUT
    order_few(keys, units, order)
    for i in range(count):
        out[i] = -1 if keys[order[i]] == LEFT_OUT else order[i]


cdef void lead_many(
    const double* bias, const double* value, const unsigned char* removed, Py_ssize_t units, Entry* heap,
    Py_ssize_t count, Py_ssize_t* out,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count + 1):
        heap[i] = Entry(LEFT_OUT, -1)
    for i in range(units):
        if key_of(bias[i]) > heap[0].key and is_present(value, removed, i):
            replace_last(heap, count, Entry(key_of(bias[i]), i))
    for i in range(count - 1, -1, -1):
        out[i] = heap[0].position
        replace_last(heap, i, heap[i])


def leaders(problem, biases, Py_ssize_t count, poll):
    """The exact units by falling influence, ties by position. Undetermined deletions come last, and -1 after them."""
    cdef list blocks = []
    cdef Job job = start_job(blocks, poll)
    cdef Rows bias = rows_of(biases), value = rows_of(problem.value)
    cdef Flags removed = flags_of(problem.removed)
    cdef Py_ssize_t replicate, replicates = problem.replicates, units = problem.units
    positions = new_rows(replicates, count, cnp.NPY_INTP)
    cdef Py_ssize_t* out = writable_positions(positions)
    cdef Entry* heap = <Entry*>allocate(&job, (count + 1) * sizeof(Entry))
    cdef const double* own
    cdef const unsigned char* gone
    with nogil:
        for replicate in range(replicates if count else 0):
            own, gone = row(value, replicate), flag_row(removed, replicate)
            if units <= FEW and units * units < 1000 * count:
                lead_few(row(bias, replicate), own, gone, units, count, out + replicate * count)
            else:
                lead_many(row(bias, replicate), own, gone, units, heap, count, out + replicate * count)
            spend(&job, 2.0 * units + 50.0 * count)
    return positions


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
    cdef double keys[<int>FEW]
    cdef Py_ssize_t i, j, count = figures.shape[figures.ndim - 1]
    rows = np.ascontiguousarray(figures).reshape(-1, count)
    if count > FEW:
        return rank_many(rows).reshape(figures.shape)
    cdef Py_ssize_t replicates = len(rows)
    order = new_rows(replicates, count, cnp.NPY_INTP)
    cdef const double* figure = rows_of(rows).data
    cdef Py_ssize_t* out = writable_positions(order)
    with nogil:
        for i in range(replicates):
            for j in range(count):
                keys[j] = key_of(figure[i * count + j])
            order_few(keys, count, out + i * count)
    return order.reshape(figures.shape)
