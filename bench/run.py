"""Time condbias beside its peers on fresh random inputs, and check that the answers agree.

Prints Markdown tables. The exit status is 1 if an answer differs or a target is missed.
"""

import argparse
import os
import sys

# One thread each. This must come before NumPy is imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")


def main():
    import growth
    import headline
    import limits
    import numpy as np
    import wide
    from harness import HEADER, measure

    import condbias as cb

    suites = {"headline": headline, "wide": wide, "growth": growth, "limits": limits}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=suites, help="run this suite alone")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the rows whose names hold this text")
    parser.add_argument("--seed", type=int, help="fix the inputs")
    options = parser.parse_args()
    rng, passed = np.random.default_rng(options.seed), True
    cb.show_config()
    for name in [options.suite] if options.suite else suites:
        print(f"\n## {name}\n")
        if hasattr(suites[name], "measure"):
            passed &= suites[name].measure(rng, options.only)
            continue
        print(HEADER)
        for case in suites[name].cases(rng):
            if options.only in case.name:
                passed &= measure(case)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
