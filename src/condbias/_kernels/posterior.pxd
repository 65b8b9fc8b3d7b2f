# Moments of one coefficient and of its bounded units, from a grid.

from condbias._kernels.bounds cimport CHUNK
from condbias._kernels.quadrature cimport Block, Grid


# Means are in the data's units; variances are in units of sigma².
cdef struct Posterior:
    double excess          # -d log P(bounds) / d log tau
    double mean            # of the coefficient, less its origin
    double variance
    double total           # E[sum of l y over the bounded units], each y less its fitted value
    double total_variance
    double covariance      # of that sum with the coefficient
    double log_evidence
    bint covered           # whether the grid reached far enough


cdef struct Posteriors:
    double excess[CHUNK]
    double mean[CHUNK]
    double variance[CHUNK]
    double total[CHUNK]
    double total_variance[CHUNK]
    double covariance[CHUNK]
    double uncovered[CHUNK]  # positive or NaN where the grid does not reach far enough


cdef int integrate(Grid* grid, const Block* block, double reach, Posterior* posterior) except -1 nogil
cdef void predict_bounds(const Grid* grid, const Block* block) noexcept nogil
cdef void reweight(
    const Grid* grid, const Block* block, const Posterior* whole,
    const double* shift, const double* information, Py_ssize_t count, Posteriors* edited,
) noexcept nogil
cdef int drop_bounds(
    const Grid* grid, const Block* block, const Posterior* whole, const Block* edited, Py_ssize_t first,
    Grid* scratch, Posterior* posterior,
) except -1 nogil


cdef inline double target_of(const Posterior* posterior, double drift) noexcept nogil:
    """The predicted part of the target. `drift` is the sum of l x over the unobserved units."""
    return posterior.total + drift * posterior.mean


cdef inline double unit_risk_of(const Posterior* posterior, double drift) noexcept nogil:
    """Its variance, apart from the unobserved units' own errors."""
    return posterior.total_variance + drift * (2.0 * posterior.covariance + drift * posterior.variance)
