"""Runs fits and deletions of stratified models over a range of replicates, without the GIL."""

from libc.math cimport INFINITY, NAN, exp, log, sqrt
from libc.string cimport memset

from condbias._kernels.additive cimport AdditiveSpace, delete_additive, solve_additive
from condbias._kernels.changes cimport (
    SUM_TARGET, Baseline, Changes, Wants, add_normal_strata, reserve_changes, set_scales, start_sums, wants_of,
    with_estimate,
)
from condbias._kernels.copies cimport Copies, copies_of, copy_replicate
from condbias._kernels.downdates cimport list_deletions
from condbias._kernels.figures cimport (
    ADDED_SCATTER, DOF, NO_SIGMA, OK, RISK, SIGMA, TAU, UNDETERMINED, Output, Settings, dwarfs_sigma, output_of,
    report_failed_fit, report_failure,
)
from condbias._kernels.job cimport Job, flag_row, positions_of, row, rows_of, spend, start_job
from condbias._kernels.joint cimport (
    JointSpace, add_joint, balance_at_one, find_added_scatter, peaks_near_one, solve_joint,
)
from condbias._kernels.joint_changes cimport add_joint_changes
from condbias._kernels.pairwise cimport add_pairwise, predict_fit
from condbias._kernels.pairwise_changes cimport add_pairwise_changes
from condbias._kernels.pattern cimport Pattern
from condbias._kernels.patterned cimport delete_patterned, fit_patterned, has_patterns
from condbias._kernels.pooled cimport (
    BLOCK, TILE, Kept, Pool, fetch_kept, fit_pooled, open_pool, read_sources, report_pooled, summarise_pooled,
)
from condbias._kernels.pooled_deletions cimport delete_pooled
from condbias._kernels.pooled_sets cimport SetSpace, delete_pooled_sets
from condbias._kernels.reports cimport (
    baseline_of, doubt_cancelled, report, report_predictions, scatter_at, status_at,
)
from condbias._kernels.roots cimport Function, find_root
from condbias._kernels.strata cimport Model, Stratum, gather, keep, open_model, pivot, weigh
from condbias._kernels.streams cimport LINE, fence, outgrows_cache
from condbias._kernels.sums cimport Summary

SUMMARY_SIZE = sizeof(Kept) // sizeof(double)
cdef frozenset PATTERNED_DELETIONS = frozenset({"bias", "estimate"})
cdef frozenset UNPATTERNED_FITS = frozenset({"risk", "coef", "completed", "culprit"})


cdef struct Run:
    Job job
    Model model
    Output output
    Wants wants
    JointSpace joint
    Pool* pool
    AdditiveSpace additive
    Pattern pattern
    bint patterned       # whether patterns give some of what is wanted
    bint patterned_only  # and all of it
    Changes fit
    Changes deletions
    Py_ssize_t slot
    const Py_ssize_t* sets
    SetSpace set_space
    const Kept* summaries


cdef void set_reference(Model* model, const JointSpace* joint) noexcept nogil:
    cdef const Stratum* stratum
    cdef double information, total = 0.0
    cdef Py_ssize_t k
    model.reference = 0.0
    for k in range(model.stratum_count):
        stratum = &model.strata[k]
        information = stratum.block.information
        if model.settings.joint and stratum.block.count:
            information = 1.0 / joint.posteriors[k].variance
        if model.settings.population:
            model.reference += stratum.share * stratum.origin
        elif information > 0.0:
            total += information
            model.reference += information / total * ((stratum.origin - model.reference) + stratum.mean)


cdef int solve(Run* run, double extra_variance, bint with_prior, Wants wants, bint predicting) except -1 nogil:
    """Fits the units that are kept, into `run.fit`."""
    cdef Model* model = &run.model
    cdef Py_ssize_t k
    model.converged, model.pivoted, model.rugged = True, False, False
    weigh(model, extra_variance, with_prior)
    cdef bint integrating = model.settings.joint and model.bound_count > 0
    if integrating:
        solve_joint(&run.joint, model, wants, predicting)
    if not model.converged:
        pivot(model)
        weigh(model, extra_variance, with_prior)
        model.converged = True
        solve_joint(&run.joint, model, wants, predicting)
    set_reference(model, &run.joint)
    for k in range(model.stratum_count + 1):
        model.strata[k].first_edit = 0
    start_sums(model, &run.fit)
    add_normal_strata(model, &run.fit, wants)
    set_scales(model, &run.fit)
    if integrating:
        add_joint(&run.joint, &run.fit)
    elif model.bound_count:
        if wants.target or predicting:
            predict_fit(model, run.fit.scale[0], run.fit.sums[SUM_TARGET])
        if wants.risk:
            add_pairwise(model, &run.fit, Wants(False, False, True))
    return 0


