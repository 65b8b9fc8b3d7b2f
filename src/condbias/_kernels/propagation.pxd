# Expectation propagation, for a cluster of three or more bounds on two or more latent variables.

from condbias._kernels.cluster cimport Cluster, Moments
from condbias._kernels.job cimport Job


# The normal factor exp(shift * f - precision * f² / 2) that stands in for a bound, with f = loading . xi.
cdef struct Site:
    double precision
    double shift


cdef int propagate(
    Job* job, Cluster* cluster, double tau, bint with_risk, Site* sites, double* work, Moments* out,
) except -1 nogil


cdef inline Py_ssize_t propagation_room(Py_ssize_t dimension, Py_ssize_t count) noexcept nogil:
    """Enough working space for any cluster up to this size."""
    cdef Py_ssize_t crowded = min(dimension, count)
    return dimension * (dimension + 3) + count + (count + crowded) * crowded + 4 * count
