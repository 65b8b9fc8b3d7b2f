# The pairwise estimate after every deletion from a large model, in time linear in the units.

from condbias._kernels.changes cimport Changes
from condbias._kernels.strata cimport Model


cdef int add_pairwise_changes(Model* model, Changes* changes, double scale) except -1 nogil
