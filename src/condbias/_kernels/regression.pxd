# The model with any design X and a diagonal W, factorised for one replicate.

from libc.math cimport NAN

from condbias._kernels.bounds cimport Bound, read_limits
from condbias._kernels.figures cimport Settings
from condbias._kernels.job cimport Flags, Job, Rows
from condbias._kernels.qr cimport TILE


# One replicate's rows of the inputs.
cdef struct Units:
    const double* value
    const double* design
    const double* variance  # NULL for ones
    const double* target
    const double* lower
    const double* upper
    const unsigned char* removed
    const Py_ssize_t* sets
    Py_ssize_t deleted  # the set, or without sets the position, that is deleted as well; -1 for none


# The head of a factorisation, which R and the drift follow in memory.
cdef struct Totals:
    double exact_count
    double bound_count
    double known  # the sum of l y over the exact units
    double noise  # the sum of l² w over the unobserved units


# Up to TILE exact units, whitened, by columns: X and then y.
cdef struct Tile:
    Py_ssize_t rows
    Py_ssize_t next  # the position at which the next tile starts
    Py_ssize_t position[TILE]
    double scale[TILE]  # 1 / sqrt(w)
    double* columns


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
    Units units
    Totals* totals
    double* r        # of (X, y), p + 1 square
    double* drift    # the sum of l x over the unobserved units
    double* pinned   # non-zero for each column of X that depends on earlier ones
    double* coef
    double* work
    Bound* bounds    # their limits are as given, and `unit` is the position
    Py_ssize_t dependent  # the first such column, or -1
    bint drift_estimable  # whether the exact units determine the unobserved units' total even so
    bint bounds_estimable
    double rss
    double dof
    Tile tile


cdef int open_regression(Regression* model, Job* job, object problem) except -1
cdef void select_replicate(Regression* model, Py_ssize_t replicate) noexcept nogil
cdef int check_units(const Regression* model, Py_ssize_t* culprit) noexcept nogil
cdef bint next_tile(Regression* model, bint weighted) noexcept nogil
cdef int factorise(Regression* model) except -1 nogil
cdef void solve_coefficients(Regression* model) noexcept nogil


cdef inline Py_ssize_t state_size(Py_ssize_t p) noexcept nogil:
    """How many numbers hold a factorisation."""
    return 4 + (p + 1) * (p + 1) + p


cdef inline bint is_deleted(const Units* units, Py_ssize_t i) noexcept nogil:
    return (units.removed != NULL and units.removed[i]) or units.deleted == (i if units.sets == NULL else units.sets[i])


cdef inline double variance_at(const Units* units, Py_ssize_t i) noexcept nogil:
    return units.variance[i] if units.variance != NULL else 1.0


cdef inline int limits_at(const Units* units, Py_ssize_t i, double* lower, double* upper) noexcept nogil:
    lower[0] = units.lower[i] if units.lower != NULL else NAN
    upper[0] = units.upper[i] if units.upper != NULL else NAN
    return read_limits(units.value[i], lower, upper)
