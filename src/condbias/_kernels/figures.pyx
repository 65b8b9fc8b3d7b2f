"""Reads the settings and output arrays that Python hands to a kernel."""

from libc.string cimport memset

from condbias._kernels.job cimport fill, writable, writable_codes, writable_positions

COLUMN_NAMES = (
    "estimate", "bias", "std_error", "risk", "sigma", "dof", "tau", "chi2", "chi2_dof", "scatter", "information",
    "added_scatter",
)
LIMIT = LARGEST


cdef Settings settings_of(object problem) except *:
    joint, population, quoted, additive, strict, sigma, prior_dof, prior_rss = problem.settings
    return Settings(joint, population, quoted, additive, strict, sigma, prior_dof, prior_rss)


cdef Output output_of(dict arrays, Py_ssize_t width) except *:
    cdef Output output
    cdef int column
    output.width = width
    output.status, output.culprit = writable_codes(arrays.get("status")), writable_positions(arrays.get("culprit"))
    output.coef, output.completed = writable(arrays.get("coef")), writable(arrays.get("completed"))
    output.summaries = writable(arrays.get("summaries"))
    for column, name in enumerate(COLUMN_NAMES):
        output.columns[column] = writable(arrays[name]) if name in arrays else NULL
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
