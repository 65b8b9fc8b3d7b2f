"""The command line, run in process."""

import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import condbias as cb
from condbias.cli import main
from condbias.cli.wording import with_flags

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
SHROUD, BONE = EXAMPLES / "shroud.csv", EXAMPLES / "simulated_bone.csv"
BACKGROUND = "id,lab,age,sd\na,A,55000,9000\nb,A,>50000,\nc,B,60000,12000\nd,C,58000,11000\ne,D,>56000,\n"
SAMPLES = "sample,age,error\nF,10,1\nF,12,1\nG,>5,\nH,20,2\nH,24,2\n"
ANALYSES = "--influence --lab lab --predictions --scores --compare --screen 3 2 --describe --forward "
ANALYSES += "--calibrate --replicates 19 --seed 1 --path 2 --rerank --worst 2 --direction up"
PYTHON = re.compile(
    r'`|\w\(|\w=["\)]|\b(nan|inf|None|[Rr]ow \d+|units?(?<!own units)|Next)\b|[a-zA-Z]_[a-zA-Z]'
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    """Runs the command on a path, or on the text of a table. Returns the status and both streams."""

    def run(table, flags="", *more):
        if isinstance(table, str):
            Path("in.csv").write_text(table, "utf-8")
            table = "in.csv"
        status = main([str(table), *flags.split(), *more])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def analyses(run):
    def analyses(table, flags="", status=0):
        found, out, _ = run(table, f"{flags} --json")
        assert found == status
        return json.loads(out, parse_constant=pytest.fail)["analyses"]

    return analyses


def test_the_summary_of_the_shroud(run):
    status, out, err = run(SHROUD, "--lab lab")
    assert (status, err) == (0, "")
    text = " ".join(out.split())
    for part in (
        "value 'age', error 'error', lab 'lab', label 'run'",
        "consensus 672.2 ± 17.3 (standard error), 95% interval 634.1 to 710.3",
        "χ² = 20.697 on 11 degrees of freedom",
        "verdict The results scatter more than their quoted errors allow",
        "(--dispersion additive)",
        "A1 591 ± 30 -17.5 689.7",
        "Arizona -31.3 703.5",
    ):
        assert part in text


@pytest.mark.parametrize(
    ("flags", "consensus", "options"),
    [
        ("", cb.consensus, {}),
        ("--method pairwise", cb.consensus, {"method": "pairwise"}),
        ("--dispersion additive", cb.consensus, {"dispersion": "additive"}),
        ("--sigma 2", cb.consensus, {"sigma": 2}),
        (
            "--prior 39000 50 --prior-sigma 2 5",
            cb.consensus,
            {"prior": cb.Prior(39000, 2500, sigma=2, dof=5)},
        ),
        ("--radiocarbon", cb.radiocarbon.consensus, {}),
        ("--log", cb.logarithmic.consensus, {}),
    ],
)
def test_json_holds_the_librarys_figures_in_file_order(analyses, flags, consensus, options):
    table = cb.read_table(BONE, group="technique")
    fit = consensus(table.value, table.error, lower=table.lower, group=table.group, **options)
    [found] = analyses(BONE, f"--group technique --lab lab {flags}")
    assert (found["name"], found["n"]) == (None, 57)
    for name in ("estimate", "std_error", "risk", "sigma"):
        assert found[name] == pytest.approx(getattr(fit, name), rel=1e-12)
    assert [row["label"] for row in found["influence"]] == table.labels.tolist()
    for key, influence in ("influence", fit.influence()), ("lab_influence", fit.influence(by=table.lab)):
        assert [row["bias"] for row in found[key]] == pytest.approx(influence.bias, rel=1e-9)


@pytest.mark.parametrize(
    ("table", "flags"),
    [
        (SHROUD, f"{ANALYSES} --past 680 --robust --conditional-bias A1 --bias-mean 600"),
        (BONE, f"{ANALYSES} --group technique --past 39300"),
        (BONE, f"{ANALYSES} --radiocarbon"),
        (BONE, f"{ANALYSES} --log --method pairwise"),
        (BACKGROUND, f"{ANALYSES} --radiocarbon"),
        (BACKGROUND, "--radiocarbon"),
        (
            f"id,age,error\n{'long ' * 40},55000.123456,9000.5\nb,60000,12\nc,52000,4\n",
            "--influence --scores",
        ),
        ("age,error\n5,1\n", ""),
        ("age,error\n5,1\n>3,\n", "--influence"),
    ],
    ids=range(9),
)
def test_every_analysis_fits_80_columns_and_speaks_no_python(run, analyses, table, flags):
    status, out, err = run(table, flags)
    assert (status, err) == (0, "")
    assert max(map(len, out.splitlines())) <= 80
    assert not PYTHON.findall(out.partition("\n")[2].partition("columns")[2])
    assert len(analyses(table, f"{flags} --csv out.csv")) == 1


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        ("age,error\n\n1,1\n1e200,1\n", "", "line 4 ('line 4'): the value 1e+200"),
        ("id,age,error\na,1,1\nb,-5,1\n", "--log", "line 3 ('b'): the value -5 is not positive"),
        ("t,age,error\nX,5,1\nX,6,1\nY,>4,\n", "--group t", "(from line 4)"),
        ("age\n5\n", "", "Pass --error or --sigma."),
        ("age\n5\n6\n", "--radiocarbon --sigma 1", "Without --error, --sigma or --prior-sigma"),
        ("age,error\n>5,\n", "", "There is no exact result"),
        ("age,U\n5,1\n6,1\n", "", "give --coverage their"),
        ("age,error\n5,0\nModern,1\n", "", "line 3, column 'age': 'Modern'"),
        ("value\n0.1\n90\n0.2\n" + "<0.1\n" * 20, "", "with --log."),
        (SHROUD, "--path 99", "--path: There are only 12 exact results"),
        (SHROUD, "--worst 99", "--worst: There are only 12 results to delete. Choose a smaller number."),
        (SHROUD, "--past=-1e300", "--past: The value must be"),
        (SHROUD, "--past 5 --radiocarbon", "--past: No deletion moves the estimate that far."),
        (SHROUD, "--sigma 1e300", "--sigma is 1e+300"),
        (SHROUD, "--sigma 1 --prior-sigma 1 4", "--sigma and --prior-sigma cannot be combined"),
        (SHROUD, "--sigma 1 --dispersion additive", "--dispersion additive is not defined for --sigma"),
        (SHROUD, "--prior 1 1 --log", "Leave out --prior."),
        (SHROUD, "--prior 1 1 --forward", "not defined with --prior"),
        (SHROUD, "--calibrate --replicates 999999999999", "Lower --replicates"),
        (SHROUD, "--conditional-bias X", "No result is labelled 'X'"),
        (BONE, "--robust", "--robust: It is not defined for a fit with bounds. Use --influence"),
        (SHROUD, "--rerank", "--rerank needs --path"),
        (SHROUD, "--log --radiocarbon", "choose one"),
        (SHROUD, "--path 0", "is not a whole number from 1"),
        (SHROUD, "--csv absent/out.csv", "there is no such folder"),
        (Path("absent.csv"), "", "cannot read 'absent.csv'"),
    ],
    ids=range(26),
)
def test_a_refusal_names_flags_and_lines(run, table, flags, message):
    status, out, err = run(table, flags)
    assert (status, out) == (2, "")
    assert message in err
    assert not PYTHON.findall(err.replace("units of F14C", "").replace("change the units", ""))


