# The fit of one replicate of a general linear model, and all its deletions.

from condbias._kernels.figures cimport Output
from condbias._kernels.job cimport Job
from condbias._kernels.latent cimport Latent
from condbias._kernels.regression cimport Regression
from condbias._kernels.regression_deletions cimport DeletionSpace


# Starts zeroed.
cdef struct Run:
    Job job
    Regression model
    Latent latent
    DeletionSpace space
    Output output
    bint with_risk
    const Py_ssize_t* sets


cdef int report_fit(Run* run, Py_ssize_t replicate) except -1 nogil
cdef int report_deletions(Run* run, Py_ssize_t replicate) except -1 nogil
