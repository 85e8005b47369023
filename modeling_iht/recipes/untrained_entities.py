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
    untrained = torch.from_numpy(np.setdiff1d(np.arange(len(table)), trained, assume_unique=True)).to(
        table.device
    )
    sample = torch.from_numpy(trained[:: -(-len(trained) // MAX_FITTED_ENTITIES)]).to(table.device)
    present = table[sample]
    centre = present.mean(0)
    radius = (present - centre).norm(dim=1).mean()
    if not model.reads_text:
        noise = torch.randn(len(untrained), table.shape[1], generator=torch.Generator().manual_seed(0))
        table[untrained] = centre + radius * torch.nn.functional.normalize(noise).to(table.device)
        return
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
