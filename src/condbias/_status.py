"""What can go wrong in one fit, as a code."""

from enum import IntEnum


class Status(IntEnum):
    """The outcome of a fit or a deletion. A figure that it leaves undetermined is NaN."""

    OK = 0
    NO_SIGMA = 1
    """No degrees of freedom are left to estimate σ."""
    NEGATIVE_RISK = 2
    """The pairwise covariances give a negative risk."""
    UNDETERMINED = 3
    """A group has results to predict but no exact one."""
    NO_EXACT = 4
    """There is no exact result at all."""
    RANK_DEFICIENT = 5
    """The exact units do not determine every coefficient."""
    NOT_CONVERGED = 6
    """An integral or an equation could not be solved to full accuracy."""
    BAD_VALUE = 7
    """A value is infinite or out of range."""
    BAD_ERROR = 8
    """An error or variance is zero, negative, missing or out of range."""
    BAD_BOUNDS = 9
    """A lower bound is not below its upper bound."""
    VALUE_AND_BOUND = 10
    """A unit has both a value and a bound."""
    BAD_DESIGN = 11
    """An entry of X is not finite or is out of range."""
    BAD_TARGET = 12
    """A weight of the target is not finite or is out of range."""


class FitWarning(UserWarning):
    """Some replicates of a batch could not be fitted, or a risk came out negative."""