def test_quoted_text_is_not_reworded():
    quoted = """'influence() for all units', "it's `sigma`\""""
    assert with_flags(f"Pass `sigma`: {quoted}.") == f"Pass --sigma: {quoted}."


def test_what_is_too_slow_to_summarise_points_to_flags(run, monkeypatch):
    monkeypatch.setattr("condbias._results.summary._PATIENCE", -1)
    text = " ".join(run(BONE)[1].split())
    assert "--json computes it" in text
    assert "The most influential results are not shown" in text
    assert "--influence for every result" in text


def test_a_result_that_cannot_be_deleted_is_named(run):
    assert "Deleting result 'a' leaves no estimate." in run("id,age,error\na,5,1\nb,>3,\n")[1]


def test_background_gives_a_minimum_age_and_biases_in_f14c(run, analyses):
    [found] = analyses(BACKGROUND, "--radiocarbon")
    assert (found["estimate"], found["at_background"]) == (None, True)
    out = run(BACKGROUND, "--radiocarbon --influence")[1]
    assert f"older than {int(found['minimum_age'])}" in out
    ranked = sorted(found["influence"], key=lambda row: -abs(row["f14c_bias"]))
    assert re.findall(r"(?m)^([a-e]) +\d", out) == [row["label"] for row in ranked]


def test_one_failed_sample_does_not_stop_the_rest(run, analyses):
    status, out, err = run(SAMPLES, "--each sample")
    assert status == 1
    assert re.findall(r"(?m)^Sample (.)", out) == ["F", "G", "H"]
    assert "sample 'G': There is no exact result" in err
    found = analyses(SAMPLES, "--each sample", status=1)
    assert [(own["name"], own["estimate"]) for own in found] == [("F", 11), ("G", None), ("H", 22)]


