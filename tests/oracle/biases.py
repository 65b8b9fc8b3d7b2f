"""The conditional biases and the robust predictor of an oracle fit with diagonal W and no bounds."""

import math

import numpy as np

from oracle.linear import Prior, precise, regress


def least_squares(fit, y, units):
    """β̂ from these units of y, or None if they do not determine it."""
    regression = regress(y[units], precise(fit.model.X[units]), fit.covariance[units], Prior())
    return None if regression is None else regression.coef


def predictor(fit, y):
    """The estimate, had the exact units taken their values from y."""
    exact, X = fit.model.exact, precise(fit.model.X)
    return fit.weights @ np.where(exact, y, X @ least_squares(fit, y, exact))


def conditional_bias(fit, positions, prior_mean):
    """Equation 3.10 as the paper prints it: the predictor on the predictive sample y*, less l′Xb."""
    y, X = precise(fit.model.y), precise(fit.model.X)
    coef = least_squares(fit, y, positions)
    if coef is None:
        return math.nan
    sample = X @ coef
    sample[positions] = y[positions]
    return float(predictor(fit, sample) - fit.weights @ X @ precise(np.broadcast_to(prior_mean, len(coef))))


def _expected_shift(fit, positions, coef):
    """E[estimate | y_I] − E[estimate], and the same for the target. Both are linear in y."""
    y = precise(fit.model.y)
    mean = precise(fit.model.X) @ (least_squares(fit, y, fit.model.exact) if coef is None else precise(coef))
    given = mean.copy()
    given[positions] = y[positions]
    return predictor(fit, given) - predictor(fit, mean), fit.weights @ (given - mean)


def frequentist_bias(fit, positions, coef=None):
    return float(_expected_shift(fit, positions, coef)[0])


def robust_estimate(fit):
    shifts = (_expected_shift(fit, [i], None) for i in np.flatnonzero(fit.model.exact))
    errors = [estimate - target for estimate, target in shifts]
    return float(predictor(fit, precise(fit.model.y)) - (min(errors) + max(errors)) / 2)
