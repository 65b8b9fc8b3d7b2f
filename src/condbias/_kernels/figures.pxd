# The figures that a fit reports, where they are written, and the formulas that every model shares.

from libc.math cimport NAN, fabs, sqrt

from condbias._kernels.vecmath cimport at_least


cdef extern from *:
    """
    #define CONDBIAS_LARGEST 1e60
    #define CONDBIAS_CANCELLED 1e-3
    """
    # Inputs within this factor of 1 keep every weighted square finite.
    const double LARGEST "CONDBIAS_LARGEST"
    # A downdate that leaves less than this share of a sum is redone from the data.
    const double CANCELLED "CONDBIAS_CANCELLED"


# The values of `condbias.Status`.
cdef enum:
    OK
    NO_SIGMA
    NEGATIVE_RISK
    UNDETERMINED
    NO_EXACT
    RANK_DEFICIENT
    NOT_CONVERGED
    BAD_VALUE
    BAD_ERROR
    BAD_BOUNDS
    VALUE_AND_BOUND
    BAD_DESIGN
    BAD_TARGET

# In the order of `COLUMN_NAMES`.
cdef enum:
    ESTIMATE
    BIAS
    STD_ERROR
    RISK
    SIGMA
    DOF
    TAU
    CHI2
    CHI2_DOF
    SCATTER
    INFORMATION
    ADDED_SCATTER  # T times the variance that sigma's uncertainty adds to a joint consensus
    COLUMN_COUNT


cdef struct Settings:
    bint joint
    bint population  # the target is l'y and a deleted unit becomes unobserved; otherwise a consensus
    bint quoted      # a consensus with quoted errors
    bint additive
    bint strict      # a fit with no estimate reports nothing at all
    double sigma     # NaN unless it is known
    double prior_dof
    double prior_rss


# Each pointer is NULL unless that output is wanted. A replicate has `width` entries in each column.
cdef struct Output:
    double* columns[COLUMN_COUNT]
    signed char* status
    Py_ssize_t* culprit  # the position that a bad-input status refers to
    double* coef
    double* completed
    double* summaries    # what the fit keeps for its deletions
    Py_ssize_t width


cdef Settings settings_of(object problem) except *
cdef Output output_of(dict arrays, Py_ssize_t width) except *
cdef void report_failure(Output* output, Py_ssize_t first, Py_ssize_t count, int status) noexcept nogil
cdef void report_failed_fit(
    Output* output, Py_ssize_t replicate, Py_ssize_t units, Py_ssize_t coefficients, int status,
) noexcept nogil


cdef inline bint in_range(double x) noexcept nogil:
    return fabs(x) <= LARGEST


cdef inline bint all_in_range(const double* value, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, sound = -1, half = count // 8 * 4
    # Two checks at a time halve the loop's overhead.
    for i in range(half):
        sound &= -<Py_ssize_t>(in_range(value[i]) & in_range(value[half + i]))
    for i in range(2 * half, count):
        sound &= -<Py_ssize_t>in_range(value[i])
    return sound != 0


cdef inline bint usable_variance(double variance) noexcept nogil:
    return (variance >= 1.0 / (LARGEST * LARGEST)) & (variance <= LARGEST * LARGEST)


cdef inline double sigma_of(double rss, double dof, Settings settings) noexcept nogil:
    cdef double estimated = sqrt(at_least(rss, 0.0) * (1.0 / dof)) if dof > 0.0 else <double>NAN
    return settings.sigma if settings.sigma == settings.sigma else estimated


cdef inline bint dwarfs_sigma(double chi2, Settings settings) noexcept nogil:
    """Whether results scatter so far beyond a given sigma that their rounding rivals the standard error."""
    return chi2 > 1e6 * settings.sigma * settings.sigma


cdef inline double floor_of(Settings settings) noexcept nogil:
    """The least scale that a consensus is allowed: that of its quoted errors."""
    return 1.0 if settings.quoted and settings.sigma != settings.sigma else 0.0


cdef inline double scale_of(double sigma, Settings settings) noexcept nogil:
    """The sigma at which moments are taken."""
    cdef double undetermined = 1.0 if settings.quoted else <double>NAN
    return at_least(sigma, floor_of(settings) if settings.joint else 0.0) if sigma == sigma else undetermined


cdef inline double reciprocal(double scale) noexcept nogil:
    """Kept finite, so that the moments at sigma = 0 come out as their limits."""
    return 1.0 / at_least(scale, 1e-140)


cdef inline double scatter_of(double chi2, double chi2_dof, Settings settings) noexcept nogil:
    cdef double alone = 1.0 if settings.quoted else <double>NAN
    cdef double estimated = at_least(chi2, 0.0) * (1.0 / chi2_dof) if chi2_dof > 0.0 else alone
    return settings.sigma * settings.sigma if settings.sigma == settings.sigma else estimated


cdef inline double std_error_of(double scatter, double variance, Settings settings) noexcept nogil:
    """Of a consensus whose internal variance is 1/T = `variance`."""
    return sqrt(at_least(scatter, floor_of(settings)) * variance)


cdef inline double risk_of(double unit_risk, double scale) noexcept nogil:
    """From the risk in units of scale². With nothing to predict it is 0, whatever the scale."""
    cdef double risk = unit_risk * scale * scale if unit_risk > 0.0 or scale == 0.0 else <double>NAN
    return 0.0 if unit_risk == 0.0 else fabs(risk)


cdef inline int status_of(double estimate, double unit_risk, double sigma, double scale) noexcept nogil:
    if sigma != sigma and estimate != estimate and scale != scale:
        return NO_SIGMA
    if estimate != estimate or unit_risk != unit_risk:
        return UNDETERMINED
    if unit_risk < 0.0 and scale > 0.0:
        return NEGATIVE_RISK
    return NO_SIGMA if sigma != sigma else OK
