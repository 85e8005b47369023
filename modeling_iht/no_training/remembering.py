"""Giving a model its table and its counts, from the cache as far as that has them."""

import hashlib
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from ..kernels.precision import encoding_in
from ..models.checkpoint import fingerprint
from ..models.counts import COUNTS_VERSION
from ..models.edges import find_sorted
from ..models.iht import IHTForLinkPrediction
from .cache import Cache

# A big graph that is stopped halfway keeps what has been encoded.
TEXTS_PER_ENTRY = 1 << 15


def fill_table(model: IHTForLinkPrediction, precision: str, cache: Cache) -> None:
    """Encodes only the texts that this encoder has not seen in this precision, in whichever graph."""
    tokens = model.entity_tokens
    hashes, first_rows, text_of = np.unique(_hashes(tokens), return_index=True, return_inverse=True)
    vectors = np.empty((len(hashes), model.table_width), np.float32)
    is_missing = np.ones(len(hashes), bool)
    prefix = f"texts-{_encoder_key(model, precision)}-"

    for name in cache.names(prefix):
        offered = cache.peek(name, "hashes")
        if offered is None or not _among(hashes, is_missing, offered).any():
            continue
        if entry := cache.read(name):
            is_wanted = _among(hashes, is_missing, entry["hashes"])
            places = find_sorted(hashes, entry["hashes"][is_wanted])
            vectors[places], is_missing[places] = entry["vectors"][is_wanted], False

    missing = np.flatnonzero(is_missing)
    with tqdm(total=len(missing), desc="Encoding", unit=" texts", delay=2, leave=False, disable=None) as bar:
        for start in range(0, len(missing), TEXTS_PER_ENTRY):
            places = missing[start : start + TEXTS_PER_ENTRY]
            with encoding_in(precision, model):
                vectors[places] = model.encode_tokens(tokens[first_rows[places]], bar.update).numpy()
            entry = {"hashes": hashes[places], "vectors": vectors[places]}
            cache.write(prefix + _digest(entry["hashes"]), entry)
    model.set_entity_table(torch.from_numpy(vectors[text_of]))


def fill_counts(model: IHTForLinkPrediction, cache: Cache) -> None:
    """For a model that has its table."""
    table = model.entity_table().cpu().numpy()
    name = f"counts-{COUNTS_VERSION}-{_digest(model.graph.fingerprint.encode(), table)}"
    if arrays := cache.read(name):
        model.set_graph_counts(arrays)
    else:
        cache.write(name, model.graph_counts().arrays())


def _among(hashes: np.ndarray, is_missing: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """Which of the `offered` hashes are of a text that is still missing."""
    places = find_sorted(hashes, offered)
    return (places >= 0) & is_missing[places]


def _hashes(tokens: np.ndarray) -> np.ndarray:
    """[texts, tokens] -> [texts] int64"""
    return np.frombuffer(b"".join(hashlib.blake2b(row, digest_size=8).digest() for row in tokens), np.int64)


def _encoder_key(model: IHTForLinkPrediction, precision: str) -> str:
    """All that decides what becomes of a text's tokens. Where the encoder was found does not."""
    architecture = model.config.to_diff_dict()["encoder_config"]
    architecture.pop("transformers_version", None)
    parts = fingerprint(*model.encoding_inputs()), sorted(architecture.items()), precision
    return _digest(repr(parts).encode())


def _digest(*contents: Any) -> str:
    digest = hashlib.sha256()
    for content in contents:
        digest.update(content)
    return digest.hexdigest()[:24]
