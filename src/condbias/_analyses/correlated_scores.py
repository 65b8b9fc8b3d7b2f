"""Scores under a full covariance, where a value is correlated with the consensus of the others."""

from __future__ import annotations

import numpy as np

from condbias._analyses.sets import Sets
from condbias._types import Array, Flags, Floats

# Replicates that need their own inverse are taken together, this many matrix entries at a time.
_ENTRIES = 1 << 21


def correlated_means(
    matrices: Floats, value: Floats, fitted: Flags, counted: Flags, sets: Sets
) -> tuple[Floats, Floats, Floats]:
    """Each set's generalised mean, its variance, and its covariance with 1′W⁻¹y over the others.

    `fitted` marks the results in the consensus, and `counted` those in their own set's mean.
    """
    flags = np.stack(np.broadcast_arrays(fitted, counted))
    if len(matrices) == 1 and (flags == flags[:, :1]).all():
        figures = _of_sets(matrices, value, flags[0, :1], flags[1, :1], sets)
    else:
        step, count = max(1, _ENTRIES // len(sets.numbers) ** 2), len(value)
        inputs = [np.broadcast_to(rows, (count, *rows.shape[1:])) for rows in (matrices, value, *flags)]
        figures = np.empty((3, count, len(sets)))
        for start in range(0, count, step):
            matrix, *rows = (each[start : start + step] for each in inputs)
            figures[:, start : start + step] = _of_sets(matrix, rows[0], rows[1], rows[2], sets)
    return figures[0], figures[1], figures[2]


def _among(matrices: Floats, members: Flags) -> Floats:
    """The members' block, with the identity elsewhere, so that it inverts as that block alone does."""
    return np.where(members[..., None] & members[..., None, :], matrices, np.eye(members.shape[-1]))


def _solve(matrices: Array, vectors: Array) -> Array:
    return np.linalg.solve(matrices, vectors[..., None].astype(np.float64))[..., 0]


def _of_sets(matrices: Floats, value: Floats, fitted: Flags, counted: Flags, sets: Sets) -> Floats:
    precision = np.linalg.inv(_among(matrices, fitted))
    weight = np.where(fitted, precision.sum(axis=-1), 0.0)
    # Wa is each result's covariance with 1′W⁻¹y; deleting the set I takes away (W⁻¹)_II⁻¹ a_I.
    with_all = np.where(fitted, 1.0, (matrices * weight[:, None, :]).sum(axis=-1, where=fitted[:, None, :]))
    figures = np.empty((3, len(value), len(sets)))
    for alike, units in sets.by_size():
        block, own = (slice(None), units[:, :, None], units[:, None, :]), counted[:, units]
        with_others = with_all[:, units] - _solve(precision[block], weight[:, units])
        share = _solve(_among(matrices[block], own), own)
        total = np.where(own.any(axis=-1), share.sum(axis=-1), np.nan)
        for figure, terms in zip(figures, (value[:, units], 1 / total[..., None], with_others), strict=True):
            figure[:, alike] = (share * terms).sum(axis=-1, where=own) / total
    return figures
