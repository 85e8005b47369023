"""The device and its precision."""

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
from accelerate.utils import parse_flag_from_env

from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..recipes.recipe import Recipe

LEAST_WORK_FOR_INT8 = 4000 * 6 * 384**2  # entities x layers x width x width: some 10 seconds
# A bf16 product is compiled and kept for each shape. Batches vary, so the usual 1,024 fill over a gigabyte.
CACHED_PRODUCTS = 192


def fastest_precision(on_gpu: bool) -> str:
    """bf16 only where there are units for it: without them it is up to 100 times slower than fp32."""
    if on_gpu:
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "no"


def uses_gpu() -> bool:
    return torch.cuda.is_available() and not parse_flag_from_env("ACCELERATE_USE_CPU")


def make_accelerator(mixed_precision: str | None, trackers: Sequence[str], log_dir: Path) -> Accelerator:
    if missing := set(trackers) - {str(tracker) for tracker in get_available_trackers()}:
        raise IHTError(f"The tracker {min(missing)!r} is unknown to accelerate, or is not installed.")
    on_gpu = uses_gpu()
    # `accelerate launch` says "no" when it was told nothing, so only its other values are a choice.
    launched = os.environ.get("ACCELERATE_MIXED_PRECISION", "no")
    precision = mixed_precision or (fastest_precision(on_gpu) if launched == "no" else launched)
    if precision == "fp16" and not on_gpu:
        raise IHTError("fp16 training needs a GPU. Use bf16 or no.")
    if precision == "bf16" and not on_gpu:
        for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):  # oneDNN's, and torch's
            os.environ.setdefault(cache, str(CACHED_PRODUCTS))
    if on_gpu:  # a launcher leaves each rank one thread, and a GPU waits for the paths that they walk
        share = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        torch.set_num_threads(max(torch.get_num_threads(), min(share, 16)))
    if not torch.distributed.is_initialized():
        AcceleratorState._reset_state(
            reset_partial_state=True
        )  # an earlier run may have had another precision
    return Accelerator(
        cpu=not on_gpu,  # without it, several CPU processes would each train alone as rank 0
        mixed_precision=precision,
        log_with=list(trackers) or None,
        project_dir=log_dir,
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)],
    )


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
    """The quickest precision for encoding the table. A small one is not worth the rounding of 8 bits."""
    in_fp32_on_cpu = accelerator.device.type == "cpu" and accelerator.mixed_precision == "no"
    if in_fp32_on_cpu and getattr(recipe, "int8_encoding", False):
        from ..kernels import int8  # numba is slow to import

        encoder = model.config.encoder_config
        work = len(model.graph.entities) * encoder.num_hidden_layers * encoder.hidden_size**2
        if work >= LEAST_WORK_FOR_INT8 and int8.is_available():
            return int8.int8_products(model.text_model()[0])
    return accelerator.autocast()


def describe_hardware(accelerator: Accelerator) -> str:
    if accelerator.device.type == "cuda":
        device = torch.cuda.get_device_name(accelerator.device)
    else:
        device = f"{platform.machine()} CPU with {torch.get_num_threads()} threads"
    precision = "fp32" if accelerator.mixed_precision == "no" else accelerator.mixed_precision
    return f"{accelerator.num_processes} x {device}, {precision}"
