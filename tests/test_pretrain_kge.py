"""The embedding models, from the command to the checkpoint."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from toy import WORDS, PowerCut, at_step, cut_power, family_graph, kge_model, same_weights, train_kge
from transformers import AutoModel, pipeline

from datasets_scripts import KnowledgeGraph
from modeling_iht import IHTError, PretrainKGECollator, PretrainKGEForLinkPrediction, evaluate_model
from modeling_iht.models.kge_losses import LOSSES
from modeling_iht.models.scorers import SCORERS, Scorer
from modeling_iht.recipes.kge_recipe import resolve_recipe
from modeling_iht.training.run_state import StateFolder

SHORT_PAPER = {"text_steps": 12, "steps": 12, "negatives": 8}
SIZES = {
    "FB15k": (14951, 1345, 483142),
    "FB15k-237": (14541, 237, 272115),
    "WN18": (40943, 18, 141442),
    "WN18RR": (40943, 11, 86835),
}


@pytest.fixture(scope="module")
def towns():
    """A person's text names their town. The last 16 people have no training edge."""
    names = {f"t{town}": WORDS[town] for town in range(8)}
    names |= {f"p{person}": f"{WORDS[100 + person % 7]} {WORDS[20 + person % 8]}" for person in range(96)}
    triples = [(f"p{person}", "lives_in", f"t{person % 8}") for person in range(96)]
    return KnowledgeGraph.from_triples(triples[:80], test=triples[80:], names=names)


@pytest.fixture(scope="module")
def families():
    return family_graph(60)


@pytest.mark.parametrize(
    ("scorer", "recipe", "settings"),
    [
        *((scorer, "default", {}) for scorer in SCORERS),
        *(
            (scorer, "default", {"loss": loss})
            for scorer in ("rotate", "complex")
            for loss in LOSSES
            if loss != "softmax"
        ),
        ("rotate", "default", {"negative_sampling": "own", "negatives": 32}),
        ("rotate", "paper", {"dimension": 32, "negatives": 32, "learning_rate": 1e-2}),
        ("quate", "paper", {"negatives": 64}),
    ],
)
def test_each_scorer_loss_and_recipe_learns_held_out_links(families, tmp_path, scorer, recipe, settings):
    steps = 900 if (scorer, recipe) == ("quate", "paper") else 150  # it starts slowly, and by luck
    train_kge(
        families, "none", tmp_path, {"dimension": 32} | settings, model=scorer, recipe=recipe, max_steps=steps
    )
    result = evaluate_model(AutoModel.from_pretrained(tmp_path), families, baselines=False)
    assert result["hits_at_10"] >= 0.6  # chance is 0.03


def test_the_penalty_is_lighter_where_held_out_links_restate_training(graph):
    restating = replace(graph, validation=graph.train[:10, ::-1].copy())
    recipes = [resolve_recipe("complex", "default", {}, each, False) for each in (graph, restating)]
    assert [recipe.regularization for recipe in recipes] == [0.07, 0.028]


def test_steps_that_were_asked_for_do_not_stretch_to_the_minutes(graph, tmp_path):
    assert train_kge(graph, "none", tmp_path, {"steps": 7}, max_minutes=5)["steps"] == 7


def test_the_papers_range_and_length_follow_what_was_chosen(graph):
    recipe = resolve_recipe(
        "transe", "paper", {"dimension": "100", "margin": 3, "epochs": 2}, graph, False, print
    )
    assert (recipe.vector_range, recipe.init_range, recipe.steps, recipe.text_steps) == (
        0.05,
        0.05,
        0,
        80_000,
    )


@pytest.mark.parametrize("text", ["encoder", "word-average"])
@pytest.mark.parametrize("scorer", ["transe", "complex"])
def test_an_entity_that_training_never_touches_is_placed_by_its_text(towns, encoder, tmp_path, text, scorer):
    settings = {"encoder_learning_rate": 3e-3, "projection_learning_rate": 1e-2} if text == "encoder" else {}
    train_kge(towns, encoder if text == "encoder" else text, tmp_path, settings, model=scorer, max_steps=300)
    model = AutoModel.from_pretrained(tmp_path)
    assert evaluate_model(model, towns, baselines=False)["by_direction"]["tail"]["hits_at_3"] > 0.85
    table, trained = model.entity_table(), model.graph.trained_entities
    untrained = np.setdiff1d(np.arange(len(table)), trained)
    radii = (table - table[trained].mean(0)).norm(dim=1)
    assert radii[untrained].mean() == pytest.approx(radii[trained].mean(), rel=0.25)
    torch.testing.assert_close(
        model.encode_entities([model.entity_text(row) for row in untrained]),
        table[untrained],
        atol=1e-4,
        rtol=0,
    )


def test_with_no_text_an_untouched_entity_is_not_left_close_to_everything(towns, tmp_path):
    train_kge(towns, "none", tmp_path, max_steps=60)
    table = AutoModel.from_pretrained(tmp_path).entity_table()
    assert table.norm(dim=1).min() > table.norm(dim=1).median() / 2


