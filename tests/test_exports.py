import csv
import errno
import os
import re
from urllib.parse import unquote

import numpy as np
import openpyxl
import pyarrow.parquet as pq
import pyoxigraph
import pytest
from made_up_suggestions import FORMULAS, INERT, LABELS, awkward_suggestions, suggestion, triple
from toy import kge_model
from transformers import AutoModel

from datasets_scripts import KnowledgeGraph, load_graph, read_decisions
from modeling_iht import IHTError
from modeling_iht.completion import exports
from modeling_iht.completion.destinations import staged_files
from modeling_iht.completion.exports import check_destination, write_suggestions

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
OBO = "http://purl.obolibrary.org/obo/"
LABEL_COLUMNS = ["head", "head_name", "relation", "relation_name", "tail", "tail_name"]
HEADER = ["rank", *LABEL_COLUMNS, "probability", "answer_probability", "score", "paths", "similar"]
HEADER += ["decision", "head_description", "tail_description", "present", "makes_redundant", "duplicate_of"]


@pytest.fixture
def written(tmp_path):
    def write(rows, ending, **options):
        path = tmp_path / "new" / "folders" / f"links{ending}"
        write_suggestions(rows, path, **options)
        assert list(path.parent.iterdir()) == [path]
        return path

    return write


def read_delimited(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


def read_sheets(path):
    return [[[cell.value for cell in row] for row in sheet] for sheet in openpyxl.load_workbook(path)]


def read_turtle(path):
    """The asserted links, and each statement's properties."""
    links, statements = [], {}
    for subject, predicate, value in (quad.triple for quad in pyoxigraph.parse(path=path)):
        if isinstance(subject, pyoxigraph.BlankNode):
            statements.setdefault(subject, {})[predicate.value] = value.value
        else:
            links.append((subject.value, predicate.value, value.value))
    return links, list(statements.values())


@pytest.mark.parametrize("ending", [".csv", ".tsv"])
def test_delimited_files_mark_formulas_and_change_nothing_else(written, ending):
    path = written(awkward_suggestions(), ending)
    header, *rows = read_delimited(path)
    assert header == HEADER
    assert [row[1:7] for row in rows] == [[label] * 6 for label in [f"'{text}" for text in FORMULAS] + INERT]
    assert rows[0][7:10] == ["0.25", "0.5", "-1.5"]
    assert all(cell.startswith("'=SUM(A1)") for cell in [rows[0][10], *rows[0][13:]])
    assert path.read_bytes().startswith(b"\xef\xbb\xbf") == (ending == ".csv")


def test_a_reader_can_tell_our_apostrophe_from_one_in_the_text(written):
    labels = {"-5": "'-5", "'-5": "''-5", "'' =1": "''' =1", "'a": "'a", "'": "'"}
    _, *rows = read_delimited(written([suggestion(1, label) for label in labels], ".csv"))
    assert [row[1] for row in rows] == list(labels.values())


def test_evidence_reads_as_text_by_name(written):
    row = suggestion(1, name=str.upper)
    row["similar"] *= 2
    row |= {"head_description": "It barks.", "tail_description": "It moves."}
    row |= {"present": [triple("dog", "is a", "pet")], "makes_redundant": [triple("dog", "is a", "thing")]}
    row["duplicate_of"] = [{"id": "T:7", "name": "hound", "reason": "a synonym"}]
    _, full, bare = read_delimited(written([row, suggestion(2, paths=[], similar=[])], ".CSV"))
    assert full[10:] == [
        "DOG —IS_A→ MIDDLE; MIDDLE —IS_A→ ANIMAL (weight 0.75)",
        "OTHER —IS_A→ ANIMAL | OTHER —IS_A→ ANIMAL",
        *("", "It barks.", "It moves.", "dog —is a→ pet", "dog —is a→ thing", "hound (T:7) [a synonym]"),
    ]
    assert bare[10:] == [""] * 8


@pytest.mark.parametrize(
    ("given", "text"),
    [
        ("bt ab ha", "h —r→ a; a —r→ b; b —r→ t"),
        ("ta ha", "h —r→ a; a ←r— t"),
        ("th", "h ←r— t"),
        ("ht ah ha", "h ←r— a; a ←r— h; h —r→ t"),
        ("ta", "a ←r— t"),
        ("cd ab", "c —r→ d; a —r→ b"),
    ],
)
def test_a_path_reads_from_head_to_tail(written, given, text):
    triples = [triple(head, "r", tail) for head, tail in given.split()]
    row = suggestion(1, "h", "r", "t", paths=[{"weight": 1, "triples": triples, "rule": None}])
    assert read_delimited(written([row], ".csv"))[1][10] == f"{text} (weight 1)"


def test_parquet_orders_a_path_and_keeps_its_triples_as_stated(written):
    triples = [triple("t", "r", "a"), triple("h", "r", "a")]
    row = suggestion(1, "h", "r", "t", paths=[{"weight": 1, "triples": triples, "rule": None}])
    assert pq.read_table(written([row], ".parquet")).to_pylist()[0]["paths"][0]["triples"] == triples[::-1]


def test_a_workbook_offers_the_decisions_and_gives_them_back(written):
    path = written([suggestion(1), suggestion(2, "cat")], ".xlsx")
    book = openpyxl.load_workbook(path)
    (choice,) = book.active.data_validations.dataValidation
    assert (book.active["M1"].value, choice.sqref, choice.formula1) == (
        "decision",
        "M2:M3",
        '"accept,reject"',
    )
    book.active["M3"] = "reject"
    book.save(path)
    assert [(row["head"], row["decision"]) for row in read_decisions(path)] == [
        ("dog", ""),
        ("cat", "reject"),
    ]


def test_parquet_keeps_everything(written):
    rows = [*awkward_suggestions(), suggestion(99, "nul\0", paths=[], similar=[])]
    assert pq.read_table(written(rows, ".parquet")).to_pylist() == rows


def test_a_workbook_holds_labels_as_exact_strings(written):
    header, *rows = openpyxl.load_workbook(written(awkward_suggestions(), ".xlsx")).active
    assert [cell.value for cell in header] == HEADER
    assert {"".join(cell.data_type for cell in row) for row in rows} == {"nssssssnnnssnsssss"}

    def as_excel_reads(text):  # openpyxl leaves the format's escapes of control characters in place
        return re.sub("_x(00[01][0-9A-F])_", lambda match: chr(int(match[1], 16)), text)

    assert [[as_excel_reads(cell.value) for cell in row[1:7]] for row in rows] == [
        [text] * 6 for text in LABELS
    ]
    assert [cell.value for cell in rows[0][7:10]] == [0.25, 0.5, -1.5]


def test_a_workbook_cuts_a_long_name_visibly_and_refuses_a_long_id(written):
    long = "🦎" * 20_000  # Excel counts each as two
    ((_, row),) = read_sheets(written([suggestion(1, head_name=long, tail_name="x" * 32_767)], ".xlsx"))
    assert row[2] == "🦎" * 16_380 + "… [cut]"
    assert row[6] == "x" * 32_767
    with pytest.raises(IHTError, match="32,767 characters"):
        written([suggestion(1, long)], ".xlsx")


def test_turtle_asserts_and_describes_a_link_by_its_own_iris(written):
    link = ("https://example.org/été#a", "http://example.org/near", "urn:isbn:0451450523")
    links, (statement,) = read_turtle(written([suggestion(7, *link, name=lambda iri: iri[-3:])], ".ttl"))
    assert links == [link]
    assert statement == {
        f"{RDF}type": f"{RDF}Statement",
        f"{RDF}subject": link[0],
        f"{RDF}predicate": link[1],
        f"{RDF}object": link[2],
        "urn:iht:term:rank": "7",
        "urn:iht:term:probability": "0.25",
        "urn:iht:term:answer_probability": "0.5",
        "urn:iht:term:score": "-1.5",
        "urn:iht:term:head_name": "é#a",
        "urn:iht:term:relation_name": "ear",
        "urn:iht:term:tail_name": "523",
        "urn:iht:term:path": "é#a —ear→ dle; dle —ear→ 523 (weight 0.75)",
        "urn:iht:term:similar": "her —ear→ 523",
    }


@pytest.mark.parametrize("ids_are_iris", [False, True])
def test_turtle_encodes_other_ids_reversibly(written, ids_are_iris):
    labels = [*LABELS, "http://example.org/not an IRI>", "dots.."]
    rows = [suggestion(1, label, "http://example.org/near", label) for label in labels]
    links, statements = read_turtle(written(rows, ".ttl", ids_are_iris=ids_are_iris))
    assert [unquote(head) for head, _, _ in links] == [f"urn:iht:id:{label}" for label in labels]
    assert [statement["urn:iht:term:head_name"] for statement in statements] == labels


def test_only_an_ontology_gets_obo_iris(written):
    others = ("mailto:a@example.org", "urn:1", "tag:example.org,2020:b")
    assert read_turtle(written([suggestion(1, *others)], ".ttl", ids_are_iris=True))[0] == [others]
    rows = [suggestion(1, "PO:0025034", "is_a", "PO:0009025")]
    assert read_turtle(written(rows, ".ttl", ids_are_iris=True))[0][0] == (
        f"{OBO}PO_0025034",
        "http://www.w3.org/2000/01/rdf-schema#subClassOf",
        f"{OBO}PO_0009025",
    )
    assert read_turtle(written(rows, ".ttl"))[0] == [
        ("urn:iht:id:PO:0025034", "urn:iht:id:is_a", "urn:iht:id:PO:0009025")
    ]


@pytest.mark.parametrize(
    ("ending", "read", "expected"),
    [
        (".csv", read_delimited, [HEADER]),
        (".xlsx", read_sheets, [[HEADER]]),
        (".parquet", lambda path: pq.read_table(path).to_pydict(), {column: [] for column in HEADER}),
        (".ttl", read_turtle, ([], [])),
    ],
)
def test_no_rows_make_a_valid_file(written, ending, read, expected):
    assert read(written([], ending)) == expected


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("links.xls", r"must end in \.csv or"),
        ("folder.csv", "it is a folder"),
        ("file/below/links.csv", "file is not a folder"),
        ("x" * 300 + ".csv", "too long"),
    ],
    ids=["ending", "folder", "under-a-file", "long-name"],
)
def test_a_bad_destination_is_refused_with_the_cause(tmp_path, name, cause):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(IHTError, match=cause):
        check_destination(tmp_path / name)


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() == 0, reason="needs permissions that bind")
def test_a_read_only_folder_is_refused(tmp_path):
    (tmp_path / "locked").mkdir(mode=0o555)
    with pytest.raises(IHTError, match="Permission denied"):
        check_destination(tmp_path / "locked" / "new" / "links.csv")


