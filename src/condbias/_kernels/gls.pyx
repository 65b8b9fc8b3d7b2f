"""Factorises W, regresses on X, and fits a tile of replicates, all without the bounds."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.string cimport memcmp, memcpy

from condbias._kernels.job cimport doubles, fill, indices, row, spend, writable
from condbias._kernels.matrices cimport (
    ADD, FULL, LEFT_LOWER, LEFT_UPPER, RIGHT_UPPER, SET, SUBTRACT, add_multiple, at, cholesky, corner, invert, multiply,
    one_row, rescale, stride_for, transposed,
)
from condbias._kernels.packs cimport PACK, Pack, load, store, zeros
from condbias._kernels.sums cimport dot

from numpy import empty


cdef int lend(Memo* memo, const Inputs* inputs, object array) except -1:
    """Starts from the array of an earlier memo of a shared W."""
    (<list>inputs.job.blocks).append(array)
    memo.array, memo.numbers = <PyObject*>array, Matrix(writable(array), stride_for(inputs.units), 1)
    memo.matrix, memo.kinds = inputs.covariance.data, <signed char*>at(memo.numbers, inputs.units + 2, 0)
    return 0


cdef int recall(
    Memo* memo, const Inputs* inputs, const double* matrix, const signed char* kinds, double extra,
) except -1 nogil:
    """Returns whether the memo holds this decomposition. If not, the caller fills it and sets its `matrix`."""
    if memo.matrix == matrix and memo.extra == extra and memcmp(memo.kinds, kinds, inputs.units) == 0:
        return True
    if not memo.own:
        with gil:
            lend(memo, inputs, empty((inputs.units + 3, stride_for(inputs.units))))
    memo.own, memo.matrix, memo.extra = True, NULL, extra
    memcpy(memo.kinds, kinds, inputs.units)
    return False


cdef int open_model(Model* model) except -1 nogil:
    cdef const Inputs* inputs = model.inputs
    cdef Job* job = inputs.job
    cdef Py_ssize_t k, units = inputs.units, p = inputs.p, lanes = inputs.lanes, stride = stride_for(units + 2 * p)
    cdef Regression* fit
    model.order, model.places = indices(job, units), indices(job, units)
    model.design, model.target = Matrix(doubles(job, p * stride), stride, 1), doubles(job, units)
    for k in range(1 + inputs.prior_is_apart):
        fit = &model.fits[k]
        fit.priors = p if inputs.prior != NULL and k == 0 else 0
        fit.basis = Matrix(doubles(job, p * stride), stride, 1)
        fit.pull = Matrix(doubles(job, p * stride), stride, 1)
        fit.free = Matrix(doubles(job, p * stride), stride, 1)
        fit.total, fit.loadings, fit.gain = doubles(job, p), doubles(job, p + units), doubles(job, units + p)
        fit.tile.centred.data = doubles(job, (2 * units + 5 * p) * lanes)
    return 0


cdef void arrange(Model* model, const signed char* kinds, Py_ssize_t replicate) noexcept nogil:
    """Puts the units, X and l in order."""
    cdef const double* design = row(model.inputs.design, replicate)
    cdef const double* target = row(model.inputs.target, replicate)
    cdef Py_ssize_t c, i, place = 0, p = model.inputs.p, units = model.inputs.units
    cdef Py_ssize_t ends[4]
    cdef int kind
    for kind in range(4):
        for i in range(units if place < units else 0):
            if kinds[i] == kind:
                model.order[place], model.places[i] = i, place
                place += 1
        ends[kind] = place
    model.exact, model.bounded, model.size = ends[0], ends[1] - ends[0], ends[2]
    if design == NULL:
        fill(model.design.data, model.size, 1.0)
        return
    for i in range(model.size):
        model.target[i] = target[model.order[i]]
        for c in range(p):
            at(model.design, c, i)[0] = design[model.order[i] * p + c]


cdef void copy_upper(const Model* model, Py_ssize_t size, double extra, Matrix out) noexcept nogil:
    """The upper triangle of W + extra * I on the first `size` places, with zeros around it."""
    cdef const double* matrix = row(model.inputs.covariance, model.source)
    cdef const Py_ssize_t* order = model.order
    cdef const double* source
    cdef double* target
    cdef Py_ssize_t i, j
    for i in range(size):
        source, target = matrix + order[i] * model.inputs.units, at(out, i, 0)
        fill(target, i, 0.0)
        for j in range(i, size):
            target[j] = source[order[j]]
        fill(target + size, 3, 0.0)
        target[i] += extra


cdef double orthogonalise(Matrix columns, Py_ssize_t k, Py_ssize_t rows, Py_ssize_t p) noexcept nogil:
    """Takes the earlier columns out of column k, and returns its length. The p entries after it record the mixture.

    Gram-Schmidt run twice is orthogonal to rounding, and indifferent to the order of heavy and light rows.
    """
    cdef double* column = at(columns, k, 0)
    cdef Py_ssize_t j
    fill(column + rows, p, 0.0)
    column[rows + k] = 1.0
    for _ in range(2):
        for j in range(k):
            add_multiple(column, at(columns, j, 0), -dot(at(columns, j, 0), column, rows), rows + k)
    return sqrt(dot(column, column, rows))


cdef void note_undetermined(
    const Model* model, Regression* fit, const double* direction, const double* lengths, Py_ssize_t count, double reach,
) noexcept nogil:
    """Whether the bounded units and the target depend on a direction of beta that the exact units leave free."""
    cdef double moved, size, total_moved = 0.0, total_size = 0.0
    cdef Py_ssize_t c, i
    for i in range(model.exact, model.size):
        moved = size = 0.0
        for c in range(count):
            moved += at(model.design, c, i)[0] * direction[c]
            size += fabs(at(model.design, c, i)[0]) / lengths[c]
        fit.bounds_determined &= i >= model.exact + model.bounded or fabs(moved) <= 1e-8 * size * reach
        total_moved += model.target[i] * moved
        total_size += fabs(model.target[i]) * size
    fit.target_determined &= fabs(total_moved) <= 1e-8 * total_size * reach


cdef int find_dependent(const Model* model, Regression* fit, double* kept) except -1 nogil:
    """Zeroes `kept` for each column that earlier ones reproduce to 12 digits, before any weighting."""
    cdef Py_ssize_t c, k, n = model.exact, p = model.inputs.p
    cdef double* lengths = kept + p
    cdef double* column
    cdef double length, reach
    for k in range(p):
        column = at(fit.basis, k, 0)
        memcpy(column, at(model.design, k, 0), n * sizeof(double))
        lengths[k] = sqrt(dot(column, column, n)) or 1.0
        length, reach = orthogonalise(fit.basis, k, n, p), 0.0
        for c in range(k + 1):
            reach += fabs(column[n + c]) * lengths[c]
        if not reach < 1e12 * length:
            kept[k], fit.dependent = 0.0, k if fit.dependent < 0 else fit.dependent
            note_undetermined(model, fit, column + n, lengths, k + 1, reach)
        rescale(column, 1.0 / length if kept[k] else 0.0, n + p)
        spend(model.inputs.job, (k + 1.0) * (model.size + p))
    return 0


cdef int regress(const Model* model, Regression* fit) except -1 nogil:
    """A dependent column's coefficient is held at zero."""
    cdef const Inputs* inputs = model.inputs
    cdef Job* job = inputs.job
    cdef Py_ssize_t c, i, n = model.exact, p = inputs.p, others = model.size - n, rows = n + fit.priors
    cdef double* kept = inputs.work
    cdef double length
    fit.dependent, fit.bounds_determined, fit.target_determined, fit.spare = -1 if rows else 0, True, True, rows
    fill(kept, p, 1.0 if rows else 0.0)
    if inputs.settings.population and not fit.priors:
        find_dependent(model, fit, kept)
    multiply(fit.basis, model.design, model.factor, SET, RIGHT_UPPER, p, n, n, job)
    # `pull` is borrowed for what the exact units leave of the others' X.
    for c in range(p):
        memcpy(at(fit.pull, c, 0), at(model.design, c, n), others * sizeof(double))
    multiply(fit.pull, fit.basis, corner(model.factor, 0, n), SUBTRACT, FULL, p, n, others, job)
    for c in range(p):
        for i in range(fit.priors):
            at(fit.basis, c, n + i)[0] = inputs.prior[i * (p + 1) + c]
        length = orthogonalise(fit.basis, c, rows, p)
        rescale(at(fit.basis, c, 0), 1.0 / length if kept[c] else 0.0, rows + p)
        fit.spare -= kept[c] != 0.0
        spend(job, c * (rows + p))
    fit.spread = transposed(corner(fit.basis, 0, rows))
    multiply(fit.free, transposed(fit.spread), fit.pull, SET, LEFT_LOWER, p, p, others, job)
    for i in range(n):
        for c in range(p):
            at(fit.pull, c, i)[0] = dot(at(model.factor, i, i), at(fit.basis, c, i), n - i)
        spend(job, 0.3 * p * n)
    return 0


