"""The compiled loops that draw a batch of connected entities, at a cost that no hub's degree changes.

`codes` and `starts` are an `EdgeIndex`'s. `slots` is an [entities] scratch array, all -1 between calls.
"""

import numpy as np

from .compiled import serial

EDGES_EXAMINED_PER_ENTITY = 64
# A cluster would rather grow along an edge that is still waiting for its turn, which counts 1.
USED_EDGE_GAIN = 0.25
TAKEN = -2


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
def edges_among(codes: np.ndarray, starts: np.ndarray, entities: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """The positions of the edges between `entities`: each in one direction, and a loop in both.

    An edge is looked for from its end of lower degree, so a hub only looks for larger hubs.
    """
    by_degree = entities[np.argsort(starts[entities + 1] - starts[entities], kind="mergesort")]
    for place, entity in enumerate(by_degree):
        slots[entity] = place
    found = []
    for place, entity in enumerate(by_degree):
        position, stop, larger = starts[entity], starts[entity + 1], by_degree[place:]
        while position < stop:  # one relation at a time
            first_code = codes[position] - codes[position] % len(slots)
            run = codes[position : position + np.searchsorted(codes[position:stop], first_code + len(slots))]
            if len(run) <= 16 * len(larger):
                for step, code in enumerate(run):
                    if slots[code - first_code] >= place:
                        found.append(position + step)
            else:
                for target in larger:
                    step = np.searchsorted(run, first_code + target)
                    if step < len(run) and run[step] == first_code + target:
                        found.append(position + step)
            position += len(run)
    for entity in entities:
        slots[entity] = -1
    return np.array(found)
