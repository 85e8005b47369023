"""The habits of Hugging Face users: `Trainer`, peft, NumPy settings, prefixes, callbacks and logging."""

import json
import logging
import os
import re
import subprocess
import sys
from dataclasses import replace
from functools import partial
from typing import Optional

import numpy as np
import pytest
import torch
import transformers
from peft import LoraConfig, get_peft_model
from toy import DEFAULT_MODEL, ROOT, SMALL, all_scores, directed, kge_model, same_weights, train_tiny
from transformers import AutoModel, Trainer

from modeling_iht import (
    IHTCollator,
    IHTError,
    IHTForLinkPrediction,
    PretrainKGECollator,
    Scorer,
    TableCollator,
    TrainingArguments,
    train,
)
from modeling_iht.models.edges import Queries
from modeling_iht.models.scorers import SCORERS

SETUPS = {
    "paper": ({}, IHTCollator),
    "terms": (DEFAULT_MODEL | {"word_bonus": True}, IHTCollator),
    "table": (DEFAULT_MODEL, TableCollator),
    "kge": (None, PretrainKGECollator),
    "kge-text": (None, lambda model: PretrainKGECollator(model, 5, shared=False, read="tokens")),
}


def assert_same_answers(*models):
    torch.testing.assert_close(*(all_scores(model, model.graph.edges[:5]) for model in models))


def new_trainer(setup, graph, encoder, folder, **arguments):
    torch.manual_seed(0)
    settings, collator = SETUPS[setup]
    if settings is None:
        model = kge_model(graph, encoder, scorer="complex", loss="softmax", vector_range=1.0)
    else:
        model = IHTForLinkPrediction.from_text_encoder(
            encoder, graph, context_layers=1, num_neighbors=8, **settings
        )
    rows = graph.to_datasets()["triples"]
    arguments = transformers.TrainingArguments(folder, **arguments)
    return Trainer(model, arguments, collator(model), rows["train"], rows["test"])


@pytest.mark.parametrize("setup", SETUPS)
def test_the_stock_trainer_trains_checkpoints_and_resumes(graph, encoder, tmp_path, setup):
    options = {"learning_rate": 3e-3, "save_steps": 15, "eval_strategy": "epoch"}
    trainer = new_trainer(setup, graph, encoder, tmp_path / "whole", **options)
    before = trainer.evaluate(trainer.train_dataset)["eval_loss"]
    trainer.train()
    assert trainer.evaluate(trainer.train_dataset)["eval_loss"] < before
    resumed = new_trainer(setup, graph, encoder, tmp_path / "resumed", **options)
    resumed.train(resume_from_checkpoint=str(tmp_path / "whole" / "checkpoint-15"))
    last = [tmp_path / name / "checkpoint-30" for name in ("whole", "resumed")]
    stopped, whole, again = (
        torch.nn.utils.parameters_to_vector(AutoModel.from_pretrained(folder).parameters())
        for folder in (tmp_path / "whole" / "checkpoint-15", *last)
    )
    assert (again - whole).norm() < 0.7 * (stopped - whole).norm()  # it draws other negatives
    assert resumed.state.log_history[0] == trainer.state.log_history[0]
    assert_same_answers(AutoModel.from_pretrained(last[0]), trainer.model)


@pytest.mark.parametrize("setup", ["paper", "table", "kge"])
def test_its_predictions_are_each_rows_two_ranks(graph, encoder, tmp_path, setup):
    has_edges = np.isin(graph.test[:, ::2], graph.train[:, ::2]).all(1)
    graph = replace(graph, validation=graph.test[:0], test=graph.test[has_edges][:7])
    trainer = new_trainer(setup, graph, encoder, tmp_path)
    model, queries, known = trainer.model, Queries.from_triples(graph.test), directed(graph.train)
    if setup == "table":  # no negative is shown without its edges
        trainer.data_collator.edgeless_rate = 0
    expected = [
        sum(
            scores[entity] >= scores[answer] - 1e-5
            for entity in {*model.graph.trained_entities, answer}
            if (source, relation, entity) not in known
        )
        for scores, source, relation, answer in zip(
            all_scores(model, queries), *vars(queries).values(), strict=True
        )
    ]
    ranks = trainer.predict(graph.to_datasets()["triples"]["test"]).predictions
    assert len(ranks) % 8  # Trainer cuts the last batch's output to its rows
    assert np.abs(ranks.T.ravel() - expected).max() <= 1 and np.mean(ranks.T.ravel() == expected) > 0.8


