"""Applies the matrix to rows as they lie in memory, which spares turning them into lanes and back."""

from libc.string cimport memcpy, memset

from condbias._kernels.copies cimport copy_rows
from condbias._kernels.figures cimport BIAS, DOF, ESTIMATE, OK, Output
from condbias._kernels.gls cimport Inputs, Model, Regression, all_alike, has_same_gaps, project, set_up
from condbias._kernels.gls_deletions cimport Plan, plan_of
from condbias._kernels.job cimport Doubles, Job, Rows, doubles, fill, row
from condbias._kernels.matrices cimport (
    ADD, FULL, LEFT_LOWER, LEFT_UPPER, SET, SUBTRACT, at, corner, multiply, one_row, stride_for, transposed,
)
from condbias._kernels.packs cimport PACK


cdef Matrix new_matrix(Job* job, Py_ssize_t rows, Py_ssize_t width) except * nogil:
    cdef Matrix matrix = Matrix(doubles(job, rows * stride_for(width)), stride_for(width), 1)
    fill(matrix.data, rows * matrix.down, 0.0)
    return matrix


cdef Matrix turned(Job* job, Matrix matrix, Py_ssize_t rows, Py_ssize_t width) except * nogil:
    """A transposed copy."""
    cdef Matrix copy = new_matrix(job, width, rows)
    cdef Py_ssize_t i, j
    for i in range(rows):
        for j in range(width):
            at(copy, j, i)[0] = at(matrix, i, j)[0]
    return copy


cdef int find_biases(Shortcut* shortcut) except -1 nogil:
    """P times each set's fall. Returns whether no deletion cancels."""
    cdef const Model* model = &shortcut.solver.model
    cdef Job* job = model.inputs.job
    cdef Py_ssize_t a, k, n = model.exact, width = shortcut.solver.planner.sets.count
    cdef Matrix falls = new_matrix(job, n, width), biases = new_matrix(job, n, width)
    cdef const Plan* plan
    for k in range(width):
        plan = plan_of(&shortcut.solver.planner, 0, 1 + k)
        if plan.cancelled:
            return False
        for a in range(plan.count):
            at(falls, plan.places[a], k)[0] = plan.fall[a]
    multiply(biases, transposed(model.factor), falls, SET, LEFT_LOWER, n, n, width, job)
    project(model, &model.fits[0], biases, falls, width)
    multiply(biases, model.factor, biases, SET, LEFT_UPPER, n, n, width, job)
    shortcut.effects = biases
    return True


cdef int prepare(Shortcut* shortcut) except -1 nogil:
    """Returns whether the model is determined, with a degree of freedom to spare."""
    cdef Model* model = &shortcut.solver.model
    cdef const Regression* fit = &model.fits[0]
    cdef Job* job = model.inputs.job
    if set_up(model, shortcut.kinds, 0.0, 0) >= 0 or model.bounded or fit.dependent >= 0 or fit.spare < 1:
        return False
    cdef Py_ssize_t n = model.exact, p = model.inputs.p
    shortcut.centred, shortcut.reference = new_matrix(job, LANES, n), new_matrix(job, LANES, 1)
    shortcut.staged = new_matrix(job, LANES, model.inputs.output.width)
    if model.inputs.settings.population:
        shortcut.explained, shortcut.origin = new_matrix(job, LANES, p), new_matrix(job, LANES, p)
        shortcut.pull, shortcut.spread = turned(job, fit.pull, p, n), turned(job, fit.spread, p, p)
        shortcut.target = turned(job, one_row(model.target), 1, n)
        shortcut.total = turned(job, one_row(fit.total), 1, p)
    if shortcut.solver.planner.sets.count:
        return find_biases(shortcut)
    shortcut.effects = turned(job, one_row(fit.gain), 1, n)
    return True


cdef void gather_rows(Shortcut* shortcut) noexcept nogil:
    """A consensus is measured from its heaviest result."""
    cdef const Model* model = &shortcut.solver.model
    cdef const Py_ssize_t* order = model.order
    cdef Py_ssize_t i, k, n = model.exact, heaviest = order[model.fits[0].heaviest]
    cdef bint whole = n == model.inputs.units, population = model.inputs.settings.population
    cdef Rows values = model.inputs.value
    cdef const double* value
    cdef Doubles centred
    cdef double origin
    for k in range(shortcut.count):
        value, centred = row(values, shortcut.replicates[k]), at(shortcut.centred, k, 0)
        origin = at(shortcut.reference, k, 0)[0] = 0.0 if population else value[heaviest]
        if whole:
            for i in range(n):
                centred[i] = value[i] - origin
        else:
            for i in range(n):
                centred[i] = value[order[i]] - origin


