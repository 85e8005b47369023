"""Saying in a curator's words why the judge believes a link."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..models.model_graph import ModelGraph
from ..models.path_evidence import labelled
from .judge import Judge
from .judging import Judged
from .matrices import at, members
from .survey import Survey
from .terms import Terms

REASONS, SIMILAR_LINKS = 3, 3
LEAST_SHARE_OF_A_NAME, LEAST_COSINE = 0.4, 0.4


class Reasons:
    """For the links of one hierarchy. Each group of features has a method that words it, or gives ""."""

    def __init__(self, graph: ModelGraph, terms: Terms, relation: int, survey: Survey) -> None:
        self.graph, self.terms, self.relation, self.survey = graph, terms, relation, survey
        self.texts, self.hierarchy = survey.texts, survey.hierarchy

    def evidence(self, judge: Judge, judged: Judged, score: Callable) -> list[dict[str, Any]]:
        """Each link's `paths` and `similar`.

        A reason weighs as much as the `score` of the judge's logits falls when its features are made average.
        """
        wordings = {
            "name": self._name,
            "definition": self._definition,
            "edit": self._edit,
            "rule": self._rule,
            "neighbors": self._neighbors,
            "branch": self._branch,
            "meaning": self._meaning,
        }
        weights = {}
        for group in wordings:
            is_in_group = [name.startswith(f"{group}.") for name in judged.names]
            without = judge.logits(np.where(is_in_group, judge.centre.numpy(), judged.features))
            weights[group] = score(judged.logits) - score(without)
        found = []
        for row, (term, parent) in enumerate(judged.links.tolist()):
            features = dict(zip(judged.names, judged.features[row].tolist(), strict=True))
            paths: list[dict[str, Any]] = []
            for group in sorted(wordings, key=lambda group: -weights[group][row]):
                weight = float(weights[group][row])
                if weight > 0 and len(paths) < REASONS and (rule := wordings[group](term, parent, features)):
                    triples = self._labelled(self._path(term, parent)) if group == "branch" else []
                    paths.append({"weight": weight, "triples": triples, "rule": rule})
            found.append({"paths": paths, "similar": self._similar(term, parent)})
        return found

    def _name(self, term: int, parent: int, features: dict[str, float]) -> str:
        if features["name.theirs_in_our_labels"] >= LEAST_SHARE_OF_A_NAME:
            where = "name" if features["name.theirs_in_ours"] >= LEAST_SHARE_OF_A_NAME else "name or synonyms"
            among = self.texts.stems if where == "name" else self.texts.labels
            return (
                f"The term has {self._words(parent, members(among, term))} in its {where}, as the parent has."
            )
        if features["name.their_synonym_in_ours"] > 0.9:
            return "A synonym of the parent is part of the term's name or synonyms."
        return ""

    def _definition(self, term: int, parent: int, features: dict[str, float]) -> str:
        if features["definition.has_theirs"] < LEAST_SHARE_OF_A_NAME:
            return ""
        return f"The term's definition mentions {self._words(parent, members(self.texts.definition, term))}."

    def _edit(self, term: int, parent: int, features: dict[str, float]) -> str:
        held, tried = (round(np.expm1(features[f"edit.{kind}"])) for kind in ("above", "alike"))
        if not held:
            return ""
        return (
            f"Of {max(held + 1, tried):,} pairs whose names differ in the same words, "
            f"{held:,} {'is' if held == 1 else 'are'} already linked in this way."
        )

    def _rule(self, term: int, parent: int, features: dict[str, float]) -> str:
        rule, own = self.survey.word_rules["words"], slice(*self.texts.words.indptr[term : term + 2])
        tried = rule.trials if features["rule.our_branch_under_them"] else rule.trials_elsewhere
        words, trials = tried.indices[own], tried.data[own]
        held = at(rule.held, np.full(len(words), parent), words)
        if held.max(initial=0) < 2:
            return ""
        best = np.argmax(held / (1 + trials) * (held > 1))
        return (
            f"{held[best]:,.0f} of the {trials[best]:,.0f} other terms with "
            f"“{self.texts.vocabulary[words[best]]}” in their name lie under the parent."
        )

    def _neighbors(self, term: int, parent: int, features: dict[str, float]) -> str:
        share = features["neighbors.many_by_meaning"]
        return f"{share:.0%} of the most similar terms lie under the parent." if share else ""

    def _branch(self, term: int, parent: int, features: dict[str, float]) -> str:
        if features["branch.our_parents_over_them"]:
            return "The parent is a more specific term in the branch where the term already is."
        if share := features["branch.most_siblings_under_them"] ** 2:
            return f"At least {share:.0%} of the terms that share a parent with this one lie under it."
        return ""

    def _meaning(self, term: int, parent: int, features: dict[str, float]) -> str:
        own, children = features["meaning.cosine"], features["meaning.their_children"]
        if max(own, children) < LEAST_COSINE:
            return ""
        whose = "parent's" if own >= children else "parent's children's"
        return f"The term's text is close in meaning to the {whose} (cosine {max(own, children):.2f})."

    def _words(self, parent: int, stems: np.ndarray) -> str:
        """Those of the parent's name that have one of the `stems`."""
        words = members(self.texts.words, parent)
        shared = [self.texts.vocabulary[word] for word in words[np.isin(self.texts.stem_of[words], stems)]]
        name = self.graph.entities.names[self.terms.entities[parent]].casefold()
        return f"“{' '.join(sorted(shared, key=name.find))}”"

    def _path(self, term: int, parent: int) -> list[tuple[int, int]]:
        """Up from the term to a present parent, and down from there to the new one, by stated links."""
        parents, above = self.hierarchy.parents, self.hierarchy.above
        for present in np.intersect1d(members(parents, term), members(above, parent)).tolist():
            climbed = [parent]
            while present not in (options := members(parents, climbed[-1]).tolist()):
                onward = [step for step in options if present in members(above, step) and step not in climbed]
                if not onward:
                    break
                climbed.append(onward[0])
            else:
                return [(term, present), *reversed([*zip(climbed, [*climbed[1:], present], strict=True)])]
        return []

    def _similar(self, term: int, parent: int) -> list[dict[str, str]]:
        children = members(self.hierarchy.children, parent)
        closeness = (self.texts.vectors[children] @ self.texts.vectors[term]).numpy()
        nearest = children[np.argsort(-closeness, kind="stable")[:SIMILAR_LINKS]]
        return self._labelled([(child, parent) for child in nearest])

    def _labelled(self, links: list[tuple[int, int]]) -> list[dict[str, str]]:
        pairs = np.array(links, dtype=np.int64).reshape(-1, 2)
        return labelled(self.graph, self.terms.triples(self.relation, pairs))
