"""The contract that every score term keeps, and adding one as the docs say."""

import os
import pickle
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from toy import ROOT, all_scores, entities_in, fine_tune, grown_graph, new_model, random_graph, train_tiny
from transformers import AutoModel

from modeling_iht import ClusterSampler, EncodeOnceCollator, IHTCollator, TableCollator
from modeling_iht.models.edges import EdgeIndex, Queries
from modeling_iht.models.terms import TERMS
from modeling_iht.recipes.iht_recipe import IHTRecipe

each_term = pytest.mark.parametrize("term", TERMS, ids=lambda term: term.name)
# The counts are made anew whenever the graph changes. test_counts.py has their form of these rules.
each_learned_term = pytest.mark.parametrize(
    "term", [term for term in TERMS if term.name != "counts"], ids=lambda term: term.name
)


def model_with(term, encoder, graph=None):
    """The term alone, with random weights. It ignores the context, whose neighbours training picks anew."""
    model = new_model(graph or random_graph(60, 150, 0), encoder, **{term.switch: True})
    model.graph = replace(model.graph, pair_keep_rate=1.0)
    if model.mix:
        model.mix.initialize()
    model.iht.context.register_forward_hook(lambda _, __, out: (0 * out[0], torch.ones_like(out[1])))
    return model


@each_term
@pytest.mark.parametrize("kind", ["paper", "table", "encode_once"])
def test_training_and_ranking_give_a_candidate_one_score(encoder, term, kind):
    model = model_with(term, encoder)
    graph = model.graph
    if kind == "encode_once":
        collator = EncodeOnceCollator(model)
        batch = collator(ClusterSampler(graph.edges, graph.trained_entities, 30, 6, 0).draw())
    else:
        collator = (TableCollator if kind == "table" else IHTCollator)(model, 25)
        batch = collator(graph.edges[:])  # every entity is an end, so none is shown without its edges
    rows, columns = entities_in(model, batch)
    answers = columns[np.arange(len(columns)), batch["labels"]]
    expected = all_scores(
        model, Queries(rows[batch["context_rows"][:, 0]], batch["relations"].numpy(), answers)
    )
    logits = model(**batch).logits
    counts, earned = logits.isfinite(), logits - model(**batch | {"terms": {}}).logits
    assert earned[counts].abs().max() > 0.05
    expected = expected.gather(1, torch.from_numpy(columns))
    torch.testing.assert_close(earned[counts], expected[counts], atol=1e-4, rtol=1e-4)


@each_learned_term
def test_a_query_scores_as_if_its_triple_had_never_been_there(encoder, term):
    model = model_with(term, encoder)
    graph, triples = model.graph, model.graph.edges[:8].triples()
    for triple in triples:
        queries, model.graph = Queries.from_triples(triple), graph
        hidden = all_scores(model, queries)
        removed = EdgeIndex.from_triples(triple[None], len(graph.entities), len(graph.relations))
        model.graph = replace(graph, edges=graph.edges.without(removed))
        absent = all_scores(model, replace(queries, answers=np.array([-1, -1])))
        torch.testing.assert_close(hidden, absent, atol=1e-5, rtol=1e-4)


@each_learned_term
def test_a_text_scores_like_a_new_entity_with_that_text(encoder, term):
    model = model_with(term, encoder)
    name, options = model.graph.entities.names[3], {"relation": "r1", "top_k": 99, "include_known": True}
    by_text = {row["id"]: row["score"] for row in model.predict(head_text=name, **options)}
    model.add_entities([{"id": "new", "name": name}])
    by_id = {row["id"]: row["score"] for row in model.predict(head="new", **options) if row["id"] != "new"}
    assert by_text == pytest.approx(by_id, abs=1e-5)


@each_term
def test_features_need_no_weights_and_only_the_seed(encoder, term):
    model = model_with(term, encoder)
    queries, collator = model.graph.edges[::5], TableCollator(model, 10)
    expected = collator(queries, np.random.default_rng(0))
    model.to("meta")
    elsewhere = pickle.loads(pickle.dumps(collator))
    torch.testing.assert_close(elsewhere(queries, np.random.default_rng(0)), expected, rtol=0, atol=0)


@each_term
def test_its_declarations_are_true(encoder, term):
    few, many = (model_with(term, encoder, random_graph(30, 200, 0, count)) for count in (2, 5))
    own, more = (dict(getattr(model, term.name).named_parameters()) for model in (few, many))
    assert {name.split(".")[0] for name in own if own[name].shape != more[name].shape} == set(
        term.by_relation
    )
    assert set(term.rates) <= {name.split(".")[0] for name in own}
    assert {term.switch, *term.rates.values()} <= IHTRecipe.settings().keys()
    few(**TableCollator(few, 10)(few.graph.edges[:])).loss.backward()
    assert all(weight.grad.any() for weight in own.values())


@each_learned_term
def test_it_is_trained_saved_and_carried_over_to_a_graph_in_another_order(graph, encoder, tmp_path, term):
    settings = {other.switch: other is term for other in TERMS} | {"keep": "last", "stages": "table"}
    train_tiny(graph, encoder, tmp_path / "old", settings, max_steps=10)
    grown = grown_graph(graph, [("000", "a first relation", "111")])
    fine_tune(grown, tmp_path / "old", tmp_path / "new")
    old, new = (AutoModel.from_pretrained(tmp_path / name) for name in ("old", "new"))
    assert new.graph.relations.find("child_of") != old.graph.relations.find("child_of")
    query = {
        "head": "054",
        "relation": "child_of",
        "candidates": ["050", "051", "052", "060"],
        "include_known": True,
    }
    before, after = ({row["id"]: row["score"] for row in model.predict(**query)} for model in (old, new))
    assert after == pytest.approx(before, abs=1e-4)
    setattr(old, term.name, None)
    assert {row["id"]: row["score"] for row in old.predict(**query)} != pytest.approx(before, abs=1e-3)


def test_the_term_in_the_architecture_page_works_as_one_new_file(graph, encoder, tmp_path):
    replace(graph, validation=graph.test[:0]).save(dataset := tmp_path / "graph")
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    code = re.search(r"## Adding a score term.*?```python\n(.*?)```", page, re.DOTALL)[1]
    models = shutil.copytree(ROOT / "modeling_iht", tmp_path / "modeling_iht") / "models"
    (models / "reverse_bonus.py").write_text(code)
    listing = (models / "terms.py").read_text().replace("CountTerm)", "CountTerm, ReverseBonus)")
    (models / "terms.py").write_text(
        listing.replace("from .score", "from .reverse_bonus import ReverseBonus\nfrom .score")
    )
    script = f"""
import modeling_iht.cli, transformers
flags = "--reverse_bonus --no-path_bonus --stages table --max_steps 15 --table_batch_size 32".split()
flags += ["--dataset", {str(dataset)!r}, "--text_encoder", {str(encoder)!r}, "--output_dir", "run"]
assert not modeling_iht.cli.run(["train", *flags])
model = transformers.AutoModel.from_pretrained("run")
print(model.reverse.relations.weight[2 * model.graph.relations.find("married_to")].item())
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) > 0.05 and (tmp_path / "run" / "reverse_bonus.py").exists()
