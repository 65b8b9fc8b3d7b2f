"""The usual estimates of a consensus, side by side."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from condbias._analyses.group_summary import GroupSummary, group_summary
from condbias._consensus import consensus
from condbias._display.tabular import Tabular, html_paragraph
from condbias._inputs import positive_number
from condbias._results.data import Data
from condbias._results.fit import Fit, additive_twin
from condbias._types import Array, Figure, Flags, Floats, Positions

# For normal data: the deviation is 1.4826 MAD, and the median's variance is π/2 times the mean's.
_MEDIAN_ERROR_PER_MAD = 1.482602218505602 * math.sqrt(math.pi / 2)


@dataclass(frozen=True, eq=False, repr=False)
class Exclusions(Tabular):
    """One row for each result that the screen left out. `replicate` is None outside a batch."""

    replicate: Positions | None
    labels: Array
    positions: Positions
    value: Floats
    error: Floats
    reason: Array

    def __len__(self) -> int:
        return len(self.positions)

    def columns(self) -> dict[str, Array]:
        names = {"labels": "label", "positions": "position"}
        return {
            names.get(field.name, field.name): column
            for field in fields(self)
            if (column := getattr(self, field.name)) is not None
        }


class _Screen(NamedTuple):
    k: float
    z: float | None  # None when no errors are quoted
    fenced: Flags
    discordant: Flags


class _Row(NamedTuple):
    estimate: Figure
    std_error: Figure
    tau: Figure
    n: Figure


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabular):
    """One row for each estimator. In a batch the figures gain a leading axis."""

    labels: Array
    """The estimators' names."""
    estimate: Floats
    std_error: Floats
    tau: Floats
    """The scatter added in quadrature to each error; 0 for an estimator that adds none."""
    n: Array
    """How many results the estimator used."""
    _data: Data
    _screen: _Screen

    @cached_property
    def exclusions(self) -> Exclusions:
        """The results that the screened mean leaves out, each with its reason."""
        data, screen = self._data, self._screen
        where = np.nonzero(screen.fenced | screen.discordant)
        reason = np.full(len(where[0]), f"beyond {screen.k:g} IQR of the quartiles", dtype=object)
        if screen.z is not None:
            reason[screen.discordant[where]] = f"over {screen.z:g} errors from the median"
        error = np.full(len(reason), np.nan) if screen.z is None else data.error[where]
        replicate = where[0] if len(where) == 2 else None
        return Exclusions(replicate, data.labels[where[-1]], where[-1], data.value[where], error, reason)

    @property
    def notes(self) -> list[str]:
        """What a reader of the table must know. They are printed below it."""
        notes = []
        if self._data.bounded.any():
            notes.append('Only the rows "with bounds" use the bounded results; the rest leave them out.')
        if count := np.count_nonzero(self._screen.fenced | self._screen.discordant):
            notes.append(f"The screened mean leaves out {count:,}; `exclusions` gives each with its reason.")
        return notes

    def columns(self) -> dict[str, Array]:
        return {"estimator": self.labels} | {name: getattr(self, name) for name in _Row._fields}

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self.notes])

    def _repr_html_(self) -> str:
        return super()._repr_html_() + "".join(map(html_paragraph, self.notes))


