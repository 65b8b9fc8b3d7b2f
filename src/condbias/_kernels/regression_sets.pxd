# Deletions of sets from a factorised general linear model, and any deletions when some units are bounded.

from condbias._kernels.figures cimport Output
from condbias._kernels.latent cimport Latent
from condbias._kernels.prediction cimport Outcome
from condbias._kernels.regression cimport Regression
from condbias._kernels.regression_deletions cimport DeletionSpace


cdef int delete_sets(
    DeletionSpace* space, Regression* model, const Latent* latent, const Outcome* whole, bint with_risk,
    Output* output, Py_ssize_t first,
) except -1 nogil
