import csv
import os
import stat
import threading
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from huggingface_hub import constants
from toy import grown_graph, save_tiny_encoder
from transformers import AutoModel

from datasets_scripts import load_graph
from modeling_iht import IHTError, TrainingArguments, evaluate_model, pretrained_model, suggest, train
from modeling_iht.completion import answers
from modeling_iht.models.counts import Counts
from modeling_iht.models.entity_transformer import EntityTransformer
from modeling_iht.no_training import cache, remembering
from modeling_iht.no_training.cache import Cache

QUESTION = {"head": "012", "relation": "child_of", "include_known": True}
ASKING = ("--head", "w112 w1", "--relation", "child_of", "--include_known")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Of a cache that starts empty."""
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr("modeling_iht.no_training.model.fastest_precision", lambda _: "no")
    return tmp_path / "assets" / "iht" / "no-training" / "default"


@pytest.fixture
def work(monkeypatch):
    """Calls a function, and returns how many texts were encoded, and how often a graph was counted."""
    done, forward, count = {}, EntityTransformer.forward, Counts.of

    def encoding(self, tokens):
        done["texts"] += len(tokens)
        return forward(self, tokens)

    def counting(*arguments):
        done["countings"] += 1
        return count(*arguments)

    def measure(source, encoder, **options):
        done.update(texts=0, countings=0)
        with monkeypatch.context() as patch:
            patch.setattr(EntityTransformer, "forward", encoding)
            patch.setattr(Counts, "of", counting)
            rows = pretrained_model(source, text_encoder=encoder, **options).predict(**QUESTION)
        return done["texts"], done["countings"], rows

    return measure


@pytest.fixture
def links(graph, tmp_path):
    """The families as one table of names, which iHT splits itself."""
    names, relations = graph.entities["name"].to_pylist(), graph.relations["id"].to_pylist()
    rows = [(names[h], relations[r], names[t]) for h, r, t in np.concatenate([*graph.splits.values()])]
    return write_table(tmp_path / "links.csv", [("head", "relation", "tail"), *rows])


@pytest.fixture
def ask(iht, encoder):
    return lambda command, source, *options: iht(
        command, "--dataset", source, "--text_encoder", encoder, *options
    )


def write_table(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def scores(rows):
    return {row["id"]: pytest.approx(row["score"], abs=1e-3) for row in rows}


def test_it_is_the_model_that_a_run_of_no_steps_saves_and_can_be_saved_too(graph, encoder, tmp_path):
    settings = {"text_encoder": encoder}
    train(graph, TrainingArguments(tmp_path / "run", settings=settings, max_steps=0, mixed_precision="no"))
    torch.manual_seed(5)
    state = torch.get_rng_state()
    model = pretrained_model(graph, text_encoder=encoder)
    assert torch.get_rng_state().equal(state)
    model.save_pretrained(tmp_path / "saved")
    for name in ("run", "saved"):
        loaded = AutoModel.from_pretrained(tmp_path / name)
        assert loaded.model_fingerprint() == model.model_fingerprint()
        assert scores(loaded.predict(**QUESTION)) == scores(model.predict(**QUESTION))
    assert "not trained on this graph" in (tmp_path / "run" / "README.md").read_text()


def test_a_graph_with_no_text_is_completed_by_its_edges(graph, encoder):
    numbered = graph.with_text({"name": {id_: id_ for id_ in graph.entities["id"].to_pylist()}})
    numbered = replace(numbered, entities=numbered.entities.set_column(2, "description", [[""] * 60]))
    result = evaluate_model(pretrained_model(numbered, text_encoder=encoder), numbered)
    assert result["mrr"] > 4 * result["baselines"]["chance"]["mrr"]


def test_reading_options_are_for_a_source_that_is_still_to_be_read(graph, encoder):
    model = pretrained_model([("w1", "w2"), ("w2", "w3")], relation="cites", text_encoder=encoder)
    assert list(model.graph.relations.ids) == ["cites"]
    with pytest.raises(IHTError, match="takes no relation="):
        pretrained_model(graph, relation="cites", text_encoder=encoder)


def test_only_what_has_changed_is_computed_again(graph, encoder, work, tmp_path, monkeypatch):
    texts, countings, first = work(graph, encoder)
    assert texts > 50 and countings == 1
    assert work(graph, encoder) == (0, 0, first)
    assert work(grown_graph(graph, [("000", "child_of", "010")]), encoder)[:2] == (0, 1)
    edited = grown_graph(graph, [("new", "child_of", "010")], {"new": "w290 w1", "011": "w291 w1"})
    *done, rows = work(edited, encoder)
    assert done == [2, 1] and scores(rows) == scores(work(edited, encoder, use_cache=False)[2])

    for settings in ({"hidden_act": "relu"}, {"num_hidden_layers": 1}):
        assert work(graph, save_tiny_encoder(tmp_path / min(settings), **settings))[:2] == (texts, 1)
    other = AutoModel.from_pretrained(save_tiny_encoder(tmp_path / "other"))
    other.embeddings.LayerNorm.bias.data += 1
    other.save_pretrained(tmp_path / "other")
    assert work(graph, tmp_path / "other")[:2] == (texts, 1)
    monkeypatch.setattr(remembering, "COUNTS_VERSION", -1)
    assert work(graph, encoder) == (0, 1, first)
    monkeypatch.setattr("modeling_iht.no_training.model.fastest_precision", lambda _: "bf16")
    assert work(graph, encoder)[:2] == (texts, 1)


def test_the_cache_is_private_and_can_be_turned_off(graph, encoder, work, folder):
    cold = work(graph, encoder, use_cache=False)
    assert not folder.exists()
    assert work(graph, encoder) == work(graph, encoder, use_cache=False) == cold
    assert sorted(path.suffix for path in folder.iterdir()) == [".safetensors"] * 2
    assert os.name == "nt" or stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-9], lambda data: b"", lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]],
    ids=["cut off", "empty", "one bit"],
)
def test_a_damaged_cache_costs_time_once(graph, encoder, work, folder, damage):
    cold = work(graph, encoder)
    for path in folder.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert work(graph, encoder) == cold
    assert work(graph, encoder) == (0, 0, cold[2])


def test_a_cache_that_cannot_be_written_costs_one_warning(graph, encoder, work, folder, monkeypatch, caplog):
    def disk_full(*_):
        raise OSError(28, "No space left on device")

    cold = work(graph, encoder, use_cache=False)
    (in_the_way := folder.parents[2]).write_text("")
    assert work(graph, encoder) == cold
    in_the_way.unlink()
    monkeypatch.setattr(cache, "save_file", disk_full)
    assert work(graph, encoder) == cold and not any(folder.iterdir())
    assert caplog.text.count("Cannot write to the cache") == 2 and "No space left" in caplog.text


def test_what_has_gone_unused_the_longest_makes_room(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 3 * cache.LEAST_BYTES_COUNTED)
    kept = Cache.of_user()
    for age, name in enumerate("cba", 1):
        kept.write(name, {"x": np.arange(3)})
        os.utime(folder / f"{name}.safetensors", (1000 - age, 1000 - age))
    assert kept.read("a")["x"].tolist() == [0, 1, 2]
    kept.write("d", {"x": np.arange(3)})
    kept.write("too big", {"x": np.zeros(cache.MOST_BYTES + 1, np.uint8)})
    assert kept.names("") == ["a", "c", "d"]


def test_two_writers_and_a_reader_see_only_whole_entries(caplog):
    def write(value):
        for _ in range(20):
            Cache.of_user().write("shared", {"x": np.full(100_000, value)})

    reader = Cache.of_user()
    reader.write("shared", {"x": np.full(100_000, 1)})
    writers = [threading.Thread(target=write, args=(value,)) for value in (1, 2)]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        assert set(np.unique(reader.read("shared")["x"])) in ({1}, {2})
    assert "Cannot write" not in caplog.text


def test_score_uses_every_edge_and_so_does_predict_unless_the_split_is_the_users(
    ask, links, graph, dataset, encoder
):
    drawn = load_graph(links)
    whole = replace(drawn, train=np.concatenate([*drawn.splits.values()]), validation=drawn.test[:0])
    assert len(drawn.test) and len(drawn.validation)
    for source, evidence in ((links, replace(whole, test=drawn.test[:0])), (dataset, graph)):
        model = pretrained_model(evidence, text_encoder=encoder)
        expected = model.predict(**QUESTION | {"head": "w112 w1"})
        assert scores(ask("predict", source, *ASKING, "--json").json()) == scores(expected)
        found = ask("score", source, "--relation", "child_of", "--json").json()
        everything = pretrained_model(evidence, text_encoder=encoder, all_edges=True)
        assert found == everything.score_triples(relation="child_of")


def test_evaluate_needs_no_model(ask, graph, dataset, encoder):
    expected = evaluate_model(pretrained_model(graph, text_encoder=encoder), graph)
    assert ask("evaluate", dataset, "--json").json() == expected


def test_suggest_gives_its_rules_and_says_that_nothing_was_trained(ask, links, tmp_path):
    links.write_text(links.read_text().replace("child_of", "<b>child</b>").replace("w1", "<b>w1"))
    table, report = tmp_path / "out.csv", tmp_path / "report.html"
    for _ in range(2):  # its own output is replaced unasked
        result = ask("suggest", links, "--output_file", table, "--report", report, "--json").json()
    assert result["quality"]["overall"]["queries"] and result["splits"]["validation"]
    rules = [path["rule"] for row in result["suggestions"] for path in row["paths"]]
    rule = next(rule for rule in rules if "<b>" in rule)
    page = report.read_text(encoding="utf-8")
    assert rule in table.read_text(encoding="utf-8-sig")
    assert (
        rule.replace("<", "&lt;").replace(">", "&gt;") in page
        and "<b>child" not in page
        and "<b>w1" not in page
    )
    assert "not trained on this graph" in page and "Learning curve" not in page and "links</bdi></h1>" in page

    assert not ask("suggest", links, "--output_file", tmp_path / "out.parquet").status
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == result["suggestions"]


def test_predict_prints_the_rules(ask, dataset):
    rules = [
        path["rule"] for path in ask("predict", dataset, *ASKING, "--paths", 3, "--json").json()[0]["paths"]
    ]
    printed = ask("predict", dataset, *ASKING, "--paths", 3).out
    assert rules and all(rule in printed for rule in rules)


def test_suggest_asks_no_question_twice(graph, encoder, monkeypatch):
    asked, best_answers = [], answers.best_answers

    def recording(model, questions, *others, **options):
        asked.extend(zip(questions.sources.tolist(), questions.relations.tolist(), strict=True))
        return best_answers(model, questions, *others, **options)

    model = pretrained_model(graph, text_encoder=encoder)
    monkeypatch.setattr(answers, "best_answers", recording)
    assert suggest(model, "child_of", max_questions=1000).rows
    assert len(asked) == len(set(asked)) > 100


def test_the_relation_that_is_asked_for_also_names_bare_pairs(ask, links, tmp_path):
    pairs = write_table(tmp_path / "pairs.csv", [("source", "target"), ("w1", "w2"), ("w2", "w3")])
    assert len(ask("predict", pairs, "--head", "w1", "--relation", "cites", "--json").json()) == 2
    mixed = ask("predict", pairs, "--dataset", links, *ASKING)
    assert mixed.status == 2 and "iht prepare --relation" in mixed.err


def test_column_options_describe_the_graph_and_not_the_questions(ask, tmp_path):
    table = write_table(tmp_path / "t.csv", [("x", "y", "z"), ("r", "w1", "w2"), ("r", "w2", "w3")])
    flags = "--relation_column", "x", "--head_column", "y", "--tail_column", "z"
    usual = write_table(tmp_path / "q.csv", [("head", "relation", "tail"), ("w1", "r", "w2")])
    assert ask("score", table, *flags, "--triples", usual, "--json").json()[0]["known"]
    odd = write_table(tmp_path / "odd.csv", [("y", "z"), ("w1", "w2")])
    assert "describe the graph's files" in ask("predict", table, *flags, "--queries", odd).err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["predict"], "Give a MODEL, or"),
        (["score", "model", "--dataset", "links.csv"], "not both"),
        (["predict", "model", "--entities", "nodes.csv"], "--entities has no effect"),
        (
            ["suggest", "model", "--output_file", "out.csv", "--encoding", "cp1252"],
            "--encoding has no effect",
        ),
        (
            ["evaluate", "model", "--dataset", "links.csv", "--text_encoder", "e"],
            "--text_encoder has no effect",
        ),
        (["suggest", "--dataset", "absent.csv", "--output_file", "out.pdf"], "must end in"),
        (["suggest", "--dataset", "links.csv", "--output_file", "links.csv", "--overwrite"], "is an input"),
        (["score", "--dataset", ".", "--output_file", "links.csv", "--overwrite"], "is an input"),
        (["score", "--dataset", "links.csv", "--output_file", "twin.csv", "--overwrite"], "is an input"),
    ],
)
def test_a_mistake_names_its_cause_before_any_work(iht, links, folder, monkeypatch, arguments, cause):
    monkeypatch.chdir(links.parent)
    os.link(links, "twin.csv")
    before, done = links.read_bytes(), iht(*arguments)
    assert done.status == 2 and cause in done.err
    assert links.read_bytes() == before and not folder.exists()