cdef void take_aim(const Model* model, Regression* fit) noexcept nogil:
    cdef Py_ssize_t c, i, start, n = model.exact, p = model.inputs.p, first = n + model.bounded
    cdef double* on_eta = fit.loadings + p
    fill(fit.gain, n + fit.priors, 0.0)
    if model.inputs.settings.population:
        for c in range(p):
            fit.total[c] = dot(at(model.design, c, first), model.target + first, model.size - first)
            fit.loadings[c] = dot(at(fit.free, c, model.bounded), model.target + first, model.size - first)
        for i in range(model.size):
            start = max(i, first)
            on_eta[i] = dot(at(model.factor, i, start), model.target + start, model.size - start)
        for i in range(n):
            fit.gain[i] = dot(at(model.factor, i, i), on_eta + i, n - i)
    else:
        fit.total[0], fit.loadings[0], fit.heaviest = 1.0, fit.spread.data[0], 0
        fill(on_eta, model.size, 0.0)
        for i in range(n):
            fit.heaviest = i if fabs(fit.pull.data[i]) > fabs(fit.pull.data[fit.heaviest]) else fit.heaviest
    for c in range(p):
        add_multiple(fit.gain, at(fit.pull, c, 0), fit.loadings[c], n)
        add_multiple(fit.gain + n, at(fit.basis, c, n), fit.loadings[c], fit.priors)


