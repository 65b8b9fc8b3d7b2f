# Applies the bounds to a regression from which a set may have been deleted.

from condbias._kernels.gls_solver cimport Outcomes, Solver, Wants


cdef int read_bounds(Solver* solver) except -1 nogil
cdef int apply_bounds(Solver* solver, Py_ssize_t number, Wants wants, int skipped, Outcomes* out) except -1 nogil
