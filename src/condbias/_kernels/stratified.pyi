from condbias._problems.base import Deletions
from condbias._problems.stratified import StratifiedProblem
from condbias._types import Array, Floats, Pending, Poll

SUMMARY_SIZE: int

def run(
    problem: StratifiedProblem,
    outputs: dict[str, Array],
    deletions: Deletions | None,
    summaries: Floats | None,
    start: int,
    stop: int,
    poll: Poll,
    pending: Pending = ...,
) -> None: ...
