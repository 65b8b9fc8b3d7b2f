# New arrays, in memory that is recycled when they are large.

cdef extern from *:
    """
    #ifdef __SANITIZE_ADDRESS__
    #define CONDBIAS_ALIGNMENT 0
    #else
    #define CONDBIAS_ALIGNMENT 64
    #endif
    """
    # 0 under the address sanitizer, which needs each array in a block of exactly its own size.
    const size_t ALIGNMENT "CONDBIAS_ALIGNMENT"


cdef object new_rows(Py_ssize_t count, Py_ssize_t width, int kind)
