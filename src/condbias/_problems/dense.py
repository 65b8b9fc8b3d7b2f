"""Problems with a full covariance matrix W."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from condbias._inputs import Units
from condbias._inputs.covariance import read_matrices, why_unusable
from condbias._kernels import dense
from condbias._problems.base import RESIDUAL_COLUMNS, Deletions, Problem
from condbias._types import Array, Floats, Pending, Poll, Positions


def dense_problem(
    units: Units, covariance: Any, design: Array | None, labels: Any, common: dict[str, Any]
) -> DenseProblem:
    """`design` is None for a consensus, and `common` holds the fields that every problem has."""
    problem = DenseProblem(
        covariance=read_matrices(units, covariance),
        design=None if design is None else units.own(design),
        coefficients=1 if design is None else design.shape[2],
        **units.describe(labels),
        **common,
    )
    if len(problem.covariance) == 1 and (entry := dense.symmetrise(problem.covariance[0])):
        raise ValueError(problem.bad_matrix(0, entry[0]))
    return problem


@dataclass(kw_only=True, eq=False, repr=False)
class DenseProblem(Problem):
    covariance: Floats  # one W, or one for each replicate
    design: Floats | None  # each row is a whole X, flattened; None for a consensus
    prior_rows: Floats | None = field(init=False, default=None)
    # The kernel keeps those of a shared W here, for the kinds of unit that it last fitted.
    decompositions: dict[int, Floats] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        if self.prior is not None and (rows := self.prior.rows(self.coefficients)) is not None:
            self.prior_rows = rows.reshape(1, -1)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a copy starts without decompositions."""
        return self.__dict__ | {"decompositions": {}}

    def start(self, names: Sequence[str], pending: Pending = ()) -> dict[str, Array]:
        """In a large batch of one model, an estimate costs O(N) and σ O(N²), so σ waits until it is read."""
        model = (self.covariance, self.design, self.target)
        shared = pending and all(rows is None or len(rows) == 1 for rows in model)
        if shared and self.lower is None and self.upper is None and not self.settings.additive:
            # Only the values are pending. Replicates with gaps of their own would be factorised twice.
            gaps = np.isnan(pending[0][1][:16])
            if (gaps == gaps[0]).all():
                names = [name for name in names if name not in ("std_error", "sigma")]
        return super().start(names, pending)

    def fill(
        self,
        outputs: dict[str, Array],
        deletions: Deletions | None,
        start: int,
        stop: int,
        poll: Poll,
        pending: Pending = (),
    ) -> None:
        if (row := dense.run(self, outputs, deletions, start, stop, poll, pending)) is not None:
            raise ValueError(self.bad_matrix(0, row))

    def bad_matrix(self, replicate: int, row: int) -> str:
        """What is wrong with this replicate's W, which failed at `row`."""
        return why_unusable(self.covariance[replicate], row, self.labels)

    def variances(self) -> Floats:
        return self.covariance.diagonal(axis1=1, axis2=2)

    def design_rows(self, positions: Positions) -> Floats:
        if self.design is None:
            return np.ones((1, len(positions), 1))
        return self.design.reshape(-1, self.units, self.coefficients)[:, positions]

    def seconds(self, names: Sequence[str], deletions: Deletions | None) -> float:
        settings, units = self.settings, float(self.units)
        bounds = float(np.count_nonzero(self.bounded()[:1]))
        dimension = self.coefficients + bounds + (0 if deletions is None else units / deletions.count)
        factorisation = 3e-4 + 3e-11 * units**3 + 1e-8 * units**2
        if deletions is not None and not RESIDUAL_COLUMNS.isdisjoint(names):
            deletions = None
        each = 1e-8 * bounds * dimension
        if settings.joint:
            each += 3e-8 * bounds * (60 + dimension**2)
        elif "risk" in names or "std_error" in names:
            each += 1e-9 * bounds**2 * (40 + 0.2 * dimension)
        if settings.additive:
            apart = not settings.joint and self.prior is not None
            risky = "risk" in names and not self.exact()[:1].all()
            refits = 10 if settings.joint and bounds else 1 if bounds or apart or risky else 0
            each += refits * (factorisation + each)
            factorisation *= 10
        return factorisation + each * (1 if deletions is None else 1 + deletions.count)

    def cheaper_route(self, deletions: Deletions | None) -> str:
        routes = ["pass independent units as `error` or `variance`"]
        if self.settings.additive:
            routes.append("use the default dispersion")
        if self.settings.joint and self.limit_count():
            routes.append('use method="pairwise"')
        if deletions is not None:
            routes.append("delete whole clusters with influence(by=...), or chosen units with without(...)")
        return f"Instead, {'; or '.join(routes)}."
