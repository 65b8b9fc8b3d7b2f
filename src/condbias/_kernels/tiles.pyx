"""Finds a replicate's exact units, and gathers them into tiles."""

from libc.math cimport sqrt

from condbias._kernels.job cimport allocate, doubles, fill
from condbias._kernels.packs cimport PACK, Pack, load, store, total_of, zeros
from condbias._kernels.qr cimport TILE_STRIDE, padded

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
    cdef uint64_t flags = exact_flags(&given, full * WORD, count % WORD)
    cdef uint64_t changed = flags ^ given.exact[full]
    given.exact[full] = flags
    for word in range(full):
        flags = exact_flags(&given, word * WORD, WORD)
        changed |= flags ^ given.exact[word]
        given.exact[word] = flags
    units.edition += changed != 0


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
    cdef Py_ssize_t rows = 0, first = tiles.next_unit, count = tiles.unit_count
    cdef uint64_t flags
    while first < count and rows + min(<Py_ssize_t>WORD, count - first) <= TILE:
        flags = exact[first // WORD]
        while flags:
            position[rows] = first + lowest_bit(flags)
            flags &= flags - 1
            rows += 1
        first += WORD
    tiles.next_unit = first
    return rows


cdef inline Pack gather(const double* values, const Py_ssize_t* position) noexcept nogil:
    cdef double entries[4]
    cdef Py_ssize_t lane
    for lane in range(PACK):
        entries[lane] = values[position[lane]]
    return load(entries)


cdef inline void load_design(Tile* tile, const Units* units, Py_ssize_t p, bint weighted) noexcept nogil:
    """The rows that pad the tile repeat its first unit, with a scale and a target of zero."""
    cdef Py_ssize_t offset[4]
    cdef Py_ssize_t j, k, lane, rows = tile.rows, packs = padded(rows) // PACK
    cdef const double* design = units.design
    cdef double* columns = tile.columns
    cdef Pack scale
    for j in range(rows, packs * PACK):
        tile.position[j] = tile.position[0]
    for j in range(packs):
        store(tile.target + j * PACK, gather(units.target, tile.position + j * PACK))
    if weighted and units.variance != NULL:
        for j in range(packs):
            store(tile.scale + j * PACK, gather(units.variance, tile.position + j * PACK))
        for j in range(packs * PACK):
            tile.scale[j] = 1.0 / sqrt(tile.scale[j])
    else:
        fill(tile.scale, rows, 1.0)
    for j in range(rows, packs * PACK):
        tile.scale[j] = tile.target[j] = 0.0
    for j in range(packs):
        scale = load(tile.scale + j * PACK)
        for lane in range(PACK):
            offset[lane] = tile.position[j * PACK + lane] * p
        for k in range(p):
            store(columns + k * TILE_STRIDE + j * PACK, gather(design + k, offset) * scale)


cdef inline void load_values(Tile* tile, const double* value, Py_ssize_t p) noexcept nogil:
    cdef double* column = tile.columns + p * TILE_STRIDE
    cdef Pack values, known = zeros()
    cdef Py_ssize_t j
    for j in range(padded(tile.rows) // PACK):
        values = gather(value, tile.position + j * PACK)
        known += values * load(tile.target + j * PACK)
        store(column + j * PACK, values * load(tile.scale + j * PACK))
    tile.known = total_of(known)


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
