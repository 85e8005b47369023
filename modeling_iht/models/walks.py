"""The loops that walk the paths from a query's source. Like those of `runs.py`, numba can compile them."""

import numpy as np

from .kernels import loop_helper
from .runs import ANSWER, ASKED, SOURCE, is_hidden, position_of, run_end, run_of

MAX_HOPS = 4
# A hop's relation is the query's, its reverse, or another; and it may undo the hop before. 0 is no hop.
HOP_PATTERNS = 7
PATTERNS = HOP_PATTERNS**MAX_HOPS

# The columns of `paths`, `kinds` and `pairs`, which `Walk` in neighborhood.py describes.
KIND, PAIR, PARENT = range(3)
QUERY, PATTERN, FIRST_HOP = range(3)
ENTITY = 1
# The columns of `sweeps`. A sweep takes one hop from the paths so far, by the query's own relation or by the
# others, along runs of some lengths. It adds to a budget of edges, of which the next sweep gets what is left.
HOP, FOLLOWS_OWN, SHORTEST, LONGEST, BUDGET = range(5)
# The bits of an entity's mark, which say who wants the paths that end in it.
FOR_ALL_QUERIES, FOR_THIS_QUERY = 1, 2


@loop_helper
def slot_of(slots: np.ndarray, keys: np.ndarray, key: int) -> int:
    """A hash table has 2^n `slots`, each a place in `keys` or -1. Finds the key's slot, or a free one."""
    slot = (int(key) * 2654435761 >> 15) & (len(slots) - 1)
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@loop_helper
def number_of(slots: np.ndarray, keys: np.ndarray, key: int, unused: int) -> int:
    """A key's place in `keys`. A new key gets `unused`."""
    slot = slot_of(slots, keys, key)
    if slots[slot] < 0:
        slots[slot], keys[unused] = unused, key
    return int(slots[slot])


