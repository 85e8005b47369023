"""All that is counted from a graph's training edges and text, once, for the term in `count_term.py`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from itertools import batched
from typing import Any, get_type_hints

import numpy as np
from torch import Tensor

from .clues import RULE_BITS, ClueFinder, Kinds
from .count_gains import GainIndex
from .count_relations import RelationSample, question_keys
from .count_vectors import TextVectors
from .count_words import WordIndex
from .edges import EdgeIndex, Queries, find_sorted, mix_bits, places_in_runs
from .kernels import Kernels
from .model_graph import ModelGraph
from .neighborhood import Lookout
from .rules import RuleCounter, Rules, tally
from .vocabulary import Vocabulary, is_nameless

COUNTS_VERSION = 2  # changes with the meaning of any array here
# The questions that rules are tried on: in all, of one relation, and times the graph's entities.
QUESTIONS, QUESTIONS_PER_RELATION, QUESTION_PAIRS = (2_048, 16_384), 1_536, 1e9
# A batch holds a few [queries, entities] arrays.
CELLS_PER_BATCH, QUERIES_PER_BATCH = 1 << 22, (4, 128)
CELLS_AT_ONCE = 1 << 26  # on all threads together: some 2 GB
BATCHES_PER_MERGE = 16
# Past these, words are not indexed, nor the differences between linked names: they would take gigabytes.
MOST_ENTITIES_WITH_WORDS, MOST_EDGES_WITH_EDITS = 500_000, 1 << 23


@dataclass(frozen=True)
class Tables:
    """The part of the counts that is saved.

    Attributes:
        tried: ascending, source x directed relations + relation of each question in the rules' tallies.
        edits: ascending, for each edge the `edit_keys` of its two names.
    """

    vectors: TextVectors
    words: WordIndex
    rules: Rules
    tried: np.ndarray
    relations: RelationSample
    edits: np.ndarray


class Counts:
    """`keep_rate` is the graph's `pair_keep_rate`."""

    def __init__(self, edges: EdgeIndex, gains: GainIndex, keep_rate: float, tables: Tables) -> None:
        self.edges, self.keep_rate, self.tables = edges, keep_rate, tables
        self.finder = ClueFinder(edges, tables.vectors, tables.words, gains)

    @classmethod
    def of(
        cls,
        graph: ModelGraph,
        table: Tensor,
        config: Any,
        kernels: Kernels,
        rules_from: "Counts | None" = None,
    ) -> "Counts":
        """`table` has the encoder's vector for each entity. `rules_from` is of the graph before it grew."""
        texts = index_texts(graph.entities, range(len(graph.entities)), table, config.entity_text)
        return cls.from_texts(graph.edges, graph.runs, graph.pair_keep_rate, *texts, kernels, rules_from)

    @classmethod
    def from_texts(
        cls,
        edges: EdgeIndex,
        runs: EdgeIndex,
        keep_rate: float,
        vectors: TextVectors,
        words: WordIndex,
        kernels: Kernels,
        rules_from: "Counts | None" = None,
    ) -> "Counts":
        finder, questions = ClueFinder(edges, vectors, words, GainIndex(runs)), _questions(runs)
        links, sums = edges[: 0 if len(edges) > MOST_EDGES_WITH_EDITS else None], words.name_sums
        if rules_from:
            sources, relations = np.divmod(rules_from.tables.tried, 2 * rules_from.edges.num_relations)
            rules, tried = rules_from.tables.rules, Queries(sources, relations, sources)
        else:
            rules, tried = _count_rules(finder, questions, kernels), questions
        tables = Tables(
            vectors,
            words,
            rules,
            np.sort(question_keys(edges, tried)),
            RelationSample.of(edges, questions, vectors),
            np.sort(edit_keys(links.relations, sums[links.sources], sums[links.answers])),
        )
        return cls(edges, finder.gains, keep_rate, tables)

    @classmethod
    def from_arrays(cls, graph: ModelGraph, arrays: Mapping[str, np.ndarray]) -> "Counts":
        tables = _assembled(Tables, arrays, "counts")
        return cls(graph.edges, GainIndex(graph.runs), graph.pair_keep_rate, tables)

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(_named_arrays(self.tables, "counts"))

    def were_tried(self, queries: Queries) -> np.ndarray:
        return find_sorted(self.tables.tried, question_keys(self.edges, queries)) >= 0


