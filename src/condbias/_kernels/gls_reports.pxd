# Writes the figures of a tile.

from condbias._kernels.figures cimport Output
from condbias._kernels.gls cimport Model
from condbias._kernels.gls_solver cimport Outcomes, Solver


# Each pointer is NULL unless that column is wanted.
cdef struct Residuals:
    double* leverage
    double* studentized
    double* cooks


cdef void report(const Model* model, Outcomes* whole, Outcomes* out, Output* output, Py_ssize_t column) noexcept nogil
cdef int report_residuals(Solver* solver, Residuals columns) except -1 nogil
