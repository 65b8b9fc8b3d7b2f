"""Text files as people save and type them."""

import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from condbias._display.text import printable
from condbias.table import TableError, read_table, source

ROOT = Path(__file__).parents[1]
NAN = np.nan
CLEAN = "lab,age,error\nZürich,38200,450\nB,>41000,\nC,950.5,1200\n"


def read(text, **options):
    return read_table(io.BytesIO(text if isinstance(text, bytes) else text.encode()), **options)


def refusal(text, **options):
    with pytest.raises(TableError) as caught:
        read(text, **options)
    return str(caught.value)


SAVED = {
    **{name: CLEAN.encode(name) for name in ["utf-8", "utf-8-sig", "cp1252", "utf-16"]},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "decomposed accent": CLEAN.replace("ü", "u\u0308"),
    "nul padding": CLEAN.replace("B,", "B\0,"),
    "title": "Results, by laboratory\nDate,2018-10-14\n,,\n\n" + CLEAN + ",,\n \n",
    "sep line": "sep=,\n" + CLEAN,
    "fence": f"```csv\n{CLEAN}```\n",
    "units": CLEAN.replace("error\n", "error\n,(yr BP),1σ\n"),
    "header twice": CLEAN.replace("B,", "lab,age,error\nB,"),
    "trailing commas": CLEAN.replace("\n", ",\n").replace("error,", "error"),
    "short row": CLEAN.replace("41000,", "41000"),
    "unused columns": " LAB ,Age ,ERROR,,x,x\nZürich,38200,450,a,1,2\nB,>41000,,,,\nC,950.5,1200,,,\n",
    "thousands commas": 'lab,age,error\nZürich,"38,200",450\nB,">41,000",\nC,950.5,"1,200"\n',
    "thousands spaces": "lab,age,error\nZürich,38 200,450\nB,> 41\u00a0000,\nC,950.5,1\u202f200\n",
    "thousands points": "lab;age;error\nZürich;38.200;450\nB;≥41.000;\nC;950,5;1.200\n",
    "one cell": "lab,age\nZürich,38200±450\nB,>41000\nC,950.5 +/- 1200\n".encode("cp1252"),
    "signed errors": "lab,14C age (BP),±\nZürich,38200,±450\nB,>=41000,-\nC,９５０.５,1.2e3\n",
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_clean_result(name):
    table = read(SAVED[name])
    assert table.labels.tolist() == table.lab.tolist() == ["Zürich", "B", "C"]
    assert_array_equal(table.value, [38200, NAN, 950.5])
    assert_array_equal(table.error, [450, NAN, 1200])
    assert_array_equal(table.lower, [NAN, 41000, NAN])
    assert np.isnan(table.upper).all()
    assert table.skipped == 0


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_short_files_of_symbols_are_decoded(encoding):
    assert read("age\t±\r\n1\t2\r\n".encode(encoding)).headers == {"value": "age", "error": "±"}
    assert read("value (µg/kg)\n1±2\n2±3\n".encode(encoding)).headers == {"value": "value (µg/kg)"}


def test_other_encodings_are_named():
    assert read("lab,age\nМГУ,5\n".encode("cp1251"), encoding="cp1251").labels.tolist() == ["МГУ"]
    assert "--encoding" in refusal(CLEAN.encode("utf-16-le"))
    assert "--encoding" in refusal(CLEAN, encoding="no such")


@pytest.mark.parametrize(
    "value", ["age", "CRA", "BP", "Date", "14C age", "c14_age", "Value", "result", "Age (yr BP)", "C14Age"]
)
@pytest.mark.parametrize(
    "error", ["error", "SD", "±", "1s error", "c14_sig", "uncertainty", "u", "+/-", "Std. Dev.", "1σ"]
)
def test_usual_headers(value, error):
    table = read(f"Lab ID,{value},{error}\nA,350,30\n")
    assert table.headers == {"value": value, "error": error, "lab": "Lab ID", "label": "Lab ID"}
    assert table.group is None


@pytest.mark.parametrize(
    "header", ["U", "2s", "2σ", "error (2 sigma)", "U (k=2)", "expanded uncertainty", "± 95%"]
)
def test_expanded_uncertainty_needs_its_factor(header):
    text = f"value,{header}\n10,3\n"
    assert "--coverage" in refusal(text)
    assert "--coverage" in refusal(text, error=header)
    assert read(text, error=header, coverage=2).error.tolist() == [1.5]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ('age,error\n"41,000",500\n41 000,600\n', {}, [41000, 41000]),
        ('age\n"41,000"\n', {}, [41000]),
        ("age\n41,000\n", {}, [41000]),
        ('value,error\n"41,000",500\n', {}, [41000]),
        ('value,u\n"2,893","0,02"\n', {}, [2.893]),
        ("value\n2,5\n2,893\n", {}, [2.5, 2.893]),
        ("value\n2.893\n2.936\n", {}, [2.893, 2.936]),
        ("value;u\n1.234;0.5\n", {}, [1.234]),
        ("value;u\n1.234;50\n", {"decimal": "comma"}, [1234]),
        ("value;u\n1.234;50\n", {"decimal": "."}, [1.234]),
        ("value\n−5\n1'234.5\n", {}, [-5, 1234.5]),
        ("date,result\n2020-01-02,5\n", {}, [5]),
        ("age,age\n1,2\n", {"value": "#2"}, [2]),
        ("lab,age\nSD,1\nB,2\nC,3\n", {}, [1, 2, 3]),
        ("lab,fraction,value\nA,Total,1\nA,free,2\nB,free,3\n", {}, [1, 2, 3]),
        ("lab,age\nA,1\nB,3\nMean,2\n", {"omit": "Mean"}, [1, 3]),
        ("age\n1\nModern\n3\n", {"omit": ["line 3"]}, [1, 3]),
        ("age,ok\n1,TRUE\nModern,FALSE\n", {"select": {"ok": True}}, [1]),
        ("age,s\n1,7\n2,8\n3,9\n", {"select": {"s": [7, 9]}, "error": "none"}, [1, 3]),
        ('lab,age\n"two\nlines",1\n', {}, [1]),
    ],
)
def test_values(text, options, expected):
    assert read(text, **options).value.tolist() == expected


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("", {}, ["empty"]),
        ("age,error\n", {}, ["no rows"]),
        ("A,100,5\nB,101,5\n", {}, ["line 1", "no header"]),
        ("x,y\n1,2\n", {}, ["'x', 'y'", "--value (value=)"]),
        ("age,result\n1,2\n", {}, ["'age', 'result'", "--value"]),
        ("age,sd,error\n9,1,2\n", {}, ["'sd', 'error'", "--error"]),
        ("age\n1\n", {"group": "kind", "each": "sample"}, ["'kind'", "--group", "'sample'", "--each"]),
        ("age,lab,total_err\n100,A,5\n", {}, ["'total_err'", "--error none"]),
        ("age,Abweichung\n100,5\n", {}, ["'Abweichung'", "--error"]),
        ("age,error,d13C\n100,5,-25\n", {"value": "d13C"}, ["'error' may hold"]),
        ("value,u (%)\n100,5\n", {}, ["'u (%)'"]),
        ("value,RSD\n100,5\n", {"error": "RSD"}, ["relative"]),
        ("value,uncertainty,k\n10,1,2\n", {}, ["--coverage"]),
        ("age ± 2σ\n100±5\n", {}, ["--coverage"]),
        ("age,error\nBP,2σ\n100,5\n", {}, ["--coverage"]),
        ("Errors are 2 sigma\nage,error\n100,5\n", {}, ["--coverage"]),
        ("value,U,k\n10,1,0\n", {"coverage": "k"}, ["line 2", "at least 1"]),
        ("value,U\n10,1\n", {"coverage": 0}, ["at least 1"]),
        ("value;u\n1.234;50\n", {}, ["line 2", "'1.234'", "--decimal comma"]),
        ('value\n"2,893"\n"2,936"\n', {}, ["line 2", "line 3", "--decimal"]),
        ('lab,value\nA,2.94\nB,"2,893"\n', {}, ["line 3", "--decimal"]),
        ('lab,age\nA,38000\nB,39000\nC,40000\nD,"41,000"\nE,"41,00"\n', {}, ["line 5", "--decimal"]),
        ("value;u\n2.5;0.5\n2,5;0.5\n", {}, ["line 3", "decimal mark"]),
        ("age,error\n41,000,500\n39000,400\n", {}, ["line 2", "more cells"]),
        ("age,error\n>41,500,\n39000,400\n", {}, ["line 2", "more cells"]),
        ("lab,age\nA,1\nB;2\n", {}, ["line 3", "one separator"]),
        ('lab,age\nA,1\n"B,2\nC,3\n', {}, ["line 3", "quotation mark"]),
        ('lab,age\nA,1\n",2\n",3\n', {}, ["line 3", "quotation mark"]),
        ("A,100,5\nlab,age,error\nB,101,5\n", {}, ["line 1", "above the header"]),
        ("lab,age\nA,1\nB,3\nWeighted mean,2\nSD,1\n", {}, ["line 4", "line 5", "summary"]),
        ("id,lab,age\n1,A,1\n2,B,3\n,Mean:,2\n", {}, ["line 4", "summary"]),
        ("lab,age\nA,1\nB,3\n,2\n", {}, ["line 4", "summary"]),
        ("sign,value\n<,5\n,3\n", {}, ["line 2", "marks a limit"]),
        ("age,error\n100±5,6\n", {}, ["line 2", "disagrees"]),
        ("age\n100±5\n101\n", {}, ["line 3", "no error"]),
        ("age\n41000²\n1e999\n200..100\n100-200\n", {}, ["not a number", "too large", "not below", "range"]),
        ("age,lo\n5,4\n", {"lower": "lo"}, ["line 2", "a limit too"]),
        ("g,age\nams,1\nAMS,2\nAMS,3\n,4\nB,5\n", {"group": "g"}, ["'ams' differs from 'AMS'", "line 5"]),
        ("lab,age\nA,1\n", {"omit": "Z"}, ["'Z'", "--omit"]),
        ("lab,age\nA,1\n", {"omit": "A"}, ["leave no row"]),
        ("lab,age\nA,1\n", {"select": {"lab": "Z"}}, ["'Z'", "'A'", "--select"]),
        ("lab,age\nA,1\n", {"sheet": 2}, ["no sheets"]),
        ("%PDF-1.7\n1 0 obj\n", {}, ["not a table"]),
        pytest.param(np.random.default_rng(0).bytes(5000), {}, ["not a table"], id="junk"),
        pytest.param("age," * 50_000, {}, ["line 1", "limit"], id="long line"),
        pytest.param("age\r\n1\r\n" + "1" * 100_001, {}, ["line 3", "limit"], id="long last line"),
        pytest.param("age," * 2_000, {}, ["line 1", "columns"], id="wide"),
        pytest.param("age\n" + "1\n" * 2_100_000, {}, ["2,000,000 rows"], id="long"),
    ],
)
def test_refusals_name_the_cause(text, options, words):
    message = refusal(text, **options)
    assert all(word in message for word in words), message


