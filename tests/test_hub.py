import json
import os
import shlex
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from datasets import load_dataset
from huggingface_hub import ModelCard
from safetensors.numpy import save_file
from toy import SMALL_FLAGS, contents, kge_model, new_model, random_graph, train_kge
from transformers import AutoModel

from modeling_iht import IHTError
from modeling_iht.hub.publishing import check_destination, push
from modeling_iht.models.link_predictor import LinkPredictor
from modeling_iht.training.run_state import RunState, StateFolder

REPO = "ada/model"
QUERY = {"head": "004", "relation": "child_of", "include_known": True}

ALONE = """
import json, sys
for name in ("modeling_iht", "datasets_scripts", "datasets", "evaluate", "fastobo", "numba"):
    sys.modules[name] = None
from transformers import AutoModel
rows = []
for repo_id in sys.argv[2:]:
    model = AutoModel.from_pretrained(repo_id, trust_remote_code=True)
    rows.append(model.predict(**json.loads(sys.argv[1])))
    model.push_to_hub(repo_id + "-again")
print(json.dumps(rows))
"""


def predictions(source, **options):
    rows = AutoModel.from_pretrained(source, **options).predict(**QUERY)
    return [row | {"score": pytest.approx(row["score"], abs=1e-5)} for row in rows]


def answers(source, **options):
    return AutoModel.from_pretrained(source, **options).predict(**QUERY)


def names_in(folder):
    return {".gitattributes", *(path.name for path in folder.iterdir())}


def has_figures(repository):
    card = ModelCard(repository.files["README.md"].decode())
    signs = {bool(card.data.eval_results), "MRR" in card.text, "training_run.json" in repository.files}
    assert len(signs) == 1
    return signs.pop()


@pytest.fixture
def copy(checkpoint, tmp_path):
    return shutil.copytree(checkpoint, tmp_path / "my copy")


