"""The HTML report, as written and as Chromium shows it."""

import base64
import hashlib
import html
import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

import condbias as cb
from condbias.cli import main

pytest.importorskip("matplotlib")

LABEL = "<img src=x onerror=alert(1)>$\\frac$&amp;"
TABLE = f"""sample,id,lab,age,error
</h2><b>F,{LABEL},A,100,10
</h2><b>F,b,A,120,10
</h2><b>F,c,</td>B,140,10
</h2><b>F,d,C,>110,
G,e,A,>5,
"""
# Loads the report in a frame, since the report itself forbids scripts.
PROBE = """<iframe src="report.html" width="820" onload="
const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
document.querySelector('pre').textContent = JSON.stringify({
  drawn: all('img').map(image => image.naturalWidth > 0),
  cells: all('td').map(cell => cell.textContent),
  headings: all('h2').map(heading => heading.textContent),
  injected: all('b, script, [onerror]').length,
  lost: all('a').filter(link => !page.querySelector(link.hash)).length,
  overflow: page.documentElement.scrollWidth > page.documentElement.clientWidth})"></iframe><pre></pre>"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "in.csv").write_text(TABLE, newline="")
    assert main([str(folder / "in.csv"), "--each", "sample", "--report", str(folder / "report.html")]) == 1
    return folder / "report.html"


def drawings(page):
    return [base64.b64decode(data) for data in re.findall(r'src="data:image/svg\+xml;base64,(.*?)"', page)]


def test_the_page_has_every_part(report):
    page = report.read_text("utf-8")
    assert re.findall("<h3>(.*?)</h3>", page) == [
        "Predictions for the bounded results",
        "Influence of each result",
        "Influence of each laboratory",
        "Scores of each result",
        "Scores of each laboratory",
        "Estimates side by side",
        "Left out of the screened mean",
    ]
    assert re.search(r'class="headline">.*95% interval.*quoted errors', page)
    assert "could not be analysed. There is no exact result" in page
    for part in hashlib.sha256(TABLE.encode()).hexdigest(), f"condbias {cb.__version__}", "method joint":
        assert part in page


def test_the_page_stands_alone_and_labels_stay_text(report):
    page = report.read_text("utf-8")
    assert LABEL not in page
    assert html.escape(LABEL) in page
    assert set(re.findall(r'(?:src|href)="(#|data:|.)', page)) == {"#", "data:"}
    assert len(drawings(page)) == 5
    for drawing in drawings(page):
        assert not [node for node in ElementTree.fromstring(drawing).iter() if node.tag.endswith("img")]


def test_plots_of_many_results_show_no_array_positions(tmp_path):
    (tmp_path / "in.csv").write_text("age,error\n" + "".join(f"{row % 7},2\n" for row in range(120)))
    assert main([str(tmp_path / "in.csv"), "--report", str(tmp_path / "out.html")]) == 0
    plots = b"".join(drawings((tmp_path / "out.html").read_text("utf-8")))
    assert b"in file order" in plots
    assert b"(position)" not in plots


def test_a_failed_run_leaves_the_earlier_report(tmp_path, monkeypatch, capsys):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("condbias.report.page.data_url", full_disk)
    Path("out.html").write_text("earlier")
    for table, cause in ("age,error\nModern,1\n", "Modern"), ("age,error\n1,1\n2,1\n", "No space left"):
        Path("in.csv").write_text(table)
        assert main(["in.csv", "--report", "out.html"]) == 2
        assert cause in capsys.readouterr().err
        assert Path("out.html").read_text() == "earlier"
        assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "out.html"]


@pytest.fixture
def chromium(tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    # Chromium's sandbox cannot start as root, as in most containers.
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command += [f"--user-data-dir={tmp_path}", "--allow-file-access-from-files"]
    return lambda *more: (
        subprocess.run([*command, *more], capture_output=True, check=True, timeout=100).stdout
    )


def test_chromium_shows_the_page(report, chromium):
    probe = report.with_name("probe.html")
    probe.write_text(PROBE)
    dom = chromium("--dump-dom", probe.as_uri()).decode()
    seen = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1]))
    assert seen["drawn"] == [True] * 5
    assert {LABEL, "</td>B", ">110"} <= set(seen["cells"])
    assert seen["headings"] == ["Sample </h2><b>F", "Sample G", "To reproduce this report"]
    assert (seen["injected"], seen["lost"], seen["overflow"]) == (0, 0, False)


def test_chromium_prints_the_page(report, chromium):
    printed = report.with_suffix(".pdf")
    chromium(f"--print-to-pdf={printed}", report.as_uri())
    assert 2 <= len(re.findall(rb"/Type /Page\b", printed.read_bytes())) <= 6
