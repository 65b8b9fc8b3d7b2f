# What deleting a set of units does to a regression. None of it depends on the values.
#
# Deleting exact units I frees their means. With root * root' the inverse of P_II, the other units miss them by
# root * e, where e = root' (Py)_I. A prediction with weights a on them falls by a' root * e, and gains a standard
# normal variable for each, with loadings a' root. These follow xi and the bounded units' eta.

from condbias._kernels.gls cimport Inputs, Model
from condbias._kernels.matrices cimport Matrix


# Set 0 is empty, and stands for the fit itself.
cdef struct Sets:
    Py_ssize_t count
    Py_ssize_t* starts
    Py_ssize_t* members
    Matrix block      # working space for the largest
    double* vector
    Py_ssize_t* places


cdef struct Plan:
    Py_ssize_t edition  # of the model
    Py_ssize_t count    # the exact members
    Py_ssize_t* places
    Matrix root         # upper triangular
    double* slope       # the aim's loadings on the added variables
    double* fall        # root * slope: what the aim loses for each unit of (Py)_I
    double precision    # of a lone member, with beta known
    double variance     # of the aim without its bounded units
    bint cancelled      # so that only a refit is accurate
    # Of a consensus's l'y, once it is `weighed`:
    bint weighed
    double information
    double risk


# l in a consensus needs the precision of all the units.
cdef struct Shares:
    Py_ssize_t edition
    Py_ssize_t room
    Matrix inverse      # the columns of U's inverse after the exact units'
    double* ones        # whitened
    double information
    # Of l'y after the deletion that was last weighed:
    Py_ssize_t others   # the units left that are not exact
    double* weights     # l on the bounded units
    double* loadings    # of the whole
    double apart        # the variance from the unobserved units' own eta


# Starts zeroed, and serves one model.
cdef struct Planner:
    const Model* model
    const Sets* sets
    Plan* plans[2]
    Shares shares


cdef int open_sets(Sets* sets, const Inputs* inputs, const Py_ssize_t* numbers, Py_ssize_t count) except -1 nogil
cdef Plan* make_plan(Planner* planner, int which, Py_ssize_t number) except NULL nogil
cdef int weigh(Planner* planner, Py_ssize_t number) except -1 nogil


cdef inline Plan* plan_of(Planner* planner, int which, Py_ssize_t number) except NULL nogil:
    """For `fits[which]` and one set."""
    if planner.plans[which] != NULL and planner.plans[which][number].edition == planner.model.edition:
        return &planner.plans[which][number]
    return make_plan(planner, which, number)


cdef inline void apply_root(Matrix root, Py_ssize_t count, double* vector) noexcept nogil:
    """Turns weights a into the loadings root' a."""
    cdef Py_ssize_t a, b
    cdef double total
    for a in range(count - 1, -1, -1):
        total = 0.0
        for b in range(a + 1):
            total += root.data[b * root.down + a] * vector[b]
        vector[a] = total
