"""One relation among some terms, with all that its links imply."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .matrices import Matrix, binary, closure, flipped, identity, marked_pairs


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Each matrix is [terms, terms].

    Attributes:
        parents: the relation's own links, from a term up to its parent.
        kinds: where the relation is `part of`, the `is a` links through which that is inherited.
        other_steps: the links of the graph's other hierarchies, likewise upwards.
        other_links: those of all its other relations, in both directions.
    """

    parents: Matrix
    kinds: Matrix
    other_steps: Matrix
    other_links: Matrix

    def __len__(self) -> int:
        return self.parents.shape[0]

    @cached_property
    def children(self) -> Matrix:
        return flipped(self.parents)

    @cached_property
    def supertypes(self) -> Matrix:
        """Each term is among its own."""
        return binary(closure(self.kinds) + identity(len(self)))

    @cached_property
    def above(self) -> Matrix:
        """A petal is part of a flower, so every kind of petal is, and it is part of whatever a flower is."""
        first_steps = binary(self.supertypes @ self.parents)
        return binary(closure(binary(first_steps @ self.supertypes)))

    @cached_property
    def below(self) -> Matrix:
        return flipped(self.above)

    @cached_property
    def otherwise_above(self) -> Matrix:
        """What a term leads up to if the other hierarchies may be taken too."""
        return closure(binary(self.parents + self.other_steps)) if self.other_steps.nnz else self.above

    def links(self) -> np.ndarray:
        """[links, 2]: a term and its parent."""
        return np.column_stack(self.parents.nonzero()).astype(np.int64)

    def changed(self, lost: np.ndarray, gained: np.ndarray | None = None) -> "Hierarchy":
        """Without some [links, 2], and then with others."""
        parents = binary(self.parents - marked_pairs(lost, self.parents.shape))
        if gained is not None:
            parents = binary(parents + marked_pairs(gained, parents.shape))
        return replace(self, parents=parents)
