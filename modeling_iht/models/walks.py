"""The loops that pick a query's neighbours and walk its paths.

They keep to the Python that numba can compile, so `modeling_iht.kernels` runs these very functions.
`codes` and `starts` are an `EdgeIndex`'s. A *run* is all the edges that leave one entity by one relation.
"""

import numpy as np

MAX_HOPS = 4
# A hop's relation is the query's, its reverse, or another; and it may undo the hop before. 0 is no hop.
HOP_PATTERNS = 7
PATTERNS = HOP_PATTERNS**MAX_HOPS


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


def position_of(codes: np.ndarray, position: int, stop: int, code: int) -> int:
    found = run_end(codes, position, stop, code)
    return found if found < stop and codes[found] == code else -1


def number_of(table: np.ndarray, key: int, first: int, unused: int) -> int:
    """A key's number in a hash table of 2^n (key, number) rows. A new key gets `unused`.

    Rows whose number is below `first` are free.
    """
    slot = (int(key) * 2654435761 >> 15) & (len(table) - 1)
    while table[slot, 1] >= first:
        if table[slot, 0] == key:
            return table[slot, 1]
        slot = (slot + 1) & (len(table) - 1)
    table[slot, 0], table[slot, 1] = key, unused
    return unused


def is_hidden(query: np.ndarray, relation: int) -> bool:
    """Whether a query may not see an edge of this relation to its answer.

    `query` is source, directed relation, answer, and whether to hide all edges to the answer. A loop's two
    directions both leave the source.
    """
    return bool(query[3] or relation == query[1] or (query[2] == query[0] and relation == query[1] ^ 1))


