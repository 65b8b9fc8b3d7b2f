"""The influence of each result, alone and against its residual."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from condbias.plot import _style as style
from condbias.plot._checks import require
from condbias.plot._text import MOST_CALLOUTS, call_out, tame

if TYPE_CHECKING:
    from condbias import Calibration, Fit, Influence, ScaledFit, ScaledInfluence

# Markers of many sizes are slow to draw, and beyond the most influential they are all dots.
_MOST_SIZED = 2000


def influence(
    result: Fit | ScaledFit | Influence | ScaledInfluence | Calibration,
    ax: Axes | None = None,
    *,
    calibration: Calibration | None = None,
    level: float = 0.05,
) -> Axes:
    """How far each deletion moves the estimate, in input order, with the largest few named.

    `result` is a fit, its `influence()`, by laboratory or not, or its `calibrate()`. With a calibration, the
    threshold at `level` is drawn and the results above it are marked.
    """
    rows, scale = _rows(result, "measure", "a fit, its influence() or its calibrate()")
    if "threshold" in dir(rows) and calibration is None:
        calibration = rows
    elif calibration is not None:
        _check_same_fit(rows, calibration)
    # On another scale a calibration has its own linearised measure, and the threshold belongs to that.
    measure = (rows if calibration is None else calibration).measure
    threshold = np.inf if calibration is None else calibration.threshold(level)

    ax = style.axes(ax, "Deleted", f"Influence Q: shift in the estimate{scale}")
    count, finite, flagged = len(measure), np.isfinite(measure), measure > threshold
    size = style.marker_size(count)
    x = np.flatnonzero(finite)
    style.spans(ax, x, np.zeros(len(x)), measure[x], "stems", count)
    style.points(ax, x, measure[x], "influence", markersize=size)
    x = np.flatnonzero(finite & flagged)
    look = {"marker": "D", "color": style.RED, "markersize": max(size, 4) + 1}
    handles: list[Artist] = [*style.points(ax, x, measure[x], "flagged", label="beyond chance", **look)]
    if np.isfinite(threshold):
        label = f"threshold at level {level:g}"
        handles.append(ax.axhline(threshold, color=style.RED, ls="--", lw=1, label=label, gid="threshold"))
    elif calibration is not None:
        handles.append(style.remark(f"no threshold: too few replicates for level {level:g}"))
    handles += style.mark_absent(ax, ~finite, "no estimate without it")
    tallest = max(measure[finite].max(initial=0), threshold if np.isfinite(threshold) else 0)
    ax.set_ylim(0, 1.08 * tallest or 1)
    top = style.largest(measure, int(np.clip(flagged.sum(), 3, MOST_CALLOUTS)))
    call_out(ax, tame(rows.labels[top]), top, measure[top])
    style.name_columns(ax, rows.labels, "Deleted (position)")
    style.legend(ax, handles)
    return ax


def residuals(result: Fit | ScaledFit | Influence | ScaledInfluence, ax: Axes | None = None) -> Axes:
    """Each exact result's studentised residual against its leverage, with area growing as its influence.

    An outlier lies far from the middle line. A large marker near that line is merely precise.
    """
    rows, _ = _rows(result, "studentized_residual", "a fit or its influence()")
    leverage, residual, measure = rows.leverage, rows.studentized_residual, rows.measure
    drawn = np.isfinite(leverage) & np.isfinite(residual)
    ax = style.axes(ax, "Leverage", "Studentised residual")
    style.compress_far(ax, residual)

    sizes = np.where(drawn & np.isfinite(measure), measure, 0.0)
    sized = np.flatnonzero(drawn)[np.argsort(-sizes[drawn], kind="stable")]
    sized, dots = sized[:_MOST_SIZED], sized[_MOST_SIZED:]
    least = style.marker_size(len(residual)) * 0.6
    area = least**2 + (70 * least) * sizes[sized] / (sizes.max(initial=0) or 1)
    look: dict[str, Any] = {"color": style.BLUE, "alpha": 0.55, "edgecolors": "white", "zorder": 3}
    look |= {"linewidths": least / 6, "rasterized": len(sized) > style.MOST_VECTOR}
    ax.scatter(leverage[sized], residual[sized], area, gid="residuals", **look)
    style.points(ax, leverage[dots], residual[dots], "dots", markersize=least, alpha=0.55, markeredgewidth=0)
    ax.axhline(0, color=style.GREY, linewidth=0.6)
    guides = [ax.axhline(y, color=style.GREY, ls=":", lw=1, label="±2") for y in (-2, 2)]
    handles = [
        Line2D([], [], ls="none", marker="o", color=style.BLUE, alpha=0.55, label="area: influence"),
        guides[0],
    ]
    if left_out := np.count_nonzero(~drawn):
        handles.append(style.remark(f"{left_out:,} with no finite residual not shown"))
    ax.update_datalim([(0, 0)])
    ax.margins(0.07)

    outlying = np.where(drawn & (np.abs(residual) > 2), np.abs(residual), 0.0)
    named = list(dict.fromkeys([*style.largest(sizes, 3), *style.largest(outlying, 3)]))
    call_out(ax, tame(rows.labels[named]), leverage[named], residual[named])
    style.legend(ax, handles)
    return ax


def _rows(result: Any, column: str, wanted: str) -> tuple[Any, str]:
    """The table of deletions, and a note on its scale if that is not the user's."""
    if "influence" in dir(result):
        require(result, "estimate", 0, wanted)
        result = result.influence()
    require(result, "measure", 1, wanted, marks=column)
    # At background there is no age to shift.
    if hasattr(result, "fitted") and np.isnan(result.measure).all():
        return result.fitted, f" ({result.scale.name})"
    return result, ""


def _check_same_fit(rows: Any, calibration: Calibration) -> None:
    require(calibration, "measure", 1, "the result of calibrate() as `calibration`", marks="threshold")
    own, theirs = (np.nan_to_num(table.measure) for table in (getattr(rows, "fitted", rows), calibration))
    if own.shape == theirs.shape and hasattr(rows, "fitted"):
        own = own * (theirs.max() / (own.max() or 1))
    if own.shape != theirs.shape or not np.allclose(own, theirs, rtol=1e-6, atol=1e-9 * theirs.max()):
        raise ValueError(
            "This calibration belongs to other deletions. Its threshold holds for the single results of the "
            "fit that it came from, not for laboratories or another fit."
        )
