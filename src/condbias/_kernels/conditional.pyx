"""Sums over the exact units' conditional biases, when the estimate is a'y and nothing is bounded.

Given some chosen units, the result is the sum of a (y - x beta) over them, at the given beta or the fitted one.
Given none, it is the midrange of (a - l)(y - x beta) over every exact unit.
"""

from libc.math cimport INFINITY, NAN

from condbias._kernels.figures cimport OK
from condbias._kernels.job cimport (
    Flags, Job, Rows, allocate, flag_row, flags_of, row, rows_of, start_job, writable,
)
from condbias._kernels.regression cimport (
    Regression, downdate_holds, next_whitened, open_regression, residuals_of, spend_on, take_up,
)
from condbias._kernels.regression_deletions cimport Standing, refit_without
from condbias._kernels.strata cimport Model, Stratum, gather, keep, open_model, weigh
from condbias._kernels.sums cimport dot
from condbias._kernels.tiles cimport Tile, rewind
from condbias._kernels.vecmath cimport at_least, at_most


cdef struct Tally:
    const unsigned char* chosen  # or NULL
    const double* coef           # or NULL
    Py_ssize_t awaited           # the chosen units that have not come up
    double total
    double lowest
    double highest


cdef struct Unit:
    Py_ssize_t position
    double gain  # a - l, the weight that it has in the estimate through the predictions
    double residual


cdef inline Tally start_tally(Flags chosen, Rows coef, Py_ssize_t replicate, Py_ssize_t count) noexcept nogil:
    cdef Tally tally = Tally(flag_row(chosen, replicate), row(coef, replicate), 0, 0.0, INFINITY, -INFINITY)
    cdef Py_ssize_t i
    for i in range(count if tally.chosen != NULL else 0):
        tally.awaited += tally.chosen[i] != 0
    return tally


cdef inline void add_unit(Tally* tally, Unit unit, double target) noexcept nogil:
    if tally.chosen == NULL:
        tally.lowest = at_most(tally.lowest, unit.gain * unit.residual)
        tally.highest = at_least(tally.highest, unit.gain * unit.residual)
    elif tally.chosen[unit.position]:
        tally.total += (target + unit.gain) * unit.residual
        tally.awaited -= 1


cdef inline double result_of(Tally tally) noexcept nogil:
    if tally.chosen == NULL:
        return 0.5 * (tally.lowest + tally.highest)
    return NAN if tally.awaited else tally.total


cdef inline double share_of(const Model* model, const Stratum* stratum) noexcept nogil:
    """A group's weight in a consensus. A joint one is not l'y, and gives its predictions none."""
    return stratum.counted if model.settings.joint else stratum.share


cdef int fit_strata(Model* model, Py_ssize_t replicate, double* total) except -1 nogil:
    """Returns whether the replicate is sound. `total` is set to what divides the model's weights to give l."""
    cdef Py_ssize_t k, culprit
    if gather(model, replicate, &culprit) != OK:
        return False
    keep(model, replicate, NULL, -1)
    weigh(model, 0.0, True)
    total[0] = model.settings.population
    for k in range(0 if model.settings.population else model.stratum_count):
        total[0] += share_of(model, &model.strata[k])
    return True


cdef double tally_strata(const Model* model, Tally tally, double total) noexcept nogil:
    cdef bint population = model.settings.population
    cdef const Stratum* stratum
    cdef double reach, origin, shift, weight, loading
    cdef Py_ssize_t k, m
    cdef Unit unit
    for k in range(model.stratum_count):
        stratum = &model.strata[k]
        reach = stratum.drift / (total * stratum.block.information) if population or not model.settings.joint else 0.0
        origin = stratum.origin if tally.coef == NULL else tally.coef[k]
        shift = stratum.block.shift if tally.coef == NULL else 0.0
        for m in range(stratum.first, stratum[1].first):
            weight = model.members.weight[m]
            if weight > 0.0:
                loading = model.members.loading[m] if population else 1.0
                unit = Unit(
                    model.members.position[m], reach * weight / loading,
                    loading * ((model.members.value[m] - origin) - shift),
                )
                add_unit(&tally, unit, model.members.target[m] if population else weight / total)
    return result_of(tally)


