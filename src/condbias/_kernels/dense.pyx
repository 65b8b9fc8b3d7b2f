"""Checks the replicates of a problem with a full W, sorts them into tiles, and runs each without the GIL."""

from libc.math cimport NAN
from libc.stdlib cimport qsort
from libc.string cimport memcmp, memset

from condbias._kernels.bounds cimport is_bounded, read_limits
from condbias._kernels.copies cimport Copies, copies_of
from condbias._kernels.figures cimport (
    BAD_DESIGN, BAD_ERROR, BAD_TARGET, NO_SIGMA, NOT_CONVERGED, OK, Output, in_range, output_of,
    report_failed_fit, report_failure, settings_of,
)
from condbias._kernels.gls cimport (
    BOUNDED, EXACT, LANES, UNOBSERVED, Inputs, Memo, Model, all_alike, deleted_kind, fit_tile, has_same_gaps, lend,
    shares_algebra,
)
from condbias._kernels.gls_additive cimport Spectrum, disperse
from condbias._kernels.gls_deletions cimport Sets, open_sets
from condbias._kernels.gls_outcomes cimport open_solver, solve_deletion, solve_fit
from condbias._kernels.gls_reports cimport (
    COOKS, LEVERAGE, STUDENTIZED, Sheets, enter_biases, enter_figures, open_sheets, report_residuals, write_sheets,
)
from condbias._kernels.gls_shortcut cimport Shortcut, apply_shortcut
from condbias._kernels.gls_solver cimport (
    WITH_ADDED_SCATTER, WITH_CHI2, WITH_PREDICTIONS, WITH_RISK, WITH_SCALE, WITH_VARIANCE, Outcomes, Solver, Wants,
)
from condbias._kernels.job cimport (
    Job, allocate, doubles, fill, flag_row, flags_of, positions_of, row, rows_of, spend, start_job, writable,
)
from condbias._kernels.matrices cimport average_triangles, stride_for

# What each output needs, if that is not just WITH_SCALE.
cdef dict _NEEDS = {
    "estimate": 0,
    "bias": 0,
    "scatter": WITH_CHI2,
    "std_error": WITH_VARIANCE,
    "information": WITH_VARIANCE,
    "risk": WITH_SCALE | WITH_RISK,
    "added_scatter": WITH_SCALE | WITH_VARIANCE | WITH_ADDED_SCATTER,
    "coef": WITH_PREDICTIONS,
    "completed": WITH_PREDICTIONS,
}
cdef object _FREE_OF_RSS = frozenset({"estimate", "status", "dof"})


cdef struct Entry:
    Py_ssize_t replicate
    const signed char* kinds
    Py_ssize_t units


cdef struct Run:
    Inputs inputs
    Sets sets
    Solver solvers[3]   # the tile, its refits, and those of residuals at a refitted tau
    Shortcut shortcut
    Spectrum spectrum
    Sheets sheets
    bint of_residuals
    bint linear_biases  # only they are wanted, and only bounds could make them other than linear in the values
    Wants wants
    Py_ssize_t window   # the replicates that are sorted together; one, if they share no algebra
    unsigned char* served  # those of them that the shortcut has taken
    Entry* entries
    signed char* kinds
    Py_ssize_t refused  # the unit at which a shared W is not positive definite, or -1


cdef int classify(const Inputs* inputs, Py_ssize_t replicate, signed char* kinds, Py_ssize_t* culprit) noexcept nogil:
    """Returns a status. For bad input, `culprit` is the position at fault."""
    cdef const double* value = row(inputs.value, replicate)
    cdef const double* design = row(inputs.design, replicate)
    cdef const unsigned char* removed = flag_row(inputs.removed, replicate)
    cdef Py_ssize_t i, k
    cdef double lower, upper
    cdef int status
    for i in range(inputs.units):
        lower = row(inputs.lower, replicate)[i] if inputs.lower.data != NULL else NAN
        upper = row(inputs.upper, replicate)[i] if inputs.upper.data != NULL else NAN
        status = read_limits(value[i], &lower, &upper)
        if design != NULL and status == OK:
            status = OK if in_range(row(inputs.target, replicate)[i]) else BAD_TARGET
            for k in range(inputs.p):
                status = status if in_range(design[i * inputs.p + k]) else BAD_DESIGN
        if status != OK:
            culprit[0] = i
            return status
        kinds[i] = EXACT if value[i] == value[i] else BOUNDED if is_bounded(lower, upper) else UNOBSERVED
        if removed != NULL and removed[i]:
            kinds[i] = deleted_kind(inputs.settings)
    return OK


