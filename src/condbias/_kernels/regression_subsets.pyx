"""Every set of one size in a regression without bounds, depth first.

With whitened residuals e, weights a in the estimate and hat matrix H, the bias of a set is a'(I - H)^-1 e
over its members. Each member that joins adds a column to the Cholesky factor of I - H, which is a rank-one
downdate of every later unit's a, e and 1 - leverage. A set whose downdates cancel is refitted instead.
"""

from libc.math cimport INFINITY, NAN, sqrt
from libc.string cimport memcpy, memset

from condbias._kernels.figures cimport CANCELLED
from condbias._kernels.job cimport (
    Doubles, Job, allocate, doubles, indices, positions_of, spend, start_job, writable, writable_codes,
    writable_positions,
)
from condbias._kernels.latent cimport Latent
from condbias._kernels.prediction cimport Outcome, predict
from condbias._kernels.qr cimport TILE_STRIDE
from condbias._kernels.regression cimport (
    Regression, factorise, next_whitened, open_regression, residuals_of, select_replicate,
)
from condbias._kernels.tiles cimport Tile, rewind


# The fit without the members chosen so far.
cdef struct Level:
    double* left  # 1 - leverage
    double* weight
    double* residual
    double estimate
    double rss
    double determinant  # of I - H over the members


cdef struct Tree:
    Job job
    Regression model
    Latent latent
    Py_ssize_t count
    Py_ssize_t size
    Py_ssize_t refits_left
    double least_rss  # below this, what is left of the residuals is mostly the rounding of an outlier's
    double* columns   # of Q, and then of the Cholesky factor: together they factorise the downdated H
    Level* levels
    Py_ssize_t* position
    Py_ssize_t* members
    unsigned char* removed
    double lowest
    double highest
    Py_ssize_t* lowest_set
    Py_ssize_t* highest_set


cdef int open_tree(Tree* tree, object problem, Py_ssize_t count, Py_ssize_t size) except -1:
    cdef Job* job = &tree.job
    cdef Py_ssize_t depth
    open_regression(&tree.model, job, problem)
    tree.count, tree.size = count, size
    tree.columns = doubles(job, (tree.model.p + size) * count)
    tree.levels = <Level*>allocate(job, size * sizeof(Level))
    for depth in range(size):
        tree.levels[depth].left = doubles(job, count)
        tree.levels[depth].weight = doubles(job, count)
        tree.levels[depth].residual = doubles(job, count)
    tree.position, tree.members = indices(job, count), indices(job, size)
    tree.lowest_set, tree.highest_set = indices(job, size), indices(job, size)
    tree.removed = <unsigned char*>allocate(job, tree.model.unit_count)
    return 0


cdef int refit(Tree* tree, const Py_ssize_t* members, Py_ssize_t size, double* estimate) except -1 nogil:
    cdef Outcome outcome
    cdef Py_ssize_t j
    for j in range(size):
        tree.removed[tree.position[members[j]]] = True
    factorise(&tree.model)
    predict(&tree.model, &tree.latent, False, &outcome)
    for j in range(size):
        tree.removed[tree.position[members[j]]] = False
    estimate[0] = outcome.reference + outcome.offset
    return 0


cdef int plant(Tree* tree, Py_ssize_t replicate) except -1 nogil:
    """Fits a replicate, as the root of the tree."""
    cdef Regression* model = &tree.model
    cdef Level* root = tree.levels
    cdef Py_ssize_t i, j, k
    cdef const Tile* tile
    select_replicate(model, replicate)
    for i in range(model.unit_count):
        tree.removed[i] = model.units.removed != NULL and model.units.removed[i]
    model.units.removed = tree.removed
    refit(tree, NULL, 0, &root.estimate)
    root.rss = model.r[(model.p + 1) * (model.p + 1) - 1] ** 2
    root.determinant, tree.least_rss = 1.0 if model.dependent < 0 else 0.0, 1e-10 * root.rss
    rewind(&model.whitened, &model.units)
    i = 0
    while (tile := next_whitened(model)) != NULL:
        for j in range(tile.rows):
            tree.position[i], root.left[i] = tile.position[j], 1.0 - tile.leverage[j]
            root.weight[i], root.residual[i] = tile.weight[j], residuals_of(model, tile)[j]
            for k in range(model.p):
                tree.columns[k * tree.count + i] = tile.columns[k * TILE_STRIDE + j]
            i += 1
    return 0


cdef inline Level after(const Level* level, Py_ssize_t i) noexcept nogil:
    """The scalars that deleting one more unit leaves."""
    cdef double deleted = level.residual[i] / level.left[i]
    return Level(
        NULL, NULL, NULL, level.estimate - level.weight[i] * deleted, level.rss - level.residual[i] * deleted,
        level.determinant * level.left[i],
    )


cdef inline bint is_sound(Level level, double least_rss) noexcept nogil:
    return (level.determinant > CANCELLED) & (level.rss >= least_rss)