cdef int log_precision(void* context, double log_variance, double* value) except -1 nogil:
    """-log(scatter) with that variance added to each result. A pairwise scatter leaves out the prior."""
    cdef Run* run = <Run*>context
    solve(run, exp(log_variance), run.model.settings.joint, Wants(True, False, False), False)
    value[0] = -log(max(scatter_at(&run.model, &run.fit, 0), 1e-300))
    return 0


cdef int unit_balance(void* context, double log_variance, double* value) except -1 nogil:
    """In one group the scatter is sigma², so this has the root of `log_precision` for a fraction of its cost."""
    cdef Run* run = <Run*>context
    run.model.solved_sigma = 1.0
    solve(run, exp(log_variance), True, Wants(True, False, False), False)
    run.model.solved_sigma = NAN
    value[0] = -balance_at_one(&run.joint)
    return 0


cdef int find_extra(Run* run, Function precision, double* root) except -1 nogil:
    """The log of the additive variance. Returns whether the search could start."""
    cdef double excess, typical, below
    root[0] = -INFINITY
    precision(run, -INFINITY, &excess)
    if excess < 0.0:
        typical = (run.model.dof + run.model.live) / run.fit.share[0]
        find_root(precision, run, log(typical * (exp(-excess) - 1.0) + 1e-300), 1.0 - exp(excess) + 1e-9,
                  -INFINITY, INFINITY, root)
        if run.model.settings.prior_rss > 0.0 and root[0] > log(typical) + 30.0:
            # A prior on sigma can hold the scatter just above 1 for ever, so that only rounding gives a root.
            precision(run, root[0] - 2.0, &below)
            root[0] = root[0] if below < -1e-6 else NAN
    return excess == excess


cdef int refit(Run* run, bint predicting) except -1 nogil:
    """`solve`, after finding the additive variance if there is one."""
    cdef Model* model = &run.model
    cdef double root = -INFINITY
    cdef bint balanced = model.settings.additive and model.settings.joint and model.stratum_count == 1
    if balanced:
        model.pivoted = False
        weigh(model, 0.0, True)
        balanced = peaks_near_one(model) and find_extra(run, unit_balance, &root) and root == root
    if balanced and root > -INFINITY:
        model.solved_sigma = 1.0
    elif model.settings.additive and not balanced:
        find_extra(run, log_precision, &root)
    solve(run, exp(root), True, with_estimate(model, run.wants), predicting)
    model.converged, model.solved_sigma = model.converged and root == root, NAN
    return 0


cdef int fit_replicate(Run* run, Py_ssize_t replicate, bint predicting) except -1 nogil:
    """Returns OK, or the status of a replicate that has nothing to report."""
    cdef Model* model = &run.model
    cdef Py_ssize_t culprit = -1
    cdef int status = gather(model, replicate, &culprit)
    reserve_changes(model, &run.fit, 1)
    if run.output.culprit != NULL:
        run.output.culprit[replicate] = culprit
    if status != OK:
        return status
    keep(model, replicate, NULL, -1)
    model.solved_sigma = run.summaries[replicate].sigma if run.summaries != NULL else NAN
    refit(run, predicting)
    if not model.settings.strict:
        return OK
    status = status_at(model, &run.fit, 0, False)
    if status == NO_SIGMA or status == UNDETERMINED:
        if not model.settings.population and run.fit.scale[0] != run.fit.scale[0]:
            return NO_SIGMA
        if baseline_of(model, &run.fit).offset == baseline_of(model, &run.fit).offset:
            return OK
    return status


cdef bint needs_groups(const Run* run, Py_ssize_t count) noexcept nogil:
    """When all `count` results are exact, groups matter only to sigma."""
    cdef bint of_sigma = run.output.columns[SIGMA] != NULL or run.output.columns[DOF] != NULL
    return run.model.stratum_count > 1 and (
        of_sigma or (run.output.status != NULL and count <= run.model.stratum_count)
    )


cdef bint fit_is_pooled(const Run* run) noexcept nogil:
    """Whether a plain mean gives all that is wanted of the fit."""
    return not needs_groups(run, run.model.unit_count) and (run.output.coef == NULL or run.model.stratum_count == 1)


