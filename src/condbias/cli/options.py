"""The flags."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable, Sequence
from typing import NoReturn

from condbias import __version__
from condbias.cli.refusal import Refusal

Options = argparse.Namespace

_DESCRIPTION = """\
Fit the consensus of a table of results, and show how far each result moves it.
A cell may hold a value (350), a value and its error (350±30) or a limit
(>41000, <0.5)."""

_EXAMPLES = """\
examples:
  condbias results.csv
  condbias results.xlsx --value age --error sd --each sample --report out.html
  condbias bone.csv --radiocarbon --group technique --lab lab --calibrate
  condbias silver.csv --value Ag --log --select round=2 --omit L07
  condbias results.csv --scores --compare --csv tables.csv

exit status: 0 success, 1 some samples of --each failed, 2 bad input"""

# Each flag on the left means nothing without one of those on its right.
_NEEDS = {
    "rerank": ["path"],
    "direction": ["worst"],
    "replicates": ["calibrate"],
    "screen": ["compare", "report"],
    "bias_mean": ["conditional_bias"],
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refusal(f"{message}; see condbias --help")


def _checked(convert: Callable[[str], float], least: float, wanted: str) -> Callable[[str], float]:
    def check(text: str) -> float:
        try:
            if least < (number := convert(text)) < math.inf:
                return number
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")

    return check


_number = _checked(float, -math.inf, "a number")
_positive = _checked(float, 0, "a positive number")
_count = _checked(int, 0, "a whole number from 1")
_seed = _checked(int, -1, "a whole number from 0")


def _selection(text: str) -> tuple[str, str]:
    column, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not COL=VALUE, such as sample=F")
    return column, value


def parse(arguments: Sequence[str]) -> Options:
    parser = _Parser(
        prog="condbias",
        usage="condbias FILE [options]",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, 2, 26, 79),
        allow_abbrev=False,
    )
    parser.add_argument("file", metavar="FILE", help="CSV, TSV, xlsx, xls or ods; - for standard input")
    parser.add_argument("--version", action="version", version=f"condbias {__version__}")
    _columns(parser.add_argument_group("columns, by header or as '#3'").add_argument)
    _reading(parser.add_argument_group("reading").add_argument)
    _model(parser.add_argument_group("model").add_argument)
    _analyses(parser.add_argument_group("analyses").add_argument)
    _outputs(parser.add_argument_group("output").add_argument)
    options = parser.parse_args(arguments)
    _check_together(options)
    return options


def _check_together(options: Options) -> None:
    for name, partners in _NEEDS.items():
        given = getattr(options, name)
        if given is not None and not any(getattr(options, partner) for partner in partners):
            raise Refusal(f"{flag(name)} needs {' or '.join(map(flag, partners))}")
    if options.radiocarbon and options.log:
        raise Refusal("--radiocarbon and --log are different scales; choose one")
    if (options.radiocarbon or options.log) and (options.robust or options.conditional_bias):
        raise Refusal("--robust and --conditional-bias are not defined with --radiocarbon or --log")
    if options.prior and options.prior[1] <= 0:
        raise Refusal("the SD of --prior must be positive")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _columns(add: Callable[..., object]) -> None:
    add("--value", metavar="COL", help="the results (default: found from the header)")
    add("--error", metavar="COL", help="their standard deviations, or 'none' (default: found)")
    add("--lower", metavar="COL", help="lower limits, for rows with no value")
    add("--upper", metavar="COL", help="upper limits, for rows with no value")
    add("--label", metavar="COL", help="the name of each result (default: found)")
    add("--group", metavar="COL", help="groups, such as techniques, that predict their limits")
    add("--lab", metavar="COL", help="laboratories: show what deleting each one does")
    add("--each", metavar="COL", help="samples: run one analysis for each")


def _reading(add: Callable[..., object]) -> None:
    add("--sheet", help="a workbook's sheet, by name or number")
    add(
        "--select", metavar="COL=VALUE", type=_selection, action="append", help="keep these rows (repeatable)"
    )
    add("--omit", metavar="LABEL", action="append", help="leave out a label, or 'line 7' (repeatable)")
    add("--coverage", metavar="K", help="divide expanded uncertainties by K, or by that column")
    add("--decimal", metavar="MARK", help="point or comma, where the numbers do not show it")
    add("--encoding", metavar="NAME", help="for text not in UTF-8, UTF-16 or Windows-1252")


def _model(add: Callable[..., object]) -> None:
    add("--radiocarbon", action="store_true", help="fit ages as F14C, and report in years")
    add("--log", action="store_true", help="fit positive quantities as logarithms")
    add(
        "--method",
        choices=["joint", "pairwise"],
        default="joint",
        metavar="M",
        help="joint (default) applies all limits at once; pairwise is the computation of the 2012 paper",
    )
    add(
        "--dispersion",
        choices=["multiplicative", "additive"],
        default="multiplicative",
        metavar="D",
        help="extra scatter is multiplicative (default) or additive",
    )
    add("--sigma", metavar="S", type=_positive, help="the factor on the errors, if it is known")
    add("--prior", nargs=2, metavar=("MEAN", "SD"), type=_number, help="a prior on each group's mean")
    add("--prior-sigma", nargs=2, metavar=("S", "DOF"), type=_positive, help="a prior on that factor")


def _analyses(add: Callable[..., object]) -> None:
    add("--influence", action="store_true", help="what deleting each result does")
    add("--predictions", action="store_true", help="the predicted value of each limit")
    add("--scores", action="store_true", help="zeta scores of results and laboratories")
    add("--compare", action="store_true", help="the usual estimates side by side")
    add("--screen", nargs=2, metavar=("K", "Z"), type=_positive, help="limits of its screen (default: 3 2)")
    add("--describe", action="store_true", help="mean, quartiles and range of each group")
    add("--calibrate", action="store_true", help="which influences are beyond chance")
    add("--replicates", metavar="N", type=_count, help="its simulations (default: 9999)")
    add("--seed", metavar="N", type=_seed, default=0, help="their seed (default: 0)")
    add("--path", metavar="STEPS", type=_count, help="delete the most influential results in turn")
    add("--rerank", action="store_true", default=None, help="rank them again after each step")
    add("--worst", metavar="K", type=_count, help="the K results that together move it furthest")
    add("--direction", choices=["up", "down"], help="move it only that way")
    add("--past", metavar="VALUE", type=_number, help="the fewest deletions that move it past VALUE")
    add("--forward", action="store_true", help="a forward search for outliers that mask each other")
    add("--robust", action="store_true", help="the robust estimate from the conditional biases")
    add("--conditional-bias", metavar="LABEL", action="append", help="that of these results (repeatable)")
    add("--bias-mean", metavar="MEAN", type=_number, help="the prior mean for its Bayesian form")


def _outputs(add: Callable[..., object]) -> None:
    add("--json", action="store_true", help="print JSON instead of text")
    add("--csv", metavar="OUT.csv", help="write the influence table there, and others beside it")
    add("--report", metavar="OUT.html", help="write a printable report (needs the plot extra)")
