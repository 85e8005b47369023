"""The default recipe with counts: its start, its held-back triples, and the mix that is fitted on those."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from processes import on_ranks
from safetensors.torch import load_file
from toy import (
    DEFAULT_MODEL,
    PowerCut,
    all_scores,
    at_step,
    cut_power,
    directed,
    entities_in,
    fine_tune,
    grown_graph,
    new_model,
    random_graph,
    same_weights,
    scripted_validation,
    slow_clock,
    train_tiny,
)
from transformers import AutoModel

from datasets_scripts import KnowledgeGraph
from datasets_scripts.splits import split_by_entities
from modeling_iht import IHTError, IHTForLinkPrediction, evaluate_model
from modeling_iht.batches.iht_collators import BlendCollator
from modeling_iht.models.counts import Counts
from modeling_iht.models.edges import Queries
from modeling_iht.models.neighborhood import Lookout
from modeling_iht.recipes.held_back import hold_back
from modeling_iht.recipes.iht_recipe import resolve_recipe
from modeling_iht.training.stage_runner import StageRunner

COUNTS = {"graph_counts": True}
WITHOUT_VALIDATION_CHOOSING = COUNTS | {"keep": "last"}


def trained(graph, encoder, folder, settings=COUNTS, **options):
    record = train_tiny(graph, encoder, folder, settings, **options)
    return record, AutoModel.from_pretrained(folder)


def validation_mrr(model, graph):
    """Filtered as a run's is, by no test triple."""
    return evaluate_model(model, replace(graph, test=graph.test[:0]), "validation", baselines=False)["mrr"]


def mix_of(model):
    """[directed relations, 2]: the weights of the learned part and of the counts."""
    return torch.stack(model.mix(torch.arange(2 * len(model.graph.relations))), dim=1).detach()


def test_the_default_has_counts_and_the_paper_and_its_variants_have_none(graph):
    def has_counts(base="default", of=graph, **chosen):
        return resolve_recipe(base, chosen, of, on_gpu=False).graph_counts

    assert has_counts() and has_counts(stages="table") and has_counts(of=split_by_entities(graph, 0))
    assert not has_counts("paper")
    for variant in ({"num_neighbors": 0}, {"early_fusion": True}, {"random_init": True}):
        assert not has_counts(**variant) and has_counts(**variant, graph_counts=True)


def test_no_steps_save_the_pretrained_counts_alone(graph, encoder, tmp_path):
    record, model = trained(graph, encoder, tmp_path, max_steps=0)
    settings = {"pooling": "mean", "similarity": "cosine", "max_tokens": 32}
    untrained = IHTForLinkPrediction.from_text_encoder(encoder, graph, **settings, **COUNTS)
    queries = Queries.from_triples(graph.validation)
    torch.testing.assert_close(all_scores(model, queries), all_scores(untrained, queries))
    assert record["validation"]["mrr"] == pytest.approx(validation_mrr(untrained, graph))


def test_the_saved_model_has_every_edge_and_the_records_figure(graph, blended):
    folder, record = blended
    model = AutoModel.from_pretrained(folder)
    assert record["steps"] == 60 and record["validation"]["stage"] == "blend"
    assert directed(model.graph.edges[:].triples()) == directed(graph.train)
    assert record["validation"]["mrr"] == pytest.approx(validation_mrr(model, graph))
    assert (mix_of(model) > 0).all()


@pytest.mark.parametrize("settings", [{}, {"early_fusion": True}, {"stages": "table,encode_once"}])
def test_only_the_blend_is_asked_the_held_back_triples_and_no_stage_sees_them(
    encoder, tmp_path, monkeypatch, settings
):
    graph, stage, asked, seen = random_graph(40, 300, held_out=0), [None], {}, {}
    view, step, count = Lookout.view, StageRunner.step, Counts.of

    def watched_step(runner, progress):
        stage[0] = runner.stage.name
        return step(runner, progress)

    def watched_view(lookout, *arguments, **options):
        if stage[0]:
            asked.setdefault(stage[0], set()).update(directed(lookout.queries.triples()))
            seen.setdefault(stage[0], set()).update(directed(lookout.edges[:].triples()))
        return view(lookout, *arguments, **options)

    def watched_count(of, *arguments):
        counted.append(directed(of.edges[:].triples()))
        return count(of, *arguments)

    counted = []
    monkeypatch.setattr(StageRunner, "step", watched_step)
    monkeypatch.setattr(Lookout, "view", watched_view)
    monkeypatch.setattr(Counts, "of", watched_count)
    train_tiny(graph, encoder, tmp_path, COUNTS | settings, max_steps=30, workers=0)
    held_back, everything = asked.pop("blend"), directed(graph.train)
    assert len(held_back) == pytest.approx(0.04 * len(everything), abs=4) and held_back < everything
    assert asked and not any(held_back & queries for queries in asked.values())
    assert all(edges == everything - held_back for edges in seen.values())
    assert counted == [everything - held_back, everything]


