"""Which files a folder stands for, and which file comes along with another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import GraphError
from ..files.paths import is_file
from ..files.text import text_chunks
from ..files.unpacking import ending, unpacked_name
from ..merging.given_splits import has_known_part
from ..ontologies.reading import is_ontology
from ..options import Setting, choose_setting
from ..tables.conventions import SPLIT_WORDS
from ..tables.header import words_in
from ..tables.reader import is_table, purpose_of

# citation.csv and notes.csv may well be data, so those names count only with the endings of prose.
_ABOUT_THE_DATA = re.compile(
    r"[.~].*|__macosx|_success|catalog-v\d+\.xml|(dataset_infos?|datapackage|metadata|config)\.json"
    r"|data[\W_]?dictionary\..*|((readme|licen[cs]e)([.-][a-z]+)?|about|copying|notice|notes|changelog"
    r"|citation|requirements|version|(md5|sha\d+|check)sums?)(\.(txt|md|cff))?"
)
_A_COPY = re.compile(r"^copy of |([ ._-]{1,3}(copy( \d+)?|old|backup|bak|orig)| ?\(\d+\))+$")
_PLAIN_SPLIT = re.compile(r"(ind-)?(train|dev|valid|validation|test)\.(tsv|txt)")
_EDGES = re.compile(r"(?<![a-z])(edges|links|relationships)(?![a-z])")


@dataclass(frozen=True)
class Source:
    """A file, or an object in memory that goes by this path.

    Attributes:
        text_for: "entity" or "relation", if only their text is wanted.
        is_found: The user named only its folder.
        is_extra: It lies beside a benchmark's files, and has no known part in it.
    """

    path: Path
    content: Any = None
    text_for: str = ""
    is_found: bool = False
    is_extra: bool = False


def is_data(path: Path, encoding: str) -> bool:
    is_split = unpacked_name(path).name.lower() in SPLIT_WORDS
    return is_file(path) and (is_table(path) or is_split or is_ontology(path, encoding))


def visible(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if not _ABOUT_THE_DATA.fullmatch(path.name.lower())]


def list_folder(folder: Path, encoding: str, enters_all: bool = False) -> tuple[list[Source], list[str]]:
    """Its files of data, and a note about the others."""
    paths = list(_walk(folder, enters_all))
    found = [path for path in paths if is_data(path, encoding) and not _is_suggested_turtle(path)]
    _refuse_copies(found)
    others = sorted(path.name for path in set(paths).difference(found))
    listed = ", ".join(others[:5]) + ", ..." * (len(others) > 5)
    note = f"Not read in {folder.resolve().name}, being folders, suggestions or of no known kind: {listed}."
    return [Source(path, is_found=True) for path in found], [note] * bool(others)


def as_benchmark(
    folder: Path, sources: list[Source], wanted: Setting | None
) -> tuple[list[Source], Setting | None]:
    """Where a folder has train.txt and its like, only those files say which entities there are.

    Returns the files of one setting, and that setting. It is None for any other folder.
    """
    plain = {source: match for source in sources if (match := _PLAIN_SPLIT.fullmatch(_name(source.path)))}
    if len({match[2] for match in plain.values()}) < 2:
        return sources, None
    held: dict[Setting, dict[str, Source]] = {}
    for source, match in plain.items():
        splits, split = (
            held.setdefault("inductive" if match[1] else "transductive", {}),
            SPLIT_WORDS[match[2]],
        )
        if (other := splits.setdefault(split, source)) != source:
            raise GraphError(
                f"In {folder}, {other.path.name} and {source.path.name} claim the {split} split."
            )
    setting = choose_setting(folder, sorted(held, reverse=True), wanted)
    claimed = {word for word, split in SPLIT_WORDS.items() if split in held[setting]}
    others = [_beside_a_benchmark(source, claimed) for source in sources if source not in plain]
    return [*held[setting].values(), *others], setting


def node_table_beside(path: Path) -> Path | None:
    """herbs_nodes.tsv for herbs_edges.tsv, and the like."""
    stem = unpacked_name(path).stem.lower()
    wanted = {_EDGES.sub(word, stem) for word in ("nodes", "vertices")} - {stem}
    beside = sorted(path.parent.iterdir()) if wanted else []
    named = (other for other in beside if unpacked_name(other).stem.lower() in wanted)
    found = [other for other in named if is_table(other) and is_file(other)]
    return min(found, key=lambda other: ending(other) != ending(path), default=None)


def _beside_a_benchmark(source: Source, claimed: set[str]) -> Source:
    stem = unpacked_name(source.path).stem.lower()
    # train.del beside train.txt is the same split again, in LibKGE's numbers.
    if has_known_part(words_in(stem)) and stem not in claimed:
        return source
    if describes := purpose_of(source.path.name).describes:
        return replace(source, text_for=describes)
    return replace(source, is_extra=True)


def _walk(folder: Path, enters_all: bool) -> Iterator[Path]:
    for path in visible(folder):
        if path.is_dir() and not path.is_symlink() and (enters_all or _is_one_table(path)):
            yield from _walk(path, enters_all)
        else:
            yield path


def _is_one_table(folder: Path) -> bool:
    """It is named like a split, or like a table, as Spark writes one in parts."""
    return folder.name.lower() in (*SPLIT_WORDS, "edges", "nodes") or is_table(folder)


def _refuse_copies(paths: list[Path]) -> None:
    """An older copy would bring back the edges that were deleted since."""
    seen: dict[tuple[str, str], Path] = {}
    for path in paths:
        original = _A_COPY.sub("", unpacked_name(path).stem.lower()) + ending(path)
        if (
            other := seen.setdefault((path.parent.name * _is_one_table(path.parent), original), path)
        ) != path:
            raise GraphError(f"{other} and {path} seem to be copies. Name the files to read, or keep one.")


def _is_suggested_turtle(path: Path) -> bool:
    return ending(path) == ".ttl" and "urn:iht:term:" in next(text_chunks(path, "latin-1"), (0, ""))[1]


def _name(path: Path) -> str:
    return unpacked_name(path).name.lower()