def test_accumulated_batches_are_averaged(graph, encoder, tmp_path):
    losses = [
        new_trainer("kge", graph, encoder, tmp_path, max_steps=1, gradient_accumulation_steps=count)
        .train()
        .training_loss
        for count in (1, 4)
    ]
    assert losses[1] == pytest.approx(losses[0], rel=0.3)


def test_a_missing_collator_and_rows_of_another_graph_are_named(graph, encoder, tmp_path):
    trainer = new_trainer("paper", graph, encoder, tmp_path)
    with pytest.raises(IHTError, match="data_collator=IHTCollator"):
        Trainer(trainer.model, trainer.args, train_dataset=trainer.train_dataset).train()
    for head in (60, -1, "000"):
        with pytest.raises(IHTError, match="numbers in the model's graph"):
            trainer.data_collator([{"head": head, "relation": 0, "tail": 1}])


@pytest.mark.parametrize("setup", ["paper", "kge-text"])
def test_checkpointing_works_and_label_smoothing_is_refused(graph, encoder, tmp_path, setup):
    trainer = new_trainer(setup, graph, encoder, tmp_path, max_steps=1, gradient_checkpointing=True)
    assert trainer.train().training_loss > 0 and any(
        getattr(m, "always_cache", 0) for m in trainer.model.modules()
    )
    with pytest.raises(IHTError, match="label_smoothing_factor"):
        new_trainer(setup, graph, encoder, tmp_path, label_smoothing_factor=0.1).train()


def documented(heading, encoder):
    page = (ROOT / "docs" / "trainer.md").read_text(encoding="utf-8")
    code = re.search(rf"## {heading}\n.*?```python\n(.*?)```", page, re.DOTALL)[1]
    return re.sub(r'"(sentence-transformers|google-bert)/[\w-]+"', repr(str(encoder)), code)