def compare(
    value: Any,
    error: Any = None,
    *,
    lower: Any = None,
    upper: Any = None,
    group: Any = None,
    labels: Any = None,
    k: float = 3,
    z: float = 2,
    workers: int = 1,
) -> Comparison:
    """Put the usual estimates of a consensus side by side, to show whether the choice matters.

    The rows are the weighted mean with its internal and Birge-scaled errors, Mandel–Paule,
    DerSimonian–Laird, the median and a screened mean, all from the exact results alone. If any result is
    bounded, the joint fits of `consensus` follow. Without errors, only the rows that need none are given.

    Parameters
    ----------
    value, error, lower, upper, group, labels, workers
        As for `consensus`. Only the joint fits depend on `group`.
    k, z
        The screen removes values beyond `k` interquartile ranges from the quartiles, then keeps those
        within `z` quoted errors of the median of the rest.

    Examples
    --------
    >>> import condbias as cb
    >>> table = cb.compare([10, 11, 12, 11, 30], [1, 1, 1, 1, 1], labels=list("ABCDE"))
    >>> table.estimate.round(1)
    array([14.8, 14.8, 14.8, 14.8, 11. , 11. ])
    >>> table.exclusions.labels.tolist()
    ['E']
    """
    k, z = positive_number(k, "k"), positive_number(z, "z")
    whole = consensus(value, error, lower=lower, upper=upper, group=group, labels=labels, workers=workers)
    data, quoted = whole.data, error is not None
    failed = np.isnan(whole.estimate)
    exact = data.exact & ~failed[..., None]
    count, values = exact.sum(axis=-1), np.where(exact, data.value, np.nan)
    plain = whole.without(~data.exact) if data.bounded.any() else whole

    with np.errstate(all="ignore"):
        if quoted:
            rows = {
                "weighted mean, internal error": _Row(plain.estimate, plain.internal_error, 0.0, count),
                "weighted mean, Birge-scaled": _row(plain, count),
                "Mandel-Paule": _row(additive_twin(plain), count),
                "DerSimonian-Laird": _dersimonian_laird(plain, values, data.error, count),
            }
        else:
            rows = {"mean": _row(plain, count)}
        described = group_summary(values, None)
        rows["median"] = _median(values, described, plain.internal_error if quoted else None)
        screen = _apply_screen(values, data.error, described, k, z if quoted else None)
    kept = exact & ~screen.fenced & ~screen.discordant
    rows["screened mean"] = _row(whole.without(~kept), kept.sum(axis=-1))
    if data.bounded.any():
        used = count + data.bounded.sum(axis=-1)
        rows["joint, with bounds"] = _row(whole, used)
        if quoted:
            rows["joint additive, with bounds"] = _row(additive_twin(whole), used)

    return Comparison(np.array(list(rows)), *_stacked(rows.values(), failed), data, screen)


def _stacked(rows: Iterable[_Row], failed: Flags) -> _Row:
    """Each figure with a last axis of estimators. It is blank in a replicate that failed."""
    columns = zip(_Row(np.nan, np.nan, np.nan, 0), *rows, strict=True)
    blanked = ([np.where(failed, blank, figure) for figure in figures] for blank, *figures in columns)
    return _Row(*(np.stack(figures, axis=-1) for figures in blanked))


def _row(fit: Fit, count: Figure) -> _Row:
    return _Row(fit.estimate, fit.std_error, fit.tau, count)


def _dersimonian_laird(plain: Fit, values: Floats, error: Floats, count: Figure) -> _Row:
    present, internal = ~np.isnan(values), np.square(plain.internal_error)
    share = np.where(present, internal[..., None] / error**2, 0.0)
    # 1 − Σ share², written as a sum over pairs so that one dominant weight does not cancel it.
    pairs = 2 * (share[..., 1:] * share[..., :-1].cumsum(axis=-1)).sum(axis=-1)
    excess = np.subtract(plain.chi2, plain.chi2_dof)
    extra = np.where((count > 1) & (excess > 0), internal * excess / pairs, 0.0)
    weight = np.where(present, 1 / (error**2 + extra[..., None]), 0.0)
    total = weight.sum(axis=-1)
    return _Row((weight * values).sum(axis=-1, where=present) / total, total**-0.5, np.sqrt(extra), count)


def _median(values: Floats, described: GroupSummary, internal_error: Figure | None) -> _Row:
    """Its error comes from the median absolute deviation, but is never below what quoted errors allow."""
    count = described.n[..., 0]
    deviation = group_summary(np.abs(values - described.median), None).median[..., 0]
    error = np.where(deviation > 0, _MEDIAN_ERROR_PER_MAD * deviation / np.sqrt(count), np.nan)
    if internal_error is not None:
        error = np.fmax(error, internal_error)
    return _Row(described.median[..., 0], error, 0.0, count)


def _apply_screen(
    values: Floats, error: Floats, described: GroupSummary, k: float, z: float | None
) -> _Screen:
    reach = k * (described.q3 - described.q1)
    fenced = (values < described.q1 - reach) | (values > described.q3 + reach)
    if z is None:
        return _Screen(k, z, fenced, np.zeros_like(fenced))
    rest = np.where(fenced, np.nan, values)
    return _Screen(k, z, fenced, np.abs(rest - group_summary(rest, None).median) > z * error)
