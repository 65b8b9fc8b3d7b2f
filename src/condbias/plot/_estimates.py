"""How the estimate changes with the results that are kept, or with the estimator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from condbias.plot import _style as style
from condbias.plot._checks import require
from condbias.plot._text import PLAIN, tame

if TYPE_CHECKING:
    from condbias import Comparison, DeletionPath, Subset

_MOST_MEMBERS = 12


def deletion_path(path: DeletionPath, ax: Axes | None = None) -> Axes:
    """The estimate and its standard error as results are deleted in turn, with the largest shift ringed."""
    require(path, "estimate", 1, "the result of deletion_path()", marks="largest_shift")
    estimate, error, step = path.estimate, path.std_error, np.arange(len(path.estimate))
    ax = style.axes(ax, "Deleted, each with all before it", "Estimate")
    size = style.marker_size(len(step))
    marker = "o" if len(step) <= 200 else "none"
    low, high = estimate - error, estimate + error
    handles: list[Artist] = [
        *ax.plot(step, estimate, color=style.BLUE, marker=marker, ms=size, label="estimate", gid="estimate"),
        ax.fill_between(step, low, high, color=style.PALE, lw=0, label="± standard error", gid="errors"),
    ]
    if np.isfinite(estimate[0]):
        handles.append(ax.axhline(estimate[0], color=style.GREY, ls=":", lw=1, label="nothing deleted"))
    if (at := path.largest_shift) and np.isfinite(estimate[at]):
        ring = {"color": style.RED, "markerfacecolor": "none", "markersize": 13, "markeredgewidth": 1.5}
        label = f"largest shift ({-path.bias[at]:+.4g})"
        handles += style.points(ax, step[[at]], estimate[[at]], "largest shift", label=label, **ring)
    handles += style.mark_absent(ax, ~np.isfinite(estimate), "no estimate")
    ax.margins(y=0.08)
    style.name_columns(ax, ["none", *path.labels], "Number deleted")
    style.legend(ax, handles)
    return ax


def subset(subset: Subset, ax: Axes | None = None) -> Axes:
    """How far the estimate moves when a set is deleted together, and when each member is deleted alone.

    A bar is the estimate after the deletion less that before, which is minus the bias.
    """
    require(subset, "bias", 0, "the result of most_influential() or smallest_set()", marks="own_bias")
    own = -subset.own_bias
    order = np.argsort(-np.abs(own), kind="stable")
    names, shifts = tame(subset.labels[order[:_MOST_MEMBERS]]), list(own[order[:_MOST_MEMBERS]])
    title = "Deleted" if len(own) <= _MOST_MEMBERS else f"Deleted ({_MOST_MEMBERS} largest of {len(own):,})"
    ax = style.axes(ax, "Shift in the estimate", title)
    colours = [style.BLUE] * len(names)
    if len(own) > 1:
        names.append("sum of single shifts")
        shifts.append(own.sum())
        colours.append(style.PALE)
    names.append(f"all {len(own):,} together" if len(own) > 1 else "the whole set")
    shifts.append(-subset.bias)
    widths = np.where(np.isfinite(shifts), shifts, 0.0)
    bars = ax.barh(range(len(names)), widths, 0.65, color=[*colours, style.RED], edgecolor=style.GREY, lw=0.5)
    texts = [f"{shift:+z.4g}" if np.isfinite(shift) else "no estimate" for shift in shifts]
    ax.bar_label(bars, texts, padding=3, fontsize=8, **PLAIN)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.use_sticky_edges = False
    ax.margins(x=0.22)
    _name_rows(ax, names)
    return ax


def comparison(table: Comparison, ax: Axes | None = None) -> Axes:
    """Each estimator of `condbias.compare`, with its standard error and the number of results it used."""
    require(table, "estimate", 1, "the result of condbias.compare()", marks="exclusions")
    ax = style.axes(ax, "Estimate ± standard error", "Estimator")
    estimate, error, row = table.estimate, table.std_error, np.arange(len(table.estimate))
    ax.hlines(row, estimate - error, estimate + error, color=style.BLUE, gid="errors")
    style.points(ax, estimate, row.astype(float), "estimate")
    ax.grid(axis="x", color=style.PALE, linewidth=0.6)
    ax.set_axisbelow(True)
    _name_rows(ax, [f"{name} (n = {n:,})" for name, n in zip(tame(table.labels, 40), table.n, strict=True)])
    return ax


def _name_rows(ax: Axes, names: Sequence[str]) -> None:
    room = ax.bbox.height * 72 / ax.figure.dpi / (len(names) + 0.2)
    ax.set_yticks(range(len(names)), names, fontsize=min(9, room / 1.15), **PLAIN)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
