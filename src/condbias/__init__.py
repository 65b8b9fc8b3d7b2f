"""How far does each observation move my result?

`consensus` fits an interlaboratory comparison and `predict` a finite-population total. Both take results that
are only bounds, and both return a `Fit` whose `influence()` gives the effect of deleting each unit.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from condbias import special
from condbias._analyses.path import DeletionPath
from condbias._config import __version__, show_config
from condbias._consensus import consensus
from condbias._predict import predict
from condbias._prior import Prior
from condbias._results.fit import Fit
from condbias._results.influence import Influence
from condbias._status import FitWarning, Status

if TYPE_CHECKING:
    from condbias import logarithmic as logarithmic
    from condbias import plot as plot
    from condbias import radiocarbon as radiocarbon
    from condbias import study as study
    from condbias._analyses.calibration import Calibration
    from condbias._analyses.forward import ForwardSearch
    from condbias._analyses.group_summary import GroupSummary
    from condbias._analyses.scores import Scores
    from condbias._analyses.subsets import Subset
    from condbias._compare import Comparison, compare
    from condbias._display.overview import Overview
    from condbias._results.data import Data
    from condbias._scaled import ScaledFit, ScaledInfluence
    from condbias.table import Table, TableError, read_table

__all__ = [
    "Calibration",
    "Comparison",
    "Data",
    "DeletionPath",
    "Fit",
    "FitWarning",
    "ForwardSearch",
    "GroupSummary",
    "Influence",
    "Overview",
    "Prior",
    "ScaledFit",
    "ScaledInfluence",
    "Scores",
    "Status",
    "Subset",
    "Table",
    "TableError",
    "__version__",
    "compare",
    "consensus",
    "predict",
    "read_table",
    "show_config",
    "special",
]

_HOMES = {
    "Calibration": "_analyses.calibration",
    "Comparison": "_compare",
    "Data": "_results.data",
    "ForwardSearch": "_analyses.forward",
    "GroupSummary": "_analyses.group_summary",
    "Overview": "_display.overview",
    "ScaledFit": "_scaled",
    "ScaledInfluence": "_scaled",
    "Scores": "_analyses.scores",
    "Subset": "_analyses.subsets",
    "Table": "table",
    "TableError": "table",
    "compare": "_compare",
    "read_table": "table",
}


def __getattr__(name: str) -> Any:
    """Load the larger parts only when they are used."""
    if name in ("logarithmic", "plot", "radiocarbon", "study"):
        return import_module(f"condbias.{name}")
    if name in _HOMES:
        return globals().setdefault(name, getattr(import_module(f"condbias.{_HOMES[name]}"), name))
    raise AttributeError(f"module 'condbias' has no attribute {name!r}")
