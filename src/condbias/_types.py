"""Type names used across the package."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Positions: TypeAlias = NDArray[np.intp]
Array: TypeAlias = NDArray[Any]
# A float for one problem, and an array with one entry for each replicate in a batch.
Figure: TypeAlias = Any
# Private arrays that are still empty, each with the user's array that it is to be a copy of.
Pending: TypeAlias = Sequence[tuple[Floats, Array]]
Poll: TypeAlias = Callable[[], None]
