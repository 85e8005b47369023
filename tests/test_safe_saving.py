"""Whatever cuts a save off or runs beside it, the folder opens as wholly the old or wholly the new."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from toy import ROOT, PowerCut, at_step, contents, cut_power, kge_model, new_model, random_graph, train_tiny
from transformers import AutoConfig, AutoModel, pipeline

from datasets_scripts import load_graph
from modeling_iht import IHTForLinkPrediction
from modeling_iht.hub.publishing import push
from modeling_iht.models.upload import Destination

QUERY = {"head": "004", "relation": "child_of", "include_known": True, "top_k": 99}
KILLED = """
import itertools, os, signal, sys
from datasets_scripts import KnowledgeGraph
rename, renames = os.replace, itertools.count()
os.replace = lambda *paths: signal.raise_signal(9) if next(renames) == int(sys.argv[2]) else rename(*paths)
KnowledgeGraph.from_triples([("a", "r", "b")]).save(sys.argv[1], overwrite=True)
"""
ALONE = """
import json, sys
sys.modules["modeling_iht"] = sys.modules["datasets_scripts"] = None
from transformers import AutoModel
models = (AutoModel.from_pretrained(folder, trust_remote_code=True) for folder in sys.argv[1:])
print(json.dumps([model.config.model_type for model in models]))
"""


@pytest.fixture
def folder(checkpoint, tmp_path):
    copy = shutil.copytree(checkpoint, tmp_path / "model")
    (copy / "notes.txt").write_text("mine")
    return copy


def adding(folder, entity):
    table = folder.parent / f"{entity}.csv"
    table.write_text(f"id,name\n{entity},w200 w1\n")
    return ["add", folder, "--entities", table, "--output_dir", folder, "--overwrite"]


def what_opens(folder):
    """It covers the weights, settings and graph, and loading checks that the table is theirs."""
    model = AutoModel.from_pretrained(folder)
    assert model.model_fingerprint() == model.config.model_fingerprint
    assert len(model.predict(**QUERY)) == len(model.graph.entities)
    return model.config.model_type, len(model.graph.entities)


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def before_each_rename(monkeypatch, action):
    rename = os.replace

    def hooked(source, target):
        action()
        rename(source, target)

    monkeypatch.setattr(os, "replace", hooked)


def left_by_kills(folder, save):
    """What kill -9 would leave before each rename that `save` makes: the folder as it is at that moment."""
    copies = []
    with pytest.MonkeyPatch.context() as patch:
        before_each_rename(patch, lambda: copies.append(shutil.copytree(folder, f"{folder}-{len(copies)}")))
        save()
    return list(map(Path, copies))


def assert_old_then_new(seen, old, new):
    assert seen == [old] * seen.count(old) + [new] * seen.count(new) and set(seen) == {old, new}


def test_a_process_that_saves_a_graph_is_really_killed_before_each_rename(dataset, tmp_path):
    seen = []
    for number in count():
        folder = shutil.copytree(dataset, tmp_path / f"graph{number}")
        status = subprocess.run([sys.executable, "-c", KILLED, folder, str(number)], cwd=ROOT).returncode
        if not status:
            break
        assert status == -signal.SIGKILL
        seen.append(load_graph(folder).num_entities)
        load_graph(dataset).save(folder, overwrite=True)  # the dead process holds no lock
        assert contents(folder) == contents(dataset)
    assert_old_then_new(seen, 60, 2)


def test_prepare_is_killed_before_each_rename(dataset, iht, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    folder, edges = shutil.copytree(dataset, tmp_path / "graph"), tmp_path / "edges.csv"
    edges.write_text("head,relation,tail\na,r,b\nb,r,c\n")
    prepare, seen = partial(iht, "prepare", edges, "--overwrite", "--output_dir"), []
    for left in left_by_kills(folder, lambda: prepare(folder)):
        seen.append(load_graph(left).num_entities)
        plain = partial(datasets.load_dataset, str(left), split="train", cache_dir=tmp_path / "cache")
        assert (len(plain("entities")), len(plain("triples"))) in [(60, 76), (3, 2)]
        assert prepare(left).status == 0 and contents(left) == contents(folder)
    assert_old_then_new(seen, 60, 3)


def test_add_is_killed_before_each_rename(folder, iht, hub):
    at_rest, seen = names_in(folder), []
    for left in left_by_kills(folder, lambda: iht(*adding(folder, "first"))):
        seen.append(what_opens(left)[1])
        assert push(left, f"ada/{left.name}")["files"].keys() == at_rest - {"notes.txt"}
        assert iht(*adding(left, "second"), "--json").json()["entities"] == seen[-1] + 1
        assert names_in(left) == at_rest
    assert_old_then_new(seen, 60, 61)


def test_train_is_killed_before_each_rename_while_it_changes_the_family(folder, dataset, iht):
    flags = ["--model", "distmult", "--text_encoder", "none", "--max_steps", 0, "--overwrite"]
    train, seen = partial(iht, "train", "--dataset", dataset, *flags, "--output_dir"), []
    for left in left_by_kills(folder, lambda: train(folder)):
        seen.append(what_opens(left)[0])
        assert pipeline("link-prediction", model=str(left)).model.config.model_type == seen[-1]
        assert train(left).status == 0 and names_in(left) == names_in(folder)
    assert_old_then_new(seen, "iht", "pretrain_kge")
    assert "notes.txt" in names_in(folder) and "entity_table.safetensors" not in names_in(folder)


def test_a_first_save_is_killed_before_each_rename(graph, iht, tmp_path):
    folder, model, statuses = tmp_path / "model", kge_model(graph), []
    for left in left_by_kills(folder, lambda: model.save_pretrained(folder)):
        statuses.append(iht("predict", left, "--head", "004", "--relation", "child_of").status)
        model.save_pretrained(left)
        assert contents(left) == contents(folder)
    assert_old_then_new(statuses, 2, 0)


def test_suggest_is_killed_before_each_rename(checkpoint, iht, tmp_path):
    def suggest(folder, rows):
        files = ["--output_file", folder / "links.csv", "--report", folder / "links.html"]
        assert iht("suggest", checkpoint, *files, "--top_k", rows).status == 0

    folder, lines = tmp_path / "out", []
    suggest(folder, 1)
    for left in left_by_kills(folder, lambda: suggest(folder, 2)):
        lines.append(len((left / "links.csv").read_text().splitlines()))
        assert (left / "links.html").read_text().rstrip().endswith("</html>")
        suggest(left, 1)
        assert names_in(left) == {"links.csv", "links.html"}
    assert_old_then_new(lines, 2, 3)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize(("failing_rename", "entities"), [(0, 60), (1, 61), (3, 61)])
def test_ctrl_c_or_a_full_disk_during_the_renames(
    folder, iht, monkeypatch, failure, failing_rename, entities
):
    renames = count()

    def fail():
        if next(renames) >= failing_rename:
            raise failure

    before_each_rename(monkeypatch, fail)
    status = iht(*adding(folder, "new")).status
    assert what_opens(folder) == ("iht", entities)
    assert (status == 0) == (entities == 61 and isinstance(failure, OSError))


def test_a_cut_off_save_opens_without_the_package(folder, graph, tmp_path):
    other_release = shutil.copytree(folder, tmp_path / "other")
    for module in other_release.glob("*.py"):  # so that no old module works with a new one
        module.write_text(module.read_text().replace("IHTError", "OldError"))

    def halfway_through_a_save(folder):
        left = left_by_kills(folder, lambda: kge_model(graph).save_pretrained(folder))
        return left[len(left) // 2]

    done = subprocess.run(
        [sys.executable, "-c", ALONE, *map(halfway_through_a_save, (folder, other_release))],
        env=os.environ | {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == ["pretrain_kge"] * 2


def test_a_reader_changes_nothing_in_a_folder_whose_save_was_cut_off(folder, iht, monkeypatch):
    renames = count()
    with monkeypatch.context() as patch, pytest.raises(PowerCut):
        before_each_rename(patch, lambda: next(renames) == 3 and cut_power())
        iht(*adding(folder, "new"))
    before, changed = contents(folder), folder.stat().st_mtime_ns
    assert what_opens(folder) == ("iht", 61)
    assert contents(folder) == before and folder.stat().st_mtime_ns == changed


def test_a_save_after_the_config_was_read_gives_the_new_model_with_the_callers_settings(folder, encoder):
    config = AutoConfig.from_pretrained(folder, max_tokens=5)
    kge_model(random_graph(20, 60, 0), encoder).save_pretrained(folder)
    model = AutoModel.from_pretrained(folder, config=config)
    assert (model.config.model_type, len(model.graph.entities)) == ("pretrain_kge", 20)
    assert model.config.max_tokens == 5 and model.name_or_path == str(folder)


def test_a_save_between_two_files_that_a_reader_opens(folder, graph, encoder, monkeypatch):
    """The graph is the same, so nothing else would tell the old weights from the new table."""
    newer, attach = new_model(graph, encoder), IHTForLinkPrediction.attach

    def save_then_attach(*arguments):
        monkeypatch.setattr(IHTForLinkPrediction, "attach", attach)
        newer.save_pretrained(folder)
        attach(*arguments)

    monkeypatch.setattr(IHTForLinkPrediction, "attach", save_then_attach)
    assert AutoModel.from_pretrained(folder).model_fingerprint() == newer.model_fingerprint()


def test_a_save_during_a_push_never_publishes_a_mix(folder, graph, encoder, hub, monkeypatch):
    newer, create = new_model(graph, encoder), Destination.create

    def save_then_create(destination):
        monkeypatch.setattr(Destination, "create", create)
        newer.save_pretrained(folder)
        return create(destination)

    monkeypatch.setattr(Destination, "create", save_then_create)
    push(folder, "ada/model")
    assert what_opens("ada/model") == ("iht", 60) and len(hub.repo("ada/model").commits) == 2
    assert AutoModel.from_pretrained("ada/model").model_fingerprint() == newer.model_fingerprint()


def test_two_writers_and_a_reader_share_a_prepared_folder(tmp_path):
    graphs, saved = [random_graph(20, 60, 0), random_graph(30, 90, 5)], []
    graphs[0].save(tmp_path)

    def write(graph):
        for _ in range(15):
            graph.save(tmp_path, overwrite=True)
            saved.append(graph)

    writers = [threading.Thread(target=write, args=(graph,)) for graph in graphs]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        assert load_graph(tmp_path).summary() in [graph.summary() for graph in graphs]
    assert len(saved) == 30 and all(path.is_file() and path.name[0] != "." for path in tmp_path.iterdir())


def test_no_other_writer_gets_in_between_the_reading_and_the_saving_of_an_addition(
    folder, dataset, iht, monkeypatch
):
    add_entities, rivals = IHTForLinkPrediction.add_entities, []

    def add_after_rivals(*arguments, **options):
        rivals.append(iht(*adding(folder, "second")))
        rivals.append(iht("train", "--dataset", dataset, "--output_dir", folder, "--overwrite"))
        return add_entities(*arguments, **options)

    monkeypatch.setattr(IHTForLinkPrediction, "add_entities", add_after_rivals)
    assert iht(*adding(folder, "first")).status == 0
    assert [(done.status, "Another process" in done.err) for done in rivals] == [(2, True)] * 2
    assert AutoModel.from_pretrained(folder).graph.entities.ids[60] == "first"


@pytest.fixture
def like_windows(monkeypatch):
    """A file that this process has mapped can be neither replaced, deleted nor moved, nor can its folder."""
    if not Path("/proc/self/maps").exists():
        pytest.skip("needs Linux's list of mapped files")

    def refusing_mapped(function):
        def guarded(*paths, dir_fd=None):
            inodes = {int(line.split()[4]) for line in Path("/proc/self/maps").read_text().splitlines()}
            for path in paths:
                path = Path(f"/proc/self/fd/{dir_fd}", path) if dir_fd else Path(path)
                if any(file.is_file() and file.stat().st_ino in inodes for file in (path, *path.rglob("*"))):
                    raise PermissionError(errno.EACCES, "Access is denied")
            return function(*paths, **({"dir_fd": dir_fd} if dir_fd else {}))

        return guarded

    for name in ("replace", "rename", "unlink", "remove"):
        monkeypatch.setattr(os, name, refusing_mapped(getattr(os, name)))


def test_a_model_is_saved_over_the_files_that_it_has_mapped(folder, iht, like_windows):
    at_rest = names_in(folder)
    assert iht(*adding(folder, "new")).status == 0 and names_in(folder) == at_rest
    model = AutoModel.from_pretrained(folder)
    next(model.parameters()).data += 1
    model.save_pretrained(folder)
    assert names_in(folder) == at_rest and what_opens(folder) == ("iht", 61)
    assert AutoModel.from_pretrained(folder).model_fingerprint() == model.model_fingerprint()
    assert len(model.predict(**QUERY)) == 61


def test_saves_go_on_while_another_model_keeps_the_old_files_mapped(folder, iht, like_windows, caplog):
    at_rest, serving = names_in(folder), AutoModel.from_pretrained(folder)
    for entities in (61, 62):
        assert iht(*adding(folder, f"new{entities}")).status == 0
        assert what_opens(folder) == ("iht", entities)
        assert len(names_in(folder) - at_rest) == 1
    assert "could not all be replaced" in caplog.text and len(serving.predict(**QUERY)) == 60
    del serving
    assert iht(*adding(folder, "last")).status == 0 and names_in(folder) == at_rest


def test_a_run_resumes_where_mapped_files_stay(
    graph, encoder, checkpoint, tmp_path, monkeypatch, like_windows
):
    at_step(monkeypatch, 3, cut_power)
    with pytest.raises(PowerCut):
        train_tiny(graph, encoder, tmp_path / "cut", max_steps=8, save_steps=2)
    folder = shutil.copytree(tmp_path / "cut", tmp_path / "resumed")  # as a new process, we map none of it
    assert train_tiny(graph, encoder, folder, resume=True, save_steps=2)["steps"] == 8
    assert names_in(folder) == names_in(checkpoint)


def test_saving_needs_no_hard_links(folder, iht, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    at_rest = names_in(folder)
    monkeypatch.setattr(os, "link", unsupported)
    assert iht(*adding(folder, "new")).status == 0
    assert names_in(folder) == at_rest and what_opens(folder) == ("iht", 61)


def test_a_first_save_with_no_room_for_its_stand_in_config_fails(graph, tmp_path, monkeypatch):
    """Without a config.json in the folder, `AutoModel` could not find the pending version."""
    write_text = Path.write_text

    def write_while_there_is_room(path, *arguments, **options):
        if path.name == "config.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_text(path, *arguments, **options)

    monkeypatch.setattr(Path, "write_text", write_while_there_is_room)
    with pytest.raises(OSError, match="No space"):
        kge_model(graph).save_pretrained(tmp_path / "model")
    assert not (tmp_path / "model").exists()
