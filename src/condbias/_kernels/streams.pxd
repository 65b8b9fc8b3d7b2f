# Writing past the cache. An ordinary store first reads its line from memory, which is a third of a copy's traffic.

from condbias._kernels.job cimport AHEAD, fetch
from condbias._kernels.packs cimport PACK, Pack, load


cdef extern from *:
    """
    #if defined(__GNUC__) && defined(__SSE2__)
    #include <immintrin.h>
    #define CONDBIAS_STREAMS 1
    #define condbias_fence _mm_sfence
    #ifdef __AVX2__
    static const long long condbias_heads[] = {-1, -1, -1, -1, 0, 0, 0, 0};
    #define condbias_stream _mm256_stream_pd
    #define condbias_splice(head, tail, count) \\
        _mm256_blendv_pd(tail, head, (__m256d)_mm256_loadu_si256((const __m256i*)(condbias_heads + 4 - (count))))
    #else
    #define condbias_stream _mm_stream_pd
    #define condbias_splice(head, tail, count) ((count) ? (condbias_pack)_mm_move_sd(tail, head) : (tail))
    #endif
    #else
    #define CONDBIAS_STREAMS 0
    #define condbias_fence() ((void)0)
    #define condbias_stream condbias_store
    #define condbias_splice(head, tail, count) (tail)
    #endif
    """
    const bint STREAMS "CONDBIAS_STREAMS"
    # The target is a multiple of the pack's size.
    void stream "condbias_stream"(double* target, Pack pack) noexcept nogil
    # Other threads see what was streamed only after this.
    void fence "condbias_fence"() noexcept nogil
    Pack splice "condbias_splice"(Pack head, Pack tail, Py_ssize_t count) noexcept nogil


cdef enum:
    LINE = 8  # doubles in a line of the cache


cdef inline bint outgrows_cache(double numbers) noexcept nogil:
    """Whether an array of so many would have left the cache before it is read."""
    return STREAMS and numbers > 1.5e6


cdef inline bint starts_line(const double* address) noexcept nogil:
    return <size_t>address % (LINE * sizeof(double)) == 0


cdef inline Pack stream_row(
    double* target, const double* staged, Py_ssize_t lead, Py_ssize_t end, Pack carry, const double* source,
) noexcept nogil:
    """Writes the whole packs below `end`, and returns the unfinished one. `carry` holds the first `lead` entries.

    Meanwhile it reads ahead of the `source`.
    """
    cdef Pack pack = splice(carry, load(staged), lead)
    cdef Py_ssize_t i
    for i in range(end // PACK):
        fetch(source, AHEAD + i * PACK, 1)
        stream(target + i * PACK, pack)
        pack = load(staged + (i + 1) * PACK)
    return pack
