"""Runs fits and deletions of general linear models over a range of replicates, without the GIL."""

from libc.string cimport memset

from condbias._kernels.copies cimport Copies, copies_of, copy_replicate, copy_rows, source_of
from condbias._kernels.figures cimport NO_SIGMA, OK, RISK, STD_ERROR, output_of, report_failed_fit, report_failure
from condbias._kernels.job cimport indices, positions_of, start_job
from condbias._kernels.prediction cimport Outcome, predict, report_outcome, report_predictions
from condbias._kernels.regression cimport factorise, open_regression, save, state_size, take_up
from condbias._kernels.regression_deletions cimport delete_rows
from condbias._kernels.regression_sets cimport delete_sets
from condbias._kernels.streams cimport fence, outgrows_cache


def summary_size(Py_ssize_t coefficients):
    """How many numbers `run` keeps for each replicate."""
    return state_size(coefficients)


cdef int fit_replicate(Run* run, Py_ssize_t replicate, Outcome* outcome) except -1 nogil:
    """Returns OK, or the status of a replicate that has nothing to report."""
    cdef Regression* model = &run.model
    cdef Py_ssize_t culprit = -1
    cdef int status = take_up(model, replicate, &culprit)
    if run.output.summaries != NULL:
        save(model, replicate, status == OK, run.output.summaries)
    if run.output.culprit != NULL:
        run.output.culprit[replicate] = model.dependent if status == OK else culprit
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


def run(problem, dict outputs, deletions, Py_ssize_t start, Py_ssize_t stop, poll, pending=()):
    """Fill `outputs` for replicates `start` to `stop`: of the fit, or of each of its `deletions`.

    The `pending` copies of the inputs are made on the way.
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
    if deleting:
        state.space.doubted = indices(&state.job, state.output.width)
        state.sets = positions_of(deletions.sets)
    # Values that are streamed are read from their source, since the copy is not in the cache.
    cdef bint streaming = copies.count == 1 and copies.inputs[0].target == state.model.value.data and outgrows_cache(
        <double>problem.replicates * state.model.unit_count,
    )
    if streaming:
        state.model.value = source_of(&copies, state.model.value)
    with nogil:
        for replicate in range(start, stop):
            if streaming:
                copy_rows(&copies, replicate + 1, True)
            else:
                copy_replicate(&copies, replicate)
            if deleting:
                report_deletions(&state, replicate)
            else:
                report_fit(&state, replicate)
        fence()
