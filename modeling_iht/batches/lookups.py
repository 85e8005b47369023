"""The searches that making a batch spends its time on, as compiled loops."""

from dataclasses import dataclass

import numpy as np

from ..kernels.compiled import serial
from ..models.edges import EdgeIndex, Queries
from ..models.runs import position_of, run_end, run_of
from ..models.score_term import Candidates
from ..models.walks import number_of, slot_of


@dataclass(frozen=True)
class SampledCandidates(Candidates):
    """The batch's first `shared` entities are for all queries. Then each has its [queries, slots] `own`.

    A candidate that is both is scored in its own column. An empty slot is -1.
    """

    batch_entities: np.ndarray
    shared: int
    own: np.ndarray

    @property
    def entities(self) -> np.ndarray:
        return self.batch_entities

    def positions(self, rows: np.ndarray, entities: np.ndarray) -> np.ndarray:
        rows, entities = rows.astype(np.int64, copy=False), entities.astype(np.int64, copy=False)
        columns = places_among(self.batch_entities[: self.shared], entities)
        return _positions(*map(np.ascontiguousarray, (rows, entities)), columns, self.own, self.shared)


def places_among(distinct: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Each wanted number's place among the `distinct` ones, or -1."""
    flat = (np.ascontiguousarray(array, np.int64).ravel() for array in (distinct, wanted))
    return _places_among(*flat).reshape(wanted.shape)


def answers_among(edges: EdgeIndex, queries: Queries, entities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns where one of the ascending `entities` answers a query. A hub costs no more."""
    return _answers_among(*_runs(edges, queries), entities.astype(np.int64, copy=False))


def are_answers(edges: EdgeIndex, queries: Queries, entities: np.ndarray) -> np.ndarray:
    """Whether each of the [queries, some] entities answers its query. -1 does not."""
    return _are_answers(*_runs(edges, queries), entities.astype(np.int64, copy=False))


def _runs(edges: EdgeIndex, queries: Queries) -> tuple:
    asked = np.column_stack([queries.sources, queries.relations])
    return edges.codes, edges.starts, 2 * edges.num_relations, asked


@serial
def _places_among(distinct: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    slots = np.full(2 ** int(np.log2(len(distinct) + 1) + 3), -1, np.int32)
    keys, places = np.empty(len(distinct), np.int64), np.empty(len(wanted), np.int64)
    for place, key in enumerate(distinct):
        number_of(slots, keys, key, place)
    for index, key in enumerate(wanted):
        places[index] = slots[slot_of(slots, keys, key)]
    return places


@serial
def _positions(
    rows: np.ndarray, entities: np.ndarray, columns: np.ndarray, own: np.ndarray, shared: int
) -> np.ndarray:
    positions, width = np.empty(len(rows), np.int64), shared + own.shape[1]
    for index in range(len(rows)):
        row, entity, column = rows[index], entities[index], columns[index]
        for slot in range(own.shape[1]):
            column = max(column, shared + slot if own[row, slot] == entity else -1)
        positions[index] = row * width + column if column >= 0 and entity >= 0 else -1
    return positions


@serial
def _answers_among(
    codes: np.ndarray, starts: np.ndarray, directed: int, asked: np.ndarray, entities: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Both lists ascend, so whichever is behind leaps to the other's next entry."""
    rows, columns = [], []
    for row, (source, relation) in enumerate(asked):
        position, stop = run_of(codes, starts, directed, source, relation)
        first_code, column = (source * directed + relation) * (len(starts) - 1), 0
        while position < stop and column < len(entities):
            answer = codes[position] - first_code
            if answer < entities[column]:
                position = run_end(codes, position, stop, first_code + entities[column])
            elif answer > entities[column]:
                column = run_end(entities, column, len(entities), answer)
            else:
                rows.append(row)
                columns.append(column)
                position, column = position + 1, column + 1
    return np.array(rows), np.array(columns)


@serial
def _are_answers(
    codes: np.ndarray, starts: np.ndarray, directed: int, asked: np.ndarray, entities: np.ndarray
) -> np.ndarray:
    found = np.empty(entities.shape, np.bool_)
    for row, (source, relation) in enumerate(asked):
        start, stop = run_of(codes, starts, directed, source, relation)
        first_code = (source * directed + relation) * (len(starts) - 1)
        for column, entity in enumerate(entities[row]):
            found[row, column] = position_of(codes, start, stop, first_code + entity) >= 0
    return found
