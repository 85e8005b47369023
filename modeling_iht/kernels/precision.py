"""The quickest precision that the hardware has, for training and for encoding a table."""

from contextlib import AbstractContextManager

import torch

from ..models.link_predictor import LinkPredictor

LEAST_WORK_FOR_INT8 = 4000 * 6 * 384**2  # entities x layers x width x width: some 10 seconds
HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


def fastest_precision(on_gpu: bool) -> str:
    """bf16 only where there are units for it: without them it is up to 100 times slower than fp32."""
    if on_gpu:
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "no"


def encoding_precision(model: LinkPredictor, precision: str, allows_int8: bool) -> str:
    """`precision`, or "int8" in place of fp32 on a CPU. A small table is not worth the rounding of 8 bits."""
    if not allows_int8 or precision != "no" or model.device.type != "cpu":
        return precision
    from . import int8  # numba is slow to import

    encoder = model.config.encoder_config
    work = len(model.graph.entities) * encoder.num_hidden_layers * encoder.hidden_size**2
    return "int8" if work >= LEAST_WORK_FOR_INT8 and int8.is_available() else precision


def encoding_in(precision: str, model: LinkPredictor) -> AbstractContextManager:
    """Meanwhile, the model's encoder computes in what `encoding_precision` gave."""
    if precision == "int8":
        from .int8 import int8_products

        return int8_products(model.text_model()[0])
    return torch.autocast(model.device.type, HALF_TYPES.get(precision), enabled=precision in HALF_TYPES)
