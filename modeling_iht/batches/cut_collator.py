"""Batches that pre-train the counts' network: questions from many cuts, each held out of its own cut."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from threading import Lock

import numpy as np
import torch

from ..kernels.fast import FAST
from ..models.batch import IHTBatch
from ..models.count_features import SHORTLIST, Described, describe
from ..models.count_term import CountTerm
from ..models.counts import Counts, index_texts
from ..models.edges import EdgeIndex, Queries, sorted_unique
from ..models.iht import IHTForLinkPrediction
from ..models.model_graph import ModelGraph
from ..models.neighborhood import Lookout, pair_keep_rate, path_sweeps
from ..ranks import Ranks
from .collator import Arrays, Collator
from .cuts import Cut, draw_cut
from .lookups import SampledCandidates, are_answers, places_among

QUERIES_PER_CUT, CUTS_PER_BATCH = 768, 16
# A cut with fewer queries than this is drawn less often, or they would be learned by heart.
FEW_QUERIES = 400
OUTSIDERS = 32
# A few graphs must stand for all. Noise keeps the network from telling them apart, or leaning on one feature.
DROPPED_FEATURES, QUERY_NOISE = 0.1, 0.2

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lesson:
    """A cut's queries and shortlists. `entities` are its rows in the model, and `true` all its edges."""

    entities: np.ndarray
    true: EdgeIndex
    queries: Queries
    described: Described


class Repeater:
    """A `Sampler` for a collator that makes all choices itself. A draw only says how many queries to take."""

    def __init__(self, size: int) -> None:
        self.size = size

    def draw(self) -> np.ndarray:
        return np.arange(self.size)

    def skip(self, draw: np.ndarray) -> None:
        pass

    def state_dict(self) -> dict[str, np.ndarray]:
        return {}

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        pass


class CutCollator(Collator[IHTBatch]):
    """Each rank has its own share of the `cuts`. A cut is counted when it is first drawn, and then kept.

    A query's candidates are its shortlist, its answer, and a few outsiders that stand for all other entities.
    """

    def __init__(
        self, model: IHTForLinkPrediction, members: list[np.ndarray], cuts: int, seed: int, ranks: Ranks
    ) -> None:
        super().__init__(model.graph, ranks)
        self.table, self.form, self.seed = model.encodings().cpu(), model.config.entity_text, seed
        self.members, self.numbers = members, np.arange(ranks.index, max(cuts, ranks.count), ranks.count)
        # A large graph has more to teach, but not in proportion to its size.
        shares = np.sqrt([len(triples) for triples in members]).cumsum()
        self.member_of = np.searchsorted(shares / shares[-1], (self.numbers + 0.5) / max(cuts, ranks.count))
        self.lessons: dict[int, Lesson] = {}
        self.locks: dict[int, Lock] = defaultdict(Lock)
        if ranks.index == 0:
            logger.info(f"The first steps count {cuts:,} cuts, so they are far slower than the rest.")

    def lesson(self, place: int) -> Lesson:
        with self.locks[place]:
            if place not in self.lessons:
                rng = np.random.default_rng([self.seed, self.numbers[place]])
                cut = draw_cut(self.members[self.member_of[place]], rng)
                self.lessons[place] = make_lesson(self.graph, self.table, self.form, cut)
        return self.lessons[place]

    def arrays(self, draw: np.ndarray, rng: np.random.Generator) -> Arrays:
        parts = []
        for share in np.array_split(draw, min(CUTS_PER_BATCH, len(draw))):
            lesson = self.lesson(int(rng.integers(len(self.numbers))))
            while rng.random() > len(lesson.queries) / FEW_QUERIES:
                lesson = self.lesson(int(rng.integers(len(self.numbers))))
            parts.append(_some_queries(lesson, len(share), rng))
        own, log_weights, labels, pairs, about, directions = map(np.concatenate, zip(*parts, strict=True))
        entities, (count, width) = sorted_unique(own[own >= 0]), own.shape
        candidates = SampledCandidates(width, entities, 0, own)
        described = Described(own[:, :SHORTLIST], *with_noise(pairs, about, rng), directions)
        return {
            "entity_rows": entities,
            "own_rows": places_among(entities, own).clip(min=0),
            "log_weights": np.empty(0, np.float32),
            "exception_positions": np.arange(own.size),
            "exception_terms": log_weights.ravel(),
            "labels": labels,
            "terms": {CountTerm.name: {"queries": CountTerm.placed(described, candidates), "candidates": {}}},
            # The learned part has no weight in these scores, so what it reads does not matter.
            "relations": np.zeros(count, np.int64),
            "context_rows": np.zeros((count, 1), np.int64),
            "neighbor_relations": np.empty((count, 0), np.int64),
        }


def make_lesson(
    graph: ModelGraph, table: torch.Tensor, form: str, cut: Cut, most_queries: int = QUERIES_PER_CUT
) -> Lesson:
    """Counts a cut of `graph`, whose entities have the vectors in `table` and that `form` of text."""
    edges, held_out = (
        EdgeIndex.from_triples(part, len(cut.entities), cut.relations) for part in (cut.train, cut.held_out)
    )
    rows = cut.entities.tolist()
    texts = index_texts(graph.entities, rows, table[cut.entities], form if cut.has_text else None)
    counts = Counts.from_texts(edges, edges.runs(), pair_keep_rate(edges, cut.held_out), *texts, FAST)
    queries = Queries.from_triples(cut.held_out[: most_queries // 2])
    described = describe(counts, Lookout(edges, queries, FAST).view(path_sweeps(0, 0)))
    described = described._replace(pairs=described.pairs.astype(np.float16))
    return Lesson(cut.entities, edges.union(held_out), queries, described)


def with_noise(
    pairs: np.ndarray, about: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The features of pairs and of queries, as training sees them."""
    is_kept = rng.random((len(pairs), 1, pairs.shape[2])) >= DROPPED_FEATURES
    scales = torch.from_numpy(is_kept * np.float32(1 / (1 - DROPPED_FEATURES)))
    noise = QUERY_NOISE * rng.standard_normal(about.shape, dtype=np.float32)
    return (torch.from_numpy(pairs) * scales).numpy(), about + noise  # torch widens 16 bits far quicker


def _some_queries(lesson: Lesson, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Their candidates as the model's rows, the log of how many each stands for, labels, and features."""
    rows = rng.integers(len(lesson.queries), size=count)
    queries, (listed, *features) = lesson.queries[rows], (array[rows] for array in lesson.described)
    others = np.column_stack([queries.answers, rng.integers(len(lesson.entities), size=(count, OUTSIDERS))])
    others[(others[:, :, None] == listed[:, None]).any(2)] = -1
    own = np.column_stack([listed, others])
    labels = (own == queries.answers[:, None]).argmax(1)
    log_weights = np.zeros(own.shape, dtype=np.float32)
    log_weights[:, -OUTSIDERS:] = np.log(len(lesson.entities) / OUTSIDERS)
    log_weights[(own < 0) | are_answers(lesson.true, queries, own)] = -np.inf
    log_weights[np.arange(count), labels] = 0
    return np.where(own >= 0, lesson.entities[own], -1), log_weights, labels, *features
