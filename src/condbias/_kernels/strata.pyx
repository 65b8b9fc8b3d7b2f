"""Reads one replicate into a stratified model: checks it, fills in missing errors, and sums each stratum."""

from libc.math cimport INFINITY, NAN, exp, fabs, sqrt
from libc.string cimport memset

from condbias._kernels.bounds cimport is_bounded, read_limits
from condbias._kernels.figures cimport BAD_ERROR, BAD_TARGET, OK, in_range, settings_of, usable_variance
from condbias._kernels.job cimport (
    allocate, doubles, fill, flag_row, flags_of, indices, positions_of, row, rows_of, spend,
)
from condbias._kernels.selection cimport median
from condbias._kernels.sums cimport Summary, dot, summarise, sums_about
from condbias._kernels.vecmath cimport fast_log


cdef struct Imputation:
    double median
    double typical
    double spread


cdef int open_model(Model* model, Job* job, object problem) except -1:
    """The caller keeps `problem` alive."""
    memset(model, 0, sizeof(Model))
    model.job, model.settings = job, settings_of(problem)
    model.unit_count, model.stratum_count = problem.units, problem.coefficients
    model.inputs.value, model.inputs.error = rows_of(problem.value), rows_of(problem.error)
    model.inputs.lower, model.inputs.upper = rows_of(problem.lower), rows_of(problem.upper)
    if model.settings.population:
        model.inputs.loading, model.inputs.target = rows_of(problem.loading), rows_of(problem.target)
    if (prior_mean := problem.prior_mean) is not None:
        model.inputs.prior_mean = rows_of(prior_mean).data
        model.inputs.prior_variance = rows_of(problem.prior_variance).data
    model.inputs.removed = flags_of(problem.removed)
    model.inputs.stratum = positions_of(problem.stratum)
    model.members.count = model.unit_count + (model.stratum_count if model.inputs.prior_mean != NULL else 0)
    return 0


cdef void sort_members(Model* model) noexcept nogil:
    """By counting. Each stratum's `first` runs down from its end as it is filled."""
    cdef const Py_ssize_t* stratum = model.inputs.stratum
    cdef Stratum* strata = model.strata
    cdef Py_ssize_t i, k, end = 0, priors = model.inputs.prior_mean != NULL
    for k in range(model.stratum_count + 1):
        strata[k].first = model.unit_count if stratum == NULL and k == 0 else 0
    for i in range(model.unit_count if stratum != NULL else 0):
        strata[stratum[i]].first += 1
    for k in range(model.stratum_count):
        end += strata[k].first + priors
        strata[k].first = end - priors
        if priors:
            model.members.position[end - 1] = -1
    strata[model.stratum_count].first = end
    for i in range(model.unit_count - 1, -1, -1):
        k = stratum[i] if stratum != NULL else 0
        strata[k].first -= 1
        model.members.position[strata[k].first] = i


cdef int make_room(Model* model) except -1 nogil:
    """Left until a replicate needs it, since plain consensus fits never do."""
    cdef Job* job = model.job
    cdef Py_ssize_t count = model.members.count
    model.strata = <Stratum*>allocate(job, (model.stratum_count + 1) * sizeof(Stratum))
    model.members.position = indices(job, count)
    sort_members(model)
    model.members.value, model.members.variance = doubles(job, count), doubles(job, count)
    model.members.exact, model.members.kept = doubles(job, count), doubles(job, count)
    model.members.weight, model.members.counted = doubles(job, count), doubles(job, count)
    if model.settings.population:
        model.members.loading, model.members.target = doubles(job, count), doubles(job, count)
    model.scratch = doubles(job, 2 * count)
    model.pending = <Pending*>allocate(job, count * sizeof(Pending))
    if model.inputs.lower.data != NULL or model.inputs.upper.data != NULL:
        model.bounds = <Bound*>allocate(job, count * sizeof(Bound))
    return 0


