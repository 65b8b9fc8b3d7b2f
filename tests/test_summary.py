"""What a fit prints."""

from pathlib import Path
from unicodedata import east_asian_width

import numpy as np
import pytest
from numpy import nan

import condbias as cb

EXAMPLES = Path(__file__).parents[1] / "examples"
SNAPSHOTS = Path(__file__).parent / "data" / "summaries.txt"
BEDS = np.array([10, 20, 30, 40, 50, 400, 25])
TWO_GROUPS = {"value": [1, 2, 3, nan], "error": 1, "lower": [nan, nan, nan, 4], "group": list("aabb")}


def example(name, scale=1, **options):
    cells = np.loadtxt(EXAMPLES / f"{name}.csv", dtype=str, delimiter=",", skiprows=1)
    bounded = np.char.startswith(cells[:, -2], ">")
    age = scale * np.char.lstrip(cells[:, -2], ">").astype(float)
    keywords = {
        "error": [scale * float(cell or nan) for cell in cells[:, -1]],
        "lower": np.where(bounded, age, nan),
        "group": cells[:, 2] if name == "simulated_bone" else None,
    }
    return cb.consensus(np.where(bounded, nan, age), labels=cells[:, 0], **keywords | options)


FITS = {
    "shroud": lambda: example("shroud"),
    "bone": lambda: example("simulated_bone"),
    "pairwise with a prior": lambda: example("simulated_bone", method="pairwise", prior=cb.Prior(39000, 1e6)),
    "additive": lambda: example("shroud", dispersion="additive"),
    "no errors": lambda: example("shroud", error=None),
    "sigma given": lambda: example("shroud", sigma=2),
    "tiny": lambda: example("shroud", 1e-50),
    "huge": lambda: example("shroud", 1e50),
    "one result": lambda: cb.consensus([5], [1]),
    "identical": lambda: cb.consensus([5, 5, 5]),
    "every kind of bound": lambda: cb.consensus(
        [1, 2, nan, nan, nan, nan], 1, lower=[nan, nan, 3, nan, 0, nan], upper=[nan, nan, nan, 1, 1, nan]
    ),
    "a result that is needed": lambda: cb.consensus(**TWO_GROUPS),
    "undetermined": lambda: cb.consensus(**TWO_GROUPS).without(2),
    "nothing left": lambda: cb.consensus([1, 2], 1).without([0, 1]),
    "prediction": lambda: cb.predict([32, 58, nan, 120, nan, 1300, 70], BEDS, variance=BEDS),
    "prediction without sigma": lambda: cb.predict([3, nan], [1, 2]),
    "batch": lambda: cb.consensus([[1, 2, 4], [2, 3, 9]], 1),
}


@pytest.mark.parametrize("name", FITS)
def test_snapshot(name):
    """After changing the summary on purpose, run this file as a script and read the difference."""
    pages = dict(page.split("\n", 1) for page in SNAPSHOTS.read_text("utf-8").split("=== ")[1:])
    fit = FITS[name]()
    assert str(fit) == repr(fit) == fit.summary() == pages[name].rstrip()
    assert max(map(len, pages[name].splitlines())) <= 80


def test_the_overview_holds_the_parts_unwrapped():
    fit = FITS["a result that is needed"]()
    overview = fit.overview()
    assert isinstance(overview, cb.Overview)
    assert str(overview) == fit.summary()
    assert overview.title == "Consensus (joint)"
    assert overview.facts[0][0] == "consensus"
    assert overview.notes == ("Deleting result 2 leaves no estimate.",)
    assert overview.table.startswith("Most influential\nlabel")
    assert "\n" not in dict(example("shroud").overview().facts)["verdict"]


def top_line(fit):
    return str(fit).split("Most influential\n")[1].splitlines()[1]


def test_a_result_that_is_only_precise_is_not_called_an_outlier():
    fit = cb.consensus([101, 96, 103, 99, 94, 98], [1, 4, 4, 4, 4, 4])
    assert top_line(fit).endswith("precise")
    assert not any(word in str(fit) for word in ("outlier", "far from"))


def test_a_result_is_far_only_beyond_both_the_scatter_and_its_error():
    value = [100, 100.01, 100.02, 99.99, 101]
    assert top_line(cb.consensus(value, 0.1)).endswith("far from the others")
    assert "far from" not in str(cb.consensus(value, 5))


def test_a_result_is_precise_only_beside_all_the_others():
    fit = cb.consensus([0, 1, -1, 0, 1, -1, 9, 8], [1, 1, 1, 1, 1, 1, 1.2, 9], group=[0] * 6 + [1] * 2)
    assert top_line(fit).startswith("6 ")
    assert "precise" not in str(fit)


def test_the_additive_result_is_given_when_chi_squared_rejects():
    additive = example("shroud", dispersion="additive")
    assert f"additive         {additive.estimate:.1f} ± {additive.std_error:.1f}" in str(example("shroud"))
    assert "additive" not in str(example("shroud", error=60))


@pytest.mark.parametrize(
    "label",
    ["x" * 500, "漢字" * 40, "a漢" * 7, "\x1b[2J\r\n\t\0", "\u202eabc", "a b " * 30, "", None, (1, "a")],
)
@pytest.mark.parametrize("scale", [1, np.pi * 1e-50, np.pi * 1e50])
def test_any_label_stays_text_within_80_columns(label, scale):
    value, error = np.array([1, 1.1, 0.9, 30, nan, nan]), np.array([1, 1, 1, 1, nan, nan])
    lower, upper = np.array([[nan] * 4 + [3, 40], [nan] * 5 + [50]])
    fit = cb.consensus(
        value * scale, error * scale, lower=lower * scale, upper=upper * scale, labels=[label] * 6
    )
    for line in str(fit).split("\n"):
        assert line.isprintable()
        assert sum(1 + (east_asian_width(char) in "WF") for char in line) <= 80


def test_printing_leaves_out_what_is_slow():
    value = np.random.default_rng(0).normal(size=100_000)
    censored = {"lower": np.where(value > 0, 0, nan), "method": "pairwise"}
    value[value > 0] = nan
    assert "slow for so many bounds; read .risk" in str(cb.consensus(value, 1, **censored))
    assert "read .std_error" in str(cb.predict(value, np.ones(100_000), **censored))
    assert "std_error" not in str(cb.predict([value], np.ones(100_000), **censored))


if __name__ == "__main__":
    SNAPSHOTS.write_text("\n".join(f"=== {name}\n{make()}\n" for name, make in FITS.items()), "utf-8")
