from condbias._problems.stratified import StratifiedProblem
from condbias._types import Array, Floats, Poll, Positions

def follow_means(
    problem: StratifiedProblem, removed: Positions, outputs: dict[str, Array], poll: Poll
) -> list[int]: ...
def shifts(estimates: Floats) -> tuple[Floats, Positions]: ...
