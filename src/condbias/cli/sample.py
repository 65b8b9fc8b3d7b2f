"""One sample, fitted."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

import condbias as cb
from condbias.cli.options import Options

# Ages at background have no standard error, and are shown in whole years.
_WHOLE_UNITS = 100.0


class Sample:
    """A table with its fit, and the results that several sections share."""

    def __init__(self, table: cb.Table, options: Options) -> None:
        self.table, self.options = table, options
        self.scaled: bool = options.radiocarbon or options.log
        self.inputs: dict[str, Any] = {"value": table.value, "error": table.error, "labels": table.labels}
        self.inputs |= {"lower": table.lower, "upper": table.upper, "group": table.group}
        self.bounded = np.isnan(table.value)
        self.fit = self._fitted()
        self._refuse_negative()

    def _fitted(self) -> cb.Fit:
        options, inputs = self.options, dict(self.inputs)
        consensus: Any = cb.consensus
        if self.scaled:
            from condbias import logarithmic, radiocarbon

            consensus = radiocarbon.consensus if options.radiocarbon else logarithmic.consensus
        model = {"method": options.method, "dispersion": options.dispersion, "sigma": options.sigma}
        # A fit on another scale reads like a Fit.
        return cast(cb.Fit, consensus(inputs.pop("value"), **inputs, **model, prior=_prior(options)))

    @cached_property
    def positive(self) -> bool:
        """Whether the results and limits suggest a quantity that cannot be negative, fitted as it stands."""
        table = self.table
        return not (self.scaled or np.any((table.value <= 0) | (table.upper <= 0) | (table.lower < 0)))

    def _refuse_negative(self) -> None:
        if self.fit.estimate < 0 and self.positive and not self.options.prior:
            raise ValueError(
                f"The consensus would be negative ({self.fit.estimate:.3g}), though every result and limit "
                "is positive. Fit a quantity that cannot be negative, such as a concentration, with --log."
            )

    @cached_property
    def influence(self) -> cb.Influence:
        return self.fit.influence()

    @property
    def at_background(self) -> bool:
        """Whether the consensus is only a minimum age, so that no shift of it can be given in years."""
        return self.options.radiocarbon and math.isnan(self.fit.estimate)

    def ranking(self, deletions: Any) -> NDArray[np.intp]:
        """By the bias that is shown."""
        ranking: NDArray[np.intp] = (deletions.fitted if self.at_background else deletions).ranking
        return ranking

    @property
    def precision(self) -> float:
        error = float(self.fit.std_error)
        return _WHOLE_UNITS if math.isnan(error) and self.options.radiocarbon else error

    def precision_of(self, shifts: Any) -> float:
        """Fine enough to show shifts that are all far below the standard error."""
        largest = float(np.fmax.reduce(np.abs(shifts), axis=None, initial=0.0))
        return min(self.precision, largest) if largest > 1e-9 * self.precision else self.precision

    def results(self, rows: Any = slice(None)) -> dict[str, NDArray[Any]]:
        """The columns that identify some results and give them as they were read."""
        table = self.table
        error = np.broadcast_to(np.nan, len(table)) if table.error is None else table.error
        columns: dict[str, Any] = {"label": table.labels, "line": table.line, "lab": table.lab}
        columns |= {"group": table.group, "value": table.value, "error": error}
        columns |= {"lower": table.lower, "upper": table.upper}
        return {name: column[rows] for name, column in columns.items() if column is not None}

    @cached_property
    def shares_labs(self) -> bool:
        """Whether deleting a laboratory differs from deleting a result, and leaves something."""
        return self.table.lab is not None and 1 < len(set(self.table.lab.tolist())) < len(self.table)


def _prior(options: Options) -> cb.Prior | None:
    if not (options.prior or options.prior_sigma):
        return None
    mean, deviation = options.prior or (None, None)
    sigma, dof = options.prior_sigma or (None, 0)
    return cb.Prior(mean, deviation and deviation * deviation, sigma=sigma, dof=dof)
