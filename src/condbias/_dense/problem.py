"""Checks the replicates of a problem with a full W, sorts them into cases, and writes their figures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from condbias._dense.additive import disperse
from condbias._dense.case import Case, after_deleting, chunks
from condbias._dense.factor import Factor, Kind, NotDefiniteError, factorise
from condbias._dense.fits import delete, fit
from condbias._dense.matrix import read_matrices, symmetrise, why_unusable
from condbias._dense.moments import Predictions
from condbias._dense.regression import first_dependent
from condbias._dense.residuals import residual_columns
from condbias._dense.spectrum import Spectrum
from condbias._inputs import Units
from condbias._kernels import finishing
from condbias._problem import RESIDUAL_COLUMNS, Deletions, Problem
from condbias._status import Status
from condbias._types import Array, Floats, Poll, Positions


def dense_problem(
    units: Units, covariance: Any, design: Array | None, labels: Any, common: dict[str, Any]
) -> DenseProblem:
    """`design` is None for a consensus, and `common` holds the fields that every problem has."""
    matrices = read_matrices(units, covariance)
    design = np.ones((1, units.count, 1)) if design is None else design
    problem = DenseProblem(
        covariance=matrices,
        design=units.own(design),
        coefficients=design.shape[2],
        **units.describe(labels),
        **common,
    )
    if len(matrices) == 1 and (entry := symmetrise(matrices[0])):
        raise ValueError(problem.bad_matrix(0, entry[0]))
    return problem


class _Decompositions(NamedTuple):
    factor: Factor
    spectrum: Spectrum


@dataclass(kw_only=True, eq=False, repr=False)
class DenseProblem(Problem):
    covariance: Floats  # one W, or one for each replicate
    design: Floats  # each row is a whole X, flattened
    # Of a shared W, for the kinds of unit that were last fitted.
    decompositions: _Decompositions | None = field(default=None, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"decompositions": None}

    def fill(
        self, outputs: dict[str, Array], deletions: Deletions | None, start: int, stop: int, poll: Poll
    ) -> None:
        # What the data leave undetermined becomes NaN on its own, and is given a status.
        with np.errstate(all="ignore"):
            for part in chunks(stop - start, self.units):
                self._fill_range(outputs, deletions, np.arange(*part.indices(stop - start)) + start, poll)

    def _fill_range(
        self, outputs: dict[str, Array], deletions: Deletions | None, replicates: Positions, poll: Poll
    ) -> None:
        lower, upper = np.empty((2, len(replicates), self.units))
        status, culprit = np.empty(len(replicates), np.int8), np.empty(len(replicates), np.intp)
        finishing.check_units(self, replicates[0], lower, upper, status, culprit)

        value = _rows(self.value, replicates)
        kinds = np.full(value.shape, Kind.UNOBSERVED, dtype=np.int8)
        kinds[np.isfinite(lower) | np.isfinite(upper)] = Kind.BOUNDED
        kinds[~np.isnan(value)] = Kind.EXACT
        if self.removed is not None:
            kinds = after_deleting(kinds, _rows(self.removed, replicates), self.settings.population)

        for rows in self._alike(kinds, np.flatnonzero(status == Status.OK)):
            first = replicates[rows[0]]
            try:
                factor, spectrum = self._decompose(first, kinds[rows[0]], poll)
                case = Case(
                    problem=self,
                    matrix=_row(self.covariance, first),
                    factor=factor,
                    design=_row(self.design, first).reshape(self.units, -1),
                    target=None if self.target is None else _row(self.target, first),
                    prior=None if self.prior is None else self.prior.rows(self.coefficients),
                    value=value[rows],
                    lower=lower[rows],
                    upper=upper[rows],
                    with_estimate=True,
                    with_risk="risk" in outputs or (self.settings.population and "std_error" in outputs),
                    poll=poll,
                )
                if "culprit" in outputs:
                    culprit[rows] = first_dependent(case)
                if RESIDUAL_COLUMNS.isdisjoint(outputs):
                    _write_figures(case, spectrum, outputs, deletions, replicates[rows])
                else:
                    _write_residuals(case, spectrum, outputs, replicates[rows])
            except NotDefiniteError as failure:
                if len(self.covariance) == 1:
                    raise ValueError(self.bad_matrix(0, failure.row)) from None
                status[rows], culprit[rows] = Status.BAD_ERROR, failure.row

        bad = status != Status.OK
        for name, output in outputs.items():
            if name == "culprit":
                output[replicates, 0] = culprit
            else:
                output[replicates[bad]] = status[bad, None] if name == "status" else np.nan

    def _alike(self, kinds: Array, rows: Positions) -> Iterator[Positions]:
        """Splits `rows` into those that share W, X, l and the kind of each unit."""
        inputs = (self.covariance, self.design, self.target)
        if len(rows) <= 1 or any(array is not None and len(array) > 1 for array in inputs):
            return iter(rows[:, None])
        patterns = kinds[rows].view(f"V{self.units}")[:, 0]
        order = patterns.argsort(kind="stable")
        return iter(np.split(rows[order], 1 + np.flatnonzero(patterns[order[1:]] != patterns[order[:-1]])))

    def _decompose(self, replicate: int, kinds: Array, poll: Poll) -> _Decompositions:
        known = self.decompositions
        if known is None or not np.array_equal(known.factor.kinds, kinds):
            matrix = _row(self.covariance, replicate)
            if len(self.covariance) > 1 and (entry := symmetrise(matrix)):
                raise NotDefiniteError(entry[0])
            factor = factorise(matrix, kinds.copy(), 0.0, self.settings.population, poll)
            known = _Decompositions(factor, Spectrum(matrix, factor))
            if len(self.covariance) == 1:
                self.decompositions = known
        return known

    def bad_matrix(self, replicate: int, row: int) -> str:
        """What is wrong with this replicate's W, which failed at `row`."""
        return why_unusable(_row(self.covariance, replicate), row, self.labels)

    def variances(self) -> Floats:
        return self.covariance.diagonal(axis1=1, axis2=2)

    def design_rows(self, positions: Positions) -> Floats:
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


