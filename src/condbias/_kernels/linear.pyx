"""Runs fits and deletions of general linear models over a range of replicates, without the GIL."""

from libc.string cimport memcpy, memset

from condbias._kernels.figures cimport NO_SIGMA, OK, RISK, STD_ERROR, output_of, report_failed_fit, report_failure
from condbias._kernels.job cimport Copies, copies_of, copy_rows, indices, positions_of, rows_of, start_job
from condbias._kernels.prediction cimport Outcome, predict, report_outcome, report_predictions
from condbias._kernels.regression cimport (
    Totals, check_and_factorise, factorise, open_regression, restore, select_replicate, state_size,
)
from condbias._kernels.regression_deletions cimport delete_rows, delete_sets


def summary_size(Py_ssize_t coefficients):
    """How many numbers `run` keeps for each replicate."""
    return state_size(coefficients)


cdef void save(Run* run, Py_ssize_t replicate, bint restorable) noexcept nogil:
    cdef Py_ssize_t size = state_size(run.model.p)
    cdef Totals* saved = <Totals*>(run.output.summaries + replicate * size)
    if run.edition != run.model.units.edition:
        run.edition, run.alike = run.model.units.edition, replicate
    memcpy(saved, run.model.totals, size * sizeof(double))
    saved.alike = run.alike if restorable else -1.0


cdef bint restored(Run* run, Py_ssize_t replicate) noexcept nogil:
    """Takes up the replicate's saved factorisation, if it has one that needs nothing more."""
    if run.states == NULL:
        return False
    cdef const Totals* saved = <const Totals*>(run.states + replicate * state_size(run.model.p))
    if saved.alike < 0.0:
        return False
    restore(&run.model, saved, saved.alike == run.alike and run.edition == run.model.units.edition)
    run.edition, run.alike = run.model.units.edition, saved.alike
    return True


cdef int fit_replicate(Run* run, Py_ssize_t replicate, Outcome* outcome) except -1 nogil:
    """Returns OK, or the status of a replicate that has nothing to report."""
    cdef Regression* model = &run.model
    cdef Py_ssize_t culprit = -1
    cdef int status = OK
    select_replicate(model, replicate)
    if not restored(run, replicate):
        status = check_and_factorise(model, &culprit)
        culprit = model.dependent if status == OK else culprit
        if run.output.summaries != NULL:
            save(run, replicate, culprit < 0 and model.totals.bound_count == 0.0)
    if run.output.culprit != NULL:
        run.output.culprit[replicate] = culprit
    if status != OK:
        return status
    predict(model, &run.latent, run.with_risk, outcome)
    if not model.settings.strict:
        return OK
    return outcome.status or (OK if outcome.offset == outcome.offset else NO_SIGMA)


cdef int report_fit(Run* run, Py_ssize_t replicate) except -1 nogil:
    """Returns OK, or the status of a replicate that has nothing to report."""
    cdef Output* output = &run.output
    cdef Outcome outcome
    cdef int status = fit_replicate(run, replicate, &outcome)
    if status != OK:
        report_failed_fit(output, replicate, run.model.unit_count, run.model.p, status)
        return status
    report_outcome(&outcome, &outcome, output, replicate)
    if output.coef != NULL or output.completed != NULL:
        report_predictions(&run.model, &run.latent, output, replicate)
    return OK


cdef int report_deletions(Run* run, Py_ssize_t replicate) except -1 nogil:
    cdef Regression* model = &run.model
    cdef DeletionSpace* space = &run.space
    cdef Py_ssize_t c, first = replicate * run.output.width
    cdef Outcome whole, outcome
    cdef int status = fit_replicate(run, replicate, &whole)
    if status != OK:
        report_failure(&run.output, first, run.output.width, status)
        return 0
    model.units.sets, space.doubts = run.sets, 0
    if model.dependent >= 0:
        space.doubts = run.output.width
        for c in range(space.doubts):
            space.doubted[c] = c
    elif run.sets == NULL and run.latent.count == 0:
        delete_rows(space, model, &whole, &run.output, first)
    else:
        delete_sets(space, model, &run.latent, &whole, run.with_risk, &run.output, first)
    for c in range(space.doubts):
        model.units.deleted = space.doubted[c]
        factorise(model)
        predict(model, &run.latent, run.with_risk, &outcome)
        report_outcome(&outcome, &whole, &run.output, first + space.doubted[c])
    return 0


def run(problem, dict outputs, deletions, summaries, Py_ssize_t start, Py_ssize_t stop, poll, pending=()):
    """Fill `outputs` for replicates `start` to `stop`: of the fit, or of each of its `deletions`.

    `summaries`, if given, is that output of the fit. The `pending` copies of the inputs are made on the way.
    """
    cdef list blocks = []
    cdef bint deleting = deletions is not None
    cdef Py_ssize_t replicate
    cdef Copies copies = copies_of(pending, start, stop)
    cdef Run state
    memset(&state, 0, sizeof(Run))
    state.job = start_job(blocks, poll)
    open_regression(&state.model, &state.job, problem)
    state.output = output_of(outputs, deletions.count if deleting else 1)
    state.with_risk = state.output.columns[RISK] != NULL or state.output.columns[STD_ERROR] != NULL
    state.states = rows_of(summaries).data
    if deleting:
        state.space.doubted = indices(&state.job, state.output.width)
        state.sets = positions_of(deletions.sets)
    with nogil:
        for replicate in range(start, stop):
            copy_rows(&copies, replicate)
            if deleting:
                report_deletions(&state, replicate)
            else:
                report_fit(&state, replicate)
