"""`--init_from` on a graph that has grown, and what a model's ancestors were trained on."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from toy import fine_tune, grown_graph, random_graph, train_kge, train_tiny
from transformers import AutoModel

from modeling_iht import IHTError, IHTForLinkPrediction, classify_triples, evaluate_model, suggest

NEW_TRIPLES = [("!first", "child_of", "000"), ("!first", "a new relation", "001")]
NEW_NAMES = {"!first": "w250 w0", "012": "w251 w1"}


def scores(model, **query):
    rows = model.predict(**query, top_k=999, include_known=True)
    return {row["id"]: row["score"] for row in rows}


@pytest.mark.parametrize(
    ("model", "text", "settings"),
    [
        ("iht", None, {"word_bonus": True, "path_hops": 2, "max_tokens": 9, "text_prefix": "w7 "}),
        ("iht", None, {"early_fusion": True}),
        ("complex", None, {}),
        ("rotate", "word-average", {"norm": 1}),
        ("transe", "none", {}),
    ],
)
def test_on_the_same_graph_it_starts_as_it_ended_and_never_ends_worse(
    graph, encoder, tmp_path, model, text, settings
):
    trainer = train_tiny if model == "iht" else train_kge
    first = trainer(graph, text or encoder, tmp_path / "old", settings, model=model, max_steps=30)
    fine_tune(graph, tmp_path / "old", tmp_path / "same", model=model, seed=1)
    old, same = (AutoModel.from_pretrained(tmp_path / name) for name in ("old", "same"))
    for query in ({"head": "002", "relation": "child_of"}, {"tail": "031", "relation": "married_to"}):
        assert scores(same, **query) == pytest.approx(scores(old, **query), abs=1e-4)

    ruinous = {"learning_rate": 0.3 if model == "iht" else 30.0}
    record = fine_tune(graph, tmp_path / "old", tmp_path / "more", ruinous, model=model, max_steps=3)
    start, *_ = record["history"]
    assert (start["step"], start["mrr"]) == (0, pytest.approx(first["validation"]["mrr"]))
    kept = evaluate_model(
        AutoModel.from_pretrained(tmp_path / "more"), replace(graph, test=graph.test[:0]), "validation"
    )
    assert kept["mrr"] == pytest.approx(max(entry["mrr"] for entry in record["history"]))


@pytest.mark.parametrize("settings", [{}, {"stages": "encoder,projection,table"}])
def test_an_embedding_model_keeps_the_rows_whose_id_and_text_it_knows(graph, encoder, tmp_path, settings):
    train_kge(graph, encoder, tmp_path / "old", model="complex", max_steps=60)
    grown = grown_graph(graph, NEW_TRIPLES, NEW_NAMES)
    fine_tune(grown, tmp_path / "old", tmp_path / "new", settings, model="complex")
    old, new = (AutoModel.from_pretrained(tmp_path / name) for name in ("old", "new"))
    for row, id_ in enumerate(new.graph.entities.ids):
        if id_ in NEW_NAMES:  # placed by its text, as `iht add` would
            torch.testing.assert_close(
                new.entity_table()[row], old.encode_entities([new.entity_text(row)])[0]
            )
        else:
            assert torch.equal(new.entity_table()[row], old.entity_table()[old.graph.entities.find(id_)])
    for id_ in old.graph.relations.ids:
        before, after = (m.relations.weight.view(-1, 2, 32)[m.graph.relations.find(id_)] for m in (old, new))
        assert torch.equal(before, after)


def test_with_no_text_known_rows_stay_and_new_ones_lie_as_far_out(graph, tmp_path):
    train_kge(graph, "none", tmp_path / "old", max_steps=60)
    old, grown = AutoModel.from_pretrained(tmp_path / "old"), grown_graph(graph, NEW_TRIPLES, NEW_NAMES)
    fine_tune(grown, tmp_path / "old", tmp_path / "start", model="transe")
    table = AutoModel.from_pretrained(tmp_path / "start").entity_table()
    radii = (table - table.mean(0)).norm(dim=1)
    assert radii[0].item() == pytest.approx(radii.mean().item(), rel=0.3)  # "!first"

    fine_tune(
        graph,
        tmp_path / "old",
        tmp_path / "part",
        {"keep": "last"},
        model="transe",
        max_steps=1,
        train_fraction=0.2,
    )
    part = AutoModel.from_pretrained(tmp_path / "part")
    edgeless = np.setdiff1d(np.arange(60), part.graph.trained_entities)
    assert len(edgeless) and torch.equal(part.entity_table()[edgeless], old.entity_table()[edgeless])


def test_on_other_entities_an_embedding_model_reads_its_relations_anew(encoder, tmp_path):
    train_kge(random_graph(40, 200, 5, seed=0), encoder, tmp_path / "old", model="complex", max_steps=30)
    fine_tune(random_graph(40, 200, 5, seed=1), tmp_path / "old", tmp_path / "new", model="complex")
    new = AutoModel.from_pretrained(tmp_path / "new")
    torch.testing.assert_close(new.relations.weight, new.text.relation_vectors(new.relation_encodings()))


def test_tables_go_on_at_their_own_rate_and_a_new_loss_brings_its_margin(graph, tmp_path):
    before = train_kge(graph, "none", tmp_path / "old", recipe="paper", max_steps=1)["settings"]
    same, other = (
        fine_tune(graph, tmp_path / "old", tmp_path / name, settings, model="transe")["settings"]
        for name, settings in (("same", {}), ("other", {"loss": "max_margin"}))
    )
    assert all(same[name] == before[name] for name in ("optimizer", "learning_rate", "loss", "margin"))
    assert (other["margin"], other["regularization"]) == (4, 0)


def test_a_relation_with_another_text_starts_anew_and_text_starts_only_new_ones(graph, checkpoint, tmp_path):
    renamed = graph.with_text(relations={"name": {"child_of": "w5"}})
    fine_tune(renamed, checkpoint, tmp_path, {"relation_init": "text"})
    old, new = (
        AutoModel.from_pretrained(f).iht.context.relations.weight.view(2, -1) for f in (checkpoint, tmp_path)
    )
    assert graph.relations["id"].to_pylist() == ["child_of", "married_to"]
    assert [torch.equal(*rows) for rows in zip(old, new, strict=True)] == [False, True]


@pytest.fixture(scope="module")
def resplit(graph):
    """Seven of its test triples and three of its validation triples trained the `checkpoint`."""
    validation, test = np.r_[graph.validation, graph.train[7:10]], np.r_[graph.test, graph.train[:7]]
    return replace(graph, train=graph.train[10:], validation=validation, test=test)


@pytest.mark.parametrize("by_way_of", ["nothing", "an unrelated graph", "its encoder", "python"])
def test_what_any_ancestor_was_trained_on_is_in_no_figure(graph, resplit, checkpoint, tmp_path, by_way_of):
    parent, folder = checkpoint, tmp_path / "child"
    if by_way_of == "an unrelated graph":
        fine_tune(random_graph(20, 80, 5), checkpoint, parent := tmp_path / "between")
    if by_way_of == "python":
        IHTForLinkPrediction.from_text_encoder(checkpoint, resplit).save_pretrained(folder)
    else:
        record = (
            train_kge(resplit, checkpoint, folder, max_steps=3)
            if by_way_of == "its encoder"
            else fine_tune(resplit, parent, folder, max_steps=3)
        )
        assert (record["validation"]["left_out"], record["validation"]["queries"]) == (
            3,
            2 * len(graph.validation),
        )
    model = AutoModel.from_pretrained(folder)
    result = evaluate_model(model, resplit, baselines=False)
    assert (result["left_out"], result["queries"]) == (7, 2 * len(graph.test))
    assert classify_triples(model, resplit)["left_out"] == 7
    assert suggest(model, top_k=3).assessment["splits"]["test"] == len(graph.test)


def test_a_split_that_an_ancestor_has_seen_whole_is_refused_unless_the_weights_are_new(
    graph, checkpoint, tmp_path
):
    seen = replace(graph, train=graph.train[7:], test=graph.train[:7])
    fine_tune(seen, checkpoint, tmp_path / "child")
    with pytest.raises(IHTError, match="one that it started from"):
        evaluate_model(AutoModel.from_pretrained(tmp_path / "child"), seen)
    train_tiny(seen, checkpoint, tmp_path / "anew", {"random_init": True}, max_steps=0)
    assert evaluate_model(AutoModel.from_pretrained(tmp_path / "anew"), seen)["left_out"] == 0
