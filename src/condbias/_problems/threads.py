"""Shares a range of replicates among threads that live only as long as the call, so that fork is safe."""

from _thread import allocate_lock, start_new_thread
from collections.abc import Callable

from condbias._types import Poll

_MOST_THREADS = 256


class _Cancelled(Exception):
    """Another thread has failed or been interrupted."""


def carry_on() -> None:
    """Running any Python code lets a pending Ctrl-C through."""


def share(task: Callable[[int, int, Poll], None], count: int, workers: int) -> None:
    """Call `task(start, stop, poll)` over `range(count)`. The task calls `poll`, which raises to stop it."""
    workers = min(workers, count, _MOST_THREADS)
    if workers <= 1:
        if count:
            task(0, count, carry_on)
        return
    lock = allocate_lock()
    failures: list[BaseException] = []
    taken = 0

    def poll() -> None:
        if failures:
            raise _Cancelled

    def work(finish: Callable[[], None]) -> None:
        nonlocal taken
        try:
            while not failures:
                # Large pieces first keep threads on separate memory pages; small ones last even out the end.
                with lock:
                    start = taken
                    stop = taken = min(
                        count, start + 1 + max((count - start) // (2 * workers), count // (64 * workers))
                    )
                if start == count:
                    return
                task(start, stop, poll)
        except BaseException as failure:
            failures.append(failure)
        finally:
            finish()

    running = [allocate_lock() for _ in range(workers - 1)]
    try:
        for flag in running:
            flag.acquire()
            # `Thread.start` would wait for the thread to wake, which takes as long as thousands of fits.
            start_new_thread(work, (flag.release,))
        work(carry_on)
        for flag in running:
            flag.acquire()
    except BaseException as failure:
        failures.append(failure)
        raise
    if failures:
        raise failures[0]
