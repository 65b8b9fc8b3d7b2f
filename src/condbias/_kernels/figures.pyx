"""Reads the settings and output arrays that Python hands to a kernel."""

cimport numpy as cnp
from libc.string cimport memset

from condbias._kernels.job cimport fill, writable, writable_codes, writable_positions
from condbias._kernels.memory cimport new_rows

COLUMN_NAMES = (
    "estimate", "bias", "std_error", "risk", "sigma", "dof", "tau", "chi2", "chi2_dof", "scatter", "information",
    "added_scatter",
)
LIMIT = LARGEST
cdef dict COLUMNS = {name: column for column, name in enumerate(COLUMN_NAMES)}


def new_outputs(problem, names, Py_ssize_t width):
    """An empty array for each name, with a row for each replicate."""
    cdef Py_ssize_t count = problem.replicates
    outputs = {}
    for name in names:
        if name == "status":
            outputs[name] = new_rows(count, width, cnp.NPY_INT8)
        elif name == "summaries":
            outputs[name] = new_rows(count, problem.summary_size(), cnp.NPY_DOUBLE)
        elif name == "coef" or name == "completed":
            outputs[name] = new_rows(count, problem.coefficients if name == "coef" else problem.units, cnp.NPY_DOUBLE)
        else:
            outputs[name] = new_rows(count, width, cnp.NPY_DOUBLE)
    return outputs


cdef Settings settings_of(object problem) except *:
    joint, population, quoted, additive, strict, sigma, prior_dof, prior_rss = problem.settings
    return Settings(joint, population, quoted, additive, strict, sigma, prior_dof, prior_rss)


cdef Output output_of(dict arrays, Py_ssize_t width) except *:
    cdef Output output
    memset(&output, 0, sizeof(Output))
    output.width = width
    for name, array in arrays.items():
        column = COLUMNS.get(name)
        if column is not None:
            output.columns[<int>column] = writable(array)
        elif name == "status":
            output.status = writable_codes(array)
        elif name == "summaries":
            output.summaries = writable(array)
        elif name == "coef":
            output.coef = writable(array)
        elif name == "completed":
            output.completed = writable(array)
        elif name == "culprit":
            output.culprit = writable_positions(array)
    return output


cdef void report_failure(Output* output, Py_ssize_t first, Py_ssize_t count, int status) noexcept nogil:
    cdef int column
    for column in range(<int>COLUMN_COUNT):
        if output.columns[column] != NULL:
            fill(output.columns[column] + first, count, NAN)
    if output.status != NULL:
        memset(output.status + first, status, count)


cdef void report_failed_fit(
    Output* output, Py_ssize_t replicate, Py_ssize_t units, Py_ssize_t coefficients, int status,
) noexcept nogil:
    report_failure(output, replicate, 1, status)
    if output.coef != NULL:
        fill(output.coef + replicate * coefficients, coefficients, NAN)
    if output.completed != NULL:
        fill(output.completed + replicate * units, units, NAN)
