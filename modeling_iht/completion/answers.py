"""A model's best new answers to many questions, in memory that does not grow with the entities."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from ..evaluation.ranking import ModelScorer
from ..models.edges import Queries, find_sorted, sorted_unique
from ..models.errors import IHTError
from ..models.link_predictor import NAN_SCORE, LinkPredictor

DEPTH = 16
QUESTIONS_PER_BATCH, ENTITIES_PER_BLOCK = 512, 1 << 15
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
    scorer, edges = ModelScorer(model), model.graph.edges
    loops = sorted_unique(np.concatenate([b.relations[b.sources == b.answers] for b in edges.blocks()]))
    shape = len(questions), min(depth, edges.num_entities)
    found = Answers(questions, np.empty(shape, np.int64), np.empty(shape, np.float32), np.empty(shape))
    for first in range(0, len(questions), QUESTIONS_PER_BATCH):
        rows = slice(first, first + QUESTIONS_PER_BATCH)
        batch = questions[rows]
        encoded, loopless = scorer.encode(batch), np.flatnonzero(find_sorted(loops, batch.relations) < 0)
        (bonus_rows, bonus_entities), bonus = encoded.bonus.indices(), encoded.bonus.values()
        parts = []
        for start in range(0, edges.num_entities, ENTITIES_PER_BLOCK):
            stop = min(start + ENTITIES_PER_BLOCK, edges.num_entities)
            scores = scorer.score(encoded.vectors, slice(start, stop))
            inside = (bonus_entities >= start) & (bonus_entities < stop)
            scores[bonus_rows[inside], bonus_entities[inside] - start] += bonus[inside]
            known = edges.answers(batch, start, stop)
            selves = loopless[(batch.sources[loopless] >= start) & (batch.sources[loopless] < stop)]
            scores[np.r_[known.rows, selves], np.r_[known.targets, batch.sources[selves]] - start] = -np.inf
            top = scores.topk(min(shape[1], stop - start))
            parts.append((top.values, top.indices + start, scores.mul_(sharpness).logsumexp(1, keepdim=True)))
        scores, entities, totals = (torch.cat(part, dim=1).cpu() for part in zip(*parts, strict=True))
        if totals.isnan().any():
            raise IHTError(NAN_SCORE)
        scores, places = scores.topk(shape[1])
        found.entities[rows], found.scores[rows] = entities.gather(1, places), scores
        found.log_shares[rows] = sharpness * scores - totals.logsumexp(1, keepdim=True).nan_to_num()
        if on_progress:
            on_progress(first + len(batch), len(questions))
    return found
