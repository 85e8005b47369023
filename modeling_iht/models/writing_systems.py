"""What differs between scripts: which are not Latin, and which have no spaces between their words."""

from collections.abc import Iterable, Iterator

import regex

# Letters, and symbols such as emoji. Digits, punctuation and accents say little of a text's script.
LETTER = regex.compile(r"[\p{L}\p{So}]")
NON_LATIN_LETTER = regex.compile(r"(?![\p{Latin}\p{Common}])\p{L}")

_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# With its vowel signs and tone marks. The tokenizers library reads this pattern too.
UNSPACED_CHARACTER = rf"[{_UNSPACED_SCRIPTS}]\p{{M}}*"
_PIECE = regex.compile(rf"{UNSPACED_CHARACTER}|[^{_UNSPACED_SCRIPTS}]+")


def count_letters(text: str) -> int:
    return len(LETTER.findall(text))


def is_non_latin(text: str) -> bool:
    """Whether most of its letters are of another script."""
    return 2 * len(NON_LATIN_LETTER.findall(text)) > count_letters(text)


def cut_unspaced(words: Iterable[str]) -> Iterator[str]:
    """The words, with each run of a script without spaces as its characters and their pairs.

    Such a run is a whole name or clause, which no other text shares. Cut, 肺癌 (lung cancer) gives 肺, 癌 and
    肺癌, and so has something in common with 胃癌 (stomach cancer).
    """
    for word in words:
        pieces = [word] if word.isascii() else _PIECE.findall(word)
        for place, piece in enumerate(pieces):
            yield piece
            if place:
                yield pieces[place - 1] + piece
