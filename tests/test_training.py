import json
import re
import shutil
import signal
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toy import (
    PowerCut,
    contents,
    cut_power,
    family_graph,
    random_graph,
    same_weights,
    save_tiny_encoder,
    scripted_validation,
    slow_clock,
    train_tiny,
    training_mrr,
)
from transformers import AutoModel

from datasets_scripts.splits import split_by_entities
from modeling_iht import IHTError, IHTForLinkPrediction, evaluate_model
from modeling_iht.evaluation.validation import Validator
from modeling_iht.kernels import int8
from modeling_iht.models.model_graph import ModelGraph
from modeling_iht.ranks import Ranks
from modeling_iht.recipes.iht_recipe import PAPER, resolve_recipe
from modeling_iht.recipes.iht_stages import build_model, build_stages
from modeling_iht.training.loop import Loop
from modeling_iht.training.stage_runner import StageRunner

TINY_PAPER = {"entity_layers": 2, "total_batch_size": 0, "context_layers": 1, "context_width": 0}


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("default", {}),
        ("default", {"num_neighbors": 0, "stages": "table,encode_once,table", "random_init": True}),
        ("default", {"early_fusion": True, "entity_text": "names"}),
        ("paper", TINY_PAPER),
        ("paper", TINY_PAPER | {"num_neighbors": 0, "entity_text": "names", "random_init": True}),
    ],
)
def test_every_variant_learns_a_small_graph_by_heart(encoder, tmp_path, recipe, settings):
    graph = random_graph(entities=16, triples=24, held_out=0, relations=2)
    rates = {
        "learning_rate": 3e-3,
        "encoder_learning_rate": 3e-3,
        "dropout": 0,
        "max_grad_norm": 1,
    }
    if settings.get("random_init"):
        del rates["encoder_learning_rate"]
    if recipe == "paper" or settings.get("early_fusion"):
        rates["batch_size"] = 48
    train_tiny(
        graph,
        encoder,
        tmp_path,
        rates | settings,
        recipe=recipe,
        max_steps=300 if recipe == "default" else 600,
    )
    assert training_mrr(AutoModel.from_pretrained(tmp_path)) > 0.95


def test_the_default_recipe_generalises(graph, encoder, tmp_path):
    settings = {"random_init": True, "learning_rate": 3e-3}
    train_tiny(graph, encoder, tmp_path, settings, max_steps=300)
    result = evaluate_model(AutoModel.from_pretrained(tmp_path), graph)
    assert result["mrr"] > 3 * result["baselines"]["frequent_answers"]["mrr"]


def test_a_seed_and_max_steps_repeat_exactly(graph, encoder, checkpoint, tmp_path):
    for seed in (0, 1):
        record = train_tiny(graph, encoder, tmp_path / str(seed), max_steps=60, seed=seed, max_minutes=600)
        assert record["steps"] == 60
        assert same_weights(checkpoint, tmp_path / str(seed)) == (seed == 0)


def test_beside_max_steps_ample_minutes_change_no_setting(graph, encoder, tmp_path):
    first, second = (
        train_tiny(graph, encoder, tmp_path / str(minutes), max_steps=0, max_minutes=minutes)
        for minutes in (None, 600)
    )
    assert first["settings"] == second["settings"]


@pytest.mark.parametrize("steps", [0, 1, 2, 5])
def test_max_steps_counts_over_all_stages(graph, encoder, tmp_path, steps):
    assert train_tiny(graph, encoder, tmp_path, max_steps=steps)["steps"] == steps
    initial = IHTForLinkPrediction.from_text_encoder(
        encoder, graph, pooling="mean", similarity="cosine", max_tokens=32
    )
    assert torch.equal(AutoModel.from_pretrained(tmp_path).entity_table(), initial.entity_table()) == (
        steps == 0
    )