def test_rows_left_out_are_counted(run):
    table = "id,round,age,U\na,1,10,2\nb,1,,\nc,1,12,2\nd,2,x,2\ne,1,99,2\n"
    out = run(table, "--select round=1 --omit e --coverage 2")[1]
    assert "1 row with no result (line 3)" in out
    assert "2 rows, by --select or --omit" in out
    assert "11.00 ± 1.00" in out


@pytest.mark.parametrize("slip", ["ZURICH", "Zurich.", ""])
def test_a_slip_in_a_column_of_laboratories_founds_no_laboratory(run, slip):
    table = SHROUD.read_text().replace("Z1,Zurich", f"Z1,{slip}")
    status, out, _ = run(table, "--scores")
    assert status == 0
    assert "column 'lab' is not used" in out
    assert "each laboratory" not in out
    assert "line 9, column 'lab'" in run(table, "--lab lab")[2]


def test_standard_input(analyses, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(SHROUD.open("rb")))
    with sys.stdin:
        assert analyses(Path("-")) == analyses(SHROUD)


def test_csv_keeps_labels_as_text_and_numbers_as_numbers(run):
    table = 'id,age,error\n=1+1,-3,1\n@A1,2,1\n"x;-2",7,1\n'
    assert run(table, "--csv out.csv --scores")[0] == 0
    for name in "out.csv", "out-scores.csv":
        rows = list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))
        assert [row["label"] for row in rows] == ["'=1+1", "'@A1", "x;'-2"]
        assert [float(row["value"]) for row in rows] == [-3, 2, 7]


def test_labels_cannot_act_on_the_terminal(run):
    table = "s,id,age,error\n\x1b[2Jx,\x1b[31ma,1,1\n\x1b[2Jx,b,5,1\n\x1b]0;y,c,>1,\n"
    for flags in "--each s", "--each s --influence --scores --forward --calibrate --replicates 19":
        _, out, err = run(table, flags)
        assert "\\x1b[31ma" in out
        assert "\x1b" not in out + err


@pytest.mark.parametrize(
    "flags", ["--csv ./in.csv", "--report in.csv", "--csv link.csv", "--csv same --report same"]
)
def test_no_output_overwrites_the_input_or_another(run, flags):
    Path("in.csv").touch()
    Path("link.csv").hardlink_to("in.csv")
    assert run(SAMPLES, flags)[0] == 2
    assert Path("in.csv").read_text() == SAMPLES
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "link.csv"]


def test_a_table_written_beside_the_first_spares_the_input(run):
    source = Path("out-scores.csv")
    source.write_text(SAMPLES)
    assert run(source, "--scores --csv out.csv")[0] == 2
    assert source.read_text() == SAMPLES


def test_help_has_examples_and_the_manual_has_every_flag(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--help"])
    out = capsys.readouterr().out
    assert "examples:" in out
    assert max(map(len, out.splitlines())) <= 80
    manual = (EXAMPLES.parent / "docs" / "cli.md").read_text("utf-8")
    assert set(re.findall(r"--[a-z-]+", out)) <= set(re.findall(r"--[a-z-]+", manual))


def test_a_plain_install_in_an_ascii_terminal_runs_all_but_the_report():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['matplotlib', 'pandas', 'joblib']));"
        "sys.stdout.reconfigure(encoding='ascii'); from condbias.cli import main;"
        "print(main(sys.argv[1:]), main([sys.argv[1], '--report', 'out.html']))"
    )
    command = [sys.executable, "-c", script, BONE, *ANALYSES.split(), "--csv", "out.csv"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert done.stdout.endswith("0 2\n")
    assert "+/-" in done.stdout
    assert max(map(len, done.stdout.splitlines()[1:])) <= 80
    assert "condbias[plot]" in done.stderr


def test_viri(analyses, shared):
    found = analyses(shared / "data" / "viri.csv", "--value s_mean --error s_sd --each sample")
    table = cb.read_table(shared / "data" / "viri.csv", value="s_mean", error="s_sd", each="sample")
    means = {name: np.average(own.value, weights=own.error**-2) for name, own in table.split().items()}
    assert {own["name"]: own["estimate"] for own in found} == pytest.approx(means, rel=1e-12)


def test_silver_needs_logarithms(run, analyses, shared):
    silver = shared / "data" / "silver_interlab.csv"
    status, _, err = run(silver, "--value Ag.orig")
    assert status == 2
    assert re.search(r"-66\.7.*--log", err)
    assert analyses(silver, "--value Ag.orig --log")[0]["estimate"] == pytest.approx(0.339, abs=5e-4)
