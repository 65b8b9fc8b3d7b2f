# As many doubles as fill a vector register. Compilers will not reorder a sum to vectorise it, and do badly with
# partial sums kept in arrays, so loops that add things up work on packs. They take +, - and *, with packs or doubles.

from libc.math cimport fabs


cdef extern from *:
    """
    #include <string.h>
    #if !defined(__GNUC__)
    #define CONDBIAS_PACK 1
    typedef double condbias_pack;
    #else
    #ifdef __AVX2__
    #define CONDBIAS_PACK 4
    #else
    #define CONDBIAS_PACK 2
    #endif
    typedef double condbias_pack __attribute__((vector_size(8 * CONDBIAS_PACK)));
    #endif
    static inline condbias_pack condbias_load(const double* from) {
        condbias_pack p; memcpy(&p, from, sizeof p); return p;
    }
    static inline void condbias_store(double* to, condbias_pack p) { memcpy(to, &p, sizeof p); }
    static inline condbias_pack condbias_zeros(void) { condbias_pack p = {0}; return p; }
    """
    ctypedef double Pack "condbias_pack"
    const Py_ssize_t PACK "CONDBIAS_PACK"
    Pack load "condbias_load"(const double* source) noexcept nogil
    void store "condbias_store"(double* target, Pack pack) noexcept nogil
    Pack zeros "condbias_zeros"() noexcept nogil


cdef inline double total_of(Pack pack) noexcept nogil:
    cdef double parts[4]
    store(parts, pack)
    if PACK == 4:
        return (parts[0] + parts[2]) + (parts[1] + parts[3])
    return parts[0] + parts[1] if PACK == 2 else parts[0]


cdef inline Pack magnitudes(Pack pack) noexcept nogil:
    cdef double parts[4]
    cdef Py_ssize_t i
    store(parts, pack)
    for i in range(PACK):
        parts[i] = fabs(parts[i])
    return load(parts)
