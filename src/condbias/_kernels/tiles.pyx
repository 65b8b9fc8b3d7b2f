"""Finds a replicate's exact units, and gathers them into tiles."""

from libc.math cimport sqrt

from condbias._kernels.job cimport allocate, doubles, fetch, fill
from condbias._kernels.packs cimport PACK, Pack, load, magnitudes, store, total_of, zeros
from condbias._kernels.qr cimport TILE_STRIDE, padded


cdef extern from *:
    """
    #ifdef __AVX2__
    #include <immintrin.h>
    #endif
    static inline void condbias_gather_two(const double* values, const Py_ssize_t* at, double* first, double* second) {
    #if defined(__AVX2__) && defined(__GNUC__)
        __m256d even = _mm256_set_m128d(_mm_loadu_pd(values + at[2]), _mm_loadu_pd(values + at[0]));
        __m256d odd = _mm256_set_m128d(_mm_loadu_pd(values + at[3]), _mm_loadu_pd(values + at[1]));
        _mm256_storeu_pd(first, _mm256_unpacklo_pd(even, odd));
        _mm256_storeu_pd(second, _mm256_unpackhi_pd(even, odd));
    #else
        for (int lane = 0; lane < CONDBIAS_PACK; lane++) {
            first[lane] = values[at[lane]];
            second[lane] = values[at[lane] + 1];
        }
    #endif
    }
    """
    # A pack from each of two neighbouring columns, in half the loads of gathering them apart.
    void gather_two "condbias_gather_two"(
        const double* values, const Py_ssize_t* at, double* first, double* second,
    ) noexcept nogil


# Loops that look a bit up vectorise better than loops that shift.
cdef uint64_t BIT[WORD]
BIT[:] = [2 ** bit for bit in range(<object>WORD)]


