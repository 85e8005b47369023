"""What a query may see of the graph. Training and inference both go through here."""

from dataclasses import dataclass

import numpy as np

from .edges import EdgeIndex, Edges, Queries, mix_bits, places_in_runs

MAX_EDGES_PER_SOURCE = 4096
EDGES_TO_JUDGE_A_RATE = 1 << 18


@dataclass(frozen=True)
class Neighborhood:
    """`neighbors` and `relations` are [queries, count], padded with -1. `links` are all visible edges."""

    neighbors: np.ndarray
    relations: np.ndarray
    links: Edges


def look_around(
    index: EdgeIndex,
    queries: Queries,
    count: int,
    salts: np.ndarray | None = None,
    hide_pair: np.ndarray | None = None,
) -> Neighborhood:
    """Picks up to `count` neighbours of each source, never by way of the triple being predicted.

    The pick depends on the source's edges and the query's random number in `salts`, never on the batch.
    Where `hide_pair` is set, every other edge between the source and the answer is hidden too.
    """
    edges = index.around(queries.sources, MAX_EDGES_PER_SOURCE if count else 0)
    asked = queries[edges.rows]
    is_loop = asked.sources == asked.answers  # a loop's two directions both leave the source
    hidden = (edges.relations == asked.relations) | (is_loop & (edges.relations == asked.relations ^ 1))
    if hide_pair is not None:
        hidden |= hide_pair[edges.rows]
    edges = edges[~(hidden & (edges.targets == asked.answers))]

    priorities = _scramble(edges, 0 if salts is None else salts[edges.rows])
    shuffled = edges[np.argsort(edges.rows << 32 | priorities, kind="stable")]
    slots = places_in_runs(np.bincount(edges.rows, minlength=len(queries)))
    picked, slots = shuffled[slots < count], slots[slots < count]
    neighbors, relations = np.full((2, len(queries), count), -1)
    neighbors[picked.rows, slots] = picked.targets
    relations[picked.rows, slots] = picked.relations
    return Neighborhood(neighbors, relations, edges)


def _scramble(edges: Edges, salts: np.ndarray | int) -> np.ndarray:
    """A pseudo-random 32-bit number for each edge."""
    return (mix_bits((edges.targets << 20 | edges.relations) ^ salts) >> np.uint64(32)).astype(np.int64)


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
