# Additive dispersion: W + tau² I, with the least tau at which chi² is no more than its degrees of freedom.

from condbias._kernels.gls cimport Memo
from condbias._kernels.gls_solver cimport Outcomes, Solver, Wants
from condbias._kernels.matrices cimport Matrix


# In the eigenvectors of the exact units' W, W + tau² I is diagonal for every tau. Starts zeroed.
cdef struct Spectrum:
    Memo memo       # a row for each eigenvector, then the eigenvalues, then the ones in that basis
    Matrix values   # the tile's centred values in that basis
    bint rotated    # whether they are those of the present tile
    double* columns
    double* work


cdef int disperse(Solver* solver, Spectrum* spectrum, Py_ssize_t number, Wants wants, Outcomes* out) except -1 nogil
