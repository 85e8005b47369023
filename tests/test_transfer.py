import json
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from toy import (
    SMALL,
    PowerCut,
    at_step,
    cut_power,
    fine_tune,
    random_graph,
    same_weights,
    save_tiny_encoder,
    train_kge,
    train_tiny,
)
from transformers import AutoModel

from modeling_iht import IHTError
from modeling_iht.recipes.iht_recipe import PAPER, resolve_recipe
from modeling_iht.recipes.recipe import RECIPE_FILES, read_recipe


def weights_of(folder):
    return load_file(folder / "model.safetensors")


@pytest.mark.parametrize(
    ("model", "before", "after"),
    [
        ("iht", {}, {"num_neighbors": 0}),
        ("iht", {"num_neighbors": 0}, {}),
        ("iht", {"early_fusion": True}, {"early_fusion": True}),
        ("complex", {"stages": "encoder,table"}, {}),
    ],
)
def test_all_weights_carry_over_but_those_that_the_graph_indexes(
    graph, encoder, tmp_path, model, before, after
):
    pretrain = train_tiny if model == "iht" else train_kge
    pretrain(graph, encoder, tmp_path / "old", before | {"keep": "last"}, model=model, max_steps=9)
    same_size, other_size = random_graph(60, 900, 5, relations=2), random_graph(50, 900, 5, relations=5)
    assert (same_size.num_entities, same_size.num_relations) == (graph.num_entities, graph.num_relations)
    for name, new_graph in (("same", same_size), ("other", other_size)):
        record = fine_tune(new_graph, tmp_path / "old", tmp_path / name, after, model=model, seed=1)
    old, same, other = (weights_of(tmp_path / name) for name in ("old", "same", "other"))
    assert all(name.startswith("profile.") for name in old.keys() ^ same.keys())  # which iHT-E lacks
    old = {name: weight for name, weight in old.items() if name in same}
    indexed = {name for name in old if old[name].shape != other[name].shape}
    refitted = {name for name in old if name.startswith("alignment.")}  # to the new table
    assert {name for name in old if not torch.equal(old[name], same[name])} - refitted == indexed != set()
    assert (record["init_from"], record["settings"]["text_encoder"]) == ("old", "old")
    assert str(tmp_path) not in json.dumps(record)
    loaded = AutoModel.from_pretrained(tmp_path / "other")
    assert loaded.config.base_encoder == "tiny-bert"
    assert len(loaded.predict(head="e1", relation="r4", top_k=99, include_known=True)) == 50


def test_an_encoder_whose_weights_transformers_renames_carries_over(graph, tmp_path):
    encoder = save_tiny_encoder(tmp_path / "encoder", "nomic_bert")
    train_tiny(graph, encoder, tmp_path / "old", max_steps=3)
    fine_tune(graph, tmp_path / "old", tmp_path / "new")
    old, new = (
        AutoModel.from_pretrained(tmp_path / name).encode_entities(["w1 w2"]) for name in ("old", "new")
    )
    torch.testing.assert_close(old, new)


def test_iht_e_becomes_iht_g_unless_the_new_graph_is_inductive(graph, encoder, tmp_path):
    train_tiny(graph, encoder, tmp_path / "e", {"num_neighbors": 0}, max_steps=0)
    assert fine_tune(graph, tmp_path / "e", tmp_path / "g", SMALL, max_steps=3)["title"] == "iHT-G"
    inductive = type(graph).from_triples([("a", "r", "b")], [("c", "r", "a")])
    assert fine_tune(inductive, tmp_path / "g", tmp_path / "back", max_steps=3)["title"] == "iHT-E"


def test_a_transfer_resumes_exactly(graph, encoder, tmp_path, monkeypatch):
    train_tiny(graph, encoder, tmp_path / "old", max_steps=3)
    (tmp_path / "old" / "entity_table.safetensors").unlink()
    new, options = random_graph(40, 200, 10), {"max_steps": 9, "save_steps": 2}
    fine_tune(new, tmp_path / "old", tmp_path / "whole", **options)
    at_step(monkeypatch, 5, cut_power)
    with pytest.raises(PowerCut):
        fine_tune(new, tmp_path / "old", tmp_path / "cut", **options)
    for _ in range(2):  # the second time, it has finished
        fine_tune(new, tmp_path / "old", tmp_path / "cut", resume=True, **options)
    assert same_weights(tmp_path / "whole", tmp_path / "cut")


