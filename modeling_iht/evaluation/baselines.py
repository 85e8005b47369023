"""Scorers that need no training. A model's figure means little until it stands beside theirs."""

import numpy as np
import regex
import torch
from scipy import sparse

from ..models.edges import Queries
from ..models.model_graph import ModelGraph
from ..models.scoring import EncodedQueries, sparse_bonus
from ..models.writing_systems import cut_unspaced
from .ranking import Scorer

# What the text baseline reads in all. Of a big graph, that is the beginning of each text.
MAX_CHARACTERS = 1 << 28
# Any run of letters or digits is a word, and so is a symbol, so that no vocabulary is empty.
WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+|\S")


class _SparseProduct(Scorer):
    """Scores by the product of a sparse query vector and a sparse [entities, features] table."""

    table: sparse.csr_array

    def score(self, query_vectors: sparse.csr_array, entities: slice | np.ndarray) -> torch.Tensor:
        return torch.from_numpy((query_vectors @ self.table[entities].T).toarray())

    def _encoded(self, vectors: sparse.csr_array, *bonus: np.ndarray) -> EncodedQueries:
        rows, entities, values = map(torch.from_numpy, bonus)
        shape = vectors.shape[0], self.table.shape[0]
        return EncodedQueries(vectors, sparse_bonus(rows, entities, values.float(), shape))


class FrequentAnswers(_SparseProduct):
    """Ranks an entity by how often it answers the query's relation and direction in training."""

    def __init__(self, graph: ModelGraph) -> None:
        shape = len(graph.entities), 2 * len(graph.relations)
        self.table = sparse.csr_array(shape, dtype=np.float32)
        for edges in graph.edges.blocks():
            counts = np.ones(len(edges), dtype=np.float32), (edges.sources, edges.relations ^ 1)
            self.table += sparse.csr_array(counts, shape=shape)
        self.one_hot = sparse.eye_array(self.table.shape[1], format="csr", dtype=np.float32)

    def encode(self, queries: Queries) -> EncodedQueries:
        return self._encoded(self.one_hot[queries.relations], *np.empty((3, 0), dtype=np.int64))


class TextSimilarity(_SparseProduct):
    """Ranks by the TF-IDF cosine of two texts, with a symmetric relation's reverse edges first.

    The source comes last. No encoder is used, so the figure is the same beside every model.
    """

    def __init__(self, graph: ModelGraph) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import, and training needs none

        self.edges = graph.edges
        entities, length = graph.entities, MAX_CHARACTERS // len(graph.entities)
        texts = (
            " ".join(parts)[:length] for parts in zip(entities.names, entities.descriptions, strict=True)
        )
        words = TfidfVectorizer(analyzer=_words, sublinear_tf=True, dtype=np.float32)
        self.table = sparse.csr_array(words.fit_transform(texts))
        self.is_symmetric = graph.edges.symmetric_relations

    def encode(self, queries: Queries) -> EncodedQueries:
        reverse = self.edges.answers(Queries(queries.sources, queries.relations ^ 1, queries.answers))
        reverse = reverse[self.is_symmetric[queries.relations[reverse.rows]]]
        return self._encoded(
            self.table[queries.sources],
            np.r_[reverse.rows, np.arange(len(queries))],
            np.r_[reverse.targets, queries.sources],
            np.r_[np.full(len(reverse.rows), 2.0), np.full(len(queries), -np.inf)],  # a cosine is at most 1
        )


def _words(text: str) -> list[str]:
    words = WORD.findall(text.lower())
    return words if text.isascii() else list(cut_unspaced(words))


BASELINES = {"frequent_answers": FrequentAnswers, "text_similarity": TextSimilarity}
