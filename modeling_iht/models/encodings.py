"""What a model's text encoder makes of its entities: their tokens, and their encodings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedModel

from .checkpoint import TABLE_FILE, fingerprint, locate, read_tensors, require_same_graph
from .entity_transformer import encode_distinct
from .text_encoder import tokenize

# A table of more than this share of a GPU's memory stays in its file, and only the rows in use go there.
TABLE_SHARE_OF_DEVICE = 1 / 4


class KeepsEncodings(PreTrainedModel):
    """The part of a `LinkPredictor` that encodes text, and knows whether its encodings are still current."""

    saves_encodings = True
    _encodings: torch.Tensor | None = None
    _encoding_fingerprints: tuple[str, ...] = ()
    _unread_table: tuple[str | Path, dict[str, Any]] | None = None
    _tokens: dict[tuple, np.ndarray]

    def text_model(self) -> tuple[torch.nn.Module, int]:
        """What turns tokens into encodings, and their width."""
        raise NotImplementedError

    def encoding_inputs(self) -> tuple[str, list[torch.Tensor]]:
        """The settings and the weights that the encodings are computed from."""
        raise NotImplementedError

    @property
    def text_settings(self) -> tuple:
        """Those that decide an entity's tokens."""
        return self.config.entity_text, self.config.max_tokens, self.config.text_prefix

    def entity_text(self, row: int) -> str:
        return self.graph.entities.text(row, self.config.entity_text)

    def tokenize(self, texts: Iterable[str]) -> np.ndarray:
        """[texts, max_tokens], padded with -1."""
        prefix = self.config.text_prefix
        return tokenize(self.tokenizer, (prefix + text for text in texts), self.config.max_tokens)

    def tokenize_rows(self, rows: np.ndarray) -> np.ndarray:
        return self.tokenize(map(self.entity_text, rows))

    @property
    def entity_tokens(self) -> np.ndarray:
        if self.text_settings not in self._tokens:
            self.set_entity_tokens(self.tokenize_rows(np.arange(len(self.graph.entities))))
        return self._tokens[self.text_settings]

    def set_entity_tokens(self, tokens: np.ndarray) -> None:
        self._tokens = {self.text_settings: tokens}

    def encode_entities(self, texts: Sequence[str]) -> torch.Tensor:
        """Texts of the form "name, description" -> [texts, width] vectors, like the table's rows."""
        self.text_model()  # says why, if there is none
        texts = [texts] if isinstance(texts, str) else texts
        return self.encode_tokens(self.tokenize(texts)).to(self.device)

    def encode_rows(self, rows: np.ndarray, on_progress: Callable[[int], Any] | None = None) -> torch.Tensor:
        """Entity row numbers -> their part of the encodings, on the CPU."""
        self.text_model()
        return self.encode_tokens(self.entity_tokens[rows], on_progress)

    def encode_tokens(
        self, tokens: np.ndarray, on_progress: Callable[[int], Any] | None = None
    ) -> torch.Tensor:
        with self.inference():
            return encode_distinct(*self.text_model(), tokens, self.device, on_progress)

    def current_encodings(self) -> torch.Tensor | None:
        """The encodings, unless the weights or settings have changed since they were made."""
        if self._unread_table:
            self._read_table(*self._unread_table)
        if self._encodings is None or fingerprint(*self.encoding_inputs()) not in self._encoding_fingerprints:
            self._encodings = None
        elif fits_on(self.device, self._encodings.nbytes) or not self.saves_encodings:
            self._encodings = self._encodings.to(self.device)
        return self._encodings

    def set_encodings(self, encodings: torch.Tensor) -> None:
        """Declares these to be what the present weights encode, also when they are cast to 16 bits."""
        self._encodings, self._unread_table = encodings, None
        self._encoding_fingerprints = tuple(
            fingerprint(*self.encoding_inputs(), dtype) for dtype in (None, torch.bfloat16, torch.float16)
        )

    def encodings(self) -> torch.Tensor:
        """[entities, encoder's width] in float32, encoded only if there are no current ones."""
        if (encodings := self.current_encodings()) is not None:
            return encodings
        self.set_encodings(self.encode_rows(np.arange(len(self.graph.entities))))
        return self.encodings()

    def frozen_encodings(self, rows: torch.Tensor) -> torch.Tensor:
        """Those rows, for training with a frozen encoder. Checking that they are current stalls a GPU."""
        table = self._encodings
        if table is None or table.device != rows.device:
            table = self.encodings()
        return table.index_select(0, rows.to(table.device)).to(rows.device)

    def saved_with_table(self) -> dict[str, torch.Tensor]:
        """Whatever else follows from the graph and the encodings, and is slow to work out."""
        return {}

    def read_with_table(self, tensors: Mapping[str, torch.Tensor]) -> None:
        """Takes back what `saved_with_table` gave."""

    def unmap_encodings(self) -> None:
        if self._encodings is not None and self._encodings.is_cpu:
            self._encodings = self._encodings.clone()

    def _read_table(self, source: str | Path, hub: dict[str, Any]) -> None:
        tables, marks = read_tensors(locate(source, TABLE_FILE, hub))
        require_same_graph(marks.get("graph"), self.graph.fingerprint, TABLE_FILE, source)
        self._encodings, self._encoding_fingerprints = tables.pop("table"), tuple(marks["inputs"].split())
        self._unread_table = None
        self.read_with_table(tables)


def fits_on(device: torch.device, table_bytes: int) -> bool:
    if device.type != "cuda":
        return True
    return table_bytes <= TABLE_SHARE_OF_DEVICE * torch.cuda.get_device_properties(device).total_memory
