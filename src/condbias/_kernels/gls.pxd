# Generalised least squares on the exact units, and the distribution that it gives the other units.
#
# Replicates that share W, X, l and the kind of each unit share all the algebra, and are fitted side by side as the
# lanes of a tile. Units are in the order exact, bounded, unobserved, and a unit's `place` is its position there.

from cpython.object cimport PyObject

from condbias._kernels.figures cimport Output, Settings, all_in_range, in_range
from condbias._kernels.job cimport Flags, Job, Rows
from condbias._kernels.matrices cimport Matrix


cdef enum:
    LANES = 24

# The kinds of unit.
cdef enum:
    EXACT
    BOUNDED
    UNOBSERVED
    ABSENT  # deleted from a consensus


cdef struct Inputs:
    Job* job
    Settings settings
    Output output
    Py_ssize_t units
    Py_ssize_t p
    Py_ssize_t lanes      # the most that a tile needs
    Rows value
    Rows lower
    Rows upper
    Rows design           # not given for a consensus
    Rows target
    Rows covariance
    Flags removed
    const double* prior   # p rows (X, y) of unit variance, or NULL
    bint prior_is_apart   # a pairwise consensus does not contain the prior's mean, so its error takes no credit for it
    bint skips_rss        # nothing asked for needs the residuals, unless there are bounds
    double* work          # a row of numbers and one of kinds, which any call may overwrite
    signed char* kinds


# A decomposition of W + extra * I, in an array that a problem can keep. One that is not its `own` is only read.
cdef struct Memo:
    PyObject* array
    bint own
    Matrix numbers        # two rows more than there are units
    const double* matrix  # the W, or NULL while the numbers are not valid
    signed char* kinds
    double extra


# Each matrix has a column for each lane.
cdef struct Tile:
    Matrix centred    # the exact values and the prior's, less X * origin so that a large shift costs no accuracy
    Matrix residual   # whitened; or Py, once the regression is `strained`
    Matrix origin     # beta is origin + shift
    Matrix shift
    Matrix explained
    Matrix baseline   # a unit that is not exact is predicted as baseline + predicted
    Matrix predicted
    double rss[LANES]
    double reference[LANES]  # the aim is reference + offset
    double offset[LANES]


# With xi and eta standard normal, beta is its estimate plus sigma * spread * xi, and the units that are not exact are
# their predictions plus sigma * (free' xi + U' eta). The aim is l'y in a population, and beta in a consensus.
cdef struct Regression:
    Py_ssize_t priors     # rows
    Py_ssize_t spare      # rows less the rank
    Py_ssize_t dependent  # the first column of X that the exact units do not determine, or -1
    bint bounds_determined
    bint target_determined
    Matrix basis          # this and the next two have a row for each column of X
    Matrix pull           # beta = spread * pull * y
    Matrix free
    Matrix spread
    Py_ssize_t heaviest   # the place with the most pull on a consensus
    # The aim without its bounded units:
    double* total         # its weights on beta
    double* loadings      # on xi, then on each unit's eta
    double* gain          # the weight of each exact unit, then of each row of the prior, through the predictions
    Tile tile
    bint strained


cdef struct Model:
    const Inputs* inputs
    Memo memo
    Matrix factor         # U, where U'U is the matrix, with the exact units' block inverted
    Py_ssize_t* order
    Py_ssize_t* places
    Py_ssize_t exact
    Py_ssize_t bounded
    Py_ssize_t size       # the units that are not absent
    Matrix design         # X', by place
    double* target        # l, by place
    Regression fits[2]    # the second leaves out a prior that is apart
    Py_ssize_t source     # the replicate that all the above was worked out for
    Py_ssize_t edition    # counts the times that it was
    Py_ssize_t count
    Py_ssize_t width      # the count, rounded up to whole vectors
    Py_ssize_t replicates[LANES]


cdef int lend(Memo* memo, const Inputs* inputs, object array) except -1
cdef int recall(
    Memo* memo, const Inputs* inputs, const double* matrix, const signed char* kinds, double extra,
) except -1 nogil
cdef void copy_upper(const Model* model, Py_ssize_t size, double extra, Matrix out) noexcept nogil
cdef Py_ssize_t set_up(Model* model, const signed char* kinds, double extra, Py_ssize_t replicate) except -2 nogil
cdef int project(
    const Model* model, const Regression* fit, Matrix whitened, Matrix explained, Py_ssize_t width,
) except -1 nogil
cdef Py_ssize_t fit_tile(
    Model* model, const signed char* kinds, double extra, const Py_ssize_t* replicates, Py_ssize_t count,
) except -2 nogil
cdef int predict_others(const Model* model, Py_ssize_t count) except -1 nogil
cdef int strain(const Model* model, Regression* fit) except -1 nogil


cdef inline signed char deleted_kind(Settings settings) noexcept nogil:
    return UNOBSERVED if settings.population else ABSENT


cdef inline bint has_same_gaps(const double* value, const double* other, Py_ssize_t count) noexcept nogil:
    """Whether the values are missing where the other row's are, and in range elsewhere."""
    cdef Py_ssize_t i, sound = -1
    for i in range(count):
        sound &= -<Py_ssize_t>in_range(value[i]) if other[i] == other[i] else -<Py_ssize_t>(value[i] != value[i])
    return sound != 0


cdef inline bint all_alike(const double* values, Py_ssize_t rows, Py_ssize_t units) noexcept nogil:
    """Whether each of some consecutive rows after the first has its gaps."""
    if all_in_range(values, units):
        return all_in_range(values + units, (rows - 1) * units)
    return has_same_gaps(values + units, values, (rows - 1) * units)


cdef inline bint shares_algebra(const Inputs* inputs) noexcept nogil:
    return inputs.covariance.stride == 0 and inputs.design.stride == 0 and inputs.target.stride == 0
