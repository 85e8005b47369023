"""What a graph already says without stating it: twins of its edges, and steps through its hierarchies."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..models.edges import EdgeIndex, Queries, places_in_runs
from ..models.vocabulary import Vocabulary

# Relations are mostly told by their edges. These names settle what a file that states one side cannot show.
SUBCLASS = {"isa", "subclassof"}
INVERSES = [
    {"broader", "narrower"},
    {"broadertransitive", "narrowertransitive"},
    {"partof", "haspart"},
    {"hypernym", "hyponym"},
    {"subclassof", "superclassof"},
]
TRANSITIVE = SUBCLASS.union(*INVERSES)
SYMMETRIC = {"related", "relatedto", "sameas", "similarto", "exactmatch", "closematch", "interactswith"}
SAMPLED_FOR_TWINS, SAMPLED_FOR_SHORTCUTS = 200_000, 300
# A hierarchy has a few cycles by mistake at most, and states either few of its shortcuts or nearly all.
MOST_IN_CYCLES, FEW_SHORTCUTS, NEARLY_ALL = 0.02, 0.1, 0.8


class Structure:
    """`twins[r]` are the relations whose edge from t to h says that (h, r, t)."""

    def __init__(self, known: EdgeIndex, relations: Vocabulary) -> None:
        self.known, self.relations = known, relations
        triples = np.concatenate([edges[edges.relations % 2 == 0].triples() for edges in known.blocks()])
        triples = triples[triples[:, 0] != triples[:, 2]]
        labels = [{_word(id_), _word(name)} for id_, name in zip(relations.ids, relations.names, strict=True)]
        self.twins: list[set[int]] = [{r} if SYMMETRIC & words else set() for r, words in enumerate(labels)]
        for relation, twin in [*_mirrored(triples, known), *_named_inverses(labels)]:
            self.twins[relation].add(twin)
        self.subclass = tuple(r for r, words in enumerate(labels) if SUBCLASS & words)
        ends = np.bincount(triples[:, 1], minlength=len(labels)).cumsum()
        by_relation = np.split(triples[np.argsort(triples[:, 1], kind="stable"), ::2], ends[:-1])
        self.hierarchies = {
            r
            for r, pairs in enumerate(by_relation)
            if r not in self.twins[r] and (TRANSITIVE & labels[r] or _is_hierarchy(pairs))
        }
        self._tails, self._implied = cache(self._read_tails), lru_cache(1)(self._implied_tails)

    def kind(self, relation: int) -> str:
        kinds = ["hierarchy"] * (relation in self.hierarchies)
        for twin in sorted(self.twins[relation]):
            kinds.append("symmetric" if twin == relation else f"inverse of {self.relations.names[twin]}")
        return ", ".join(kinds)

    def rules_out(self, head: int, relation: int, tail: int) -> bool:
        """Whether the link follows from the known ones, or closes a cycle. Quickest in order of heads."""
        if tail in self._implied(head, relation):
            return True
        return relation in self.hierarchies and head in self._reach({tail}, (relation,))

    def add(self, head: int, relation: int, tail: int) -> None:
        """Takes a link as known from now on."""
        self._tails(head, relation).add(tail)
        for other, twins in enumerate(self.twins):
            if relation in twins:
                self._tails(tail, other).add(head)
        self._implied.cache_clear()

    def _implied_tails(self, head: int, relation: int) -> set[int]:
        """A class has the links of its superclasses, and a link to a class is one to its superclasses."""
        twins = self.twins[relation]
        upward = () if twins & {relation, *self.subclass} else self.subclass
        tails = set().union(*(self._tails(start, relation) for start in self._reach({head}, upward)))
        return self._reach(tails, {*upward, *self.hierarchies & {relation}})

    def _reach(self, starts: set[int], relations: Iterable[int]) -> set[int]:
        found, waiting = set(starts), list(starts)
        while waiting:
            entity = waiting.pop()
            for relation in relations:
                new = self._tails(entity, relation) - found
                found |= new
                waiting += new
        return found

    def _read_tails(self, head: int, relation: int) -> set[int]:
        directed = np.array([2 * relation, *(2 * twin + 1 for twin in self.twins[relation])])
        heads = np.full(len(directed), head)
        return set(self.known.answers(Queries(heads, directed, heads)).targets.tolist())


def _word(label: str) -> str:
    """skos:broader, is_a and "part of" -> broader, isa, partof"""
    return re.sub(r"[\W_]", "", re.split("[/#:]", label)[-1].lower())


def _named_inverses(labels: list[set[str]]) -> list[tuple[int, int]]:
    named = [(r, word) for r, words in enumerate(labels) for word in words & TRANSITIVE]
    return [(r, twin) for r, word in named for twin, other in named if {word, other} in INVERSES]


def _mirrored(triples: np.ndarray, known: EdgeIndex) -> list[tuple[int, int]]:
    """The (relation, twin) such that most edges of the twin, and several, occur reversed as the relation."""
    keys = triples[:, 0] * known.num_entities + triples[:, 2]
    order, sample = np.argsort(keys), triples[:: 1 + len(triples) // SAMPLED_FOR_TWINS]
    reverse = sample[:, 2] * known.num_entities + sample[:, 0]
    firsts, stops = (np.searchsorted(keys, reverse, side, order) for side in ("left", "right"))
    rows = np.repeat(np.arange(len(sample)), stops - firsts)
    found = triples[order[firsts[rows] + places_in_runs(stops - firsts)], 1]
    pairs, counts = np.unique(found * known.num_relations + sample[rows, 1], return_counts=True)
    relations, twins = np.divmod(pairs, known.num_relations)
    holds = (counts > 1) & (2 * counts > np.bincount(sample[:, 1])[twins])
    return list(zip(relations[holds].tolist(), twins[holds].tolist(), strict=True))


def _is_hierarchy(pairs: np.ndarray) -> bool:
    """Citations have no cycles either, but a citation's citation is a real guess. Shortcuts tell the two."""
    entities, rows = np.unique(pairs, return_inverse=True)
    heads, tails = rows.reshape(-1, 2).T
    if not np.isin(tails, heads).any():
        return False
    links = sparse.csr_array((np.ones(len(heads), dtype=bool), (heads, tails)), shape=(len(entities),) * 2)
    _, components = connected_components(links, connection="strong")
    if (components[heads] == components[tails]).mean() > MOST_IN_CYCLES:
        return False
    one_step = links[np.unique(heads[:: 1 + len(heads) // SAMPLED_FOR_SHORTCUTS])]
    two_steps = one_step @ links
    shortcuts = one_step.multiply(two_steps).count_nonzero()
    return bool(shortcuts < FEW_SHORTCUTS * one_step.nnz or shortcuts > NEARLY_ALL * two_steps.nnz)
