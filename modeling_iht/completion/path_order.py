"""Putting a path's triples in the order in which one reads them: from a link's head to its tail."""

from collections.abc import Sequence
from typing import Any, NamedTuple

Row = dict[str, Any]


class Step(NamedTuple):
    """A step that `is_backwards` goes from its triple's tail to its head."""

    triple: Row
    is_backwards: bool

    @property
    def start(self) -> str:
        return "tail" if self.is_backwards else "head"

    @property
    def end(self) -> str:
        return "head" if self.is_backwards else "tail"


def steps_along(triples: Sequence[Row], link: Row) -> list[Step]:
    """Some evidence touches only one end of the link. Triples that form no chain stay as they came."""
    if steps := _walk(list(triples), link["head"]):
        return steps
    if steps := _walk(list(triples), link["tail"]):
        return [Step(step.triple, not step.is_backwards) for step in reversed(steps)]
    return [Step(triple, False) for triple in triples]


def with_ordered_paths(row: Row) -> Row:
    """For the formats that keep each triple as the graph states it."""
    paths = [
        path | {"triples": [step.triple for step in steps_along(path["triples"], row)]}
        for path in row["paths"]
    ]
    return row | {"paths": paths}


def _walk(triples: list[Row], entity: str) -> list[Step] | None:
    """A way from `entity` that takes each triple once, or None. A path may pass an entity twice."""
    if not triples:
        return []
    for place, triple in enumerate(triples):
        if entity in (triple["head"], triple["tail"]):
            step = Step(triple, is_backwards=triple["head"] != entity)
            rest = _walk(triples[:place] + triples[place + 1 :], triple[step.end])
            if rest is not None:
                return [step, *rest]
    return None
