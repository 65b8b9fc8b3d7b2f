"""Reads the settings and output arrays that Python hands to a kernel, and locks those arrays for users."""

cimport numpy as cnp
from libc.string cimport memset

from condbias._kernels.job cimport fill, writable, writable_codes, writable_positions
from condbias._kernels.memory cimport new_rows

cnp.import_array()

COLUMN_NAMES = (
    "estimate", "bias", "std_error", "risk", "sigma", "dof", "tau", "chi2", "chi2_dof", "scatter", "information",
    "added_scatter",
)
LIMIT = LARGEST

# The other outputs are numbered on from the columns.
cdef enum:
    STATUS = COLUMN_COUNT
    SUMMARIES
    COEF
    COMPLETED
    CULPRIT

cdef dict NUMBERS = {
    name: number for number, name in enumerate((*COLUMN_NAMES, "status", "summaries", "coef", "completed", "culprit"))
}


def new_outputs(problem, names, Py_ssize_t width):
    """An empty array for each name, with a row for each replicate."""
    cdef Py_ssize_t own, count = problem.replicates
    cdef dict outputs = {}
    cdef int number
    for name in names:
        number, own = NUMBERS.get(name, -1), width
        if number == SUMMARIES:
            own = problem.summary_size
        elif number == COEF or number == COMPLETED:
            own = problem.coefficients if number == COEF else problem.units
        outputs[name] = new_rows(count, own, cnp.NPY_INT8 if number == STATUS else cnp.NPY_DOUBLE)
    return outputs


cpdef read_only(cnp.ndarray array):
    """Locks the array and returns it."""
    cnp.PyArray_CLEARFLAGS(array, cnp.NPY_ARRAY_WRITEABLE)
    return array


def shaped(problem, cnp.ndarray rows):
    """A read-only view of the replicates' rows or numbers. Outside a batch it is the only one."""
    if problem.batched:
        return read_only(rows[:])
    return rows.item() if cnp.PyArray_NDIM(rows) == 1 else read_only(rows[0])


cdef Settings settings_of(object problem) except *:
    settings = problem.settings
    cdef tuple given = <tuple>settings
    return Settings(given[0], given[1], given[2], given[3], given[4], given[5], given[6], given[7])


cdef Output output_of(dict arrays, Py_ssize_t width) except *:
    cdef Output output
    cdef int number
    memset(&output, 0, sizeof(Output))
    output.width = width
    for name, array in arrays.items():
        number = NUMBERS.get(name, -1)
        if 0 <= number < COLUMN_COUNT:
            output.columns[number] = writable(array)
        elif number == STATUS:
            output.status = writable_codes(array)
        elif number == SUMMARIES:
            output.summaries = writable(array)
        elif number == COEF:
            output.coef = writable(array)
        elif number == COMPLETED:
            output.completed = writable(array)
        elif number == CULPRIT:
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