def test_each_phase_trains_its_own_weights(graph, encoder, tmp_path):
    def weights(stages, steps):
        train_kge(
            graph, encoder, tmp_path, {"stages": stages, "keep": "last"}, max_steps=steps, overwrite=True
        )
        model = AutoModel.from_pretrained(tmp_path)
        is_from_text = torch.allclose(model.entity_table(), model.text_vectors(), atol=1e-6)
        parts = {
            "encoder": model.text.transformer,
            "entities": model.text.entities,
            "relations": model.text.relations,
        }
        return {
            name: torch.cat([p.flatten() for p in part.parameters()]) for name, part in parts.items()
        }, is_from_text

    initial, is_from_text = weights("encoder,table", 0)
    assert is_from_text
    for stages, changed in [
        ("encoder", set(initial)),
        ("projection", {"entities", "relations"}),
        ("table", set()),
    ]:
        trained, is_from_text = weights(stages, 4)
        assert {name for name in initial if not torch.equal(initial[name], trained[name])} == changed
        assert is_from_text == (stages != "table")


@pytest.mark.parametrize(
    ("text", "recipe", "settings", "step"),
    [
        *(("encoder", "default", {"text_steps": 8, "steps": 8}, step) for step in (3, 8, 13, 16, 21)),
        *(("encoder", "paper", SHORT_PAPER, step) for step in (5, 12, 19)),
        *(("word-average", "default", {"text_steps": 8, "steps": 8}, step) for step in (5, 19)),
        ("none", "default", {"optimizer": "adam"}, 13),
    ],
)
def test_a_crash_in_any_phase_resumes_to_the_same_weights(
    towns, graph, encoder, tmp_path, monkeypatch, text, recipe, settings, step
):
    options = {"model": "protate", "recipe": recipe, "max_steps": 24, "save_steps": 2}
    text, graph = encoder if text == "encoder" else text, towns if step % 2 else graph
    train_kge(graph, text, tmp_path / "whole", settings, **options)
    at_step(monkeypatch, step, cut_power)
    with pytest.raises(PowerCut):
        train_kge(graph, text, tmp_path / "cut", settings, **options)
    assert StateFolder(tmp_path / "cut").read_state().step == step // 2 * 2
    with pytest.raises(IHTError, match="began with model protate"):
        train_kge(graph, text, tmp_path / "cut", model="iht", resume=True)
    train_kge(graph, text, tmp_path / "cut", model=None, resume=True)
    assert same_weights(tmp_path / "whole", tmp_path / "cut")


def test_test_triples_cannot_touch_the_weights(graph, encoder, tmp_path):
    for name, test in (("first", graph.test), ("second", graph.test[:, ::-1].copy()[:3])):
        train_kge(replace(graph, test=test), encoder, tmp_path / name, max_steps=30)
    assert same_weights(tmp_path / "first", tmp_path / "second")


def test_a_graph_with_no_text_takes_no_encoder_and_says_so(iht, tmp_path):
    KnowledgeGraph.from_triples([(f"Q{n}", "P1", f"Q{n + 1}") for n in range(9)]).save(tmp_path / "data")
    done = iht(
        "train",
        "--dataset",
        tmp_path / "data",
        "--output_dir",
        tmp_path / "model",
        "--model",
        "rotate",
        "--max_steps",
        2,
        "--json",
    )
    assert done.json()["settings"]["text_encoder"] == "none" and "has no entity text" in done.err
    assert "# RotatE on" in (tmp_path / "model" / "README.md").read_text()
    with pytest.raises(IHTError, match="no text encoder"):
        AutoModel.from_pretrained(tmp_path / "model").encode_entities(["Q1"])


def test_the_commands_and_the_pipeline_serve_it_over_an_old_iht_model(iht, checkpoint, dataset, tmp_path):
    folder = shutil.copytree(checkpoint, tmp_path / "model")
    flags = ["--model", "quate", "--text_encoder", "none", "--max_steps", 5, "--overwrite"]
    assert iht("train", "--dataset", dataset, "--output_dir", folder, *flags).status == 0
    assert not {"entity_table.safetensors", "tokenizer.json", "iht.py"} & {
        path.name for path in folder.iterdir()
    }
    assert iht("evaluate", folder, "--dataset", dataset, "--json").json()["queries"] == 20
    rows = iht("predict", folder, "--head", "004", "--relation", "child_of", "--json").json()
    assert len(rows) == 10 and rows == pipeline("link-prediction", model=str(folder))(
        head="004", relation="child_of"
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "transe", "--num_neighbors", 2], "'num_neighbors' for the embedding models"),
        (["--dimension", 8], "'dimension' for iHT"),
        (["--text_encoder", "word-average"], "needs a text encoder like BERT"),
        (["--model", "transe", "--min_steps", 0], "min_steps must be at least 1"),
        (["--model", "transe", "--norm", 3], "norm must be 1 or 2"),
        (["--model", "transe", "--stages", "table,encoder"], "in that order"),
        (["--model", "transe", "--text_encoder", "none", "--stages", "encoder,table"], "some of table"),
    ],
)
def test_a_setting_that_does_not_fit_the_model_is_named(iht, dataset, tmp_path, flags, message):
    done = iht("train", "--dataset", dataset, "--output_dir", tmp_path, *flags)
    assert done.status == 2 and message in done.err


