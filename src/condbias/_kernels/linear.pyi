from condbias._linear import LinearProblem
from condbias._problem import Deletions
from condbias._types import Array, Floats, Pending, Poll

def run(
    problem: LinearProblem,
    outputs: dict[str, Array],
    deletions: Deletions | None,
    summaries: Floats | None,
    start: int,
    stop: int,
    poll: Poll,
    pending: Pending = ...,
) -> None: ...
def summary_size(coefficients: int) -> int: ...
