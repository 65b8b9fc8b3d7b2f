"""Which results disagree with the rest: scores and the forward search."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from condbias.plot import _style as style
from condbias.plot._checks import require
from condbias.plot._text import MOST_CALLOUTS, call_out, tame

if TYPE_CHECKING:
    from condbias import ForwardSearch, Scores

# The normal tail beyond 2, so that a bound is marked when a value as far out would be.
_UNLIKELY = 0.02275


def scores(scores: Scores, ax: Axes | None = None) -> Axes:
    """The ζ score of each result or laboratory, with lines at ±2 and ±3 and the worst few named.

    A bound has no ζ. It is a cross by the axis, which is ringed if the others make the bound unlikely.
    """
    require(scores, "zeta", 1, "the result of scores()")
    zeta, count = scores.zeta, len(scores.zeta)
    ax = style.axes(ax, "Scored", "ζ score")
    style.compress_far(ax, zeta)
    finite, size = np.isfinite(zeta), style.marker_size(count)
    x = np.flatnonzero(finite)
    style.spans(ax, x, np.zeros(len(x)), zeta[x], "stems", count, color=style.GREY)
    style.points(ax, x, zeta[x], "zeta", markersize=size)
    x = np.flatnonzero(finite & (np.abs(zeta) > 3))
    style.points(ax, x, zeta[x], "flagged", marker="D", color=style.RED, markersize=size + 1)
    ax.axhline(0, color="black", linewidth=0.6)
    handles: list[Artist] = []
    for limit, colour, dashes in [(2, style.GREY, ":"), (3, style.RED, "--")]:
        ax.axhline(-limit, color=colour, ls=dashes, lw=1, zorder=4)
        handles.append(ax.axhline(limit, color=colour, ls=dashes, lw=1, zorder=4, label=f"±{limit}"))
    ax.margins(y=0.1)
    handles += style.mark_absent(ax, ~finite, "no score")
    x = np.flatnonzero(scores.probability < _UNLIKELY)
    ring = {"color": style.RED, "markerfacecolor": "none", "markersize": 2 * size}
    handles += style.along_foot(ax, x, "unlikely", label="unlikely bound", **ring)
    worst = style.largest(np.abs(zeta) - 2, MOST_CALLOUTS)
    call_out(ax, tame(scores.labels[worst]), worst, zeta[worst])
    style.name_columns(ax, scores.labels, "Scored (position)")
    style.legend(ax, handles)
    return ax


def forward_search(search: ForwardSearch, ax: Axes | None = None) -> Axes:
    """The minimum deletion residual at each size, over its envelopes for clean data.

    A peak above the envelopes is where outliers start to enter. The first few to enter are named.
    """
    require(search, "min_deletion_residual", 1, "the result of forward_search()")
    size, residual, envelopes = search.size, search.min_deletion_residual, search.envelopes
    ax = style.axes(ax, "Results in the subset", "Minimum deletion residual")
    # The envelopes of the first few sizes are very wide, and must not set the scale.
    later = slice(len(size) // 4, None)
    signalled = size >= (search.signal or np.inf)
    heights = np.concatenate([residual[later], residual[signalled], envelopes[0.99][later]])
    heights = heights[np.isfinite(heights)]
    style.compress_far(ax, heights)
    top = 1.1 * heights.max(initial=1)
    marker = "o" if len(size) <= 100 else "none"
    line: dict[str, Any] = {"color": style.BLUE, "marker": marker, "ms": 3, "zorder": 3}
    handles: list[Artist] = [
        *ax.plot(size, residual, label="observed", gid="residual", **line),
        *ax.plot(size, envelopes[0.5], color=style.GREY, ls=":", lw=1, label="median if clean", gid="median"),
        ax.fill_between(
            size,
            envelopes[0.01],
            np.minimum(envelopes[0.99], top),
            color=style.PALE,
            linewidth=0,
            label="1% to 99% if clean",
            gid="envelope",
            rasterized=len(size) > style.MOST_VECTOR,
        ),
    ]
    ax.set_ylim(0, top)
    if search.signal:
        label = f"signal at {search.signal:,}"
        signal = ax.vlines(search.signal, 0, top, color=style.RED, ls="--", lw=1, label=label, gid="signal")
        handles.append(signal)
        # The residual at size m is that of the next to enter, which is labels[m].
        steps = np.flatnonzero((size >= search.clean_size) & np.isfinite(residual))
        look = {"marker": "D", "color": style.RED, "markersize": max(style.marker_size(len(size)), 3)}
        handles += style.points(ax, size[steps], residual[steps], "outliers", label="outlier", **look)
        steps = steps[:MOST_CALLOUTS]
        call_out(ax, tame(search.labels[size[steps]]), size[steps], residual[steps])
    style.count_along(ax)
    style.legend(ax, handles)
    return ax
