"""Applies the shared checks and scalar formulas over arrays, for models whose algebra is done by LAPACK."""

from libc.math cimport NAN, fabs, sqrt

from condbias._kernels.bounds cimport read_limits
from condbias._kernels.figures cimport (
    ADDED_SCATTER, BAD_DESIGN, BAD_TARGET, BIAS, CANCELLED, CHI2, CHI2_DOF, COLUMN_COUNT, DOF, ESTIMATE, INFORMATION,
    NO_SIGMA, OK, RISK, SCATTER, SIGMA, STD_ERROR, TAU, Output, Settings, in_range, output_of, report_failure,
    risk_of, scale_of, scatter_of, settings_of, sigma_of, status_of, std_error_of, usable_variance,
)
from condbias._kernels.job cimport Rows, row, rows_of

LEAST_SHARE = CANCELLED
OUTCOME_FIELDS = (
    "reference", "offset", "unit_risk", "sigma", "scale", "dof", "tau", "chi2", "chi2_dof", "variance",
    "status",
)


# In the order of `OUTCOME_FIELDS`.
cdef struct Outcome:
    double reference  # the estimate is reference + offset
    double offset
    double unit_risk
    double sigma
    double scale
    double dof
    double tau
    double chi2
    double chi2_dof
    double variance   # 1 / information
    double status


cdef (Py_ssize_t, Py_ssize_t) average_triangles(
    double* matrix, Py_ssize_t size, double* deviation,
) noexcept nogil:
    cdef Py_ssize_t i, j, band
    cdef double below, above, most
    for i in range(size):
        if not usable_variance(matrix[i * size + i]):
            return i, i
        deviation[i] = sqrt(matrix[i * size + i])
    # Narrow bands keep the transposed entries in the cache.
    for band in range(0, size, 16):
        for i in range(band + 1, size):
            for j in range(band, min(band + 16, i)):
                below, above, most = matrix[i * size + j], matrix[j * size + i], deviation[i] * deviation[j]
                # The tolerance admits a matrix that was computed in single precision.
                if not (fabs(below - above) <= 1e-6 * most and fabs(below) < (1.0 - 1e-14) * most):
                    return j, i
                matrix[i * size + j] = matrix[j * size + i] = 0.5 * (below + above)
    return -1, -1


def symmetrise(double[:, ::1] matrix, double[::1] work):
    """Average a matrix with its transpose. Returns the row and column of an impossible entry, or -1 twice."""
    cdef (Py_ssize_t, Py_ssize_t) fault
    with nogil:
        fault = average_triangles(&matrix[0, 0], matrix.shape[0], &work[0])
    return fault


def check_units(
    problem, Py_ssize_t start, double[:, ::1] lower, double[:, ::1] upper, signed char[::1] status,
    Py_ssize_t[::1] culprit,
):
    """Give the replicates from `start` their limits, with open sides infinite, and their first fault."""
    cdef Rows values = rows_of(problem.value), lowers = rows_of(problem.lower)
    cdef Rows uppers = rows_of(problem.upper), designs = rows_of(problem.design)
    cdef Rows targets = rows_of(problem.target)
    cdef Py_ssize_t r, i, k, p = problem.coefficients
    with nogil:
        for r in range(lower.shape[0]):
            for i in range(lower.shape[1]):
                lower[r, i] = row(lowers, start + r)[i] if lowers.data != NULL else NAN
                upper[r, i] = row(uppers, start + r)[i] if uppers.data != NULL else NAN
                status[r] = read_limits(row(values, start + r)[i], &lower[r, i], &upper[r, i])
                for k in range(p):
                    if status[r] == OK and not in_range(row(designs, start + r)[i * p + k]):
                        status[r] = BAD_DESIGN
                if status[r] == OK and targets.data != NULL and not in_range(row(targets, start + r)[i]):
                    status[r] = BAD_TARGET
                culprit[r] = -1 if status[r] == OK else i
                if status[r] != OK:
                    break


def scales(
    problem, const double[:, ::1] rss, const double[::1] dof, double[:, ::1] sigma, double[:, ::1] scale,
):
    """Sigma and the scale of the moments, from exact units alone. `dof` has an entry for each column."""
    cdef Settings settings = settings_of(problem)
    cdef Py_ssize_t r, c
    with nogil:
        for r in range(rss.shape[0]):
            for c in range(rss.shape[1]):
                sigma[r, c] = sigma_of(rss[r, c], dof[c], settings)
                scale[r, c] = scale_of(sigma[r, c], settings)


cdef void report_one(
    const Outcome* outcome, const Outcome* whole, Settings settings, Output* output, Py_ssize_t at,
) noexcept nogil:
    cdef double figures[<int>COLUMN_COUNT]
    cdef double scatter = scatter_of(outcome.chi2, outcome.chi2_dof, settings)
    cdef int column, status = status_of(outcome.offset, outcome.unit_risk, outcome.sigma, outcome.scale)
    figures[<int>ESTIMATE] = outcome.reference + outcome.offset
    figures[<int>BIAS] = (whole.reference - outcome.reference) + (whole.offset - outcome.offset)
    figures[<int>RISK] = risk_of(outcome.unit_risk, outcome.scale)
    figures[<int>SCATTER] = scatter if outcome.chi2 == outcome.chi2 else NAN
    figures[<int>STD_ERROR] = (
        sqrt(figures[<int>RISK]) if settings.population else std_error_of(scatter, outcome.variance, settings)
    )
    figures[<int>SIGMA], figures[<int>DOF], figures[<int>TAU] = outcome.sigma, outcome.dof, outcome.tau
    figures[<int>CHI2], figures[<int>CHI2_DOF] = outcome.chi2, outcome.chi2_dof
    figures[<int>INFORMATION], figures[<int>ADDED_SCATTER] = 1.0 / outcome.variance, 0.0
    for column in range(<int>COLUMN_COUNT):
        if output.columns[column] != NULL:
            output.columns[column][at] = figures[column]
    if output.status != NULL:
        output.status[at] = <int>outcome.status or status


def report(
    problem, dict outputs, const Py_ssize_t[::1] replicates, const double[:, ::1] wholes,
    const double[:, ::1] outcomes, unsigned char[::1] failed,
):
    """Write the figures of each replicate's row of outcomes. `failed` marks those with no estimate."""
    cdef Settings settings = settings_of(problem)
    cdef Py_ssize_t r, c, width = outcomes.shape[1] // wholes.shape[1]
    cdef Output output = output_of(outputs, width)
    cdef const Outcome* whole
    cdef const Outcome* each
    with nogil:
        for r in range(replicates.shape[0]):
            whole, each = <const Outcome*>&wholes[r, 0], <const Outcome*>&outcomes[r, 0]
            failed[r] = settings.strict and (whole.status != 0.0 or whole.offset != whole.offset)
            if failed[r]:
                report_failure(&output, replicates[r] * width, width, <int>whole.status or NO_SIGMA)
                continue
            for c in range(width):
                report_one(each + c, whole, settings, &output, replicates[r] * width + c)
