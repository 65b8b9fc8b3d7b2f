"""Problems with any design X and independent units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from condbias._kernels import linear, residuals
from condbias._problems.base import RESIDUAL_COLUMNS, Deletions, Problem
from condbias._types import Array, Floats, Pending, Poll, Positions


@dataclass(kw_only=True, eq=False, repr=False)
class LinearProblem(Problem):
    design: Floats  # each row is a whole X, flattened
    variance: Floats | None
    prior_factor: Floats | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        rows = None if self.prior is None else self.prior.rows(self.coefficients)
        if rows is not None:
            self.prior_factor = np.vstack([rows, np.zeros(self.coefficients + 1)]).reshape(1, -1)

    @property
    def summary_size(self) -> int:
        """A factorisation is kept unless it would rival the inputs in size."""
        size = linear.summary_size(self.coefficients)
        return size if self.replicates == 1 or 4 * size <= self.units else 0

    def fill(
        self,
        outputs: dict[str, Array],
        deletions: Deletions | None,
        start: int,
        stop: int,
        poll: Poll,
        pending: Pending = (),
    ) -> None:
        if RESIDUAL_COLUMNS.isdisjoint(outputs):
            linear.run(self, outputs, deletions, start, stop, poll, pending)
        else:
            residuals.of_regression(self, outputs, start, stop, poll)

    def variances(self) -> Floats:
        return np.ones((1, self.units)) if self.variance is None else self.variance

    def design_rows(self, positions: Positions) -> Floats:
        return self.design.reshape(-1, self.units, self.coefficients)[:, positions]

    def design_total(self, weights: Floats) -> Floats:
        """X′l for each row l of `weights`."""
        return (weights[:, None] @ self.design.reshape(-1, self.units, self.coefficients))[:, 0]

    def seconds(self, names: Sequence[str], deletions: Deletions | None) -> float:
        bounds, square = self.limit_count(), float(self.coefficients) ** 2
        each = 1e-9 * bounds * (30 * (60 + 1.5 * square) if self.settings.joint else 20 + square)
        if not self.settings.joint and ("risk" in names or "std_error" in names):
            each += 4e-8 * bounds**2
        repeats = 1
        if (
            deletions is not None
            and RESIDUAL_COLUMNS.isdisjoint(names)
            and (bounds or deletions.sets is not None)
        ):
            each += 2e-10 * square * self.coefficients
            repeats = min(deletions.count, bounds + int(np.count_nonzero(~np.isnan(self.value[:1]))))
        return 3e-10 * self.units * square + each * repeats