def pick_neighbors(
    codes: np.ndarray, starts: np.ndarray, directed: int, queries: np.ndarray, salts: np.ndarray, count: int
) -> np.ndarray:
    """[queries, count] positions of edges, evenly spread over those that each query may see; then -1."""
    picked, entities = np.full((len(queries), count), -1), len(starts) - 1
    for row in range(len(queries)):
        source, answer = queries[row, 0], queries[row, 2]
        position, stop, hidden = starts[source], starts[source + 1], []
        while position < stop and answer >= 0:
            key = codes[position] // entities
            end, relation = run_end(codes, position, stop, (key + 1) * entities), key % directed
            if is_hidden(queries[row], relation):
                found = position_of(codes, position, end, key * entities + answer)
                if found >= 0:
                    hidden.append(found)
            position = end
        visible = stop - starts[source] - len(hidden)
        for slot in range(min(count, visible)):
            position = starts[source] + (salts[row] + slot * visible // min(count, visible)) % visible
            for skipped in hidden:
                position += position >= skipped
            picked[row, slot] = position
    return picked


def walk_paths(
    codes: np.ndarray, starts: np.ndarray, directed: int, queries: np.ndarray, sweeps: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The paths from each query's source, with the empty path first.

    None returns to the source, so only a first hop could be the triple being predicted. That is left out.
    Paths with the same relations and the same end are merged: their strengths add up, and the one that
    continues the strongest path stands for them.

    A row of `sweeps` is a hop, whether it follows the query's own relation or the others, the shortest and
    longest run that it follows, and what it adds to that side's budget of edges. What a sweep leaves of its
    budget goes to the next. Where a budget runs out, it is the weakest paths that are not continued.

    Returns:
        paths: rows of kind, pair, and the path that it continues.
        strengths: for each, the product of 1 / the square root of its runs' lengths. It is 0 for a known
            answer's own edge, which is only there to be continued.
        kinds: rows of query, pattern, and each hop's relation or -1. Paths of a kind differ only in entities.
        pairs: rows of query and entity reached, in the order of reaching them.
    """
    entities, most = len(starts) - 1, 1 + sweeps[:, 4].sum()
    paths, strengths = np.empty((len(queries) * most, 3), np.int32), np.empty(len(queries) * most)
    kinds, pairs = np.empty((len(paths), 2 + MAX_HOPS), np.int32), np.empty((len(paths), 2), np.int32)
    # Three hash tables, of kinds, pairs and paths. A slot that an earlier query filled counts as free.
    tables = np.full((3, 2 ** int(np.log2(most) + 1.5), 2), -1)
    kind_table, pair_table, path_table = tables[0], tables[1], tables[2]
    path = kind = pair = 0
    for row in range(len(queries)):
        query = queries[row]
        source, asked, answer, _ = query
        first_path, first_kind, first_pair, ends = path, kind, pair, np.full(1 + MAX_HOPS, path + 1)
        paths[path, 0], paths[path, 1], paths[path, 2], strengths[path] = kind, pair, -1, 1.0
        kinds[kind] = -1
        kinds[kind, 0], kinds[kind, 1], pairs[pair, 0], pairs[pair, 1] = row, 0, row, source
        path, kind, pair, prefixes = path + 1, kind + 1, pair + 1, np.full(1, path)
        budgets = np.zeros(2, np.int64)
        for sweep in range(len(sweeps)):
            hop, follows_own, shortest, longest, budget = sweeps[sweep]
            budget += budgets[follows_own]
            if sweep and hop != sweeps[sweep - 1, 0]:
                prefixes = ends[hop - 1] + np.argsort(-strengths[ends[hop - 1] : ends[hop]], kind="mergesort")
            for prefix in prefixes:
                if budget <= 0:
                    break
                parent, here = paths[prefix, 0], np.int64(pairs[paths[prefix, 1], 1])
                back = paths[prefix, 2] if hop else prefix
                before, earlier = (
                    pairs[paths[back, 1], 1],
                    pairs[paths[max(paths[back, 2], first_path), 1], 1],
                )
                position, stop = starts[here], starts[here + 1]
                if follows_own:
                    position = run_end(codes, position, stop, (here * directed + asked) * entities)
                    stop = run_end(codes, position, stop, (here * directed + asked + 1) * entities)
                while position < stop and budget > 0:
                    key = codes[position] // entities
                    relation, first_code = key - here * directed, key * entities
                    start, position = position, run_end(codes, position, stop, first_code + entities)
                    if relation == asked and not follows_own:
                        continue
                    banned = source if hop else (answer if is_hidden(query, relation) else -1)
                    length = position - start
                    length -= position_of(codes, start, position, first_code + banned) >= 0
                    if not shortest <= length <= min(longest, budget):
                        budget -= int(length > 0 and shortest == 1)  # looking is work too, paid for once
                        continue
                    budget -= length
                    of_run = number_of(
                        kind_table, (parent - first_kind) * directed + relation, first_kind, kind
                    )
                    if of_run == kind:
                        pattern = 1 + (relation == asked) + 2 * (relation == asked ^ 1)
                        pattern += 3 * (hop > 0 and relation == kinds[parent, 1 + hop] ^ 1)
                        for column in range(2 + MAX_HOPS):
                            kinds[kind, column] = kinds[parent, column]
                        kinds[kind, 1] += pattern * HOP_PATTERNS**hop
                        kinds[kind, 2 + hop] = relation
                        kind += 1
                    strength = strengths[prefix] / np.sqrt(length)
                    for edge in range(start, position):
                        target = codes[edge] - first_code
                        if target == banned or target == here or target == before or target == earlier:  # noqa: SIM109
                            continue
                        reached = number_of(pair_table, target, first_pair, pair)
                        if reached == pair:
                            pairs[pair, 0], pairs[pair, 1] = row, target
                            pair += 1
                        key = (of_run - first_kind) * most + reached - first_pair
                        merged = number_of(path_table, key, first_path, path)
                        if merged == path:
                            paths[path, 0], paths[path, 1], paths[path, 2] = of_run, reached, prefix
                            strengths[path] = 0.0
                            path += 1
                        strengths[merged] += strength
            ends[hop + 1], budgets[follows_own] = path, budget
        for first_hop in range(ends[0], ends[1]):
            strengths[first_hop] *= kinds[paths[first_hop, 0], 2] != asked
    return paths[:path], strengths[:path].astype(np.float32), kinds[:kind], pairs[:pair]
