"""How far does each observation move my result?

`consensus` fits an interlaboratory comparison and `predict` a finite-population total. Both take results that
are only bounds, and both return a `Fit` whose `influence()` gives the effect of deleting each unit.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from condbias import special
from condbias._config import __version__, show_config
from condbias._consensus import consensus
from condbias._fit import Fit
from condbias._influence import Influence
from condbias._path import DeletionPath
from condbias._predict import predict
from condbias._prior import Prior
from condbias._status import FitWarning, Status

if TYPE_CHECKING:
    from condbias import logarithmic as logarithmic
    from condbias import plot as plot
    from condbias import radiocarbon as radiocarbon
    from condbias import study as study
    from condbias._calibration import Calibration
    from condbias._compare import compare
    from condbias._forward import ForwardSearch
    from condbias._group_summary import GroupSummary
    from condbias._overview import Overview
    from condbias._scores import Scores
    from condbias._subsets import Subset
    from condbias.table import Table, TableError, read_table

__all__ = [
    "Calibration",
    "DeletionPath",
    "Fit",
    "FitWarning",
    "ForwardSearch",
    "GroupSummary",
    "Influence",
    "Overview",
    "Prior",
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
    "Calibration": "_calibration",
    "ForwardSearch": "_forward",
    "GroupSummary": "_group_summary",
    "Overview": "_overview",
    "Scores": "_scores",
    "Subset": "_subsets",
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
