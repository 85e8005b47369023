"""The compiled loops that draw a batch of connected entities, at a cost that no hub's degree changes.

`codes` and `starts` are an `EdgeIndex`'s. `slots` is an [entities] scratch array, all -1 between calls.
"""

import numpy as np

from ..models.runs import position_of, run_end
from .compiled import serial

EDGES_EXAMINED_PER_ENTITY = 64
# A cluster would rather grow along an edge that is still waiting for its turn, which counts 1.
USED_EDGE_GAIN = 0.25
TAKEN = -2
FILTER_SIZE = 1 << 19
EDGES_READ_PER_SEARCH = 16  # in the time of one binary search


@serial
def grow_clusters(
    codes: np.ndarray,
    starts: np.ndarray,
    used: np.ndarray,
    seeds: np.ndarray,
    room: int,
    cluster_size: int,
    slots: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `room` entities, and each one's cluster.

    A cluster takes both ends of one of the [seeds, 2] edges, then again and again the entity with the most
    edges into it.
    """
    entities, clusters, count = np.empty(room, np.int64), np.empty(room, np.int64), 0
    frontier = np.empty(2 + cluster_size * EDGES_EXAMINED_PER_ENTITY, np.int64)
    gains = np.empty(len(frontier))
    for ends in seeds:
        if room - count < 2:
            break
        cluster, size = count, 0
        for entity in ends:
            if slots[entity] == -1:
                frontier[size], gains[size], slots[entity] = entity, np.inf, size
                size += 1
        while size and count < min(room, cluster + cluster_size):
            best = np.argmax(gains[:size])
            entity, size = frontier[best], size - 1
            frontier[best], gains[best] = frontier[size], gains[size]
            slots[frontier[best]] = best
            entities[count], clusters[count], slots[entity] = entity, cluster, TAKEN
            count += 1
            spare = max(0, starts[entity + 1] - starts[entity] - EDGES_EXAMINED_PER_ENTITY)
            first = starts[entity] + int(rng.random() * (spare + 1))
            for position in range(first, min(first + EDGES_EXAMINED_PER_ENTITY, starts[entity + 1])):
                target = codes[position] % len(slots)
                if slots[target] == -1:
                    frontier[size], gains[size], slots[target] = target, 0.01 * rng.random(), size
                    size += 1
                if slots[target] != TAKEN:
                    gains[slots[target]] += USED_EDGE_GAIN if used[position] else 1.0
        for place in range(size):
            slots[frontier[place]] = -1
    for place in range(count):
        slots[entities[place]] = -1
    return entities[:count], clusters[:count]


@serial
def edges_among(
    codes: np.ndarray, starts: np.ndarray, directed: int, entities: np.ndarray, slots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The triples among the ascending `entities`, by their places there, and a position in the index of each.

    An edge is looked for from its end of lower degree, so a hub only looks for larger hubs.
    """
    by_degree = np.argsort(starts[entities + 1] - starts[entities], kind="mergesort")
    # Most edges lead elsewhere. This small table says so for nearly all, without a read from main memory.
    may_be_inside = np.zeros(FILTER_SIZE, np.bool_)
    for turn, place in enumerate(by_degree):
        slots[entities[place]], may_be_inside[entities[place] % FILTER_SIZE] = turn, True
    found = []
    for turn, place in enumerate(by_degree):
        entity = entities[place]
        position, stop, larger = starts[entity], starts[entity + 1], by_degree[turn:]
        while position < stop:  # one relation at a time
            key = codes[position] // len(slots)
            first_code, relation = key * len(slots), key - entity * directed
            start, position = position, run_end(codes, position, stop, first_code + len(slots))
            # A loop is there in both directions, of which we take the forward one.
            first_turn = turn + relation % 2
            if position - start <= EDGES_READ_PER_SEARCH * len(larger):
                for edge in range(start, position):
                    target = codes[edge] - first_code
                    if may_be_inside[target % FILTER_SIZE] and slots[target] >= first_turn:
                        found.append((place, relation, by_degree[slots[target]], edge))
            else:
                for other in by_degree[first_turn:]:
                    edge = position_of(codes, start, position, first_code + entities[other])
                    if edge >= 0:
                        found.append((place, relation, other, edge))
    for entity in entities:
        slots[entity] = -1
    triples, positions = np.empty((len(found), 3), np.int64), np.empty(len(found), np.int64)
    for row in range(len(found)):
        source, relation, end, edge = found[row]
        head, tail = (end, source) if relation % 2 else (source, end)
        triples[row, 0], triples[row, 1], triples[row, 2], positions[row] = head, relation // 2, tail, edge
    return triples, positions
