"""Derive the kernels' polynomial coefficients and quadrature rules, and write them as constant tables.

Run `python tools/make_tables.py` to rewrite `coefficients.pxd` and `nodes.pxd` in `src/condbias/_kernels`.
"""

import textwrap
from pathlib import Path

import mpmath as mp

KERNELS = Path(__file__).resolve().parents[1] / "src" / "condbias" / "_kernels"
LEGENDRE_ORDERS = (8, 12, 16, 18, 24)


def polynomial(function, low, high, terms):
    """Chebyshev interpolant, lowest power first."""
    return mp.chebyfit(function, [low, high], terms)[::-1]


def rational(function, degree):
    """P/Q of degrees (degree - 1, degree) with small relative error on [0, inf)."""
    count = 8 * degree
    points = [4 * mp.tan(mp.pi * (i + 0.5) / (2 * count)) ** 2 for i in range(count)]
    values = [function(x) for x in points]
    # Probabilities are largest, and so need the most digits, near 0.
    emphasis = [1 + 8 * mp.exp(-x) for x in points]
    weights = [(3 + x) ** -degree for x in points]
    # Linear least squares on P - f Q, reweighted by the last Q (Sanathanan and Koerner).
    for _ in range(4):
        rows = [
            [w / f * x**j for j in range(degree)] + [-w * x**j for j in range(1, degree + 1)]
            for x, f, w in zip(points, values, weights, strict=True)
        ]
        solution = list(mp.qr_solve(mp.matrix(rows), mp.matrix(weights))[0])
        top, bottom = solution[:degree], [mp.mpf(1), *solution[degree:]]
        weights = [
            e / mp.fsum(c * x**j for j, c in enumerate(bottom)) for x, e in zip(points, emphasis, strict=True)
        ]
    return top, bottom


def mills_remainder(x):
    """e in pdf(x) / P(X > x) = x + 1 / (x + e)."""
    return 1 / (mp.npdf(x) / mp.ncdf(-x) - x) - x


def coefficients():
    reach = mp.log(2) / 2
    top, bottom = rational(mills_remainder, 10)
    return {
        "EXP_SERIES": (
            "(exp(r) - 1 - r) / r^2 for |r| <= log(2) / 2",
            polynomial(lambda r: mp.hyp1f1(1, 3, r) / 2, -reach, reach, 10),
        ),
        "LOG_SERIES": (
            "(2 atanh(s) / s - 2) / s^2 in powers of s^2, for |s| <= 3 - sqrt(8)",
            polynomial(lambda z: 2 * mp.hyp2f1(1, 1.5, 2.5, z) / 3, 0, (3 - mp.sqrt(8)) ** 2, 7),
        ),
        "MILLS_TOP": ("Numerator of e(x), where pdf(x) / P(X > x) = x + 1 / (x + e(x)) for x >= 0", top),
        "MILLS_BOTTOM": ("Denominator of e(x)", bottom),
    }


def tail_rule(order, slope):
    """Gauss's rule for the weight exp(-slope x - x^2 / 2) on [0, inf), with that weight divided out."""
    moments = [mp.ncdf(-slope) / mp.npdf(slope)]
    moments.append(1 - slope * moments[0])
    for j in range(1, 2 * order):
        moments.append(j * moments[j - 1] - slope * moments[j])
    # Golub and Welsch: the Cholesky factor of the moments gives the Jacobi matrix.
    factor = mp.cholesky(mp.matrix([moments[i : i + order + 1] for i in range(order + 1)]))
    ratios = [0] + [factor[j + 1, j] / factor[j, j] for j in range(order)]
    jacobi = mp.diag([ratios[j + 1] - ratios[j] for j in range(order)])
    for j in range(order - 1):
        jacobi[j, j + 1] = jacobi[j + 1, j] = factor[j + 1, j + 1] / factor[j, j]
    nodes, vectors = mp.eigsy(jacobi)
    return nodes, [moments[0] * vectors[0, j] ** 2 * mp.exp(x * (slope + x / 2)) for j, x in enumerate(nodes)]


def rules():
    tables = {}
    for order in LEGENDRE_ORDERS:
        nodes, weights = mp.gauss_quadrature(order, "legendre")
        tables[f"LEGENDRE{order}_NODES"] = (f"{order}-point Gauss-Legendre on [-1, 1], ascending", nodes)
        tables[f"LEGENDRE{order}_WEIGHTS"] = ("", weights)
    nodes, weights = tail_rule(13, mp.mpf(4))
    tables["TAIL_NODES"] = (
        "Exact on [0, inf) for exp(-4 x - x^2 / 2) times a polynomial of degree 25",
        nodes,
    )
    tables["TAIL_WEIGHTS"] = ("", weights)
    return tables


def write(name, title, tables):
    definitions, declarations = [], []
    for table, (meaning, values) in tables.items():
        numbers = ", ".join(repr(float(value)) for value in values)
        definitions += [f"static const double CONDBIAS_{table}[] = {{"]
        definitions += [*textwrap.wrap(numbers, 100, initial_indent="    ", subsequent_indent="    "), "};"]
        declarations += [f"# {meaning}"] if meaning else []
        declarations += [f'const double {table} "CONDBIAS_{table}"[{len(values)}]']
    body = textwrap.indent("\n".join(['"""', *definitions, '"""', *declarations]), "    ")
    (KERNELS / name).write_text(
        f"# {title} Written by tools/make_tables.py.\n\ncdef extern from *:\n{body}\n"
    )


if __name__ == "__main__":
    mp.mp.dps = 80
    write("coefficients.pxd", "Polynomial coefficients, lowest power first.", coefficients())
    write("nodes.pxd", "Quadrature rules.", rules())
