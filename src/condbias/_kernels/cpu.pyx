"""What the processor can run. Built for the baseline alone, so that it is always safe to load."""

cdef extern from *:
    """
    #if defined(_M_X64) && defined(_MSC_VER)
    #include <windows.h>
    #define condbias_has_avx2() IsProcessorFeaturePresent(40 /* PF_AVX2_INSTRUCTIONS_AVAILABLE */)
    #elif defined(__x86_64__)
    #define condbias_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #else
    #define condbias_has_avx2() 0
    #endif
    """
    bint condbias_has_avx2()


def has_avx2():
    """Whether the processor and the operating system support AVX2 and FMA."""
    return condbias_has_avx2()
