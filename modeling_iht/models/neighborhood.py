"""What a query may see of the graph. Training and inference both go through here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .edges import EdgeIndex, Edges, Queries, places_in_runs
from .kernels import Kernels
from .runs import hidden_edges
from .walks import HOP, walk_paths

EDGES_TO_JUDGE_A_RATE = 1 << 18
LONGEST_RUN = 512
INFERENCE_SALT = 2**61 - 1


class HiddenEdges(NamedTuple):
    """Edges from a source to its answer that the query in `rows` may not see.

    `positions` are theirs in the index. The lengths are those of the runs that hold them at either end.
    """

    rows: np.ndarray
    relations: np.ndarray
    positions: np.ndarray
    source_lengths: np.ndarray
    answer_lengths: np.ndarray


class Walk(NamedTuple):
    """The paths from each query's source, with the empty path first. `walks.py` names the columns.

    No path returns to the source, so only a first hop could be the triple being predicted. That is left out.
    Paths with the same relations and the same end are merged: their strengths add up, and the one that
    continues the strongest path stands for them.

    Attributes:
        paths: rows of kind, pair, and the path that it continues, or -1 if that is not here.
        strengths: for each, the product of 1 / the square root of its runs' lengths. It is 0 for a known
            answer's own edge, which is only there to be continued.
        kinds: rows of query, pattern, and each hop's relation or -1. Paths of a kind differ only in entities.
        pairs: rows of query and entity reached, in the order of reaching them.
    """

    paths: np.ndarray
    strengths: np.ndarray
    kinds: np.ndarray
    pairs: np.ndarray


@dataclass(frozen=True)
class View:
    """All that the score terms may know of a batch of queries.

    A source that is only a text is -1, has no edges, and has its entry in `texts` and in `text_vectors`.
    """

    queries: Queries
    hidden: HiddenEdges
    walk: Walk
    kernels: Kernels
    texts: Sequence[str] | None = None
    hide_pair: np.ndarray | None = None
    text_vectors: np.ndarray | None = None

    def hides(self, found: Edges) -> np.ndarray:
        """For some edges that leave the sources, whether their query may not see them."""
        hidden = self.hidden.rows << 32 | self.hidden.relations
        leads_to_answer = found.targets == self.queries.answers[found.rows]
        return leads_to_answer & np.isin(found.rows << 32 | found.relations, hidden)


@dataclass(frozen=True)
class Lookout:
    """Looks around each query's source, never by way of the triple being predicted.

    Where `hide_pair` is set, every other edge between the source and the answer is hidden too.
    """

    edges: EdgeIndex
    queries: Queries
    kernels: Kernels
    hide_pair: np.ndarray | None = None

    def view(
        self,
        sweeps: np.ndarray,
        wanted: np.ndarray | None = None,
        first_wanted: int = 0,
        texts: Sequence[str] | None = None,
    ) -> View:
        walk = self.walk(sweeps, wanted, first_wanted)
        return View(self.queries, self.hidden(), walk, self.kernels, texts, self.hide_pair)

    def hidden(self) -> HiddenEdges:
        return HiddenEdges(*self.kernels.compiled(hidden_edges)(*self._arguments()).T)

    def walk(self, sweeps: np.ndarray, wanted: np.ndarray | None = None, first_wanted: int = 0) -> Walk:
        """By default every path. With `wanted`, only those that end in a candidate.

        Candidates are those entities, and each query's source, answer and `first_wanted` entities reached.
        """
        is_wanted = np.zeros(0 if wanted is None else self.edges.num_entities, dtype=bool)
        if wanted is not None:
            is_wanted[wanted] = True
        return Walk(*self.kernels.compiled(walk_paths)(*self._arguments(), sweeps, is_wanted, first_wanted))

    def _arguments(self) -> tuple:
        edges, queries = self.edges, self.queries
        hide_pair = np.zeros(len(queries), dtype=bool) if self.hide_pair is None else self.hide_pair
        rows = np.column_stack([queries.sources, queries.relations, queries.answers, hide_pair])
        return edges.codes, edges.starts, 2 * edges.num_relations, rows


class Neighbors(NamedTuple):
    """Both are [queries, count], with -1 in an empty slot."""

    entities: np.ndarray
    relations: np.ndarray


def pick_neighbors(
    edges: EdgeIndex, sources: np.ndarray, hidden: HiddenEdges, count: int, salts: np.ndarray | None = None
) -> Neighbors:
    """Up to `count` edges of each source, evenly spread over those that its query may see.

    The pick starts from the query's random number in `salts`, and never depends on the batch.
    """
    salts = np.full(len(sources), INFERENCE_SALT) if salts is None else salts
    hidden_counts = np.bincount(hidden.rows, minlength=len(sources))
    visible = np.where(sources >= 0, edges.degrees(sources) - hidden_counts, 0)[:, None]
    slots, divisor = np.arange(count), visible.clip(min=1)
    offsets = (salts[:, None] + slots * visible // divisor.clip(max=max(1, count))) % divisor
    positions = edges.starts[sources, None] + offsets
    # Step over each query's hidden edges, from its first to its last.
    turns = places_in_runs(hidden_counts)
    skipped = hidden.positions[np.lexsort((hidden.positions, hidden.rows))]
    for turn in range(hidden_counts.max(initial=0)):
        rows = hidden.rows[turns == turn]
        positions[rows] += positions[rows] >= skipped[turns == turn, None]
    is_filled = slots < visible
    picked, (entities, relations) = edges[positions[is_filled]], np.full((2, *positions.shape), -1)
    entities[is_filled], relations[is_filled] = picked.answers, picked.relations
    return Neighbors(entities, relations)


def path_sweeps(hops: int, edges: int) -> np.ndarray:
    """The `sweeps` of `walk_paths`, for a walk of about that many `edges` past its first hop.

    Short runs say most, and so go first. A dense graph then spends its budget on the second hop, and goes
    further only by the query's own relation. A sparse graph has it left for every hop.
    """
    sweeps = [(0, True, 1, LONGEST_RUN, edges // 8), (0, False, 1, LONGEST_RUN, edges // 4)]
    for hop, own, other in ((1, 1, 12), (2, 3, 1), (3, 1, 1)):  # sixteenths
        sweeps += [(hop, True, 1, 64, own * edges // 16), (hop, False, 1, 32, other * edges // 16)]
        sweeps += [(hop, False, 33, LONGEST_RUN, 0)]
    return np.array([sweep for sweep in sweeps if sweep[HOP] < hops], dtype=np.int64).reshape(-1, 5)


def pair_keep_rate(edges: EdgeIndex, validation: np.ndarray) -> float:
    """How often a training query may see the *other* edges between its source and its answer.

    They are fair evidence only as often as held-out links have them, which validation tells.
    """
    if not len(validation):
        return 1.0
    in_training = (edges.links_between(edges.sample(EDGES_TO_JUDGE_A_RATE).triples()) > 1).mean()
    also_trained = edges.positions(Queries.from_triples(validation))[: len(validation)] >= 0
    held_out = (edges.links_between(validation) > also_trained).mean()
    return float(held_out / in_training) if held_out < in_training else 1.0
