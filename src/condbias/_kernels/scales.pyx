"""The monotone maps between the user's units and those that are fitted. They raise no floating-point warning."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs

from condbias._kernels.job cimport Rows, row, rows_of, writable
from condbias._kernels.memory cimport new_rows
from condbias._kernels.vecmath cimport at_least, fast_exp, fast_log

cnp.import_array()


cdef extern from *:
    """
    #define CONDBIAS_MEAN_LIFE 8033.0
    #define CONDBIAS_OLDEST 500000.0
    #define CONDBIAS_DETECTION 2.0
    """
    const double MEAN_LIFE "CONDBIAS_MEAN_LIFE"
    # Ten times the reach of radiocarbon dating, and far short of where the weights would overflow.
    const double OLDEST "CONDBIAS_OLDEST"
    # F14C within this many standard errors of 0 cannot be told from background (Stuiver and Polach 1977).
    const double DETECTION "CONDBIAS_DETECTION"

LIBBY_MEAN_LIFE, OLDEST_AGE, DETECTION_ERRORS = MEAN_LIFE, OLDEST, DETECTION

cdef enum:
    FORWARD
    BACK
    STRETCH


# Each formula is for F14C if `fraction`, and otherwise for the logarithm.

cdef inline bint admits(bint fraction, double given) noexcept nogil:
    return fabs(given) <= OLDEST if fraction else given > 0.0


cdef inline double forward(bint fraction, double given) noexcept nogil:
    return fast_exp(given / -MEAN_LIFE) if fraction else fast_log(given)


cdef inline double back(bint fraction, double fitted) noexcept nogil:
    return -MEAN_LIFE * fast_log(at_least(fitted, 0.0)) if fraction else fast_exp(fitted)


cdef inline double stretch(bint fraction, double fitted) noexcept nogil:
    """The user's units in one fitted unit, at this point."""
    return MEAN_LIFE / fitted if fraction else fast_exp(fitted)


cdef inline double anchor(bint fraction, double fitted, double std_error) noexcept nogil:
    """The fitted estimate, or NaN where it cannot be stated in the user's units."""
    return NAN if fraction & ((fitted <= DETECTION * std_error) | (fitted <= 0.0)) else fitted


cdef inline bint map_values(bint fraction, const double* given, Py_ssize_t count, double* out) noexcept nogil:
    cdef Py_ssize_t i, faults = 0
    for i in range(count):
        out[i] = forward(fraction, given[i]) if fabs(given[i]) < INFINITY else given[i]
        faults |= -1 if (fabs(given[i]) < INFINITY) & (not admits(fraction, given[i])) else 0
    return faults != 0


cdef inline void map_errors(
    bint fraction, const double* error, const double* place, Py_ssize_t count, double* out,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = error[i] if error[i] <= 0.0 else error[i] / stretch(fraction, place[i])


cdef inline void subtract_stated(
    bint fraction, double whole, const double* estimate, const double* std_error, Py_ssize_t count, double* out,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = whole - back(fraction, anchor(fraction, estimate[i], std_error[i]))


cdef cnp.ndarray as_doubles(figure):
    return cnp.PyArray_FROMANY(figure, cnp.NPY_DOUBLE, 0, 0, cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_ENSURECOPY)


cdef object rows_like(cnp.ndarray rows):
    return new_rows(cnp.PyArray_DIM(rows, 0), cnp.PyArray_DIM(rows, 1), cnp.NPY_DOUBLE)


cdef class Mapping:
    """Methods that take a figure take a number or any array. The others take and give rows."""

    cdef bint fraction

    def __init__(self, bint fraction):
        self.fraction = fraction

    cdef apply(self, int step, figure):
        cdef cnp.ndarray array = as_doubles(figure)
        cdef double* x = <double*>cnp.PyArray_DATA(array)
        cdef bint fraction = self.fraction
        cdef Py_ssize_t i, count = cnp.PyArray_SIZE(array)
        for i in range(count if step == FORWARD else 0):
            x[i] = forward(fraction, x[i])
        for i in range(count if step == BACK else 0):
            x[i] = back(fraction, x[i])
        for i in range(count if step == STRETCH else 0):
            x[i] = stretch(fraction, x[i])
        return array

    def forward(self, figure):
        return self.apply(FORWARD, figure)

    def back(self, figure):
        return self.apply(BACK, figure)

    def stretch(self, figure):
        """The user's units in one fitted unit, at each point."""
        return self.apply(STRETCH, figure)

    def refuses(self, figure):
        """Which numbers are finite, but cannot be mapped."""
        cdef cnp.ndarray array = as_doubles(figure)
        cdef double* x = <double*>cnp.PyArray_DATA(array)
        cdef Py_ssize_t i
        for i in range(cnp.PyArray_SIZE(array)):
            x[i] = fabs(x[i]) < INFINITY and not admits(self.fraction, x[i])
        return array != 0

    def anchor(self, estimate, std_error):
        """The fitted estimates, with NaN for each that cannot be stated in the user's units."""
        cdef cnp.ndarray array = as_doubles(estimate), errors = as_doubles(std_error)
        cdef double* x = <double*>cnp.PyArray_DATA(array)
        cdef Py_ssize_t i
        if cnp.PyArray_SIZE(array) != cnp.PyArray_SIZE(errors):
            raise TypeError("A kernel was handed arrays of different sizes.")
        for i in range(cnp.PyArray_SIZE(array)):
            x[i] = anchor(self.fraction, x[i], (<double*>cnp.PyArray_DATA(errors))[i])
        return array

    def values(self, cnp.ndarray given):
        """The mapped values, and whether any is refused. An infinity stays as it is, for the fit to refuse."""
        mapped = rows_like(given)
        cdef const double* source = rows_of(given).data
        cdef double* out = writable(mapped)
        cdef Py_ssize_t count = cnp.PyArray_SIZE(given)
        cdef bint refused
        with nogil:
            refused = map_values(True, source, count, out) if self.fraction else map_values(False, source, count, out)
        return mapped, refused

    def errors(self, given, cnp.ndarray places):
        """The errors, converted at those fitted values. One that is not positive stays as it is."""
        mapped = rows_like(places)
        cdef Rows error = rows_of(given), place = rows_of(places)
        cdef double* out = writable(mapped)
        cdef Py_ssize_t i, count = cnp.PyArray_DIM(places, 1)
        with nogil:
            for i in range(cnp.PyArray_DIM(places, 0)):
                if self.fraction:
                    map_errors(True, row(error, i), row(place, i), count, out + i * count)
                else:
                    map_errors(False, row(error, i), row(place, i), count, out + i * count)
        return mapped

    def biases(self, whole, whole_error, cnp.ndarray estimates, std_errors):
        """In the user's units, each fit's estimate less each of its deletions'."""
        biases = rows_like(estimates)
        cdef Rows fit = rows_of(whole), fit_error = rows_of(whole_error)
        cdef Rows estimate = rows_of(estimates), std_error = rows_of(std_errors)
        cdef double* out = writable(biases)
        cdef Py_ssize_t i, count = cnp.PyArray_DIM(estimates, 1)
        cdef double stated
        with nogil:
            for i in range(cnp.PyArray_DIM(estimates, 0)):
                stated = back(self.fraction, anchor(self.fraction, row(fit, i)[0], row(fit_error, i)[0]))
                if self.fraction:
                    subtract_stated(True, stated, row(estimate, i), row(std_error, i), count, out + i * count)
                else:
                    subtract_stated(False, stated, row(estimate, i), row(std_error, i), count, out + i * count)
        return biases
