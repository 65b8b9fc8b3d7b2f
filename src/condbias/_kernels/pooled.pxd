# The loop for a consensus in which every result is exact: a plain weighted mean, read straight from the inputs.

from condbias._kernels.downdates cimport Downdate, downdate
from condbias._kernels.figures cimport (
    BIAS, CANCELLED, CHI2, CHI2_DOF, DOF, ESTIMATE, INFORMATION, SCATTER, SIGMA, STD_ERROR, Output, Settings,
    scatter_of, sigma_of, std_error_of,
)
from condbias._kernels.strata cimport Model
from condbias._kernels.sums cimport Summary


# Starts zeroed.
cdef struct PooledSpace:
    double* weight
    double* masked         # the same, with zeros for the removed results
    const double* weighed  # the row of errors that `weight` came from
    bint usable


cdef Py_ssize_t summarise_pooled(
    PooledSpace* space, const Model* model, Py_ssize_t replicate, Summary* summary,
) except -1 nogil
cdef void report_pooled(
    const Model* model, const Summary* summary, Py_ssize_t count, Output* output, Py_ssize_t replicate,
) noexcept nogil
cdef Py_ssize_t delete_pooled(
    PooledSpace* space, const Model* model, const Summary* summary, Output* output, Py_ssize_t replicate,
    Py_ssize_t* doubted,
) except -1 nogil


cdef inline double figure(
    int column, Settings settings, const Summary* whole, double dof, Downdate left,
) noexcept nogil:
    """One figure of what a downdate leaves, which has `dof` degrees of freedom."""
    cdef double rss = whole.rss - left.drop if dof > 0.0 else 0.0
    if column == BIAS:
        return left.fall
    if column == ESTIMATE:
        return whole.origin + (whole.shift - left.fall)
    if column == STD_ERROR:
        return std_error_of(scatter_of(rss, dof, settings), left.variance, settings)
    if column == SIGMA:
        return sigma_of(rss, dof, settings)
    if column == SCATTER:
        return scatter_of(rss, dof, settings)
    if column == INFORMATION:
        return 1.0 / left.variance
    if column == DOF or column == CHI2_DOF:
        return dof
    return rss if column == CHI2 else 0.0


cdef inline Downdate without(Summary whole, double value, double weight) noexcept nogil:
    cdef double residual = (value - whole.origin) - whole.shift
    return downdate(whole.information, weight, weight * residual, weight * residual * residual)


cdef inline bint cancels(Summary whole, double weight, Downdate left) noexcept nogil:
    return (weight > (1.0 - CANCELLED) * whole.information) | (left.drop > (1.0 - CANCELLED) * whole.rss)
