# Any model, reduced to bounded units and a target that load on independent standard normals.

from condbias._kernels.bounds cimport Bound
from condbias._kernels.cluster cimport Cluster, Moments
from condbias._kernels.figures cimport Settings
from condbias._kernels.job cimport Job
from condbias._kernels.propagation cimport Site
from condbias._kernels.quadrature cimport Grid


# Starts zeroed.
cdef struct Latent:
    Job* job
    Settings settings
    Py_ssize_t dimension
    Py_ssize_t capacity
    # The problem, in the notation of `Cluster`. Each bound's `unit` is below the capacity and names its site.
    Py_ssize_t count
    double* loadings
    Bound* bounds
    double* drift
    double rss
    double dof
    # The answer. Each bound's `predicted` is set too.
    double sigma
    double scale
    double target
    double risk  # in units of scale²
    double* mean
    bint converged
    # Working space.
    Site* sites
    Cluster* clusters
    Py_ssize_t cluster_count
    Py_ssize_t* links
    Bound* sorted
    double* packed
    double* work
    Grid grid


cdef int open_latent(
    Latent* latent, Job* job, Settings settings, Py_ssize_t dimension, Py_ssize_t count,
) except -1 nogil
cdef int sum_moments(Latent* latent, double scale, bint final, bint with_risk, Moments* total) except -1 nogil
cdef int solve_latent(Latent* latent, bint with_risk) except -1 nogil
