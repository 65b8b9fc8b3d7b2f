"""Run a trial over a grid, block by block."""

import contextlib
import math
import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from condbias.study._block import Block, Seed, Trial, root_entropy
from condbias.study._checkpoint import Checkpoint
from condbias.study._checks import whole
from condbias.study._execute import count_workers, execute
from condbias.study._fingerprint import fingerprint
from condbias.study._grid import check_grid, cross
from condbias.study._moments import Metrics
from condbias.study._progress import Progress
from condbias.study._results import Results

# Large enough to hide the cost of starting a block; an array of 200 results a replicate takes 13 MB.
_LARGEST_BLOCK = 8192
# A small study is still cut into this many blocks, to have some to share out and to save.
_FEWEST_BLOCKS = 16
_SMALLEST_BLOCK = 16


def run(
    trial: Trial,
    grid: Mapping[str, Collection[Any]],
    replicates: int,
    *,
    rng: Seed,
    n_jobs: int | None = 1,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    block_size: int | None = None,
) -> Results:
    """Average a trial's metrics over many replicates, in every cell of a grid.

    Parameters
    ----------
    trial
        ``trial(rng, size, **cell)`` returns a dict of arrays of length `size`, with NaN where a replicate
        failed. It must draw from that `rng` alone and keep no state between calls.
    grid
        Maps parameter names to lists of values, which are crossed. ``{}`` is a single cell.
    replicates
        The number of replicates in each cell.
    rng
        An integer seed, a SeedSequence, or a Generator, which is advanced.
    n_jobs
        The number of joblib workers; -1 uses every core. The results do not depend on it.
    checkpoint
        A file that records each finished block. Running the same study again resumes from it.
    progress
        Whether to draw a bar on standard error. By default, only if that is a terminal.
    block_size
        The largest `size` that the trial is given, by default 8,192 at most. It changes the random draws.

    Returns
    -------
    Results
        One row per cell and metric: the cell's parameters, `metric`, `mean`, `mc_error` and `failed`.

    Examples
    --------
    >>> def trial(rng, size, n):
    ...     return {"covered": abs(rng.normal(size=(size, n)).mean(axis=1)) < 1.96 / n**0.5}
    >>> [round(row["mean"], 2) for row in run(trial, {"n": [4, 9]}, 100_000, rng=1)]
    [0.95, 0.95]
    """
    if not callable(trial):
        raise TypeError(f"trial must be a function trial(rng, size, **cell), not a {type(trial).__name__}.")
    parameters = check_grid(grid)
    cells = cross(parameters)
    replicates = whole("replicates", replicates)
    total = replicates * len(cells)
    if block_size is None:
        block_size = min(_LARGEST_BLOCK, max(_SMALLEST_BLOCK, math.ceil(total / _FEWEST_BLOCKS)))
    size = min(replicates, whole("block_size", block_size))
    if n_jobs is not None and (n_jobs := whole("n_jobs", n_jobs, -math.inf)) == 0:
        raise ValueError("n_jobs must not be 0. Use 1 for this process alone, or -1 for every core.")
    workers = count_workers(n_jobs)
    entropy = root_entropy(rng)

    finished = [0] * len(cells)
    totals: list[Metrics] = [{} for _ in cells]
    log = None

    def remaining() -> Iterator[Block]:
        for position, cell in enumerate(cells):
            for start in range(finished[position] * size, replicates, size):
                yield Block(trial, entropy, cell, position, start // size, min(size, replicates - start))

    def receive(block: Block, metrics: Metrics) -> None:
        position = block.cell_number
        totals[position] = _merge(totals[position], metrics, block) if block.number else metrics
        if log is not None:
            log.save(position, block.number + 1, totals[position])
        bar.advance(block.size)

    with contextlib.ExitStack() as stack:
        if checkpoint is not None:
            identity = {
                "seed": entropy.astype(">u4").tobytes().hex(),
                "grid": fingerprint(parameters),
                "trial": fingerprint(trial),
                "replicates": replicates,
                "block_size": size,
            }
            log = stack.enter_context(Checkpoint(checkpoint, identity))
            for position, blocks, saved in log.load():
                finished[position], totals[position] = blocks, saved
        bar = Progress(sum(min(blocks * size, replicates) for blocks in finished), total, progress)
        stack.callback(bar.close)
        execute(remaining(), workers, receive)

    return Results(
        {**cell, "metric": name, "mean": moments.mean, "mc_error": moments.mc_error, "failed": moments.failed}
        for cell, metrics in zip(cells, totals, strict=True)
        for name, moments in metrics.items()
    )


def _merge(totals: Metrics, metrics: Metrics, block: Block) -> Metrics:
    if totals.keys() != metrics.keys():
        raise ValueError(
            f"The trial's metrics changed from {list(totals)} to {list(metrics)} in {block.place()}. "
            "Return the same keys each time, with NaN for a replicate that has no value."
        )
    return {name: moments.merge(metrics[name]) for name, moments in totals.items()}