@pytest.mark.parametrize("inductive", [False, True])
def test_a_blend_scores_a_candidate_as_a_model_of_the_other_edges_does(encoder, inductive):
    graph = random_graph(entities=400, triples=2000, held_out=20)
    graph = split_by_entities(graph, 0) if inductive else graph
    model = new_model(graph, encoder, **DEFAULT_MODEL, **COUNTS, word_bonus=True)
    held_back = hold_back(model.graph, 0.02)
    queries = held_back.edges[:]
    batch = BlendCollator(model, held_back.rest, num_negatives=50)(queries, np.random.default_rng(0))
    logits = model(**batch).logits.detach()
    logits[:, :50] -= batch["log_weights"]
    _, columns = entities_in(model, batch)
    rows, places = logits.isfinite().nonzero(as_tuple=True)
    candidates = columns[rows, places]

    whole, model.graph = model.graph, held_back.rest
    torch.testing.assert_close(
        logits[rows, places], all_scores(model, queries)[rows, candidates], atol=1e-3, rtol=1e-3
    )
    assert (columns[np.arange(len(queries)), batch["labels"]] == queries.answers).all()
    assert len(rows) > 150 * len(queries) and set(candidates) <= set(whole.trained_entities)
    answers = directed(graph.train) & set(
        zip(queries.sources[rows], queries.relations[rows], candidates, strict=True)
    )
    assert answers == directed(queries.triples())


def test_the_mix_distrusts_what_was_learned_by_heart_also_for_a_relation_that_it_never_saw(encoder, tmp_path):
    graph = grown_graph(random_graph(entities=60, triples=1000, held_out=0), [("e1", "!rare", "e2")])
    settings = COUNTS | {"stages": "table", "learning_rate": 1e-2, "held_back_share": 0.2, "path_edges": 64}
    _, model = trained(graph, encoder, tmp_path, settings, max_steps=240)
    learned = mix_of(model)[:, 0]
    assert model.graph.relations.ids[0] == "!rare"
    assert learned.abs().max() < 0.3
    assert learned[:2].tolist() == pytest.approx([learned[2:].mean().item()] * 2, abs=0.1)

    model.add_entities(triples=[("e1", "a new one", "e3")])
    assert mix_of(model)[-2:].tolist() == [[0, 1], [0, 1]]


def test_a_run_that_never_beats_its_start_saves_its_start(graph, encoder, tmp_path, monkeypatch, caplog):
    train_tiny(graph, encoder, tmp_path / "start", COUNTS, max_steps=0)
    seen = scripted_validation(monkeypatch, [0.9, 0.5, 0.1])
    with caplog.at_level("INFO", "modeling_iht"):
        record = train_tiny(graph, encoder, tmp_path / "run", COUNTS, max_steps=90)
    assert record["validation"] == record["history"][0] and "as it began" in caplog.text
    assert "No step of its run validated better" in (tmp_path / "run" / "README.md").read_text()
    for name in ("model.safetensors", "entity_table.safetensors"):  # the second holds the counts too
        saved, start = (load_file(tmp_path / folder / name) for folder in ("run", "start"))
        torch.testing.assert_close(saved, start, rtol=0, atol=0)

    # Though below the start, each stage went on from the best trained weights, which validated second.
    stages = [entry["stage"] for entry in record["history"]]
    assert stages[1:3] == ["encode-once"] * 2 and stages[-2:] == ["table", "blend"]
    encoder_weights = [name for name in seen[0] if name.startswith("iht.entity")]
    assert all(torch.equal(seen[-2][name], seen[1][name]) for name in encoder_weights)
    assert not all(torch.equal(seen[2][name], seen[1][name]) for name in encoder_weights)
    assert all(torch.equal(seen[-1][name], seen[1][name]) for name in seen[0] if name.startswith("iht."))


@pytest.mark.parametrize("step", [3, 55, 58])
def test_a_crash_before_or_in_the_blend_resumes_to_the_same_weights(
    graph, encoder, blended, tmp_path, monkeypatch, step
):
    at_step(monkeypatch, step, cut_power)
    with pytest.raises(PowerCut):
        train_tiny(graph, encoder, tmp_path, WITHOUT_VALIDATION_CHOOSING, max_steps=60, save_steps=2)
    record = train_tiny(graph, encoder, tmp_path, resume=True)
    assert same_weights(blended[0], tmp_path)
    assert [entry["mrr"] for entry in record["history"]] == [entry["mrr"] for entry in blended[1]["history"]]


def test_a_resumed_run_still_falls_back_to_its_start(graph, encoder, tmp_path, monkeypatch):
    seen = scripted_validation(monkeypatch, [0.9, 0.1])
    at_step(monkeypatch, 20, cut_power)
    with pytest.raises(PowerCut):
        train_tiny(graph, encoder, tmp_path, COUNTS, max_steps=30, save_steps=2)
    train_tiny(graph, encoder, tmp_path, resume=True)
    torch.testing.assert_close(load_file(tmp_path / "model.safetensors"), seen[0], rtol=0, atol=0)


