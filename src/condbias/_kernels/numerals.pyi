from collections.abc import Callable, Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray

from condbias._kernels.column import Column

LONGEST_CELL: int
WHOLE: int
PROVES: dict[str, int]
AMBIGUOUS: dict[str, int]

@final
class Numerals:
    @property
    def values(self) -> NDArray[np.float64]: ...
    @property
    def forms(self) -> NDArray[np.uint8]: ...
    def count(self, form: int) -> int: ...

def is_plain(text: str) -> bool: ...
def read_column(
    column: Column,
    results: bool,
    parse: Callable[[str], Sequence[str] | None],
    unreadable: Callable[[int], None],
) -> list[Numerals | None]: ...
