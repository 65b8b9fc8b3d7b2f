"""The results themselves, around their consensus."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.path import Path

from condbias.logarithmic import LogarithmicFit
from condbias.plot import _style as style
from condbias.plot._checks import require
from condbias.plot._text import MOST_CALLOUTS, call_out, tame

if TYPE_CHECKING:
    from condbias import Data, Fit, ScaledFit
    from condbias._types import Flags, Floats

_COLOURS = (style.BLUE, style.YELLOW, style.RED, "#000000", "#6699CC", "#117733", "#999999")
_MARKERS = "osDPXph"
# A result this many spreads beyond the quartiles is pinned to the edge, if that magnifies the rest enough.
_FENCE, _LEAST_GAIN = 10, 3
# An arrow that rises from a bar. As a marker it has the same length on any scale.
_ARROW = Path(
    [(-0.25, 0), (0.25, 0), (0, 0), (0, 1), (-0.22, 0.65), (0, 1), (0.22, 0.65)],
    [Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.LINETO],
)


def results(fit: Fit | ScaledFit, ax: Axes | None = None) -> Axes:
    """Each result with its quoted error, in input order, over the consensus and its 95% interval.

    A bound is an arrow from its limit, and a hollow marker is a prediction. A result so far out that it
    would flatten the rest is pinned to the edge, with its value. A `predict` fit has no bars and no band.
    """
    require(fit, "estimate", 0, "a fit", marks="completed")
    data, completed = fit.data, fit.completed
    logarithmic = isinstance(fit, LogarithmicFit)
    noun = "Result" if fit.is_consensus else "Unit"
    bars = _bars(fit, logarithmic)
    ax = style.axes(ax, noun, "Value" if bars is None else "Value ± quoted error")
    if logarithmic:
        ax.set_yscale("log")
        # A lower limit of 0 says nothing, and has no place on the axis.
        lower = np.where(data.lower > 0, data.lower, -np.inf)
    else:
        lower = data.lower
    shown = ~data.deleted if fit.is_consensus else np.ones(len(completed), dtype=bool)
    predicted = np.where(shown & ~data.exact & np.isfinite(completed), completed, np.nan)
    limits = np.where(data.bounded, np.stack([lower, data.upper]), np.nan)
    limits[np.isinf(limits)] = np.nan
    given = np.where(np.isnan(data.value), np.fmax(*limits), data.value)

    level = np.array([_centre(fit), *fit.conf_int()]) if fit.is_consensus else np.empty(0)
    extras = np.concatenate([predicted, limits.ravel(), level, *(() if bars is None else bars)])
    view = _view(ax, given, extras, bars, fenced=fit.is_consensus)
    ax.set_ylim(*view)

    handles: list[Artist] = []
    for (name, members), colour, marker in zip(_groups(data), _COLOURS, _MARKERS, strict=False):
        _draw_group(ax, members, data, bars, limits, predicted, colour, marker)
        handles += [Line2D([], [], linestyle="none", color=colour, marker=marker, label=name)] * bool(name)
    handles += _keys(limits, predicted[(predicted >= view[0]) & (predicted <= view[1])])
    gone = np.flatnonzero(data.deleted & ~np.isnan(given))
    handles += style.points(ax, gone, given[gone], "deleted", marker="x", color=style.GREY, label="deleted")
    handles += _pin_far(ax, data, given, view)
    if fit.is_consensus:
        handles += _draw_consensus(ax, fit, level, view)
    style.name_columns(ax, data.labels, f"{noun} (position)")
    style.legend(ax, handles)
    return ax


def _centre(fit: Any) -> float:
    return float(fit.minimum_age if getattr(fit, "at_background", False) else fit.estimate)


def _bars(fit: Fit | ScaledFit, logarithmic: bool) -> Floats | None:
    """The two ends of each exact result's bar, or None if there are no quoted errors."""
    data = fit.data
    if not data.quoted:
        return None
    reach = np.array([[-1.0], [1.0]]) * np.where(data.exact, data.error, np.nan)
    with np.errstate(over="ignore"):
        if logarithmic:
            reach = np.exp(np.clip(reach / data.value, -50, 50))
        ends: Floats = data.value * reach if logarithmic else data.value + reach
    return ends


def _view(ax: Axes, given: Floats, extras: Floats, bars: Floats | None, fenced: bool) -> tuple[float, float]:
    """Vertical limits that hold everything within the fences."""
    scale = ax.yaxis.get_transform()
    given, extras = (scale.transform(row[np.isfinite(row)]) for row in (given, extras))
    every = np.concatenate([given, extras])
    if fenced and len(given) > 4:
        first, third = np.quantile(given, [0.25, 0.75])
        spread = third - first
        if bars is not None and np.isfinite(bars[0]).any():
            spread = max(spread, np.nanmedian(scale.transform(bars[1]) - scale.transform(bars[0])))
        if spread > 0:
            near = every[(every >= first - _FENCE * spread) & (every <= third + _FENCE * spread)]
            if np.ptp(every) > _LEAST_GAIN * np.ptp(near):
                every = near
    low, high = (every.min(), every.max()) if len(every) else (0.0, 0.0)
    margin = max(0.08 * (high - low), 1e-12 * abs(high)) if high > low else 0.05 * abs(high) or 1.0
    bottom, top = scale.inverted().transform(np.array([low - margin, high + margin]))
    return bottom, top


