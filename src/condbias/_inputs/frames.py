"""Recognises pandas and masked inputs without importing either, and checks that their labels agree."""

from __future__ import annotations

from typing import Any

import numpy as np

from condbias._display.text import quote
from condbias._types import Array


def is_pandas(data: Any) -> bool:
    return hasattr(data, "iloc")


def is_pandas_null(data: Any) -> bool:
    return type(data).__name__ == "NAType"


def is_masked(data: Any) -> bool:
    # The first tests spare ordinary input the import of numpy.ma.
    return type(data) is not np.ndarray and isinstance(data, np.ndarray) and np.ma.isMaskedArray(data)


def check_index(data: Any, name: str, index: Any, owner: str, axis: int = -1) -> None:
    """Refuse a pandas input whose index along the units is not `index`, if there is one."""
    if index is not None and is_pandas(data) and not data.axes[axis].equals(index):
        raise ValueError(
            f"{name} and {owner} have different pandas indexes, so their rows may not match. "
            "Align them with .reindex, or pass .to_numpy() to match by position."
        )


def pandas_names(data: Any) -> list[Any] | None:
    return list(data.axes[-1]) if is_pandas(data) else None


def check_order(names: list[Any] | None, owner: str, coefficients: Array | None) -> None:
    """Refuse a pandas input that names the coefficients, but in another order than the model's."""
    if names is None or coefficients is None or names == (wanted := coefficients.tolist()):
        return
    if set(names) == set(wanted):
        raise ValueError(
            f"{owner} names the coefficients in another order than the model, whose own follow the columns "
            f"of X or the groups' first appearance. Reorder it with .reindex({quote(wanted)})."
        )
