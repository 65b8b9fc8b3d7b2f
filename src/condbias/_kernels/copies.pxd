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


cdef inline void copy_input(Copy* copy, Py_ssize_t stop, bint streaming) noexcept nogil:
    """Completes the copy of the replicates before `stop`."""
    cdef double* target = copy.target
    cdef const double* source = copy.source
    cdef Py_ssize_t j, done = copy.done, wanted = min(stop * copy.width, copy.end)
    while streaming and done < wanted:
        prefetch(<size_t>(source + done) + 3072)
        for j in range(LINE // PACK):
            stream(target + done + j * PACK, load(source + done + j * PACK))
        done += LINE
    while done < wanted:
        prefetch(<size_t>(source + done) + 4096)
        prefetch(<size_t>(target + done) + 2048)
        for j in range(LINE // PACK):
            store(target + done + j * PACK, load(source + done + j * PACK))
        done += LINE
    copy.done = done


cdef inline void copy_rows(Copies* copies, Py_ssize_t stop, bint streaming) noexcept nogil:
    cdef int i
    for i in range(copies.count):
        copy_input(&copies.inputs[i], stop, streaming)


cdef inline void copy_replicate(Copies* copies, Py_ssize_t replicate) noexcept nogil:
    """For a fit that reads the copy. It keeps a row ahead, since reading what has only just been written stalls."""
    copy_rows(copies, replicate + 2, False)
