# One-dimensional roots: the general search, and the equation for sigma under the joint method.

from libc.math cimport INFINITY, NAN, exp, fabs, log, sqrt

from condbias._kernels.vecmath cimport at_least, at_most


cdef extern from *:
    """
    #define CONDBIAS_NUDGE 1e-4
    """
    const double NUDGE "CONDBIAS_NUDGE"

# Writes its value, which may be NaN, through the last argument.
ctypedef int (*Function)(void* context, double x, double* value) except -1 nogil


cdef struct ScaleEquation:
    # At tau = 1/sigma, this gives -d log P(bounds | exact units) / d log tau.
    Function excess
    void* context
    double rss
    double dof
    double bounds


cdef inline int find_root(
    Function function, void* context, double x, double slope, double low, double high, double* root,
) except -1 nogil:
    """Where a function of a logarithmic x rises through zero, to about 1e-11, or NaN. `slope` is a guess."""
    cdef double value, next_value, next_x, step, last_step = 100.0, reach = 2.0
    cdef int iteration
    root[0] = NAN
    function(context, x, &value)
    for iteration in range(200):
        if value != value:
            break
        if value < 0.0:
            low = x
        else:
            high = x
        step = at_least(at_most(-value / slope, reach), -reach)
        # The secant's error is about the product of its last two steps.
        if (fabs(step * last_step) < 1e-11 and fabs(step) < 1e-6) or high - low < 1e-12:
            root[0] = at_least(at_most(x + step, high), low)
            break
        next_x = x + step
        if high - low < INFINITY and (not low < next_x < high or (iteration > 8 and iteration % 2)):
            next_x = 0.5 * (low + high)
        reach = at_most(2.0 * reach, 32.0)
        function(context, next_x, &next_value)
        last_step = next_x - x
        slope = (next_value - value) / last_step if (next_value - value) / last_step > 0.0 else 0.25 * slope
        x, value = next_x, next_value
    return 0


cdef inline double balance_of(double scaled_rss, double dof, double bounds) noexcept nogil:
    """log(E[RSS of all units] / ((N - p) sigma²)), which is nearly linear in log tau."""
    return log(at_least(scaled_rss + bounds, 1e-300) / (dof + bounds))


cdef inline int scale_balance(void* context, double log_tau, double* value) except -1 nogil:
    cdef ScaleEquation* equation = <ScaleEquation*>context
    cdef double tau = exp(log_tau), excess
    equation.excess(equation.context, tau, &excess)
    value[0] = balance_of(equation.rss * tau * tau + excess, equation.dof, equation.bounds)
    return 0


cdef inline double inherited_variance(
    double rss, double dof, double sigma, double tau, double moved_centre, double moved_excess,
) noexcept nogil:
    """What sigma's uncertainty adds to a consensus's variance, from the moves as log tau rises by NUDGE."""
    # The likelihood's curvature in log sigma is at least dof at its maximum, but the floor may hold sigma elsewhere.
    cdef double curvature = at_least(2.0 * rss * tau * tau + moved_excess / NUDGE, dof)
    return (moved_centre / NUDGE * tau * sigma) ** 2 / curvature


cdef inline int solve_scale(
    ScaleEquation* equation, double violation, double violated, double guess, double* sigma,
) except -1 nogil:
    """The sigma that maximises the restricted likelihood.

    `violation` sums the squared standardised gaps to the `violated` bounds that exclude their prediction.
    `guess`, the sigma of a nearby problem or NaN, is used if it is plausible.
    """
    cdef double log_tau, start, size = equation.dof + equation.bounds
    sigma[0] = 0.0
    if equation.rss + violation > 0.0:
        start = sqrt((equation.rss + violation) / (equation.dof + 0.5 * violated))
        start = guess if 0.5 * start < guess < 2.0 * start else start
        find_root(
            scale_balance, equation, -log(start), (2.0 * equation.dof + violated) / size, -INFINITY, INFINITY,
            &log_tau,
        )
        sigma[0] = exp(-log_tau)
    return 0
