"""Small fixed problems that reach each kernel, and a way to read every figure of a fit."""

import numpy as np
from numpy.testing import assert_array_equal

import condbias as cb

FIT_FIGURES = ("estimate", "std_error", "risk", "sigma", "dof", "coef", "completed", "status")
INFLUENCE_FIGURES = ("bias", "measure", "ranking", "estimate", "risk", "std_error", "sigma", "status")
KINDS = ("mean", "joint", "pairwise", "additive", "ratio", "regression", "censored regression")


def sample(kind, replicates=None, units=12, seed=0):
    """An entry point and its keywords. In a batch, the errors, bounds, sample and X differ by replicate."""
    rng = np.random.default_rng(seed)
    shape = (units,) if replicates is None else (replicates, units)
    error = rng.uniform(1, 3, shape)
    value = 100 + 2 * error * rng.standard_normal(shape)
    hidden = (rng.random(shape) < 0.3) & (np.arange(units) >= 6)
    hidden[..., -1] = True
    seen, lower = np.where(hidden, np.nan, value), np.where(hidden, value - 1, np.nan)
    if kind == "mean":
        return cb.consensus, {"value": value, "error": error}
    if kind in ("joint", "pairwise", "additive"):
        option = {"dispersion" if kind == "additive" else "method": kind}
        group = np.arange(units) % 2
        return cb.consensus, {"value": seen, "error": error, "lower": lower, "group": group, **option}
    x = rng.uniform(0.9, 1.1, shape)
    design = x[..., None] if kind == "ratio" else np.stack([np.ones(shape), x], axis=-1)
    bounds = {} if kind == "regression" else {"lower": lower}
    return cb.predict, {"y": seen, "X": design, "variance": error**2, **bounds}


def response(keywords):
    return keywords["value" if "value" in keywords else "y"]


def every_figure(fit):
    influence = fit.influence()
    return {
        **{name: getattr(fit, name) for name in FIT_FIGURES},
        **dict(zip(("low", "high"), fit.conf_int(), strict=True)),
        **{f"influence.{name}": getattr(influence, name) for name in INFLUENCE_FIGURES},
    }


def assert_same_bits(found, expected):
    assert found.keys() == expected.keys()
    for name, figure in expected.items():
        assert_array_equal(found[name], figure, err_msg=name)
