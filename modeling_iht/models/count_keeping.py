"""Keeping a model's counts for as long as its graph and its table stay as they are."""

from collections.abc import Mapping

import numpy as np
import torch
from transformers import PreTrainedModel

from .counts import COUNTS_VERSION, Counts
from .kernels import PLAIN

VERSION_KEY = "counts.version"


class KeepsCounts(PreTrainedModel):
    """The part of iHT that counts its graph when first needed, and saves the result with the table."""

    _counts: Counts | None = None
    _counts_inputs: tuple = ()

    def graph_counts(self) -> Counts:
        if self._encodings is None:
            self.encodings()
        if self._counts is None or self._counts_inputs != self._counting_inputs():
            # Without the package no loop is compiled, and trying the rules anew could take hours.
            rules_from = self._counts if self.fast_kernels is PLAIN else None
            self._counts = None  # first, since the old ones may be large
            self._counts = Counts.of(self.graph, self.encodings(), self.config, self.fast_kernels, rules_from)
            self._counts_inputs = self._counting_inputs()
        return self._counts

    def keep_rules_of(self, counts: Counts) -> None:
        """Takes the rules and texts of `counts` that were made with somewhat other edges, which is quick."""
        graph, texts = self.graph, (counts.tables.vectors, counts.tables.words)
        self._counts = Counts.from_texts(graph.edges, graph.runs, counts.keep_rate, *texts, PLAIN, counts)
        self._counts_inputs = self._counting_inputs()

    def set_graph_counts(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Declares these `Counts.arrays` to be those of the present graph and table."""
        self._counts, self._counts_inputs = Counts.from_arrays(self.graph, arrays), self._counting_inputs()

    def set_encodings(self, encodings: torch.Tensor) -> None:
        super().set_encodings(encodings)
        self._counts_inputs = ()
        if self.fast_kernels is not PLAIN:  # they may be large, and are of no more use
            self._counts = None

    def saved_with_table(self) -> dict[str, torch.Tensor]:
        if not self.config.graph_counts:
            return {}
        arrays = self.graph_counts().arrays() | {VERSION_KEY: np.array([COUNTS_VERSION])}
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def read_with_table(self, tensors: Mapping[str, torch.Tensor]) -> None:
        """Counts of another version are made anew."""
        if VERSION_KEY in tensors and tensors[VERSION_KEY] == COUNTS_VERSION:
            self.set_graph_counts({name: tensor.numpy() for name, tensor in tensors.items()})

    def unmap_encodings(self) -> None:
        super().unmap_encodings()
        if self._counts is not None and self._counts_inputs == self._counting_inputs():
            self.set_graph_counts({name: array.copy() for name, array in self._counts.arrays().items()})
        else:
            self._counts = None

    def _counting_inputs(self) -> tuple:
        return self.graph.fingerprint, self._encoding_fingerprints
