"""What all collators share. A batch is a pure function of its examples and a random generator."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any, cast

import numpy as np
import torch

from ..models.batch import as_tensors
from ..models.edges import Queries
from ..models.errors import IHTError
from ..models.model_graph import ModelGraph
from ..models.questions import TRIPLE_KEYS
from ..ranks import Ranks

Arrays = dict[str, Any]


class Collator[Batch]:
    """Sees training edges only, holds no weights, and changes nothing, so any number of workers can share it.

    Given `ranks`, and the same examples and generator, each makes its own queries' part of one batch.
    """

    def __init__(self, graph: ModelGraph, ranks: Ranks) -> None:
        self.graph, self.ranks = graph, ranks

    def __call__(self, examples: Any, rng: np.random.Generator | None = None) -> Batch:
        """Without `rng`, torch seeds it, so `torch.manual_seed` and a DataLoader's workers both work."""
        rng = rng or np.random.default_rng(int(torch.randint(2**62, ())))
        rows: Arrays = {}
        if isinstance(examples, Sequence):
            triples = self._checked_triples(examples)
            examples, rows = Queries.from_triples(triples), dict(zip(TRIPLE_KEYS, triples.T, strict=True))
        return cast(Batch, as_tensors(self.arrays(examples, rng) | rows))

    def arrays(self, examples: Any, rng: np.random.Generator) -> Arrays:
        raise NotImplementedError

    def own_part(self, queries: Sized) -> slice:
        """A rank with no query of its own must still join the step. It takes one, with no weight."""
        mine = self.ranks.share(len(queries))
        return mine if mine.start < mine.stop else slice(1)

    def _checked_triples(self, rows: Sequence[Mapping[str, int]]) -> np.ndarray:
        """The compiled loops check no bounds, so a row of another graph must not reach them."""
        entities, relations = len(self.graph.entities), len(self.graph.relations)
        try:
            triples = np.array([[row[key] for key in TRIPLE_KEYS] for row in rows])
        except (KeyError, TypeError):
            triples = np.empty(0)
        if (
            triples.dtype.kind not in "iu"
            or (triples < 0).any()
            or (triples >= (entities, relations, entities)).any()
        ):
            raise IHTError(
                "A collator takes rows whose head, relation and tail are numbers in the model's graph, "
                'like those of graph.to_datasets()["triples"].'
            )
        return triples.astype(np.int64)


def text_inputs(kind: str, tokens: np.ndarray) -> Arrays:
    return {f"{kind}_tokens": tokens, f"{kind}_lengths": (tokens >= 0).sum(1)}
