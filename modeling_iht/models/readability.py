"""Whether a tokenizer can read a text.

An English one turns most Chinese names into the same few [UNK] tokens. Nothing then fails, but the model
cannot tell those entities apart.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .errors import IHTError
from .label_search import fold
from .vocabulary import Vocabulary
from .writing_systems import count_letters, is_non_latin

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SAMPLED_TEXTS, SAMPLED_CHARACTERS = 2000, 400
# The shares of unknown letters past which a text counts against its graph, and is refused by itself.
UNKNOWN_IN_A_GRAPH, UNKNOWN_IN_ONE_TEXT = 1 / 4, 1 / 2
# A graph may have this share of unreadable texts, or this many while they are a minority.
TOLERATED_SHARE, TOLERATED_TEXTS = 0.1, 5
# From this many tokens a letter, a tokenizer knows an alphabet but none of its words.
TOKENS_PER_SPELT_LETTER = 0.9


@dataclass(frozen=True)
class Reading:
    """What a tokenizer makes of a text. The letters are those that fit into its tokens."""

    tokens: tuple[int, ...]
    letters: int
    unknown_letters: int

    @property
    def unknown_share(self) -> float:
        return self.unknown_letters / max(1, self.letters)

    @property
    def is_spelt_out(self) -> bool:
        return len(self.tokens) >= TOKENS_PER_SPELT_LETTER * self.letters


def read(tokenizer: Any, texts: Sequence[str], max_tokens: int) -> list[Reading]:
    """`max_tokens` includes the special tokens, which a `Reading` leaves out."""
    texts = [text[:SAMPLED_CHARACTERS] for text in texts]
    encoded = tokenizer(
        texts, truncation=True, max_length=max_tokens, split_special_tokens=True, return_offsets_mapping=True
    )
    unknown_token, readings = tokenizer.unk_token_id, []
    for text, tokens, spans in zip(texts, encoded["input_ids"], encoded["offset_mapping"], strict=True):
        pieces = [(token, text[start:stop]) for token, (start, stop) in zip(tokens, spans, strict=True)]
        readings.append(
            Reading(
                tokens=tuple(token for token, piece in pieces if piece),
                letters=count_letters(text[: max((stop for _, stop in spans), default=0)]),
                unknown_letters=sum(
                    count_letters(piece) for token, piece in pieces if token == unknown_token
                ),
            )
        )
    return readings


def sample_texts(entities: Vocabulary, form: str) -> list[str]:
    """Those of all entities, or of an even spread."""
    rows = range(0, len(entities), -(-len(entities) // SAMPLED_TEXTS))
    return [entities.text(row, form)[:SAMPLED_CHARACTERS] for row in rows]


def are_too_many(some: Sequence[str], texts: Sequence[str]) -> bool:
    """An English graph may well have a few names in another script."""
    return len(some) > min(max(TOLERATED_SHARE * len(texts), TOLERATED_TEXTS), len(texts) / 2)


def unreadable_texts(tokenizer: Any, texts: Sequence[str], max_tokens: int) -> list[str]:
    """Those with many unknown letters, and those that become the same tokens as a different text.

    The second kind counts where another script is spelt out, as an English tokenizer does with Russian or
    Hindi. It then drops vowel signs, and runs out of tokens after a word or two.
    """
    readings = read(tokenizer, texts, max_tokens)
    distinct = {(fold(text), reading.tokens) for text, reading in zip(texts, readings, strict=True)}
    texts_with = Counter(tokens for _, tokens in distinct)
    unreadable = []
    for text, reading in zip(texts, readings, strict=True):
        is_confused = texts_with[reading.tokens] > 1 and reading.is_spelt_out and is_non_latin(text)
        if is_confused or reading.unknown_share > UNKNOWN_IN_A_GRAPH:
            unreadable.append(text)
    return unreadable


def require_readable_graph(tokenizer: Any, entities: Vocabulary, config: Any) -> None:
    """Refuses the encoder of a new model's `config` if it cannot read too many of the entities."""
    texts = sample_texts(entities, config.entity_text)
    unreadable = unreadable_texts(tokenizer, texts, config.max_tokens)
    if are_too_many(unreadable, texts):
        example = "" if config.base_encoder == MULTILINGUAL_ENCODER else f", such as {MULTILINGUAL_ENCODER}"
        raise IHTError(
            f"The text encoder {config.base_encoder!r} cannot read the text of "
            f"{len(unreadable) / len(texts):.0%} of the entities, such as {unreadable[0][:70]!r}, so a model "
            f"could not tell them apart. Start from a --text_encoder that knows their language{example}. "
            "An embedding model with --text_encoder word-average reads any script."
        )
