"""Fitting a step into a GPU's memory, and saying what to lower when it does not fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ..models.encodings import fits_on
from ..models.entity_transformer import EntityTransformer
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..recipes.stage import Stage

USABLE_SHARE = 0.85  # the rest is for CUDA, for NCCL, and for gaps between blocks
# A trained weight has a gradient and two moments, a copy in 16 bits, and one for the exchange between ranks.
COPIES_OF_A_TRAINED_WEIGHT = 4.5
LEAST_TEXTS_AT_ONCE = 32
OUTSIDE_A_STEP = (
    "Free the device of other jobs and --resume, or start anew with fewer --validation_candidates, or with a "
    "smaller --text_encoder or --dimension."
)


def lasting_bytes(model: LinkPredictor, stage: Stage) -> int:
    """What a stage holds from its first step to its last: weights, all that trains them, and the table."""
    weights = sum(tensor.nbytes for tensor in model.state_dict().values())
    table = 4 * len(model.graph.entities) * model.text_model()[1] if model.reads_text else 0
    is_on_device = fits_on(model.device, table) or not model.saves_encodings
    trained = sum(weight.nbytes for weight in stage.weights)
    return weights + int(COPIES_OF_A_TRAINED_WEIGHT * trained) + table * is_on_device


class ActivationBudget:
    """Gives the encoder's activations what the rest of a step leaves. Past that, it caches gradients."""

    def __init__(self, model: LinkPredictor, stage: Stage, capacity: int) -> None:
        self.model, self.room = model, int(USABLE_SHARE * capacity) - lasting_bytes(model, stage)
        self.encoders = [module for module in model.modules() if isinstance(module, EntityTransformer)]

    def fit(self, batch: dict[str, Any]) -> None:
        if calls := sum(name.endswith("_tokens") for name in batch):
            each = (self.room - self.model.training_bytes(batch)) // calls
            for encoder in self.encoders:
                encoder.activation_bytes = max(each, LEAST_TEXTS_AT_ONCE * encoder.bytes_per_text())


@contextmanager
def naming_what_to_lower(doing: str, advice: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch raises a plain RuntimeError.
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "DefaultCPUAllocator" not in str(
            error
        ):
            raise
        cause = str(error).splitlines()[0] if str(error) else ""
        raise IHTError(f"Memory ran out while {doing}. {advice} {cause}".rstrip()) from error


def advice_for(stage: Stage) -> str:
    caching = ", pass --gradient_checkpointing" if stage.texts_per_step else ""
    return (
        f"Lower {stage.size_flags}{caching}, or free the device of other jobs. "
        "A run that has saved steps takes a smaller batch with --resume."
    )
