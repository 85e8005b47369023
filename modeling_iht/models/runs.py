"""Loops over one entity's edges: searching them, and finding those that a query hides.

They keep to the Python that numba can compile. `codes` and `starts` are an `EdgeIndex`'s, and `directed` is
its number of directed relations. A *run* is all the edges that leave one entity by one relation.
"""

import numpy as np

from .kernels import loop_helper

# The columns of `queries`. With HIDE_PAIR, a query sees no edge at all between its source and its answer.
SOURCE, ASKED, ANSWER, HIDE_PAIR = range(4)


@loop_helper
def run_end(codes: np.ndarray, position: int, stop: int, next_code: int) -> int:
    """The first position from here on with at least `next_code`. Steps double, as most runs are short."""
    step = 1
    while position + step <= stop and codes[position + step - 1] < next_code:
        position, step = position + step, 2 * step
    while step > 1:
        step //= 2
        if position + step <= stop and codes[position + step - 1] < next_code:
            position += step
    return position


@loop_helper
def position_of(codes: np.ndarray, position: int, stop: int, code: int) -> int:
    if position == stop or not codes[position] <= code <= codes[stop - 1]:  # most searches end here
        return -1
    found = run_end(codes, position, stop, code)
    return found if codes[found] == code else -1


@loop_helper
def run_of(codes: np.ndarray, starts: np.ndarray, directed: int, entity: int, relation: int) -> tuple:
    """The first position of that run, and the one after its last."""
    entities, stop = len(starts) - 1, starts[entity + 1]
    first_code = (entity * directed + relation) * entities
    start = run_end(codes, starts[entity], stop, first_code)
    return start, run_end(codes, start, stop, first_code + entities)


@loop_helper
def is_hidden(query: np.ndarray, relation: int) -> bool:
    """Whether a query may not see an edge of this relation from its source to its answer."""
    is_loop = query[ANSWER] == query[SOURCE]  # both of a loop's directions leave the source
    return bool(query[HIDE_PAIR] or relation == query[ASKED] or (is_loop and relation == query[ASKED] ^ 1))


def hidden_edges(codes: np.ndarray, starts: np.ndarray, directed: int, queries: np.ndarray) -> np.ndarray:
    """The edges from a source to its answer that its query may not see, by ascending query.

    Returns rows of the query, the edge's relation, its position, and the lengths of the runs that it is in at
    the source and at the answer.
    """
    entities, found = len(starts) - 1, [0][:0]  # numba must see the type of its items
    for row in range(len(queries)):
        source, answer = queries[row, SOURCE], queries[row, ANSWER]
        if answer < 0:
            continue
        # Each edge is there from both ends, so we look from the end that has fewer.
        from_answer = starts[answer + 1] - starts[answer] < starts[source + 1] - starts[source]
        near, far = (answer, source) if from_answer else (source, answer)
        position, stop = starts[near], starts[near + 1]
        while position < stop:
            key = codes[position] // entities
            start, position = position, run_end(codes, position, stop, (key + 1) * entities)
            relation = (key - near * directed) ^ int(from_answer)
            if is_hidden(queries[row], relation) and (
                position_of(codes, start, position, key * entities + far) >= 0
            ):
                out, out_end = run_of(codes, starts, directed, source, relation)
                back, back_end = run_of(codes, starts, directed, answer, relation ^ 1)
                edge = position_of(codes, out, out_end, (source * directed + relation) * entities + answer)
                found.extend((row, relation, edge, out_end - out, back_end - back))
    return np.array(found, dtype=np.int64).reshape(-1, 5)
