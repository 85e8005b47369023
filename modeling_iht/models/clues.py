"""Every clue that leads from a query's source to a candidate, and the rule that each one follows.

A rule is the asked relation and a way to a candidate: a sequence of relations, or a kind of stone or fact
with its grade and relation. A rule's *shape* leaves the relations out, and its *family* is coarser still.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .clue_loops import (
    END,
    GRADE,
    GRADES,
    HOP,
    LIKE_NAME,
    LIKE_TEXT,
    LIKE_TEXT_WITH_ANSWERS,
    ORIGIN,
    ORIGINS,
    ROW,
    STONE_KINDS,
    STONES,
    WHOLE_COVER,
    fact_clues,
    find_stones,
    spread_answers,
    stone_clues,
)
from .count_gains import GainIndex
from .count_vectors import TextVectors
from .count_words import WordIndex, Words
from .edges import EdgeIndex, mix_bits
from .neighborhood import HiddenEdges, Lookout, Neighbors, Walk, path_sweeps, pick_neighbors
from .walks import ENTITY, FIRST_HOP, KIND, MAX_HOPS, PAIR, PATTERN, PATTERNS, QUERY

SWEEPS = path_sweeps(MAX_HOPS, 4096)
FACTS, KNOWN_ANSWERS = 40, 24
STONE_SHARPNESS = 6.0
RULE_BITS = 40
# A clue's hop is none, the asked relation, its reverse, or another.
HOP_SHAPES = 4
SHAPES = PATTERNS + ORIGINS * GRADES * HOP_SHAPES
# The families are the paths of each length, each origin, and then the hops from stones by text and by words.
HOP_FROM_TEXT, HOP_FROM_WORDS, FAMILIES = range(MAX_HOPS + ORIGINS, MAX_HOPS + ORIGINS + 3)


class Sources(NamedTuple):
    """The texts of a batch's sources: their `rounded` vectors, their words, and their name sums."""

    vectors: np.ndarray
    words: Words
    name_sums: np.ndarray


class Kinds(NamedTuple):
    """Each rule that a query has clues of. A key is the asked relation, and then `RULE_BITS` of a hash."""

    rows: np.ndarray
    keys: np.ndarray
    shapes: np.ndarray
    families: np.ndarray


@dataclass(frozen=True)
class Clues:
    """Clue i is of `kinds[of_kind[i]]`, and `cells[i]` is its place in a flat [queries, entities] array.

    The `walk`'s paths come first, and then the `others`, whose columns `clue_loops.py` names. The rest is
    what was looked up on the way: [queries, entities] cosines, and a few stones, facts and known answers.
    """

    kinds: Kinds
    of_kind: np.ndarray
    cells: np.ndarray
    strengths: np.ndarray
    walk: Walk
    others: np.ndarray
    likeness: np.ndarray
    stones: np.ndarray
    stone_values: np.ndarray
    facts: Neighbors
    known: np.ndarray


