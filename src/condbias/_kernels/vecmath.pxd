# Elementary functions without branches or library calls, so that a plain loop over them vectorises.

from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport uint64_t

from condbias._kernels.coefficients cimport EXP_SERIES, LOG_SERIES


# Cython cannot mark a function as always inlined, but it inherits that from an earlier C prototype.
cdef extern from *:
    """
    #include <stdint.h>
    #include <string.h>
    #ifdef _MSC_VER
    #define CONDBIAS_INLINE static __forceinline
    #else
    #define CONDBIAS_INLINE static inline __attribute__((always_inline))
    #endif
    CONDBIAS_INLINE uint64_t condbias_to_bits(double x) { uint64_t b; memcpy(&b, &x, 8); return b; }
    CONDBIAS_INLINE double condbias_from_bits(uint64_t b) { double x; memcpy(&x, &b, 8); return x; }
    CONDBIAS_INLINE double condbias_polynomial(const double*, int, double);
    CONDBIAS_INLINE double condbias_fast_exp(double);
    CONDBIAS_INLINE double condbias_fast_expm1(double);
    CONDBIAS_INLINE double condbias_fast_log(double);
    """
    uint64_t to_bits "condbias_to_bits"(double x) noexcept nogil
    double from_bits "condbias_from_bits"(uint64_t bits) noexcept nogil


cdef inline double at_most(double x, double limit) noexcept nogil:
    """Unlike fmin, this is one instruction and keeps a NaN in x."""
    return limit if limit < x else x


cdef inline double at_least(double x, double limit) noexcept nogil:
    return limit if limit > x else x


cdef inline double clip(double x, double low, double high) noexcept nogil:
    return at_most(at_least(x, low), high)


cdef inline double polynomial "condbias_polynomial"(const double* c, int terms, double x) noexcept nogil:
    """Horner's rule on the even and odd powers apart, which halves the chain of dependent steps."""
    cdef double square = x * x, last = c[terms - 1], other = c[terms - 2]
    cdef int i
    for i in range(1, (terms + 1) // 2):
        last = last * square + c[terms - 1 - 2 * i]
    for i in range(1, terms // 2):
        other = other * square + c[terms - 2 - 2 * i]
    return other * x + last if terms % 2 else last * x + other


cdef inline double expm1_near_zero(double r) noexcept nogil:
    return r + r * r * polynomial(EXP_SERIES, 10, r)


cdef inline double fast_exp "condbias_fast_exp"(double x) noexcept nogil:
    """exp(x) to about 1 ulp. Results below the smallest normal number are 0."""
    # Adding 1.5 * 2^52 rounds to an integer and leaves it in the low bits.
    cdef double shifted = x * 1.4426950408889634 + 6755399441055744.0
    cdef double power = shifted - 6755399441055744.0
    cdef double r = (x - power * 0.6931471803691238) - power * 1.9082149292705877e-10
    cdef double result = from_bits(to_bits(1.0 + expm1_near_zero(r)) + (to_bits(shifted) << 52))
    result = 0.0 if x < -708.396 else result
    return result if x <= 709.782712893384 else x + <double>INFINITY


cdef inline double fast_expm1 "condbias_fast_expm1"(double x) noexcept nogil:
    cdef double near = expm1_near_zero(x), far = fast_exp(x) - 1.0
    return near if fabs(x) < 0.3465 else far


cdef inline double fast_log "condbias_fast_log"(double x) noexcept nogil:
    """log(x) to about 1 ulp, with -inf at 0 and NaN below."""
    cdef double normalised = x * (18014398509481984.0 if x < 1e-300 else 1.0)
    # The offset moves the point where the exponent steps from 1 to sqrt(1/2).
    cdef uint64_t exponent = (to_bits(normalised) + <uint64_t>0x00095F619980C433ULL) >> 52
    cdef double f = from_bits(to_bits(normalised) - ((exponent - 1023) << 52)) - 1.0
    cdef double power = from_bits(exponent | to_bits(4503599627370496.0)) - (4503599627370496.0 + 1023.0)
    power -= 54.0 if x < 1e-300 else 0.0
    cdef double s = f / (2.0 + f), half_square = 0.5 * f * f
    cdef double small = s * (half_square + s * s * polynomial(LOG_SERIES, 7, s * s))
    cdef double result = f - (half_square - (small + power * 1.9082149292705877e-10))
    result += power * 0.6931471803691238
    result = result if x < <double>INFINITY else x
    result = -<double>INFINITY if x == 0.0 else result
    return <double>NAN if x < 0.0 else result