cdef inline void add_row(Tally* tally, const Regression* model, Unit unit) noexcept nogil:
    cdef Py_ssize_t i = unit.position
    if tally.coef != NULL:
        unit.residual = model.units.value[i] - dot(model.units.design + i * model.p, tally.coef, model.p)
    add_unit(tally, unit, model.units.target[i])


cdef int tally_regression(
    Regression* model, Py_ssize_t replicate, Tally tally, Unit* doubted, double* result,
) except -1 nogil:
    cdef Py_ssize_t j, culprit, doubts = 0
    cdef const Tile* tile
    cdef Standing refitted
    cdef Unit unit
    result[0] = NAN
    if take_up(model, replicate, &culprit) != OK or model.dependent >= 0:
        return 0
    rewind(&model.whitened, &model.units)
    while (tile := next_whitened(model)) != NULL:
        spend_on(model, tile)
        for j in range(tile.rows):
            unit = Unit(tile.position[j], tile.gain[j] * tile.scale[j], residuals_of(model, tile)[j] / tile.scale[j])
            if downdate_holds(model, 1.0 - tile.leverage[j], 0.0):
                add_row(&tally, model, unit)
            elif tally.chosen == NULL or tally.chosen[unit.position]:
                doubted[doubts] = unit
                doubts += 1
    for j in range(doubts):
        unit = doubted[j]
        if refit_without(model, unit.position, &refitted):
            unit.gain, unit.residual = refitted.gain / (1.0 + refitted.others), refitted.miss / (1.0 + refitted.others)
        add_row(&tally, model, unit)
    result[0] = result_of(tally)
    return 0


def of_strata(problem, chosen, coef, out, Py_ssize_t start, Py_ssize_t stop, poll):
    """Write each replicate's result to `out`, for a stratified model with no prior on its coefficients."""
    cdef list blocks = []
    cdef Job job = start_job(blocks, poll)
    cdef Flags flags = flags_of(chosen)
    cdef Rows given = rows_of(coef)
    cdef double* results = writable(out)
    cdef Model model
    cdef Py_ssize_t replicate
    cdef double total
    open_model(&model, &job, problem)
    with nogil:
        for replicate in range(start, stop):
            results[replicate] = NAN
            if fit_strata(&model, replicate, &total):
                results[replicate] = tally_strata(&model, start_tally(flags, given, replicate, model.unit_count), total)


def of_regression(problem, chosen, coef, out, Py_ssize_t start, Py_ssize_t stop, poll):
    """Write each replicate's result to `out`, for a general linear model."""
    cdef list blocks = []
    cdef Job job = start_job(blocks, poll)
    cdef Flags flags = flags_of(chosen)
    cdef Rows given = rows_of(coef)
    cdef double* results = writable(out)
    cdef Regression model
    cdef Tally tally
    cdef Py_ssize_t replicate
    open_regression(&model, &job, problem)
    cdef Unit* doubted = <Unit*>allocate(&job, model.unit_count * sizeof(Unit))
    with nogil:
        for replicate in range(start, stop):
            tally = start_tally(flags, given, replicate, model.unit_count)
            tally_regression(&model, replicate, tally, doubted, results + replicate)


def group_shares(problem, out, Py_ssize_t start, Py_ssize_t stop, poll):
    """Write to `out` the sum of l over each group of a consensus."""
    cdef list blocks = []
    cdef Job job = start_job(blocks, poll)
    cdef double* shares = writable(out)
    cdef Model model
    cdef Py_ssize_t replicate, k
    cdef double total
    cdef bint sound
    open_model(&model, &job, problem)
    with nogil:
        for replicate in range(start, stop):
            sound = fit_strata(&model, replicate, &total)
            for k in range(model.stratum_count):
                shares[replicate * model.stratum_count + k] = (
                    share_of(&model, &model.strata[k]) / total if sound else <double>NAN
                )
