"""Answering a user's questions: missing ends, missing relations, and how likely given triples are."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedModel

from .edges import Queries
from .errors import IHTError
from .kernels import PLAIN, Kernels
from .path_evidence import labelled
from .questions import (
    TRIPLE_KEYS,
    Options,
    Question,
    Reader,
    Shortlists,
    question_rows,
    require_count,
    triple_rows,
)
from .scoring import Scoring

Rows = list[dict[str, Any]]
Progress = Callable[[int], Any]
BATCH_SIZE = 256
# For fewer queries, loading the compiled loops takes longer than running them as Python.
LEAST_QUERIES_TO_COMPILE = 32


class AnswersQuestions(PreTrainedModel):
    """The part of a `LinkPredictor` that users ask by id, name or text."""

    fast_kernels = exact_kernels = PLAIN  # the installed package puts its own here
    _queries_asked = 0

    def predict(
        self,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        top_k: int = 10,
        include_known: bool = False,
        paths: int = 0,
        *,
        head_text: str | None = None,
        tail_text: str | None = None,
        candidates: Iterable[str] | None = None,
        candidate_type: str | None = None,
    ) -> Rows:
        """Ranks whichever of head, relation and tail is left out. The others are given by id or name.

        `head_text` or `tail_text`, as "name, description", stands for an entity that the graph lacks.
        `candidates` and `candidate_type` rank only those, and only entities of that type.
        Returns rows of `id`, `name`, `score` and `known`, best first. A link is known if any split has it.
        With `paths`, a row also has up to that many `paths` that raised its score, each with its `weight`.
        """
        row = {
            "head": head,
            "relation": relation,
            "tail": tail,
            "head_text": head_text,
            "tail_text": tail_text,
        }
        options = Options(top_k, include_known, paths, candidates, candidate_type)  # type: ignore[arg-type]
        (answer,) = self._answer([row], options, batch_size=1)
        if isinstance(answer, IHTError):
            raise answer
        return answer

    def predict_many(
        self,
        queries: Any,
        top_k: int = 10,
        include_known: bool = False,
        paths: int = 0,
        *,
        candidates: Iterable[str] | None = None,
        candidate_type: str | None = None,
        batch_size: int = BATCH_SIZE,
        on_progress: Progress | None = None,
    ) -> list[Rows]:
        """`predict`'s rows for each query. Takes mappings of its arguments, a DataFrame or a Dataset.

        A query that cannot be answered gets one row, which has the `error` and otherwise only None.
        """
        options = Options(top_k, include_known, paths, candidates, candidate_type)  # type: ignore[arg-type]
        nothing = dict.fromkeys(("id", "name", "score", "known"))
        return [
            [nothing | {"error": str(answer)}] if isinstance(answer, IHTError) else answer
            for answer in self._answer(question_rows(queries), options, batch_size, on_progress)
        ]

    def score_triples(
        self,
        triples: Any = None,
        *,
        relation: str | None = None,
        batch_size: int = BATCH_SIZE,
        on_progress: Progress | None = None,
    ) -> Rows:
        """How likely each (head, relation, tail) is. Without `triples`, the graph's own, least likely first.

        Takes ids or names, as sequences, mappings, a DataFrame or a Dataset. A triple that the graph has is
        hidden while it is scored. Returns a row each: ids, names, `known`, and three scores. `tail_score` and
        `head_score` are those of `predict`, and `score` compares across questions. A row that cannot be
        scored has an `error`. `relation` narrows the graph's own triples to those of one relation.
        """
        require_count("batch_size", batch_size, 1)
        if (informed := self.informed()) is not self:
            return informed.score_triples(
                triples, relation=relation, batch_size=batch_size, on_progress=on_progress
            )
        if triples is None:
            edges = self.graph.known[:]
            is_wanted = edges.relations % 2 == 0
            if relation is not None:
                is_wanted = edges.relations == 2 * self.graph.relations.find(relation)
            found = self.score_numbered(edges[is_wanted].triples(), batch_size, on_progress)
            return sorted(found, key=lambda row: row["score"])
        if relation is not None:
            raise IHTError(
                "`relation` chooses among the graph's own triples, so give it or triples, not both."
            )
        rows = triple_rows(triples)
        reader, results, numbered = Reader(self.graph, rows, self.reads_text), {}, {}
        for place, row in enumerate(rows):
            try:
                numbered[place] = reader.triple(row)
            except IHTError as error:
                results[place] = _unscored(row, error)
        found = self.score_numbered(
            np.array([*numbered.values()], np.int64).reshape(-1, 3), batch_size, on_progress
        )
        results |= dict(zip(numbered, found, strict=True))
        return [results[place] for place in range(len(rows))]

    def informed(self) -> "AnswersQuestions":
        """The model that answers a user. A split that they never asked for must not hide their own edges."""
        return self

    def _answer(
        self,
        rows: list[Mapping[str, Any]],
        options: Options,
        batch_size: int,
        on_progress: Progress | None = None,
    ) -> list[Rows | IHTError]:
        require_count("batch_size", batch_size, 1)
        if (informed := self.informed()) is not self:
            return informed._answer(rows, options, batch_size, on_progress)
        reader = Reader(self.graph, rows, self.reads_text)
        answers: dict[int, Rows | IHTError] = {}
        groups: dict[tuple[Options, bool, bool], dict[int, Question]] = {}
        for place, row in enumerate(rows):
            try:
                question = reader.question(row, options)
                if question.text is not None:
                    self.require_readable([question.text])
            except IHTError as error:
                answers[place] = error
                continue
            kind = question.options, question.relation < 0, question.text is None
            groups.setdefault(kind, {})[place] = question
        shortlists = {
            of_relations: Shortlists(
                vocabulary, (chosen for chosen, kind, _ in groups if kind == of_relations)
            )
            for of_relations, vocabulary in ((False, self.graph.entities), (True, self.graph.relations))
        }
        table, failures = self.entity_table() if groups else None, []
        with self.inference():
            for (chosen, of_relations, _), questions in groups.items():
                try:
                    allowed = shortlists[of_relations].allowed_by(chosen)
                except IHTError as error:
                    answers |= dict.fromkeys(questions, error)
                    failures += [error] if chosen == options else []
                    continue
                rank = self._rank_relations if of_relations else self._rank_entities
                kernels = self._kernels_for(
                    len(rows) * (2 * len(self.graph.relations) if of_relations else 1)
                )
                for places in _batches(list(questions), batch_size, on_progress):
                    found = rank([questions[place] for place in places], allowed, table, kernels)
                    answers.update(zip(places, found, strict=True))
        if failures and len(failures) == len(groups):  # the call's own candidates suit no question
            raise failures[0]
        return [answers[place] for place in range(len(rows))]

    def _rank_entities(
        self, questions: list[Question], allowed: np.ndarray | None, table: Any, kernels: Kernels
    ) -> list[Rows]:
        options, entities = questions[0].options, self.graph.entities
        queries = Queries(*np.array([(question.source, question.relation, -1) for question in questions]).T)
        texts = [question.text for question in questions if question.text is not None] or None
        known = () if options.include_known else (self.graph.edges, self.graph.held_out)
        rows, best, scores = Scoring.of(self, table, queries, kernels, texts).best(
            options.top_k, allowed, known
        )
        is_known = self._is_known(Queries(queries.sources[rows], queries.relations[rows], best))
        labels = {row: (entities.ids[row], entities.names[row]) for row in set(best.tolist())}
        answers: list[Rows] = [[] for _ in questions]
        for row, entity, score, flag in zip(
            *(a.tolist() for a in (rows, best, scores, is_known)), strict=True
        ):
            answers[row].append(
                {"id": labels[entity][0], "name": labels[entity][1], "score": score, "known": flag}
            )
        for row, found in enumerate(answers if options.paths else ()):
            query, text = queries[row : row + 1], questions[row].text
            reasons = self.explain(query, table, best[rows == row], options.paths, kernels, text)
            for answer, paths in zip(found, reasons, strict=True):
                answer["paths"] = paths
        return answers

    def _rank_relations(
        self, questions: list[Question], allowed: np.ndarray | None, table: Any, kernels: Kernels
    ) -> list[Rows]:
        options, relations, answers = questions[0].options, self.graph.relations, []
        allowed = np.arange(len(relations)) if allowed is None else allowed
        triples = np.array([(q.source, r, q.tail) for q in questions for r in allowed], np.int64).reshape(
            -1, 3
        )
        queries = Queries.from_triples(triples)[: len(triples)]
        scores, is_known = (
            self._triple_scores(triples, table, kernels, BATCH_SIZE)[0],
            self._is_known(queries),
        )
        # Those scores say how well the two ends suit a relation, and not how often it occurs at all.
        counts = 1 + self.graph.edges.relation_counts
        scores = scores + np.log(counts / counts.sum())[triples[:, 1]]
        for places in np.arange(len(triples)).reshape(len(questions), -1):
            places = places if options.include_known else places[~is_known[places]]
            found = []
            for place in places[np.argsort(-scores[places], kind="stable")[: options.top_k]]:
                row = {"id": relations.ids[triples[place, 1]], "name": relations.names[triples[place, 1]]}
                row |= {"score": float(scores[place]), "known": bool(is_known[place])}
                if options.paths:
                    query = queries[place : place + 1]
                    (row["paths"],) = self.explain(query, table, query.answers, options.paths, kernels)
                found.append(row)
            answers.append(found)
        return answers

    def score_numbered(
        self, triples: np.ndarray, batch_size: int = BATCH_SIZE, on_progress: Progress | None = None
    ) -> Rows:
        """`score_triples` for [n, 3] row numbers."""
        kernels = self._kernels_for(2 * len(triples))
        with self.inference():
            scores = self._triple_scores(triples, self.entity_table(), kernels, batch_size, on_progress)
        is_known = self._is_known(Queries.from_triples(triples)[: len(triples)]).tolist()
        return [
            labels | {"score": score, "tail_score": tail, "head_score": head, "known": known}
            for labels, (score, tail, head), known in zip(
                labelled(self.graph, triples), scores.T.tolist(), is_known, strict=True
            )
        ]

    def _triple_scores(
        self,
        triples: np.ndarray,
        table: Any,
        kernels: Kernels,
        batch_size: int,
        on_progress: Progress | None = None,
    ) -> np.ndarray:
        """[3, triples]: the score that compares across questions, the tail's score, and the head's.

        A question's scores only order its own candidates: each question has another level and scale. So we
        take the answer's log-odds against the candidates that are not known to be true, from both ends.
        """
        parts, known = [torch.empty(3, 0)], (self.graph.edges, self.graph.held_out)
        for batch in _batches(triples, max(1, batch_size // 2), on_progress):
            scoring = Scoring.of(self, table, Queries.from_triples(batch), kernels)
            scores = scoring.answer_scores()
            log_shares = scores - torch.logaddexp(scores, scoring.log_rivalry(known))
            parts.append(torch.cat([log_shares.view(2, -1).mean(0, keepdim=True), scores.view(2, -1)]).cpu())
        return torch.cat(parts, dim=1).numpy()

    def _is_known(self, links: Queries) -> np.ndarray:
        return (self.graph.edges.positions(links) >= 0) | (self.graph.held_out.positions(links) >= 0)

    def _kernels_for(self, queries: int) -> Kernels:
        """Questions that come one by one get compiled loops in time, but only those that move no score."""
        self._queries_asked += queries
        if queries >= LEAST_QUERIES_TO_COMPILE:
            return self.fast_kernels
        return self.exact_kernels if self._queries_asked >= LEAST_QUERIES_TO_COMPILE else PLAIN


def _batches(items: Sequence | np.ndarray, size: int, on_progress: Progress | None) -> Iterator[Any]:
    for start in range(0, len(items), size):
        yield items[start : start + size]
        if on_progress:
            on_progress(min(size, len(items) - start))


def _unscored(row: Mapping[str, Any], error: IHTError) -> dict[str, Any]:
    blank = (*(f"{key}_name" for key in TRIPLE_KEYS), "score", "tail_score", "head_score", "known")
    return {key: row.get(key) for key in TRIPLE_KEYS} | dict.fromkeys(blank) | {"error": str(error)}
