"""The ufuncs of `condbias.special`."""

cimport numpy as cnp

from condbias._kernels.bivariate cimport rectangle_moments
from condbias._kernels.lanes cimport CHUNK
from condbias._kernels.orthants cimport log_orthant_array, orthant_array
from condbias._kernels.univariate cimport interval_moments


cdef extern from "<fenv.h>" nogil:
    const int FE_ALL_EXCEPT
    int feclearexcept(int flags)

cnp.import_array()
cnp.import_ufunc()

cdef enum:
    MOST_OPERANDS = 10

ctypedef void (*Kernel)(Py_ssize_t count, double** operands) noexcept nogil

cdef struct Function:
    Kernel kernel
    int inputs
    int outputs
    void* address  # NumPy wants an array of pointers, one for each loop


cdef void loop(
    char** arrays, const cnp.npy_intp* shape, const cnp.npy_intp* steps, void* data
) noexcept nogil:
    """Runs a kernel a chunk at a time, through buffers for the operands that are not contiguous."""
    cdef const Function* function = <Function*>data
    cdef double buffers[MOST_OPERANDS][CHUNK]
    cdef double* operands[MOST_OPERANDS]
    cdef Py_ssize_t start = 0, size, i
    cdef int j, total = function.inputs + function.outputs
    while start < shape[0]:
        size = min(shape[0] - start, CHUNK)
        for j in range(total):
            operands[j] = <double*>arrays[j] + start if steps[j] == sizeof(double) else &buffers[j][0]
        for j in range(function.inputs):
            if steps[j] != sizeof(double) and (steps[j] or start == 0):
                for i in range(size):
                    buffers[j][i] = (<double*>(arrays[j] + (start + i) * steps[j]))[0]
        function.kernel(size, operands)
        for j in range(function.inputs, total):
            if steps[j] != sizeof(double):
                for i in range(size):
                    (<double*>(arrays[j] + (start + i) * steps[j]))[0] = buffers[j][i]
        start += size
    # Vector code evaluates both sides of each choice, so its flags say nothing about the results.
    feclearexcept(FE_ALL_EXCEPT)


cdef cnp.PyUFuncGenericFunction LOOPS[1]
cdef char TYPES[MOST_OPERANDS]
cdef Function FUNCTIONS[4]
LOOPS[0] = <cnp.PyUFuncGenericFunction>loop
TYPES[:] = [cnp.NPY_DOUBLE] * 10


cdef object make_ufunc(int slot, const char* name, Kernel kernel, int inputs, int outputs, const char* doc):
    cdef Function* function = &FUNCTIONS[slot]
    function[0] = Function(kernel, inputs, outputs, function)
    return cnp.PyUFunc_FromFuncAndData(
        LOOPS, &function.address, TYPES, 1, inputs, outputs, cnp.PyUFunc_None, <char*>name, <char*>doc, 0
    )


cdef void orthant_kernel(Py_ssize_t count, double** a) noexcept nogil:
    orthant_array(count, a[0], a[1], a[2], a[3])


cdef void log_orthant_kernel(Py_ssize_t count, double** a) noexcept nogil:
    log_orthant_array(count, a[0], a[1], a[2], a[3])


cdef void truncated_kernel(Py_ssize_t count, double** a) noexcept nogil:
    interval_moments(count, a[0], a[1], a[2], a[3])


cdef void bivariate_kernel(Py_ssize_t count, double** a) noexcept nogil:
    rectangle_moments(count, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9])


orthant = make_ufunc(0, b"orthant", orthant_kernel, 3, 1, b"""\
P(X > h, Y > k) for standard normals X and Y with correlation rho.

Parameters
----------
h, k : array_like
    The lower limits, which may be infinite.
rho : array_like
    The correlation, from -1 to 1.

Returns
-------
probability : ndarray or scalar
    Good to 1e-15, and to 1e-11 of itself down to 1e-300. NaN if an input is NaN or |rho| > 1.

Examples
--------
>>> from condbias.special import orthant
>>> print(f"{orthant(0, 0, 0.5):.6f}")
0.333333
""")

log_orthant = make_ufunc(1, b"log_orthant", log_orthant_kernel, 3, 1, b"""\
log P(X > h, Y > k) for standard normals X and Y with correlation rho, far past underflow.

Parameters
----------
h, k : array_like
    The lower limits, which may be infinite.
rho : array_like
    The correlation, from -1 to 1.

Returns
-------
log_probability : ndarray or scalar
    Good to 1e-11 plus 1e-14 of itself. NaN if an input is NaN or |rho| > 1.

Examples
--------
>>> from condbias.special import log_orthant
>>> print(f"{log_orthant(100, 100, 0):.4f}")
-10011.0484
""")

truncated_moments = make_ufunc(2, b"truncated_moments", truncated_kernel, 2, 2, b"""\
Mean and variance of a standard normal X given lower < X < upper.

Parameters
----------
lower, upper : array_like
    The limits. An infinite one leaves that side open.

Returns
-------
mean, variance : ndarray or scalar
    NaN if a limit is NaN or lower >= upper.

Examples
--------
>>> from condbias.special import truncated_moments
>>> print("%.6f %.6f" % truncated_moments(0, float("inf")))
0.797885 0.363380
""")

bivariate_moments = make_ufunc(3, b"bivariate_moments", bivariate_kernel, 5, 5, b"""\
Moments of standard normals X and Y with correlation rho, given lower1 < X < upper1 and lower2 < Y < upper2.

Parameters
----------
lower1, upper1, lower2, upper2 : array_like
    The limits. An infinite one leaves that side open.
rho : array_like
    The correlation before truncation, from -1 to 1. At -1 and 1 the results are the limiting values.

Returns
-------
mean1, mean2, var1, var2, cov : ndarray or scalar
    NaN if an input is NaN, an interval is empty or |rho| > 1.

Examples
--------
>>> from condbias.special import bivariate_moments
>>> inf = float("inf")
>>> print("%.4f %.4f %.4f %.4f %.4f" % bivariate_moments(0, inf, -inf, inf, 0.5))
0.7979 0.3989 0.3634 0.8408 0.1817
""")