def test_the_paper_recipe_has_the_papers_settings(encoder):
    assert (PAPER.text_encoder, PAPER.entity_layers, PAPER.context_layers) == (
        "google-bert/bert-base-uncased",
        9,
        3,
    )
    assert (PAPER.pooling, PAPER.similarity, PAPER.max_tokens, PAPER.num_neighbors) == ("cls", "dot", 27, 5)
    assert (PAPER.negatives, PAPER.batch_size, PAPER.keep) == (1000, 128, "last")
    assert resolve_recipe("paper", {}, family_graph(), on_gpu=True) == PAPER

    graph = ModelGraph.from_knowledge_graph(random_graph(entities=500, triples=3000, held_out=0))
    recipe = replace(PAPER, text_encoder=str(encoder), entity_layers=2)
    model = build_model(recipe, graph)
    for ranks in (1, 16):
        (stage,) = build_stages(recipe, model, np.empty((0, 3)), seed=0, ranks=Ranks(0, ranks))
        assert 128 * stage.feed.accumulation * ranks == 2048
        assert stage.steps == np.ceil(10 * len(graph.edges) / 2048)
    rates = {weight: rate for rate, weights in stage.learning_rates for weight in weights}
    for name, weight in model.named_parameters():
        assert rates[weight] == (3e-5 if name.startswith("iht.entity.encoder") else 5e-4)
    factors = [PAPER.rate_factor(progress) for progress in (0, 0.05, 0.1, 0.55, 1)]
    assert factors == pytest.approx([0, 0.5, 1, 0.5, 0])


def test_the_default_follows_the_graphs_density_and_size_the_time_and_the_device():
    def default(graph, on_gpu=False, minutes=None):
        return resolve_recipe("default", {}, graph, on_gpu, minutes)

    sparse, dense = random_graph(200, 400, 0), random_graph(30, 1500, 0)
    assert default(dense).table_share > default(sparse).table_share > default(sparse, minutes=60).table_share
    short, long = default(sparse, minutes=10), default(sparse, minutes=20)
    assert replace(long, table_share=short.table_share) == short  # the minutes never change the model
    assert default(replace(dense, name="WN18RR")) == default(dense)
    assert "-base" in default(sparse, on_gpu=True).text_encoder
    inductive = split_by_entities(dense, seed=0)
    assert default(inductive).word_bonus and not short.word_bonus
    assert default(inductive).table_share == default(sparse).table_share
    assert default(inductive).batch_entities < default(sparse).batch_entities
    assert default(inductive, on_gpu=True).batch_entities == default(sparse, on_gpu=True).batch_entities


def test_a_large_table_is_encoded_in_8_bits_unless_that_is_turned_off(graph, encoder, tmp_path, monkeypatch):
    if not int8.is_available():
        pytest.skip("needs an x86 CPU")
    monkeypatch.setattr("modeling_iht.kernels.precision.LEAST_WORK_FOR_INT8", 0)
    for choice in (True, False):
        train_tiny(graph, encoder, tmp_path / str(choice), {"int8_encoding": choice}, max_steps=3)
        model = AutoModel.from_pretrained(tmp_path / str(choice))
        error = (model.entity_table() - model.encode_rows(np.arange(60))).norm(dim=1).max()
        assert 1e-4 < error < 0.1 if choice else error < 1e-5


def test_a_larger_encoder_gets_a_lower_rate_unless_one_is_set(graph, tmp_path):
    encoder = save_tiny_encoder(tmp_path / "wide", hidden_size=768, num_hidden_layers=6)
    for name, settings, rate in (("unset", {}, 1.5e-4), ("set", {"encoder_learning_rate": 1e-3}, 1e-3)):
        record = train_tiny(graph, encoder, tmp_path / name, settings, max_steps=0)
        assert record["settings"]["encoder_learning_rate"] == pytest.approx(rate)


@pytest.mark.parametrize("keep", ["best", "last"])
def test_the_kept_weights_and_table_are_the_best_or_the_last(graph, encoder, tmp_path, monkeypatch, keep):
    seen = []

    def peaks_at_the_second(validator, _):
        weights = {name: tensor.clone() for name, tensor in validator.model.state_dict().items()}
        seen.append((weights, validator.model.entity_table().clone()))
        return {
            "mrr": 1 / (1 + abs(len(seen) - 2)),
            "mr": 1.0,
            "queries": 1,
            "candidates": 60,
            "sampled": False,
        } | {f"hits_at_{k}": 1 for k in (1, 3, 10)}

    monkeypatch.setattr(Validator, "__call__", peaks_at_the_second)
    record = train_tiny(graph, encoder, tmp_path, {"keep": keep}, max_steps=90)
    kept = 1 if keep == "best" else -1
    assert len(seen) > 3 and record["validation"] == record["history"][kept]
    torch.testing.assert_close(load_file(tmp_path / "model.safetensors"), seen[kept][0], rtol=0, atol=0)
    assert torch.equal(load_file(tmp_path / "entity_table.safetensors")["table"], seen[kept][1])


