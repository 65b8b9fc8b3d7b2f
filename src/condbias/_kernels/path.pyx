"""What each step of a deletion path leaves of a plain weighted mean."""

cimport numpy as cnp
from libc.math cimport fabs
from libc.string cimport memcpy, memset

from condbias._kernels.figures cimport ESTIMATE, RISK, STD_ERROR, Output, output_of
from condbias._kernels.job cimport Job, allocate, flag_row, row, rows_of, spend, start_job, writable, writable_positions
from condbias._kernels.memory cimport new_rows
from condbias._kernels.pooled cimport Kept, Omitted, Pool, figure_of, open_pool, sum_blocks, summarise_pooled
from condbias._kernels.strata cimport Model, open_model
from condbias._kernels.sums cimport Summary, merge


cdef inline void report_step(const Pool* pool, const Kept* fit, Py_ssize_t slot) noexcept nogil:
    pool.output.columns[ESTIMATE][slot] = figure_of(ESTIMATE, pool.model, fit)
    pool.output.columns[STD_ERROR][slot] = figure_of(STD_ERROR, pool.model, fit)
    pool.output.columns[RISK][slot] = 0.0


cdef bint follow_mean(Pool* pool, Py_ssize_t replicate, const Py_ssize_t* going, unsigned char* gone) noexcept nogil:
    """Starts from the last step and puts the results back, so that nothing cancels. Returns whether it could."""
    cdef const Model* model = pool.model
    cdef const unsigned char* removed = flag_row(model.inputs.removed, replicate)
    cdef const double* value = row(model.inputs.value, replicate)
    cdef const double* error = row(model.inputs.error, replicate)
    cdef Py_ssize_t step, position, steps = pool.output.width - 1, first = replicate * pool.output.width
    cdef Kept fit
    if model.settings.additive or not (summarise_pooled(pool, replicate, removed, &fit) and fit.count >= steps + 2):
        return False
    report_step(pool, &fit, first)
    if removed == NULL:
        memset(gone, 0, model.unit_count)
    else:
        memcpy(gone, removed, model.unit_count)
    for step in range(steps):
        gone[going[step]] = True
    sum_blocks(pool, replicate, Omitted(gone, NULL, -1), &fit)
    for step in range(steps, 0, -1):
        report_step(pool, &fit, first + step)
        position, fit.count = going[step - 1], fit.count + 1.0
        merge(&fit.mean, Summary(value[position], 0.0, 1.0 if error == NULL else 1.0 / error[position] ** 2, 0.0))
    return True


def follow_means(problem, removed, dict outputs, poll):
    """Fill the estimate, risk and std_error at each step, for the replicates that are plain means. List the others."""
    cdef list blocks = [], others = []
    cdef Job job = start_job(blocks, poll)
    cdef const Py_ssize_t* going = writable_positions(removed)
    cdef Py_ssize_t replicate, replicates = problem.replicates, steps = removed.shape[1]
    cdef Output output = output_of(outputs, steps + 1)
    cdef Model model
    cdef Pool pool
    open_model(&model, &job, problem)
    open_pool(&pool, &model, &output)
    cdef unsigned char* gone = <unsigned char*>allocate(&job, model.unit_count)
    for replicate in range(replicates):
        if not follow_mean(&pool, replicate, going + replicate * steps, gone):
            others.append(replicate)
        spend(&job, 4.0 * model.unit_count + 20.0 * steps)
    return others


def shifts(estimates):
    """The first estimate less that at each step, and the first step at which that is largest."""
    cdef Py_ssize_t replicate, step, replicates = len(estimates), width = estimates.shape[1]
    biases, steps = new_rows(replicates, width, cnp.NPY_DOUBLE), new_rows(replicates, 1, cnp.NPY_INTP)
    cdef const double* estimate = rows_of(estimates).data
    cdef double* bias = writable(biases)
    cdef Py_ssize_t* largest = writable_positions(steps)
    cdef double most
    for replicate in range(replicates):
        most, largest[replicate] = -1.0, 0
        for step in range(width):
            bias[step] = estimate[0] - estimate[step]
            if fabs(bias[step]) > most:
                most, largest[replicate] = fabs(bias[step]), step
        estimate, bias = estimate + width, bias + width
    return biases, steps
