"""Refuses what a plot cannot show, before any figure is made."""

from __future__ import annotations

import numpy as np


def require(result: object, figure: str, ndim: int, wanted: str, *, marks: str | None = None) -> None:
    """A result is known by the attribute `marks`, or else `figure`, which has `ndim` axes outside a batch."""
    # dir() does not evaluate a lazy column, as hasattr() would.
    if not {figure, marks or figure} <= set(dir(result)):
        raise TypeError(f"This plot takes {wanted}, not an object of type {type(result).__name__}.")
    shape = np.shape(getattr(result, figure))
    if len(shape) > ndim:
        raise ValueError(
            f"This is a batch of {shape[0]:,}, and a plot shows one problem. "
            "Fit the replicate that you want on its own, such as value[0]."
        )
