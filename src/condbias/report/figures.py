"""Plots as images that a page can carry inside itself."""

import base64
import io
import warnings

import matplotlib.style
from matplotlib.figure import Figure

from condbias.report.content import Plot

# Past this many results a drawing is larger than a bitmap of it.
_MOST_DRAWN = 500
_POSITIONS = " (position)"
# Text stays text, so that the browser finds a font for any script. The salt makes runs repeat.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "condbias", "font.size": 9}


def data_url(plot: Plot, results: int) -> str:
    """As an image, an SVG can neither run nor fetch anything, nor clash with the ids of another."""
    kind, media = ("svg", "svg+xml") if results <= _MOST_DRAWN else ("png", "png")
    image = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(8, 3.3), layout="constrained")
        ax = figure.add_subplot()
        plot.draw(ax)
        # A reader knows labels and lines, and would take positions for one or the other.
        if ax.get_xlabel().endswith(_POSITIONS):
            ax.set(xticks=[], xlabel=ax.get_xlabel().removesuffix(_POSITIONS) + ", in file order")
        figure.savefig(image, format=kind, dpi=150, metadata={"Date": None})
    return f"data:image/{media};base64,{base64.b64encode(image.getvalue()).decode()}"