AWKWARD_IDS = ["-5", "'-5", "''-5", "5", "=A1", "'=A1", "007", "7", "1.0", "1", " x", "x", "X", "NA", "a|b"]


@pytest.mark.parametrize("ending", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_accepted_suggestions_read_back_exactly(iht, encoder, tmp_path, ending):
    ids, relations = AWKWARD_IDS, ["-1", "1.0"]
    ring = [(head, relation, ids[row - 1]) for row, head in enumerate(ids) for relation in relations]
    names = {id_: f"w{row}" for row, id_ in enumerate(ids)}
    kge_model(KnowledgeGraph.from_triples(ring, [], [], names), encoder).save_pretrained(tmp_path / "model")
    links, entities = tmp_path / f"links{ending}", tmp_path / "new.csv"
    suggested = {(head, relation, ids[row - 2]) for row, head in enumerate(ids) for relation in relations}
    accepted = [suggestion(1, *link, name=lambda _: "w1", decision="accept") for link in sorted(suggested)]
    write_suggestions([*accepted, suggestion(2, "5", "-1", "7", name=lambda _: "w1")], links)

    def labelled(triples, entity_ids, relation_ids):
        return {(entity_ids[h], relation_ids[r], entity_ids[t]) for h, r, t in triples.tolist()}

    graph = load_graph(links)
    entity_ids, relation_ids = graph.entities["id"].to_pylist(), graph.relations["id"].to_pylist()
    assert labelled(np.concatenate([*graph.splits.values()]), entity_ids, relation_ids) == suggested

    entities.write_text("id,name\nnewcomer,w200\n")
    files = ["--entities", entities, "--triples", links, "--output_dir", tmp_path / "larger"]
    done = iht("add", tmp_path / "model", *files)
    assert done.status == 0, done.err
    larger = AutoModel.from_pretrained(tmp_path / "larger").graph
    edges = larger.edges[:]
    triples = edges[edges.relations % 2 == 0].triples()
    assert labelled(triples, larger.entities.ids, larger.relations.ids) == suggested | set(ring)


def test_checking_leaves_nothing_behind(tmp_path):
    check_destination(tmp_path / "new" / "links.csv")
    assert not list(tmp_path.iterdir())


def test_a_full_disk_leaves_the_earlier_file_whole(written, monkeypatch):
    path = written([suggestion(1)], ".csv")
    before = path.read_bytes()

    def fail(row):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(exports, "flat_cells", fail)
    with pytest.raises(IHTError, match=r"links\.csv: No space left"):
        write_suggestions([suggestion(2)], path)
    named = re.escape(f"Cannot write {path}: No space left")
    with pytest.raises(IHTError, match=named), staged_files(path) as (draft,):
        write_suggestions([suggestion(2)], draft)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_several_files_are_replaced_all_or_not_at_all(tmp_path):
    table, page = tmp_path / "links.csv", tmp_path / "pages" / "report.html"
    table.write_text("earlier")

    def write_both(then):
        with staged_files(table, page) as drafts:
            write_suggestions([], drafts[0])
            drafts[1].write_text("page")
            then()

    with pytest.raises(ZeroDivisionError):
        write_both(then=lambda: 1 / 0)
    with pytest.raises(IHTError, match="it is a folder"):
        write_both(then=page.mkdir)
    page.rmdir()
    assert table.read_text() == "earlier"
    assert set(tmp_path.rglob("*")) == {table, page.parent}

    write_both(then=lambda: None)
    assert (read_delimited(table), page.read_text()) == ([HEADER], "page")


def test_replacing_keeps_a_link_and_the_permissions(tmp_path):
    target, link = tmp_path / "private", tmp_path / "links.csv"
    target.touch(mode=0o600)
    link.symlink_to(target)
    write_suggestions([], link)
    assert read_delimited(target) == [HEADER]
    assert target.stat().st_mode & 0o777 == 0o600