cdef bint exact_units_sound(
    const double* value, const double* variance, const double* lower, const double* upper, Py_ssize_t count,
) noexcept nogil:
    """A quick look at them all, which spares checking each. It does not say what is wrong."""
    cdef Py_ssize_t i, faults = 0
    for i in range(count):
        faults |= 0 if (in_range(value[i]) & usable_variance(variance[i])) | (value[i] != value[i]) else -1
    for i in range(count if lower != NULL else 0):
        faults |= -1 if fabs(lower[i]) + 0.0 * value[i] < INFINITY else 0
    for i in range(count if upper != NULL else 0):
        faults |= -1 if fabs(upper[i]) + 0.0 * value[i] < INFINITY else 0
    return faults == 0


cdef int gather(Model* model, Py_ssize_t replicate, Py_ssize_t* culprit) except -1 nogil:
    """Returns a status. For bad input, `culprit` is the position at fault."""
    if model.scratch == NULL:
        make_room(model)
    cdef Members members = model.members
    cdef const double* value = row(model.inputs.value, replicate)
    cdef const double* error = row(model.inputs.error, replicate)
    cdef const double* lower = row(model.inputs.lower, replicate)
    cdef const double* upper = row(model.inputs.upper, replicate)
    cdef bint population = model.settings.population, imputing = False, missing
    cdef Pending* pending = model.pending
    cdef double y, quoted, variance, low, high
    cdef Py_ssize_t k, m, position
    cdef int status
    cdef double* given = model.scratch
    fill(given, model.unit_count if error == NULL else 0, 1.0)
    for m in range(model.unit_count if error != NULL else 0):
        given[m] = error[m] if population else error[m] * fabs(error[m])
    cdef bint sound = exact_units_sound(value, given, lower, upper, model.unit_count)
    spend(model.job, 10.0 * members.count)
    fill(members.exact, members.count, 1.0)
    for k in range(model.stratum_count):
        model.strata[k].first_pending = pending - model.pending
        for m in range(model.strata[k].first, model.strata[k + 1].first):
            position = members.position[m]
            if position < 0:
                members.value[m], members.variance[m] = model.inputs.prior_mean[k], model.inputs.prior_variance[k]
                continue
            y = members.value[m] = value[position]
            members.variance[m] = given[position]
            if sound and y == y:
                continue
            quoted = error[position] if error != NULL else 1.0
            variance = given[position]
            low = lower[position] if lower != NULL else NAN
            high = upper[position] if upper != NULL else NAN
            status = read_limits(y, &low, &high)
            missing = y != y and quoted != quoted and not population
            if status == OK and not (usable_variance(variance) or missing):
                status = BAD_ERROR
            if status != OK:
                culprit[0] = position
                return status
            if y != y:
                members.value[m] = members.exact[m] = 0.0
                pending.member, pending.lower, pending.upper, pending.imputed = m, low, high, missing
                pending += 1
                imputing |= missing
    model.strata[model.stratum_count].first_pending = pending - model.pending
    if imputing:
        impute(model, error)
    return gather_design(model, replicate, culprit) if population else OK


cdef int gather_design(Model* model, Py_ssize_t replicate, Py_ssize_t* culprit) noexcept nogil:
    cdef Members members = model.members
    cdef const double* loading = row(model.inputs.loading, replicate)
    cdef const double* target = row(model.inputs.target, replicate)
    cdef Py_ssize_t m, position
    for m in range(members.count):
        position = members.position[m]
        members.loading[m] = loading[position] if position >= 0 else 1.0
        members.target[m] = target[position] if position >= 0 else 0.0
        members.value[m] /= members.loading[m]
        if not in_range(members.target[m]):
            culprit[0] = position
            return BAD_TARGET
    return OK


