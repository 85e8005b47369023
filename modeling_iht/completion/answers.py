"""A model's best new answers to many questions, in memory that does not grow with the entities."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from ..kernels.fast import FAST
from ..models.edges import Queries, find_sorted, sorted_unique
from ..models.link_predictor import LinkPredictor
from ..models.scoring import Scoring

DEPTH = 16
QUESTIONS_PER_BATCH = 512
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Answers:
    """The arrays are [questions, depth], best first. A place with no candidate left scores -inf.

    `log_shares` are a softmax of sharpness x score, over all entities but the question's training answers.
    """

    questions: Queries
    entities: np.ndarray
    scores: np.ndarray
    log_shares: np.ndarray

    def links(self) -> Queries:
        """Each place as an edge, in arrays that broadcast."""
        return Queries(self.questions.sources[:, None], self.questions.relations[:, None], self.entities)


class Answerer:
    """Gives `best_answers`, and asks the model no question twice."""

    def __init__(self, model: LinkPredictor, sharpness: float) -> None:
        self.model, self.sharpness = model, sharpness
        self._keys = np.empty(0, np.int64)  # of the questions so far, ascending
        self._found: list[np.ndarray] = []  # their entities, scores and log shares

    def answers(self, questions: Queries, on_progress: Progress | None = None) -> Answers:
        width = 2 * len(self.model.graph.relations)
        keys = questions.sources * width + questions.relations
        new = sorted_unique(keys[find_sorted(self._keys, keys) < 0])
        if len(new) or not self._found:
            unasked = Queries(*np.divmod(new, width), np.full(len(new), -1))
            found = best_answers(self.model, unasked, self.sharpness, on_progress=on_progress)
            self._remember(new, [found.entities, found.scores, found.log_shares])
        rows = find_sorted(self._keys, keys)
        return Answers(questions, *(array[rows] for array in self._found))

    def _remember(self, keys: np.ndarray, arrays: list[np.ndarray]) -> None:
        if self._found:
            places = np.searchsorted(self._keys, keys)
            keys = np.insert(self._keys, places, keys)
            arrays = [
                np.insert(old, places, new, axis=0) for old, new in zip(self._found, arrays, strict=True)
            ]
        self._keys, self._found = keys, arrays


def distinct_questions(triples: np.ndarray) -> Queries:
    """The questions that these triples answer, from either end."""
    asked = Queries.from_triples(triples)
    sources, relations = np.unique(np.column_stack([asked.sources, asked.relations]), axis=0).T
    return Queries(sources, relations, np.full(len(sources), -1))


def best_answers(
    model: LinkPredictor,
    questions: Queries,
    sharpness: float = 1.0,
    depth: int = DEPTH,
    on_progress: Progress | None = None,
) -> Answers:
    """An entity answers its own question only if the relation has such a loop."""
    table, edges = model.entity_table(), model.graph.edges
    loops = sorted_unique(np.concatenate([b.relations[b.sources == b.answers] for b in edges.blocks()]))
    shape = len(questions), min(depth, edges.num_entities)
    found = Answers(questions, np.empty(shape, np.int64), np.empty(shape, np.float32), np.empty(shape))
    for first in range(0, len(questions), QUESTIONS_PER_BATCH):
        rows = slice(first, first + QUESTIONS_PER_BATCH)
        batch = questions[rows]
        loopless, parts = np.flatnonzero(find_sorted(loops, batch.relations) < 0), []
        with model.inference():
            for block, scores in Scoring.of(model, table, batch, FAST).blocks(leave_out=[edges]):
                selves = find_sorted(block, batch.sources[loopless])
                scores[loopless[selves >= 0], selves[selves >= 0]] = -np.inf
                top = scores.topk(min(shape[1], len(block)))
                total = scores.mul_(sharpness).logsumexp(1, keepdim=True)
                parts.append((top.values, top.indices + int(block[0]), total))
        scores, entities, totals = (torch.cat(part, dim=1).cpu() for part in zip(*parts, strict=True))
        scores, places = scores.topk(shape[1])
        found.entities[rows], found.scores[rows] = entities.gather(1, places), scores
        found.log_shares[rows] = sharpness * scores - totals.logsumexp(1, keepdim=True).nan_to_num()
        if on_progress:
            on_progress(first + len(batch), len(questions))
    return found