cdef int report_mandel_paule(Run* run, Py_ssize_t replicate) except -1 nogil:
    """Returns whether the replicate has only exact results and no prior, and has been reported."""
    cdef Model* model = &run.model
    cdef Kept fit
    if not summarise_pooled(run.pool, replicate, flag_row(model.inputs.removed, replicate), &fit):
        return False
    if fit.count < model.members.count or model.settings.prior_dof > 0.0:
        return False
    if run.output.summaries != NULL:
        (<Kept*>run.output.summaries)[replicate] = fit
    if not (fit_is_pooled(run) and solve_additive(&run.additive, model, replicate)):
        return False
    fit.mean = run.additive.summary
    report_pooled(run.pool, &fit, 1, replicate)
    if run.output.columns[TAU] != NULL:
        run.output.columns[TAU][replicate] = sqrt(run.additive.extra)
    return True


cdef int report_fit(Run* run, Py_ssize_t replicate) except -1 nogil:
    cdef Model* model = &run.model
    cdef Output* output = &run.output
    cdef int status = fit_replicate(run, replicate, output.completed != NULL)
    if status != OK:
        report_failed_fit(output, replicate, model.unit_count, model.stratum_count, status)
        if output.summaries != NULL:
            (<Kept*>output.summaries)[replicate].count = 0.0
        return 0
    if output.summaries != NULL and model.settings.joint and model.bound_count:
        (<Kept*>output.summaries)[replicate].sigma = NAN if model.rugged or model.settings.additive else model.sigma
    cdef Baseline whole = baseline_of(model, &run.fit)
    run.slot = 0
    report(model, &run.fit, run.wants, &whole, output, replicate)
    if output.coef != NULL or output.completed != NULL:
        report_predictions(model, row(model.inputs.value, replicate), output, replicate)
    if output.columns[ADDED_SCATTER] != NULL and model.settings.joint and model.bound_count and model.dof > 0.0:
        if model.settings.sigma != model.settings.sigma and whole.offset == whole.offset:
            find_added_scatter(&run.joint, output.columns[ADDED_SCATTER] + replicate)
    return 0


cdef int report_refit(Run* run, Py_ssize_t replicate, Py_ssize_t slot, const Baseline* whole) except -1 nogil:
    """One deletion, from the data."""
    keep(&run.model, replicate, run.sets, slot)
    refit(run, False)
    run.slot = slot
    report(&run.model, &run.fit, run.wants, whole, &run.output, replicate * run.output.width)
    return 0


