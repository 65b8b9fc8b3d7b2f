"""Shows a figure to the digits that its uncertainty supports."""

import math


def decimals(error: float) -> int:
    """The decimal places that give `error` three significant figures, and never fewer than none."""
    return max(0, min(2 - math.floor(math.log10(error)), 200)) if 0 < error < math.inf else 6


def rounded(figure: float, error: float) -> str:
    if not (0 < error < math.inf and math.isfinite(figure)):
        return f"{figure:.8g}"
    if 1e-6 <= error < 1e12 and abs(figure) < 1e15:
        return f"{figure:z.{decimals(error)}f}"
    figures = 3 + math.floor(math.log10(max(abs(figure), error))) - math.floor(math.log10(error))
    return f"{figure:.{min(figures, 17)}g}"
