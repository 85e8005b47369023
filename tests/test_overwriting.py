"""No command replaces a user's own file unasked, and none ever replaces an input."""

import csv
import shutil
from types import SimpleNamespace

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from made_up_suggestions import awkward_suggestions, content, many_suggestions, suggestion
from toy import at_step, contents, kge_model, train_tiny
from transformers import AutoModel

from modeling_iht import IHTError, write_outputs
from modeling_iht.completion.exports import ENDINGS, parquet_schema, write_spreadsheet, write_suggestions
from modeling_iht.completion.suggestion_columns import flat_cells

QUICK = ["--model", "distmult", "--text_encoder", "none", "--max_steps", 0]


@pytest.fixture
def folder(checkpoint, tmp_path):
    return shutil.copytree(checkpoint, tmp_path / "model")


@pytest.fixture(scope="module")
def write(checkpoint):
    model, report = AutoModel.from_pretrained(checkpoint), content(many_suggestions()[:3])
    found = SimpleNamespace(**report, rows=report["suggestions"], assessment=report)
    return lambda *files, **options: write_outputs(model, found, *files, **options)


@pytest.fixture
def entities(tmp_path):
    (tmp_path / "new.csv").write_text("id,name\n007,w200 w1\n")
    return tmp_path / "new.csv"


@pytest.mark.parametrize(
    "name", ["README.md", "config.json", "training_run.json", "model.safetensors", "edges.py"]
)
def test_a_users_file_with_one_of_our_names_stays(iht, dataset, checkpoint, graph, entities, tmp_path, name):
    project = tmp_path / "project"
    project.mkdir()
    (project / name).write_text('{"mine": true}')
    for command in (["train", "--dataset", dataset, *QUICK], ["add", checkpoint, "--entities", entities]):
        done = iht(*command, "--output_dir", project, "--overwrite")
        assert done.status == 2 and f"{name} is your own file" in done.err
    if name in ("README.md", "training_run.json"):  # which it does not write
        kge_model(graph).save_pretrained(project)
    else:
        with pytest.raises(IHTError, match=f"{name} is in the way"):
            kge_model(graph).save_pretrained(project)
        assert [path.name for path in project.iterdir()] == [name]
    assert (project / name).read_text() == '{"mine": true}'


def test_one_refusal_names_all_that_is_left_of_a_broken_model(iht, dataset, folder):
    (folder / "config.json").unlink()
    command = ["train", "--dataset", dataset, *QUICK, "--output_dir", folder, "--overwrite"]
    refusal = iht(*command).err
    for path in list(folder.iterdir()):
        if path.name in refusal:
            path.unlink()
    assert "no longer whole" in refusal and iht(*command).status == 0


def test_a_file_that_only_the_other_family_has_is_not_taken_for_ours(graph, tmp_path):
    kge_model(graph).save_pretrained(tmp_path)
    for name in ("tokenizer.json", "iht.py"):
        (tmp_path / name).write_text("mine")
    kge_model(graph, scorer="rotate").save_pretrained(tmp_path)
    assert (tmp_path / "tokenizer.json").read_text() == (tmp_path / "iht.py").read_text() == "mine"


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_card_and_a_record_stay_only_with_a_model_of_their_run(folder, graph, is_edited):
    card, record = folder / "README.md", folder / "training_run.json"
    card.write_text(card.read_text() + "Ask Ada about this model.\n" * is_edited)
    before = card.read_bytes(), record.read_bytes()
    model = AutoModel.from_pretrained(folder)
    model.add_entities([{"id": "007", "name": "w200 w1"}])
    model.save_pretrained(folder)
    assert (card.read_bytes(), record.read_bytes()) == before
    kge_model(graph).save_pretrained(folder)
    assert AutoModel.from_pretrained(folder).training_record() is None
    assert card.read_bytes() == before[0] if is_edited else not card.exists()


def test_an_edited_card_is_the_users_and_a_pushed_one_is_not(iht, folder, entities):
    card = (folder / "README.md").read_text()
    command = ["add", folder, "--entities", entities, "--output_dir", folder, "--overwrite"]
    (folder / "README.md").write_text(card.replace("## Data", "Ask Ada about this model.\n\n## Data"))
    before = contents(folder)
    assert "README.md is your own file" in iht(*command).err and contents(folder) == before
    (folder / "README.md").write_text(card.replace('path_or_repo = "."', 'path_or_repo = "ada/model"'))
    assert iht(*command).status == 0


def test_a_readme_written_during_a_run_stays_and_the_run_is_saved(graph, encoder, tmp_path, monkeypatch):
    at_step(monkeypatch, 1, lambda: (tmp_path / "README.md").write_text("mine"))
    train_tiny(graph, encoder, tmp_path, max_steps=3)
    assert (tmp_path / "README.md").read_text() == "mine"
    assert len(AutoModel.from_pretrained(tmp_path).graph.entities) == 60


def test_train_and_prepare_never_save_over_what_they_start_from(iht, folder, dataset, tmp_path):
    prepared = shutil.copytree(dataset, tmp_path / "graph")
    for output, command in (
        (folder, ["train", "--dataset", dataset, "--init_from", folder]),
        (folder, ["train", "--dataset", dataset, "--text_encoder", folder]),
        (prepared, ["prepare", prepared, "--split", "inductive"]),
    ):
        before = contents(output)
        done = iht(*command, "--output_dir", output, "--overwrite")
        assert done.status == 2 and "an input" in done.err and contents(output) == before


