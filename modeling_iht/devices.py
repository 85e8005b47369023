"""The GPU and the cores that this job may use."""

import os
import re

import torch

from .models.errors import IHTError

MOST_THREADS_BESIDE_A_GPU = 16


def claim_hardware() -> str:
    """Sets torch's threads for this job, and returns "cuda" or "cpu"."""
    wants_cpu = os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true", "yes")
    if torch.cuda.is_available() and not wants_cpu:
        require_supported_gpu()
        # cuDNN's attention makes a plan for each new shape, and our batches seldom have one shape twice.
        torch.backends.cuda.enable_cudnn_sdp(False)
        # A launcher leaves each rank one thread, and a GPU would wait for the paths that validation walks.
        torch.set_num_threads(min(cores_per_rank(), MOST_THREADS_BESIDE_A_GPU))
        return "cuda"
    torch.set_num_threads(min(torch.get_num_threads(), cores_per_rank()))
    return "cpu"


def cores_per_rank() -> int:
    """Unlike `os.cpu_count`, joblib heeds a scheduler's binding and a container's quota."""
    from joblib import cpu_count  # slow to import, and one question needs none

    return max(1, cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def require_supported_gpu() -> None:
    """torch calls a card available even if it has no kernels for it, and then fails at the first."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    index = int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count()
    card = torch.cuda.get_device_capability(index)
    # A binary runs on later cards of its own generation, and "compute" code on any later card.
    if not built or any(
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in built
    ):
        return
    name = torch.cuda.get_device_name(index)
    supported = ", ".join(dict.fromkeys(f"{major}.{minor}" for _, major, minor in built))
    raise IHTError(
        f"torch {torch.__version__} has no kernels for the {name}, whose compute "
        f"capability is {card[0]}.{card[1]}. It supports {supported}. Install a build of torch for this card "
        'from pytorch.org, or set CUDA_VISIBLE_DEVICES="" to use the CPU.'
    )
