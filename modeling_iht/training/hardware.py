"""The device and its precision."""

import ctypes
import os
import platform
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState
from accelerate.tracking import get_available_trackers
from accelerate.utils import parse_flag_from_env

from ..models.errors import IHTError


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


def release_free_memory() -> None:
    """Batches differ in size, which fragments glibc's heap. Untrimmed, it keeps growing in a long run."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def describe_hardware(accelerator: Accelerator) -> str:
    if accelerator.device.type == "cuda":
        device = torch.cuda.get_device_name(accelerator.device)
    else:
        device = f"{platform.machine()} CPU with {torch.get_num_threads()} threads"
    precision = "fp32" if accelerator.mixed_precision == "no" else accelerator.mixed_precision
    return f"{accelerator.num_processes} x {device}, {precision}"