@pytest.fixture(scope="module")
def textless(graph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "transe"
    train_kge(graph, "none", folder, model="distmult", max_steps=2)
    return folder


def test_pushed_models_work_without_the_package(hub, iht, blended, textless, graph, encoder, tmp_path):
    checkpoint, _ = blended
    assert iht("push", checkpoint, "ada/iht").status == iht("push", textless, "ada/plain").status == 0
    with_text = kge_model(graph, encoder)
    with_text.push_to_hub("ada/text")
    done = subprocess.run(
        [sys.executable, "-c", ALONE, json.dumps(QUERY), "ada/iht", "ada/plain", "ada/text"],
        env=hub.environment(tmp_path / "empty-cache"),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    rows = json.loads(done.stdout)
    assert rows == [predictions(checkpoint), predictions(textless), predictions("ada/text")]
    assert with_text.predict(**QUERY) == predictions("ada/text")
    assert rows[0] == predictions("ada/iht-again")
    for name, had_a_run in (("iht", True), ("plain", True), ("text", False)):
        assert has_figures(hub.repo(f"ada/{name}-again")) == had_a_run
    assert all(line.split()[1].startswith("/") for line in hub.requests)  # none was meant for another host


def test_a_push_is_private_says_what_goes_up_and_takes_nothing_else(hub, iht, checkpoint, copy, monkeypatch):
    for name in ("notes.txt", "mine.py", "other.safetensors", ".env", "logs/events", ".resume/best-3"):
        (copy / name).parent.mkdir(exist_ok=True)
        (copy / name).write_text("secret")
    before = contents(copy)
    monkeypatch.setattr(LinkPredictor, "__init__", lambda *_: pytest.fail("the model was loaded"))
    done = iht("push", copy, "model", "--json")
    repository = hub.repo(REPO)
    assert repository.private and repository.files.keys() == names_in(checkpoint) and has_figures(repository)
    assert len(repository.commits) == 2 and contents(copy) == before
    assert done.json()["url"] == f"{hub.url}/{REPO}"
    assert done.json()["files"] == {n: len(data) for n, data in repository.files.items() if data}
    assert all(words in done.err for words in ("kB  model.safetensors", "whole graph", "private: only ada"))
    with pytest.raises(OSError, match="private repository"):
        answers(REPO, token=False)


def test_visibility_is_never_changed_or_assumed(hub, iht, checkpoint, dataset):
    model = AutoModel.from_pretrained(checkpoint)
    kept = [hub.add("ada/open", kind=kind, private=False) for kind in ("model", "dataset")] + [hub.add(REPO)]
    for folder, name in ((checkpoint, "ada/open"), (checkpoint, "open"), (dataset, "ada/open")):
        done = iht("push", folder, name)
        assert done.status == 2 and "ada/open is public" in done.err
    for options in ({}, {"private": None}, {"create_pr": True}):
        with pytest.raises(IHTError, match="is public"):
            model.push_to_hub("ada/open", **options)
    done = iht("push", checkpoint, REPO, "--public")
    assert done.status == 2 and "earlier commits" in done.err and hub.repo(REPO).private
    assert not hub.blobs and all(len(repository.commits) == 1 for repository in kept)

    for name in ("ada/open", "lab/new"):
        assert "anyone can download" in iht("push", checkpoint, name, "--public").err
        assert answers(name, token=False) == predictions(checkpoint)


def test_pushing_over_a_model_leaves_none_of_its_files(hub, checkpoint, textless):
    repository = hub.add(REPO, checkpoint)
    repository.commit(repository.files | {"LICENSE": b"mine", "added_tokens.json": b"{}"})
    push(textless, REPO)
    assert repository.files.keys() == names_in(textless) | {"LICENSE"} and len(repository.commits) == 3
    assert answers(REPO) == predictions(textless)


def test_a_folder_saved_over_goes_up_without_the_earlier_models_files(hub, copy, textless, graph):
    kge_model(graph).save_pretrained(copy)
    push(copy, REPO)
    assert hub.repo(REPO).files.keys() == names_in(textless) - {"training_run.json"}
    assert not has_figures(hub.repo(REPO))


@pytest.mark.parametrize(("request_line", "status"), [("PUT /lfs", 403), ("/commit/", 500)])
def test_a_failed_upload_changes_nothing_and_says_what_to_run(hub, iht, copy, textless, request_line, status):
    repository, before = hub.add(REPO, textless, private=False), contents(copy)
    hub.failures[request_line] = status
    done = iht("push", copy, REPO, "--public")
    assert done.status == 2 and f"{status}, The stand-in was told to fail" in done.err and not done.out
    assert len(repository.commits) == 1 and contents(copy) == before
    hub.failures.clear()
    assert iht(*shlex.split(done.err.split("run: iht ")[1])).status == 0
    assert answers(REPO) == predictions(copy)


@pytest.mark.parametrize(
    "name", ["model.safetensors", "entity_table.safetensors", "tokenizer.json", "config.json", "edges.py"]
)
def test_a_damaged_checkpoint_is_refused(hub, iht, copy, name):
    for damage in (lambda path: os.truncate(path, 20), os.unlink):
        damage(copy / name)
        done = iht("push", copy, REPO)
        assert done.status == 2 and name in done.err and not hub.requests


def test_unfinished_mixed_and_foreign_folders_are_refused(hub, iht, checkpoint, encoder, tmp_path):
    running, mixed = (shutil.copytree(checkpoint, tmp_path / name) for name in "ab")
    StateFolder(running).write(RunState({}), {})
    new_model(random_graph(20, 60, 0), encoder).save_pretrained(tmp_path / "other")
    shutil.copy(tmp_path / "other" / "graph.safetensors", mixed)
    causes = {running: "--resume", mixed: "another graph", encoder: "no link predictor"}
    for folder, cause in (causes | {tmp_path / "absent": "neither"}).items():
        done = iht("push", folder, REPO)
        assert done.status == 2 and cause in done.err and not hub.requests


def test_weights_are_streamed(hub, copy):
    save_file({"weights": np.zeros(2**25, dtype=np.uint8)}, copy / "model.safetensors")
    push(copy, "ada/first")  # so that the stand-in, in this same process, need not receive them below
    tracemalloc.start()
    push(copy, REPO)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24 < len(hub.repo(REPO).files["model.safetensors"])


def test_no_local_path_or_token_goes_up(hub, iht, copy, tmp_path, tmp_path_factory):
    settings = json.loads((copy / "tokenizer_config.json").read_text())
    inherited = {"full_tokenizer_file": str(tmp_path), "cache_dir": str(tmp_path), "token": hub.read_token}
    (copy / "tokenizer_config.json").write_text(json.dumps(settings | inherited))
    push(copy, REPO)
    for source in (copy, REPO):
        model = AutoModel.from_pretrained(source, token=hub.token, cache_dir=str(tmp_path / "cache"))
        model.push_to_hub("ada/again")
    sent = [files for repository in hub.repositories.values() for files in repository.commits.values()]
    for secret in (bytes(tmp_path_factory.getbasetemp()), hub.token.encode(), hub.read_token.encode()):
        assert not [name for files in sent for name, data in files.items() if secret in data]

    (copy / "README.md").write_text(f"Log in with {hub.token}")
    done = iht("push", copy, REPO)
    assert done.status == 2 and "holds your Hub token" in done.err and hub.token not in done.err


def test_a_model_keeps_its_figures_only_while_it_is_unchanged(hub, copy):
    def pushed_with_figures(model):
        model.push_to_hub(REPO)
        return has_figures(hub.repo(REPO))

    model = AutoModel.from_pretrained(copy)
    assert pushed_with_figures(model)
    assert not pushed_with_figures(AutoModel.from_pretrained(copy, pooling="cls"))
    next(model.parameters()).data.view(-1)[-1] += 1
    assert not pushed_with_figures(model)
    model.save_pretrained(copy)  # beside the card of the old weights
    assert not pushed_with_figures(AutoModel.from_pretrained(copy))


def test_push_to_hub_takes_the_usual_keywords(hub, checkpoint, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    model = AutoModel.from_pretrained(checkpoint)
    model.push_to_hub(REPO, token=hub.token, revision="next", commit_message="Try", tags=["families"])
    request = model.push_to_hub(REPO, token=hub.token, create_pr=True)
    repository = hub.repo(REPO)
    assert list(repository.files) == [".gitattributes"] and "Try" in repository.messages
    card = ModelCard(repository.at("next")["README.md"].decode())
    assert {"families", "iht"} <= set(card.data.tags) and card.data.eval_results
    for revision in ("next", request.pr_revision):
        assert answers(REPO, revision=revision, token=hub.token) == predictions(checkpoint)


def test_training_pushes_and_a_failed_push_keeps_the_model(hub, iht, dataset, encoder, tmp_path):
    command = ["train", "--dataset", dataset, "--text_encoder", encoder, "--output_dir", tmp_path]
    command += ["--max_steps", 2, *SMALL_FLAGS, "--push_to_hub", REPO]
    hub.failures["/commit/"] = 500
    done = iht(*command)
    assert done.status == 2 and f"iht push {tmp_path} {REPO}" in done.err
    hub.failures.clear()
    assert iht(*command, "--resume").status == 0
    assert hub.repo(REPO).private and answers(REPO) == predictions(tmp_path)


def test_a_bad_destination_is_refused_before_training(hub, iht, dataset, tmp_path, monkeypatch):
    hub.add("ada/open", private=False)
    hub.add("bob/shared")
    for name in (REPO, "model", "lab/model", hub.add("lab/old").id):
        check_destination(name)
    cases = [
        ("a/b/c", hub.token, "cannot name"),
        ("open", hub.token, "is public"),
        ("bob/new", hub.token, "not bob"),
        ("bob/shared", hub.token, "refused permission"),
        (REPO, "", "hf auth login"),
        (REPO, "expired", "rejected the token"),
        (REPO, hub.read_token, "only read"),
    ]
    for name, token, cause in cases:
        monkeypatch.setenv("HF_TOKEN", token)
        done = iht("train", "--dataset", dataset, "--output_dir", tmp_path / "run", "--push_to_hub", name)
        assert done.status == 2 and cause in done.err
    assert not (tmp_path / "run").exists() and len(hub.repositories) == 3


def test_a_prepared_graph_loads_with_plain_load_dataset(hub, iht, graph, dataset, tmp_path):
    folder = shutil.copytree(dataset, tmp_path / "graph")
    (folder / "test_negatives.parquet").write_text("not in the manifest")
    assert iht("push", folder, "ada/graph").status == 0
    repository = hub.repo("ada/graph", "dataset")
    assert repository.private and repository.files.keys() == names_in(dataset)
    assert load_dataset("ada/graph")["test"].to_pandas().to_numpy().tolist() == graph.test.tolist()
    assert load_dataset("ada/graph", "entities")["train"]["id"] == graph.entities["id"].to_pylist()

    random_graph(20, 60, 0).save(tmp_path / "unsplit")
    push(tmp_path / "unsplit", "ada/graph")
    assert repository.files.keys() == names_in(tmp_path / "unsplit") < names_in(dataset)


@pytest.mark.parametrize("name", ["train.parquet", "iht_graph.json", "README.md"])
def test_a_damaged_graph_is_refused(hub, iht, dataset, tmp_path, name):
    folder = shutil.copytree(dataset, tmp_path / "graph")
    os.truncate(folder / name, 20)
    done = iht("push", folder, "ada/graph")
    assert done.status == 2 and name in done.err and not hub.requests
