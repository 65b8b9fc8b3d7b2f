"""Plans the copies that a fit makes on its way."""

from condbias._kernels.job cimport rows_of, writable
from condbias._kernels.streams cimport starts_line


cdef Copy plan_copy(double* target, Rows source, Py_ssize_t start, Py_ssize_t stop) noexcept:
    """The parts of a line at either end are copied at once."""
    cdef Copy copy = Copy(target, source.data, source.stride, start * source.stride, stop * source.stride)
    while copy.done < copy.end and not starts_line(target + copy.done):
        target[copy.done] = source.data[copy.done]
        copy.done += 1
    while copy.done < copy.end and not starts_line(target + copy.end):
        copy.end -= 1
        target[copy.end] = source.data[copy.end]
    return copy


cdef Copies copies_of(object pending, Py_ssize_t start, Py_ssize_t stop) except *:
    """The caller keeps the arrays alive."""
    cdef Copies copies
    copies.count = 0
    for copy, source in pending:
        if copies.count == MOST_COPIES:
            raise TypeError("A kernel was handed too many inputs to copy.")
        copies.inputs[copies.count] = plan_copy(writable(copy), rows_of(source), start, stop)
        copies.count += 1
    return copies


cdef Rows source_of(const Copies* copies, Rows rows) noexcept nogil:
    """What these rows are being copied from, or else the rows themselves."""
    cdef int i
    for i in range(copies.count):
        if copies.inputs[i].target == rows.data:
            return Rows(copies.inputs[i].source, rows.stride)
    return rows
