"""Keeping a model's counts for as long as its graph and its table stay as they are."""

from collections.abc import Mapping

import numpy as np
import torch
from transformers import PreTrainedModel

from .counts import Counts


class KeepsCounts(PreTrainedModel):
    """The part of iHT that counts its graph when first needed, and saves the result with the table."""

    _counts: Counts | None = None
    _counts_inputs: tuple = ()

    def graph_counts(self) -> Counts:
        if self._encodings is None:
            self.encodings()
        if self._counts is None or self._counts_inputs != self._counting_inputs():
            self._counts = None  # first, since the old ones may be large
            self._counts = Counts.of(self.graph, self.encodings(), self.config, self.fast_kernels)
            self._counts_inputs = self._counting_inputs()
        return self._counts

    def set_graph_counts(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Declares these `Counts.arrays` to be those of the present graph and table."""
        self._counts, self._counts_inputs = Counts.from_arrays(self.graph, arrays), self._counting_inputs()

    def saved_with_table(self) -> dict[str, torch.Tensor]:
        arrays = self.graph_counts().arrays() if self.config.graph_counts else {}
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def read_with_table(self, tensors: Mapping[str, torch.Tensor]) -> None:
        if tensors:
            self.set_graph_counts({name: tensor.numpy() for name, tensor in tensors.items()})

    def unmap_encodings(self) -> None:
        super().unmap_encodings()
        if self._counts is not None and self._counts_inputs == self._counting_inputs():
            self.set_graph_counts({name: array.copy() for name, array in self._counts.arrays().items()})
        else:
            self._counts = None

    def _counting_inputs(self) -> tuple:
        return self.graph.fingerprint, self._encoding_fingerprints
