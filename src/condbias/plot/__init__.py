"""Pictures of fits and their diagnostics.

Each function takes a result and `ax=None`, and returns the axes. Without `ax` it makes a pyplot figure;
with one, pyplot is never imported.
"""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ImportError("Plots need matplotlib: pip install 'condbias[plot]'", name="matplotlib")

from condbias.plot._estimates import comparison, deletion_path, subset
from condbias.plot._influence import influence, residuals
from condbias.plot._outliers import forward_search, scores
from condbias.plot._results import results

__all__ = [
    "comparison",
    "deletion_path",
    "forward_search",
    "influence",
    "residuals",
    "results",
    "scores",
    "subset",
]