cdef inline bint only_values_differ(const Inputs* inputs) noexcept nogil:
    """Among the inputs that give each unit its kind."""
    return not (inputs.lower.stride or inputs.upper.stride or inputs.removed.stride)


cdef int compare_entries(const void* left, const void* right) noexcept nogil:
    cdef const Entry* first = <const Entry*>left
    cdef const Entry* second = <const Entry*>right
    return memcmp(first.kinds, second.kinds, first.units) or (1 if first.replicate > second.replicate else -1)


cdef void report_fault(Run* run, Py_ssize_t replicate, int status, Py_ssize_t culprit) noexcept nogil:
    cdef Output* output = &run.inputs.output
    cdef int name
    if run.sets.count:
        report_failure(output, replicate * output.width, output.width, status)
    else:
        report_failed_fit(output, replicate, run.inputs.units, run.inputs.p, status)
    for name in range(<int>LEVERAGE, COOKS + 1):
        if run.sheets.outputs[name] != NULL:
            fill(run.sheets.outputs[name] + replicate * output.width, output.width, NAN)
    if output.culprit != NULL:
        output.culprit[replicate] = culprit


cdef Py_ssize_t list_entries(Run* run, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Lists the sound replicates that are not served yet, with those of the same kinds together, and counts them."""
    cdef const Inputs* inputs = &run.inputs
    cdef Py_ssize_t replicate, culprit, count = 0, distinct = 0, units = inputs.units
    cdef const double* values = row(inputs.value, start)
    cdef bint alike = only_values_differ(inputs) and inputs.value.stride and all_alike(values, stop - start, units)
    cdef signed char* kinds = NULL
    cdef int status
    for replicate in range(start, stop):
        if run.served[replicate - start]:
            continue
        if not (distinct and only_values_differ(inputs) and (
            alike or has_same_gaps(row(inputs.value, replicate), values, units)
        )):
            status = classify(inputs, replicate, run.kinds + distinct * units, &culprit)
            if status == OK and inputs.covariance.stride:
                culprit = average_triangles(<double*>row(inputs.covariance, replicate), units, inputs.work)[0]
                status = OK if culprit < 0 else BAD_ERROR
            if status != OK:
                report_fault(run, replicate, status, culprit)
                continue
            if not distinct or memcmp(kinds, kinds + units, units):
                kinds = run.kinds + distinct * units
                distinct += 1
            values = row(inputs.value, replicate)
        run.entries[count] = Entry(replicate, kinds, units)
        count += 1
    if distinct > 1:
        qsort(run.entries, count, sizeof(Entry), compare_entries)
    return count


cdef int run_residuals(Run* run) except -1 nogil:
    """They are those of each replicate's own W + tau² I."""
    cdef Solver* solver = &run.solvers[0]
    cdef const Model* model = &solver.model
    cdef Outcomes whole
    cdef Py_ssize_t lane
    cdef double extra
    if not run.inputs.settings.additive:
        return report_residuals(&run.sheets, solver)
    solve_fit(solver, run.wants, &whole)
    disperse(solver, &run.spectrum, 0, run.wants, &whole)
    for lane in range(model.count):
        extra = whole.extra[lane]
        if extra == extra and fit_tile(&solver[1].model, model.memo.kinds, extra, &model.replicates[lane], 1) < 0:
            report_residuals(&run.sheets, solver + 1)
        else:
            report_fault(run, model.replicates[lane], NOT_CONVERGED, -1)
    return 0


cdef int run_tile(Run* run, const signed char* kinds, Py_ssize_t* replicates, Py_ssize_t count) except -1 nogil:
    cdef Solver* solver = &run.solvers[0]
    cdef const Model* model = &solver.model
    cdef bint additive = run.inputs.settings.additive
    cdef Outcomes whole, out
    cdef Py_ssize_t lane, number, sound = 0, unit = fit_tile(&solver.model, kinds, 0.0, replicates, count)
    if unit >= 0:
        run.refused = -1 if run.inputs.covariance.stride else unit
        report_fault(run, replicates[0], BAD_ERROR, unit)
        return 0
    if run.of_residuals:
        return run_residuals(run)
    solve_fit(solver, run.wants, &whole)
    if additive:
        disperse(solver, &run.spectrum, 0, run.wants, &whole)
    if not run.sets.count:
        enter_figures(&run.sheets, model, &whole, &whole, 0)
        write_sheets(&run.sheets, model)
    for lane in range(count):
        if run.inputs.settings.strict and (whole.status[lane] != OK or whole.offset[lane] != whole.offset[lane]):
            report_fault(run, replicates[lane], <int>whole.status[lane] or NO_SIGMA, model.fits[0].dependent)
        else:
            replicates[sound] = replicates[lane]
            sound += 1
    if not (sound and run.sets.count):
        return 0
    if sound < count:
        # A failed fit reports no deletions, so the others start again without it.
        return run_tile(run, kinds, replicates, sound)
    cdef bint linear = run.linear_biases and model.bounded == 0 and model.fits[0].dependent < 0
    if linear:
        enter_biases(&run.sheets, solver, &whole)
    for number in range(0 if linear else run.sets.count):
        solve_deletion(solver, 1 + number, run.wants, &out)
        if additive:
            disperse(solver, &run.spectrum, 1 + number, run.wants, &out)
        enter_figures(&run.sheets, model, &whole, &out, number)
    write_sheets(&run.sheets, model)
    return 0


cdef int run_window(Run* run, Copies* copies, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    cdef Py_ssize_t replicates[LANES]
    cdef Py_ssize_t count, first = 0, total = 0
    cdef const Entry* entries
    if apply_shortcut(&run.shortcut, copies, start, stop, run.served) < stop - start:
        total = list_entries(run, start, stop)
    spend(run.inputs.job, 3.0 * (stop - start) * run.inputs.units)
    while first < total and run.refused < 0:
        entries, count = run.entries + first, 0
        while count < min(total - first, LANES) and (
            entries[count].kinds == entries.kinds or memcmp(entries[count].kinds, entries.kinds, entries.units) == 0
        ):
            replicates[count] = entries[count].replicate
            count += 1
        run_tile(run, entries.kinds, replicates, count)
        first += count
    return 0


cdef Wants wants_of(const Inputs* inputs, dict outputs) except -1:
    cdef Wants wants = WITH_SCALE if inputs.settings.additive else 0
    for name in outputs:
        wants |= _NEEDS.get("risk" if name == "std_error" and inputs.settings.population else name, WITH_SCALE)
    return wants


cdef int open_run(Run* run, Job* job, problem, dict outputs, deletions, Py_ssize_t replicates) except -1:
    cdef Inputs* inputs = &run.inputs
    cdef Py_ssize_t k, units = problem.units, window
    memset(run, 0, sizeof(Run))
    inputs.job, inputs.settings, inputs.units, inputs.p = job, settings_of(problem), units, problem.coefficients
    inputs.value, inputs.lower, inputs.upper = rows_of(problem.value), rows_of(problem.lower), rows_of(problem.upper)
    inputs.design, inputs.target = rows_of(problem.design), rows_of(problem.target)
    inputs.covariance = rows_of(problem.covariance.reshape(-1, units * units))
    inputs.removed, inputs.prior = flags_of(problem.removed), rows_of(problem.prior_rows).data
    inputs.prior_is_apart = inputs.prior != NULL and not (inputs.settings.joint or inputs.settings.population)
    inputs.skips_rss = deletions is None and not inputs.settings.additive and _FREE_OF_RSS.issuperset(outputs)
    window = run.window = min(replicates, 43 * LANES) if shares_algebra(inputs) else 1
    inputs.lanes = min((window + 3) // 4 * 4, LANES)
    inputs.work, inputs.kinds = doubles(job, stride_for(units + 2 * inputs.p)), <signed char*>allocate(job, units)
    run.entries, run.kinds = <Entry*>allocate(job, window * sizeof(Entry)), <signed char*>allocate(job, window * units)
    run.served = <unsigned char*>allocate(job, window)
    if deletions is None:
        open_sets(&run.sets, inputs, NULL, 0)
    else:
        open_sets(&run.sets, inputs, positions_of(deletions.sets), deletions.count)
    for k in range(3):
        open_solver(&run.solvers[k], inputs, &run.sets)
    inputs.output, run.wants, run.refused = output_of(outputs, max(run.sets.count, 1)), wants_of(inputs, outputs), -1
    open_sheets(&run.sheets, inputs, outputs)
    run.linear_biases = len(outputs) == 1 and "bias" in outputs and not (run.wants or inputs.prior_is_apart)
    run.of_residuals = run.sheets.rows[LEVERAGE] or run.sheets.rows[STUDENTIZED] or run.sheets.rows[COOKS]
    return 0


cdef int open_shortcut(Run* run, Py_ssize_t replicates) except -1:
    """If only the values differ, and there are enough replicates to repay each thread for forming the matrix."""
    cdef const Inputs* inputs = &run.inputs
    cdef Shortcut* shortcut = &run.shortcut
    cdef Py_ssize_t culprit
    shortcut.solver.model.inputs = inputs
    if not (run.linear_biases or inputs.skips_rss) or replicates < 32 * max(inputs.output.width, 4):
        return 0
    if inputs.prior != NULL or not (inputs.value.stride and shares_algebra(inputs) and only_values_differ(inputs)):
        return 0
    open_solver(&shortcut.solver, inputs, &run.sets)
    shortcut.kinds = <signed char*>allocate(inputs.job, inputs.units)
    if classify(inputs, 0, shortcut.kinds, &culprit) == OK:
        shortcut.pattern = inputs.value.data
    return 0


def run(problem, dict outputs, deletions, Py_ssize_t start, Py_ssize_t stop, poll, pending=()):
    """Fill `outputs` for replicates `start` to `stop`: of the fit, or of each of its `deletions`.

    The decompositions of a shared W are left in `problem.decompositions` for the next call. If that W is not positive
    definite, this returns the unit at fault. The `pending` copies of the inputs are made on the way.
    """
    cdef list blocks = []
    cdef dict kept = problem.decompositions
    cdef Job job = start_job(blocks, poll)
    cdef Run state
    cdef Copies copies = copies_of(pending, start, stop)
    cdef Memo* memos[3]
    cdef Py_ssize_t k
    open_run(&state, &job, problem, outputs, deletions, stop - start)
    open_shortcut(&state, problem.replicates)
    # The first and the last hold the same kind of decomposition.
    memos[0], memos[1], memos[2] = &state.solvers[0].model.memo, &state.spectrum.memo, &state.shortcut.solver.model.memo
    for k in range(3):
        if k % 2 in kept:
            lend(memos[k], &state.inputs, kept[k % 2])
    with nogil:
        while start < stop and state.refused < 0:
            run_window(&state, &copies, start, min(start + state.window, stop))
            start += state.window
    for k in range(3):
        if memos[k].own and memos[k].matrix != NULL and state.inputs.covariance.stride == 0:
            kept[k % 2] = <object>memos[k].array
    return None if state.refused < 0 else state.refused


def symmetrise(matrix):
    """Even out rounding between the triangles, or return the row and column of an entry that no covariance has."""
    cdef list blocks = []
    cdef Job job = start_job(blocks, None)
    cdef Py_ssize_t i, j, size = len(matrix)
    cdef double* entries = writable(matrix)
    with nogil:
        i, j = average_triangles(entries, size, doubles(&job, size))
    return None if i < 0 else (i, j)
