# A consensus without bounds is a plain weighted mean, which is read straight from the inputs.

from condbias._kernels.downdates cimport Downdate
from condbias._kernels.figures cimport (
    BIAS, CANCELLED, CHI2, CHI2_DOF, DOF, ESTIMATE, INFORMATION, SCATTER, SIGMA, STD_ERROR, Output,
    Settings, scatter_of, sigma_of, std_error_of,
)
from condbias._kernels.job cimport Copies, row
from condbias._kernels.strata cimport Model
from condbias._kernels.sums cimport Summary


cdef enum:
    BLOCK = 512
    TILE = 32  # the most replicates that are handled in one call


# What a fit keeps for its later evaluations.
cdef struct Kept:
    Summary mean
    double count  # of the results in that mean; 0 unless the fit is a plain one
    double sigma  # NaN unless it was costly to find and is safe to build on


# Results are read a block at a time. What depends on the errors alone is kept for replicates that share them.
cdef struct Pool:
    const Model* model
    Output* output
    bint takes_missing     # whether a missing result changes none of the outputs
    const double* ones     # the errors of results that quote none
    const double* weighed  # the errors that `weight` came from
    Py_ssize_t weighed_count
    bint usable
    double widest          # no less than the largest of their squares
    const double* gained   # the errors and the information that `gain` came from
    double gained_information
    double variance        # its reciprocal
    bint lopsided          # whether one of those results outweighs all the others
    double weight[BLOCK]
    double gain[BLOCK]


# The results that are left out: those `removed`, and unless `deleted` is -1 those of that deletion.
cdef struct Omitted:
    const unsigned char* removed
    const Py_ssize_t* sets
    Py_ssize_t deleted


# A block with zeros for each result that is missing or left out.
cdef struct Gapped:
    double value[BLOCK]
    double weight[BLOCK]
    double present[BLOCK]


cdef void open_pool(Pool* pool, const Model* model, Output* output) noexcept nogil
cdef void read_gapped(
    Pool* pool, Py_ssize_t replicate, Omitted omitted, Py_ssize_t first, Py_ssize_t count, Gapped* block,
) noexcept nogil
cdef bint sum_blocks(Pool* pool, Py_ssize_t replicate, Omitted omitted, Kept* fit) noexcept nogil
cdef bint summarise_pooled(Pool* pool, Py_ssize_t replicate, const unsigned char* removed, Kept* fit) noexcept nogil
cdef void report_pooled(const Pool* pool, const Kept* fits, Py_ssize_t count, Py_ssize_t slot) noexcept nogil
cdef Py_ssize_t fit_pooled(Pool* pool, Copies* copies, Py_ssize_t start, Py_ssize_t stop) noexcept nogil


cdef inline const double* errors_from(const Pool* pool, Py_ssize_t replicate, Py_ssize_t first) noexcept nogil:
    return row(pool.model.inputs.error, replicate) + first if pool.model.inputs.error.data != NULL else pool.ones


cdef inline bint is_present(const double* value, const unsigned char* removed, Py_ssize_t i) noexcept nogil:
    return value[i] == value[i] and not (removed != NULL and removed[i])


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


cdef inline double dof_of(const Model* model, double count) noexcept nogil:
    return count - 1.0 + model.settings.prior_dof + (model.inputs.prior_mean != NULL)


cdef inline double figure_of(int column, const Model* model, const Kept* fit) noexcept nogil:
    cdef Downdate nothing = Downdate(1.0 / fit.mean.information, 0.0, 0.0)
    return figure(column, model.settings, &fit.mean, dof_of(model, fit.count), nothing)


cdef inline double gain_of(double information, double variance) noexcept nogil:
    """A result's weight over that of the others: how far its deletion moves the mean, for each unit of residual."""
    return 1.0 / (information * variance - 1.0)


cdef inline Downdate without(Summary whole, double variance, double value, double gain) noexcept nogil:
    """`variance` is 1 / the whole's information."""
    cdef double residual = (value - whole.origin) - whole.shift
    return Downdate(variance + gain * variance, gain * residual, (whole.information * residual) * (gain * residual))


cdef inline bint outweighs(double gain) noexcept nogil:
    """Whether a result has nearly all the weight."""
    return (gain < 0.0) | (gain > 1.0 / CANCELLED)


cdef inline double margin_of(Summary whole, Downdate left) noexcept nogil:
    """Negative if a downdate takes nearly all the RSS."""
    return (1.0 - CANCELLED) * whole.rss - left.drop


cdef inline bint cancels(Summary whole, double gain, Downdate left) noexcept nogil:
    return outweighs(gain) | (margin_of(whole, left) < 0.0)
