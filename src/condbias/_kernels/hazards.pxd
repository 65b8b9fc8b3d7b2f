# The mean of a standard normal above a limit, from local polynomials. They are good to about 1e-15, absolutely.

from libc.math cimport fabs

from condbias._kernels.normal cimport half_line
from condbias._kernels.vecmath cimport clip, polynomial


cdef extern from *:
    """
    #define CONDBIAS_HAZARD_EDGE 8.5
    #define CONDBIAS_HAZARD_REACH 0.55
    """
    # There is a series every eighth of a deviation within this of 0. Below that the mean is negligible.
    const double EDGE "CONDBIAS_HAZARD_EDGE"
    # How far from its centre a series serves.
    const double SERIES_REACH "CONDBIAS_HAZARD_REACH"


cdef enum:
    TERMS = 15
    SERIES_COUNT = 137


cdef struct Series:
    double centre
    double coefficients[TERMS]


cdef Series[<int>SERIES_COUNT] HAZARD_SERIES


cdef inline const Series* series_near(double a) noexcept nogil:
    """`a` is not NaN."""
    return &HAZARD_SERIES[<int>(8.0 * (clip(a, -EDGE, EDGE) + EDGE) + 0.5)]


cdef inline bint serves(const Series* series, double a) noexcept nogil:
    return fabs(a - series.centre) <= SERIES_REACH


cdef inline double sum_series(const Series* series, double a) noexcept nogil:
    return polynomial(series.coefficients, TERMS, a - series.centre)


cdef inline double hazard(double a) noexcept nogil:
    if fabs(a) <= EDGE:
        return sum_series(series_near(a), a)
    return 0.0 if a < 0.0 else half_line(a).mean
