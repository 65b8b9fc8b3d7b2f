"""Probabilities and truncated moments of standard normals, as NumPy ufuncs that are accurate in the tails."""

from contextlib import suppress

from condbias._kernels.special import bivariate_moments, log_orthant, orthant, truncated_moments

__all__ = ["bivariate_moments", "log_orthant", "orthant", "truncated_moments"]

# A pickle then names this module, not the build for one processor. NumPy allows it from 2.2.
with suppress(AttributeError):
    for _ufunc in bivariate_moments, log_orthant, orthant, truncated_moments:
        _ufunc.__module__ = __name__
