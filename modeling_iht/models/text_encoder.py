"""Fetching a BERT-like encoder, also out of one of our checkpoints, and turning texts into tokens."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedTokenizerFast

from .base_config import LinkPredictorConfig
from .checkpoint import WEIGHTS_FILE, locate, read_current, read_tensors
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


def fetch_config(name: str) -> Any:
    with _fetching(name):
        return read_current(name, partial(AutoConfig.from_pretrained, trust_remote_code=False))


def base_name(name: str) -> str:
    """What a model calls the encoder that it started from."""
    return getattr(fetch_config(name), "base_encoder", None) or public_name(name)


def fetch_architecture(name: str, layers: int | None, tokens: int = 3) -> tuple[Any, Any]:
    """The config of the encoder's first `layers` layers, and its tokenizer. It must take `tokens` tokens."""
    config = fetch_config(name)
    if isinstance(config, LinkPredictorConfig) and (config := config.encoder_config) is None:
        raise IHTError(f"The checkpoint {name} has no Transformer that reads text.")
    with _fetching(name):
        tokenizer = read_current(
            name, partial(AutoTokenizer.from_pretrained, config=config, trust_remote_code=False)
        )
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
        config.num_hidden_layers = int(layers)
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[:layers]
    positions = min(tokenizer.model_max_length, getattr(config, "max_position_embeddings", 512))
    if not 3 <= tokens <= positions:
        raise IHTError(
            f"max_tokens must be from 3 to {positions} for {name!r}, early fusion's token included."
        )
    config.dtype = torch.float32  # 16-bit weights cannot be trained, and are slow on most CPUs
    return config, tokenizer


def load_encoder_weights(encoder: Any, name: str) -> None:
    """Fills an encoder that `fetch_architecture` described."""
    if isinstance(fetch_config(name), LinkPredictorConfig):
        saved, _ = read_tensors(locate(name, WEIGHTS_FILE, {}))
        weights = {key.partition(".encoder.")[2]: value for key, value in saved.items()}
    else:
        with _fetching(name):
            stock, info = AutoModel.from_pretrained(
                name,
                config=encoder.config,
                dtype=torch.float32,
                use_safetensors=True,
                output_loading_info=True,
            )
        weights = {key: value for key, value in stock.state_dict().items() if key not in info["missing_keys"]}
    if missing := encoder.state_dict().keys() - weights.keys():
        raise IHTError(f"The text encoder {name!r} lacks weights, such as {min(missing)}.")
    encoder.load_state_dict(weights, strict=False)  # its pooler and later layers are not needed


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


def require_room_after_prefix(tokenizer: Any, config: LinkPredictorConfig) -> None:
    if len(tokenizer(config.text_prefix, split_special_tokens=True)["input_ids"]) >= config.max_tokens:
        raise IHTError(f"text_prefix fills all {config.max_tokens} tokens of a text. Raise max_tokens.")


def tokenize(tokenizer: Any, texts: Iterable[str], max_tokens: int) -> np.ndarray:
    """[texts, max_tokens] token ids as int32, with -1 after each text's end."""
    blocks = [np.empty((0, max_tokens), dtype=np.int32)]
    texts, limit = iter(texts), max_tokens * MAX_CHARACTERS_PER_TOKEN
    first_words: Any = re.compile(rf"(?:\s*\S+){{,{max_tokens}}}").match  # a word is at least one token
    while block := [first_words(text[:limit].rstrip())[0] for text in islice(texts, 4096)]:
        encoded = tokenizer(
            block,
            truncation=True,
            max_length=max_tokens,
            split_special_tokens=True,
            return_attention_mask=False,
            return_token_type_ids=False,
        )
        padded = [ids + [-1] * (max_tokens - len(ids)) for ids in encoded["input_ids"]]
        blocks.append(np.array(padded, dtype=np.int32))
    return np.concatenate(blocks)