def _row(array: Array, replicate: int) -> Array:
    row: Array = array[replicate if len(array) > 1 else 0]
    return row


def _rows(array: Array, replicates: Positions) -> Array:
    return array[replicates if len(array) > 1 else np.zeros_like(replicates)]


def _fit(case: Case, spectrum: Spectrum, predictions: Predictions | None = None) -> Array:
    outcomes = fit(case, predictions)
    if case.problem.settings.additive:
        disperse(case, spectrum, None, outcomes, predictions)
    return outcomes


def _write_figures(
    case: Case,
    spectrum: Spectrum,
    outputs: dict[str, Array],
    deletions: Deletions | None,
    replicates: Positions,
) -> None:
    problem, predictions = case.problem, None
    if "coef" in outputs or "completed" in outputs:
        coef = np.full((len(replicates), problem.coefficients), np.nan)
        predictions = Predictions(coef, np.full(case.value.shape, np.nan))
    outcomes = whole = _fit(case, spectrum, predictions)
    # A failed fit reports no deletions, and so spares their refits.
    if deletions is not None and problem.settings.strict and np.isnan(whole["offset"]).all():
        outcomes = whole.repeat(deletions.count, axis=1)
    elif deletions is not None:
        outcomes = delete(case, deletions)
        if problem.settings.additive:
            disperse(case, spectrum, deletions, outcomes)
    failed = np.empty(len(replicates), dtype=bool)
    finishing.report(
        problem, outputs, replicates, whole.view(np.float64), outcomes.view(np.float64), failed.view(np.uint8)
    )
    for name, rows in ({} if predictions is None else predictions._asdict()).items():
        if name in outputs:
            unsolved = failed | (whole["status"][:, 0] == Status.NOT_CONVERGED)
            outputs[name][replicates] = np.where(unsolved[:, None], np.nan, rows)


def _write_residuals(
    case: Case, spectrum: Spectrum, outputs: dict[str, Array], replicates: Positions
) -> None:
    taus = _fit(case, spectrum)["tau"][:, 0] if case.problem.settings.additive else np.zeros(len(replicates))
    for output in outputs.values():
        output[replicates] = np.nan
    for tau in np.unique(taus[~np.isnan(taus)]):
        rows = np.flatnonzero(taus == tau)
        columns = residual_columns(case.select(rows).refactorised(case.factor.kinds, tau**2))
        for name, output in outputs.items():
            output[replicates[rows]] = columns[name]
