"""What each relation's edges are like: how many, and how the texts at their two ends compare."""

from dataclasses import dataclass

import numpy as np

from .count_vectors import TextVectors
from .edges import EdgeIndex, Queries, find_sorted, mix_bits, places_in_runs

EDGES_PER_RELATION = 256
# What is noted of a sampled edge. `about` adds the relation's size, and the ANSWERS of its reverse.
ANSWERS, LOOPS, MIRRORED, COSINE, COSINE_SPREAD, COSINE_BY_CHANCE = range(NOTES := 6)
RELATION_COLUMNS = NOTES + 2


def question_keys(edges: EdgeIndex, queries: Queries) -> np.ndarray:
    return queries.sources * 2 * edges.num_relations + queries.relations


@dataclass(frozen=True)
class RelationSample:
    """One edge of each of some questions of each relation.

    Attributes:
        keys, notes: each question's ascending key, and what is noted of its edge.
        sums, counts: of the notes, by directed relation.
    """

    keys: np.ndarray
    notes: np.ndarray
    sums: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, edges: EdgeIndex, questions: Queries, vectors: TextVectors) -> "RelationSample":
        """The `questions` come by ascending relation, each with its number of answers less 1."""
        questions = questions[places_in_runs(np.bincount(questions.relations)) < EDGES_PER_RELATION]
        keys, lengths = question_keys(edges, questions), questions.answers + 1
        offsets = (mix_bits(keys + 1) % lengths.astype(np.uint64)).astype(np.int64)
        sample = edges[np.searchsorted(edges.codes, keys * edges.num_entities) + offsets]
        counts = np.bincount(sample.relations, minlength=2 * edges.num_relations)
        firsts = (counts.cumsum() - counts)[sample.relations]
        strangers = sample.answers[firsts + (places_in_runs(counts) + 1) % counts[sample.relations]]
        sources = vectors.take(sample.sources)
        cosines, by_chance = (
            (sources * vectors.take(ends)).sum(1).numpy() for ends in (sample.answers, strangers)
        )

        notes = np.empty((len(sample), NOTES), dtype=np.float32)
        notes[:, ANSWERS] = np.log(lengths) / 2
        notes[:, LOOPS] = sample.sources == sample.answers
        notes[:, MIRRORED] = edges.positions(Queries(sample.answers, sample.relations, sample.sources)) >= 0
        notes[:, COSINE], notes[:, COSINE_SPREAD], notes[:, COSINE_BY_CHANCE] = cosines, cosines**2, by_chance
        sums = np.column_stack([np.bincount(sample.relations, column, len(counts)) for column in notes.T])
        order = np.argsort(keys)
        return cls(keys[order], notes[order], sums, counts)

    def about(self, edges: EdgeIndex, queries: Queries, is_hiding: np.ndarray) -> np.ndarray:
        """[queries, RELATION_COLUMNS]: means over the relation's other questions than the query's own."""
        means = self._means(edges, queries)
        reverse = Queries(np.where(is_hiding, queries.answers, -1), queries.relations ^ 1, queries.sources)
        means[:, LOOPS] = np.sqrt(means[:, LOOPS].clip(min=0))
        means[:, COSINE_SPREAD] = np.sqrt((means[:, COSINE_SPREAD] - means[:, COSINE] ** 2).clip(min=0))
        sizes = np.log1p(edges.relation_counts[queries.relations // 2] - is_hiding).clip(max=8) / 4
        return np.column_stack([means, sizes, self._means(edges, reverse)[:, ANSWERS]]).astype(np.float32)

    def _means(self, edges: EdgeIndex, queries: Queries) -> np.ndarray:
        places = find_sorted(self.keys, question_keys(edges, queries))
        is_sampled = (places >= 0)[:, None]
        sums = self.sums[queries.relations] - is_sampled * self.notes[places]
        return sums / (self.counts[queries.relations, None] - is_sampled).clip(min=1)