cdef inline Py_ssize_t end_of_plain(const Run* run, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Where a stretch of replicates ends whose kept means, or downdates of them, give all that is wanted."""
    cdef Settings settings = run.model.settings
    cdef double fewest = run.model.unit_count if run.output.columns[RISK] != NULL else 1.0
    if run.summaries == NULL or needs_groups(run, run.model.unit_count - 1):
        return start
    while start < stop and run.summaries[start].count >= fewest:
        if dwarfs_sigma(run.summaries[start].mean.rss, settings):
            break
        start += 1
    return start


cdef int report_deletions(Run* run, Py_ssize_t replicate) except -1 nogil:
    cdef Model* model = &run.model
    cdef Changes* changes = &run.deletions
    cdef Py_ssize_t c, count = 0, first = replicate * run.output.width
    cdef bint pooled = model.settings.additive and run.sets == NULL
    pooled = pooled and end_of_plain(run, replicate, replicate + 1) > replicate
    pooled = pooled and solve_additive(&run.additive, model, replicate)
    if pooled:
        count = delete_additive(&run.additive, model, &run.output, replicate)
        if count == 0:
            return 0
    cdef int status = fit_replicate(run, replicate, False)
    if status != OK:
        report_failure(&run.output, first, run.output.width, status)
        return 0
    cdef Baseline whole = baseline_of(model, &run.fit)
    if pooled:
        for c in range(count):
            report_refit(run, replicate, run.additive.doubted[c], &whole)
        return 0
    if model.settings.additive or model.pivoted or whole.offset != whole.offset:
        for c in range(run.output.width):
            report_refit(run, replicate, c, &whole)
        return 0

    cdef double scale = run.fit.scale[0]
    list_deletions(model, changes, run.sets, run.output.width)
    add_normal_strata(model, changes, run.wants)
    set_scales(model, changes)
    if model.bound_count and model.settings.joint:
        add_joint_changes(&run.joint, changes, run.wants, &whole)
    elif model.bound_count > 16 and changes.count > 1000 and run.wants.target and not run.wants.risk and scale > 0.0:
        add_pairwise_changes(model, changes, scale)
    elif model.bound_count and (run.wants.target or run.wants.risk):
        add_pairwise(model, changes, run.wants)
    doubt_cancelled(model, changes, run.wants, &whole)
    report(model, changes, run.wants, &whole, &run.output, first)
    for c in range(changes.count):
        if changes.doubt[c] != 0.0 and changes.slot[c] >= 0:
            report_refit(run, replicate, changes.slot[c], &whole)
    return 0


cdef Py_ssize_t fit_from(Run* run, Copies* copies, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    """Fits a stretch of plain means, or one other replicate, or both. Returns where it stopped."""
    cdef bint additive = run.model.settings.additive
    cdef Py_ssize_t end = start if additive else end_of_plain(run, start, stop)
    if end > start and fit_is_pooled(run):
        report_pooled(run.pool, run.summaries + start, end - start, start)
        return end
    if fit_is_pooled(run) and not additive:
        start = fit_pooled(run.pool, copies, start, stop)
        if start == stop:
            return stop
    copy_replicate(copies, start)
    if run.output.summaries != NULL:
        (<Kept*>run.output.summaries)[start] = Kept(Summary(NAN, NAN, NAN, NAN), 0.0, NAN)
    if additive and report_mandel_paule(run, start):
        return start + 1
    if not (run.patterned_only and fit_patterned(&run.pattern, run.pool, start)):
        report_fit(run, start)
    return start + 1


cdef Py_ssize_t delete_from(Run* run, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    """Deletes from a stretch of plain means, or from one other replicate. Returns where it stopped."""
    cdef Py_ssize_t end = start if run.model.settings.additive else end_of_plain(run, start, stop)
    if end - start == TILE:
        fetch_kept(run.summaries + end)
    if end > start and run.sets == NULL:
        delete_pooled(run.pool, run.summaries, start, end)
        return end
    if end > start:
        start = delete_pooled_sets(run.pool, &run.set_space, run.summaries, start, end)
        if start == end:
            return end
    if run.patterned_only and delete_patterned(&run.pattern, &run.output, start):
        return start + 1
    report_deletions(run, start)
    if run.patterned and not run.patterned_only:
        # A column's last digit should not depend on which others were read with it.
        delete_patterned(&run.pattern, &run.output, start)
    return start + 1


def run(problem, dict outputs, deletions, summaries, Py_ssize_t start, Py_ssize_t stop, poll, pending=()):
    """Fill `outputs` for replicates `start` to `stop`: of the fit, or of each of its `deletions`.

    `summaries`, if given, is that output of the fit. Each `pending` pair is an input and the rows to copy into it.
    """
    cdef list blocks = []
    cdef bint deleting = deletions is not None
    cdef Py_ssize_t end, tile
    cdef Copies copies = copies_of(pending, start, stop)
    cdef Pool pool
    cdef Run state
    memset(&state, 0, sizeof(Run))
    state.job = start_job(blocks, poll)
    open_model(&state.model, &state.job, problem)
    state.output = output_of(outputs, deletions.count if deleting else 1)
    state.wants = wants_of(&state.model, &state.output)
    state.summaries = <const Kept*>rows_of(summaries).data
    state.sets = state.set_space.sets = positions_of(deletions.sets if deleting else None)
    state.pool, state.fit.count, state.fit.slot = &pool, 1, &state.slot
    open_pool(&pool, &state.model, &state.output)
    read_sources(&pool, &copies)
    pool.streaming = stop > 1 and outgrows_cache(<double>problem.replicates * state.model.unit_count)
    state.pattern.model = &state.model
    if has_patterns(&state.model) and state.sets == NULL:
        state.patterned = not PATTERNED_DELETIONS.isdisjoint(outputs)
        state.patterned_only = (
            PATTERNED_DELETIONS.issuperset(outputs) if deleting else UNPATTERNED_FITS.isdisjoint(outputs)
        )
    # Tiles of short rows begin on a line of the cache.
    tile = TILE if state.model.unit_count <= 64 else LINE if state.model.unit_count <= BLOCK else 1
    with nogil:
        while start < stop:
            end = min((start | (tile - 1)) + 1, stop)
            end = delete_from(&state, start, end) if deleting else fit_from(&state, &copies, start, end)
            spend(&state.job, (end - start) * (20.0 + state.model.unit_count))
            start = end
        fence()
