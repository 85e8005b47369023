"""The device and its precision."""

import inspect
import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState
from accelerate.tracking import get_available_trackers

from ..devices import claim_hardware, cores_per_rank
from ..kernels.precision import encoding_in, encoding_precision, fastest_precision
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..recipes.recipe import Recipe
from ..recipes.stage import Stage

# A bf16 product is compiled and kept for each shape. Batches vary, so the usual 1,024 fill over a gigabyte.
CACHED_PRODUCTS = 192
MOST_WORKERS = 16


class _ParallelOptions(DistributedDataParallelKwargs):
    def to_kwargs(self) -> dict[str, Any]:
        """No buffer changes in training, so none is sent at each step. Torch 2.13 renamed that option."""
        known = inspect.signature(torch.nn.parallel.DistributedDataParallel).parameters
        name = "forward_sync_buffers" if "forward_sync_buffers" in known else "broadcast_buffers"
        return super().to_kwargs() | {name: False}


def make_accelerator(mixed_precision: str | None, trackers: Sequence[str], log_dir: Path) -> Accelerator:
    if missing := set(trackers) - {str(tracker) for tracker in get_available_trackers()}:
        raise IHTError(f"The tracker {min(missing)!r} is unknown to accelerate, or is not installed.")
    on_gpu = claim_hardware() == "cuda"
    # `accelerate launch` says "no" when it was told nothing, so only its other values are a choice.
    launched = os.environ.get("ACCELERATE_MIXED_PRECISION", "no")
    precision = mixed_precision or (fastest_precision(on_gpu) if launched == "no" else launched)
    if precision == "fp16" and not on_gpu:
        raise IHTError("fp16 training needs a GPU. Use bf16 or no.")
    if precision == "bf16" and not on_gpu:
        for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):  # oneDNN's, and torch's
            os.environ.setdefault(cache, str(CACHED_PRODUCTS))
    if not torch.distributed.is_initialized():
        AcceleratorState._reset_state(
            reset_partial_state=True
        )  # an earlier run may have had another precision
    accelerator = Accelerator(
        cpu=not on_gpu,  # without it, several CPU processes would each train alone as rank 0
        mixed_precision=precision,
        log_with=list(trackers) or None,
        project_dir=log_dir,
    )
    accelerator.ddp_handler = _ParallelOptions(find_unused_parameters=True)  # its keyword takes no subclass
    return accelerator


def device_memory(device: torch.device) -> int | None:
    """A GPU's bytes. A CPU's activations have a fixed bound instead."""
    return torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else None


def divide_cores(device: torch.device, stage: Stage, workers: int | None) -> tuple[int, int]:
    """How many threads make a stage's batches, unless `workers` says, and how many take its steps."""
    threads = torch.get_num_threads()
    if device.type == "cuda":  # one core is left to launch its kernels
        usual, stepping = min(MOST_WORKERS, max(1, cores_per_rank() - 1)), threads
    elif stage.is_mostly_walking and threads > 1:
        # Such a step's many small operations gain little from more threads. One thread never waits for
        # another, so it can share its core with a worker.
        stepping = threads // 2
        usual = threads if stepping == 1 else threads - stepping
    else:
        usual, stepping = 0, threads
    return (usual, stepping) if workers is None else (workers, stepping if workers else threads)


def suit_encoder(accelerator: Accelerator, encoder: Any) -> None:
    """On a CPU in bf16, fused attention's backward pass takes as long as all the rest of a step."""
    if accelerator.device.type == "cpu" and accelerator.mixed_precision == "bf16":
        encoder.set_attn_implementation("eager")


def seed_device(device: torch.device, parts: list[int]) -> None:
    """`torch.manual_seed` visits every kind of device, which is slow beside a step of a few milliseconds."""
    seed = int(np.random.SeedSequence(parts).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


@contextmanager
def repeatable(enabled: bool) -> Iterator[None]:
    """Has torch use only kernels that sum in a fixed order."""
    deterministic: Any = torch.utils.deterministic
    before = torch.are_deterministic_algorithms_enabled(), deterministic.fill_uninitialized_memory
    if enabled:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
        deterministic.fill_uninitialized_memory = False
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before[0])
        deterministic.fill_uninitialized_memory = before[1]


def fast_encoding(accelerator: Accelerator, model: LinkPredictor, recipe: Recipe) -> AbstractContextManager:
    """The quickest precision for encoding the table."""
    allows_int8 = getattr(recipe, "int8_encoding", False)
    return encoding_in(encoding_precision(model, accelerator.mixed_precision, allows_int8), model)


def describe_hardware(accelerator: Accelerator) -> str:
    if accelerator.device.type == "cuda":
        device = torch.cuda.get_device_name(accelerator.device)
    else:
        device = f"{platform.machine()} CPU with {torch.get_num_threads()} threads"
    precision = "fp32" if accelerator.mixed_precision == "no" else accelerator.mixed_precision
    return f"{accelerator.num_processes} x {device}, {precision}"
