# The model with any design X and a diagonal W, factorised for one replicate.

from condbias._kernels.bounds cimport Bound
from condbias._kernels.figures cimport CANCELLED, Settings
from condbias._kernels.job cimport Flags, Job, Rows, spend
from condbias._kernels.qr cimport TILE_STRIDE
from condbias._kernels.sums cimport dot
from condbias._kernels.tiles cimport Tile, Tiles, Units


# What is known of X, w and l since they last changed.
cdef enum:
    UNCHECKED
    SOUND
    FAULTY


# The head of a factorisation. R, the coefficients, the loading and the drift follow it in memory.
cdef struct Totals:
    double exact_count
    double bound_count
    double known        # the sum of l y over the exact units
    double noise        # the sum of l² w over the unobserved units
    double rss
    double dof
    double growth       # of rounding errors in the rows of Q
    double least_share  # of the determinant times RSS that a downdate must leave
    double alike        # once saved, the first of the consecutive replicates that differ only in their exact values


cdef struct Regression:
    Job* job
    Settings settings
    Py_ssize_t unit_count
    Py_ssize_t p
    Rows value
    Rows design
    Rows variance
    Rows target
    Rows lower
    Rows upper
    Flags removed
    const double* prior  # the triangular factor of the prior's rows
    const double* states  # each replicate's factorisation, saved by the first evaluation; or NULL
    Py_ssize_t last_edition  # of the units, when a replicate was last saved or restored
    double last_alike        # as in that replicate's totals
    Units units
    int design_state
    Tiles reflected
    Tiles whitened
    Totals* totals
    double* r        # of (X, y), p + 1 square
    double* coef
    double* loading  # the drift, in the coordinates that make the coefficients standard normal
    double* drift    # the sum of l x over the unobserved units
    double* pinned   # non-zero for each column of X that depends on earlier ones
    double* work
    Bound* bounds    # their limits are as given, and `unit` is the position
    double magnitude      # at least the largest exact value that is not deleted
    Py_ssize_t dependent  # the first pinned column, or -1
    bint drift_estimable  # whether the exact units determine the unobserved units' total even so
    bint bounds_estimable


cdef int open_regression(Regression* model, Job* job, object problem) except -1
cdef int make_room(Regression* model, double spare) except -1 nogil
cdef Py_ssize_t room_needed(Py_ssize_t unit_count, Py_ssize_t p) noexcept nogil
cdef void select_replicate(Regression* model, Py_ssize_t replicate) noexcept nogil
cdef int factorise(Regression* model) except -1 nogil
cdef int take_up(Regression* model, Py_ssize_t replicate, Py_ssize_t* culprit) except -1 nogil
cdef void save(Regression* model, Py_ssize_t replicate, bint sound, double* states) noexcept nogil
cdef const Tile* next_whitened(Regression* model) noexcept nogil


cdef inline Py_ssize_t state_size(Py_ssize_t p) noexcept nogil:
    """How many numbers hold a factorisation."""
    return sizeof(Totals) // sizeof(double) + (p + 1) * (p + 1) + 3 * p


cdef inline double fitted_value(const Regression* model, Py_ssize_t i) noexcept nogil:
    return dot(model.units.design + i * model.p, model.coef, model.p)


cdef inline const double* residuals_of(const Regression* model, const Tile* tile) noexcept nogil:
    return tile.columns + model.p * TILE_STRIDE


cdef inline int spend_on(const Regression* model, const Tile* tile) except -1 nogil:
    """Accounts for whitening a tile and reading it."""
    return spend(model.job, 0.1 * (model.p + 10) * (model.p + 10) * tile.rows)


cdef inline bint downdate_holds(const Regression* model, double left, double drop) noexcept nogil:
    """Whether a downdate may be kept that leaves the share `left` of X'X's determinant and takes `drop` from RSS."""
    cdef double rss = model.totals.rss, least = model.totals.least_share, rest = rss - drop
    return (left > max(CANCELLED, least)) & (rest >= CANCELLED * rss) & (left * rest >= least * rss)
