import csv
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from datasets_scripts import GraphError, load_graph, new_term_id, read_additions, read_decisions

HEADER = ["head", "relation", "tail", "decision"]
DOWNLOAD = [*HEADER, "head_name", "relation_name", "tail_name", "head_description"]
LIST = ["rank", "head", "head_name", "relation", "relation_name", "tail", "tail_name", "probability", "score"]
LIST += ["decision", "head_description", "tail_description", "present", "makes_redundant", "duplicate_of"]


def write(path, header, rows):
    records = [dict(zip(header, row, strict=True)) for row in rows] if path.suffix != ".csv" else []
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, records)))
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        book.active.append(["My notes"])
        sheet = book.create_sheet("Links")
        for row in (header, *rows):
            sheet.append(row)
        book.save(path)
    else:
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, "excel" if path.suffix == ".csv" else "excel-tab").writerows([header, *rows])
    return path


def row(head, decision, name="", description=""):
    link = {"head": head, "relation": "r", "tail": "007"}
    texts = {"head_name": name, "head_description": description, "tail_name": "", "tail_description": ""}
    return link | {"decision": decision} | texts


@pytest.mark.parametrize("ending", [".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"])
def test_every_kind_of_table_gives_the_same_rows(tmp_path, ending):
    rows = [["a", "r", "007", "accept"], ["b", "r", "007", ""], ["NA", "r", "007", "reject"]]
    found = read_decisions(write(tmp_path / f"d{ending}", HEADER, rows))
    assert found == [row("a", "accept"), row("b", ""), row("NA", "reject")]


def test_decisions_are_taken_as_people_type_them():
    typed = dict.fromkeys([" Accept ", "ACCEPTED", "yes", "Y", True, "TRUE"], "accept")
    typed |= dict.fromkeys(["Reject", "rejected ", "No", "n", False], "reject") | {None: "", " ": ""}
    rows = [row(f"h{number}", word) for number, word in enumerate(typed)]
    assert [found["decision"] for found in read_decisions(rows)] == list(typed.values())


def test_a_frame_and_no_rows_at_all(tmp_path):
    import pandas

    frame = pandas.DataFrame({"head": ["a", "b"], "relation": "r", "tail": "007", "decision": [True, None]})
    assert read_decisions(frame) == [row("a", "accept"), row("b", "")]
    assert read_decisions([]) == read_decisions(write(tmp_path / "d.csv", DOWNLOAD, [])) == []


@pytest.mark.parametrize("header", [DOWNLOAD, LIST], ids=["download", "list"])
@pytest.mark.parametrize("ending", [".csv", ".tsv"])
def test_our_own_files_give_ids_and_text_exactly(tmp_path, header, ending):
    written = [
        row("'-5", "accept", "'=A1", 'a "b",\nc'),
        row(" a ", "reject"),
        row("''@x", ""),
        row("'t", ""),
    ]
    path = write(
        tmp_path / f"d{ending}", header, [[one.get(name, "1") for name in header] for one in written]
    )
    expected = [row("-5", "accept", "=A1", 'a "b",\nc'), row(" a ", "reject"), row("'@x", ""), row("'t", "")]
    assert read_decisions(path) == expected


def test_a_typed_table_may_have_spaces_and_a_new_term_without_an_id(tmp_path):
    path = tmp_path / "d.csv"
    path.write_text(
        "Head, Relation, Tail, Decision, Head name\na , r, 007, y,\n, r, 007, y, Leaf hair (young)\n"
    )
    assert read_decisions(path) == [
        row("a", "accept"),
        row("NEW:leaf_hair_young", "accept", "Leaf hair (young)"),
    ]
    assert new_term_id("पत्ती") != new_term_id("पत्ता")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("head,relation,tail,decision\na,r,b,yes\na,r,c,maybe\n", "line 3: 'maybe' is no decision"),
        ("head,relation,tail,decision\na,r,b,yes\na,r,b,\na,r,b,no\n", "line 4: .*but accepted in line 2"),
        ("head,relation,tail,decision\na,r,,yes\n", "line 2: the tail is empty"),
        ("head,relation,tail\na,r,b\n", "no column called decision"),
        ("a,r,b,accept\n", "no column called decision"),
        ("head,relation,tail,decision,Decision\na,r,b,yes,no\n", "several columns"),
        ("head,tail,decision\na,b,yes\n", "no column is known as the relation"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, text, message):
    (tmp_path / "d.csv").write_text(text)
    with pytest.raises(GraphError, match=message):
        read_decisions(tmp_path / "d.csv")


@pytest.mark.parametrize("header", [HEADER, DOWNLOAD, LIST], ids=["typed", "download", "list"])
def test_only_accepted_rows_are_edges(tmp_path, header):
    decided = [row("a", "Accept"), row("b", " No "), row("c", ""), row("d", "rejected"), row("e", "y")]
    path = write(tmp_path / "d.csv", header, [[one.get(name, "1") for name in header] for one in decided])
    assert read_additions(None, path)[1] == [("a", "r", "007"), ("e", "r", "007")]
    assert load_graph(path).entities["id"].to_pylist() == ["007", "a", "e"]


def test_a_no_among_unknown_words_does_not_become_an_edge(tmp_path):
    rows = [[head, "r", "b", word] for head, word in zip("xyz", ["no", "fine", "great"], strict=True)]
    with pytest.raises(GraphError, match="cannot tell if 'fine'"):
        load_graph(write(tmp_path / "d.csv", HEADER, rows))
