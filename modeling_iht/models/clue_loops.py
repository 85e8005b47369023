"""The loops that find clues by text and by shared facts. Like those of `runs.py`, numba can compile them.

A *stone* is an entity that a source's text leads to. It is a clue itself, and so is each of its neighbours.
A *fact* is a relation together with its target, such as (born in, Oslo).

No loop reads an edge that leads to the source. So the triple being predicted leaves no trace in them.
"""

import numpy as np

from .count_words import FORMS, NAME, Postings, Words, earliness
from .kernels import loop_helper
from .runs import ASKED, SOURCE, position_of, run_end, run_of
from .walks import number_of

# How a clue came about. All but the last two are kinds of stone.
(
    LIKE_TEXT,
    LIKE_TEXT_WITH_ANSWERS,
    LIKE_NAME,
    NAMED_IN_OUR_NAME,
    NAMED_IN_OUR_DESCRIPTION,
    NAMES_US_IN_NAME,
    NAMES_US_IN_DESCRIPTION,
    FACT_OF_SOURCE,
    FACT_OF_ANSWERS,
) = range(ORIGINS := 9)
STONE_KINDS, STONES, FOLLOWED_STONES, GRADES = FACT_OF_SOURCE, 24, 8, 4
# The columns of `clues`. HOP is the relation taken, or -1. VIA is the stone, or the fact's target.
ROW, ORIGIN, GRADE, HOP, VIA, END = range(CLUE_COLUMNS := 6)

LONGEST_POSTING, LEAST_COVER, WHOLE_COVER = 1024, 0.3, 0.95
LONGEST_HOP, EDGES_PER_STONE, ANSWERS_PER_PEER = 12, 24, 12
PEERS_PER_FACT, VOTES_PER_FACT, FACTS_PER_ANSWER, FOLLOWED_FACTS, HOLDERS_PER_FACT = 48, 12, 48, 24, 48
LONGEST_FACT = 512


@loop_helper
def _offer(best: np.ndarray, values: np.ndarray, item: int, value: float) -> None:
    """Keeps the items of the highest `values`, best first. Of equal ones the earlier stays ahead."""
    place = len(best) - 1
    if value <= values[place]:
        return
    while place > 0 and values[place - 1] < value:
        best[place], values[place] = best[place - 1], values[place - 1]
        place -= 1
    best[place], values[place] = item, value


@loop_helper
def _run_without(graph: tuple, entity: int, relation: int, source: int) -> tuple[int, int, int]:
    """A run, less its edge to the source: its first position, its length, and the position to step over."""
    codes, starts, directed = graph
    start, stop = run_of(codes, starts, directed, entity, relation)
    code = (entity * directed + relation) * (len(starts) - 1) + source
    skipped = position_of(codes, start, stop, code) if source >= 0 else -1
    return (start, stop - start - 1, skipped) if skipped >= 0 else (start, stop - start, stop)


