"""Whether a new term is in the graph already, under another name."""

from collections import defaultdict

import numpy as np

from ..hierarchy.judging import Judged
from ..hierarchy.terms import Terms
from ..hierarchy.texts import DEFINITION_WORDS, words_of
from ..models.vocabulary import Vocabulary

MOST_DUPLICATES = 3
# Texts this close in meaning nearly always describe one thing, unless their names contrast.
SAME_MEANING = 0.9
LEAST_DEFINING_WORDS = 5
CONTRASTS = ("opposite", "as_siblings", "their_number", "our_number", "negated")


class Duplicates:
    """Among the first `old` entities."""

    def __init__(self, entities: Vocabulary, terms: Terms, old: int) -> None:
        self.entities, self.terms = entities, terms
        self._known: defaultdict[tuple, list[tuple[int, str]]] = defaultdict(list)
        for entity in terms.entities[terms.entities < old].tolist():
            for key, what in self._keys(entity):
                self._known[key].append((entity, what))

    def of(self, term: int, judged: Judged) -> list[dict[str, str]]:
        """`judged` has the term's candidate parents, among which are the terms nearest to it."""
        found: dict[int, str] = {}
        for key, ours in self._keys(int(self.terms.entities[term])):
            # A definition that many terms share is a placeholder.
            for entity, theirs in same if len(same := self._known.get(key, [])) <= MOST_DUPLICATES else ():
                found.setdefault(entity, f"its {theirs} has the same words as the new term's {ours}")
        cosines = judged.feature("meaning.cosine")
        contrasts = np.any([judged.feature(f"contrast.{name}") for name in CONTRASTS], axis=0)
        # A name that adds words to the other is a narrower term.
        is_narrower = (judged.feature("name.only_theirs") == 0) | (judged.feature("name.only_ours") == 0)
        for row in np.argsort(-cosines, kind="stable")[:MOST_DUPLICATES]:
            if cosines[row] >= SAME_MEANING and not contrasts[row] and not is_narrower[row]:
                entity = int(self.terms.entities[judged.links[row, 1]])
                found.setdefault(entity, f"its text means nearly the same (cosine {cosines[row]:.2f})")
        return [
            {"id": self.entities.ids[entity], "name": self.entities.names[entity], "reason": reason}
            for entity, reason in list(found.items())[:MOST_DUPLICATES]
        ]

    def _keys(self, entity: int) -> list[tuple[tuple, str]]:
        """ "Cysts of the kidney" and "kidney cyst" have one key."""
        labels = [(self.entities.names[entity], "name")]
        labels += [(synonym, f"synonym “{synonym}”") for synonym in self.entities.synonyms[entity]]
        keys = [(_label_key(label), what) for label, what in labels]
        definition = tuple(words_of(self.entities.descriptions[entity], 10 * DEFINITION_WORDS))
        keys += [(definition, "definition")] * (len(definition) >= LEAST_DEFINING_WORDS)
        return [(key, what) for key, what in keys if key]


def _label_key(label: str) -> tuple[str, ...]:
    words = words_of(label, DEFINITION_WORDS)
    if "of" in words:
        place = words.index("of")
        words = words[place + 1 :] + words[:place]
    return tuple(words)
