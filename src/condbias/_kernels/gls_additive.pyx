"""Finds each lane's tau: from one eigendecomposition where the exact units decide it, and otherwise by refits."""

from libc.math cimport INFINITY, NAN, expm1, log
from libc.string cimport memcpy

from condbias._kernels.figures cimport CANCELLED, NOT_CONVERGED, Settings, scale_of, sigma_of
from condbias._kernels.gls cimport Inputs, Model, copy_upper, recall
from condbias._kernels.gls_deletions cimport Plan, plan_of
from condbias._kernels.gls_outcomes cimport refit
from condbias._kernels.gls_solver cimport WITH_CHI2, WITH_PREDICTIONS, WITH_RISK, blank_lane
from condbias._kernels.job cimport doubles, spend
from condbias._kernels.matrices cimport (
    FULL, SET, add_multiple, at, corner, diagonalise, diagonalising_room, multiply, stride_for,
)
from condbias._kernels.roots cimport find_root
from condbias._kernels.sums cimport dot
from condbias._kernels.vecmath cimport at_least, at_most


cdef struct Search:
    Solver* solver
    Py_ssize_t number
    Py_ssize_t lane
    double unit  # the least variance


cdef int rotate(const Model* model, Spectrum* spectrum, Py_ssize_t largest_set) except -1 nogil:
    cdef const Inputs* inputs = model.inputs
    cdef Py_ssize_t i, n = model.exact
    cdef double* eigenvalues
    if spectrum.columns == NULL:
        spectrum.columns = doubles(inputs.job, 2 * (largest_set + 3) * stride_for(inputs.units + 1))
        spectrum.values.data = doubles(inputs.job, inputs.units * inputs.lanes)
    if not recall(&spectrum.memo, inputs, model.memo.matrix, model.memo.kinds, 0.0):
        if spectrum.work == NULL:
            spectrum.work = doubles(inputs.job, diagonalising_room(inputs.units))
        eigenvalues = at(spectrum.memo.numbers, n, 0)
        copy_upper(model, n, 0.0, spectrum.memo.numbers)
        diagonalise(spectrum.memo.numbers, n, eigenvalues, spectrum.work)
        for i in range(n):
            eigenvalues[i] = at_least(eigenvalues[i], 1e-15 * eigenvalues[n - 1])
            at(spectrum.memo.numbers, n + 1, i)[0] = dot(at(spectrum.memo.numbers, i, 0), model.design.data, n)
        spectrum.memo.matrix = model.memo.matrix
    spectrum.values, spectrum.rotated = Matrix(spectrum.values.data, model.width, 1), True
    return multiply(
        spectrum.values, spectrum.memo.numbers, model.fits[0].tile.centred, SET, FULL, n, n, model.width, inputs.job,
    )