def test_the_documented_trainer_and_lora_examples(graph, encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph.save("my_graph")
    names = {}
    exec(documented("Trainer", encoder).replace("my_graph.csv", "my_graph"), names)
    assert names["ranks"].shape == (len(graph.test), 2)
    exec(documented("LoRA", encoder), names)
    saved, start = AutoModel.from_pretrained("runs/lora"), AutoModel.from_pretrained(encoder).state_dict()
    changed = [n for n, w in saved.iht.entity.encoder.state_dict().items() if not torch.equal(w, start[n])]
    assert changed and all(re.search(r"\.(query|value)\.weight", name) for name in changed)
    assert_same_answers(saved, names["model"])


def test_the_documented_way_to_train_a_default_model_further(graph, encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train_tiny(graph, encoder, "runs/mine", {"graph_counts": True}, max_steps=0)  # the counts alone
    rows = graph.to_datasets()["triples"]
    arguments = partial(transformers.TrainingArguments, learning_rate=3e-3)
    names = {"rows": rows, "Trainer": Trainer, "TrainingArguments": arguments, "IHTCollator": IHTCollator}
    exec(documented("From a trained model", encoder), names)
    before, after = (AutoModel.from_pretrained(f"runs/{name}") for name in ("mine", "further"))
    batch = names["collator"](list(rows["train"]))
    assert after(**batch).loss < 0.8 * before(**batch).loss
    assert after.parts_in_use() == ["learned", "counts"]
    torch.testing.assert_close(after.counts.state_dict(), before.counts.state_dict(), rtol=0, atol=0)
    assert_same_answers(after, names["model"])


def test_adapters_make_the_table_out_of_date_and_are_not_saved_unmerged(graph, encoder, tmp_path):
    model = IHTForLinkPrediction.from_text_encoder(encoder, graph)
    before = model.entity_table().clone()
    adapted = get_peft_model(model, LoraConfig(target_modules=r".*encoder.*\.value", init_lora_weights=False))
    with pytest.raises(IHTError, match="merge_and_unload"):
        model.save_pretrained(tmp_path)
    unmerged = adapted.entity_table().clone()
    assert not torch.allclose(unmerged, before, atol=1e-3)
    torch.testing.assert_close(adapted.merge_and_unload().entity_table(), unmerged, atol=1e-4, rtol=0)


def test_the_documented_optuna_search_prunes(graph, encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = (
        documented("Searching settings", encoder).replace("max_steps=300", "max_steps=6").replace("=20", "=2")
    )
    code = code.replace("settings = {", f"settings = {SMALL | {'text_encoder': str(encoder)}} | {{")
    monkeypatch.setattr("optuna.Trial.should_prune", lambda trial: trial.number == 1)
    exec(code, names := {"graph": graph})
    finished, pruned = names["study"].trials
    assert (finished.state.name, pruned.state.name) == ("COMPLETE", "PRUNED") and len(
        pruned.intermediate_values
    ) == 1
    assert finished.value == max(finished.intermediate_values.values())


def test_the_callback_gets_each_validation_and_changes_nothing(graph, encoder, blended, tmp_path):
    seen, settings = [], SMALL | {"text_encoder": encoder, "keep": "last"}
    arguments = TrainingArguments(tmp_path, settings=settings, max_steps=60, mixed_precision="no")
    record = train(graph, arguments, on_validation=seen.append)
    assert seen == record["history"] and same_weights(blended[0], tmp_path)
    assert (seen[0]["stage"], seen[-1]["stage"]) == ("start", "blend")


def test_numpy_numbers_are_settings(graph, encoder, tmp_path):
    settings = {"num_neighbors": np.int64(2), "learning_rate": np.float32(0.01), "word_bonus": np.True_}
    settings["path_hops"] = np.float64(2)
    options = {"max_steps": np.int32(1), "seed": np.uint8(3), "train_fraction": np.float32(0.9)}
    train_tiny(graph, encoder, tmp_path / "run", settings, **options)
    record = json.loads((tmp_path / "run" / "training_run.json").read_text())
    assert [record["settings"][name] for name in settings] == [2, 0.01, True, 2] and record["seed"] == 3
    model = IHTForLinkPrediction.from_text_encoder(encoder, graph, np.int64(1), max_tokens=np.int64(9))
    model.save_pretrained(tmp_path / "own")
    assert AutoModel.from_pretrained(tmp_path / "own").config.max_tokens == 9
    AutoModel.from_pretrained(tmp_path / "own", num_neighbors=np.int64(3)).save_pretrained(tmp_path / "own")
    assert AutoModel.from_pretrained(tmp_path / "own").config.num_neighbors == 3


@pytest.mark.parametrize("family", ["iht", "kge"])
def test_a_prefix_goes_before_every_text_that_the_encoder_reads(graph, encoder, tmp_path, family):
    def new(**settings):
        if family == "kge":
            return kge_model(graph, encoder, **settings)
        return IHTForLinkPrediction.from_text_encoder(encoder, graph, **settings)

    plain, prefixed = new(), new(text_prefix="w9 w8 ")
    prefixed.save_pretrained(tmp_path)
    model = AutoModel.from_pretrained(tmp_path)
    torch.testing.assert_close(model.encode_entities(["w1"]), plain.encode_entities(["w9 w8 w1"]))
    expected = plain.encode_tokens(plain.tokenize([f"w9 w8 {plain.entity_text(4)}"]))[0]
    torch.testing.assert_close(model.encodings()[4], expected)
    model.config.text_prefix = ""
    torch.testing.assert_close(model.encodings(), plain.encodings())
    with pytest.raises(IHTError, match="fills all 4 tokens"):
        new(text_prefix="w9 w8 ", max_tokens=4)


def test_messages_go_to_the_programs_own_logging(graph, encoder, tmp_path, caplog, capsys):
    train_tiny(graph, encoder, tmp_path / "told", max_steps=1)
    assert any(entry.name.startswith("modeling_iht") and "Saved" in entry.message for entry in caplog.records)
    assert "Saved" not in capsys.readouterr().err
    caplog.clear()
    with caplog.at_level(logging.WARNING, "modeling_iht"):
        train_tiny(graph, encoder, tmp_path / "quiet", max_steps=1)
    assert "Saved" not in caplog.text


@pytest.mark.parametrize(
    ("options", "settings", "lacks"),
    [
        ({}, {"batch_size": 64}, "the stage paper"),
        ({}, {"num_neighbors": 0, "path_hops": 2}, "num_neighbors above 0"),
        ({}, {"stages": "table", "encoder_learning_rate": 1e-4}, "a stage that trains a pre-trained encoder"),
        ({"recipe": "paper"}, {"entity_layers": 1, "table_negatives": 9}, "the stage table"),
        ({"recipe": "paper"}, {"entity_layers": 1, "relation_gates": True}, "residual_query"),
        ({"model": "complex"}, {"norm": 1}, "measures a distance"),
        ({"model": "transe"}, {"margin": 3}, "another loss than softmax"),
        ({"model": "transe"}, {"text_encoder": "none", "max_tokens": 9}, "a text encoder"),
        ({"model": "transe"}, {"steps": 5, "epochs": 2}, "steps 0"),
    ],
)
def test_a_setting_with_no_effect_is_refused(graph, encoder, tmp_path, options, settings, lacks):
    arguments = TrainingArguments(tmp_path / "run", settings={"text_encoder": encoder} | settings, **options)
    with pytest.raises(IHTError, match=f"{[*settings][-1]} has no effect without .*{lacks}"):
        train(graph, arguments)
    assert not (tmp_path / "run").exists()


class Scaled(Scorer):
    scale = 1.0

    def __init__(self, config):
        super().__init__(config)
        self.register_buffer("shift", torch.full((1,), 0.5), persistent=False)

    def move(self, sources: Optional[torch.Tensor], relations, sign):  # noqa: UP045
        return self.scale * sources * relations + self.shift


@pytest.mark.parametrize("scale", [1.0, 3.0])
def test_a_scorer_loads_with_its_constants_and_never_as_other_code(
    graph, tmp_path, monkeypatch, caplog, scale
):
    monkeypatch.setitem(SCORERS, "scaled", Scaled)
    monkeypatch.setattr(Scaled, "scale", scale)
    model = kge_model(graph, scorer="scaled")
    model.save_pretrained(tmp_path)
    assert_same_answers(model, AutoModel.from_pretrained(tmp_path))
    del SCORERS["scaled"]
    if scale == 1:
        assert_same_answers(model, AutoModel.from_pretrained(tmp_path, trust_remote_code=True))
    else:
        assert "other scores" in caplog.text
        with pytest.raises(IHTError, match="register_scorer"):
            AutoModel.from_pretrained(tmp_path, trust_remote_code=True)
        SCORERS["scaled"] = Scaled  # for monkeypatch to remove


OWN_SCORER = """
import torch.nn.functional as F
from torch import tanh
from modeling_iht import Scorer, TrainingArguments, register_scorer, train

PASSWORD, SCALE = "not for the checkpoint", 2.0


def squash(vectors):
    return SCALE * tanh(vectors)


class Squash(Scorer):
    if True:
        hinted: int = 1
    def move(self, sources, relations, sign):
        return F.softplus(squash(sources)) * relations


register_scorer("squash", Squash)
train({dataset!r}, TrainingArguments("run", model="squash", max_steps=3, settings={{"text_encoder": "none"}}))
from transformers import AutoModel
print(AutoModel.from_pretrained("run").predict(head="002", relation="child_of")[0]["score"])
"""


def test_a_scorer_from_a_script_opens_in_another_process(dataset, tmp_path, iht):
    (tmp_path / "script.py").write_text(OWN_SCORER.format(dataset=str(dataset)))
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Saved run" in done.stderr, done.stderr
    assert "PASSWORD" not in (tmp_path / "run" / "custom_scorer.py").read_text()
    ask = ["predict", tmp_path / "run", "--head", "002", "--relation", "child_of", "--json"]
    try:
        AutoModel.from_pretrained(tmp_path / "run", trust_remote_code=True).save_pretrained(tmp_path / "run")
        assert iht(*ask, "--trust_remote_code").json()[0]["score"] == pytest.approx(float(done.stdout))
        refused = iht(*ask)  # an earlier load's trust does not last
        assert refused.status == 2 and "--trust_remote_code" in refused.err
    finally:
        SCORERS.pop("squash", None)
    alone = 'import sys; sys.modules["modeling_iht"] = None; from transformers import AutoModel as A; '
    alone += 'print(A.from_pretrained("run", trust_remote_code=True).predict("002", "child_of")[0]["score"])'
    environment = os.environ | {"HF_MODULES_CACHE": str(tmp_path / "modules")}
    again = subprocess.run(
        [sys.executable, "-c", alone], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert again.returncode == 0 and float(again.stdout) == pytest.approx(float(done.stdout)), again.stderr
