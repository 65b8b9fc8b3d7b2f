"""Problems with a full covariance matrix."""

from condbias._dense.problem import dense_problem

__all__ = ["dense_problem"]
