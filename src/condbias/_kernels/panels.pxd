cdef struct Rectangle:
    double mass  # probability = mass * exp(exponent), unless the mass underflows
    double exponent
    double mean1
    double mean2
    double var1
    double var2
    double cov


cdef Rectangle integrate_rectangle(
    double lower1, double upper1, double lower2, double upper2, double rho
) noexcept nogil
