"""What a curator has accepted and rejected, and what that says about the links still on offer."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from datasets_scripts import read_decisions

from ..hierarchy.structure import Structure
from ..models.errors import IHTError
from ..models.model_graph import ModelGraph
from ..models.vocabulary import Vocabulary
from .calibration import borne_out, logistic_weights
from .offers import Offers

# How strongly each kind of weight is held to zero. A hundred decisions settle the level, and a few like one
# another move links with the same parent, the same child, or the same difference between their names.
LEVEL, SLOPE, RELATION, TAIL, HEAD, EDIT, TRAIT = 0.3, 10.0, 2.0, 0.5, 1.0, 0.5, 40.0


@dataclass(frozen=True)
class Decisions:
    """`triples` are distinct, and in the direction that they would be listed in."""

    triples: np.ndarray
    is_accepted: np.ndarray
    notes: list[str]

    @classmethod
    def read(cls, source: Any, graph: ModelGraph, structure: Structure) -> "Decisions":
        """From what `read_decisions` takes, or from None."""
        rows = [row for row in (read_decisions(source) if source is not None else ()) if row["decision"]]
        entities = _rows_by_id(graph.entities, {row[end] for row in rows for end in ("head", "tail")})
        relations = _rows_by_id(graph.relations, {row["relation"] for row in rows})
        decided: dict[tuple[int, ...], bool] = {}
        strangers, notes, is_familiar = [], [], False
        for row in rows:
            link = f"({row['head']}, {row['relation']}, {row['tail']})"
            found = entities.get(row["head"]), relations.get(row["relation"]), entities.get(row["tail"])
            if not all(found):
                strangers.append(link)
                is_familiar |= bool(found[1] and (found[0] or found[2]))
                continue
            triple, is_accepted = structure.restated(np.array(found).T)[0], row["decision"] == "accept"
            if decided.setdefault(tuple(triple.tolist()), is_accepted) != is_accepted:
                raise IHTError(f"{link} is {row['decision']}ed, but its twin from the other end is not.")
        if strangers and not (decided or is_familiar):
            raise IHTError(
                f"No decision is about this graph: it lacks an id in each, as in {strangers[0]}. The columns "
                "head, relation and tail must hold ids, as the list has them."
            )
        if strangers:
            notes.append(
                f"Decisions left aside, as the graph lacks one of their ids: {len(strangers):,}, "
                f"such as {strangers[0]}."
            )
        if source is not None and not rows:
            notes.append("The decisions file has no accepted or rejected link.")
        triples = np.array([*decided], dtype=np.int64).reshape(-1, 3)
        return cls(triples, np.array([*decided.values()], dtype=bool), notes)

    @property
    def accepted(self) -> np.ndarray:
        return self.triples[self.is_accepted]

    def of(self, decided: Offers) -> "Decisions":
        """Those that the list at hand could learn from."""
        rows = _among(self.triples, decided.triples)
        return replace(self, triples=self.triples[rows], is_accepted=self.is_accepted[rows])

    def are_decided(self, triples: np.ndarray) -> np.ndarray:
        return _among(triples, self.triples)

    def applied_to(self, offers: Offers, decided: Offers) -> Offers:
        """The `offers`, corrected by a logistic regression on how the `decided` ones were judged."""
        if not len(decided):
            return offers
        is_accepted, both = _among(decided.triples, self.accepted), Offers.joined([decided, offers])
        heads, relations, tails = both.triples.T
        behind = both.logits - decided.logits.mean()
        columns = [
            (sparse.csr_array(np.ones((len(both), 1))), LEVEL),
            (sparse.csr_array(behind[:, None]), SLOPE),
            (_groups(relations, len(decided)), RELATION),
            (_groups(tails * len(np.bincount(relations)) + relations, len(decided)), TAIL),
            (_groups(heads, len(decided)), HEAD),
            (sparse.diags_array(both.edits != 0, dtype=float) @ _groups(both.edits, len(decided)), EDIT),
            (sparse.csr_array(both.traits - both.traits[: len(decided)].mean(0)), TRAIT),
        ]
        features = sparse.hstack([matrix for matrix, _ in columns], format="csr")
        strengths = np.concatenate([np.full(matrix.shape[1], strength) for matrix, strength in columns])
        prior = np.r_[decided.logits.mean(), 1, np.zeros(len(strengths) - 2)]
        weights = logistic_weights(features[: len(decided)], is_accepted, prior, strengths)
        ceilings = offers.ceilings.clip(min=borne_out(decided.logits, is_accepted))
        return replace(offers, logits=features[len(decided) :] @ weights, ceilings=ceilings)


def _rows_by_id(vocabulary: Vocabulary, ids: set[str]) -> dict[str, list[int] | None]:
    """Spaces around an id count only if the graph has it so."""
    rows = vocabulary.ids.rows_of_each(ids | {id_.strip() for id_ in ids})
    return {id_: rows.get(id_) or rows.get(id_.strip()) for id_ in ids}


def _among(triples: np.ndarray, others: np.ndarray) -> np.ndarray:
    wanted = set(map(tuple, others.tolist()))
    return np.array([triple in wanted for triple in map(tuple, triples.tolist())], dtype=bool)


def _groups(keys: np.ndarray, decided: int) -> sparse.csr_array:
    """A column for each key among the first `decided`, which marks all that have it."""
    known = np.unique(keys[:decided])
    rows = np.flatnonzero(np.isin(keys, known))
    columns = np.searchsorted(known, keys[rows])
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(keys), len(known)))
