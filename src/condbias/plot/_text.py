"""Users' labels as plain text, on an axis or beside a point."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import PathCollection
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox

if TYPE_CHECKING:
    from condbias._types import Floats

# The settings under which an escaped dollar is drawn as a dollar, whatever the user's rcParams.
PLAIN: dict[str, Any] = {"usetex": False, "parse_math": True}
MOST_CALLOUTS = 5
_PLACES = [(side * 7, rise) for rise in (6, -7, 17, -19, 29, -31, 41, -43) for side in (1, -1)]


def tame(labels: Iterable[object], width: int = 18) -> list[str]:
    """At most `width` characters each, with an escape for any that is invisible or in none of the fonts."""
    fonts = [
        font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
        for family in rcParams["font.family"]
    ]

    def shown(char: str) -> str:
        drawable = char.isprintable() and any(font.get_char_index(ord(char)) for font in fonts)
        return char if drawable else ascii(char)[1:-1]

    def shortened(text: str) -> str:
        # Long labels often differ only at the end.
        tail = width // 3
        return text if len(text) <= width else f"{text[: width - tail - 3]}...{text[-tail:]}"

    return [shortened("".join(map(shown, shortened(str(label))))).replace("$", r"\$") for label in labels]


class _Callout(Annotation):
    """Chooses its place each time it is drawn, since only then is the size of the axes known."""

    def __init__(self, text: str, point: tuple[float, float], earlier: Sequence[_Callout]) -> None:
        leader = {"arrowstyle": "-", "linewidth": 0.5, "color": "0.5", "shrinkA": 0, "shrinkB": 3}
        super().__init__(
            text,
            point,
            _PLACES[0],
            textcoords="offset points",
            arrowprops=leader,
            fontsize=8,
            verticalalignment="center",
            bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5},
            color="black",
            in_layout=False,
            zorder=5,
            **PLAIN,
        )
        self.earlier = earlier
        self.box: Bbox | None = None

    def draw(self, renderer: RendererBase) -> None:
        ax = self.axes
        assert isinstance(ax, Axes)
        taken = [other.box for other in self.earlier if other.box is not None]
        if (legend := ax.get_legend()) is not None:
            taken.append(legend.get_window_extent(renderer))
        markers, point = _markers(ax), ax.figure.dpi / 72
        best, fewest = None, np.inf
        for place in _PLACES:
            box = self._move(place, renderer).padded(point)
            if ax.bbox.count_contains(box.corners()) == 4 and not box.count_overlaps(taken):
                if (hidden := box.padded(2 * point).count_contains(markers)) < fewest:
                    best, fewest = place, hidden
                if not hidden:
                    break
        self.box = None if best is None else self._move(best, renderer)
        if self.box is not None:
            super().draw(renderer)

    def _move(self, place: tuple[int, int], renderer: RendererBase) -> Bbox:
        self.xyann = place
        self.set_horizontalalignment("left" if place[0] > 0 else "right")
        self.update_positions(renderer)
        return Text.get_window_extent(self, renderer)


def _markers(ax: Axes) -> Floats:
    """Where the plotted points are, in pixels."""
    places = [line.get_xydata() for line in ax.lines if line.get_transform() is ax.transData]
    places += [dots.get_offsets() for dots in ax.collections if isinstance(dots, PathCollection)]
    return ax.transData.transform(np.vstack([np.empty((0, 2)), *map(np.asarray, places)]))


def call_out(ax: Axes, texts: Sequence[str], x: Iterable[float], y: Iterable[float]) -> None:
    """Write tamed texts beside points. The first has first choice, and one with no room is left out."""
    for text, point in zip(texts, zip(x, y, strict=True), strict=True):
        ax.add_artist(_Callout(text, point, [other for other in ax.texts if isinstance(other, _Callout)]))
