"""Inference with 8-bit matrix products, which an x86 CPU does twice as fast as fp32 ones."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numba import prange
from torch import Tensor, nn

from .compiled import parallel, run

# Without VNNI, two products are summed in 16 bits. Weights of 7 bits cannot overflow that.
WEIGHT_LEVELS, INPUT_LEVELS = 63, 255


def is_available() -> bool:
    return (
        platform.machine() in ("x86_64", "AMD64") and "onednn" in torch.backends.quantized.supported_engines
    )


@parallel
def _quantize_rows(inputs: np.ndarray, levels: np.ndarray, steps: np.ndarray, lows: np.ndarray) -> None:
    """inputs = lows + steps x levels. Each token has its own range, so a text's vector ignores its batch."""
    for row in prange(len(inputs)):
        per_unit = np.float32(1) / steps[row]
        for column in range(inputs.shape[1]):
            levels[row, column] = np.uint8(
                np.int32((inputs[row, column] - lows[row]) * per_unit + np.float32(0.5))
            )


@parallel
def _rescale(
    out: np.ndarray, steps: np.ndarray, lows: np.ndarray, sums: np.ndarray, bias: np.ndarray
) -> None:
    for row in prange(len(out)):
        step, low = steps[row], lows[row]
        for column in range(out.shape[1]):
            out[row, column] = step * out[row, column] + low * sums[column] + bias[column]


class Int8Linear:
    """A linear layer's `forward`, from its weights as they now are."""

    def __init__(self, layer: nn.Linear) -> None:
        weight = layer.weight.detach()
        self.scales = (weight.abs().amax(1) / WEIGHT_LEVELS).clamp(min=1e-20)
        levels = (weight / self.scales[:, None]).round()
        self.packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
        self.sums, self.zero_points = levels.sum(1) * self.scales, torch.zeros(len(weight), dtype=torch.long)
        self.bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias.detach()

    def __call__(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2).contiguous()
        lows, levels = rows.amin(1), torch.empty(rows.shape, dtype=torch.uint8)
        steps = ((rows.amax(1) - lows) / INPUT_LEVELS).clamp(min=1e-20)
        run(_quantize_rows, rows, levels, steps, lows)
        weights = self.packed, self.scales, self.zero_points, None
        out = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, *weights, 1.0, 0, torch.float32, "none", [], ""
        )
        run(_rescale, out, steps, lows, self.sums, self.bias)
        return out.unflatten(0, inputs.shape[:-1])


@contextmanager
def int8_products(module: nn.Module) -> Iterator[None]:
    """Meanwhile, the module's linear layers compute in 8 bits and pass no gradient."""
    layers = [layer for layer in module.modules() if type(layer) is nn.Linear]
    try:
        for layer in layers:
            vars(layer)["forward"] = Int8Linear(layer)
        yield
    finally:
        for layer in layers:
            vars(layer).pop("forward", None)
