from condbias._problems.base import Deletions
from condbias._problems.linear import LinearProblem
from condbias._types import Array, Pending, Poll

def run(
    problem: LinearProblem,
    outputs: dict[str, Array],
    deletions: Deletions | None,
    start: int,
    stop: int,
    poll: Poll,
    pending: Pending = ...,
) -> None: ...
def summary_size(coefficients: int) -> int: ...
