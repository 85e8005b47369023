"""What keeps a GPU busy, and what happens when the hardware says no. None of it needs a GPU."""

import inspect
import os
import subprocess
import sys
import threading
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from processes import free_port, on_ranks
from safetensors.torch import load_file
from torch.distributed.utils import _to_kwargs
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from toy import (
    ROOT,
    SMALL_FLAGS,
    PowerCut,
    at_step,
    cut_power,
    random_graph,
    same_weights,
    save_tiny_encoder,
    train_kge,
    train_tiny,
)
from transformers.models.mpnet.modeling_mpnet import MPNetEncoder

from modeling_iht import IHTError, TrainingArguments, devices, train
from modeling_iht.batches.collator import Collator
from modeling_iht.models.batch import LENGTHS, to_device
from modeling_iht.models.model_graph import ModelGraph
from modeling_iht.ranks import ALONE
from modeling_iht.recipes.families import family_of
from modeling_iht.training import memory
from modeling_iht.training.hardware import make_accelerator
from modeling_iht.training.stage_runner import StageRunner
from modeling_iht.training.updates import _Objective


@pytest.mark.parametrize("trainer", [train_tiny, train_kge])
def test_workers_change_no_weight_even_across_a_crash(graph, encoder, tmp_path, monkeypatch, trainer):
    options = {"max_steps": 45, "save_steps": 3}
    trainer(graph, encoder, tmp_path / "alone", workers=0, **options)
    threads, collate = set(), Collator.__call__
    monkeypatch.setattr(
        Collator, "__call__", lambda *given: threads.add(threading.current_thread()) or collate(*given)
    )
    for step, workers in ((1, 2), (7, 3), (25, 1)):  # the batches that were made ahead are lost
        at_step(monkeypatch, step, cut_power)
        with pytest.raises(PowerCut):
            trainer(graph, encoder, tmp_path / "ahead", workers=workers, resume=True, **options)
    trainer(graph, encoder, tmp_path / "ahead", workers=2, resume=True, **options)
    assert same_weights(tmp_path / "alone", tmp_path / "ahead")
    assert threads and not any(thread.is_alive() for thread in threads)


