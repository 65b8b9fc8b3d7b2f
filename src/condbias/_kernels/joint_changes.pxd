# Every deletion from a joint fit of a stratified model, in time linear in the units.

from condbias._kernels.changes cimport Baseline, Changes, Wants
from condbias._kernels.joint cimport JointSpace


cdef int add_joint_changes(JointSpace* space, Changes* changes, Wants wants, const Baseline* whole) except -1 nogil
