cimport numpy as cnp
from libc.stdint cimport int32_t


cdef struct Span:
    # Where a cell lies in the text, inside its quotation marks if it has any.
    int32_t start
    int32_t stop


cdef class Column:
    cdef bytes text
    cdef cnp.ndarray storage
    cdef const Span* spans
    cdef Py_ssize_t size
    cdef bint from_sheet
    cdef list _texts


cdef Column column_of(bytes text, cnp.ndarray storage, Py_ssize_t size, bint from_sheet)
cdef str cell_text(const char* text, Span span)


cdef inline bint is_quoted(const char* text, Span span) noexcept nogil:
    return span.start > 0 and text[span.start - 1] == c'"'


cdef inline bint is_visible(char byte) noexcept nogil:
    """Whether a byte is certainly no part of any white space."""
    return 32 < <unsigned char>byte < 127


cdef extern from "Python.h":
    int PyErr_CheckSignals() except -1


cdef inline int poll(Py_ssize_t row) except -1:
    return PyErr_CheckSignals() if row % 16384 == 16383 else 0
