"""Which questions (entity, relation, ?) probably lack an answer, judged by counts alone.

If every link is missing with the same small chance, a question with n answers lacks that chance times
(n + 1) x N(n + 1) / N(n) of them, where N counts the questions like it. That is Robbins's estimator, and
the factor is the question's *gap*. A term with one parent has a small gap, and a term with none a large one.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ..models.edges import EdgeIndex, Queries, sorted_unique

# Past this many answers N is too sparse, and the gap is the number of answers.
COUNTED_ANSWERS = 4
SMALLEST_GAP, LARGEST_UNANSWERED_GAP = 1e-4, 20.0
PAIRS_PER_BLOCK, MOST_PAIRS = 1 << 22, 1 << 28


class Gaps:
    """Questions with an answer are alike if their relation is. Those with none, by their entity's others."""

    def __init__(self, known: EdgeIndex) -> None:
        self.known, runs = known, known.runs()[:]
        self.width = width = 2 * known.num_relations
        self.tally = np.ones((width, COUNTED_ANSWERS + 3))
        np.add.at(self.tally, (runs.relations, np.minimum(runs.answers + 1, COUNTED_ANSWERS + 2)), 1)

        def marks(entities: np.ndarray, columns: np.ndarray) -> sparse.csr_array:
            ones = np.ones(len(entities), dtype=np.float32)
            return sparse.csr_array((ones, (entities, columns)), shape=(known.num_entities, width + 1))

        def with_last_column(degree: int) -> sparse.csr_array:
            entities = np.flatnonzero(np.diff(known.starts) == degree)
            return has + marks(entities, np.full(len(entities), width))

        # The last column stands for having no edge. Its N(1) are the entities of one edge, and one
        # more that is shared among the relations, so that a new entity is always asked about.
        has = marks(runs.sources, runs.relations)
        once = marks(runs.sources[runs.answers == 0], runs.relations[runs.answers == 0])
        traits = with_last_column(0)
        usual = np.zeros((1, width + 1))
        usual[0, :width] = np.bincount(runs.relations, minlength=width) / len(runs)
        prior = sparse.vstack([sparse.csr_array((width, width + 1)), sparse.csr_array(usual)])
        ratios, both = (with_last_column(1).T @ once + prior).tocoo(), (traits.T @ has).tocsr()
        ratios.data /= 1 + traits.sum(0)[ratios.row] - both[ratios.row, ratios.col]
        ratios.data *= ratios.row != ratios.col
        self.ratios = ratios.tocsr()
        self.traits = sparse.diags_array(1 / traits.sum(1)) @ traits

    def of(self, questions: Queries) -> np.ndarray:
        counts = self.known.count_answers(questions)
        few, relations = np.minimum(counts, COUNTED_ANSWERS), questions.relations
        robbins = (few + 1) * np.minimum(self.tally[relations, few + 1] / self.tally[relations, few], 1)
        traits = self.traits[questions.sources].tocoo()
        terms = traits.data * self.ratios[traits.col, relations[traits.row]] if traits.nnz else traits.data
        unanswered = np.bincount(traits.row, terms, len(questions)).clip(SMALLEST_GAP, LARGEST_UNANSWERED_GAP)
        return np.where(counts == 0, unanswered, np.where(counts > few, counts, robbins))

    def widest(self, count: int, relations: Sequence[int]) -> tuple[Queries, bool]:
        """Up to `count` questions with the largest gaps, and whether those are all that have one."""
        wanted = (2 * np.array(relations)[:, None] + np.arange(2)).ravel()
        ratios, entities = self.ratios[:, wanted], self.known.num_entities
        blocks = range(0, entities, max(1, PAIRS_PER_BLOCK // len(wanted)))
        stride = 1 + entities * len(wanted) // MOST_PAIRS
        keys, gaps, total = np.empty(0, dtype=np.int64), np.empty(0), 0
        for first in blocks:
            traits = self.traits[first : first + blocks.step]
            # Of a big graph, every entity is asked about the relations it has, and a sample about others.
            parts = ((traits[:, wanted].tocoo(), 1), ((traits[::stride] @ ratios).tocoo(), stride))
            found = [
                (first + step * part.row.astype(np.int64)) * self.width + wanted[part.col]
                for part, step in parts
            ]
            new = sorted_unique(np.concatenate(found))
            keys, gaps, total = np.r_[keys, new], np.r_[gaps, self.of(self._questions(new))], total + len(new)
            best = np.argsort(-gaps, kind="stable")[:count]
            keys, gaps = keys[best], gaps[best]
        return self._questions(np.sort(keys)), total <= count and stride == 1

    def _questions(self, keys: np.ndarray) -> Queries:
        return Queries(*np.divmod(keys, self.width), np.full(len(keys), -1))