def walk_paths(
    codes: np.ndarray,
    starts: np.ndarray,
    directed: int,
    queries: np.ndarray,
    sweeps: np.ndarray,
    is_wanted: np.ndarray,
    first_wanted: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The arrays of a `Walk`, with the paths that end in a wanted entity.

    Wanted are a query's source and answer, the `first_wanted` entities that it reaches, and those that
    `is_wanted` marks. If that array is empty, all are.
    """
    most = 1 + sweeps[:, BUDGET].sum()
    size, kind_columns = len(queries) * most, FIRST_HOP + MAX_HOPS
    kept_paths, kept_strengths = np.empty((size, 3), np.int32), np.empty(size, np.float32)
    kept_kinds, kept_pairs = np.empty((size, kind_columns), np.int32), np.empty((size, 2), np.int32)
    kept, totals = (kept_paths, kept_strengths, kept_kinds, kept_pairs), (0, 0, 0)
    # One query's walk is built in these, which stay in the processor's cache.
    paths, strengths = np.empty((most, 3), np.int32), np.empty(most)
    kinds, reached = np.empty((most, kind_columns), np.int32), np.empty(most, np.int64)
    slots, keys = np.empty((3, 2 ** int(np.log2(most) + 1.5)), np.int32), np.empty((2, most), np.int64)
    walk, scratch = (paths, strengths, kinds, reached), np.empty((3, most), np.int32)
    marks = is_wanted.astype(np.uint8)
    for row in range(len(queries)):
        query = queries[row]
        if query[SOURCE] >= 0:
            slots[:] = -1
            counts = _walk_one(
                codes, starts, directed, query, sweeps, marks, first_wanted, walk, slots, keys, scratch
            )
            totals = _keep_wanted(row, query, marks, walk, counts, scratch, kept, totals)
    path_count, kind_count, pair_count = totals
    return (
        kept_paths[:path_count],
        kept_strengths[:path_count],
        kept_kinds[:kind_count],
        kept_pairs[:pair_count],
    )


@loop_helper
def _walk_one(
    codes: np.ndarray,
    starts: np.ndarray,
    directed: int,
    query: np.ndarray,
    sweeps: np.ndarray,
    marks: np.ndarray,
    first_wanted: int,
    walk: tuple,
    slots: np.ndarray,
    keys: np.ndarray,
    scratch: np.ndarray,
) -> tuple[int, int, int]:
    """Fills the arrays of `walk`, and returns how many paths, kinds and entities reached it has.

    Where a budget runs out, it is the weakest paths that are not continued.
    """
    paths, strengths, kinds, reached = walk
    kind_slots, pair_slots, path_slots, kind_keys, path_keys = slots[0], slots[1], slots[2], keys[0], keys[1]
    entities, source, asked, answer = len(starts) - 1, query[SOURCE], query[ASKED], query[ANSWER]
    paths[0, KIND], paths[0, PAIR], paths[0, PARENT], strengths[0] = 0, 0, -1, 1.0
    kinds[0, PATTERN], reached[0] = 0, source
    for column in range(FIRST_HOP, FIRST_HOP + MAX_HOPS):
        kinds[0, column] = -1
    path_count = kind_count = pair_count = 1
    prefixes, prefix_count, hop_start, own_budget, other_budget = scratch[0], 0, 0, 0, 0
    for sweep in range(len(sweeps)):
        hop, follows_own, shortest, longest, budget = sweeps[sweep]
        budget += own_budget if follows_own else other_budget
        if sweep == 0 or hop != sweeps[sweep - 1, HOP]:
            _sort_strongest_first(strengths, hop_start, path_count, scratch)
            prefix_count, hop_start = path_count - hop_start, path_count
        is_last_hop = hop == sweeps[-1, HOP]
        for prefix in prefixes[:prefix_count]:
            if budget <= 0:
                break
            prefix_kind, here = paths[prefix, KIND], reached[paths[prefix, PAIR]]
            position, stop = starts[here], starts[here + 1]
            if follows_own:
                position, stop = run_of(codes, starts, directed, here, asked)
            parent = max(paths[prefix, PARENT], 0)
            before, earlier = (
                reached[paths[parent, PAIR]],
                reached[paths[max(paths[parent, PARENT], 0), PAIR]],
            )
            while position < stop and budget > 0:
                key = codes[position] // entities
                relation, first_code = key - here * directed, key * entities
                start, position = position, run_end(codes, position, stop, first_code + entities)
                if relation == asked and not follows_own:
                    continue
                banned = source if hop else (answer if is_hidden(query, relation) else -1)
                length = position - start - (position_of(codes, start, position, first_code + banned) >= 0)
                if not shortest <= length <= min(longest, budget):
                    budget -= int(length > 0 and shortest == 1)  # looking is work too, paid for once
                    continue
                budget -= length
                kind, strength = -1, strengths[prefix] / np.sqrt(length)
                for edge in range(start, position):
                    target = codes[edge] - first_code
                    if is_last_hop and pair_count >= first_wanted and not _is_wanted(marks, target, answer):
                        continue
                    if target == banned or target == here or target == before or target == earlier:  # noqa: SIM109
                        continue
                    if kind < 0:
                        kind = number_of(kind_slots, kind_keys, prefix_kind * directed + relation, kind_count)
                        if kind == kind_count:
                            _extend_kind(kinds, prefix_kind, kind, hop, relation, asked)
                            kind_count += 1
                    pair = number_of(pair_slots, reached, target, pair_count)
                    if pair == pair_count:
                        if len(marks) and pair < first_wanted:
                            marks[target] |= FOR_THIS_QUERY
                        pair_count += 1
                    path = number_of(path_slots, path_keys, kind * len(paths) + pair, path_count)
                    if path == path_count:
                        paths[path, KIND], paths[path, PAIR], paths[path, PARENT] = kind, pair, prefix
                        strengths[path] = 0.0
                        path_count += 1
                    strengths[path] += strength
        own_budget, other_budget = (budget, other_budget) if follows_own else (own_budget, budget)
    return path_count, kind_count, pair_count


@loop_helper
def _is_wanted(marks: np.ndarray, entity: int, answer: int) -> bool:
    return len(marks) == 0 or marks[entity] != 0 or entity == answer


@loop_helper
def _extend_kind(kinds: np.ndarray, shorter: int, kind: int, hop: int, relation: int, asked: int) -> None:
    for column in range(PATTERN, FIRST_HOP + MAX_HOPS):
        kinds[kind, column] = kinds[shorter, column]
    undoes_last_hop = hop > 0 and relation == kinds[shorter, FIRST_HOP + hop - 1] ^ 1
    pattern = 1 + int(relation == asked) + 2 * int(relation == asked ^ 1) + 3 * int(undoes_last_hop)
    kinds[kind, PATTERN] += pattern * HOP_PATTERNS**hop
    kinds[kind, FIRST_HOP + hop] = relation


@loop_helper
def _sort_strongest_first(strengths: np.ndarray, start: int, stop: int, scratch: np.ndarray) -> None:
    """Writes those paths to the first row of `scratch`. Of equal ones the earlier goes first.

    Paths along one run are equally strong and lie side by side, so we merge-sort such stretches, not paths.
    """
    order, stretches, merged, count = scratch[0], scratch[1], scratch[2], 0
    for path in range(start, stop):
        stretches[count] = path
        count += int(path == start or strengths[path] != strengths[path - 1])
    width = 1
    while width < count:
        for first in range(0, count, 2 * width):
            middle, last = min(first + width, count), min(first + 2 * width, count)
            left, right = first, middle
            for place in range(first, last):
                takes_right = left == middle or (
                    right < last and strengths[stretches[right]] > strengths[stretches[left]]
                )
                merged[place] = stretches[right if takes_right else left]
                left, right = left + int(not takes_right), right + int(takes_right)
        stretches, merged, width = merged, stretches, 2 * width
    place = 0
    for first in stretches[:count]:
        path = first
        while path < stop and strengths[path] == strengths[first]:
            order[place], place, path = path, place + 1, path + 1


@loop_helper
def _keep_wanted(
    row: int,
    query: np.ndarray,
    marks: np.ndarray,
    walk: tuple,
    counts: tuple,
    scratch: np.ndarray,
    kept: tuple,
    totals: tuple,
) -> tuple[int, int, int]:
    """Appends what is wanted of one query's walk to the `kept` arrays, and returns their new lengths."""
    (paths, strengths, kinds, reached), (path_count, kind_count, pair_count) = walk, counts
    (kept_paths, kept_strengths, kept_kinds, kept_pairs), (path_total, kind_total, pair_total) = kept, totals
    new_paths, new_kinds, new_pairs = scratch[0], scratch[1], scratch[2]
    for pair in range(pair_count):
        entity, new_pairs[pair] = reached[pair], -1
        if pair == 0 or _is_wanted(marks, entity, query[ANSWER]):
            kept_pairs[pair_total, QUERY], kept_pairs[pair_total, ENTITY] = row, entity
            new_pairs[pair], pair_total = pair_total, pair_total + 1
            if len(marks):
                marks[entity] &= FOR_ALL_QUERIES
    for kind in range(kind_count):
        new_kinds[kind] = -1
    for path in range(path_count):
        kind, pair, parent = paths[path, KIND], new_pairs[paths[path, PAIR]], paths[path, PARENT]
        new_paths[path] = -1
        if pair < 0:
            continue
        if new_kinds[kind] < 0:
            kept_kinds[kind_total, QUERY] = row
            for column in range(PATTERN, FIRST_HOP + MAX_HOPS):
                kept_kinds[kind_total, column] = kinds[kind, column]
            new_kinds[kind], kind_total = kind_total, kind_total + 1
        kept_paths[path_total, KIND], kept_paths[path_total, PAIR] = new_kinds[kind], pair
        kept_paths[path_total, PARENT] = new_paths[parent] if parent >= 0 else -1
        is_known_answer = parent == 0 and kinds[kind, FIRST_HOP] == query[ASKED]
        kept_strengths[path_total] = 0.0 if is_known_answer else strengths[path]
        new_paths[path], path_total = path_total, path_total + 1
    return path_total, kind_total, pair_total
