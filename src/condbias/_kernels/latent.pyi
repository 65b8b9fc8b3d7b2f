from condbias._problem import Problem
from condbias._types import Floats, Poll

def solve(
    problem: Problem,
    loadings: Floats,
    lower: Floats,
    upper: Floats,
    weight: Floats,
    drift: Floats,
    rss: Floats,
    dof: Floats,
    with_risk: bool,
    figures: Floats,
    predicted: Floats,
    mean: Floats,
    poll: Poll,
) -> None: ...
