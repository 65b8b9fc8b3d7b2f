# Bounded units that share some latent variables, and their moments by each method.

from condbias._kernels.bounds cimport Bound
from condbias._kernels.job cimport Job
from condbias._kernels.quadrature cimport Grid


# Unit j less its fitted value is sigma * (loadings[j] . xi + error_j * noise), with xi standard normal.
cdef struct Cluster:
    Py_ssize_t dimension
    Py_ssize_t count
    double* loadings  # count by dimension
    Bound* bounds
    double* drift     # the unobserved units' part of the target is sigma * drift . xi
    double* mean      # set to E[sigma * xi]


cdef struct Moments:
    double excess  # -d log P(bounds) / d log tau
    double target
    double risk    # in units of sigma²


cdef int pairwise_moments(
    Job* job, Cluster* cluster, double scale, bint with_risk, double* deviation, Moments* out,
) except -1 nogil
cdef int few_moments(Grid* grid, Cluster* cluster, double tau, Moments* out) except -1 nogil
cdef int line_moments(Grid* grid, Cluster* cluster, double tau, bint final, Moments* out) except -1 nogil
