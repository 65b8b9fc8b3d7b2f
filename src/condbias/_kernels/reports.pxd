# From the sums of each change to the figures that users read.

from condbias._kernels.changes cimport Baseline, Changes, Wants
from condbias._kernels.figures cimport Output
from condbias._kernels.strata cimport Model


cdef Baseline baseline_of(const Model* model, const Changes* fit) noexcept nogil
cdef double scatter_at(const Model* model, const Changes* changes, Py_ssize_t c) noexcept nogil
cdef int status_at(const Model* model, const Changes* changes, Py_ssize_t c, bint with_risk) noexcept nogil
cdef void doubt_cancelled(const Model* model, Changes* changes, Wants wants, const Baseline* whole) noexcept nogil
cdef void report(
    const Model* model, Changes* changes, Wants wants, const Baseline* whole, Output* output, Py_ssize_t first,
) noexcept nogil
cdef void report_predictions(
    const Model* model, const double* value, Output* output, Py_ssize_t replicate,
) noexcept nogil
