"""Problems with a full covariance matrix. Importing this package imports SciPy."""

from condbias._dense.problem import dense_problem

__all__ = ["dense_problem"]
