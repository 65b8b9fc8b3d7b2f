"""The look that all the plots share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator, StrMethodFormatter

from condbias.plot._text import PLAIN, tame

if TYPE_CHECKING:
    from condbias._types import Array, Flags, Floats

# Paul Tol's high-contrast scheme, whose colours also differ in grey.
BLUE, RED, YELLOW = "#004488", "#BB5566", "#DDAA33"
GREY, PALE = "#666666", "#DDDDDD"
# Past this many points, vector output holds them as an image.
MOST_VECTOR = 1000
# Past this many, vertical lines merge into a block that is slow to draw.
_MOST_LINES = 5000
_LEAST_FONT = 6


def axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(8, 4.5), layout="constrained")[1]
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not an object of type {type(ax).__name__}.")
    ax.set_xlabel(xlabel, **PLAIN)
    ax.set_ylabel(ylabel, **PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def marker_size(count: int) -> float:
    return float(np.clip(24 / max(count, 1) ** 0.4, 1.5, 6))


def points(ax: Axes, x: Array, y: Floats, gid: str, **style: Any) -> list[Line2D]:
    """One artist for all the points, or none if there are none."""
    if not len(x):
        return []
    style = {"marker": "o", "color": BLUE, "zorder": 3, **style}
    return ax.plot(x, y, linestyle="none", gid=gid, rasterized=len(x) > MOST_VECTOR, **style)


def spans(ax: Axes, x: Array, low: Floats, high: Floats, gid: str, count: int, **style: Any) -> None:
    """Vertical lines, thinner the larger the `count` of results in the whole plot."""
    if len(x) and count <= _MOST_LINES:
        style = {"color": BLUE, "linewidth": marker_size(count) / 5, "zorder": 2, **style}
        alpha = float(np.clip(300 / count, 0.5, 1))
        ax.vlines(x, low, high, gid=gid, alpha=alpha, rasterized=count > MOST_VECTOR, **style)


def mark_absent(ax: Axes, absent: Flags, label: str) -> list[Line2D]:
    """Crosses along the horizontal axis, for rows that have no figure to draw."""
    x = np.flatnonzero(absent)
    style = {"marker": "x", "markersize": marker_size(len(absent)), "color": "black"}
    return along_foot(ax, x, "absent", label=label, **style)


def along_foot(ax: Axes, x: Array, gid: str, **style: Any) -> list[Line2D]:
    return points(ax, x, np.full(len(x), 0.025), gid, transform=ax.get_xaxis_transform(), **style)


def remark(text: str) -> Line2D:
    """An entry of the legend that has no symbol."""
    return Line2D([], [], ls="none", label=text)


def largest(sizes: Floats, count: int) -> Array:
    """The positions of the largest finite sizes above 0, falling."""
    order = np.argsort(-np.where(np.isfinite(sizes), sizes, np.nan), kind="stable")[:count]
    return order[np.isfinite(sizes[order]) & (sizes[order] > 0)]


def name_columns(ax: Axes, labels: Array | Sequence[object], numbered: str) -> None:
    """Name each place on the horizontal axis if there is room; else number them, titled `numbered`."""
    count = len(labels)
    margin = 0.6 + 0.01 * count
    ax.set_xlim(-margin, count - 1 + margin)
    room = ax.bbox.width * 72 / ax.figure.dpi / (count - 1 + 2 * margin)
    if room < 1.15 * _LEAST_FONT:
        count_along(ax)
        ax.set_xlabel(numbered, **PLAIN)
        return
    names, size = tame(labels), min(9, room / 1.15)
    upright = max(map(len, names), default=0) * 0.75 * size < room
    ax.set_xticks(range(count), names, fontsize=size, rotation=0 if upright else 90, **PLAIN)


def count_along(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def compress_far(ax: Axes, deviates: Floats) -> None:
    """Turn logarithmic past ±4 if some lie far out, so that the range that decides stays readable."""
    reach = np.abs(deviates[np.isfinite(deviates)]).max(initial=0)
    if reach > 15:
        ax.set_yscale("symlog", linthresh=4, linscale=max(1, np.log10(reach) / 3))
        decades = int(np.log10(reach))
        powers = 10.0 ** np.arange(decades, 1, -1 - decades // 6)[::-1]
        ticks = np.array([2, 4, *([10, 20, 50, 100, 200] if reach < 200 else powers)])
        ax.yaxis.set_major_locator(FixedLocator([*-ticks[::-1], 0, *ticks]))
        ax.yaxis.set_minor_locator(NullLocator())
        ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        ax.set_ylabel(f"{ax.get_ylabel()}\n(log scale past ±4)", **PLAIN)


def legend(ax: Axes, handles: Sequence[Artist]) -> None:
    """Put the key in room made for it above the data. Call it last, as it fixes the vertical limits."""
    if not handles:
        return
    for columns in range(min(len(handles), 5), 0, -1):
        # matplotlib skips a label that starts with an underscore, so the texts are set afterwards.
        key = ax.legend(
            handles,
            ["x"] * len(handles),
            loc="upper left",
            ncols=columns,
            fontsize=8,
            facecolor="white",
            edgecolor="none",
            framealpha=1,
            borderaxespad=0.2,
            columnspacing=1.4,
        )
        for text, handle in zip(key.get_texts(), handles, strict=True):
            text.set(text=handle.get_label(), **PLAIN)
        box = key.get_window_extent()
        if box.width < 0.85 * ax.bbox.width:
            break
    for shown in key.legend_handles:
        if isinstance(shown, Line2D):
            shown.set_markersize(max(shown.get_markersize(), 5))
    share = min(1.15 * box.height / ax.bbox.height + 0.03, 0.5)
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array(ax.get_ylim()))
    ax.set_ylim(*scale.inverted().transform(np.array([low, low + (high - low) / (1 - share)])))