def test_all_problems_come_at_once_in_file_order():
    text = "lab;age;error\nA;Modern;5\nB;n.d.;\nC;40000;+4300/-2800\nD;100;0\nE;1.234;5\nF;100;\nG;100;5\n"
    title, *lines = refusal(text).splitlines()
    assert "6 problems" in title
    causes = ["not a number", "no limit", "asymmetric", "not positive", "--decimal", "no error"]
    for number, (line, cause) in enumerate(zip(lines, causes, strict=True), start=2):
        assert line.startswith(f"  line {number},")
        assert cause in line


def test_a_frequent_problem_hides_no_other():
    message = refusal("age,error\n" + "x,1\n" * 500 + "5,0\n")
    assert "line 502" in message
    assert message.endswith("and 480 more")
    assert "stopped early" in refusal("age,error\n" + "x,1\n" * 20_000)


def test_control_characters_do_not_reach_the_terminal():
    assert printable("é\x1b[2J\n\u202e") == "é\\x1b[2J\\n\\u202e"
    assert "\x1b" not in refusal("age\n1\n\x1b[2J\n")
    assert "\x1b" not in repr(read("id,age\n\x1b[2J,1\n"))


def test_limits_and_their_errors():
    table = read("value,error\n>39000±700,\n<0.5,0.1\n1..2,\n>3 <4,\n5 to 6,\n")
    assert_array_equal(table.lower, [39000, NAN, 1, 3, 5])
    assert_array_equal(table.upper, [NAN, 0.5, 2, 4, 6])
    assert_array_equal(table.error, [700, 0.1, NAN, NAN, NAN])
    table = read("value,lo,hi\n1,,\n,2,\n,3,4\n", lower="lo", upper="hi")
    assert_array_equal([table.value, table.lower, table.upper], [[1, NAN, NAN], [NAN, 2, 3], [NAN, NAN, 4]])
    assert table.error is None


