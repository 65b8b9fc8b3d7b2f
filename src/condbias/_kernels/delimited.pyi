from collections.abc import Callable, Container
from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from condbias._kernels.column import Column

@final
class Delimited:
    def __new__(cls, text: bytes, from_sheet: bool = False) -> Self: ...
    @property
    def line_breaks(self) -> int: ...
    @property
    def from_sheet(self) -> bool: ...
    def count(self, delimiter: str) -> int: ...
    def on_first_lines(self, characters: str, count: int) -> list[str]: ...
    def head(self, delimiter: str, count: int) -> tuple[list[int], list[list[str]], int]: ...
    def body(
        self,
        delimiter: str,
        first_line: int,
        names: list[str],
        wanted: Container[int],
        widest: int,
        keeps: Callable[[int, list[str]], bool],
    ) -> tuple[NDArray[np.int64], dict[int, Column], int]: ...
