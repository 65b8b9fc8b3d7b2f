"""Descriptive statistics of the completed values."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from condbias._analyses.sets import Sets
from condbias._display.tabular import Tabular
from condbias._inputs import as_labels, factorize
from condbias._types import Array, Floats


@dataclass(frozen=True, eq=False, repr=False)
class GroupSummary(Tabular):
    """A row for each group and a last one, "overall". The quartiles interpolate linearly, as R's do."""

    group: Array
    n: Array
    mean: Floats
    median: Floats
    std: Floats
    q1: Floats
    q3: Floats
    min: Floats
    max: Floats

    def columns(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def group_summary(completed: Floats, group: Any) -> GroupSummary:
    names: list[Any] = []
    statistics = np.empty((8, *completed.shape[:-1], 0))
    if group is not None:
        codes, distinct = factorize(as_labels(group, "by", completed.shape[-1]), "by")
        names, statistics = distinct.tolist(), np.empty((8, *completed.shape[:-1], len(distinct)))
        for alike, members in Sets(codes).by_size():
            statistics[..., alike] = _describe(completed[..., members])
    count, *others = np.concatenate([statistics, _describe(completed[..., None, :])], axis=-1)
    return GroupSummary(np.fromiter([*names, "overall"], dtype=object), count.astype(np.intp), *others)


def _describe(values: Floats) -> Floats:
    """Along the last axis, leaving out NaN."""
    ordered = np.sort(values, axis=-1)
    present = ~np.isnan(ordered)
    count = present.sum(axis=-1)
    mean = ordered.sum(axis=-1, where=present) / np.where(count > 0, count, np.nan)
    squares = np.square(ordered - mean[..., None]).sum(axis=-1, where=present)
    place = np.maximum(count - 1, 0)[..., None] * np.array([0.5, 0.25, 0.75, 0.0, 1.0])
    below = np.take_along_axis(ordered, np.floor(place).astype(np.intp), axis=-1)
    above = np.take_along_axis(ordered, np.ceil(place).astype(np.intp), axis=-1)
    median, *others = np.moveaxis(below + (above - below) * (place % 1), -1, 0)
    return np.stack([count, mean, median, np.sqrt(squares / np.where(count > 1, count - 1, np.nan)), *others])
