"""The term that needs no training on the graph: counts of its edges and text, and a network that weighs them.

`docs/counts.md` describes it. It scores a shortlist one by one, and all other entities by their text alone.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, TypedDict

import numpy as np
import torch
from torch import Tensor

from .checkpoint import read_tensors
from .clue_loops import spread_answers
from .count_evidence import strongest_clues
from .count_features import Described, Inquiry, describe
from .count_network import CountNetwork
from .counts import Counts
from .kernels import Kernels
from .model_graph import ModelGraph
from .neighborhood import View
from .score_term import Candidates, Features, QueryState, ScoreTerm, TermScores
from .settings import Need, setting

SHIPPED_WEIGHTS = Path(__file__).parents[1] / "pretrained" / "counts.safetensors"
# An answer that the graph has is not shortlisted. This many of them score a margin above all that are.
MOST_KNOWN, KNOWN_MARGIN = 512, 5.0
QUERIES_PER_BLOCK = 64  # so that the hidden layers stay in a processor's cache
COUNTS = Need("graph_counts", lambda recipe: recipe.graph_counts)


class CountFeatures(TypedDict):
    """The first four are from `Described`. The entries are the `slots`, and then the known answers."""

    pairs: np.ndarray
    queries: np.ndarray
    directions: np.ndarray
    is_filled: np.ndarray
    slots: np.ndarray
    known_rows: np.ndarray
    positions: np.ndarray


class CountTerm(ScoreTerm):
    name, switch = "counts", "graph_counts"
    rates: ClassVar = {"network": "counts_learning_rate"}

    @dataclass(frozen=True)
    class Settings:
        graph_counts: bool = setting(True, "start from the pre-trained scorer of counts, and keep it")
        counts_learning_rate: float = setting(5e-4, "for the network that weighs the counts", needs=COUNTS)

    def __init__(self, config: Any, context_width: int) -> None:
        super().__init__(config, context_width)
        self.network = CountNetwork()

    def initialize(self) -> None:
        for module in self.network.modules():
            if isinstance(module, torch.nn.Linear):
                torch.nn.init.normal_(module.weight, std=(3 * module.in_features) ** -0.5)
                if module.bias is not None:
                    torch.nn.init.zeros_(module.bias)

    def count_graph(self, graph: ModelGraph) -> None:
        self.network.load_state_dict(read_tensors(SHIPPED_WEIGHTS)[0])

    @staticmethod
    def query_features(index: Counts, view: View, candidates: Candidates) -> CountFeatures:
        asked = np.column_stack([view.queries.sources, view.queries.relations])
        known = view.kernels.compiled(spread_answers)(
            index.finder.graph, asked, view.queries.answers, MOST_KNOWN
        )
        return CountTerm.placed(describe(index, view), candidates, known)

    @staticmethod
    def placed(
        described: Described, candidates: Candidates, known: np.ndarray | None = None
    ) -> CountFeatures:
        """The features of shortlists, for some candidates. `known` is [queries, some] answers, or -1."""
        slots, positions = _scored(described.entities, candidates)
        known = described.entities[:, :0] if known is None else known
        of_known, known_positions = _scored(known, candidates)
        return CountFeatures(
            pairs=described.pairs,
            queries=described.queries,
            directions=described.directions,
            is_filled=described.entities >= 0,
            slots=slots,
            known_rows=of_known // max(1, known.shape[1]),
            positions=np.r_[positions, known_positions],
        )

    def forward(self, features: Features, state: QueryState | None, kernels: Kernels) -> TermScores:
        scores, weights = self._weigh(features["pairs"], features["queries"], features["is_filled"])
        best = scores.detach().masked_fill(~features["is_filled"], 0).amax(1)
        entries = scores.flatten().index_select(0, features["slots"])
        known = best.index_select(0, features["known_rows"]) + KNOWN_MARGIN
        shift = (weights[..., None] * features["directions"]).sum(1)
        return TermScores(entries=torch.cat([entries, known]), shift=shift)

    def explain(
        self,
        graph: ModelGraph,
        index: Counts,
        view: View,
        state: QueryState,
        entities: np.ndarray,
        count: int,
    ) -> list[list[dict]]:
        """A link that the graph has gets the reasons that it would have if it were missing."""
        inquiry, device, reasons = Inquiry.of(index, view, slice(None)), state.relations.device, []
        leads = self._leads(inquiry, device)
        for entity in entities.tolist():
            its_inquiry, its_leads = inquiry, leads
            if inquiry.is_known[0, entity]:
                hiding = replace(view, queries=replace(view.queries, answers=np.array([entity])))
                its_inquiry = Inquiry.of(index, hiding, slice(None))
                its_leads = self._leads(its_inquiry, device)
            reasons.append(strongest_clues(graph, its_inquiry, entity, its_leads.get(entity, 0.0), count))
        return reasons

    def _leads(self, inquiry: Inquiry, device: torch.device) -> dict[int, float]:
        """How far each candidate of one query is ahead of the middle of its shortlist, if it is on that."""
        described = inquiry.described()
        is_filled = described.entities >= 0
        arrays = (
            torch.from_numpy(array).to(device) for array in (described.pairs, described.queries, is_filled)
        )
        scores = self._weigh(*arrays)[0].cpu().numpy()[is_filled]
        leads = np.logaddexp(0, scores - np.median(scores)) if len(scores) else scores
        return dict(zip(described.entities[is_filled].tolist(), leads.tolist(), strict=True))

    def _weigh(self, pairs: Tensor, queries: Tensor, is_filled: Tensor) -> tuple[Tensor, Tensor]:
        size, dtype = QUERIES_PER_BLOCK if pairs.is_cpu else len(pairs), self.network.first.weight.dtype
        blocks = zip(
            pairs.to(dtype).split(size), queries.to(dtype).split(size), is_filled.split(size), strict=True
        )
        scores, weights = map(torch.cat, zip(*(self.network(*block) for block in blocks), strict=True))
        return scores, weights


def _scored(entities: np.ndarray, candidates: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """Of [queries, some] entities, the flat places of those that are candidates, and their positions."""
    places = np.flatnonzero(entities >= 0)
    positions = candidates.positions(places // max(1, entities.shape[1]), entities.ravel()[places])
    return places[positions >= 0], positions[positions >= 0]
