from condbias._analyses.subsets.result import Found
from condbias._problems.linear import LinearProblem
from condbias._types import Poll, Positions

def run(
    problem: LinearProblem,
    count: int,
    most_refits: int,
    signs: Positions,
    found: Found,
    start: int,
    stop: int,
    poll: Poll,
) -> None: ...