def test_with_no_limit_a_stage_ends_when_it_no_longer_gains(graph, encoder, tmp_path, monkeypatch):
    settings = {"stages": "table", "min_steps": 15}  # 60 steps, and a validation every 10
    for name, more, options, steps in (
        ("no limit", {}, {}, 40),
        ("patient", {"patience": 3}, {}, 60),
        ("limit", {}, {"max_steps": 60}, 60),
    ):
        scripted_validation(monkeypatch, [0.1, 0.3, 0.2, 0.3, 0.4, 0.2, 0.2])
        record = train_tiny(graph, encoder, tmp_path / name, settings | more, **options)
        assert record["steps"] == pytest.approx(steps, abs=2)
        assert record["validation"]["mrr"] == (0.3 if steps == 40 else 0.4)


@pytest.fixture
def slow_machine(monkeypatch):
    return slow_clock(monkeypatch)


@pytest.mark.parametrize("max_steps", [None, 10**6])
def test_the_schedule_fits_itself_to_max_minutes(graph, encoder, tmp_path, slow_machine, max_steps):
    now, progress = slow_machine
    train_tiny(graph, encoder, tmp_path, max_minutes=4, max_steps=max_steps)
    assert 0.9 * 240 < now[0] <= 240
    for stage in ("encode-once", "table"):
        reached = [at for name, at in progress if name == stage]
        assert reached == sorted(reached) and reached[0] < 0.1 and 0.9 < reached[-1] < 1


def test_with_no_limit_a_run_says_how_long_it_will_take(encoder, tmp_path, slow_machine, monkeypatch, caplog):
    """An entity takes 0.2 s to encode. So the table takes 10 minutes, and 30 steps on 32 texts 10 more."""
    monkeypatch.setattr(Loop, "run", cut_power)
    settings = {"stages": "encode_once", "encode_once_epochs": 0.001, "min_steps": 30, "num_neighbors": 0}
    with caplog.at_level("INFO", "modeling_iht"), pytest.raises(PowerCut):
        train_tiny(random_graph(3000, 15_000, 10), encoder, tmp_path, settings)
    assert 20 <= int(re.search(r"should take about (\d+) minutes", caplog.text)[1]) <= 30


def test_a_budget_too_short_for_the_encoder_takes_fewer_layers_or_is_refused(encoder, tmp_path, slow_machine):
    graph, (now, _) = random_graph(entities=2000, triples=6000, held_out=10), slow_machine
    record = train_tiny(graph, encoder, tmp_path / "fits", max_minutes=7)
    assert record["settings"]["entity_layers"] == 1 and record["steps"] > 0 and now[0] <= 7 * 60
    with pytest.raises(IHTError, match=r"too little.* about [\d.]+ minutes"):
        train_tiny(graph, encoder, tmp_path / "refused", max_minutes=2)
    assert not (tmp_path / "refused").exists()


def test_validation_shrinks_to_fit_the_budget(encoder, tmp_path, slow_machine):
    graph, (now, _) = random_graph(entities=100, triples=9000, held_out=3000), slow_machine
    record = train_tiny(graph, encoder, tmp_path, max_minutes=3)  # all 6,000 queries would take two minutes
    assert record["validation"]["queries"] == 400 and record["steps"] > 30 and now[0] <= 3 * 60


