import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file
from toy import DEFAULT_MODEL, contents, new_model, random_graph, train_kge, train_tiny
from transformers import AutoModel

from modeling_iht import IHTError, IHTForLinkPrediction, IHTModel
from modeling_iht.models.entity_transformer import EntityTransformer

QUERY = {"head": "004", "relation": "child_of", "include_known": True}

ALONE = """
import json, sys
for name in ("modeling_iht", "datasets_scripts", "datasets", "evaluate", "fastobo", "numba"):
    sys.modules[name] = None
from transformers import AutoModel
model = AutoModel.from_pretrained(sys.argv[1], trust_remote_code=True)
model.save_pretrained(sys.argv[2])
print(json.dumps([model.predict(**json.loads(sys.argv[3])), model.encode_entities(["w1 w2"]).tolist()]))
"""


def assert_same_rows(rows, expected):
    """But for the last bit of a score, which depends on how the weights are aligned in memory."""
    assert rows == [row | {"score": pytest.approx(row["score"], abs=1e-5)} for row in expected]


@pytest.fixture
def copy(checkpoint, tmp_path):
    return shutil.copytree(checkpoint, tmp_path / "copy")


@pytest.mark.parametrize(
    "text", [None, "encoder", "word-average"], ids=["iht", "pretrain-kge", "word-average"]
)
def test_a_saved_folder_works_without_the_package(graph, encoder, tmp_path, text):
    checkpoint = tmp_path / "model"
    if text:
        train_kge(graph, encoder if text == "encoder" else text, checkpoint, model="protate", max_steps=9)
    else:
        train_tiny(graph, encoder, checkpoint, {"word_bonus": True}, max_steps=30)
    done = subprocess.run(
        [sys.executable, "-c", ALONE, checkpoint, tmp_path / "again", json.dumps(QUERY)],
        env=os.environ | {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    rows, vectors = json.loads(done.stdout)
    model = AutoModel.from_pretrained(checkpoint)
    assert rows == model.predict(**QUERY)
    assert_same_rows(AutoModel.from_pretrained(tmp_path / "again").predict(**QUERY), rows)
    torch.testing.assert_close(torch.tensor(vectors), model.encode_entities(["w1 w2"]))


@pytest.mark.parametrize("settings", [{}, DEFAULT_MODEL, DEFAULT_MODEL | {"early_fusion": True}])
def test_saving_and_loading_changes_no_weight_or_prediction(graph, encoder, tmp_path, settings):
    model = new_model(graph, encoder, **settings)
    model.save_pretrained(tmp_path)
    loaded = AutoModel.from_pretrained(tmp_path)
    assert isinstance(loaded, IHTForLinkPrediction)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(IHTModel.from_pretrained(tmp_path).state_dict(), model.iht.state_dict())
    assert_same_rows(loaded.predict(**QUERY), model.predict(**QUERY))
    assert loaded.graph.fingerprint == model.graph.fingerprint


def test_a_checkpoint_has_no_pickle_and_no_local_path(checkpoint, tmp_path_factory):
    files = contents(checkpoint)
    assert {name.suffix for name in files} == {".safetensors", ".json", ".py", ".md"}
    assert not [name for name, data in files.items() if bytes(tmp_path_factory.getbasetemp()) in data]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_loaded_model_answers_without_encoding_the_graph(checkpoint, monkeypatch, dtype):
    expected = AutoModel.from_pretrained(checkpoint).predict(**QUERY)
    monkeypatch.setattr(EntityTransformer, "forward", lambda *_: pytest.fail("a text was encoded"))
    rows = AutoModel.from_pretrained(checkpoint, dtype=dtype).predict(**QUERY)
    assert [row["score"] for row in rows] == pytest.approx([row["score"] for row in expected], abs=0.5)


@pytest.mark.parametrize("changed", [{"entity_text": "names"}, {"pooling": "cls"}, {"max_tokens": 4}])
def test_a_table_from_other_settings_is_not_used(checkpoint, changed):
    model = AutoModel.from_pretrained(checkpoint, **changed)
    texts = [model.entity_text(row) for row in range(len(model.graph.entities))]
    assert torch.equal(model.entity_table(), model.encode_entities(texts))


def test_saving_over_a_model_replaces_its_weights_whatever_the_shard_size(copy, graph, encoder):
    model = new_model(graph, encoder)
    model.save_pretrained(copy, max_shard_size="10KB")
    torch.testing.assert_close(AutoModel.from_pretrained(copy).state_dict(), model.state_dict())
    assert len({path.stat().st_mode for path in copy.iterdir()}) == 1


def test_a_stale_table_is_never_used(copy):
    model = AutoModel.from_pretrained(copy)
    before = model.entity_table().clone()
    texts = [model.entity_text(row) for row in range(len(before))]
    word = model.tokenizer.convert_tokens_to_ids("w3")
    model.iht.entity.encoder.get_input_embeddings().weight.data[word, 0] += 1  # unseen by autograd's versions
    assert not torch.equal(model.entity_table(), before)
    assert torch.equal(model.entity_table(), model.encode_entities(texts))

    save_file(model.state_dict(), copy / "model.safetensors")  # new weights beside the old table
    assert_same_rows(AutoModel.from_pretrained(copy).predict(**QUERY), model.predict(**QUERY))


@pytest.mark.parametrize(
    "name",
    ["model.safetensors", "graph.safetensors", "entity_table.safetensors", "tokenizer.json", "config.json"],
)
@pytest.mark.parametrize("damage", ["cut", "missing"])
def test_a_damaged_checkpoint_is_named(copy, iht, name, damage):
    if damage == "cut":
        os.truncate(copy / name, (copy / name).stat().st_size // 2)
    else:
        (copy / name).unlink()
    done = iht("predict", copy, "--head", "000", "--relation", "married_to")
    assert done.status == 2 and name.split(".")[0] in done.err and not done.out


def test_missing_weights_files_of_another_graph_and_newer_formats_are_refused(checkpoint, encoder, tmp_path):
    lacking, mixed, newer = (shutil.copytree(checkpoint, tmp_path / name) for name in "abc")
    weights = load_file(checkpoint / "model.safetensors")
    del weights["bonus.hops.weight"]
    save_file(weights, lacking / "model.safetensors")
    new_model(random_graph(60, 400, 0, relations=2), encoder).save_pretrained(tmp_path / "other")
    shutil.copy(tmp_path / "other" / "graph.safetensors", mixed)
    config = json.loads((newer / "config.json").read_text())
    (newer / "config.json").write_text(json.dumps(config | {"format_version": 99}))
    for folder, error in ((lacking, "lacks weights"), (mixed, "another graph"), (newer, "newer release")):
        with pytest.raises(IHTError, match=error):
            AutoModel.from_pretrained(folder)


def test_a_failed_save_leaves_the_earlier_model_whole(copy, graph, encoder, monkeypatch):
    def disk_full(*_):
        raise OSError("No space left on device")

    before = contents(copy)
    monkeypatch.setattr("modeling_iht.models.storage.save_file", disk_full)
    with pytest.raises(OSError, match="No space"):
        new_model(graph, encoder).save_pretrained(copy)
    assert contents(copy) == before
