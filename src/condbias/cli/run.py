"""The steps of one run: read, analyse, write the files, print."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterable, Sequence
from importlib.util import find_spec

from condbias.cli import export, files, terminal
from condbias.cli.analysis import analyse
from condbias.cli.options import Options
from condbias.cli.refusal import Refusal
from condbias.cli.source import Source, read
from condbias.report.content import Analysis, Run, Section

_SOME_FAILED = 1
_MOST_SAMPLES = 10_000
_MOST_SAMPLES_REPORTED = 100
_FAILURES_NAMED = 20
_SETTINGS = ("method", "dispersion", "sigma", "prior", "prior_sigma", "coverage", "screen")
_SUGGESTIONS = {
    "influence": "--influence for every result",
    "calibrate": "--calibrate for which are beyond chance",
    "report": "--report out.html for a page to circulate",
}


def run(options: Options, arguments: Sequence[str]) -> int:
    if options.report is not None and find_spec("matplotlib") is None:
        raise Refusal("--report needs matplotlib; install the plot extra: pip install 'condbias[plot]'")
    source = read(options)
    files.check([path for path in (options.report, options.csv) if path is not None], source)
    outcomes = _analyse_each(source, options)
    analyses = [analysis for analysis, _ in outcomes]
    failed = [analysis for analysis in analyses if analysis.failure]
    if len(failed) == len(analyses):
        raise Refusal(_failures(failed, len(analyses)))

    command = shlex.join(["condbias", *arguments])
    whole = Run(source.name, source.sha256, command, source.facts(), _settings(options), analyses)
    written = _write(whole, source, options)
    if options.json:
        sys.stdout.writelines(export.as_json(whole, source))
    else:
        print(terminal.facts(whole.reading))
        for outcome in outcomes:
            print(f"\n{terminal.findings(*outcome)}")
        if closing := _closing(options, written):
            print(f"\n{terminal.facts(closing)}")
    if failed:
        sys.stdout.flush()
        terminal.complain(_failures(failed, len(analyses)))
    return _SOME_FAILED if failed else 0


def _analyse_each(source: Source, options: Options) -> list[tuple[Analysis, list[Section]]]:
    each = source.table.each
    count = 1 if each is None else len(set(each.tolist()))
    most, what = (_MOST_SAMPLES_REPORTED, "a report") if options.report else (_MOST_SAMPLES, "a run")
    if count > most:
        raise Refusal(
            f"--each gives {count:,} samples, past the limit of {most:,} for {what}; "
            "check its column, or choose some with --select"
        )
    return [analyse(name, table, options) for name, table in source.table.split().items()]


def _failures(failed: Sequence[Analysis], total: int) -> str:
    if len(failed) == total and len({analysis.failure for analysis in failed}) == 1:
        return str(failed[0].failure)
    lines = [f"sample {analysis.name!r}: {analysis.failure}" for analysis in failed[:_FAILURES_NAMED]]
    if len(failed) > _FAILURES_NAMED:
        lines.append(f"and {len(failed) - _FAILURES_NAMED:,} more")
    return "\n  ".join([f"{len(failed):,} of {total:,} samples could not be analysed:", *lines])


def _settings(options: Options) -> dict[str, object]:
    scale = "F14C" if options.radiocarbon else "log" if options.log else "linear"
    names = _SETTINGS + ("replicates", "seed") * options.calibrate
    return {"scale": scale} | {name: own for name in names if (own := getattr(options, name)) is not None}


def _write(whole: Run, source: Source, options: Options) -> list[str]:
    contents: list[tuple[str, Iterable[str]]] = []
    if options.report:
        from condbias.report.page import page

        contents.append((options.report, page(whole)))
    if options.csv:
        contents += export.as_csv(options.csv, whole.analyses)
    paths = [path for path, _ in contents]
    files.check(paths, source)
    files.write(contents)
    return paths


def _closing(options: Options, written: Sequence[str]) -> list[tuple[str, str]]:
    if written:
        return [("wrote", ", ".join(written))]
    suggestions = [text for name, text in _SUGGESTIONS.items() if not getattr(options, name)]
    return [("" if number else "next", text) for number, text in enumerate(suggestions)]