def test_a_new_limit_counts_from_the_resume_and_the_old_one_from_the_start(
    graph, encoder, tmp_path, slow_machine, monkeypatch
):
    (now, _), timed_step = slow_machine, StageRunner.step

    def interrupted_after_five_minutes(*arguments):
        if now[0] > 300:
            signal.raise_signal(signal.SIGINT)
        return timed_step(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(StageRunner, "step", interrupted_after_five_minutes)
        train_tiny(graph, encoder, tmp_path / "old", max_minutes=8)
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    with pytest.raises(IHTError, match="too little"):
        train_tiny(graph, encoder, tmp_path / "new", resume=True, max_minutes=0.01)
    for name, minutes, seconds in (("old", 8, 180), ("new", 4, 240)):
        now[0] = 0
        train_tiny(graph, encoder, tmp_path / name, resume=True, max_minutes=minutes)
        assert 0.85 * seconds < now[0] <= seconds


def test_weights_that_an_update_has_ruined_are_never_saved(graph, encoder, tmp_path):
    unvalidated = replace(graph, validation=graph.validation[:0])
    with pytest.raises(IHTError, match="NaN or infinite at step 1"):
        train_tiny(unvalidated, encoder, tmp_path, {"learning_rate": 1e38}, max_steps=1, save_steps=1)
    assert not contents(tmp_path)


def test_a_nan_loss_is_an_error_and_the_earlier_model_stays(graph, encoder, tmp_path):
    train_tiny(graph, encoder, tmp_path, max_steps=3)
    before = contents(tmp_path)
    with pytest.raises(IHTError, match=r"loss turned NaN or infinite at step \d"):
        train_tiny(graph, encoder, tmp_path, {"learning_rate": 1e30}, max_steps=300, overwrite=True)
    assert contents(tmp_path) == before


def test_bf16_trains_and_saves_float32(graph, encoder, tmp_path):
    records = [
        train_tiny(graph, encoder, tmp_path / p, max_steps=6, mixed_precision=p) for p in ("no", "bf16")
    ]
    assert not same_weights(tmp_path / "no", tmp_path / "bf16")
    assert records[1]["validation"]["mr"] == pytest.approx(records[0]["validation"]["mr"], rel=0.2)
    model = AutoModel.from_pretrained(tmp_path / "bf16")
    assert model.dtype == model.current_encodings().dtype == torch.float32


def test_bf16_on_a_cpu_keeps_clear_of_fused_attention(graph, encoder, tmp_path, monkeypatch):
    monkeypatch.delattr(torch.nn.functional, "scaled_dot_product_attention")
    assert train_tiny(graph, encoder, tmp_path / "bf16", max_steps=3, mixed_precision="bf16")["steps"] == 3
    with pytest.raises(AttributeError, match="scaled_dot_product_attention"):
        train_tiny(graph, encoder, tmp_path / "fp32", max_steps=3)


def test_trackers_get_the_loss_and_the_validation(graph, encoder, tmp_path):
    train_tiny(graph, encoder, tmp_path, max_steps=9, report_to=("tensorboard",))
    events = EventAccumulator(str(tmp_path / "logs")).Reload()
    assert [event.step for event in events.Scalars("train/loss")] == list(range(1, 10))
    history = json.loads((tmp_path / "training_run.json").read_text())["history"]
    assert [event.value for event in events.Scalars("validation/mrr")] == pytest.approx(
        [h["mrr"] for h in history]
    )


def test_a_data_frame_trains_the_model_that_its_file_does(encoder, tmp_path):
    rows = [(f"w{n}", f"r{step}", f"w{(n + step) % 40}") for n in range(40) for step in (1, 2, 3)]
    frame = pd.DataFrame(rows, columns=["source", "relation", "target"])
    frame.to_csv(tmp_path / "links.csv", index=False)
    record = train_tiny(frame, encoder, tmp_path / "frame", max_steps=3)
    train_tiny(tmp_path / "links.csv", encoder, tmp_path / "file", max_steps=3)
    assert record["dataset"]["triples"] == len(rows) and same_weights(tmp_path / "frame", tmp_path / "file")
    assert train_tiny(frame, encoder, tmp_path / "frame", max_steps=3, resume=True) == record
    reversed_frame = frame.rename(columns={"source": "target", "target": "source"})
    with pytest.raises(IHTError, match="another graph"):
        train_tiny(reversed_frame, encoder, tmp_path / "frame", max_steps=3, resume=True)
