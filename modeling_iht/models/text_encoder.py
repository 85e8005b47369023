"""Fetching a BERT-like encoder, and turning texts into its tokens."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedTokenizerFast

from .checkpoint import locate
from .errors import IHTError

# No token is this long, so the rest of a text would only be tokenized to be thrown away.
MAX_CHARACTERS_PER_TOKEN = 128


@contextmanager
def _fetching(name: str) -> Iterator[None]:
    try:
        yield
    except IHTError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        raise IHTError(
            f"The text encoder {name!r} cannot be fetched. It must be a folder or a reachable Hub model, "
            f"with a tokenizer and safetensors weights. {str(error).splitlines()[0]}"
        ) from error


def public_name(name: str) -> str:
    """A Hub name as it is, and of a folder only its last part, since a checkpoint holds no local path."""
    return Path(name).resolve().name if Path(name).is_dir() else name


def fetch_architecture(name: str, layers: int | None, tokens: int = 3) -> tuple[Any, Any]:
    """The config of the encoder's first `layers` layers, and its tokenizer. It must take `tokens` tokens."""
    with _fetching(name):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if config.is_encoder_decoder or tokenizer.pad_token_id is None or config.sub_configs:
        raise IHTError(f"The text encoder {name!r} is a {config.model_type} model, not a BERT-like encoder.")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise IHTError(f"The text encoder {name!r} has no tokenizer files.")
    if layers is not None:
        if not 1 <= layers <= config.num_hidden_layers:
            raise IHTError(
                f"The text encoder {name!r} has {config.num_hidden_layers} layers, so entity_layers "
                f"cannot be {layers}."
            )
        config.num_hidden_layers = layers
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[:layers]
    positions = min(tokenizer.model_max_length, getattr(config, "max_position_embeddings", 512))
    if not 3 <= tokens <= positions:
        raise IHTError(
            f"max_tokens must be from 3 to {positions} for {name!r}, early fusion's token included."
        )
    config.dtype = torch.float32  # 16-bit weights cannot be trained, and are slow on most CPUs
    return config, tokenizer


def fetch_weights(name: str, config: Any) -> dict[str, torch.Tensor]:
    with _fetching(name):
        encoder, info = AutoModel.from_pretrained(
            name, config=config, dtype=torch.float32, use_safetensors=True, output_loading_info=True
        )
    if missing := [key for key in info["missing_keys"] if not key.startswith("pooler")]:
        raise IHTError(f"The text encoder {name!r} lacks weights, such as {min(missing)}.")
    return {key: value for key, value in encoder.state_dict().items() if not key.startswith("pooler")}


def load_tokenizer(source: str | Path, encoder_config: Any, hub: dict[str, Any]) -> Any:
    """A checkpoint's own tokenizer. With no encoder, it is a plain list of words."""
    for name in ("tokenizer_config.json", "tokenizer.json"):
        locate(source, name, hub)  # without its files a tokenizer loads all the same, with no words
    try:
        if encoder_config is None:
            return PreTrainedTokenizerFast.from_pretrained(source, **hub)
        return AutoTokenizer.from_pretrained(source, config=encoder_config, **hub)
    except Exception as error:  # the tokenizers library raises bare Exceptions
        raise IHTError(f"The tokenizer in {source} is cut off or damaged ({error}).") from error


def tokenize(tokenizer: Any, texts: Iterable[str], max_tokens: int) -> np.ndarray:
    """[texts, max_tokens] token ids as int32, with -1 after each text's end."""
    blocks = [np.empty((0, max_tokens), dtype=np.int32)]
    texts = iter(texts)
    while block := [text[: max_tokens * MAX_CHARACTERS_PER_TOKEN] for text in islice(texts, 4096)]:
        encoded = tokenizer(block, truncation=True, max_length=max_tokens, split_special_tokens=True)
        padded = [ids + [-1] * (max_tokens - len(ids)) for ids in encoded["input_ids"]]
        blocks.append(np.array(padded, dtype=np.int32))
    return np.concatenate(blocks)
