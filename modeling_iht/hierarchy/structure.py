"""What a graph already says without stating it: twins of its edges, and steps through its hierarchies."""

import re
from collections.abc import Collection
from copy import copy
from functools import cache, lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..models.edges import EdgeIndex, Queries, places_in_runs, sorted_unique
from ..models.vocabulary import Vocabulary

# Relations are mostly told by their edges. These names settle what a file that states one side cannot show.
SUBCLASS = {"isa", "subclassof"}
INVERSES = [
    {"broader", "narrower"},
    {"broadertransitive", "narrowertransitive"},
    {"hypernym", "hyponym"},
    {"subclassof", "superclassof"},
]
# Among classes these are no inverses: every petal is part of a flower, but not every flower has one.
PARTS = {"partof", "haspart"}
# Each says that its head is a kind of its tail, or the other way round.
UPWARD = SUBCLASS | {"broader", "hypernym", "kindof", "typeof", "subtypeof", "subcategoryof", "subclass"}
DOWNWARD = {"narrower", "hyponym", "superclassof"}
TRANSITIVE = UPWARD.union(PARTS, *INVERSES)
SYMMETRIC = {"related", "relatedto", "sameas", "similarto", "exactmatch", "closematch", "interactswith"}
SYMMETRIC |= {"marriedto", "spouse", "sibling", "siblingof"}
Triple = tuple[int, int, int]
MAX_DEPTH = 200
SAMPLED_FOR_TWINS, SAMPLED_FOR_SHORTCUTS = 200_000, 300
# A hierarchy has chains, a few cycles by mistake at most, and either few of its shortcuts or nearly all.
LEAST_CHAINED, CHAINED_SHARE = 3, 0.2
MOST_IN_CYCLES, FEW_SHORTCUTS, NEARLY_ALL = 0.02, 0.1, 0.8


