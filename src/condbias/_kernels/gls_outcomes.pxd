# The outcomes of a tile's fit and of its deletions, for a given W.

from condbias._kernels.gls cimport Inputs
from condbias._kernels.gls_deletions cimport Sets
from condbias._kernels.gls_solver cimport Outcomes, Solver, Wants


cdef int open_solver(Solver* solver, const Inputs* inputs, const Sets* sets) except -1 nogil
cdef int solve_fit(Solver* solver, Wants wants, Outcomes* out) except -1 nogil
cdef int downdate(Solver* solver, int which, Py_ssize_t number, Wants wants, Outcomes* out) except -1 nogil
cdef int solve_deletion(Solver* solver, Py_ssize_t number, Wants wants, Outcomes* out) except -1 nogil
cdef int refit(Solver* solver, Py_ssize_t number, double extra, int lanes, Wants wants, Outcomes* out) except -1 nogil
