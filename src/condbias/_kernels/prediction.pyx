"""Poses a regression as a latent problem, in the coordinates that make its coefficients standard normal."""

from libc.math cimport NAN
from libc.string cimport memcpy

from condbias._kernels.figures cimport DOF, NO_EXACT, NOT_CONVERGED, OK, RANK_DEFICIENT, scale_of, sigma_of
from condbias._kernels.job cimport fill
from condbias._kernels.latent cimport open_latent, solve_latent
from condbias._kernels.qr cimport solve_transposed, solve_upper
from condbias._kernels.regression cimport fitted_value
from condbias._kernels.sums cimport dot
from condbias._kernels.tiles cimport is_exact


cdef int pose(const Regression* model, Latent* latent) except -1 nogil:
    cdef Py_ssize_t j, p = model.p, count = <Py_ssize_t>model.totals.bound_count
    cdef double* loading
    cdef double fitted
    open_latent(latent, model.job, model.settings, p, count)
    latent.count, latent.rss, latent.dof = count, model.totals.rss, model.totals.dof
    memcpy(latent.drift, model.loading, p * sizeof(double))
    for j in range(count):
        loading = latent.loadings + j * p
        memcpy(loading, model.units.design + model.bounds[j].unit * p, p * sizeof(double))
        fitted = fitted_value(model, model.bounds[j].unit)
        solve_transposed(model.r, p, p + 1, loading)
        latent.bounds[j] = model.bounds[j]
        latent.bounds[j].lower -= fitted
        latent.bounds[j].upper -= fitted
        latent.bounds[j].unit = j
    return 0


cdef int predict(const Regression* model, Latent* latent, bint with_risk, Outcome* outcome) except -1 nogil:
    cdef Py_ssize_t j, p = model.p
    outcome.reference, outcome.dof = model.totals.known + dot(model.drift, model.coef, p), model.totals.dof
    if model.totals.bound_count == 0.0:
        latent.count, outcome.status = 0, OK
        outcome.offset, outcome.unit_risk = 0.0, dot(model.loading, model.loading, p) + model.totals.noise
        outcome.sigma = sigma_of(model.totals.rss, model.totals.dof, model.settings)
        outcome.scale = scale_of(outcome.sigma, model.settings)
    else:
        pose(model, latent)
        solve_latent(latent, with_risk)
        for j in range(latent.count):
            outcome.reference += model.bounds[j].weight * fitted_value(model, model.bounds[j].unit)
        outcome.offset, outcome.unit_risk = latent.target, latent.risk + model.totals.noise
        outcome.sigma, outcome.scale = latent.sigma, latent.scale
        outcome.status = OK if latent.converged else NOT_CONVERGED
    if model.dependent >= 0:
        outcome.status = RANK_DEFICIENT if model.totals.exact_count > 0.0 else NO_EXACT
        if not (model.bounds_estimable and model.drift_estimable):
            outcome.offset = outcome.unit_risk = NAN
        if not model.bounds_estimable and model.settings.joint:
            outcome.sigma = model.settings.sigma
    return 0


cdef void report_outcome(const Outcome* outcome, const Outcome* whole, Output* output, Py_ssize_t at) noexcept nogil:
    cdef int column
    for column in range(<int>DOF + 1):
        if output.columns[column] != NULL:
            output.columns[column][at] = figure_in(column, outcome[0], whole[0])
    if output.status != NULL:
        output.status[at] = status_in(outcome[0])


cdef void report_predictions(
    Regression* model, const Latent* latent, Output* output, Py_ssize_t replicate,
) noexcept nogil:
    """Writes the coefficients, and the values with z filled in."""
    cdef Py_ssize_t i, j, p = model.p
    cdef double* coef = model.work
    memcpy(coef, latent.mean if latent.count else model.coef, p * sizeof(double))
    if latent.count:
        solve_upper(model.r, p, p + 1, coef)
        for j in range(p):
            coef[j] += model.coef[j]
    if model.dependent >= 0:
        fill(coef, p, NAN)
    if output.coef != NULL:
        memcpy(output.coef + replicate * p, coef, p * sizeof(double))
    if output.completed == NULL:
        return
    cdef double* completed = output.completed + replicate * model.unit_count
    for i in range(model.unit_count):
        completed[i] = model.units.value[i] if is_exact(&model.units, i) else dot(model.units.design + i * p, coef, p)
    for j in range(latent.count if model.dependent < 0 else 0):
        i = model.bounds[j].unit
        completed[i] = fitted_value(model, i) + latent.bounds[j].predicted
