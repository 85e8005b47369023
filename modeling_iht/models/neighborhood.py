"""What a query may see of the graph. Training and inference both go through here."""

from dataclasses import dataclass

import numpy as np

from .comparisons import Kernels
from .edges import EdgeIndex, Queries

EDGES_TO_JUDGE_A_RATE = 1 << 18
LONGEST_RUN = 512
INFERENCE_SALT = 2**61 - 1


@dataclass(frozen=True)
class Neighborhood:
    """`neighbors` and `relations` are [queries, count], padded with -1. The rest are `walk_paths`'s."""

    neighbors: np.ndarray
    relations: np.ndarray
    hide_pair: np.ndarray
    paths: np.ndarray
    strengths: np.ndarray
    kinds: np.ndarray
    pairs: np.ndarray


def path_sweeps(hops: int, edges: int) -> np.ndarray:
    """The `sweeps` of `walk_paths`, for a walk of about that many `edges` past its first hop.

    Short runs say most, and so go first. A dense graph then spends its budget on the second hop, and goes
    further only by the query's own relation. A sparse graph has it left for every hop.
    """
    sweeps = [(0, True, 1, LONGEST_RUN, edges // 8), (0, False, 1, LONGEST_RUN, edges // 4)]
    for hop, own, other in ((1, 1, 12), (2, 3, 1), (3, 1, 1)):  # sixteenths
        sweeps += [(hop, True, 1, 64, own * edges // 16), (hop, False, 1, 32, other * edges // 16)]
        sweeps += [(hop, False, 33, LONGEST_RUN, 0)]
    return np.array([sweep for sweep in sweeps if sweep[0] < hops], dtype=np.int64).reshape(-1, 5)


def look_around(
    index: EdgeIndex,
    queries: Queries,
    count: int,
    sweeps: np.ndarray,
    kernels: Kernels,
    salts: np.ndarray | None = None,
    hide_pair: np.ndarray | None = None,
) -> Neighborhood:
    """Up to `count` neighbours of each source and its paths, never by way of the triple being predicted.

    The pick depends on the source's edges and the query's random number in `salts`, never on the batch.
    Where `hide_pair` is set, every other edge between the source and the answer is hidden too.
    """
    pick_neighbors, walk_paths = kernels.walks()
    hidden = np.zeros(len(queries), dtype=bool) if hide_pair is None else hide_pair
    asked = np.column_stack([queries.sources, queries.relations, queries.answers, hidden])
    given = index.codes, index.starts, 2 * index.num_relations, asked
    positions = pick_neighbors(
        *given, np.full(len(queries), INFERENCE_SALT) if salts is None else salts, count
    )
    picked = index[positions[positions >= 0]]
    neighbors, relations = np.full((2, *positions.shape), -1)
    neighbors[positions >= 0], relations[positions >= 0] = picked.answers, picked.relations
    return Neighborhood(neighbors, relations, hidden, *walk_paths(*given, sweeps))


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
