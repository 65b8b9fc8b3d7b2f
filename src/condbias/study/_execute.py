"""Compute blocks here or through joblib, and hand them over in order."""

import itertools
import pickle
import sys
from collections.abc import Callable, Generator, Iterator
from typing import Any

from condbias.study._block import Block
from condbias.study._moments import Metrics

Receiver = Callable[[Block, Metrics], None]

# joblib runs ahead of a slow block without limit. Rounds cap the results that wait behind one.
_BLOCKS_PER_WORKER = 1024
# A back end that cannot stream reports nothing until its round ends.
_BLOCKS_PER_WORKER_UNSTREAMED = 16


def count_workers(n_jobs: int | None) -> int:
    # A `parallel_config` context can send even n_jobs=1 to a cluster, but only once joblib is imported.
    if n_jobs in (1, None) and sys.modules.get("joblib") is None:
        return 1
    try:
        import joblib
    except ImportError as error:
        raise ImportError(
            f"n_jobs={n_jobs} needs joblib: pip install 'condbias[study]'. n_jobs=1 works without it."
        ) from error
    backend, configured = joblib.parallel.get_active_backend()
    return int(backend.effective_n_jobs(n_jobs or configured or backend.default_n_jobs))


def execute(blocks: Iterator[Block], workers: int, receive: Receiver) -> None:
    if workers == 1:
        for block in blocks:
            receive(block, block.compute())
        return

    import joblib

    backend, _ = joblib.parallel.get_active_backend()
    streams = backend.supports_return_generator
    round_size = workers * (_BLOCKS_PER_WORKER if streams else _BLOCKS_PER_WORKER_UNSTREAMED)
    task = joblib.delayed(_compute_remotely)
    while pending := list(itertools.islice(blocks, round_size)):
        if hasattr(backend, "client"):
            _check_delivery(backend.client, pending)
        parallel = joblib.Parallel(workers, return_as="generator" if streams else "list")
        outputs = parallel(task(*block) for block in pending)
        try:
            for block, metrics in zip(pending, outputs, strict=True):
                receive(block, metrics)
        except BaseException as error:
            # This cancels joblib's tasks at once, and without its warning about unused results.
            if isinstance(outputs, Generator):
                outputs.throw(error)
            raise


def _check_delivery(client: Any, blocks: list[Block]) -> None:
    """Fail here, since joblib waits for ever on a task that Dask cannot pickle or load."""
    import cloudpickle  # type: ignore[import-untyped]  # Dask depends on it.

    try:
        # Sent as bytes, because a task that a worker cannot load brings that worker down.
        client.submit(lambda sent: len(pickle.loads(sent)), cloudpickle.dumps(blocks), pure=False).result()
    except Exception as error:
        raise RuntimeError(
            "The trial or the grid could not be sent to the Dask cluster. All that they refer to must "
            "be picklable, and their modules installed on the scheduler and the workers."
        ) from error


def _compute_remotely(*fields: Any) -> Metrics:
    block = Block(*fields)
    try:
        return block.compute()
    except Exception as error:
        # An exception that cannot be rebuilt in the caller would break the pool and hide its cause.
        try:
            pickle.loads(pickle.dumps(error))
        except Exception:
            raise RuntimeError(f"The trial raised {error!r} in {block.place()}.") from error
        raise