def test_two_ranks_fit_the_mix_that_one_does(encoder, tmp_path):
    graph = random_graph(entities=50, triples=600, held_out=10)
    settings = WITHOUT_VALIDATION_CHOOSING | {"stages": "table", "held_back_share": 0.3}
    on_ranks(
        2, train_tiny, graph, encoder, tmp_path / "two", settings | {"table_batch_size": 16}, max_steps=24
    )
    _, one = trained(graph, encoder, tmp_path / "one", settings, max_steps=24)
    assert (mix_of(one) - 0.5).abs().max() > 0.03
    torch.testing.assert_close(
        mix_of(AutoModel.from_pretrained(tmp_path / "two")), mix_of(one), atol=2e-3, rtol=0
    )


def test_a_refit_trains_on_every_edge_and_keeps_the_mix(graph, encoder, blended, tmp_path):
    _, model = trained(graph, encoder, tmp_path, WITHOUT_VALIDATION_CHOOSING, max_steps=67, refit=True)
    before = AutoModel.from_pretrained(blended[0])  # the same run, less the refit's 7 steps
    assert directed(model.graph.edges[:].triples()) == directed(np.concatenate([*graph.splits.values()]))
    assert torch.equal(mix_of(model), mix_of(before))
    assert not torch.equal(model.iht.context.relations.weight, before.iht.context.relations.weight)


def test_a_blended_model_grows_and_suggests_by_command(blended, iht, tmp_path):
    (tmp_path / "new.csv").write_text("id,name\nnewcomer,w1 w2\n")
    (tmp_path / "edges.csv").write_text("head,relation,tail\nnewcomer,child_of,000\nnewcomer,admires,004\n")
    files = ["--entities", tmp_path / "new.csv", "--triples", tmp_path / "edges.csv"]
    added = iht("add", blended[0], *files, "--output_dir", tmp_path / "more", "--json")
    assert [added.json()[f"added_{kind}"] for kind in ("entities", "relations", "triples")] == [1, 1, 2]
    old, new = (AutoModel.from_pretrained(folder) for folder in (blended[0], tmp_path / "more"))
    assert torch.equal(mix_of(new)[:-2], mix_of(old))
    assert new.predict(head="newcomer", relation="admires", include_known=True)[0]["id"] == "004"

    outputs = ["--output_file", tmp_path / "links.csv", "--report", tmp_path / "report.html"]
    assert iht("suggest", tmp_path / "more", *outputs, "--json").json()["suggestions"]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "the blend weighs both" in page and "pre-trained one" not in page


def test_a_checkpoint_starts_as_it_ended_on_its_graph_and_with_the_counts_alone_on_another(
    graph, checkpoint, blended, tmp_path
):
    queries = Queries.from_triples(graph.validation)
    for name, source in (("with counts", blended[0]), ("gains them", checkpoint)):
        fine_tune(graph, source, tmp_path / name, COUNTS)
        old, new = (AutoModel.from_pretrained(folder) for folder in (source, tmp_path / name))
        torch.testing.assert_close(all_scores(new, queries), all_scores(old, queries), atol=1e-4, rtol=0)

    other = KnowledgeGraph.from_triples([(f"w{n}", "child_of", f"w{n // 2}") for n in range(1, 30)])
    fine_tune(other, blended[0], tmp_path / "other", COUNTS)
    assert mix_of(AutoModel.from_pretrained(tmp_path / "other")).tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize("triples", [1, 2, 12])
def test_a_tiny_graph_with_no_validation_trains(encoder, tmp_path, triples):
    graph = KnowledgeGraph.from_triples([(f"w{n % 5}", "r", f"w{5 + n % 3}") for n in range(triples)])
    record, model = trained(graph, encoder, tmp_path, max_steps=12)
    assert record["validation"] is None and record["steps"] == 12
    # A relation's last triple cannot be spared, and a single one says too little to move the mix.
    expected = [1, 0] if triples == 1 else [0.5, 0.5]
    assert mix_of(model).tolist() == [pytest.approx(expected, abs=0.01)] * 2


def test_a_run_keeps_to_its_minutes_and_drops_training_before_any_layer(encoder, tmp_path, monkeypatch):
    now, _ = slow_clock(monkeypatch)
    graph, count = random_graph(entities=200, triples=800, held_out=10), Counts.of

    def timed_count(*arguments):
        now[0] += 10
        return count(*arguments)

    monkeypatch.setattr(Counts, "of", timed_count)
    # The start takes 40 s to encode and 10 to count, and timing the encoder takes 42 s before it.
    for minutes, stages in ((2.5, ["start"]), (8, ["start", "encode-once", "table", "blend"])):
        now[0] = 0
        record = train_tiny(graph, encoder, tmp_path / str(minutes), COUNTS, max_minutes=minutes)
        assert list(dict.fromkeys(entry["stage"] for entry in record["history"])) == stages
        assert record["settings"]["entity_layers"] == 0 and now[0] <= 60 * minutes
    assert now[0] > 0.85 * 8 * 60
    with pytest.raises(IHTError, match="too little"):
        train_tiny(graph, encoder, tmp_path / "refused", COUNTS, max_minutes=0.8)
