"""Finding a graph's hierarchies, and the terms that they are made of."""

import numpy as np
import torch

from ..models.edges import find_sorted
from ..models.link_predictor import LinkPredictor
from ..models.vocabulary import Vocabulary, is_nameless
from .hierarchy import Hierarchy
from .matrices import Matrix, marked_pairs
from .structure import Structure
from .texts import Texts

SAMPLED_EDGES, SAMPLED_NAMES = 200_000, 2_000
LEAST_NAMED_SHARE = 0.1  # the rest may be terms of other ontologies, which have only an id


def judged_relations(model: LinkPredictor, structure: Structure) -> list[int]:
    """The judge goes by text, so a hierarchy of bare codes is left to the model."""
    entities, edges = model.graph.entities, structure.known.sample(SAMPLED_EDGES)

    def has_text(relation: int) -> bool:
        ends = edges.sources[edges.relations // 2 == relation]
        ends = ends[:: 1 + len(ends) // SAMPLED_NAMES]
        named = sum(not is_nameless(entities.ids[end], entities.text(end, "full")) for end in ends)
        return named > LEAST_NAMED_SHARE * len(ends)

    return list(filter(has_text, structure.judged)) if model.reads_text else []


class Terms:
    """A *term* is an entity with a link in a judged hierarchy, or with no link at all.

    So the genes that a phenotype ontology is annotated with are none, and are never given a parent.

    Attributes:
        entities: ascending, each term's row among the graph's entities.
        hierarchies: by the relation that the graph states each in.
    """

    def __init__(self, structure: Structure, entities: Vocabulary, table: torch.Tensor) -> None:
        self.structure, known = structure, structure.known
        triples = np.concatenate([edges[edges.relations % 2 == 0].triples() for edges in known.blocks()])
        upward = {relation: structure.upward_links(relation, triples) for relation in structure.judged}
        is_term = np.diff(known.starts) == 0
        for links in upward.values():
            is_term[links] = True
        self.entities = np.flatnonzero(is_term)
        self.texts = Texts(entities, self.entities, table[self.entities])
        self.hierarchies = {
            relation: self._hierarchy(relation, upward, triples) for relation in structure.judged
        }

    def numbers(self, entities: np.ndarray) -> np.ndarray:
        """Each entity's number as a term, or -1."""
        return find_sorted(self.entities, entities)

    def triples(self, relation: int, links: np.ndarray) -> np.ndarray:
        """[links, 2] of a term and its parent -> [links, 3], in the direction that the graph writes them."""
        ends = self.entities[links[:, ::-1] if relation in self.structure.downward else links]
        return np.column_stack([ends[:, 0], np.full(len(ends), relation), ends[:, 1]])

    def links(self, relation: int, triples: np.ndarray) -> np.ndarray:
        """The reverse of `triples`. An end that is no term is -1."""
        return self.numbers(triples[:, ::-2] if relation in self.structure.downward else triples[:, ::2])

    def _hierarchy(self, relation: int, upward: dict[int, np.ndarray], triples: np.ndarray) -> Hierarchy:
        def links_of(relations: set[int]) -> Matrix:
            return self._matrix(np.concatenate([triples[:0, :2], *(upward[r] for r in relations)]))

        others = triples[~np.isin(triples[:, 1], [relation, *self.structure.twins[relation]])][:, ::2]
        is_part = relation in self.structure.parts
        return Hierarchy(
            parents=links_of({relation}),
            kinds=links_of(upward.keys() & set(self.structure.subclass) if is_part else set()),
            other_steps=links_of(upward.keys() - {relation}),
            other_links=self._matrix(np.r_[others, others[:, ::-1]]),
        )

    def _matrix(self, links: np.ndarray) -> Matrix:
        ends = self.numbers(links)
        ends = ends[(ends >= 0).all(1) & (ends[:, 0] != ends[:, 1])]
        return marked_pairs(ends, (len(self.entities),) * 2)