@dataclass(frozen=True)
class ClueFinder:
    edges: EdgeIndex
    vectors: TextVectors
    words: WordIndex
    gains: GainIndex

    @property
    def graph(self) -> tuple:
        """As the compiled loops take it."""
        return self.edges.codes, self.edges.starts, 2 * self.edges.num_relations

    def sources(self, entities: np.ndarray) -> Sources:
        return Sources(self.vectors.rows[entities], *self.words.take(entities))

    def free_sources(self, texts: Sequence[str], encoded: np.ndarray) -> Sources:
        """From texts of the form "name, description", and the encoder's vectors of them."""
        fields = [(name, description) for name, _, description in (text.partition(", ") for text in texts)]
        return Sources(self.vectors.rounded(encoded), *self.words.read(fields))

    def find(self, lookout: Lookout, hidden: HiddenEdges, sources: Sources) -> Clues:
        queries, compiled = lookout.queries, lookout.kernels.compiled
        asked = np.column_stack([queries.sources, queries.relations])
        likeness = self.vectors.likeness(sources.vectors)
        counts = np.stack([self.gains.counts_of(r) > 0 for r in queries.relations.tolist()])
        stones, values, covers = compiled(find_stones)(
            self.graph, asked, likeness, counts, sources.words, self.words.postings
        )
        strengths = np.exp(STONE_SHARPNESS * (values - values[..., :1]))
        facts = pick_neighbors(self.edges, queries.sources, hidden, FACTS)
        known = compiled(spread_answers)(self.graph, asked, queries.answers, KNOWN_ANSWERS)
        by_stones = compiled(stone_clues)(self.graph, asked, stones, _grades(covers), strengths)
        by_facts = compiled(fact_clues)(self.graph, asked, facts.relations, facts.entities, known)
        others, other_strengths = map(np.concatenate, zip(by_stones, by_facts, strict=True))

        walk, entities = lookout.walk(SWEEPS), self.edges.num_entities
        other_kinds, of_other = _other_kinds(others, queries.relations, 2 * self.edges.num_relations)
        kinds = zip(_path_kinds(walk, queries.relations), other_kinds, strict=True)
        reached = walk.pairs[:, QUERY].astype(np.int64) * entities + walk.pairs[:, ENTITY]
        other_cells = others[:, ROW].astype(np.int64) * entities + others[:, END]
        return Clues(
            Kinds(*map(np.concatenate, kinds)),
            np.concatenate([walk.paths[:, KIND], len(walk.kinds) + of_other], dtype=np.int64),
            np.concatenate([reached[walk.paths[:, PAIR]], other_cells]),
            np.concatenate([walk.strengths, other_strengths]),
            *(walk, others, likeness, stones, values, facts, known),
        )


def _grades(covers: np.ndarray) -> np.ndarray:
    """0 is the best. Stones by text go by their rank, and those by words also by being a whole name."""
    ranks = np.arange(STONES)
    grades = 2 * (covers < WHOLE_COVER) + (ranks >= 2)
    grades[:, :LIKE_NAME] = np.digitize(ranks, (1, 3, 8))
    return grades


def _keys(asked: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    return asked << RULE_BITS | (mix_bits(hashes) >> np.uint64(64 - RULE_BITS)).view(np.int64)


def _path_kinds(walk: Walk, relations: np.ndarray) -> Kinds:
    rows, hashes = walk.kinds[:, QUERY], np.zeros(len(walk.kinds), dtype=np.uint64)
    hops = np.zeros(len(rows), dtype=np.int64)
    for hop in walk.kinds[:, FIRST_HOP:].T:
        hashes, hops = mix_bits(hashes + (hop + 2).astype(np.uint64)), hops + (hop >= 0)
    return Kinds(rows, _keys(relations[rows], hashes), walk.kinds[:, PATTERN], (hops - 1).clip(min=0))


def _other_kinds(clues: np.ndarray, relations: np.ndarray, directed: int) -> tuple[Kinds, np.ndarray]:
    """And the kind of each clue."""
    sizes = len(relations), ORIGINS, GRADES, directed + 1
    columns = (*(clues[:, column] for column in (ROW, ORIGIN, GRADE)), clues[:, HOP] + 1)
    codes = np.ravel_multi_index(columns, sizes)
    is_first = np.diff(codes, prepend=-1) != 0  # clues of a kind mostly come together, so few need sorting
    distinct, of_first = np.unique(codes[is_first], return_inverse=True)
    rows, origins, grades, hops = np.unravel_index(distinct, sizes)
    asked, hops, graded = relations[rows], hops - 1, origins * GRADES + grades
    hop_shapes = np.select([hops < 0, hops == asked, hops == asked ^ 1], [0, 1, 2], 3)
    is_from_stone = (hops >= 0) & (origins < STONE_KINDS) & (origins != LIKE_TEXT_WITH_ANSWERS)
    from_stone = np.where(origins == LIKE_TEXT, HOP_FROM_TEXT, HOP_FROM_WORDS)
    kinds = Kinds(
        rows,
        _keys(asked, graded << 32 | hops + 1),
        PATTERNS + graded * HOP_SHAPES + hop_shapes,
        np.where(is_from_stone, from_stone, MAX_HOPS + origins),
    )
    return kinds, of_first[is_first.cumsum() - 1]