cdef inline void weight_by(double* out, const double* weight, const double* column, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = weight[i] * column[i]


cdef int solve_spectral(
    const Model* model, const Spectrum* spectrum, const Plan* plan, Py_ssize_t lane, Outcomes* out,
) except -1 nogil:
    """Returns whether it has given the lane its tau, and the exact units' figures there, as accurately as a refit.

    The values are regressed on the indicators of the deleted units and on ones. A prior is one more row.
    """
    cdef const Inputs* inputs = model.inputs
    cdef Py_ssize_t a, b, i, n = model.exact, count = plan.count
    cdef Py_ssize_t rows = n + (inputs.prior != NULL and not inputs.prior_is_apart)
    cdef Matrix given = Matrix(spectrum.columns, stride_for(rows), 1), left = corner(given, count + 2, 0)
    cdef const double* eigenvalues = at(spectrum.memo.numbers, n, 0)
    cdef double* weight = at(left, count + 2, 0)
    cdef double* weighted = at(left, count + 3, 0)
    cdef double origin = model.fits[0].tile.reference[lane], extra = 0.0, information = NAN, shift = NAN, chi2, step
    for a in range(count):
        for i in range(n):
            at(given, a, i)[0] = at(spectrum.memo.numbers, i, plan.places[a])[0]
        at(given, a, n)[0] = 0.0
    for i in range(n):
        at(given, count, i)[0] = at(spectrum.memo.numbers, n + 1, i)[0]
        at(given, count + 1, i)[0] = at(spectrum.values, i, lane)[0]
    if rows > n:
        at(given, count, n)[0], at(given, count + 1, n)[0] = inputs.prior[0], inputs.prior[1] - inputs.prior[0] * origin
    weight[n] = 1.0
    # 1 / chi² is concave in tau², so Newton's steps from 0 rise to the root without passing it.
    for _ in range(100):
        memcpy(left.data, given.data, (count + 2) * given.down * sizeof(double))
        for i in range(n):
            weight[i] = 1.0 / (eigenvalues[i] + extra)
        for a in range(count + 1):
            weight_by(weighted, weight, at(left, a, 0), rows)
            information = dot(weighted, at(left, a, 0), rows)
            for b in range(a + 1, count + 2):
                shift = dot(weighted, at(left, b, 0), rows) / information
                add_multiple(at(left, b, 0), at(left, a, 0), -shift, rows)
            spend(inputs.job, (count + 4.0) * rows)
        weight_by(weighted, weight, at(left, count + 1, 0), rows)
        chi2 = dot(weighted, at(left, count + 1, 0), rows) + inputs.settings.prior_rss
        step = chi2 * (chi2 / out.chi2_dof[lane] - 1.0) / dot(weighted, weighted, n)
        if not step > 1e-13 * (eigenvalues[0] + extra):
            break
        extra += step
    else:
        return False
    # Eigenvalues are accurate only relative to the largest. Residuals are formed before they are squared, so they
    # bear the square of the usual cancellation.
    weight_by(weighted, weight, at(given, count + 1, 0), n)
    if not (
        eigenvalues[n - 1] < 1e6 * (eigenvalues[0] + extra)
        and chi2 > CANCELLED * CANCELLED * dot(weighted, at(given, count + 1, 0), n)
    ):
        return False
    out.reference[lane], out.offset[lane], out.extra[lane] = origin, shift, extra
    out.chi2[lane], out.variance[lane] = chi2, 1.0 / information
    out.sigma[lane] = sigma_of(chi2, out.dof[lane], inputs.settings)
    out.scale[lane] = scale_of(out.sigma[lane], inputs.settings)
    return True


cdef int slack(void* context, double x, double* value) except -1 nogil:
    """-log(scatter), which is nearly linear in x = log(1 + tau² / the least variance)."""
    cdef const Search* search = <Search*>context
    cdef Outcomes out
    refit(search.solver, search.number, search.unit * expm1(x), 1 << search.lane, WITH_CHI2, &out)
    value[0] = log(out.chi2_dof[search.lane] / out.chi2[search.lane])
    return 0


cdef int search_by_refits(Solver* solver, Py_ssize_t number, Py_ssize_t lane, Outcomes* out) except -1 nogil:
    cdef const Model* model = &solver.model
    cdef Search search = Search(solver, number, lane, INFINITY)
    cdef double x
    cdef Py_ssize_t i
    for i in range(model.size):
        search.unit = at_most(search.unit, model.memo.matrix[model.order[i] * (model.inputs.units + 1)])
    find_root(slack, &search, log(out.chi2[lane] / out.chi2_dof[lane]), 1.0, 0.0, INFINITY, &x)
    out.extra[lane] = search.unit * expm1(x)
    return 0


cdef int disperse(Solver* solver, Spectrum* spectrum, Py_ssize_t number, Wants wants, Outcomes* out) except -1 nogil:
    """Replaces each of the outcomes at tau = 0 that scatters too much."""
    cdef const Model* model = &solver.model
    cdef Settings settings = model.inputs.settings
    cdef bint spectral = model.exact > 0 and not (settings.joint and model.bounded), found
    cdef bint sufficient = not (
        model.bounded or model.inputs.prior_is_apart or wants & WITH_PREDICTIONS
        or (wants & WITH_RISK and model.size > model.exact)
    )
    cdef Py_ssize_t lane
    spectrum.rotated &= number > 0
    for lane in range(model.count):
        if not out.chi2[lane] > out.chi2_dof[lane] > 0.0:
            continue
        # A prior on sigma can hold chi² up, whatever tau is.
        if settings.prior_rss >= out.chi2_dof[lane]:
            blank_lane(out, lane, NOT_CONVERGED)
            continue
        if spectral and not spectrum.rotated:
            rotate(model, spectrum, solver.planner.sets.block.down)
        found = spectral and solve_spectral(model, spectrum, plan_of(&solver.planner, 0, number), lane, out)
        if not found:
            search_by_refits(solver, number, lane, out)
        if out.extra[lane] != out.extra[lane]:
            blank_lane(out, lane, NOT_CONVERGED)
        elif not (found and sufficient):
            refit(solver, number, out.extra[lane], 1 << lane, wants, out)
    return 0
