# One replicate of a general linear model, and its exact units gathered by columns, a tile at a time.

from libc.math cimport NAN
from libc.stdint cimport uint64_t

from condbias._kernels.bounds cimport read_limits
from condbias._kernels.job cimport Job
from condbias._kernels.qr cimport TILE


cdef extern from *:
    """
    #ifdef _MSC_VER
    #include <intrin.h>
    static inline int condbias_lowest_bit(uint64_t word) {
        unsigned long bit; _BitScanForward64(&bit, word); return (int)bit;
    }
    #else
    #define condbias_lowest_bit __builtin_ctzll
    #endif
    """
    int lowest_bit "condbias_lowest_bit"(uint64_t word) noexcept nogil


cdef enum:
    WORD = 64  # units to a word of flags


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
    uint64_t* exact     # a bit for each unit that is exact and not deleted
    # Rises when anything changes but the exact values. Work that does not depend on them is kept until it does.
    Py_ssize_t edition


cdef struct Tile:
    Py_ssize_t position[TILE]
    double scale[TILE]   # 1 / sqrt(w)
    double target[TILE]
    # These three are set once the tile is whitened.
    double leverage[TILE]
    double gain[TILE]    # the weight of the scaled value in the predictions
    double weight[TILE]  # and in the whole estimate
    Py_ssize_t rows
    double known         # the sum of l y
    double magnitude     # and of |y|, with some counted again
    double* columns      # X and then y, times `scale`


# A pass over the exact units. If every tile has its own slot, the next pass in the same edition loads only y.
cdef struct Tiles:
    Job* job
    Py_ssize_t unit_count
    Py_ssize_t p
    double spare  # the most bytes that the slots may take
    Tile* slots
    Py_ssize_t capacity
    Py_ssize_t edition
    Py_ssize_t count
    Py_ssize_t taken
    Py_ssize_t next_unit
    bint reused   # whether X's columns are as the last pass left them


cdef void mark_exact(Units* units, Py_ssize_t count) noexcept nogil
cdef void select_flagged(uint64_t flags, const double* values, Py_ssize_t count, double* out) noexcept nogil
cdef Py_ssize_t slot_bytes(Py_ssize_t p) noexcept nogil
cdef int rewind(Tiles* tiles, const Units* units) except -1 nogil
cdef Tile* next_tile(Tiles* tiles, const Units* units, bint weighted) noexcept nogil


cdef inline const double* upcoming_rows(const Tiles* tiles, const Units* units) noexcept nogil:
    """Where the next tile starts in X, or NULL if there is none or the cache could not hold two."""
    if tiles.next_unit == tiles.unit_count or tiles.p > 64:
        return NULL
    return units.design + tiles.next_unit * tiles.p


cdef inline bint is_deleted(const Units* units, Py_ssize_t i) noexcept nogil:
    return (units.removed != NULL and units.removed[i]) or units.deleted == set_of(units, i)


cdef inline bint is_exact(const Units* units, Py_ssize_t i) noexcept nogil:
    return units.exact[i // WORD] >> (i % WORD) & 1


cdef inline Py_ssize_t set_of(const Units* units, Py_ssize_t i) noexcept nogil:
    return i if units.sets == NULL else units.sets[i]


cdef inline double variance_at(const Units* units, Py_ssize_t i) noexcept nogil:
    return units.variance[i] if units.variance != NULL else 1.0


cdef inline int limits_at(const Units* units, Py_ssize_t i, double* lower, double* upper) noexcept nogil:
    lower[0] = units.lower[i] if units.lower != NULL else NAN
    upper[0] = units.upper[i] if units.upper != NULL else NAN
    return read_limits(units.value[i], lower, upper)
