"""A consensus that is fitted on one scale and reported on another."""

from condbias._scaled.fit import ScaledFit
from condbias._scaled.results import plain
from condbias._scaled.scale import FRACTION, LOGARITHM, fit_on_scale

__all__ = ["FRACTION", "LOGARITHM", "ScaledFit", "fit_on_scale", "plain"]