@loop_helper
def _target(graph: tuple, run: tuple, index: int, most: int) -> int:
    """The target of one of at most `most` edges that are evenly spread over a `_run_without`."""
    start, length, skipped = run
    position = start + (index if length <= most else index * length // most)
    return graph[0][position + int(position >= skipped)] % (len(graph[1]) - 1)


def find_stones(
    graph: tuple,
    queries: np.ndarray,
    likeness: np.ndarray,
    has_answers: np.ndarray,
    ours: Words,
    postings: Postings,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each is [queries, STONE_KINDS, STONES]: the entity or -1, its value, and its share of shared words.

    `likeness` and `has_answers` are [queries, entities]: cosines, and who has the asked relation.
    """
    shape, entities = (len(queries), STONE_KINDS, STONES), likeness.shape[1]
    stones, values, covers = np.full(shape, -1, np.int64), np.zeros(shape), np.zeros(shape)
    shared, early = np.zeros((entities, STONE_KINDS)), np.zeros((entities, 2))
    touched, touched_by = np.empty(entities, np.int64), np.full(entities, -1, np.int64)
    for row in range(len(queries)):
        source, asked, cosines = queries[row, SOURCE], queries[row, ASKED], likeness[row]
        best, worth, count = stones[row], values[row], 0
        for entity in range(entities):
            cosine = float(cosines[entity])
            if cosine <= worth[LIKE_TEXT_WITH_ANSWERS, -1] or entity == source:
                continue
            _offer(best[LIKE_TEXT], worth[LIKE_TEXT], entity, cosine)
            if has_answers[row, entity] and _run_without(graph, entity, asked, source)[1] > 0:
                _offer(best[LIKE_TEXT_WITH_ANSWERS], worth[LIKE_TEXT_WITH_ANSWERS], entity, cosine)
        for word in range(ours.starts[2 * row], ours.starts[2 * row + 2]):
            term, is_of_name = int(ours.terms[word]), word < ours.starts[2 * row + 1]
            for field in range(0 if term < 0 else 2 if is_of_name else 1):
                start, stop = postings.starts[2 * term + field], postings.starts[2 * term + field + 1]
                for place in range(start, stop if stop - start <= LONGEST_POSTING else start):
                    entity = int(postings.entities[place])
                    if touched_by[entity] != row:
                        touched[count], touched_by[entity], count = entity, row, count + 1
                    our_share, their_share = ours.shares[word] / FORMS, postings.shares[place] / FORMS
                    if not is_of_name:
                        shared[entity, NAMED_IN_OUR_DESCRIPTION] += their_share
                        early[entity, 0] += float(their_share) * earliness(ours.places[word])
                    elif field == NAME:
                        shared[entity, NAMED_IN_OUR_NAME] += their_share
                        shared[entity, NAMES_US_IN_NAME] += our_share
                    else:
                        shared[entity, NAMES_US_IN_DESCRIPTION] += our_share
                        early[entity, 1] += float(our_share) * earliness(postings.places[place])
        for entity in touched[:count]:
            sums = shared[entity]
            sums[LIKE_NAME] = np.sqrt(sums[NAMED_IN_OUR_NAME] * sums[NAMES_US_IN_NAME])
            for kind in range(LIKE_NAME, STONE_KINDS):
                if sums[kind] >= LEAST_COVER and entity != source:
                    value = sums[kind] + 0.7 * float(cosines[entity])
                    if kind in (NAMED_IN_OUR_DESCRIPTION, NAMES_US_IN_DESCRIPTION):
                        value += 0.3 * early[entity, int(kind == NAMES_US_IN_DESCRIPTION)]
                    _offer(best[kind], worth[kind], entity, value)
        for kind in range(LIKE_NAME, STONE_KINDS):
            for place in range(STONES):
                covers[row, kind, place] = shared[best[kind, place], kind]
        for entity in touched[:count]:
            early[entity, 0] = early[entity, 1] = 0.0
            for kind in range(STONE_KINDS):
                shared[entity, kind] = 0.0
    return stones, values, covers


@loop_helper
def _add_clue(found: tuple, count: int, clue: tuple, strength: float) -> int:
    for column in range(CLUE_COLUMNS):
        found[0][count, column] = clue[column]
    found[1][count] = strength
    return count + 1


def stone_clues(
    graph: tuple, queries: np.ndarray, stones: np.ndarray, grades: np.ndarray, strengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The clues and their strengths. A stone that has answers leads to those, and any other to all around."""
    codes, starts, directed = graph
    most = STONES * ANSWERS_PER_PEER + STONE_KINDS * (STONES + FOLLOWED_STONES * EDGES_PER_STONE)
    found = np.empty((len(queries) * most, CLUE_COLUMNS), np.int32), np.empty(len(queries) * most, np.float32)
    entities, count = len(starts) - 1, 0
    for row in range(len(queries)):
        source, asked = queries[row, SOURCE], queries[row, ASKED]
        for kind in range(STONE_KINDS):
            for place in range(STONES):
                stone, grade = stones[row, kind, place], grades[row, kind, place]
                strength = strengths[row, kind, place]
                if stone < 0:
                    break
                if kind == LIKE_TEXT_WITH_ANSWERS:
                    run = _run_without(graph, stone, asked, source)
                    for index in range(min(run[1], ANSWERS_PER_PEER)):
                        clue = row, kind, grade, asked, stone, _target(graph, run, index, ANSWERS_PER_PEER)
                        count = _add_clue(found, count, clue, strength / np.sqrt(run[1]))
                    continue
                count = _add_clue(found, count, (row, kind, grade, -1, stone, stone), strength)
                position, stop = starts[stone], starts[stone + 1]
                budget = EDGES_PER_STONE if place < FOLLOWED_STONES else 0
                while position < stop and budget > 0:
                    key = codes[position] // entities
                    position = run_end(codes, position, stop, (key + 1) * entities)
                    relation = key - stone * directed
                    run = _run_without(graph, stone, relation, source)
                    if run[1] > min(LONGEST_HOP, budget):
                        budget -= 1
                        continue
                    budget -= run[1]
                    for index in range(run[1]):
                        clue = row, kind, grade, relation, stone, _target(graph, run, index, run[1])
                        count = _add_clue(found, count, clue, strength / np.sqrt(run[1]))
    return found[0][:count], found[1][:count]


@loop_helper
def _grade(share: float) -> int:
    return int(share < 0.5) + int(share < 0.2) + int(share < 0.07)


def fact_clues(
    graph: tuple, queries: np.ndarray, fact_relations: np.ndarray, fact_targets: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The clues from some of each source's facts, and from the facts of some of its `known` answers.

    For the first, a clue is a common answer of the others who have that fact. For the second, it is another
    who has a fact that is common among the answers. Its strength says how common.
    """
    most = fact_targets.shape[1] * VOTES_PER_FACT + FOLLOWED_FACTS * HOLDERS_PER_FACT
    found = np.empty((len(queries) * most, CLUE_COLUMNS), np.int32), np.empty(len(queries) * most, np.float32)
    size = max(PEERS_PER_FACT * ANSWERS_PER_PEER, known.shape[1] * FACTS_PER_ANSWER)
    votes, voted = np.zeros(len(graph[1]) - 1, np.int32), np.empty(size, np.int64)
    slots, holders = np.empty(2 ** int(np.log2(size) + 2), np.int32), np.empty(size, np.int64)
    best, shares, count = np.empty(FOLLOWED_FACTS, np.int64), np.empty(FOLLOWED_FACTS), 0
    for row in range(len(queries)):
        for place in range(fact_targets.shape[1]):
            if fact_targets[row, place] >= 0 and fact_targets[row, place] != queries[row, SOURCE]:
                fact, top = (fact_relations[row, place], fact_targets[row, place]), VOTES_PER_FACT
                scratch = votes, voted, best[:top], shares[:top]
                count = _peers_vote(graph, row, queries[row], fact, scratch, found, count)
        scratch_of_answers = slots, voted, holders, best, shares
        count = _answers_vote(graph, row, queries[row], known[row], scratch_of_answers, found, count)
    return found[0][:count], found[1][:count]


@loop_helper
def _peers_vote(
    graph: tuple, row: int, query: np.ndarray, fact: tuple, scratch: tuple, found: tuple, count: int
) -> int:
    (relation, target), (votes, voted, best, shares) = fact, scratch
    peers, voters, distinct = _run_without(graph, target, relation ^ 1, query[SOURCE]), 0, 0
    for index in range(min(peers[1], PEERS_PER_FACT)):
        run = _run_without(graph, _target(graph, peers, index, PEERS_PER_FACT), query[ASKED], query[SOURCE])
        voters += int(run[1] > 0)
        for place in range(min(run[1], ANSWERS_PER_PEER)):
            answer = _target(graph, run, place, ANSWERS_PER_PEER)
            if votes[answer] == 0:
                voted[distinct], distinct = answer, distinct + 1
            votes[answer] += 1
    shares[:] = 0.0
    for answer in voted[:distinct]:
        if answer != target:  # or an edge would vote for its own twin
            _offer(best, shares, answer, int(votes[answer]) / (voters + 2))
        votes[answer] = 0
    for place in range(len(best)):
        if shares[place] > 0:
            clue = row, FACT_OF_SOURCE, _grade(shares[place]), relation, target, best[place]
            count = _add_clue(found, count, clue, shares[place])
    return count


@loop_helper
def _answers_vote(
    graph: tuple, row: int, query: np.ndarray, known: np.ndarray, scratch: tuple, found: tuple, count: int
) -> int:
    (codes, starts, directed), (slots, facts, holders, best, shares) = graph, scratch
    entities, source, distinct = len(starts) - 1, query[SOURCE], 0
    if known[0] < 0:
        return count
    slots[:] = -1
    for answer in known:
        if answer < 0 or answer == source:
            continue
        for position in range(starts[answer], min(starts[answer + 1], starts[answer] + FACTS_PER_ANSWER)):
            fact = codes[position] - answer * directed * entities
            number = number_of(slots, facts, fact, distinct)
            if number == distinct:
                holders[number], distinct = 0, distinct + 1
            holders[number] += 1
    shares[:] = 0.0
    for number in range(distinct):
        relation, target = divmod(facts[number], entities)
        if target != source and holders[number] / (holders[number] + 3) > shares[-1]:
            length = _run_without(graph, target, relation ^ 1, source)[1]
            if holders[number] < length <= LONGEST_FACT:
                _offer(best, shares, number, holders[number] / (length + 2))
    for place in range(len(best)):
        if shares[place] == 0:
            break
        relation, target = divmod(facts[best[place]], entities)
        run = _run_without(graph, target, relation ^ 1, source)
        for index in range(min(run[1], HOLDERS_PER_FACT)):
            holder, others = _target(graph, run, index, HOLDERS_PER_FACT), holders[best[place]]
            for answer in known:  # an answer is no evidence for itself
                others -= int(answer == holder)
            if others > 0:
                share = others / (run[1] + 2)
                clue = row, FACT_OF_ANSWERS, _grade(share), relation, target, holder
                count = _add_clue(found, count, clue, share)
    return count


def spread_answers(graph: tuple, queries: np.ndarray, banned: np.ndarray, most: int) -> np.ndarray:
    """[queries, most]: an even spread of each one's answers other than its `banned` entity, or -1."""
    answers = np.full((len(queries), most), -1, np.int64)
    for row in range(len(queries)):
        if queries[row, SOURCE] >= 0:
            run = _run_without(graph, queries[row, SOURCE], queries[row, ASKED], banned[row])
            for index in range(min(run[1], most)):
                answers[row, index] = _target(graph, run, index, most)
    return answers


def neighbor_likeness(
    graph: tuple, queries: np.ndarray, likeness: np.ndarray, shortlists: np.ndarray
) -> np.ndarray:
    """[queries, slots, 4]: the source's mean and top cosine with a candidate's sources and neighbours."""
    codes, starts, _ = graph
    found = np.zeros((shortlists.shape[0], shortlists.shape[1], 4))
    for row in range(len(queries)):
        source, cosines = queries[row, SOURCE], likeness[row]
        for slot in range(shortlists.shape[1]):
            entity, sums = shortlists[row, slot], found[row, slot]
            if entity < 0 or entity == source:
                continue
            run = _run_without(graph, entity, queries[row, ASKED] ^ 1, source)
            for index in range(min(run[1], LONGEST_HOP)):
                cosine = cosines[_target(graph, run, index, LONGEST_HOP)]
                sums[0], sums[1] = sums[0] + cosine, max(sums[1], cosine)
            position, seen = starts[entity], 0
            while position < starts[entity + 1] and seen < LONGEST_HOP:
                neighbor, position = codes[position] % (len(starts) - 1), position + 1
                if neighbor != source:
                    sums[2], sums[3], seen = (
                        sums[2] + cosines[neighbor],
                        max(sums[3], cosines[neighbor]),
                        seen + 1,
                    )
            sums[0], sums[2] = sums[0] / max(1, min(run[1], LONGEST_HOP)), sums[2] / max(1, seen)
    return found
