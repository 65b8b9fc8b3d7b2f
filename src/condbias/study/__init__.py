"""Reproducible simulation studies, from one core to a cluster, and data to run them on."""

from condbias.study._generators import Intercomparison, Population, intercomparison, population
from condbias.study._results import Results
from condbias.study._run import run

__all__ = ["Intercomparison", "Population", "Results", "intercomparison", "population", "run"]