def _groups(data: Data) -> list[tuple[str, Flags]]:
    """Each group's name and members. If there are more groups than styles, the smallest share the last."""
    if data.group is None:
        return [("", np.ones(len(data.value), dtype=bool))]
    numbers: dict[object, int] = {}
    codes = np.array([numbers.setdefault(name, len(numbers)) for name in data.group.tolist()])
    names, own = list(numbers), list(numbers.values())
    if len(own) > len(_COLOURS):
        own = sorted(code for code, _ in Counter(codes.tolist()).most_common(len(_COLOURS) - 1))
    groups = [(tame([names[code]])[0], codes == code) for code in own]
    if len(own) < len(names):
        groups.append((f"{len(names) - len(own):,} other groups", ~np.isin(codes, own)))
    return groups


def _draw_group(
    ax: Axes,
    members: Flags,
    data: Data,
    bars: Floats | None,
    limits: Floats,
    predicted: Floats,
    colour: str,
    marker: str,
) -> None:
    count = len(members)
    size = style.marker_size(count)
    look = {"color": colour, "marker": marker, "markersize": size, "markeredgewidth": size / 5}
    x = np.flatnonzero(members & data.exact)
    style.points(ax, x, data.value[x], "exact", **look)
    if bars is not None:
        style.spans(ax, x, bars[0, x], bars[1, x], "errors", count, color=colour)
    for side, (gid, sign) in enumerate([("lower", 1), ("upper", -1)]):
        x = np.flatnonzero(members & ~np.isnan(limits[side]))
        arrow = {"marker": _arrow(sign), "markersize": 5 * size, "markerfacecolor": "none"}
        style.points(ax, x, limits[side, x], gid, **look | arrow)
    x = np.flatnonzero(members & ~np.isnan(limits).any(axis=0))
    style.spans(ax, x, limits[0, x], limits[1, x], "between", count, color=colour, linestyle=":")
    x = np.flatnonzero(members & ~np.isnan(predicted))
    style.points(ax, x, predicted[x], "predicted", markerfacecolor="white", zorder=2.5, **look)


def _arrow(sign: int) -> Path:
    return Path(np.multiply(_ARROW.vertices, [1, sign]), _ARROW.codes)


def _keys(limits: Floats, predicted: Floats) -> list[Artist]:
    kinds: list[tuple[str, Floats, Path | str, int]] = [
        ("lower bound", limits[0], _arrow(1), 14),
        ("upper bound", limits[1], _arrow(-1), 14),
        ("prediction", predicted, "o", 5),
    ]
    return [
        Line2D([], [], ls="none", color=style.GREY, mfc="none", marker=marker, markersize=size, label=label)
        for label, heights, marker, size in kinds
        if not np.isnan(heights).all()
    ]


def _pin_far(ax: Axes, data: Data, given: Floats, view: tuple[float, float]) -> list[Line2D]:
    pinned = np.clip(given, *view)
    drawn = []
    for beyond, marker in [(given > view[1], "^"), (given < view[0], "v")]:
        x = np.flatnonzero(beyond)
        if len(x):
            ax.axhline(pinned[x[0]], color=style.GREY, linestyle=":", linewidth=0.6)
        look = {"marker": marker, "color": "black", "clip_on": False}
        drawn += style.points(ax, x, pinned[x], "off scale", label="off scale", **look)
    far = style.largest(np.abs(given - pinned), MOST_CALLOUTS)
    texts = [f"{name}: {value:.6g}" for name, value in zip(tame(data.labels[far]), given[far], strict=True)]
    call_out(ax, texts, far, pinned[far])
    return drawn[:1]


def _draw_consensus(ax: Axes, fit: Fit | ScaledFit, level: Floats, view: tuple[float, float]) -> list[Artist]:
    centre, low, high = level
    if np.isnan(centre):
        return []
    name = "minimum age of the consensus" if np.isnan(fit.estimate) else "consensus"
    if not view[0] <= centre <= view[1]:
        name += f" (off scale, at {centre:.6g})"
    line = ax.axhline(centre, color="black", linewidth=1, zorder=4, label=name, gid="consensus")
    low, high = np.clip([low, high], *view)
    if not low < high:
        return [line]
    band = ax.axhspan(low, high, color=style.PALE, lw=0, zorder=0, label="95% interval", gid="interval")
    return [line, band]
