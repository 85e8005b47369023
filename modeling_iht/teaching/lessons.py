"""What the judge learns from: made-up gaps in any ontology, and the real changes between two releases."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from ..hierarchy.features import describe
from ..hierarchy.hierarchy import Hierarchy
from ..hierarchy.judge import ADDED, HIDDEN, KEPT, OUTPUTS, PARENT
from ..hierarchy.made_up_gaps import folds, with_gaps
from ..hierarchy.matrices import Matrix, at, marked_pairs, marks, sizes
from ..hierarchy.proposals import blocks_of, propose
from ..hierarchy.structure import Structure
from ..hierarchy.survey import Survey
from ..hierarchy.terms import Terms
from .releases import Release, ReleasePair

UNKNOWN = -1
LEAST_LINKS = 100  # a hierarchy with fewer teaches little
ROUNDS_OF_GAPS, MOST_GAPPED, MOST_HIDDEN_LINKS, MOST_NEW_TERMS = 3, 1_500, 3_000, 3_000


@dataclass(frozen=True)
class Lesson:
    """Pairs of a term and a candidate parent.

    Attributes:
        features: float16 [pairs, features].
        labels: [pairs, OUTPUTS] of 1, 0 or `UNKNOWN`.
        terms, candidates: their ids.
    """

    features: np.ndarray
    labels: np.ndarray
    terms: np.ndarray
    candidates: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Lesson":
        return Lesson(*(array[rows] for array in vars(self).values()))

    @classmethod
    def joined(cls, lessons: list["Lesson"]) -> "Lesson":
        return cls(*map(np.concatenate, zip(*(vars(lesson).values() for lesson in lessons), strict=True)))


def hidden_links(release: Release, random: np.random.Generator) -> Iterator[Lesson]:
    terms = release.terms()
    for _, hierarchy in _worth_learning(terms):
        for _ in range(ROUNDS_OF_GAPS):
            gapped, lacking = with_gaps(hierarchy, random)
            lacking = _some(lacking, MOST_GAPPED, random)
            asked = np.union1d(lacking, _some(np.arange(len(hierarchy)), 2 * len(lacking), random))
            yield from _lessons(release, terms, gapped, asked, {HIDDEN: hierarchy.above})


def own_links(release: Release, random: np.random.Generator, pair: ReleasePair | None) -> Iterator[Lesson]:
    """Each link as if it were absent. With a `pair` whose old release this is, also whether it was kept."""
    terms = release.terms()
    for relation, hierarchy in _worth_learning(terms):
        links = _some(hierarchy.links(), MOST_HIDDEN_LINKS, random)
        for gapped, places in folds(hierarchy, links):
            hidden = marked_pairs(links[places], hierarchy.parents.shape)
            asked, truths = np.unique(links[places, 0]), {PARENT: hierarchy.parents}
            known = {}
            if pair:
                later = pair.translated(terms.triples(relation, links[places]))
                survives = (later >= 0).all(1)
                is_kept = survives & pair.new.structure.states(later.clip(min=0))
                truths[KEPT] = marked_pairs(links[places][is_kept], hidden.shape)
                known[KEPT] = marked_pairs(links[places][survives], hidden.shape)
            yield from _lessons(release, terms, gapped, asked, truths, hidden, known)


def added_links(pair: ReleasePair) -> Iterator[Lesson]:
    old, new = pair.old.terms(), pair.new.terms()
    becomes = _becomes(pair, old, new)
    for relation, hierarchy in _worth_learning(old):
        if (later := _later_hierarchy(pair, new, relation)) is not None:
            truths = {ADDED: becomes @ later.above @ becomes.T}
            yield from _lessons(pair.old, old, hierarchy, np.flatnonzero(sizes(becomes)), truths)


def added_terms(pair: ReleasePair, random: np.random.Generator) -> Iterator[Lesson]:
    """The new release's terms that have an old parent, as `place` would be given them."""
    new, old_graph = pair.new.terms(), pair.old.model.graph
    added = np.intersect1d(pair.new_entities(), new.entities)
    graph = old_graph.with_entities([pair.new.entities.row(entity) for entity in added])
    table = torch.cat([pair.old.model.entity_table(), pair.new.model.entity_table()[added]])
    terms = Terms(Structure(graph.known, graph.relations), graph.entities, table)
    later_terms = new.numbers(np.r_[pair.later, added][terms.entities])
    becomes = _selection(later_terms, len(new.entities))
    is_old = terms.entities < len(old_graph.entities)
    for relation, hierarchy in _worth_learning(terms):
        if (later := _later_hierarchy(pair, new, relation)) is not None:
            parents = Matrix(becomes @ later.parents @ becomes.T)
            asked = _some(np.flatnonzero(~is_old & (parents @ is_old > 0)), MOST_NEW_TERMS, random)
            ids = np.array([graph.entities.ids[entity] for entity in terms.entities], dtype=object)
            yield from _described(ids, Survey(hierarchy, terms.texts), asked, is_old, {PARENT: parents})


def _worth_learning(terms: Terms) -> list[tuple[int, Hierarchy]]:
    return [item for item in terms.hierarchies.items() if item[1].parents.nnz >= LEAST_LINKS]


def _later_hierarchy(pair: ReleasePair, new: Terms, relation: int) -> Hierarchy | None:
    later = pair.later_relations[relation]
    return new.hierarchies.get(pair.new.structure.stated[later]) if later >= 0 else None


def _becomes(pair: ReleasePair, old: Terms, new: Terms) -> Matrix:
    return _selection(new.numbers(pair.later[old.entities]), len(new.entities))


def _selection(columns: np.ndarray, width: int) -> Matrix:
    return marks(np.flatnonzero(columns >= 0), columns[columns >= 0], (len(columns), width))


def _some(rows: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    return rows[np.sort(random.permutation(len(rows))[:most])]


def _lessons(
    release: Release,
    terms: Terms,
    hierarchy: Hierarchy,
    asked: np.ndarray,
    truths: dict[int, Matrix],
    demanded: Matrix | None = None,
    known: dict[int, Matrix] | None = None,
) -> Iterator[Lesson]:
    ids = np.array([release.entities.ids[entity] for entity in terms.entities], dtype=object)
    has_text = terms.texts.has_text
    survey = Survey(hierarchy, terms.texts)
    return _described(ids, survey, asked[has_text[asked]], has_text, truths, demanded, known)


def _described(
    ids: np.ndarray,
    survey: Survey,
    asked: np.ndarray,
    may_be_parent: np.ndarray,
    truths: dict[int, Matrix],
    demanded: Matrix | None = None,
    known: dict[int, Matrix] | None = None,
) -> Iterator[Lesson]:
    """`truths` has the true links for some outputs. For those in `known`, only those pairs have a label."""
    for block in blocks_of(asked, len(ids)):
        proposals = propose(survey, block, may_be_parent, demanded)
        links = proposals.links().T
        labels = np.full((links.shape[1], OUTPUTS), UNKNOWN, dtype=np.int8)
        for output, truth in truths.items():
            labels[:, output] = at(Matrix(truth), *links) > 0
        for output, labelled in (known or {}).items():
            labels[at(labelled, *links) == 0, output] = UNKNOWN
        features = np.column_stack([*describe(survey, proposals).values()]).astype(np.float16)
        yield Lesson(features, labels, *ids[links])
