"""Labels survive every format, however it was saved, and bad files are refused by line."""

import bz2
import gzip
import io
import json
import lzma
import tempfile
import zipfile
from datetime import date
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import packed
from user_tables import as_csv, as_jsonl, as_parquet, as_xlsx, edges, load, nodes

from datasets_scripts import GraphError
from datasets_scripts.files import limits
from datasets_scripts.files.limits import MAX_LINE_LENGTH

HEADER = ("head", "relation", "tail")
ROWS = [
    *(("NaN", "NA", "None"), ("007", "NA", "1028"), ("10280", "null", "1028.0"), ("007", "null", "猫 é")),
    *(("a|b", "NA", 'say "hi"'), ("a;b", "NA", "x, y"), ("=SUM(A1)", "NA", "<script>"), ("#1", "NA", "007")),
]
CSV = as_csv([HEADER, *ROWS])


def columns(rows):
    return dict(zip(HEADER, zip(*rows, strict=True), strict=True))


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def edited(workbook, old, new):
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        return zipped({name: archive.read(name).replace(old, new) for name in archive.namelist()})


FORMS = {
    "plain.csv": CSV,
    "no-header.csv": as_csv(ROWS),
    "no-header-hash-first.csv": as_csv(ROWS[::-1], delimiter=";"),
    "no-header-title.csv": "My graph\n# made today\n\n" + as_csv(ROWS),
    "pipes.txt": as_csv([HEADER, *ROWS], delimiter="|"),
    "excel.CSV": "\ufeffsep=;\r\n" + as_csv([HEADER, (), *ROWS, ("", "", "")], delimiter=";"),
    "title.csv": 'Edges,,\n#note: "open, head\nBy,Jane\n,,\n' + CSV,
    "pandas.csv": as_csv([("", " Tail ", "RELATION", "Head", ""), *((9, *row[::-1], "") for row in ROWS)]),
    "padded.csv": "\n".join(", ".join(as_csv([[cell]]).strip() for cell in row) for row in [HEADER, *ROWS]),
    "joined.csv": as_csv([HEADER, *ROWS[:3]]) + "# more\n\ufeff" + as_csv([HEADER, *ROWS[3:]]),
    "raw.tsv": "\r".join(map("\t".join, [HEADER, *ROWS])),
    "quoted.tsv": as_csv([HEADER, *ROWS], delimiter="\t"),
    "tabs.csv": as_csv(ROWS, delimiter="\t", quoting=1),
    "utf-16.csv": CSV.encode("utf-16"),
    "utf-32.csv": CSV.encode("utf-32"),
    "columns.json": json.dumps(columns(ROWS)),
    "pandas.json": json.dumps({name: dict(enumerate(cells)) for name, cells in columns(ROWS).items()}),
    "a.tgz": packed({"x/a.csv": CSV}),
    "a.csv.gz": gzip.compress(CSV.encode()),
    "a.csv.bz2": bz2.compress(CSV.encode()),
    "a.csv.xz": lzma.compress(CSV.encode(), preset=0),
    "a.zip": zipped({"../x/a.csv": CSV, "__MACOSX/._a.csv": "\0", "README.txt": "Hello"}),
    "objects.jsonl": as_jsonl([HEADER, *ROWS]),
    "objects.json": as_jsonl([HEADER, *ROWS]),
    "arrays.jsonl": "\n".join(map(json.dumps, ROWS)),
    "list.jsonl": json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS], indent=1),
    "a.parquet.gz": gzip.compress(as_parquet(**columns(ROWS), blob=[b"\xff"] * len(ROWS))),
    "a.xlsx": as_xlsx(
        notes=[("a", "b", "c")], links=[("Title",), (), *((None, *r) for r in [HEADER, *ROWS])]
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_edges(tmp_path, name):
    graph = load(tmp_path, {name: FORMS[name]})
    assert edges(graph) == set(ROWS)
    assert [(file["kept"], file["duplicate"]) for file in graph.summary()["rows"]] == [(len(ROWS), 0)]


def labels(excluded):
    odd = st.characters(codec="utf-8", exclude_characters="\0\r\ufeff" + excluded)
    return st.text(st.sampled_from('",;|# \\0.') | odd, min_size=1, max_size=5).filter(str.strip)


@settings(max_examples=20)
@given(st.lists(st.tuples(*[labels("")] * 3), min_size=1, max_size=5), st.sampled_from(",;|"))
def test_any_label_survives(rows, separator):
    files = {
        "a.csv": as_csv([HEADER, *rows], delimiter=separator),
        "a.jsonl": as_jsonl([HEADER, *rows]),
        "a.parquet": as_parquet(**columns(rows)),
    }
    with tempfile.TemporaryDirectory() as folder:
        graph = load(Path(folder), files, spellings="keep")
    assert edges(graph) == set(rows)
    assert [file["duplicate"] for file in graph.summary()["rows"][1:]] == [len(rows)] * 2


@pytest.mark.parametrize("first", range(3))
@pytest.mark.parametrize("second", range(3))
def test_lone_quotes_in_a_tsv_are_part_of_the_labels(tmp_path, first, second):
    rows = [["a", "r", "b"], ["c", "s", "d"], ['"Heroes"', "r", "e"]]
    rows[0][first], rows[1][second] = '"' + rows[0][first], rows[1][second] + '"'
    assert edges(load(tmp_path, {"a.tsv": "\n".join(map("\t".join, rows))})) == set(map(tuple, rows))


def test_a_quoted_description_may_span_lines(tmp_path):
    described = as_csv([("id", "description"), ("a", "one\n\ntwo"), ("b", "three")], delimiter="\t")
    graph = load(tmp_path, {"e.txt": "a  r b\n", "n.tsv": described})
    assert nodes(graph) == {"a": ("a", "one\n\ntwo", ""), "b": ("b", "three", "")}


def test_json_numbers_stay_as_written(tmp_path):
    lines = '{"s": 1028, "p": 1e3, "o": 1028.0}\n{"o": 12345678901234567890.10, "p": true, "s":"NaN", "x":{}}'
    expected = {("1028", "1e3", "1028.0"), ("NaN", "true", "12345678901234567890.10")}
    assert edges(load(tmp_path, {"a.jsonl": lines})) == expected


def test_typed_parquet_columns(tmp_path):
    content = as_parquet(
        head=[1028, 2**62 + 1, None],
        relation=pa.array(["r", "r", None]).dictionary_encode(),
        tail=pa.array([1028, 0.1, float("nan")], pa.float32()),
    )
    graph = load(tmp_path, {"a.parquet": content})
    assert edges(graph) == {("1028", "r", "1028"), (str(2**62 + 1), "r", "0.1")}
    assert graph.summary()["rows"][0]["dropped"] == {"empty in every column that is read": 1}


def test_excel_cells_read_as_they_show(tmp_path):
    rows = [HEADER, (1028, True, date(2024, 3, 1)), (7, 0.5, "1028.0"), ("=A2", "r", "b", None, "aside")]
    content = edited(as_xlsx([("A3", "000")], edges=rows), b"<v>1028</v>", b"<v>1028.0</v>")
    content = edited(edited(content, b"<v />", b"<v>5</v>"), b'ref="A1:E4"', b'ref="A1:A1"')
    expected = {("1028", "true", "2024-03-01"), ("007", "0.5", "1028.0"), ("5", "r", "b")}
    assert edges(load(tmp_path, {"a.xlsx": content})) == expected


ONE_EDGE = as_xlsx(edges=[HEADER, ("a", "r", "b")])
ENTITY = b'<!DOCTYPE x [<!ENTITY a "text">]><worksheet'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'head,relation,tail\n\n"a\nb",r,c\nd,r\n', "a.csv, line 5: expected 3 cells, but found 2"),
        ("a.csv", "a,r,b\nc,r,d\nx, y,r,z\n", "line 3: expected 3 cells, but found 4"),
        ("a.csv", "a,r\nc,r,d\ne,r,f\n", "line 1: expected 3 cells"),
        ("a.csv", "head,relation,tail,weight\na,b,0.5\n", "line 2: expected 4 cells"),
        ("a.tsv", "head\trelation\ttail\na\tr\n", r"line 2: the tail \(column 3\) is empty"),
        ("a.csv", 'head,relation,tail\na,r,b\nc,r,"d\ne,r,f\n', "line 3: a quote .* is not closed"),
        ("a.csv", 'head,relation,tail\nc,r,"d\ne,r,f"\n', "line 2: a quote is not closed"),
        ("a.csv", "a,r,b\nhead,relation,tail\n", "line 2: this looks like a header"),
        ("a.csv", CSV + "tail,relation,head\n", "line 10: a second header"),
        ("a.csv", "subject,predicate,object,negated\na,r,b,perhaps\n", "line 2: cannot tell if 'perhaps'"),
        ("a.csv", b"a,r,b\ncaf\xe9,r,b\n", "line 2: this is not UTF-8"),
        ("a.csv", CSV.encode("utf-16-le"), "line 1: this is not UTF-8.*--encoding"),
        ("a.csv", "a,r," + "b" * MAX_LINE_LENGTH, "line 1: over the limit"),
        ("a.csv", "\n,,\n", "is empty"),
        ("a.csv", "head,relation,tail\n", "no rows"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-9], "Cannot read"),
        ("a.jsonl", '{"s": "a", "p": "r", "o": "b"}\n\n{"s":', "line 3: this is not valid JSON"),
        ("a.jsonl", '{"s": "a", "p": "r", "o": ["b", "c"]}', "line 1: found a list"),
        ("a.jsonl", '{"s": "a", "p": "r", "o": "\\ud800"}', "line 1: this is not UTF-8"),
        ("a.jsonl", '{"s": "a", "p": "r", "o": "b"}\n{"s": "a", "p": "r"}', "line 2: the tail"),
        ("a.jsonl", '{"x": ' + "[" * 100 + "]" * 100 + "}", "line 1: nested over the limit of 100 levels"),
        ("a.json", "[" * 100_000, "over the limit of 100 levels"),
        ("a.parquet", as_parquet(**columns([("a", "r", "b"), ("a", None, "b")])), "row 2: the relation"),
        ("a.parquet", as_parquet(**columns([(1e17, "r", "b")])), "row 1: .* too long to be exact"),
        ("a.parquet", CSV, "as Parquet"),
        ("a.xlsx", as_xlsx(links=[HEADER, (), ("a", "r")]), r"\('links'\), row 3: the tail"),
        ("a.xlsx", edited(ONE_EDGE, b"<worksheet", ENTITY), "declares XML entities"),
        ("a.xlsx", CSV, "as an xlsx workbook"),
        ("a.xls", "", "as xlsx or CSV"),
        ("a.zip", zipped({"x/b.csv": "a,r,b\nc,r\n"}), r"a.zip.x.b.csv, line 2"),
        ("a.zip", zipped({"x/b.csv": CSV, "y/b.csv": CSV}), "b.csv seem to be copies"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_files_name_the_cause(tmp_path, name, content, message):
    with pytest.raises(GraphError, match=message):
        load(tmp_path, {name: content})


@pytest.mark.parametrize(
    ("limit", "value", "name", "content"),
    [
        ("MAX_WORKBOOK_BYTES", len(ONE_EDGE) + 1, "a.xlsx", ONE_EDGE),
        ("MAX_UNPACKED_BYTES", 100, "a.zip", FORMS["a.zip"]),
        ("MAX_UNPACKED_BYTES", 100, "a.parquet.gz", FORMS["a.parquet.gz"]),
        ("MAX_PARQUET_ROWS", 2, "a.parquet.gz", FORMS["a.parquet.gz"]),
        ("MAX_DOCUMENT_BYTES", 1000, "a.json.gz", gzip.compress(b" " * 2000)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_size_limits(tmp_path, monkeypatch, limit, value, name, content):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(GraphError, match=f"over the limit of {value:,}"):
        load(tmp_path, {name: content})


@settings(max_examples=60)
@given(st.sampled_from(sorted(FORMS)), st.floats(0, 1), st.binary(max_size=2) | st.just(b'"'))
def test_damage_raises_nothing_but_graph_errors(name, place, junk):
    content = FORMS[name] if isinstance(FORMS[name], bytes) else FORMS[name].encode()
    cut = int(place * len(content))
    with tempfile.TemporaryDirectory() as folder:
        try:
            load(Path(folder), {name: content[:cut] + junk + content[cut + 1 :]}).warnings()
        except GraphError as error:
            assert name in str(error)
