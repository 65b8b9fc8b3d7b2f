"""Probabilities and truncated moments of standard normals, as NumPy ufuncs that stay accurate in the tails."""

from condbias._kernels.special import bivariate_moments, log_orthant, orthant, truncated_moments

__all__ = ["bivariate_moments", "log_orthant", "orthant", "truncated_moments"]