cdef int centre_population(Shortcut* shortcut) except -1 nogil:
    """Measures the values from a rough fit, so that a large signal costs no accuracy."""
    cdef const Model* model = &shortcut.solver.model
    cdef Job* job = model.inputs.job
    cdef Py_ssize_t n = model.exact, p = model.inputs.p, count = shortcut.count
    multiply(shortcut.explained, shortcut.centred, shortcut.pull, SET, FULL, count, n, p, job)
    multiply(shortcut.origin, shortcut.explained, shortcut.spread, SET, FULL, count, p, p, job)
    if model.inputs.output.columns[BIAS] == NULL:
        multiply(shortcut.reference, shortcut.centred, shortcut.target, SET, FULL, count, n, 1, job)
        multiply(shortcut.reference, shortcut.origin, shortcut.total, ADD, FULL, count, p, 1, job)
    return multiply(shortcut.centred, shortcut.origin, model.design, SUBTRACT, FULL, count, p, n, job)


cdef int write_in_place(Shortcut* shortcut, double* biases) except -1 nogil:
    """For consecutive replicates. The last panel overlaps the one before, so that it does not overrun its rows."""
    cdef const Model* model = &shortcut.solver.model
    cdef Py_ssize_t width = model.inputs.output.width, n = model.exact, count = shortcut.count
    cdef Py_ssize_t head = (width - 1) // (3 * PACK) * (3 * PACK), tail = (width - head + PACK - 1) & -PACK
    cdef Matrix out = Matrix(biases, width, 1), effects = shortcut.effects
    multiply(out, shortcut.centred, effects, SET, FULL, count, n, head, model.inputs.job)
    out, effects = corner(out, 0, width - tail), corner(effects, 0, width - tail)
    return multiply(out, shortcut.centred, effects, SET, FULL, count, n, tail, model.inputs.job)


cdef int write_rows(Shortcut* shortcut) except -1 nogil:
    cdef const Model* model = &shortcut.solver.model
    cdef Job* job = model.inputs.job
    cdef Output output = model.inputs.output
    cdef Py_ssize_t k, slot, count = shortcut.count, width = output.width
    cdef double dof = model.fits[0].spare + model.inputs.settings.prior_dof
    gather_rows(shortcut)
    if model.inputs.settings.population:
        centre_population(shortcut)
    if width >= 3 * PACK and shortcut.replicates[count - 1] - shortcut.replicates[0] == count - 1:
        return write_in_place(shortcut, output.columns[BIAS] + shortcut.replicates[0] * width)
    multiply(shortcut.staged, shortcut.centred, shortcut.effects, SET, FULL, count, model.exact, width, job)
    for k in range(count):
        slot = shortcut.replicates[k] * width
        if output.columns[BIAS] != NULL:
            memcpy(output.columns[BIAS] + slot, at(shortcut.staged, k, 0), width * sizeof(double))
        if output.columns[ESTIMATE] != NULL:
            output.columns[ESTIMATE][slot] = at(shortcut.reference, k, 0)[0] + at(shortcut.staged, k, 0)[0]
        if output.columns[DOF] != NULL:
            output.columns[DOF][slot] = dof
        if output.status != NULL:
            output.status[slot] = OK
    return 0


cdef int serve_tile(Shortcut* shortcut, Py_ssize_t start, Py_ssize_t stop, unsigned char* served) except -1 nogil:
    """Returns how many it served."""
    cdef const Inputs* inputs = shortcut.solver.model.inputs
    cdef const double* values = row(inputs.value, start)
    cdef Py_ssize_t i, count = 0, units = inputs.units
    cdef bint alike = has_same_gaps(values, shortcut.pattern, units) and all_alike(values, stop - start, units)
    for i in range(stop - start):
        shortcut.replicates[count] = start + i
        count += alike or has_same_gaps(values + i * units, shortcut.pattern, units)
    if count and not shortcut.ready:
        shortcut.ready = prepare(shortcut)
        shortcut.pattern = shortcut.pattern if shortcut.ready else NULL
    shortcut.count = count if shortcut.ready else 0
    for i in range(shortcut.count):
        served[shortcut.replicates[i] - start] = True
    if shortcut.count:
        write_rows(shortcut)
    return shortcut.count


cdef Py_ssize_t apply_shortcut(
    Shortcut* shortcut, Copies* copies, Py_ssize_t start, Py_ssize_t stop, unsigned char* served,
) except -1 nogil:
    """Copies these replicates, flags those that it serves, and counts them."""
    cdef Py_ssize_t end, first = start, total = 0
    memset(served, False, stop - start)
    while first < stop:
        end = min(first + LANES, stop)
        copy_rows(copies, end, False)
        if shortcut.pattern != NULL:
            total += serve_tile(shortcut, first, end, served + (first - start))
        first = end
    return total
