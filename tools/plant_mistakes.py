"""Checks that the tests can fail: plants one mistake at a time in a kernel, and runs them.

Run it from the checkout, in an editable install, which rebuilds the changed kernel when it is imported.
"""

import os
import subprocess
import sys
from pathlib import Path

KERNELS = Path(__file__).parents[1] / "src" / "condbias" / "_kernels"
FITS = ["test_worked_example.py", "test_large_tables.py", "test_real_data.py", "test_edge_cases.py"]
SHORTCUTS = ["test_patterns.py", "test_plain_means.py"]
CONSENSUS, PREDICT = [*FITS, "test_consensus_oracle.py"], [*FITS, "test_predict_oracle.py"]

# The mistake, the file, the right text, the wrong text, and the tests that should notice.
MISTAKES = [
    ("a coarse trapezoid rule", "quadrature.pyx", "SPACING 0.88", "SPACING 1.4", CONSENSUS),
    (
        "wrong mixture weights",
        "quadrature.pyx",
        "2.0 / 3.0 if component",
        "1.0 / 2.0 if component",
        CONSENSUS,
    ),
    (
        "no floor on deletions",
        "joint_changes.pyx",
        "if changes.sigma[c] < floor else",
        "if False else",
        CONSENSUS,
    ),
    ("a grid trusted past its reach", "joint_changes.pyx", "edited.uncovered[i] <= 0.0 and", "", CONSENSUS),
    ("an emptied group keeps its column", "downdates.pyx", "changes.dof[c] += 1.0", "pass", CONSENSUS),
    (
        "a cancelled RSS is kept",
        "downdates.pyx",
        "least = CANCELLED * model.rss",
        "least = -1e300",
        CONSENSUS,
    ),
    (
        "pairs counted once",
        "pairwise.pyx",
        "2.0 * one.weight * other.weight",
        "one.weight * other.weight",
        CONSENSUS,
    ),
    ("the lower median", "selection.pxd", "if count % 2 or lower.surplus:", "if True:", CONSENSUS),
    (
        "a deletion keeps its freedom",
        "pooled_deletions.pyx",
        "dof_of(pool.model, count - 1.0)\n",
        "dof_of(pool.model, count)\n",
        CONSENSUS,
    ),
    (
        "the first peak in sigma",
        "joint.pyx",
        "0.0 if span < 1.6 or",
        "0.0 if True or",
        [*CONSENSUS, "test_missing_errors.py"],
    ),
    (
        "leverage left out of the risk",
        "regression_deletions.pyx",
        "tile.weight[j] * tile.weight[j] / left",
        "tile.weight[j] * tile.weight[j]",
        PREDICT,
    ),
    (
        "bounds not moved by a deletion",
        "regression_sets.pyx",
        "].upper -= shift",
        "].upper -= 0.0",
        PREDICT,
    ),
    (
        "a site's mean left out of the score",
        "propagation.pyx",
        "t.stretch[i] + cavity.centre * pull",
        "t.stretch[i]",
        PREDICT,
    ),
    (
        "a pair's covariance has the wrong sign",
        "cluster.pyx",
        "- 2.0 * rho * covariance",
        "+ 2.0 * rho * covariance",
        PREDICT,
    ),
    ("a series used past its reach", "hazards.pxd", "<= SERIES_REACH", "<= 3.0 * SERIES_REACH", SHORTCUTS),
    ("a pattern outlives its errors", "pattern.pyx", "error == pattern.error and", "", SHORTCUTS),
    (
        "blocks merged without their gap",
        "sums.pxd",
        " + gap * gap * (heavy.information * share)",
        "",
        SHORTCUTS,
    ),
    (
        "a dominant set is downdated",
        "pooled_sets.pyx",
        "(own.weight > (1.0 - CANCELLED) * whole.information) |",
        "",
        SHORTCUTS,
    ),
]


def is_noticed(tests):
    subprocess.run([sys.executable, "-c", "import condbias"], check=True)
    command = [sys.executable, "-m", "pytest", "-x", "-q", *(f"tests/{name}" for name in tests)]
    environment = os.environ | {"CONDBIAS_NO_SHRINK": "1"}
    return subprocess.run(command, capture_output=True, env=environment).returncode == 1


def main():
    survivors = 0
    for mistake, name, right, wrong, tests in MISTAKES:
        if sys.argv[1:] and mistake not in sys.argv[1:]:
            continue
        path = KERNELS / name
        source = path.read_text()
        if source.count(right) != 1:
            sys.exit(f"{name} no longer holds {right!r} just once.")
        try:
            path.write_text(source.replace(right, wrong))
            noticed = is_noticed(tests)
        finally:
            path.write_text(source)
        print(f"{'noticed ' if noticed else 'SURVIVED'}  {mistake}", flush=True)
        survivors += not noticed
    return min(survivors, 1)


if __name__ == "__main__":
    sys.exit(main())
