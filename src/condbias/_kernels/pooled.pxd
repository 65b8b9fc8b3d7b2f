# A consensus without bounds is a plain weighted mean, which is read straight from the inputs.

from libc.math cimport NAN

from condbias._kernels.copies cimport Copies
from condbias._kernels.downdates cimport Downdate
from condbias._kernels.figures cimport (
    BIAS, CANCELLED, CHI2, CHI2_DOF, DOF, ESTIMATE, INFORMATION, SCATTER, SIGMA, STD_ERROR, Output,
    Settings, scatter_of, sigma_of, std_error_of,
)
from condbias._kernels.job cimport fetch, row
from condbias._kernels.strata cimport Inputs, Model
from condbias._kernels.sums cimport Summary


cdef enum:
    BLOCK = 512
    TILE = 32  # the most replicates that are handled in one call
    MARGIN = 4  # room for the rest of a pack, on either side of a block
    PACED = 16  # from so many results, memory is fetched and written a row at a time


# What a fit keeps for its later evaluations.
cdef struct Kept "condbias_kept":
    Summary mean
    double count  # of the results in that mean; 0 unless the fit is a plain one
    double sigma  # NaN unless it was costly to find and is safe to build on


# A tile's fits by columns, so that loops across them vectorise.
cdef struct Means:
    double origin[TILE]
    double shift[TILE]
    double information[TILE]
    double rss[TILE]
    double count[TILE]


# Results are read a block at a time. What depends on the errors alone is kept for replicates that share them.
cdef struct Pool "condbias_pool":
    const Model* model
    Inputs inputs          # the model's; or while those are being copied, the caller's own
    Output* output
    bint streaming         # whether the batch is too large for the cache
    bint takes_missing     # whether a missing result changes none of the outputs
    const double* ones     # the errors of results that quote none
    const double* weighed  # the errors that `weight` came from
    Py_ssize_t weighed_count
    bint usable
    double widest          # no less than the largest of their squares
    const double* gained   # the errors and the information that `gain` came from
    double gained_information
    double variance        # its reciprocal
    bint lopsided          # whether one of those results may outweigh all the others
    double* weight
    double* gain           # with a margin of zeros on either side
    double room[2 * BLOCK + 4 * MARGIN]  # so that those two can be aligned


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
cdef void read_sources(Pool* pool, const Copies* copies) noexcept nogil
cdef void read_gapped(
    Pool* pool, Py_ssize_t replicate, Omitted omitted, Py_ssize_t first, Py_ssize_t count, Gapped* block,
) noexcept nogil
cdef bint sum_blocks(Pool* pool, Py_ssize_t replicate, Omitted omitted, Kept* fit) noexcept nogil
cdef bint summarise_pooled(Pool* pool, Py_ssize_t replicate, const unsigned char* removed, Kept* fit) noexcept nogil
cdef void report_pooled(const Pool* pool, const Kept* fits, Py_ssize_t count, Py_ssize_t slot) noexcept nogil
cdef Py_ssize_t fit_pooled(Pool* pool, Copies* copies, Py_ssize_t start, Py_ssize_t stop) noexcept nogil


cdef inline const double* errors_from(const Pool* pool, Py_ssize_t replicate, Py_ssize_t first) noexcept nogil:
    return row(pool.inputs.error, replicate) + first if pool.inputs.error.data != NULL else pool.ones


cdef inline Kept fit_at(const Means* means, Py_ssize_t i) noexcept nogil:
    return Kept(Summary(means.origin[i], means.shift[i], means.information[i], means.rss[i]), means.count[i], NAN)


cdef inline void set_fit(Means* means, Py_ssize_t i, Summary mean, double count) noexcept nogil:
    means.origin[i], means.shift[i], means.information[i] = mean.origin, mean.shift, mean.information
    means.rss[i], means.count[i] = mean.rss, count


cdef inline void fetch_kept(const Kept* tile) noexcept nogil:
    cdef Py_ssize_t size = TILE * sizeof(Kept) // sizeof(double)
    fetch(<const double*>tile, 0, size)


cdef inline bint is_uniform(const Pool* pool, const Kept* fits, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Whether the replicates have short rows without gaps, and where they share their errors, their weight too."""
    cdef Py_ssize_t i, count = pool.model.unit_count
    cdef bint uniform = count <= BLOCK and pool.inputs.value.stride != 0, own_errors = pool.inputs.error.stride != 0
    for i in range(start, stop):
        uniform &= (fits[i].count == count) & (own_errors | (fits[i].mean.information == fits[start].mean.information))
    return uniform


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
    return count - 1.0 + (model.settings.prior_dof + (model.inputs.prior_mean != NULL))


cdef inline double figure_of(int column, const Model* model, const Kept* fit) noexcept nogil:
    cdef Downdate nothing = Downdate(1.0 / fit.mean.information, 0.0, 0.0)
    return figure(column, model.settings, &fit.mean, dof_of(model, fit.count), nothing)


cdef inline double odds_against(double information, double variance) noexcept nogil:
    """The weight of the other results over one's own."""
    return information * variance - 1.0


cdef inline double gain_of(double information, double variance) noexcept nogil:
    """How far a result's deletion moves the mean, for each unit of residual."""
    return 1.0 / odds_against(information, variance)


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