def test_the_paper_recipe_takes_the_checkpoints_shape(graph, checkpoint, tmp_path):
    settings = fine_tune(graph, checkpoint, tmp_path, recipe="paper-wn18rr")["settings"]
    assert (settings["entity_layers"], settings["context_layers"], settings["pooling"]) == (2, 1, "mean")
    assert (settings["max_tokens"], settings["negatives"], settings["encoder_learning_rate"]) == (
        12,
        1500,
        3e-5,
    )


def test_relations_with_one_text_start_alike_only_from_text(checkpoint, tmp_path):
    graph = random_graph(20, 90, 0).with_text(relations={"name": {"r0": "w1", "r1": "w1", "r2": "w2"}})
    for start in ("text", "random"):
        fine_tune(graph, checkpoint, tmp_path / start, {"relation_init": start})
        rows = weights_of(tmp_path / start)["iht.context.relations.weight"]
        assert len(rows.unique(dim=0)) == (4 if start == "text" else 6)


def test_another_kind_of_model_takes_a_checkpoint_as_its_text_encoder(graph, checkpoint, tmp_path):
    train_kge(graph, checkpoint, tmp_path, {"entity_layers": 1}, max_steps=0)
    ours, theirs = weights_of(tmp_path), weights_of(checkpoint)
    names = [name.removeprefix("text.transformer.") for name in ours if ".encoder." in name]
    assert names and all(torch.equal(ours[f"text.transformer.{n}"], theirs[f"iht.entity.{n}"]) for n in names)


def test_a_mistake_names_its_cause_and_leaves_nothing(graph, encoder, checkpoint, tmp_path):
    train_kge(graph, "none", tmp_path / "plain", max_steps=0)
    for source, settings, options, message in [
        (tmp_path / "missing", {}, {}, "no checkpoint folder"),
        (encoder, {}, {}, "Give it as --text_encoder"),
        (tmp_path / "plain", {}, {"model": "transe"}, "bound to its own graph"),
        (checkpoint, {}, {"model": "rotate"}, "checkpoint of --model iht"),
        (checkpoint, {"context_layers": 5}, {}, "made for context_layers 1"),
        (checkpoint, {"text_encoder": encoder}, {}, "leave out text_encoder"),
    ]:
        with pytest.raises(IHTError, match=message):
            fine_tune(random_graph(20, 80, 5), source, tmp_path / "out", settings, **options)
    assert not (tmp_path / "out").exists()


def test_the_named_recipes_are_the_papers_six_runs(graph):
    wordnet, text = {"max_tokens": 12, "negatives": 1500, "epochs": 5}, {"entity_text": "descriptions"}
    expected = {"wikidata5m": text, "fb15k-237": text | {"epochs": 5}, "wn18rr": wordnet}
    expected |= {f"{name}-inductive": settings | {"num_neighbors": 0} for name, settings in expected.items()}
    names = [name for name in RECIPE_FILES if name.startswith("paper")]
    recipes = {name: resolve_recipe(*read_recipe(name), graph, True) for name in names}
    assert recipes == {f"paper-{name}": replace(PAPER, **settings) for name, settings in expected.items()}


def test_a_hub_repository_gives_what_its_folder_does_and_its_table_is_not_fetched(
    hub, graph, checkpoint, tmp_path
):
    hub.add("ada/old", checkpoint)
    assert fine_tune(graph, "ada/old", tmp_path / "from-hub")["init_from"] == "ada/old"
    fine_tune(graph, checkpoint, tmp_path / "from-folder")
    assert same_weights(tmp_path / "from-hub", tmp_path / "from-folder")
    assert {name for name in hub.downloads() if name.endswith(".safetensors")} == {
        "model.safetensors",
        "graph.safetensors",
    }
