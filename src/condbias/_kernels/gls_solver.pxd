# A model with its working space, and the outcomes that it gives for a tile.

from libc.math cimport NAN

from condbias._kernels.gls cimport LANES, Model
from condbias._kernels.gls_deletions cimport Planner
from condbias._kernels.latent cimport Latent


# Each member is an array of doubles with an entry for each lane.
cdef struct Outcomes:
    double reference[LANES]  # the estimate is reference + offset
    double offset[LANES]
    double rss[LANES]
    double chi2[LANES]
    double chi2_dof[LANES]
    double variance[LANES]   # 1 / information
    double unit_risk[LANES]
    double sigma[LANES]
    double scale[LANES]
    double dof[LANES]
    double extra[LANES]      # tau²
    double added_scatter[LANES]
    double status[LANES]     # a failure; OK leaves the status to the figures


# What is worked out beyond the estimate, as bits.
ctypedef int Wants

cdef enum:
    WITH_CHI2 = 1
    WITH_SCALE = 2  # and all else that costs little
    WITH_VARIANCE = 4
    WITH_RISK = 8
    WITH_ADDED_SCATTER = 16
    WITH_PREDICTIONS = 32


# One lane's bounded unit.
cdef struct Limits:
    double lower  # both are measured from its prediction
    double upper
    double width


# Starts zeroed.
cdef struct Solver:
    Model model
    Planner planner
    double* deleted      # each lane's e for the last set, in one regression and then the other
    # For bounds:
    Latent latent
    Py_ssize_t room      # the dimension that these have memory for
    Py_ssize_t edition   # of the model that `predictor` is for
    double* predictor    # each exact unit's weight in each bounded unit's prediction, then the latter's variance
    double* work
    Limits* limits
    double sigma[LANES]  # of the fit


cdef inline void blank_lane(Outcomes* out, Py_ssize_t lane, int status) noexcept nogil:
    cdef size_t k
    for k in range(sizeof(Outcomes) // sizeof(out.status)):
        (<double*>out)[k * LANES + lane] = NAN
    out.status[lane] = status


cdef inline void copy_lane(Outcomes* out, Py_ssize_t lane, const Outcomes* source, Py_ssize_t other) noexcept nogil:
    cdef size_t k
    for k in range(sizeof(Outcomes) // sizeof(out.status)):
        (<double*>out)[k * LANES + lane] = (<const double*>source)[k * LANES + other]
