"""A run's big arrays. Each is a file that is written once, and that every rank maps into memory."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..evaluation.validation import ValidationSet
from ..models.checkpoint import GRAPH_FILE, fingerprint
from ..models.entity_transformer import first_copies
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from ..models.saving import move_into_place, scratch
from ..ranks import Ranks

ENTITIES_PER_BLOCK = 1 << 16
Progress = Callable[[int], Any]


class SharedArrays:
    """They are no part of the resume state: whatever is missing is made again.

    A file's name is a hash of what went into it, and a new run clears them, so a stale one is never read.
    """

    def __init__(self, folder: Path, ranks: Ranks) -> None:
        self.folder, self.ranks = folder, ranks

    def clear(self) -> None:
        for path in [*self.folder.glob("tokens-*"), *self.folder.glob("table-*")]:
            path.unlink()

    def write_data(self, graph: ModelGraph, validation: ValidationSet) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with scratch(self.folder) as spare:
            graph.save(spare / GRAPH_FILE)
            for name, array in vars(validation).items():
                np.save(spare / f"validation-{name}.npy", array)
            for draft in sorted(spare.iterdir()):
                move_into_place(draft, self.folder / draft.name)

    def open_data(self) -> tuple[ModelGraph, ValidationSet]:
        arrays = [_mapped(self.folder / f"validation-{field.name}.npy") for field in fields(ValidationSet)]
        return ModelGraph.open(self.folder / GRAPH_FILE), ValidationSet(*arrays)

    def share_tokens(self, model: LinkPredictor, on_progress: Progress) -> None:
        def tokenize(rows: np.ndarray) -> np.ndarray:
            tokens = model.tokenize_rows(rows)
            on_progress(len(rows))
            return tokens

        shape = len(model.graph.entities), model.config.max_tokens
        model.set_entity_tokens(self._filled(f"tokens-{_text_key(model)}.npy", shape, np.int32, tokenize))

    def encode(self, model: LinkPredictor, rows: np.ndarray | None, on_progress: Progress) -> torch.Tensor:
        """The encodings of some entities, or with None of all."""

        def tie_equal_texts(table: np.ndarray) -> None:
            first = first_copies(model.entity_tokens if rows is None else model.entity_tokens[rows])
            copies = np.flatnonzero(first != np.arange(len(first)))
            for some in np.array_split(copies, 1 + len(copies) // ENTITIES_PER_BLOCK):
                table[some] = table[first[some]]

        def encode_part(places: np.ndarray) -> np.ndarray:
            return model.encode_rows(places if rows is None else rows[places], on_progress).numpy()

        shape = len(model.graph.entities if rows is None else rows), model.text_model()[1]
        name = self.ranks.on_first(lambda: table_name(model, rows))
        return torch.from_numpy(self._filled(name, shape, np.float32, encode_part, tie_equal_texts))

    def keep_tables(self, *names: str | None) -> None:
        """Deletes every other table."""

        def delete() -> None:
            for path in self.folder.glob("table-*"):
                if path.name not in names:
                    with suppress(PermissionError):  # Windows keeps a file that is still mapped
                        path.unlink()

        self.ranks.on_first(delete)

    def _filled(
        self,
        name: str,
        shape: tuple[int, int],
        dtype: Any,
        compute: Callable[[np.ndarray], np.ndarray],
        finish: Callable[[np.ndarray], None] = lambda _: None,
    ) -> np.ndarray:
        """Each rank computes and writes its part of the rows, a block at a time."""
        path, unfinished = self.folder / name, self.folder / f"{name}.part"

        def begin() -> int | None:
            return None if path.exists() else np.lib.format.open_memmap(unfinished, "w+", dtype, shape).offset

        def end() -> None:
            array = np.load(unfinished, mmap_mode="r+")
            finish(array)
            array.flush()
            del array
            move_into_place(unfinished, path)

        if (offset := self.ranks.on_first(begin)) is not None:
            rows = range(shape[0])[self.ranks.share(shape[0])]
            # Plain writes: through a mapping, two nodes would overwrite each other's part of a page.
            with unfinished.open("r+b") as file:
                file.seek(offset + rows.start * shape[1] * np.dtype(dtype).itemsize)
                for start in rows[::ENTITIES_PER_BLOCK]:
                    file.write(compute(np.arange(start, min(start + ENTITIES_PER_BLOCK, rows.stop))).data)
                file.flush()
                os.fsync(file.fileno())
            self.ranks.on_first(end)
        return _mapped(path)


def table_name(model: LinkPredictor, rows: np.ndarray | None = None) -> str:
    which = "all" if rows is None else hashlib.sha256(rows.data).hexdigest()[:16]
    return f"table-{_text_key(model)}-{fingerprint(*model.encoding_inputs())}-{which}.npy"


def _text_key(model: LinkPredictor) -> str:
    inputs = model.graph.fingerprint, model.config.base_encoder, len(model.tokenizer), model.text_settings
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


def _mapped(path: Path) -> np.ndarray:
    """Copy-on-write, since torch warns of an array that is read-only."""
    return np.asarray(np.load(path, mmap_mode="c"))
