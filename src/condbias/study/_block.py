"""One call of the trial: its random stream, and the checks of what it returns."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from condbias._types import Floats
from condbias.study._grid import Cell, describe
from condbias.study._moments import Metrics, summarise

Trial = Callable[..., Mapping[str, ArrayLike]]
Seed = int | np.integer[Any] | np.random.SeedSequence | np.random.Generator


def root_entropy(rng: Seed) -> NDArray[np.uint32]:
    """The 128 bits from which every block's stream is spawned."""
    if isinstance(rng, np.random.Generator):
        return rng.integers(2**32, size=4, dtype=np.uint32)
    if isinstance(rng, Integral) and not isinstance(rng, bool):
        if rng < 0:
            raise ValueError(f"rng must not be negative, and is {rng}.")
        rng = np.random.SeedSequence(int(rng))
    if not isinstance(rng, np.random.SeedSequence):
        raise TypeError(f"rng must be an integer seed, a SeedSequence or a Generator, not {rng!r}.")
    return rng.generate_state(4).astype(np.uint32)


class Block(NamedTuple):
    trial: Trial
    entropy: NDArray[np.uint32]
    cell: Cell
    cell_number: int
    number: int
    size: int

    def compute(self) -> Metrics:
        seed = np.random.SeedSequence(self.entropy, spawn_key=(self.cell_number, self.number))
        try:
            output = self.trial(np.random.Generator(np.random.PCG64(seed)), self.size, **self.cell)
        except Exception as error:
            error.add_note(f"The trial raised this in {self.place()}.")
            raise
        try:
            return _summarise_output(output, self.size)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"The trial's output in {self.place()}, is unusable: {error}") from None

    def place(self) -> str:
        return f"{describe(self.cell)}, block {self.number}"


def _summarise_output(output: object, size: int) -> Metrics:
    if not isinstance(output, Mapping):
        raise TypeError(f"it is a {type(output).__name__}. Return a dict that maps metric names to arrays.")
    if not output:
        raise ValueError("the dict is empty. Return at least one metric.")
    with np.errstate(all="ignore"):
        return {name: summarise(name, _as_floats(name, values, size)) for name, values in output.items()}


def _as_floats(name: object, values: ArrayLike, size: int) -> Floats:
    if not isinstance(name, str):
        raise TypeError(f"the key {name!r} is not a string. Name each metric with one.")
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name!r} has dtype {array.dtype}. Return real numbers or booleans.")
    if array.shape != (size,):
        raise ValueError(
            f"{name!r} has shape {array.shape}. Return one value per replicate, of length size = {size}."
        )
    floats = np.ascontiguousarray(array, dtype=np.float64)
    mask = getattr(values, "mask", None)
    return np.where(mask, np.nan, floats) if isinstance(mask, np.ndarray | np.bool_) else floats