cdef void gather(const Model* model, const double* origin, double* out) noexcept nogil:
    """The exact values less each lane's origin, four lanes at a time."""
    cdef const Py_ssize_t* order = model.order
    cdef const double* values[4]
    cdef double entries[4]
    cdef Py_ssize_t i, j, first, exact = model.exact, width = model.width
    for first in range(0, width, 4):
        for j in range(4):
            values[j] = row(model.inputs.value, model.replicates[first + j])
        for i in range(exact):
            for j in range(4):
                entries[j] = values[j][order[i]]
            for j in range(4 // PACK):
                store(out + i * width + first + j * PACK, load(entries + j * PACK) - load(origin + first + j * PACK))


cdef void sum_squares(Matrix matrix, Py_ssize_t rows, double* sums) noexcept nogil:
    """Of each column. Four partial sums hide the latency of an addition."""
    cdef Pack parts[4]
    cdef Pack entries
    cdef Py_ssize_t i, j, k
    for j in range(matrix.down // PACK):
        parts[0] = parts[1] = parts[2] = parts[3] = zeros()
        for i in range(rows // 4):
            for k in range(4):
                entries = load(at(matrix, 4 * i + k, j * PACK))
                parts[k] += entries * entries
        for i in range(rows // 4 * 4, rows):
            entries = load(at(matrix, i, j * PACK))
            parts[0] += entries * entries
        store(sums + j * PACK, (parts[0] + parts[1]) + (parts[2] + parts[3]))


cdef int centre(const Model* model, Regression* fit) except -1 nogil:
    """Measures the values and the prior's rows from a rough fit, and sets the reference."""
    cdef const Inputs* inputs = model.inputs
    cdef Job* job = inputs.job
    cdef Tile* tile = &fit.tile
    cdef Py_ssize_t i, lane, n = model.exact, p = inputs.p, width = model.width
    cdef Matrix priors = corner(tile.centred, n, 0)
    for i in range(fit.priors):
        fill(at(priors, i, 0), width, inputs.prior[i * (p + 1) + p])
    if n and not inputs.settings.population:
        for lane in range(width):
            tile.reference[lane] = row(inputs.value, model.replicates[lane])[model.order[fit.heaviest]]
        memcpy(tile.origin.data, tile.reference, width * sizeof(double))
        gather(model, tile.reference, tile.centred.data)
    else:
        fill(tile.reference, width, 0.0)
        gather(model, tile.reference, tile.centred.data)
        multiply(tile.explained, fit.pull, tile.centred, SET, FULL, p, n, width, job)
        multiply(tile.explained, corner(fit.basis, 0, n), priors, ADD, FULL, p, fit.priors, width, job)
        multiply(tile.origin, fit.spread, tile.explained, SET, LEFT_UPPER, p, p, width, job)
        multiply(one_row(tile.reference), one_row(model.target), tile.centred, SET, FULL, 1, n, width, job)
        multiply(one_row(tile.reference), one_row(fit.total), tile.origin, ADD, FULL, 1, p, width, job)
        multiply(tile.centred, transposed(model.design), tile.origin, SUBTRACT, FULL, n, p, width, job)
    if fit.priors:
        multiply(priors, Matrix(<double*>inputs.prior, p + 1, 1), tile.origin, SUBTRACT, FULL, p, p, width, job)
    return 0


cdef int project(
    const Model* model, const Regression* fit, Matrix whitened, Matrix explained, Py_ssize_t width,
) except -1 nogil:
    """Takes from each column the part that X explains."""
    cdef Py_ssize_t p = model.inputs.p, rows = model.exact + fit.priors
    multiply(explained, fit.basis, whitened, SET, FULL, p, rows, width, model.inputs.job)
    return multiply(whitened, transposed(fit.basis), explained, SUBTRACT, FULL, rows, p, width, model.inputs.job)


cdef int fit_values(const Model* model, Regression* fit) except -1 nogil:
    cdef Job* job = model.inputs.job
    cdef Tile* tile = &fit.tile
    cdef Py_ssize_t n = model.exact, p = model.inputs.p, width = model.width, rows = n + fit.priors
    tile.centred, fit.strained = Matrix(tile.centred.data, width, 1), False
    tile.residual = corner(tile.centred, rows, 0)
    tile.origin = corner(tile.residual, rows, 0)
    tile.shift, tile.explained = corner(tile.origin, p, 0), corner(tile.origin, 2 * p, 0)
    tile.baseline, tile.predicted = corner(tile.origin, 3 * p, 0), corner(tile.origin, 3 * p + model.size - n, 0)
    centre(model, fit)
    multiply(one_row(tile.offset), one_row(fit.gain), tile.centred, SET, FULL, 1, rows, width, job)
    if model.inputs.skips_rss and not model.bounded:
        fill(tile.rss, width, 0.0)
        return 0
    multiply(tile.residual, transposed(model.factor), tile.centred, SET, LEFT_LOWER, n, n, width, job)
    memcpy(at(tile.residual, n, 0), at(tile.centred, n, 0), fit.priors * width * sizeof(double))
    project(model, fit, tile.residual, tile.explained, width)
    sum_squares(tile.residual, rows if fit.spare else 0, tile.rss)
    return 0


cdef Py_ssize_t set_up(Model* model, const signed char* kinds, double extra, Py_ssize_t replicate) except -2 nogil:
    """All that does not depend on the values. Returns -1, or the unit at which W + extra * I is not definite."""
    cdef const Inputs* inputs = model.inputs
    cdef const double* matrix = row(inputs.covariance, replicate)
    cdef Py_ssize_t k, sound
    if model.order == NULL:
        open_model(model)
    cdef bint known = recall(&model.memo, inputs, matrix, kinds, extra)
    if known and model.edition and (shares_algebra(inputs) or model.source == replicate):
        return -1
    model.factor, model.source, model.edition = model.memo.numbers, replicate, model.edition + 1
    arrange(model, kinds, replicate)
    if not known:
        copy_upper(model, model.size, extra, model.factor)
        sound = cholesky(inputs.job, model.factor, model.size, (64 + model.size) * DBL_EPSILON, inputs.work)
        if sound < model.size:
            return model.order[sound]
        invert(inputs.job, model.factor, model.exact, inputs.work)
        model.memo.matrix = matrix
    for k in range(1 + inputs.prior_is_apart):
        regress(model, &model.fits[k])
        take_aim(model, &model.fits[k])
    return -1


cdef Py_ssize_t fit_tile(
    Model* model, const signed char* kinds, double extra, const Py_ssize_t* replicates, Py_ssize_t count,
) except -2 nogil:
    """Returns what `set_up` does."""
    cdef Py_ssize_t k, unit = set_up(model, kinds, extra, replicates[0])
    if unit >= 0:
        return unit
    model.count, model.width = count, (count + 3) // 4 * 4
    for k in range(model.width):
        model.replicates[k] = replicates[k if k < count else 0]
    for k in range(1 + model.inputs.prior_is_apart):
        fit_values(model, &model.fits[k])
    return -1


cdef int predict_others(const Model* model, Py_ssize_t count) except -1 nogil:
    """Sets beta, and predicts the first `count` units after the exact ones. The regression must not be strained."""
    cdef Job* job = model.inputs.job
    cdef const Tile* tile = &model.fits[0].tile
    cdef Py_ssize_t n = model.exact, p = model.inputs.p, width = model.width
    cdef Matrix design = transposed(corner(model.design, 0, n))
    multiply(tile.shift, model.fits[0].spread, tile.explained, SET, LEFT_UPPER, p, p, width, job)
    multiply(tile.baseline, design, tile.origin, SET, FULL, count, p, width, job)
    multiply(tile.predicted, design, tile.shift, SET, FULL, count, p, width, job)
    multiply(tile.predicted, transposed(corner(model.factor, 0, n)), tile.residual, ADD, FULL, count, n, width, job)
    return 0


cdef int strain(const Model* model, Regression* fit) except -1 nogil:
    """Turns the residuals into Py, where P is the precision of the exact units with beta projected out."""
    cdef Matrix residual = fit.tile.residual
    fit.strained = True
    return multiply(
        residual, model.factor, residual, SET, LEFT_UPPER, model.exact, model.exact, model.width, model.inputs.job,
    )
