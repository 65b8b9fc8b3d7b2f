"""A one-line progress bar on standard error."""

import datetime
import sys
import time

_BAR_WIDTH = 20
_REDRAW_SECONDS = 0.2


class Progress:
    def __init__(self, done: int, total: int, show: bool | None) -> None:
        self._show = (sys.stderr is not None and sys.stderr.isatty()) if show is None else show
        self._done = self._resumed = done
        self._total = total
        self._started = self._drawn = time.monotonic()
        self._width = 0
        self._draw()

    def advance(self, replicates: int) -> None:
        self._done += replicates
        if self._show and time.monotonic() - self._drawn >= _REDRAW_SECONDS:
            self._draw()

    def close(self) -> None:
        self._draw(end="\n")

    def _draw(self, end: str = "") -> None:
        if not self._show:
            return
        self._drawn = time.monotonic()
        done, total, elapsed = self._done, self._total, self._drawn - self._started
        bar = "#" * (_BAR_WIDTH * done // total)
        line = f"{100 * done // total:3}% [{bar:<{_BAR_WIDTH}}] of {total:,} replicates"
        if done == total:
            line += f" in {datetime.timedelta(seconds=round(elapsed))}"
        elif done > self._resumed:
            left = elapsed * (total - done) / (done - self._resumed)
            line += f", {datetime.timedelta(seconds=round(left))} left"
        self._width = max(self._width, len(line))
        print(f"\r{line:<{self._width}}", end=end, file=sys.stderr, flush=True)