cdef inline uint64_t exact_flags(const Units* units, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef const double* value = units.value + first
    cdef uint64_t present = 0, deleted = 0
    cdef Py_ssize_t i
    for i in range(count):
        present |= BIT[i] & -<uint64_t>(value[i] == value[i])
    for i in range(count if units.removed != NULL else 0):
        deleted |= BIT[i] & -<uint64_t>(units.removed[first + i] != 0)
    for i in range(count if units.deleted >= 0 else 0):
        deleted |= BIT[i] & -<uint64_t>(set_of(units, first + i) == units.deleted)
    return present & ~deleted


cdef void mark_exact(Units* units, Py_ssize_t count) noexcept nogil:
    cdef Units given = units[0]
    cdef Py_ssize_t word, full = count // WORD
    cdef uint64_t flags, changed = 0
    for word in range(full):
        fetch(given.value, word * WORD + min(count, <Py_ssize_t>TILE), WORD)
        flags = exact_flags(&given, word * WORD, WORD)
        changed |= flags ^ given.exact[word]
        given.exact[word] = flags
    fetch(given.value, full * WORD + count, count % WORD)
    flags = exact_flags(&given, full * WORD, count % WORD)
    units.edition += changed != 0 or flags != given.exact[full]
    given.exact[full] = flags


cdef void select_flagged(uint64_t flags, const double* values, Py_ssize_t count, double* out) noexcept nogil:
    """Copies up to a word of values, with zeros for those that are not flagged."""
    cdef Py_ssize_t i
    cdef double value
    for i in range(count):
        value = values[i]
        out[i] = value if flags & BIT[i] else 0.0


cdef Py_ssize_t slot_bytes(Py_ssize_t p) noexcept nogil:
    return sizeof(Tile) + (p + 1) * TILE_STRIDE * sizeof(double)


cdef int reserve(Tiles* tiles, Py_ssize_t capacity) except -1 nogil:
    cdef Py_ssize_t slot
    tiles.slots, tiles.capacity = <Tile*>allocate(tiles.job, capacity * sizeof(Tile)), capacity
    for slot in range(capacity):
        tiles.slots[slot].columns = doubles(tiles.job, (tiles.p + 1) * TILE_STRIDE)
    return 0


cdef int rewind(Tiles* tiles, const Units* units) except -1 nogil:
    """Starts a pass, which must be taken to its end. Slots are added only once an edition has come up twice."""
    cdef bint repeated = tiles.edition == units.edition
    cdef Py_ssize_t wanted = max(tiles.count, 2 * tiles.capacity)
    tiles.reused = repeated and tiles.count <= tiles.capacity
    if tiles.capacity == 0:
        reserve(tiles, 1)
    elif repeated and not tiles.reused and wanted * slot_bytes(tiles.p) <= tiles.spare:
        reserve(tiles, wanted)
    tiles.edition, tiles.taken, tiles.next_unit = units.edition, 0, 0
    return 0


cdef inline Py_ssize_t list_exact(Tiles* tiles, const uint64_t* exact, Py_ssize_t* position) noexcept nogil:
    """Takes whole words of units while another is sure to fit."""
    cdef Py_ssize_t i, rows = 0, first = tiles.next_unit, count = tiles.unit_count
    cdef uint64_t flags
    while first < count and rows + min(<Py_ssize_t>WORD, count - first) <= TILE:
        flags = exact[first // WORD]
        if flags == ~<uint64_t>0:
            for i in range(<Py_ssize_t>WORD):
                position[rows + i] = first + i
            rows, flags = rows + WORD, 0
        while flags:
            position[rows] = first + lowest_bit(flags)
            flags &= flags - 1
            rows += 1
        first += WORD
    tiles.next_unit = min(first, count)
    return rows


cdef inline Pack gather(const double* values, const Py_ssize_t* position) noexcept nogil:
    cdef double entries[4]
    cdef Py_ssize_t lane
    for lane in range(PACK):
        entries[lane] = values[position[lane]]
    return load(entries)


cdef inline Pack gather_ahead(const double* values, const Py_ssize_t* position) noexcept nogil:
    """Also fetches what the next tile is likely to want."""
    fetch(values, position[0] + TILE, 1)
    return gather(values, position)


cdef inline Pack square_roots(Pack pack) noexcept nogil:
    cdef double parts[4]
    cdef Py_ssize_t lane
    store(parts, pack)
    for lane in range(PACK):
        parts[lane] = sqrt(parts[lane])
    return load(parts)


cdef inline void load_design(Tile* tile, const Units* units, Py_ssize_t p, bint weighted) noexcept nogil:
    """The rows that pad the tile repeat its first unit, with a scale and a target of zero."""
    cdef Py_ssize_t start[4]
    cdef double pair[2][4]
    cdef Py_ssize_t pack, j, k, lane, rows = tile.rows
    cdef const double* design = units.design
    cdef const double* target = units.target
    cdef const double* variance = units.variance if weighted else NULL
    cdef double* columns = tile.columns
    cdef Pack scale
    fill(tile.scale, rows, 1.0)
    for j in range(rows, padded(rows)):
        tile.position[j], tile.scale[j] = tile.position[0], 0.0
    for pack in range(padded(rows) // PACK):
        j = pack * PACK
        scale = load(tile.scale + j)
        store(tile.target + j, gather_ahead(target, tile.position + j) * scale)
        if variance != NULL:
            scale /= square_roots(gather_ahead(variance, tile.position + j))
            store(tile.scale + j, scale)
        for lane in range(PACK):
            start[lane] = tile.position[j + lane] * p
        for k in range(p // 2):
            gather_two(design + 2 * k, start, pair[0], pair[1])
            store(columns + 2 * k * TILE_STRIDE + j, load(pair[0]) * scale)
            store(columns + (2 * k + 1) * TILE_STRIDE + j, load(pair[1]) * scale)
        if p % 2:
            store(columns + (p - 1) * TILE_STRIDE + j, gather(design + p - 1, start) * scale)


cdef inline void load_values(Tile* tile, const double* value, Py_ssize_t p) noexcept nogil:
    cdef double* column = tile.columns + p * TILE_STRIDE
    cdef Pack values, known = zeros(), magnitude = zeros()
    cdef Py_ssize_t j
    for j in range(padded(tile.rows) // PACK):
        values = gather_ahead(value, tile.position + j * PACK)
        magnitude += magnitudes(values)
        known += values * load(tile.target + j * PACK)
        store(column + j * PACK, values * load(tile.scale + j * PACK))
    tile.known, tile.magnitude = total_of(known), total_of(magnitude)


cdef Tile* next_tile(Tiles* tiles, const Units* units, bint weighted) noexcept nogil:
    """NULL at the end of the pass."""
    cdef Tile* tile = tiles.slots + min(tiles.taken, tiles.capacity - 1)
    cdef Py_ssize_t rows
    if not tiles.reused:
        rows = list_exact(tiles, units.exact, tile.position)
        tiles.count = tiles.taken + (rows > 0)
        if rows > 0:
            tile.rows = rows
            load_design(tile, units, tiles.p, weighted)
    if tiles.taken == tiles.count:
        return NULL
    tiles.taken += 1
    load_values(tile, units.value, tiles.p)
    return tile
