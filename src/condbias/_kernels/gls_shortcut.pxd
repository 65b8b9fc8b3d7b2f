# A large batch without bounds has estimates and biases that are one matrix times each replicate's values.

from condbias._kernels.copies cimport Copies
from condbias._kernels.gls cimport LANES
from condbias._kernels.gls_solver cimport Solver
from condbias._kernels.matrices cimport Matrix


# Starts zeroed. It serves the replicates whose gaps are those of the first, so the route does not depend on threads.
cdef struct Shortcut:
    Solver solver
    const double* pattern  # the first replicate's values; NULL if the shortcut is not to be used
    signed char* kinds
    bint ready
    Matrix effects   # of each exact unit: on each set's bias, or on the estimate
    # For a population, the regression's own transposed:
    Matrix pull
    Matrix spread
    Matrix target
    Matrix total
    # A row for each waiting replicate:
    Matrix centred
    Matrix explained
    Matrix origin
    Matrix reference
    Matrix staged
    Py_ssize_t count
    Py_ssize_t replicates[LANES]


cdef Py_ssize_t apply_shortcut(
    Shortcut* shortcut, Copies* copies, Py_ssize_t start, Py_ssize_t stop, unsigned char* served,
) except -1 nogil
