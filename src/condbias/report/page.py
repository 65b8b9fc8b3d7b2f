"""One self-contained, printable HTML page."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files
from pathlib import PurePath

from condbias import __version__
from condbias._display.text import printable
from condbias.report.content import Analysis, Column, Plot, Run, Section
from condbias.report.figures import data_url

_MOST_ROWS = 200
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def page(run: Run) -> Iterator[str]:
    """The page, piece by piece."""
    name = _text(PurePath(run.source).name)
    yield (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>Consensus report: {name}</title>\n"
        f"<style>\n{files('condbias.report').joinpath('page.css').read_text('utf-8')}</style>\n"
        f"</head>\n<body>\n<h1>Consensus report <small>{name}</small></h1>\n"
    )
    if len(run.analyses) > 1:
        yield from _overview(run.analyses)
    for number, analysis in enumerate(run.analyses, 1):
        yield f'<article id="sample-{number}">\n'
        yield from _analysis(analysis, number)
        yield "</article>\n"
    yield from _provenance(run)
    yield "</body>\n</html>\n"


def _text(text: str) -> str:
    return escape(printable(text))


def _with_whole_flags(text: str) -> str:
    """A browser would break a line after the dashes."""
    return re.sub(r"--[a-z-]+", r"<code>\g<0></code>", _text(text))


def _overview(analyses: Sequence[Analysis]) -> Iterator[str]:
    yield '<table>\n<thead><tr><th>sample<th class="n">results<th>consensus</thead>\n<tbody>\n'
    for number, analysis in enumerate(analyses, 1):
        link = f'<a href="#sample-{number}">{_text(analysis.name or "")}</a>'
        headline = "could not be analysed" if analysis.failure else analysis.facts[0][1]
        yield f'<tr><td>{link}<td class="n">{analysis.count:,}<td>{_text(headline)}\n'
    yield "</tbody>\n</table>\n"


def _analysis(analysis: Analysis, number: int) -> Iterator[str]:
    if analysis.name is not None:
        yield f"<h2>Sample {_text(analysis.name)}</h2>\n"
    if analysis.failure:
        yield f'<p class="failure">This sample could not be analysed. {_text(analysis.failure)}</p>\n'
        return
    facts = list(analysis.facts[1:])
    verdicts = [fact for fact in facts if fact[0] == "verdict"]
    yield f'<div class="headline"><p>{_text(analysis.title)}</p>'
    yield f"<p><strong>{_text(analysis.facts[0][1])}</strong></p>"
    yield "".join(f"<p>{_text(verdict)}</p>" for _, verdict in verdicts) + "</div>\n"
    yield _facts(fact for fact in facts if fact not in verdicts)
    yield from _plots(analysis.plots, analysis.count)
    sections = {f"{section.name}-{number}": section for section in analysis.sections}
    links = (f'<a href="#{anchor}">{_text(section.title)}</a>' for anchor, section in sections.items())
    yield f"<nav>{' '.join(links)}</nav>\n"
    for anchor, section in sections.items():
        yield from _section(section, anchor, analysis.count)


def _facts(facts: Iterable[tuple[str, str]]) -> str:
    rows = "".join(f"<dt>{_text(name)}<dd>{_with_whole_flags(text)}\n" for name, text in facts)
    return f"<dl>\n{rows}</dl>\n"


def _plots(plots: Iterable[Plot], results: int) -> Iterator[str]:
    for plot in plots:
        caption, image = _text(plot.caption), data_url(plot, results)
        yield f'<figure><img alt="{caption}" src="{image}"><figcaption>{caption}</figcaption></figure>\n'


def _section(section: Section, anchor: str, results: int) -> Iterator[str]:
    yield f'<section id="{anchor}">\n<h3>{_text(section.title)}</h3>\n<p>{_text(section.text)}</p>\n'
    yield from _plots(section.plots, results)
    if columns := section.display(_MOST_ROWS):
        yield _table(columns)
    if len(section) > _MOST_ROWS:
        yield f"<p>These are the first {_MOST_ROWS} of {len(section):,} rows. --csv writes them all.</p>\n"
    yield "</section>\n"


def _table(columns: Sequence[Column]) -> str:
    def row(tag: str, cells: Iterable[str]) -> str:
        starts = (f'<{tag} class="n">' if column.numeric else f"<{tag}>" for column in columns)
        return "<tr>" + "".join(start + _text(cell) for start, cell in zip(starts, cells, strict=True)) + "\n"

    head = row("th", (column.heading for column in columns))
    body = "".join(row("td", cells) for cells in zip(*(column.cells for column in columns), strict=True))
    return f"<table>\n<thead>{head}</thead>\n<tbody>\n{body}</tbody>\n</table>\n"


def _provenance(run: Run) -> Iterator[str]:
    settings = ", ".join(f"{name} {setting}" for name, setting in run.settings.items())
    yield "<footer>\n<h2>To reproduce this report</h2>\n"
    yield f"<pre>{_with_whole_flags(run.command)}</pre>\n"
    yield _facts(
        [
            *run.reading,
            ("SHA-256", run.sha256),
            ("settings", settings),
            ("version", f"condbias {__version__}"),
        ]
    )
    yield "</footer>\n"
