from condbias._analyses.forward import SearchModel
from condbias._types import Array, Poll, Positions

def run(
    model: SearchModel,
    outputs: dict[str, Array],
    smallest: int,
    replicates: Positions,
    settled: Positions,
    poll: Poll,
) -> None: ...