def index_texts(
    entities: Vocabulary, rows: Sequence[int], table: Tensor, form: str | None
) -> tuple[TextVectors, WordIndex]:
    """Of some entities, whose vectors are the `table`. With no `form` of text, it is as if they had none."""
    has_text = np.zeros(len(rows), dtype=bool)
    if form:
        has_text[:] = [not is_nameless(entities.ids[row], entities.text(row, form)) for row in rows]

    def fields_of(row: int, is_read: bool) -> tuple[str, str]:
        if not form or not is_read or len(rows) > MOST_ENTITIES_WITH_WORDS:
            return "", ""
        if form == "full":
            return entities.names[row], entities.descriptions[row]
        return entities.text(row, form), ""

    return TextVectors.of(table, has_text), WordIndex.of(map(fields_of, rows, has_text), len(rows))


def edit_keys(relations: np.ndarray, source_sums: np.ndarray, answer_sums: np.ndarray) -> np.ndarray:
    """Equal for two links of one relation whose names differ by the same words."""
    return source_sums - answer_sums + mix_bits(relations + 1).view(np.int64)


def _batch_size(entities: int) -> int:
    return int(np.clip(CELLS_PER_BATCH // entities, *QUERIES_PER_BATCH))


def batches(count: int, entities: int) -> list[slice]:
    size = _batch_size(entities)
    return [slice(start, start + size) for start in range(0, count, size)]


def batches_at_once(entities: int) -> int:
    return CELLS_AT_ONCE // (_batch_size(entities) * entities)


def answer_marks(edges: EdgeIndex, queries: Queries) -> np.ndarray:
    """[queries, entities]: whether a training edge answers the query with that entity."""
    marks, found = np.zeros((len(queries), edges.num_entities), dtype=bool), edges.answers(queries)
    marks[found.rows, found.targets] = True
    return marks


def _questions(runs: EdgeIndex) -> Queries:
    """By ascending relation. A rare one gets all its questions tried, and the common ones share the rest.

    Each has its number of answers less 1 as its answer. Of a relation's, those with many are likelier drawn.
    """
    sizes = sum(np.bincount(block.relations, minlength=2 * runs.num_relations) for block in runs.blocks())
    total = np.clip(QUESTION_PAIRS / runs.num_entities, *QUESTIONS)
    caps = range(1, QUESTIONS_PER_RELATION + 1)
    cap = max([1, *(cap for cap in caps if np.minimum(sizes, cap).sum() <= total)])

    def best(places: np.ndarray) -> np.ndarray:
        found = runs[places]
        luck = (mix_bits(question_keys(runs, found) + 1) >> np.uint64(11)) / np.sqrt(found.answers + 1)
        order = np.lexsort((luck, found.relations))
        return places[order[places_in_runs(np.bincount(found.relations)) < cap]]

    blocks = np.array_split(np.arange(len(runs)), 1 + len(runs) // CELLS_PER_BATCH)
    return runs[best(np.concatenate([best(block) for block in blocks]))]


def _count_rules(finder: ClueFinder, questions: Queries, kernels: Kernels) -> Rules:
    counter, edges = RuleCounter(), finder.edges
    questions = Queries(questions.sources, questions.relations, np.full(len(questions), -1))

    def tried(batch: slice) -> tuple[Kinds, np.ndarray]:
        lookout = Lookout(edges, asked := questions[batch], kernels)
        clues = finder.find(lookout, lookout.hidden(), finder.sources(asked.sources))
        return clues.kinds, tally(clues, answer_marks(edges, asked))

    for group in batched(batches(len(questions), edges.num_entities), BATCHES_PER_MERGE):
        for kinds, tallies in kernels.each(tried, group, batches_at_once(edges.num_entities)):
            counter.add(kinds, tallies)
        counter.close_below(int(questions.relations[group[-1]][-1]) << RULE_BITS)
    return counter.rules()


def _parts(kind: type) -> dict[str, type]:
    names = [entry.name for entry in fields(kind)] if is_dataclass(kind) else kind._fields  # type: ignore[attr-defined]
    return {name: get_type_hints(kind)[name] for name in names}


def _named_arrays(value: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, np.ndarray):
        yield name, np.ascontiguousarray(value)
    else:
        for part in _parts(type(value)):
            yield from _named_arrays(getattr(value, part), f"{name}.{part}")


def _assembled(kind: type, arrays: Mapping[str, np.ndarray], name: str) -> Any:
    if kind is np.ndarray:
        return arrays[name]
    return kind(*(_assembled(of_part, arrays, f"{name}.{part}") for part, of_part in _parts(kind).items()))
