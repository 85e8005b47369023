"""Putting the judge to many terms, a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from .features import describe
from .judge import ADDED, HIDDEN, Judge
from .matrices import Matrix, at, marked_pairs
from .proposals import blocks_of, propose
from .survey import Survey


@dataclass(frozen=True)
class Judged:
    """
    Attributes:
        links: [pairs, 2], a term and a candidate parent.
        features: [pairs, features], which have the `names`.
        logits: [pairs, outputs], the judge's.
    """

    links: np.ndarray
    features: np.ndarray
    logits: np.ndarray
    names: list[str]

    def __len__(self) -> int:
        return len(self.links)

    def __getitem__(self, rows: np.ndarray) -> "Judged":
        return Judged(self.links[rows], self.features[rows], self.logits[rows], self.names)

    def feature(self, name: str) -> np.ndarray:
        return self.features[:, self.names.index(name)]

    def by_term(self) -> Iterator[tuple[int, "Judged"]]:
        terms, starts = np.unique(self.links[:, 0], return_index=True)
        for term, rows in zip(terms.tolist(), np.split(np.arange(len(self)), starts[1:]), strict=False):
            yield term, self[rows]

    @classmethod
    def joined(cls, parts: list["Judged"]) -> "Judged":
        arrays = ([getattr(part, name) for part in parts] for name in ("links", "features", "logits"))
        links, features, logits = map(np.concatenate, arrays)
        return cls(links, features, logits, parts[0].names)


def judge_terms(
    judge: Judge,
    survey: Survey,
    asked: np.ndarray,
    may_be_parent: np.ndarray | None = None,
    demanded: Matrix | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Iterator[Judged]:
    """Each term's pairs are in one block. By default any term with text may be a parent."""
    may_be_parent, done = survey.texts.has_text if may_be_parent is None else may_be_parent, 0
    for block in blocks_of(asked, len(survey.texts)):
        proposals = propose(survey, block, may_be_parent, demanded)
        described = describe(survey, proposals)
        features = np.column_stack([*described.values()])
        yield Judged(proposals.links(), features, judge.logits(features), list(described))
        if on_progress:
            on_progress(done := done + len(block), len(asked))


def judge_links(judge: Judge, survey: Survey, links: np.ndarray) -> Judged:
    """Some [n, 2] links, by ascending term. Each is still seen beside its term's other candidates."""
    wanted = marked_pairs(links, survey.hierarchy.parents.shape)
    blocks = judge_terms(judge, survey, np.unique(links[:, 0]), demanded=wanted)
    return Judged.joined([judged[at(wanted, *judged.links.T) > 0] for judged in blocks])


def missing(logits: np.ndarray) -> np.ndarray:
    """How likely a link is true and missing. Made-up gaps teach what is true, and history what gets added."""
    return (logits[:, HIDDEN] + logits[:, ADDED]) / 2