cdef int try_last(Tree* tree, Py_ssize_t first) except -1 nogil:
    """Completes the set with each unit from `first` on."""
    cdef Level leaf, level = tree.levels[tree.size - 1]
    cdef Py_ssize_t i, notable = 0
    cdef double estimate
    for i in range(first, tree.count):
        leaf = after(&level, i)
        notable |= -1 if (leaf.estimate < tree.lowest) | (leaf.estimate > tree.highest) else 0
        notable |= 0 if is_sound(leaf, tree.least_rss) else -1
    for i in range(first, tree.count if notable else 0):
        leaf, tree.members[tree.size - 1] = after(&level, i), i
        estimate = leaf.estimate
        if not is_sound(leaf, tree.least_rss):
            tree.refits_left -= 1
            refit(tree, tree.members, tree.size, &estimate)
        if estimate < tree.lowest:
            tree.lowest = estimate
            memcpy(tree.lowest_set, tree.members, tree.size * sizeof(Py_ssize_t))
        if estimate > tree.highest:
            tree.highest = estimate
            memcpy(tree.highest_set, tree.members, tree.size * sizeof(Py_ssize_t))
    return 0


cdef inline void add_multiple(
    Doubles out, const double* base, const double* column, double factor, Py_ssize_t first, Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(first, count):
        out[j] = base[j] + factor * column[j]


cdef void downdate(Tree* tree, Py_ssize_t depth, Py_ssize_t i) noexcept nogil:
    """Sets the next level to this one without unit i, for the units after i."""
    cdef const Level* level = tree.levels + depth
    cdef Level* child = tree.levels + depth + 1
    cdef Level scalars = after(level, i)
    cdef Py_ssize_t j, k, count = tree.count, rank = tree.model.p + depth
    cdef double* column = tree.columns + rank * count
    cdef const double* earlier = tree.columns
    cdef double factor, scale
    child.estimate, child.rss = scalars.estimate, scalars.rss
    child.determinant = scalars.determinant if is_sound(scalars, tree.least_rss) else 0.0
    if child.determinant == 0.0:
        return
    scale = 1.0 / sqrt(level.left[i])
    factor = scale * earlier[i]
    for j in range(i + 1, count):
        column[j] = factor * earlier[j]
    for k in range(1, rank):
        earlier = tree.columns + k * count
        factor = scale * earlier[i]
        for j in range(i + 1, count):
            column[j] += factor * earlier[j]
    for j in range(i + 1, count):
        child.left[j] = level.left[j] - column[j] * column[j]
    add_multiple(child.weight, level.weight, column, scale * level.weight[i], i + 1, count)
    add_multiple(child.residual, level.residual, column, scale * level.residual[i], i + 1, count)


cdef int descend(Tree* tree, Py_ssize_t depth, Py_ssize_t first) except -1 nogil:
    cdef Py_ssize_t i
    if depth == tree.size - 1:
        return try_last(tree, first)
    for i in range(first, tree.count - (tree.size - 1 - depth)):
        if tree.refits_left < 0:
            break
        tree.members[depth] = i
        downdate(tree, depth, i)
        descend(tree, depth + 1, i + 1)
        spend(&tree.job, (tree.model.p + depth + 8) * (4.0 + 0.3 * (tree.count - i)))
    return 0


def run(
    problem, Py_ssize_t count, Py_ssize_t most_refits, signs, found, Py_ssize_t start, Py_ssize_t stop, poll,
):
    """Write to `found` the best set of each replicate, all of which have `count` exact units.

    A replicate that needs more than `most_refits` is given up, and is not marked as optimal.
    """
    cdef list blocks = []
    cdef Tree tree
    memset(&tree, 0, sizeof(Tree))
    tree.job = start_job(blocks, poll)
    open_tree(&tree, problem, count, found.positions.shape[1])
    cdef const Py_ssize_t* sign = positions_of(signs)
    cdef Py_ssize_t* positions = writable_positions(found.positions)
    cdef double* estimate = writable(found.estimate[None])
    cdef signed char* optimal = writable_codes(found.optimal[None].view("int8"))
    cdef const Py_ssize_t* best
    cdef Py_ssize_t r, j
    cdef bint upward
    with nogil:
        for r in range(start, stop):
            plant(&tree, r)
            tree.refits_left, tree.lowest, tree.highest = most_refits, INFINITY, -INFINITY
            descend(&tree, 0, 0)
            optimal[r], estimate[r] = tree.refits_left >= 0, NAN
            if not optimal[r] or tree.lowest > tree.highest:
                continue
            upward = tree.highest - tree.levels.estimate > tree.levels.estimate - tree.lowest
            best = tree.highest_set if sign[r] > 0 or (sign[r] == 0 and upward) else tree.lowest_set
            refit(&tree, best, tree.size, estimate + r)
            for j in range(tree.size):
                positions[r * tree.size + j] = tree.position[best[j]]