def test_rows_are_counted_and_split():
    table = read("sample,age\nG,1\n\nB,2\nB,NA\nG,3\nB,\nX,4\n", each="sample", omit="line 8")
    assert (table.skipped_lines, table.skipped, table.omitted) == ((5, 7), 2, 1)
    assert table.labels.tolist() == ["line 2", "line 4", "line 6"]
    parts = [(name, part.value.tolist(), part.line.tolist()) for name, part in table.split().items()]
    assert parts == [("G", [1, 3], [2, 6]), ("B", [2], [4])]
    assert "rows with no result: 2" in repr(table)
    assert table.to_pandas()["value"].tolist() == [1, 2, 3]
    assert pickle.loads(pickle.dumps(table)).headers == {"value": "age", "each": "sample"}
    with pytest.raises(ValueError, match="read-only"):
        table.value[0] = 0


def test_a_long_file_keeps_every_bit_and_line():
    rng = np.random.default_rng(0)
    values = rng.standard_normal(3000) * 10.0 ** rng.integers(-30, 30, 3000)
    rows = [f"r{row},{value!r}" for row, value in enumerate(values.tolist())]
    rows[510] = rows[510].replace("r510", '"r\n510"')
    rows[1000:1000] = ["x,", "y,", "z,", ""]
    table = read("\n".join(["id,value", *rows]))
    assert_array_equal(table.value, values)
    assert table.line.tolist() == [*range(2, 513), *range(514, 1003), *range(1007, 3007)]
    assert table.skipped_lines == (1003, 1004, 1005)


