"""Fitting the default recipe's text encoder to a graph's language."""

import logging
from dataclasses import replace

from ..models.readability import MULTILINGUAL_ENCODER, are_too_many, sample_texts, unreadable_texts
from ..models.text_encoder import fetch_architecture
from ..models.vocabulary import Vocabulary
from ..models.writing_systems import is_non_latin
from .recipe import Recipe

logger = logging.getLogger(__name__)


def with_encoder_for[AnyRecipe: Recipe](entities: Vocabulary, recipe: AnyRecipe) -> AnyRecipe:
    """The recipe, with a multilingual encoder if its English one cannot read these entities."""
    texts = sample_texts(entities, recipe.entity_text)
    # A long English description must not hide a name in another script.
    names = sample_texts(entities, "names") if recipe.entity_text == "full" else []
    examples = _unreadable(recipe.text_encoder, texts, recipe.max_tokens)
    if not examples:
        # An English encoder has the letters of Russian or Arabic, but none of the words. It stays only
        # where the multilingual one lacks the very letters, as it does Tibetan's.
        examples = _non_latin(texts) or _non_latin(names)
        if not examples or _unreadable(MULTILINGUAL_ENCODER, texts, recipe.max_tokens):
            return recipe
    logger.info(
        f"The default text encoder cannot read text such as {examples[0][:70]!r}, so this run takes "
        f"{MULTILINGUAL_ENCODER}. To choose another, name it with --text_encoder."
    )
    return replace(recipe, text_encoder=MULTILINGUAL_ENCODER)


def _unreadable(encoder: str, texts: list[str], max_tokens: int) -> list[str]:
    """Those that it cannot read, if they are too many."""
    _, tokenizer = fetch_architecture(encoder, None, max_tokens)
    found = unreadable_texts(tokenizer, texts, max_tokens)
    return found if are_too_many(found, texts) else []


def _non_latin(texts: list[str]) -> list[str]:
    """Those in another script, if they are too many."""
    found = list(filter(is_non_latin, texts))
    return found if are_too_many(found, texts) else []
