"""A learned bonus for the candidates that short paths lead to, and for the source itself.

A dot product cannot single out one entity among thousands of similar texts. This term can.
"""

from torch import Tensor, nn

from .comparisons import Kernels
from .walks import MAX_HOPS, PATTERNS

WIDTH = 64
SELF_PRIOR = -10.0  # the source resembles itself most, but is seldom the answer


class PathBonus(nn.Module):
    """bonus = gain x log(1 + the support of a candidate's paths) - log(1 + their opposition)

    A path's support and opposition come from one hidden layer over the query's relation, each hop's relation,
    and how those relate. So the weights are linear in the number of relations.
    """

    def __init__(self, num_relations: int, context_width: int) -> None:
        super().__init__()
        self.patterns = nn.Embedding(PATTERNS, WIDTH)
        self.hops = nn.Embedding(2 * num_relations * MAX_HOPS, WIDTH)
        # A query has its part of the hidden layer, two readouts of it, and its gain.
        self.relations = nn.Embedding(2 * num_relations, 3 * WIDTH + 1)
        self.context = nn.Linear(context_width, 3 * WIDTH + 1, bias=False)
        self.shared = nn.Embedding(1, 3 * WIDTH + 1)

    def initialize(self) -> None:
        for start_at_zero in (self.relations, self.context, self.shared):
            nn.init.zeros_(start_at_zero.weight)
        nn.init.normal_(self.patterns.weight, std=0.5)
        nn.init.normal_(self.hops.weight, std=0.2)

    def forward(
        self,
        relations: Tensor,
        states: Tensor,
        paths: Tensor,
        strengths: Tensor,
        kinds: Tensor,
        pair_rows: Tensor,
        kernels: Kernels,
    ) -> Tensor:
        """[pairs], from [queries] relations, [queries, width] states, and what `walk_paths` found."""
        weights, gains = self.weights(relations, states)
        support, opposition = kernels.path_sums(*weights, paths, strengths, kinds, len(pair_rows))
        is_source = nn.functional.pad(pair_rows[1:] != pair_rows[:-1], (1, 0), value=True)
        return (
            gains.index_select(0, pair_rows) * support.log1p() - opposition.log1p() + SELF_PRIOR * is_source
        )

    def weights(self, relations: Tensor, states: Tensor) -> tuple[tuple[Tensor, Tensor, Tensor], Tensor]:
        """What `path_terms` takes, and each query's gain."""
        queries = (self.relations(relations) + self.context(states) + self.shared.weight).float()
        by_query = queries[:, :-1].unflatten(1, (3, WIDTH)) * queries.new_tensor([1, 0.25, 0.25])[:, None]
        hops = self.hops.weight.float().view(MAX_HOPS, -1, WIDTH)
        return (by_query, self.patterns.weight.float(), hops), (0.1 * queries[:, -1]).exp()
