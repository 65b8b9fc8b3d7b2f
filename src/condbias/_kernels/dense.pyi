from condbias._problems.base import Deletions, Problem
from condbias._types import Array, Floats, Pending, Poll

def symmetrise(matrix: Floats) -> tuple[int, int] | None: ...
def run(
    problem: Problem,
    outputs: dict[str, Array],
    deletions: Deletions | None,
    start: int,
    stop: int,
    poll: Poll,
    pending: Pending = ...,
) -> int | None: ...
