import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from toy import ROOT, SMALL_FLAGS, contents, random_graph, same_weights
from transformers import AutoModel

from datasets_scripts import KnowledgeGraph
from modeling_iht import evaluate_model
from modeling_iht.cli.commands import SETTINGS
from modeling_iht.cli.parser import build_parser


def write_benchmark(folder, **changed):
    files = {
        "train": "007\tis\tNaN\nNaN\tis\tNone\nNone\tlikes\t007\n",
        "dev": "007\tis\tNone\n",
        "test": "007\tis\tNaN\nNaN\tlikes\t007\n",
    }
    folder.mkdir()
    for name, text in (files | changed).items():
        (folder / f"{name}.tsv").write_text(text)
    return folder


@pytest.fixture
def train(iht, dataset, encoder, tmp_path):
    def run(*flags):
        defaults = ["--text_encoder", encoder, "--output_dir", tmp_path / "model"]
        defaults += ["--dataset", dataset] * ("--dataset" not in flags)
        small = [] if "--recipe" in flags else SMALL_FLAGS
        return iht("train", *defaults, "--max_steps", 3, *small, *flags)

    return run


def test_the_main_job_from_files_to_links(iht, train, tmp_path):
    prepared = iht("prepare", write_benchmark(tmp_path / "raw"), "--output_dir", tmp_path / "graph", "--json")
    assert [prepared.json()[count] for count in ("entities", "relations", "triples")] == [3, 2, 6]
    trained = train("--dataset", tmp_path / "graph", "--json")
    assert trained.json()["steps"] == 3 and " left" in trained.err
    evaluated = iht("evaluate", tmp_path / "model", "--dataset", tmp_path / "raw", "--json")
    assert (evaluated.json()["queries"], evaluated.json()["left_out"]) == (2, 1)
    for done in (prepared, trained, evaluated):
        assert "1 of the test triples also occur in training, such as (007, is, NaN)" in done.err
    rows = iht(
        "predict", tmp_path / "model", "--head", "007", "--relation", "is", "--include_known", "--json"
    ).json()
    assert {row["id"]: row["known"] for row in rows} == {"NaN": True, "None": True, "007": False}


def test_tables_show_what_the_json_holds(iht, checkpoint, dataset):
    result = iht("evaluate", checkpoint, "--dataset", dataset, "--json").json()
    lines = [line.split() for line in iht("evaluate", checkpoint, "--dataset", dataset).out.splitlines()]
    assert ["model", "20", f"{result['mrr']:.3f}"] in [line[:3] for line in lines]
    assert [
        "baseline:",
        "text",
        "similarity",
        "20",
        f"{result['baselines']['text_similarity']['mrr']:.3f}",
    ] in [line[:5] for line in lines]
    query = ["predict", checkpoint, "--tail", "000", "--relation", "child_of", "--top_k", 3]
    expected = AutoModel.from_pretrained(checkpoint).predict(tail="000", relation="child_of", top_k=3)
    assert iht(*query, "--json").json() == expected
    assert [line.split()[2] for line in iht(*query).out.splitlines()[1:]] == [row["id"] for row in expected]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--dataset", "no/such/folder"], "no/such/folder"),
        (["--text_encoder", "./no/such/encoder"], "cannot be fetched"),
        (["--text_encoder", "none"], "needs a text encoder"),
        (["--recipe", "fastest"], "not one of default, paper"),
        (["--recipe", "paper"], "has 2 layers"),
        (["--train_fraction", 0], "--train_fraction must be above 0"),
        (["--max_minutes", "nan"], "--max_minutes must be above 0"),
        (["--max_steps", -1], "--max_steps must be at least 0"),
        (["--max_tokens", 500], "max_tokens must be from 3 to 64"),
        (["--learning_rate", "fast"], "learning_rate must be a number"),
        (["--stages", "table,tabel"], "Unknown stage 'tabel'"),
        (["--early_fusion", "--stages", "table"], "stages must be `paper`"),
        (["--report_to", "nowhere"], "tracker 'nowhere'"),
        (["--resume", "--overwrite"], "only one"),
        (["--output_dir", ROOT / "LICENSE" / "model"], "Cannot write"),
    ],
)
def test_a_mistake_exits_with_2_names_its_cause_and_writes_nothing(train, tmp_path, flags, cause):
    done = train(*flags)
    assert (done.status, done.out) == (2, "") and cause in done.err
    assert not (tmp_path / "model").exists()


def test_own_files_go_to_suggestions_by_their_own_ids(iht, train, tmp_path):
    terms = "".join(f"[Term]\nid: ZOO:{n}\nname: w{n}\nis_a: ZOO:{n // 3}\n" for n in range(1, 40))
    (tmp_path / "zoo.obo").write_text(terms)
    (tmp_path / "diet.csv").write_text(
        "eater;food\n" + "".join(f"ZOO:{n};ZOO:{n + 9}\n" for n in range(1, 9))
    )
    flags = ["--head_column", "eater", "--tail_column", "food", "--relation", "eats"]
    files = [tmp_path / "zoo.obo", tmp_path / "diet.csv"]
    assert (
        "diet.csv: 8 rows, 8 kept" in iht("prepare", *files, *flags, "--output_dir", tmp_path / "graph").out
    )
    assert train("--dataset", tmp_path / "graph").status == 0
    assert (
        iht("evaluate", "--dataset", files[0], "--dataset", files[1], tmp_path / "model", *flags).status == 0
    )
    done = iht("suggest", tmp_path / "model", "--output_file", tmp_path / "links.ttl", "--relation", "is a")
    assert "probability" in done.out and "judge of hierarchies" in done.out
    turtle = (tmp_path / "links.ttl").read_text()
    assert "<http://purl.obolibrary.org/obo/ZOO_" in turtle and "subClassOf" in turtle


