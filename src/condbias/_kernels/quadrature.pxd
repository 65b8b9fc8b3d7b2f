# The posterior of one coefficient given bounds, on a grid of nodes.

from condbias._kernels.bounds cimport CHUNK, Bound
from condbias._kernels.job cimport Job
from condbias._kernels.vecmath cimport at_least


cdef extern from *:
    """
    #define CONDBIAS_REACH 6.9
    """
    # A normal density is negligible this many deviations out.
    const double REACH "CONDBIAS_REACH"


cdef enum:
    KEPT_FACTORS = 128


# Before the bounds apply, the coefficient less its origin is normal: `shift` ± sigma / sqrt(information).
cdef struct Block:
    double shift
    double information
    Bound* bounds
    Py_ssize_t count
    Py_ssize_t skipped  # bounds that this edit deletes are left out; -2 leaves out none


# One bounded unit at each of some nodes. Its probability is mass * exp(exponent + tilt * t), up to a constant.
cdef struct Factor:
    double tilt
    double mass[CHUNK]
    double exponent[CHUNK]
    double stretch[CHUNK]
    double mean[CHUNK]       # of y - x beta
    double variance[CHUNK]
    double pull[CHUNK]       # d log probability / d (x t)
    double stiffness[CHUNK]  # its negative derivative, less what a mixture's switching takes off


# Node t stands for the coefficient anchor + t * sigma. All else here is in units of sigma too.
cdef struct Grid:
    Job* job
    Py_ssize_t count
    Py_ssize_t capacity
    double tau          # 1 / sigma
    double anchor
    double spacing      # 0 unless the nodes are evenly spaced
    double log_scale    # what `log_density` leaves out
    double loading      # the sum of l x over the bounded units
    bint fine           # whether to reach full double precision, rather than about 1e-10
    bint detailed       # whether `total` and `spread` are filled
    double* node        # ascending
    double* rule        # quadrature weights
    double* log_density
    double* stretch     # the sum over the bounded units of E[standardised residual²] - 1
    double* total       # the sum of l E[y] over the bounded units, less its value at the anchor
    double* spread      # the sum of l² Var[y]
    double* weight      # the posterior probability of each node
    Factor* factors     # the first KEPT_FACTORS bounds at even nodes, if there is room for them


cdef int reserve(Grid* grid, Py_ssize_t count) except -1 nogil
cdef double bound_factor(
    const Bound* bound, double tau, double anchor, const double* node, Py_ssize_t count, bint detailed, Factor* factor,
) noexcept nogil
cdef int build_grid(Grid* grid, const Block* block, double reach) except -1 nogil


cdef inline double highest(const double* values, Py_ssize_t count) noexcept nogil:
    """Nodes come in fours, and so does this."""
    cdef double top = values[0]
    cdef Py_ssize_t i
    for i in range(0, count, 4):
        top = at_least(top, at_least(at_least(values[i], values[i + 1]), at_least(values[i + 2], values[i + 3])))
    return top