class Structure:
    """
    Attributes:
        twins: for each relation r, those whose edge from t to h says that (h, r, t).
        stated: for each relation, the one in which it and its inverses are listed.
        judged: the hierarchies of kinds, and the `parts` among those kinds. Each stands for its inverses too.
        downward: the hierarchies whose links lead from a parent to its child.
    """

    def __init__(self, known: EdgeIndex, relations: Vocabulary, asked: int | None = None) -> None:
        """A relation that the user `asked` for is stated as itself, and not as its inverse."""
        self.known, self.relations = known, relations
        triples = np.concatenate([edges[edges.relations % 2 == 0].triples() for edges in known.blocks()])
        triples = triples[triples[:, 0] != triples[:, 2]]
        labels = [{_word(id_), _word(name)} for id_, name in zip(relations.ids, relations.names, strict=True)]
        self.twins: list[set[int]] = [{r} if SYMMETRIC & words else set() for r, words in enumerate(labels)]
        self.subclass = tuple(r for r, words in enumerate(labels) if SUBCLASS & words)
        inverses = INVERSES if self.subclass else [*INVERSES, PARTS]
        for relation, twin in [*_mirrored(triples, known), *_named_inverses(labels, inverses)]:
            self.twins[relation].add(twin)
        ends = np.bincount(triples[:, 1], minlength=len(labels)).cumsum()
        by_relation = np.split(triples[np.argsort(triples[:, 1], kind="stable"), ::2], ends[:-1])
        self.hierarchies = {
            r
            for r, pairs in enumerate(by_relation)
            if r not in self.twins[r] and (TRANSITIVE & labels[r] or _is_hierarchy(pairs))
        }
        self.downward = {r for r in self.hierarchies if _leads_down(labels[r], by_relation[r])}
        self.stated = [
            min(
                {r, *(twin for twin in twins if r in self.twins[twin])},
                key=lambda twin: (twin != asked, twin in self.downward, -len(by_relation[twin]), twin),
            )
            for r, twins in enumerate(self.twins)
        ]
        self.parts = {r for r in self.hierarchies if self.subclass and "partof" in labels[r]}
        kinds = {r for r in self.hierarchies if (UPWARD | DOWNWARD) & labels[r]}
        if len(set(self.stated)) == 1:  # whatever it is called, there is nothing else to go by
            kinds = self.hierarchies
        self.judged = sorted({self.stated[r] for r in kinds | self.parts if len(by_relation[r])})
        self._forget_additions()

    def copy(self) -> "Structure":
        """One that links can be added to, while this stays as it is."""
        twin = copy(self)
        twin._forget_additions()
        return twin

    def with_known(self, known: EdgeIndex) -> "Structure":
        """The same reading of the relations, for a graph that has gained links."""
        twin = self.copy()
        twin.known = known
        return twin

    def _forget_additions(self) -> None:
        self._next, self._inherited = cache(self._read_next), lru_cache(2)(self._inherit)

    def kind(self, relation: int) -> str:
        kinds = ["hierarchy"] * (relation in self.hierarchies)
        for twin in sorted(self.twins[relation]):
            kinds.append("symmetric" if twin == relation else f"inverse of {self.relations.names[twin]}")
        return ", ".join(kinds)

    def restated(self, triples: np.ndarray) -> np.ndarray:
        """Each of [n, 3] rows in the one direction that its twins are listed in."""
        heads, relations, tails = triples.T
        stated = np.array(self.stated)[relations]
        is_symmetric = np.array([r in twins for r, twins in enumerate(self.twins)])[relations]
        is_turned = (stated != relations) | (is_symmetric & (heads > tails))
        return np.where(is_turned[:, None], np.c_[tails, stated, heads], triples)

    def upward_links(self, relation: int, triples: np.ndarray) -> np.ndarray:
        """[n, 2]: the child and the parent in those of the `triples` that state this hierarchy."""
        restated = self.restated(triples)
        links = restated[restated[:, 1] == relation][:, ::2]
        return links[:, ::-1] if relation in self.downward else links

    def states(self, triples: np.ndarray) -> np.ndarray:
        """Whether each of [n, 3] rows is known, as it stands or as its twin."""
        return np.array([t in self._next(h, 2 * r) for h, r, t in triples.tolist()], dtype=bool)

    def rules_out(self, head: int, relation: int, tail: int) -> bool:
        """Whether the link follows from the known ones, or closes a cycle. Quickest in order of heads."""
        if self.entails(head, relation, tail):
            return True
        return relation in self.hierarchies and (head == tail or self.entails(tail, relation, head))

    def entails(self, head: int, relation: int, tail: int) -> bool:
        """Whether the link is known, or follows from those that are."""
        is_inherited = self.subclass and not {relation, *self.twins[relation]} & set(self.subclass)
        if is_inherited and relation not in self.twins[relation]:
            return tail in self._inherited(head, relation)
        if relation in self.hierarchies:
            return head != tail and self._leads(head, relation, tail)
        return tail in self._next(head, 2 * relation)

    def present_links(self, head: int, relation: int, tail: int) -> list[Triple]:
        """Those of that relation that the head has. In a hierarchy, those from the child to its parents."""
        if relation in self.downward:
            return [(parent, relation, tail) for parent in sorted(self._next(tail, 2 * relation + 1))]
        return [(head, relation, other) for other in sorted(self._next(head, 2 * relation))]

    def made_redundant(self, head: int, relation: int, tail: int) -> list[Triple]:
        """The links of the child, and of its children, that would follow from this one."""
        if relation not in self.hierarchies:
            return []
        is_down = relation in self.downward
        (child, parent), up = (tail, head) if is_down else (head, tail), 2 * relation + is_down
        ancestors = {parent}
        for _ in range(MAX_DEPTH):
            if not (more := self._step(ancestors, up) - ancestors):
                break
            ancestors |= more
        if relation in self.parts:
            ancestors = self._reach(ancestors, {*self.subclass, relation})
        links = [
            (term, ancestor)
            for term in (child, *sorted(self._next(child, up ^ 1)))
            for ancestor in sorted(self._next(term, up) & ancestors)
        ]
        return [(upper, relation, lower) if is_down else (lower, relation, upper) for lower, upper in links]

    def add(self, head: int, relation: int, tail: int) -> None:
        """Takes a link as known from now on."""
        readings = [
            2 * relation,
            *(2 * other + 1 for other, twins in enumerate(self.twins) if relation in twins),
        ]
        for directed in readings:
            self._next(head, directed).add(tail)
            self._next(tail, directed ^ 1).add(head)
        self._inherited.cache_clear()

    def _inherit(self, head: int, relation: int) -> set[int]:
        """A class has the links of its superclasses, and a link to a class is one to its superclasses."""
        tails = self._step(self._reach({head}, self.subclass), 2 * relation)
        return self._reach(tails, {*self.subclass, *self.hierarchies & {relation}})

    def _reach(self, starts: set[int], relations: Collection[int]) -> set[int]:
        found, newest = set(starts), starts
        for _ in range(MAX_DEPTH):
            if not (newest := set().union(*(self._step(newest, 2 * r) for r in relations)) - found):
                break
            found |= newest
        return found

    def _leads(self, head: int, relation: int, tail: int) -> bool:
        """Searches from the end where that is cheaper, so a root costs no more than a leaf."""
        found, newest = [{head}, {tail}], [{head}, {tail}]
        for _ in range(MAX_DEPTH):
            side = int(len(newest[1]) < len(newest[0]))
            if not newest[side] or not found[0].isdisjoint(newest[1]) or not found[1].isdisjoint(newest[0]):
                break
            newest[side] = self._step(newest[side], 2 * relation + side) - found[side]
            found[side] |= newest[side]
        return not found[0].isdisjoint(found[1])

    def _step(self, entities: set[int], directed: int) -> set[int]:
        return set().union(*(self._next(entity, directed) for entity in entities))

    def _read_next(self, entity: int, directed: int) -> set[int]:
        relation, side = divmod(directed, 2)
        readings = np.array([directed, *(2 * twin + 1 - side for twin in self.twins[relation])])
        sources = np.full(len(readings), entity)
        return set(self.known.answers(Queries(sources, readings, sources)).targets.tolist())