def test_bad_rows_and_empty_splits(iht, train, graph, checkpoint, tmp_path):
    done = train("--dataset", write_benchmark(tmp_path / "row", train="a\tis\tb\nb\tis\n"))
    assert done.status == 2 and "train.tsv, line 2" in done.err
    done = train("--dataset", write_benchmark(tmp_path / "empty", dev=""))
    assert done.status == 2 and "dev.tsv" in done.err
    replace(graph, test=graph.test[:0]).save(tmp_path / "untested")
    done = iht("evaluate", checkpoint, "--dataset", tmp_path / "untested")
    assert done.status == 2 and "test split" in done.err and "empty" in done.err


def test_an_encoder_in_a_pickle_is_not_loaded(train, encoder, tmp_path):
    pickled = shutil.copytree(encoder, tmp_path / "pickled")
    torch.save(load_file(pickled / "model.safetensors"), pickled / "pytorch_model.bin")
    (pickled / "model.safetensors").unlink()
    done = train("--text_encoder", pickled)
    assert done.status == 2 and "safetensors" in done.err


def test_nothing_is_overwritten_unasked(train, dataset, tmp_path):
    model = tmp_path / "model"
    model.mkdir()
    (model / "notes.txt").write_text("mine")
    assert train().status == 0
    first = shutil.copytree(model, tmp_path / "first")
    done = train("--seed", 1)
    assert done.status == 2 and "already holds a model" in done.err and contents(model) == contents(first)
    assert train("--seed", 1, "--overwrite").status == 0
    assert not same_weights(model, first) and (model / "notes.txt").read_text() == "mine"

    (tmp_path / "README.md").write_text("mine")
    for folder, flags in ((tmp_path, []), (tmp_path, ["--resume"]), (dataset, ["--overwrite"])):
        before = contents(folder)
        assert train("--output_dir", folder, *flags).status == 2 and contents(folder) == before


def test_a_checkpoint_for_another_graph_is_refused(iht, checkpoint, encoder, graph, tmp_path):
    resplit = replace(graph, train=np.r_[graph.train[10:], graph.test], test=graph.train[:10])
    for name, other, cause in (
        ("ids", random_graph(60, 99, 9), "does not know"),
        ("split", resplit, "10 triples"),
    ):
        other.save(tmp_path / name)
        done = iht("evaluate", checkpoint, "--dataset", tmp_path / name)
        assert done.status == 2 and "another graph" in done.err and cause in done.err
    done = iht("evaluate", encoder, "--dataset", tmp_path / "ids")
    assert done.status == 2 and "holds a bert model" in done.err


def test_the_same_graph_in_another_order_evaluates_alike(checkpoint, graph):
    last = graph.num_entities - 1
    flipped = [(split * [-1, 1, -1] + [last, 0, last]).astype(np.int32) for split in graph.splits.values()]
    reordered = KnowledgeGraph(graph.entities[::-1], graph.relations, *flipped)
    model = AutoModel.from_pretrained(checkpoint)
    assert evaluate_model(model, reordered) == evaluate_model(model, graph)


@pytest.mark.parametrize(
    "text",
    [
        "base: paper\nentity_layers: 1\nlearning_rate: 1e-3\nstages: [paper]\nnegatives: 9\n",
        '\ufeff{"base": "paper", "entity_layers": 1,\r\n"learning_rate": 0.001, "negatives": 9}',
    ],
)
def test_a_recipe_file_builds_on_a_named_one_and_flags_win(train, tmp_path, text):
    (tmp_path / "recipe").write_bytes(text.encode())
    settings = train("--recipe", tmp_path / "recipe", "--negatives", 5, "--json").json()["settings"]
    assert [settings[name] for name in ("pooling", "learning_rate", "negatives")] == ["cls", 0.001, 5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("negativs: 5", "Unknown setting 'negativs'"),
        ("a: [", "line 1"),
        ("- 1", "pairs"),
        ("negatives: 2.5", "whole"),
    ],
)
def test_a_bad_recipe_file_names_its_cause(train, tmp_path, text, cause):
    (tmp_path / "recipe").write_text(text)
    done = train("--recipe", tmp_path / "recipe")
    assert done.status == 2 and cause in done.err


def test_the_reference_lists_every_option():
    pages = ("commands.md", "recipes.md", "embedding-models.md")
    reference = "".join((ROOT / "docs" / page).read_text(encoding="utf-8") for page in pages)
    commands = build_parser()._subparsers._group_actions[0].choices.values()
    options = {action.option_strings[-1] for c in commands for action in c._actions if action.option_strings}
    options = {option.replace("--no-", "--") for option in options} - {"--help"}
    assert {option for option in options if option not in reference and option[2:] not in SETTINGS} == set()
    assert {name for name in SETTINGS if f"`{name}`" not in reference} == set()


def test_a_real_process_ends_with_its_status_and_message_after_the_exit_handlers():
    program = (
        "import atexit, sys; from modeling_iht.cli import main; "
        "atexit.register(print, 'handled', end=''); sys.exit(main())"
    )
    done = subprocess.run([sys.executable, "-c", program, "evaluate", "--no"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "handled")
    assert "error:" in done.stderr.splitlines()[-1]
