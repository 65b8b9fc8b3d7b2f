from condbias._analyses.subsets.result import Found
from condbias._problems.stratified import StratifiedProblem
from condbias._types import Floats, Poll, Positions

def push_means(
    problem: StratifiedProblem,
    prior: tuple[float, float],
    sizes: Positions,
    signs: Positions,
    found: Found,
    start: int,
    stop: int,
    poll: Poll,
) -> None: ...
def count_fewest(
    problem: StratifiedProblem,
    prior: tuple[float, float],
    past: Floats,
    signs: Positions,
    sizes: Positions,
    start: int,
    stop: int,
    poll: Poll,
) -> None: ...
