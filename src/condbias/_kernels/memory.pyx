"""New arrays. A fresh page costs more than fitting the numbers on it, so large arrays reuse the blocks of dead ones.

The spare blocks are garbage: Python's collector frees them whenever it next runs.
"""

cimport cython
cimport numpy as cnp
from libc.string cimport memcpy

from weakref import ref

cnp.import_array()

cdef enum:
    LARGE = 1 << 18
    PAGE = 4096
    MOST_SPARE_BYTES = 1 << 30
    MOST_SPARE_BLOCKS = 128


@cython.internal
cdef class Spares:
    """Only it refers to itself, so it lasts until the next collection."""

    cdef object __weakref__
    cdef object itself
    cdef list blocks  # oldest first
    cdef Py_ssize_t size
    cdef Py_ssize_t owed  # bytes newly allocated, for which no spare has been given up yet

    def __cinit__(self):
        self.itself, self.blocks = self, []

    cdef cnp.ndarray pop(self, Py_ssize_t index):
        cdef cnp.ndarray block = self.blocks.pop(index)
        self.size -= cnp.PyArray_DIM(block, 0)
        return block

    cdef int add(self, cnp.ndarray block) except -1:
        self.blocks.append(block)
        self.size += cnp.PyArray_DIM(block, 0)
        while self.size > MOST_SPARE_BYTES or len(self.blocks) > MOST_SPARE_BLOCKS:
            self.pop(0)
        return 0

    cdef cnp.ndarray take(self, cnp.npy_intp size):
        cdef Py_ssize_t index
        for index in range(len(self.blocks) - 1, -1, -1):
            if size <= cnp.PyArray_DIM(self.blocks[index], 0) <= size + size // 8:
                return self.pop(index)
        # Giving up as much as is newly taken keeps the spares from piling on to the peak.
        self.owed = min(self.owed + size, self.size)
        while self.blocks and cnp.PyArray_DIM(self.blocks[0], 0) <= self.owed:
            self.owed -= len(self.pop(0))
        return cnp.PyArray_EMPTY(1, &size, cnp.NPY_UINT8, False)


cdef object latest = ref(Spares())


cdef Spares spares():
    global latest
    found = latest()
    if found is None:
        found = Spares()
        latest = ref(found)
    return found


@cython.internal
@cython.no_gc
cdef class Lease:
    """The owner of an array's block."""

    cdef cnp.ndarray block

    def __dealloc__(self):
        if self.block is not None:
            spares().add(self.block)


cdef object new_rows(Py_ssize_t count, Py_ssize_t width, int kind):
    """`kind` is a NumPy type number, of one byte or of eight at most."""
    cdef cnp.npy_intp shape[2]
    cdef double size = <double>count * width * (1 if kind == cnp.NPY_INT8 else 8)
    shape[0], shape[1] = count, width
    if not (ALIGNMENT and LARGE <= size <= MOST_SPARE_BYTES - PAGE):
        return cnp.PyArray_EMPTY(2, shape, kind, False)
    cdef Lease lease = Lease.__new__(Lease)
    lease.block = spares().take(<cnp.npy_intp>size + PAGE)
    cdef char* data = <char*>cnp.PyArray_DATA(lease.block)
    # A loop stalls if it writes a little further into its page than it reads into another.
    rows = cnp.PyArray_SimpleNewFromData(2, shape, kind, data + (-<size_t>data & (PAGE - 1)))
    cnp.set_array_base(rows, lease)
    return rows


def empty_rows(Py_ssize_t count, Py_ssize_t width):
    return new_rows(count, width, cnp.NPY_DOUBLE)


cpdef copied_rows(cnp.ndarray source):
    """A float64 copy of a real array, with a row for each entry of its first axis. A vector is one row."""
    cdef int axis, axes = cnp.PyArray_NDIM(source)
    cdef Py_ssize_t width = 1, size = cnp.PyArray_SIZE(source)
    for axis in range(axes > 1, axes):
        width *= cnp.PyArray_DIM(source, axis)
    cdef cnp.ndarray rows = new_rows(cnp.PyArray_DIM(source, 0) if axes > 1 else 1, width, cnp.NPY_DOUBLE)
    if cnp.PyArray_TYPE(source) == cnp.NPY_DOUBLE and cnp.PyArray_ISCARRAY_RO(source) and size < LARGE:
        memcpy(cnp.PyArray_DATA(rows), cnp.PyArray_DATA(source), size * sizeof(double))
    else:
        cnp.PyArray_CopyInto(rows.reshape((<object>source).shape), source)
    return rows


def plain_row(data, Py_ssize_t count=-1):
    """A copy of the commonest input, as one row: a plain vector of `count` floats, or of any number. Else None."""
    if not (cnp.PyArray_CheckExact(data) and cnp.PyArray_NDIM(data) == 1 and cnp.PyArray_TYPE(data) == cnp.NPY_DOUBLE):
        return None
    cdef Py_ssize_t size = cnp.PyArray_DIM(data, 0)
    return copied_rows(data) if size == count or count < 0 < size else None