@pytest.mark.parametrize("ending", ENDINGS)
def test_our_own_output_is_replaced_unasked_and_another_file_only_when_asked(write, tmp_path, ending):
    table, report = tmp_path / f"links{ending}", tmp_path / "report.html"
    for earlier in ([], awkward_suggestions()):
        write_suggestions(earlier, table)
        before = table.read_bytes()
        write(table, report)
        assert table.read_bytes() != before
    for path in (table, report):
        path.write_text("head,relation,tail\na,r,b\n")
        before = contents(tmp_path)
        with pytest.raises(IHTError, match="--overwrite"):
            write(table, report)
        assert contents(tmp_path) == before
        write(table, report, overwrite=True)
        assert b"a,r,b" not in path.read_bytes()


@pytest.mark.parametrize("ending", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_an_untouched_list_of_release_0_1_0_is_replaced_unasked(write, tmp_path, ending):
    path, rows = tmp_path / f"links{ending}", [suggestion(1)]
    schema = pa.schema(list(parquet_schema())[:12])
    if ending == ".parquet":
        paths = pa.list_(pa.struct([("weight", pa.float64()), ("triples", schema.field("similar").type)]))
        pq.write_table(pa.Table.from_pylist(rows, schema.set(10, pa.field("paths", paths))), path)
    else:
        columns = {name: [cell] for name, cell in zip(schema.names, flat_cells(rows[0]), strict=False)}
        write_spreadsheet(columns, schema, path, "Suggestions")
    before = path.read_bytes()
    write(path)
    assert path.read_bytes() != before


def with_rows(change):
    def edit(path):
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = change(list(csv.reader(file)))
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)

    return edit


def colour_a_cell(path):
    book = openpyxl.load_workbook(path)
    book.active["B2"].fill = openpyxl.styles.PatternFill("solid", fgColor="00FF00")
    book.save(path)


def add_a_parquet_column(path):
    table = pq.read_table(path)
    pq.write_table(table.append_column("note", pa.array(["accept"] * len(table))), path)


def decide_a_row(path):
    write_suggestions([suggestion(1), suggestion(2, "cat", decision="reject")], path)


CURATIONS = {
    "column.csv": with_rows(lambda rows: [[*row, "note"] for row in rows]),
    "cell-beyond-the-header.csv": with_rows(lambda rows: [*rows[:-1], [*rows[-1], "accept"]]),
    "note-in-the-evidence.csv": with_rows(lambda rows: [*rows[:-1], [*rows[-1][:-1], "accept"]]),
    "row-removed.csv": with_rows(lambda rows: [rows[0], *rows[2:]]),
    **{f"decision{ending}": decide_a_row for ending in (".csv", ".tsv", ".xlsx", ".parquet")},
    "colour.xlsx": colour_a_cell,
    "column.parquet": add_a_parquet_column,
    "comment.ttl": lambda path: path.write_bytes(path.read_bytes() + b"# accept the first\n"),
    "triple.ttl": lambda path: path.write_bytes(path.read_bytes() + b"<urn:a> <urn:b> <urn:c> .\n"),
}


@pytest.mark.parametrize("name", CURATIONS)
def test_a_curators_work_is_not_replaced_unasked(write, tmp_path, name):
    write(tmp_path / name)
    CURATIONS[name](tmp_path / name)
    before = contents(tmp_path)
    with pytest.raises(IHTError, match="edited since"):
        write(tmp_path / name)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("is_prepared_first", [False, True])
def test_suggestions_never_replace_an_input(iht, encoder, entities, tmp_path, is_prepared_first):
    edges, names, more = tmp_path / "edges.csv", tmp_path / "names.csv", tmp_path / "more.csv"
    edges.write_text("head,relation,tail\n" + "".join(f"w{n},r,w{n // 2}\n" for n in range(1, 40)))
    names.write_text("id,name\nw1,w100\n")
    more.write_text("head,relation,tail\n007,r,w1\n")
    source, model, inputs = [edges, "--entities", names], tmp_path / "model", [edges, names, entities, more]
    if is_prepared_first:
        assert iht("prepare", *source, "--output_dir", tmp_path / "graph").status == 0
        source, inputs = [tmp_path / "graph"], [*inputs, tmp_path / "graph" / "train.parquet"]
    flags = ["--text_encoder", encoder, "--max_steps", 0, "--output_dir", model]
    assert iht("train", "--dataset", *source, *flags).status == 0
    assert (
        iht("add", model, "--entities", entities, "--triples", more, *flags[-2:], "--overwrite").status == 0
    )
    (tmp_path / "link.csv").symlink_to(edges)
    before = contents(tmp_path)
    for path in [*inputs, tmp_path / "link.csv"]:
        done = iht("suggest", model, "--output_file", path, "--overwrite")
        assert done.status == 2 and "An input is never replaced" in done.err
    assert contents(tmp_path) == before
    assert not [name for name, data in contents(model).items() if bytes(tmp_path) in data]
    for _ in range(2):  # the name alone does not make our own output an input
        assert iht("suggest", model, "--output_file", tmp_path / "out" / "edges.csv").status == 0
