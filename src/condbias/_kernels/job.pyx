"""The parts of a job that need the GIL."""

from numpy import empty, uint8


cdef Job start_job(list blocks, object poll) noexcept:
    """The caller keeps both objects alive until the job ends."""
    return Job(<PyObject*>blocks, <PyObject*>poll, NULL, 0, 0, 0.0)


cdef Rows rows_of(object array) except *:
    cdef const double[:, ::1] view = array
    if view is None or view.shape[0] == 0:
        return Rows(NULL, 0)
    return Rows(&view[0, 0], view.shape[1] if view.shape[0] > 1 else 0)


cdef Flags flags_of(object array) except *:
    if array is None:
        return Flags(NULL, 0)
    cdef const unsigned char[:, ::1] view = array.view(uint8)
    return Flags(&view[0, 0], view.shape[1] if view.shape[0] > 1 else 0)


cdef const Py_ssize_t* positions_of(object array) except? NULL:
    cdef const Py_ssize_t[::1] view = array
    return NULL if view is None else &view[0]


cdef double* writable(object array) except? NULL:
    cdef double[:, ::1] view = array
    return NULL if view is None else &view[0, 0]


cdef Py_ssize_t* writable_positions(object array) except? NULL:
    cdef Py_ssize_t[:, ::1] view = array
    return NULL if view is None else &view[0, 0]


cdef signed char* writable_codes(object array) except? NULL:
    cdef signed char[:, ::1] view = array
    if view is None:
        return NULL
    return &view[0, 0]


cdef int grow(Job* job, size_t size) except -1 nogil:
    # NumPy's allocator asks for huge pages, and frees the blocks however the job ends.
    cdef unsigned char[::1] block
    if ALIGNMENT:
        size = max(size, min(job.allocated, <size_t>1 << 26), <size_t>1 << 16)
    with gil:
        block = empty(max(size + ALIGNMENT, 1), uint8)
        (<list>job.blocks).append(block.base)
        job.cursor = <char*>&block[0] + (-<size_t>&block[0] & (ALIGNMENT - 1) if ALIGNMENT else 0)
    job.left = size
    job.allocated += size
    return 0


cdef int poll(Job* job) except -1 nogil:
    job.work = 0.0
    with gil:
        (<object>job.poll)()
    return 0