def test_a_pickle_holds_the_labels_and_no_unused_column():
    pickled = pickle.dumps(read("id,note,age\nA,private,1\n"))
    assert b"private" not in pickled
    assert pickle.loads(pickled).labels.tolist() == ["A"]


def test_sources(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert len(read_table("-")) == 3
    with pytest.raises(TableError, match="cannot read"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(TypeError, match="binary"):
        read_table(io.StringIO(CLEAN))
    monkeypatch.setattr(source, "MAX_BYTES", 10)
    assert "past the limit" in refusal(CLEAN)


def test_shroud_example_has_the_published_chi_square():
    table = read_table(ROOT / "examples/shroud.csv")
    mean = np.average(table.value, weights=table.error**-2)
    assert np.sum(((table.value - mean) / table.error) ** 2) == pytest.approx(20.697, abs=5e-4)
    assert table.headers == {"value": "age", "error": "error", "lab": "lab", "label": "run"}


def test_simulated_example_and_its_script_have_the_papers_shape():
    script = subprocess.check_output([sys.executable, ROOT / "tools/simulate_bone.py"])
    for table in (
        read(script, each="technique"),
        read_table(ROOT / "examples/simulated_bone.csv", each="technique"),
    ):
        shape = {name: (len(part), np.isfinite(part.lower).sum()) for name, part in table.split().items()}
        assert shape == {"AMS": (40, 2), "GPC": (6, 1), "LSC": (11, 2)}


def test_real_tables(shared):
    viri = read_table(shared / "data/viri.csv", value="s_mean", each="sample")
    assert (len(viri), list(viri.split()), viri.headers["error"]) == (420, list("BDFGHI"), "s_sd")

    lead = read_table(shared / "data/ccqm_k30_pb.csv", select={"include": "TRUE"})
    assert np.average(lead.value, weights=lead.error**-2) == pytest.approx(2.9396, abs=5e-5)
    expanded = read_table(
        shared / "data/ccqm_k30_pb.csv", error="U", coverage="k", select={"include": "TRUE"}
    )
    assert expanded.error == pytest.approx(lead.error, rel=1e-12)

    silver = read_table(shared / "data/silver_interlab.csv", value="Ag.orig")
    assert (len(silver), np.isfinite(silver.upper).sum(), silver.error) == (56, 34, None)
    with pytest.raises(TableError, match="marks a limit"):
        read_table(shared / "data/silver_interlab.csv", value="Ag")


def test_two_selections_of_one_column_both_apply():
    assert read(CLEAN, select={"lab": ["B", "C"], "#1": ["Zürich", "C"]}).labels.tolist() == ["C"]


def test_options_of_the_wrong_type_are_explained():
    with pytest.raises(TypeError, match="select maps"):
        read(CLEAN, select="lab")
    assert "no column '1'" in refusal(CLEAN, select={1: "B"})
    assert "'point' or 'comma'" in refusal(CLEAN, decimal=["."])
    assert "no column '[2]'" in refusal(CLEAN, coverage=[2])
