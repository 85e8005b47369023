"""Write a made-up graph with Wikidata5M's file layout, transductive counts and skew.

    python benchmarks/synthetic_graph.py FOLDER --scale 0.1

It serves to measure time and memory. Its edges are random, so a model's accuracy on it means nothing.
"""

import argparse
import gzip
import os
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

ENTITIES, RELATIONS = 4_594_485, 822
TRIPLES = {"train": 20_614_279, "valid": 5_163, "test": 5_133}

_SYLLABLES = ["".join(letters) for letters in product("bdgklmnprstv", "aeiou")]
WORDS = tuple(
    first + second + ("", "n", "ra", "lis", "ment")[index % 5]
    for index, (first, second) in enumerate(product(_SYLLABLES, repeat=2))
)

_AWKWARD = ["\t", '"', f'"{WORDS[1]}"', f"{WORDS[2]},", "é", "–", "猫"]  # noqa: RUF001
_CHUNK_ROWS = 1 << 16


def write_wikidata5m(folder: str | os.PathLike[str], scale: float = 1.0, seed: int = 0) -> None:
    """Counts are Wikidata5M's times `scale`, rounded, but never under 30 entities, one training triple
    for each of the 822 relations, and one triple in each held-out split."""
    folder, random = Path(folder), np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    entities = max(round(ENTITIES * scale), 30)
    counts = {
        split: max(round(count * scale), RELATIONS if split == "train" else 1)
        for split, count in TRIPLES.items()
    }
    # Like the real files, those of text list more ids than the graph has, in an order of their own.
    entity_ids = _ids("Q", random.permutation(entities + entities // 20))
    relation_ids = _ids("P", random.permutation(RELATIONS + 3))

    splits = np.split(_triples(random, entities, sum(counts.values())), np.cumsum(list(counts.values()))[:-1])
    _write_archive(
        folder / "wikidata5m_transductive.tar.gz",
        {
            f"wikidata5m_transductive_{split}.txt": (
                _lines(
                    entity_ids.take(rows[:, 0]), relation_ids.take(rows[:, 1]), entity_ids.take(rows[:, 2])
                )
                for rows in _shuffled_chunks(random, triples)
            )
            for split, triples in zip(counts, splits, strict=True)
        },
    )

    words, everyone = pa.array(WORDS), np.arange(len(entity_ids))
    names = _phrases(random, words, random.integers(1, 4, len(entity_ids)))
    prose = pa.concat_arrays([words.take(_zipf(random, len(WORDS), 1 << 14)), pa.array(_AWKWARD * 8)])
    with gzip.GzipFile(folder / "wikidata5m_text.txt.gz", "wb", compresslevel=1, mtime=0) as file:
        for rows in _shuffled_chunks(random, everyone):
            rest = _phrases(random, prose, 1 + random.gamma(2, 28, len(rows)).astype(int))
            texts = pc.binary_join_element_wise(pc.utf8_title(names.take(rows)), rest, " ")
            file.write(_lines(entity_ids.take(rows), texts))

    def alias_lines(rows: np.ndarray) -> pa.Buffer:
        first = _phrases(random, words, random.integers(1, 4, len(rows)))
        others = _phrases(random, names, random.geometric(0.25, len(rows)), "\t")
        return _lines(entity_ids.take(rows), first, names.take(rows), others)

    relation_aliases = (_phrases(random, words, random.integers(1, 4, len(relation_ids))) for _ in range(2))
    _write_archive(
        folder / "wikidata5m_alias.tar.gz",
        {
            "wikidata5m_entity.txt": map(alias_lines, _shuffled_chunks(random, everyone)),
            "wikidata5m_relation.txt": [_lines(relation_ids, *relation_aliases)],
        },
    )


def _triples(random: np.random.Generator, entities: int, count: int) -> np.ndarray:
    """[count, 3] distinct triples, of which the first few hold every entity and every relation."""
    keys = np.empty(0, np.int64)
    while len(keys) < count:
        size = (count - len(keys)) * 11 // 10 + RELATIONS
        heads, relations = random.integers(entities, size=size), _zipf(random, RELATIONS, size)
        if not len(keys):
            heads[:entities], relations[:RELATIONS] = np.arange(entities), np.arange(RELATIONS)
        keys = np.concatenate(
            [keys, (heads * RELATIONS + relations) * entities + _zipf(random, entities, size)]
        )
        keys = keys[np.sort(np.unique(keys, return_index=True)[1])]
    return np.column_stack(np.unravel_index(keys[:count], (entities, RELATIONS, entities)))


def _zipf(random: np.random.Generator, choices: int, size: int) -> np.ndarray:
    """Numbers below `choices`, where k comes up about in proportion to 1 / (k + 1)."""
    return ((choices + 1) ** random.random(size)).astype(np.int64).clip(max=choices) - 1


def _ids(letter: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(letter, pa.array(numbers + 1).cast(pa.string()), "")


def _phrases(
    random: np.random.Generator, words: pa.Array, lengths: np.ndarray, separator: str = " "
) -> pa.Array:
    drawn = words.take(random.integers(len(words), size=lengths.sum(), dtype=np.int32))
    return pc.binary_join(pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), drawn), separator)


def _shuffled_chunks(random: np.random.Generator, rows: np.ndarray) -> Iterator[np.ndarray]:
    order = random.permutation(len(rows))
    for start in range(0, len(rows), _CHUNK_ROWS):
        yield rows[order[start : start + _CHUNK_ROWS]]


def _lines(*columns: pa.Array) -> pa.Buffer:
    lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*columns, "\t"), "\n", "")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def _write_archive(path: Path, files: Mapping[str, Iterable[pa.Buffer]]) -> None:
    with (
        gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w") as archive,
    ):
        for name, chunks in files.items():
            with tempfile.TemporaryFile(dir=path.parent) as file:  # A member's size precedes its content.
                file.writelines(chunks)
                member = tarfile.TarInfo(name)
                member.size = file.tell()
                file.seek(0)
                archive.addfile(member, file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1.0, help="share of Wikidata5M's size (default: 1)")
    parser.add_argument("--seed", type=int, default=0)
    write_wikidata5m(**vars(parser.parse_args()))
