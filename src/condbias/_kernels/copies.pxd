# Inputs whose rows are copied as the fit reaches them, so that each comes from memory once.

from condbias._kernels.job cimport Rows, prefetch
from condbias._kernels.packs cimport PACK, load, store
from condbias._kernels.streams cimport LINE, stream


cdef enum:
    MOST_COPIES = 8


# From `done` to `end` the target is whole lines.
cdef struct Copy:
    double* target
    const double* source
    Py_ssize_t width
    Py_ssize_t done
    Py_ssize_t end


cdef struct Copies:
    int count
    Copy inputs[MOST_COPIES]


cdef Copies copies_of(object pending, Py_ssize_t start, Py_ssize_t stop) except *
cdef Rows source_of(const Copies* copies, Rows rows) noexcept nogil


cdef inline void copy_rows(Copies* copies, Py_ssize_t stop, bint streaming) noexcept nogil:
    """Completes the copies of the replicates before `stop`."""
    cdef Copy copy
    cdef Py_ssize_t j, wanted
    cdef int i
    for i in range(copies.count):
        copy = copies.inputs[i]
        wanted = min(stop * copy.width, copy.end)
        while streaming and copy.done < wanted:
            prefetch(<size_t>(copy.source + copy.done) + 3072)
            for j in range(LINE // PACK):
                stream(copy.target + copy.done + j * PACK, load(copy.source + copy.done + j * PACK))
            copy.done += LINE
        while copy.done < wanted:
            prefetch(<size_t>(copy.source + copy.done) + 4096)
            prefetch(<size_t>(copy.target + copy.done) + 2048)
            for j in range(LINE // PACK):
                store(copy.target + copy.done + j * PACK, load(copy.source + copy.done + j * PACK))
            copy.done += LINE
        copies.inputs[i].done = copy.done


cdef inline void copy_replicate(Copies* copies, Py_ssize_t replicate) noexcept nogil:
    """For a fit that reads the copy. It keeps a row ahead, since reading what has only just been written stalls."""
    copy_rows(copies, replicate + 2, False)
