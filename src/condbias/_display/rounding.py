"""Shows a figure to the digits that its uncertainty supports."""

import math


def decimals(error: float) -> int:
    """The decimal places that give `error` three significant figures; whole numbers are kept if short."""
    if not 0 < error < math.inf:
        return 6
    places = 2 - math.floor(math.log10(error))
    return max(places, 0) if error < 1e12 else places


def rounded(figure: float, error: float) -> str:
    if not (0 < error < math.inf and math.isfinite(figure)):
        return f"{figure:.8g}"
    if 1e-6 <= error < 1e12 and abs(figure) < 1e15:
        return f"{figure:z.{decimals(error)}f}"
    return f"{figure:z.{min(3 + _orders_above(figure, error), 17)}g}"


def resolved(figure: float, scale: float) -> str:
    """An input as it was typed if that is short, and with the digits that matter at `scale` if not."""
    return f"{figure:.{min(max(8, 2 + _orders_above(figure, scale)), 15)}g}"


def _orders_above(figure: float, error: float) -> int:
    return math.floor(math.log10(max(abs(figure), error))) - math.floor(math.log10(error))