cdef Imputation imputation(Model* model, const double* error, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    """From the errors that these members quote. It is NaN if they quote none."""
    cdef double* quoted = model.scratch
    cdef double* ones = model.scratch + model.members.count
    cdef Py_ssize_t m, position, count = 0
    for m in range(first, last):
        position = model.members.position[m]
        if position >= 0 and error[position] == error[position]:
            quoted[count] = error[position]
            count += 1
    if count == 0:
        return Imputation(NAN, NAN, NAN)
    cdef double middle = median(quoted, count, ones)
    if not model.settings.joint:
        return Imputation(middle, middle, 1.0)
    for m in range(count):
        quoted[m], ones[m] = fast_log(quoted[m] / middle), 1.0
    cdef Summary logs = summarise(quoted, ones, count)
    return Imputation(middle, middle * exp(logs.origin + logs.shift), exp(sqrt(3.0 * logs.rss / count)))


cdef void impute(Model* model, const double* error) noexcept nogil:
    cdef Imputation own, overall = Imputation(NAN, NAN, NAN)
    cdef Stratum* stratum
    cdef Py_ssize_t k, j
    for k in range(model.stratum_count):
        stratum, own.median = &model.strata[k], NAN
        for j in range(stratum.first_pending, stratum[1].first_pending):
            if not model.pending[j].imputed:
                continue
            if own.median != own.median:
                own = imputation(model, error, stratum.first, stratum[1].first)
            if own.median != own.median:
                if overall.median != overall.median:
                    overall = imputation(model, error, 0, model.members.count)
                # With no quoted error at all there is no exact result either, and the fit fails on that.
                own = overall if overall.median == overall.median else Imputation(1.0, 1.0, 1.0)
            stratum.typical_error, stratum.error_spread = own.typical, own.spread
            model.members.variance[model.pending[j].member] = own.median * own.median


cdef void keep(Model* model, Py_ssize_t replicate, const Py_ssize_t* sets, Py_ssize_t deleted) noexcept nogil:
    """Keeps every unit but those already removed and, if `deleted` is not -1, those of that deletion."""
    cdef Members members = model.members
    cdef const unsigned char* removed = flag_row(model.inputs.removed, replicate)
    cdef Py_ssize_t m, position
    fill(members.kept, members.count, 1.0)
    if removed != NULL:
        for m in range(members.count):
            position = members.position[m]
            members.kept[m] = 0.0 if position >= 0 and removed[position] else 1.0
    if deleted >= 0:
        for m in range(members.count):
            if set_of(sets, members.position[m]) == deleted:
                members.kept[m] = 0.0


cdef void weigh_members(Members members, double extra_variance, bint population) noexcept nogil:
    cdef Py_ssize_t m
    cdef double present
    if population:
        for m in range(members.count):
            present = members.exact[m] * members.kept[m] * members.loading[m]
            members.weight[m] = present * members.loading[m] / members.variance[m]
            members.counted[m] = present * members.target[m]
    else:
        for m in range(members.count):
            members.weight[m] = members.exact[m] * members.kept[m] / (members.variance[m] + extra_variance)
            members.counted[m] = members.weight[m]


cdef void sum_exact(Model* model, Stratum* stratum, bint with_prior) noexcept nogil:
    cdef Members members = model.members
    cdef Py_ssize_t m, first = stratum.first, count = stratum[1].first - first, last = first + count - 1
    cdef bint has_prior = count > 0 and members.position[last] < 0
    cdef double sums[3]
    if has_prior:
        members.kept[last] = with_prior
        members.weight[last], members.counted[last] = with_prior / members.variance[last], 0.0
    cdef Summary summary = summarise(members.value + first, members.weight + first, count)
    if model.pivoted and stratum.pivot == stratum.pivot:
        summary.origin, summary.shift = stratum.pivot, (summary.origin - stratum.pivot) + summary.shift
    stratum.origin, stratum.rss = summary.origin, summary.rss
    stratum.block.shift, stratum.block.information = summary.shift, summary.information
    stratum.exact_count = dot(members.exact + first, members.kept + first, count)
    stratum.counted, stratum.base = summary.information, summary.information * summary.shift
    if has_prior or model.settings.population:
        sums_about(members.value + first, members.counted + first, count, summary.origin, sums)
        stratum.counted, stratum.base = sums[0], sums[1]
    stratum.drift = 0.0
    if model.settings.population:
        for m in range(first, last + 1):
            if members.kept[m] < members.exact[m]:
                stratum.drift += members.target[m] * members.loading[m]
                model.noise += members.target[m] * members.target[m] * members.variance[m]


cdef void sum_pending(Model* model, Stratum* stratum) noexcept nogil:
    cdef Members members = model.members
    cdef bint population = model.settings.population
    cdef double extra = model.extra_variance, loading = 1.0, target, variance, bounded_share = 0.0
    cdef double variances[3]
    cdef int component, components
    cdef Pending* unit
    cdef Bound* bound
    cdef Py_ssize_t j, m
    stratum.block.bounds, stratum.block.count, stratum.block.skipped = model.bounds + model.bound_count, 0, -2
    for j in range(stratum.first_pending, stratum[1].first_pending):
        unit = &model.pending[j]
        m, unit.bound, components = unit.member, -1, 1
        variance = members.variance[m] + extra
        if population:
            loading, target = members.loading[m], members.target[m]
        else:
            target = members.kept[m] / variance
        variances[0] = variance
        if unit.imputed and stratum.error_spread > 1.0:
            components = 3
            variances[0] = (stratum.typical_error * stratum.error_spread) ** 2 + extra
            variances[1] = stratum.typical_error ** 2 + extra
            variances[2] = (stratum.typical_error / stratum.error_spread) ** 2 + extra
            variance = (variances[0] + 4.0 * variances[1] + variances[2]) / 6.0
        unit.share, unit.noise = target * loading, target * target * variance
        if members.kept[m] == 0.0 or not is_bounded(unit.lower, unit.upper):
            stratum.drift += unit.share
            model.noise += unit.noise
            continue
        unit.bound = stratum.block.count
        bound = &stratum.block.bounds[unit.bound]
        stratum.block.count += 1
        bound.lower, bound.upper = unit.lower - loading * stratum.origin, unit.upper - loading * stratum.origin
        bound.width, bound.loading, bound.weight = unit.upper - unit.lower, loading, target
        bound.components, bound.unit, bound.edit = components, m, -1
        for component in range(components):
            bound.errors[component] = sqrt(variances[component])
        bounded_share += unit.share
    model.bound_count += stratum.block.count
    stratum.share = stratum.counted + stratum.drift + bounded_share


cdef void pivot(Model* model) noexcept nogil:
    """For bounds that pin a coefficient so far from its exact units that no double near there resolves it."""
    cdef Py_ssize_t k
    for k in range(model.stratum_count):
        model.strata[k].pivot = model.strata[k].origin + model.strata[k].anchor if model.strata[k].block.count else NAN
    model.pivoted = True


cdef int weigh(Model* model, double extra_variance, bint with_prior) except -1 nogil:
    """Sums the units that are kept, with `extra_variance` added to each of a consensus's results."""
    cdef Stratum* stratum
    cdef Py_ssize_t k
    model.extra_variance, model.bound_count, model.live, model.noise = extra_variance, 0, 0.0, 0.0
    model.rss, model.dof = model.settings.prior_rss, 0.0
    weigh_members(model.members, extra_variance, model.settings.population)
    for k in range(model.stratum_count):
        stratum = &model.strata[k]
        sum_exact(model, stratum, with_prior)
        sum_pending(model, stratum)
        stratum.mean = stratum.anchor = stratum.block.shift
        if stratum.exact_count > 0.0:
            model.live += 1.0
            model.rss += stratum.rss
            model.dof += stratum.exact_count - 1.0
    model.dof += model.settings.prior_dof
    return spend(model.job, 5.0 * model.members.count)