def _word(label: str) -> str:
    """skos:broader, is_a and "part of" -> broader, isa, partof"""
    return re.sub(r"[\W_]", "", re.split("[/#:]", label)[-1].lower())


def _leads_down(words: set[str], pairs: np.ndarray) -> bool:
    """Where the name does not tell, the parents are the end with fewer entities."""
    if words & TRANSITIVE:
        return bool(words & {*DOWNWARD, "narrowertransitive", "haspart"})
    return len(sorted_unique(pairs[:, 0])) < len(sorted_unique(pairs[:, 1]))


def _named_inverses(labels: list[set[str]], inverses: list[set[str]]) -> list[tuple[int, int]]:
    named = [(r, word) for r, words in enumerate(labels) for word in words & TRANSITIVE]
    return [(r, twin) for r, word in named for twin, other in named if {word, other} in inverses]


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
    if np.isin(tails, heads).sum() < max(LEAST_CHAINED, CHAINED_SHARE * len(heads)):
        return False
    links = sparse.csr_array((np.ones(len(heads), dtype=bool), (heads, tails)), shape=(len(entities),) * 2)
    _, components = connected_components(links, connection="strong")
    if (components[heads] == components[tails]).mean() > MOST_IN_CYCLES:
        return False
    one_step = links[np.unique(heads[:: 1 + len(heads) // SAMPLED_FOR_SHORTCUTS])]
    two_steps = one_step @ links
    shortcuts = one_step.multiply(two_steps).count_nonzero()
    return bool(shortcuts < FEW_SHORTCUTS * one_step.nnz or shortcuts > NEARLY_ALL * two_steps.nnz)
