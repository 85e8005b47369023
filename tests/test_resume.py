import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from toy import SMALL_FLAGS, PowerCut, at_step, contents, cut_power, random_graph, same_weights, train_tiny

from modeling_iht import IHTError, IHTForLinkPrediction
from modeling_iht.training.run_state import StateFolder

WITH_DROPOUT = {"dropout": 0.1}
PAPER = {"entity_layers": 1, "total_batch_size": 64}


@pytest.mark.parametrize(
    ("recipe", "settings", "step"),
    [*(("default", WITH_DROPOUT, step) for step in (0, 5, 12, 13, 35)), ("paper", PAPER, 13)],
)
def test_a_crash_at_any_step_resumes_to_the_same_weights(
    graph, encoder, tmp_path, monkeypatch, recipe, settings, step
):
    options = {"recipe": recipe, "max_steps": 36, "save_steps": 4}
    whole = train_tiny(graph, encoder, tmp_path / "whole", settings, **options)
    at_step(monkeypatch, step, cut_power)
    with pytest.raises(PowerCut):
        train_tiny(graph, encoder, tmp_path / "cut", settings, **options)
    assert StateFolder(tmp_path / "cut").read_state().step == step // 4 * 4
    resumed = train_tiny(graph, encoder, tmp_path / "cut", resume=True)  # the options are remembered
    assert same_weights(tmp_path / "whole", tmp_path / "cut")
    assert [entry["mrr"] for entry in resumed["history"]] == [entry["mrr"] for entry in whole["history"]]
    assert contents(tmp_path / "cut").keys() == contents(tmp_path / "whole").keys()


def test_a_crash_while_saving_the_model_resumes(graph, encoder, checkpoint, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(PowerCut):
        patch.setattr(IHTForLinkPrediction, "write_files", cut_power)
        train_tiny(graph, encoder, tmp_path, max_steps=60)
    train_tiny(graph, encoder, tmp_path, resume=True)
    assert same_weights(checkpoint, tmp_path)


def test_ctrl_c_saves_the_step_it_came_in(graph, encoder, checkpoint, tmp_path, monkeypatch):
    at_step(monkeypatch, 30, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train_tiny(graph, encoder, tmp_path, max_steps=60)
    assert StateFolder(tmp_path).read_state().step == 31

    for error, wrong_graph, options in [
        ("unfinished run", graph, {"max_steps": 60}),
        ("began with max_steps 60", graph, {"max_steps": 61, "resume": True}),
        ("began with num_neighbors", graph, {"settings": {"num_neighbors": 1}, "resume": True}),
        ("another graph", random_graph(20, 50, 5), {"resume": True}),
    ]:
        with pytest.raises(IHTError, match=error):
            train_tiny(wrong_graph, encoder, tmp_path, **options)

    train_tiny(graph, encoder, tmp_path, max_steps=60, resume=True)
    assert same_weights(checkpoint, tmp_path)


def test_resuming_a_finished_run_changes_nothing(graph, encoder, checkpoint):
    before = contents(checkpoint)
    assert train_tiny(graph, encoder, checkpoint, max_steps=60, resume=True)["steps"] == 60
    with pytest.raises(IHTError, match="began with max_steps 60"):
        train_tiny(graph, encoder, checkpoint, max_steps=90, resume=True)
    assert contents(checkpoint) == before


def test_a_diverged_run_resumes_from_its_last_sound_state(graph, encoder, tmp_path, monkeypatch):
    at_step(monkeypatch, 5, cut_power)
    with pytest.raises(PowerCut):
        train_tiny(graph, encoder, tmp_path, max_steps=30, save_steps=1)
    with pytest.raises(IHTError, match="NaN"):
        train_tiny(graph, encoder, tmp_path, {"learning_rate": 1e30}, resume=True, save_steps=1)
    assert train_tiny(graph, encoder, tmp_path, {"learning_rate": 1e-3}, resume=True)["steps"] == 30


def test_two_runs_cannot_share_a_folder(graph, encoder, tmp_path):
    with StateFolder(tmp_path).claimed(), pytest.raises(IHTError, match="Another process"):
        train_tiny(graph, encoder, tmp_path, max_steps=3, overwrite=True)


def test_a_cut_off_state_is_named(graph, encoder, tmp_path, monkeypatch):
    at_step(monkeypatch, 5, cut_power)
    with pytest.raises(PowerCut):
        train_tiny(graph, encoder, tmp_path, max_steps=9, save_steps=1)
    state = tmp_path / ".resume" / "state.safetensors"
    os.truncate(state, state.stat().st_size // 2)
    with pytest.raises(IHTError, match=r"state\.safetensors is cut off"):
        train_tiny(graph, encoder, tmp_path, resume=True)


def test_a_process_that_is_killed_resumes_to_the_same_weights(dataset, encoder, tmp_path, iht):
    command = ["train", "--dataset", dataset, "--text_encoder", encoder, *SMALL_FLAGS, "--max_steps", "90"]
    killed, state = [*command, "--output_dir", tmp_path / "killed"], StateFolder(tmp_path / "killed")
    with subprocess.Popen(
        [sys.executable, "-m", "modeling_iht.cli", *killed, "--save_steps", "1"]
    ) as process:
        while process.poll() is None and not (state.exists() and state.read_state().step >= 20):
            time.sleep(0.02)
        process.kill()
    assert 20 <= state.read_state().step < 90
    assert iht(*killed, "--resume").status == iht(*command, "--output_dir", tmp_path / "whole").status == 0
    assert same_weights(tmp_path / "whole", tmp_path / "killed")


def test_an_unfinished_run_refuses_another_split_and_says_what_to_do(graph, encoder, tmp_path, monkeypatch):
    at_step(monkeypatch, 1, cut_power)
    with pytest.raises(PowerCut):
        train_tiny(graph, encoder, tmp_path, max_steps=4)
    resplit = replace(graph, validation=graph.test, test=graph.validation)
    with pytest.raises(IHTError, match=r"another split.*the release that began it"):
        train_tiny(resplit, encoder, tmp_path, resume=True)
