# The loop for a small pairwise consensus whose bounds are half-lines. Each function returns whether it served.

from condbias._kernels.figures cimport Output
from condbias._kernels.pattern cimport Pattern
from condbias._kernels.pooled cimport Pool
from condbias._kernels.strata cimport Model


cdef bint has_patterns(const Model* model) noexcept nogil
cdef int fit_patterned(Pattern* pattern, const Pool* pool, Py_ssize_t replicate) except -1 nogil
cdef int delete_patterned(Pattern* pattern, Output* output, Py_ssize_t replicate) except -1 nogil
