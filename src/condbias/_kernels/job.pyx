"""The parts of a job that need the GIL."""

cimport numpy as cnp

from condbias._kernels.memory cimport new_rows

cnp.import_array()


cdef Job start_job(list blocks, object poll) noexcept:
    """The caller keeps both objects alive until the job ends."""
    return Job(<PyObject*>blocks, <PyObject*>poll, NULL, 0, 0, 0.0)


cdef void* data_of(cnp.ndarray array, int kind, int dimensions, bint writing) except? NULL:
    """Asking NumPy directly is some thirty times quicker than a memoryview, which a small fit would notice."""
    if array is None:
        return NULL
    cdef bint usable = cnp.PyArray_ISCARRAY(array) if writing else cnp.PyArray_ISCARRAY_RO(array)
    cdef bint alike = cnp.PyArray_TYPE(array) == kind or cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), kind)
    if not (usable and alike and cnp.PyArray_NDIM(array) == dimensions):
        raise TypeError("A kernel was handed an array of the wrong type, shape or layout.")
    return cnp.PyArray_DATA(array) if cnp.PyArray_SIZE(array) else NULL


cdef Py_ssize_t stride_of(cnp.ndarray array) noexcept:
    return 0 if array is None or cnp.PyArray_DIM(array, 0) == 1 else cnp.PyArray_DIM(array, 1)


cdef Rows rows_of(object array) except *:
    return Rows(<const double*>data_of(array, cnp.NPY_DOUBLE, 2, False), stride_of(array))


cdef Flags flags_of(object array) except *:
    return Flags(<const unsigned char*>data_of(array, cnp.NPY_BOOL, 2, False), stride_of(array))


cdef const Py_ssize_t* positions_of(object array) except? NULL:
    return <const Py_ssize_t*>data_of(array, cnp.NPY_INTP, 1, False)


cdef double* writable(object array) except? NULL:
    return <double*>data_of(array, cnp.NPY_DOUBLE, 2, True)


cdef Py_ssize_t* writable_positions(object array) except? NULL:
    return <Py_ssize_t*>data_of(array, cnp.NPY_INTP, 2, True)


cdef signed char* writable_codes(object array) except? NULL:
    return <signed char*>data_of(array, cnp.NPY_INT8, 2, True)


cdef int grow(Job* job, size_t size) except -1 nogil:
    # NumPy's allocator asks for huge pages, and frees the blocks however the job ends.
    if ALIGNMENT:
        size = max(size, min(job.allocated // 4, <size_t>1 << 23), <size_t>1 << 16)
    with gil:
        block = new_rows(1, max(size + ALIGNMENT, 1), cnp.NPY_INT8)
        (<list>job.blocks).append(block)
        job.cursor = <char*>cnp.PyArray_DATA(block)
    if ALIGNMENT:
        job.cursor += -<size_t>job.cursor & (ALIGNMENT - 1)
    job.left = size
    job.allocated += size
    return 0


cdef int poll(Job* job) except -1 nogil:
    job.work = 0.0
    with gil:
        (<object>job.poll)()
    return 0