def test_a_workers_error_reaches_the_caller(graph, encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(Collator, "__call__", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train_tiny(graph, encoder, tmp_path, max_steps=3, workers=2)


class BlockingCopies(TorchFunctionMode):
    """Refuses what a "meta" tensor allows, but CUDA waits for: a plain copy of host data to the device."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        options, name = options or {}, getattr(function, "__name__", "")
        result = function(*arguments, **options)
        if isinstance(result, torch.Tensor) and result.is_meta:
            assert name not in ("tensor", "as_tensor", "new_tensor"), name
            assert not (name == "to" and arguments[0].is_cpu and not options.get("non_blocking")), name
        if name in ("__getitem__", "__setitem__") and arguments[0].is_meta:
            indices = arguments[1] if isinstance(arguments[1], tuple) else [arguments[1]]
            assert not any(isinstance(i, list | np.ndarray) or getattr(i, "is_cpu", False) for i in indices)
        return result


class DataDependentShapes(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if operation.__name__.startswith("index") and isinstance(arguments[1], list | tuple):
            assert all(index is None or index.dtype != torch.bool for index in arguments[1]), operation
        return operation(*arguments, **options or {})


def stages_of(graph, name, recipe, settings, on_gpu=True):
    family = family_of(name)
    recipe = family.resolve(recipe, settings, graph, on_gpu)
    model = family.build_model(recipe, ModelGraph.from_knowledge_graph(graph))
    return recipe, model, family.build_stages(recipe, model, graph.validation, 0, ALONE)


@pytest.mark.parametrize(
    ("name", "recipe", "encoder_type", "settings"),
    [
        ("iht", "default", "mpnet", {"word_bonus": True, "table_negatives": 20, "batch_entities": 32}),
        ("iht", "default", "bert", {"encode_once_paths": True, "gradient_accumulation_steps": 2}),
        ("iht", "paper", "bert", {"entity_layers": 1, "total_batch_size": 0, "early_fusion": True}),
        ("complex", "default", "distilbert", {}),
        ("rotate", "default", "word-average", {}),
        ("protate", "paper", "roberta", {"dimension": 8, "negatives": 4}),
    ],
)
def test_a_step_makes_no_call_that_would_wait_for_a_gpu(
    graph, tmp_path, monkeypatch, name, recipe, encoder_type, settings
):
    """A "meta" tensor has no values, so reading one, or a shape that depends on one, fails."""
    if encoder_type == "mpnet" and ".to(x.device)" in inspect.getsource(MPNetEncoder.compute_position_bias):
        pytest.xfail("this release of transformers makes MPNet's position bias on the CPU")
    encoder = encoder_type if encoder_type == "word-average" else save_tiny_encoder(tmp_path, encoder_type)
    recipe, model, stages = stages_of(graph, name, recipe, {"text_encoder": encoder} | settings)
    collators = [stage.feed.make_collator() for stage in stages]
    for collator in collators:
        collator.reads_in_place = False
    model.to("meta")
    for held in ("_encodings", "anchors"):
        if getattr(model, held, None) is not None:
            setattr(model, held, getattr(model, held).to("meta"))
    accelerator = make_accelerator("no", [], Path())
    monkeypatch.setattr(type(accelerator), "device", torch.device("meta"))
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # which knows no such device
    monkeypatch.setattr(sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", lambda *_: None)
    stages = family_of(name).build_stages(recipe, model, graph.validation, 0, ALONE)  # on the moved weights
    for stage, collator in zip(stages, collators, strict=True):
        stage = replace(stage, feed=replace(stage.feed, make_collator=lambda made=collator: made))
        with StageRunner(accelerator, model, stage, recipe, workers=1) as runner:
            runner.activations = memory.ActivationBudget(model, stage, 1 << 30)
            with BlockingCopies(), DataDependentShapes():
                loss, queries = runner.step(0.5)
        assert loss.is_meta and queries > 0
    with pytest.raises((RuntimeError, NotImplementedError)):
        float(loss)


def test_the_loop_reads_losses_seldom(graph, encoder, tmp_path, monkeypatch):
    reads, step = [], StageRunner.step

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, arguments=(), options=None):
            reads.extend([function.__name__] * (function.__name__ != "stack"))
            return super().__torch_function__(function, types, arguments, options)

    def watched_step(*given):
        loss, queries = step(*given)
        return loss.as_subclass(Watched), queries

    monkeypatch.setattr(StageRunner, "step", watched_step)
    monkeypatch.setattr("modeling_iht.training.losses.SECONDS_BETWEEN_READS", 1e9)
    monkeypatch.setattr("modeling_iht.training.loop.MIN_SECONDS_BETWEEN_SAVES", 1e9)
    train_tiny(
        replace(graph, validation=graph.test[:0]), encoder, tmp_path, {"stages": "table"}, max_steps=30
    )
    assert reads == ["tolist"] * 2  # after the first step, and after the last


def test_lengths_stay_on_the_host_and_a_table_batch_holds_no_vectors(graph, encoder):
    _, _, stages = stages_of(graph, "iht", "default", {"text_encoder": encoder})
    encoding, table = (stage.feed.make_collator()(stage.feed.make_sampler().draw()) for stage in stages[:2])
    moved = to_device(encoding, torch.device("meta"))
    assert [name for name, value in moved.items() if getattr(value, "is_cpu", False)] == [LENGTHS[0]]
    assert len(encoding["terms"]["bonus"]["queries"]["paths"]) == len(
        encoding["labels"]
    )  # only the empty ones
    assert "entity_rows" in table and "entity_vectors" not in table


def test_the_lengths_are_out_of_reach_of_ddp(graph, encoder, tmp_path, monkeypatch):
    given, forward = [], _Objective.forward
    monkeypatch.setattr(
        _Objective, "forward", lambda self, batch: given.append(batch) or forward(self, batch)
    )
    train_tiny(graph, encoder, tmp_path, max_steps=1)
    (moved,), _ = _to_kwargs((given[0],), {}, torch.device("meta"), False)  # as DDP does with a GPU's inputs
    assert moved[0]["entity_lengths"].is_cpu


def test_a_table_that_is_too_big_for_the_device_trains_alike(
    graph, encoder, checkpoint, tmp_path, monkeypatch
):
    monkeypatch.setattr("modeling_iht.batches.iht_collators.fits_on", lambda *_: False)
    train_tiny(graph, encoder, tmp_path, max_steps=60)
    assert same_weights(checkpoint, tmp_path)


def test_a_stage_without_paths_leaves_their_weights_to_the_table_stage(graph, encoder):
    _, model, stages = stages_of(graph, "iht", "default", {"text_encoder": encoder})
    trained = [any(weight is model.bonus.hops.weight for weight in stage.weights) for stage in stages]
    assert trained == [False, True, False]
    assert stages_of(graph, "iht", "default", {"text_encoder": encoder, "stages": "encode_once"})[
        0
    ].encode_once_paths


@pytest.mark.parametrize(
    ("name", "recipe", "settings"),
    [
        (
            "iht",
            "default",
            {"batch_entities": 64, "path_edges": 256, "encode_once_paths": True, "word_bonus": True},
        ),
        ("iht", "paper", {"entity_layers": 2}),
        ("complex", "default", {"stages": "encoder", "batch_entities": 256}),
    ],
)
def test_the_budget_covers_what_a_step_keeps(encoder, monkeypatch, name, recipe, settings):
    monkeypatch.setattr("modeling_iht.models.pretrain_kge.SLICE_SIZE", {"cuda": 0})
    _, model, (stage, *_) = stages_of(
        random_graph(400, 3000, 0), name, recipe, {"text_encoder": encoder} | settings
    )
    batch = stage.feed.make_collator()(stage.feed.make_sampler().draw())

    def kept_bytes(capacity):
        budget, kept = memory.ActivationBudget(model.train(), stage, capacity), {}
        budget.fit(batch)
        weights = {weight.data_ptr() for weight in model.parameters()}

        def keep(tensor):
            kept[tensor.untyped_storage().data_ptr()] = tensor
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            model(**batch)
        return sum(
            tensor.untyped_storage().nbytes() for place, tensor in kept.items() if place not in weights
        )

    beside_encoder, counted = kept_bytes(1), model.training_bytes(batch)
    assert beside_encoder < counted < 10 * beside_encoder
    just_too_little = int((memory.lasting_bytes(model, stage) + counted) / memory.USABLE_SHARE) + 1000
    assert kept_bytes(just_too_little) == beside_encoder < kept_bytes(1 << 40)


@pytest.mark.parametrize(("step", "flag"), [(2, "batch_entities"), (6, "table_batch_size")])
def test_running_out_of_memory_names_the_flag_and_a_smaller_batch_resumes(
    dataset, encoder, tmp_path, iht, monkeypatch, step, flag
):
    command = [
        "train",
        "--dataset",
        dataset,
        "--text_encoder",
        encoder,
        "--output_dir",
        tmp_path,
        *SMALL_FLAGS,
    ]
    command += ["--max_steps", 9, "--save_steps", 1]
    at_step(monkeypatch, step, lambda: torch.empty(1 << 60, dtype=torch.uint8))
    done = iht(*command)
    assert done.status == 2 and "Memory ran out" in done.err and f"Lower --{flag}" in done.err
    record = iht(*command, "--resume", f"--{flag}", 16, "--json").json()
    assert (record["steps"], record["settings"][flag]) == (9, 16)


@pytest.mark.parametrize(
    ("card", "built", "works"),
    [
        ((7, 0), ["sm_75", "sm_80", "sm_90", "sm_100", "sm_120", "compute_120"], False),
        ((8, 9), ["sm_75", "sm_86", "sm_90"], True),
        ((12, 0), ["sm_80", "sm_90a"], False),
        ((12, 0), ["sm_80", "compute_90"], True),
        ((9, 4), ["gfx942"], True),
    ],
)
def test_a_card_that_torch_has_no_kernels_for_is_named(monkeypatch, card, built, works):
    answers = {"is_available": True, "device_count": 1, "get_arch_list": built, "get_device_capability": card}
    for function, answer in (answers | {"get_device_name": "Tesla V100"}).items():
        monkeypatch.setattr(torch.cuda, function, lambda *_, answer=answer: answer)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    if works:
        assert devices.claim_hardware() == "cuda"
    else:
        with pytest.raises(IHTError, match=r"no kernels for the Tesla V100.*CUDA_VISIBLE_DEVICES"):
            devices.claim_hardware()


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")
def test_threads_keep_to_the_jobs_cores_and_not_the_hosts(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 256)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {3})
    monkeypatch.setattr(torch, "get_num_threads", lambda: 128)
    monkeypatch.setattr(torch, "set_num_threads", (asked := []).append)
    assert devices.claim_hardware() == "cpu" and asked == [1]


FAILING_RANK = """
import os, sys, time, torch
from modeling_iht.cli import main
from modeling_iht.training.stage_runner import StageRunner

torch.distributed.destroy_process_group = lambda *_: time.sleep(999)  # as under NCCL, while others step
if os.environ["RANK"] == "1":
    StageRunner.step = lambda *_: 1 / 0
sys.exit(main())
"""


def test_a_rank_that_fails_alone_shows_its_error_and_holds_up_no_other(dataset, encoder, tmp_path):
    command = [sys.executable, "-c", FAILING_RANK, "train", "--dataset", dataset, "--text_encoder", encoder]
    command += ["--output_dir", tmp_path, "--max_steps", "4", *SMALL_FLAGS]
    place = {
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(free_port()),
    }
    ranks = [
        subprocess.Popen(
            command, env=os.environ | place | {"RANK": r, "LOCAL_RANK": r}, stderr=subprocess.PIPE, text=True
        )
        for r in "01"
    ]
    try:
        errors = [rank.communicate(timeout=120)[1] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [1, 1] and "ZeroDivisionError" in errors[1]


def pruned_run(graph, encoder, folder):
    arguments = TrainingArguments(folder, settings={"text_encoder": encoder}, max_steps=4)
    return train(graph, arguments, on_validation=lambda _: {}["pruned"])


def test_what_the_callback_raises_ends_every_rank(graph, encoder, tmp_path):
    assert [type(outcome) for outcome in on_ranks(2, pruned_run, graph, encoder, tmp_path)] == [KeyError] * 2


@pytest.mark.parametrize(("scorer", "text_batch_size"), [("rotate", 8), ("quate", 1)])
def test_the_paper_recipe_takes_table_6s_batch_on_any_number_of_devices(
    graph, encoder, tmp_path, scorer, text_batch_size
):
    settings = {"dropout": 0, "text_steps": 3, "steps": 3, "text_batch_size": text_batch_size, "negatives": 8}
    options = {"model": scorer, "recipe": "paper"}
    three, *_ = on_ranks(3, train_kge, graph, encoder, tmp_path / "three", settings, **options)
    one = train_kge(graph, encoder, tmp_path / "one", settings, **options)
    assert (three["ranks"], three["steps"], three["queries"]) == (3, 6, one["queries"])
    weights = [
        load_file(tmp_path / name / "model.safetensors")["relations.weight"] for name in ("three", "one")
    ]
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)


def test_the_gpu_check_runs_on_a_cpu(tmp_path):
    check = [sys.executable, ROOT / "benchmarks" / "gpu_check.py", "--toy"]
    done = subprocess.run(
        check, cwd=tmp_path, env=os.environ | {"HF_HUB_OFFLINE": "1"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(name in done.stdout for name in ("encode-once", "paper", "projection", "queries/s", "agrees"))
