"""A consensus that is fitted on one scale and reported on another."""

from condbias._scaled.fit import ScaledFit
from condbias._scaled.results import ScaledInfluence, plain
from condbias._scaled.scale import FRACTION, LOGARITHM, fit_on_scale

__all__ = ["FRACTION", "LOGARITHM", "ScaledFit", "ScaledInfluence", "fit_on_scale", "plain"]