def test_a_seventh_scorer_is_one_class_and_one_line(iht, graph, dataset, tmp_path, monkeypatch):
    class Stretch(Scorer):
        metrics = ("l1", "l2")

        def move(self, sources, relations, sign):
            return sources * (sign * relations).exp()

    with monkeypatch.context() as patch:
        patch.setitem(SCORERS, "stretch", Stretch)
        flags = ["--model", "stretch", "--text_encoder", "none", "--dimension", 16, "--max_steps", 100]
        assert iht("train", "--dataset", dataset, "--output_dir", tmp_path, *flags).status == 0
        assert iht("evaluate", tmp_path, "--dataset", dataset, "--json").json()["mr"] < 12
    assert "register_scorer('stretch', ...) first" in iht("evaluate", tmp_path, "--dataset", dataset).err


def test_a_users_own_loop_runs_the_three_phases(graph, encoder, tmp_path):
    model = kge_model(graph, encoder, vector_range=1.0, margin=1.0).train()
    rows = graph.to_datasets()["triples"]["train"]
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    for read in ("tokens", "tables"):
        collate, losses = PretrainKGECollator(model, read=read), []
        for _ in range(10):
            for batch in torch.utils.data.DataLoader(rows, batch_size=len(rows), collate_fn=collate):
                losses.append(model(**batch).loss)
                losses[-1].backward()
                optimizer.step()
                optimizer.zero_grad()
        assert losses[-1] < losses[0]
        if read == "tokens":
            model.initialize_tables()
    model.save_pretrained(tmp_path)
    loaded = AutoModel.from_pretrained(tmp_path)
    assert isinstance(loaded, PretrainKGEForLinkPrediction)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    half = AutoModel.from_pretrained(tmp_path, dtype=torch.bfloat16)
    torch.testing.assert_close(half.encode_entities(["w1"]), loaded.encode_entities(["w1"]), atol=0.1, rtol=0)
    assert len(half.predict(head="004", relation="child_of")) == 10
    assert json.loads((tmp_path / "config.json").read_text())["base_encoder"] == "tiny-bert"


@pytest.mark.parametrize(
    ("benchmark", "scorer", "row"),
    [  # Dim., Neg.1, Neg.2, Batch.1, Batch.2, Lr.1, Lr.2, Updates.1, Updates.2, Opt.2; then margin and range
        ("FB15k", "transe", (1000, 3, 256, 8, 1024, 5e-6, 1e-4, 150_000, 150_000, "adam", 24, 0.026)),
        ("FB15k", "quate", (250, 10, 20, 4, 9663, 1e-5, 0.1, 40_000, 250_000, "adagrad", 0, 0.2)),
        ("FB15k-237", "distmult", (2000, 3, 256, 8, 1024, 5e-6, 5e-5, 150_000, 150_000, "adam", 0, 0.101)),
        ("FB15k-237", "protate", (1000, 3, 256, 8, 1024, 5e-6, 1e-3, 150_000, 150_000, "adam", 9, 0.011)),
        ("WN18", "rotate", (500, 3, 512, 8, 512, 5e-6, 1e-4, 80_000, 80_000, "adam", 12, 0.028)),
        ("WN18", "quate", (250, 10, 20, 1, 14145, 1e-5, 0.1, 300_000, 15_000, "adagrad", 0, 0.2)),
        ("WN18RR", "complex", (500, 3, 512, 8, 512, 5e-6, 2e-3, 80_000, 80_000, "adam", 0, 0.404)),
        ("WN18RR", "quate", (100, 10, 20, 8, 8684, 1e-5, 0.1, 10_000, 400_000, "adagrad", 0, 0.2)),
    ],
)
def test_the_paper_recipe_is_table_6(graph, caplog, benchmark, scorer, row):
    entities, relations, triples = SIZES[benchmark]
    sized = SimpleNamespace(
        num_entities=entities, num_relations=relations, train=range(triples), entities=graph.entities
    )
    recipe = resolve_recipe(scorer, "paper", {}, sized, False)
    names = (
        "dimension text_negatives negatives text_batch_size batch_size encoder_learning_rate learning_rate"
    )
    names += " text_steps steps optimizer margin vector_range"
    assert tuple(getattr(recipe, name) for name in names.split()) == row
    assert caplog.messages[0].endswith(f"for {benchmark}.")
    rates = [recipe.rate_factor(progress) for progress in (0, 0.49, 0.5)]
    assert rates == [1, 1, 1 if scorer == "quate" else 0.1]
