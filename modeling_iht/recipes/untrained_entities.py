"""Vectors for the entities that have no training edge, which no step ever touches."""

import numpy as np
import torch

from ..models.pretrain_kge import PretrainKGEForLinkPrediction

MAX_FITTED_ENTITIES = 50_000
# The fit leans towards changing nothing, as if it had seen this many unmoved entities per dimension.
PRIOR_ENTITIES_PER_DIMENSION = 1.0


@torch.no_grad()
def place_untrained_entities(model: PretrainKGEForLinkPrediction) -> None:
    """Moves them as training has moved the others, and to the others' scale.

    From text, a linear map is fitted from the trained entities' first vectors to their present ones. It
    stays in the model for new texts. With no text there is only a random direction, but at the right
    distance: left small, such an entity would be close to everything.
    """
    table, trained = model.entities.weight, model.graph.trained_entities
    is_placed = np.ones(len(table), dtype=bool)
    is_placed[trained] = False
    if model.inheritance:  # an earlier run has trained those that it knows
        is_placed &= model.inheritance.old_rows["entity"] < 0
    if not model.reads_text:
        place_at_random(table, np.flatnonzero(is_placed), trained)
        return
    untrained, sample = torch.from_numpy(np.flatnonzero(is_placed)).to(table.device), _sample(trained)
    present = table[sample]
    centre, radius = _spread(present)
    encodings = model.encodings()
    first = model.text.entity_vectors(encodings[sample])
    first_centre = first.mean(0)
    first = first - first_centre
    identity = torch.eye(table.shape[1], device=table.device, dtype=torch.float64)
    prior = (PRIOR_ENTITIES_PER_DIMENSION * first.square().sum(1).mean() + 1e-12) * identity
    linear = torch.linalg.solve((first.T @ first) + prior, first.T @ (present - centre) + prior).float()
    linear *= radius / (first @ linear).norm(dim=1).mean().clamp(
        min=1e-12
    )  # a fit is shorter than its target
    model.alignment.weight.copy_(linear.T)
    model.alignment.bias.copy_(centre - first_centre @ linear)
    table[untrained] = model.alignment(model.text.entity_vectors(encodings[untrained]))


@torch.no_grad()
def place_at_random(table: torch.Tensor, rows: np.ndarray, others: np.ndarray) -> None:
    """As far from the centre of the `others` as those are."""
    if len(others):
        centre, radius = _spread(table[_sample(others)])
        noise = torch.randn(len(rows), table.shape[1], generator=torch.Generator().manual_seed(0))
        table[rows] = centre + radius * torch.nn.functional.normalize(noise).to(table.device)


def _sample(rows: np.ndarray) -> np.ndarray:
    return rows[:: -(-len(rows) // MAX_FITTED_ENTITIES)].copy()


def _spread(vectors: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Their centre, and their mean distance from it."""
    centre = vectors.mean(0)
    return centre, (vectors - centre).norm(dim=1).mean()
