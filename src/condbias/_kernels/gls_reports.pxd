# Writes the figures of a tile.

from condbias._kernels.figures cimport COLUMN_COUNT
from condbias._kernels.gls cimport Inputs, Model
from condbias._kernels.gls_solver cimport Outcomes, Solver


# They follow the columns of `figures`.
cdef enum:
    LEVERAGE = COLUMN_COUNT
    STUDENTIZED
    COOKS
    STATUS
    SHEET_COUNT


# The wanted figures of a tile, with a row of lanes for each deletion. Writing them out together keeps to one stream.
cdef struct Sheets:
    int count
    int names[SHEET_COUNT]
    double* rows[SHEET_COUNT]     # by name; NULL unless it is wanted
    double* outputs[SHEET_COUNT]


cdef int open_sheets(Sheets* sheets, const Inputs* inputs, dict outputs) except -1
cdef void enter_figures(
    Sheets* sheets, const Model* model, Outcomes* whole, Outcomes* out, Py_ssize_t k,
) noexcept nogil
cdef int enter_biases(Sheets* sheets, Solver* solver, Outcomes* whole) except -1 nogil
cdef int report_residuals(Sheets* sheets, Solver* solver) except -1 nogil
cdef void write_sheets(const Sheets* sheets, const Model* model) noexcept nogil
