# What every long loop needs while it runs without the GIL: memory, its replicate's rows, and a way to stop.

from cpython.object cimport PyObject

from condbias._kernels.memory cimport ALIGNMENT


cdef extern from *:
    """
    #ifdef __GNUC__
    #define CONDBIAS_PREFETCH(address) __builtin_prefetch((const void*)(address))
    #else
    #define CONDBIAS_PREFETCH(address) ((void)0)
    #endif
    """
    void prefetch "CONDBIAS_PREFETCH"(size_t address) noexcept nogil
    # An array that overlaps no other, which lets a loop over many of them vectorise.
    ctypedef double* Doubles "double *CYTHON_RESTRICT"


cdef enum:
    AHEAD = 320  # how many numbers a loop reads while memory answers


cdef struct Job:
    PyObject* blocks  # a list that owns the memory
    PyObject* poll    # a callable that raises when the work should stop
    char* cursor
    size_t left
    size_t allocated
    double work       # rough nanoseconds since the last poll


cdef struct Rows:
    const double* data  # NULL when the input was not given
    Py_ssize_t stride   # 0 when the replicates share one row


cdef struct Flags:
    const unsigned char* data
    Py_ssize_t stride


cdef Job start_job(list blocks, object poll) noexcept
# These check an array's type and layout, and give NULL for None. The caller keeps the array alive.
# Keeping memoryviews out of this header spares each module that includes it 130 kB of support code.
cdef Rows rows_of(object array) except *
cdef Flags flags_of(object array) except *
cdef const Py_ssize_t* positions_of(object array) except? NULL
cdef double* writable(object array) except? NULL
cdef Py_ssize_t* writable_positions(object array) except? NULL
cdef signed char* writable_codes(object array) except? NULL
cdef int grow(Job* job, size_t size) except -1 nogil
cdef int poll(Job* job) except -1 nogil


cdef inline void* allocate(Job* job, size_t size) except NULL nogil:
    """Memory that lasts as long as the job."""
    if ALIGNMENT:
        size = (size + 2 * ALIGNMENT - 1) & ~(ALIGNMENT - 1)
    if size >= job.left:
        grow(job, size)
    job.cursor += size
    job.left -= size
    return job.cursor - size


cdef inline double* doubles(Job* job, Py_ssize_t count) except NULL nogil:
    return <double*>allocate(job, count * sizeof(double))


cdef inline Py_ssize_t* indices(Job* job, Py_ssize_t count) except NULL nogil:
    return <Py_ssize_t*>allocate(job, count * sizeof(Py_ssize_t))


cdef inline int spend(Job* job, double nanoseconds) except -1 nogil:
    """Accounts for work done, and lets Ctrl-C in about twenty times a second."""
    job.work += nanoseconds
    if job.work > 5e7:
        poll(job)
    return 0


cdef inline const double* row(Rows rows, Py_ssize_t replicate) noexcept nogil:
    return rows.data + replicate * rows.stride if rows.data != NULL else NULL


cdef inline const unsigned char* flag_row(Flags flags, Py_ssize_t replicate) noexcept nogil:
    if flags.data == NULL:
        return NULL
    return flags.data + replicate * flags.stride


cdef inline void fetch(const double* array, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """Starts to bring these entries into the cache. They may lie past the end of the array."""
    cdef Py_ssize_t line
    for line in range((count + 7) // 8):
        prefetch(<size_t>array + 8 * first + 64 * line)


cdef inline void read_ahead(const double* numbers, Py_ssize_t count) noexcept nogil:
    """Asks for as many numbers some way further on, which the processor does not do by itself."""
    fetch(numbers, AHEAD, min(count, 512))


cdef inline void fill(double* array, Py_ssize_t count, double value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        array[i] = value
