# The paper's computation: each bounded unit, and each pair of them, truncated by its own bounds alone.

from condbias._kernels.changes cimport Changes, Wants
from condbias._kernels.strata cimport Model


cdef int add_pairwise(Model* model, Changes* changes, Wants wants) except -1 nogil
