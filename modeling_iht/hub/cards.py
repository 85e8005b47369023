"""A model's card, filled from the run that made it."""

import re
from importlib.resources import files
from typing import Any

from huggingface_hub import ModelCard, ModelCardData

from ..models.link_predictor import LinkPredictor


def model_card(model: LinkPredictor, record: dict[str, Any]) -> str:
    graph = model.graph
    edge = graph.edges[:1]
    relation, is_reversed = divmod(int(edge.relations[0]), 2)
    head = int((edge.answers if is_reversed else edge.sources)[0])
    card = ModelCard.from_template(
        ModelCardData(library_name="transformers", tags=["knowledge-graph", "link-prediction", "iht"]),
        template_str=(files("model_cards") / "link_predictor.md").read_text(encoding="utf-8"),
        run=record,
        dataset=_plain(record["dataset"]["name"]),
        encoder=_plain(model.config.base_encoder),
        # As Python literals, which keep to one line and so cannot end the code block.
        head=repr(graph.entities.ids[head]),
        relation=repr(graph.relations.ids[relation]),
    )
    return str(card) + "\n"


def _plain(text: str) -> str:
    """Escapes all that Markdown or HTML could act on."""
    return re.sub(r"[^\w ./-]", lambda match: f"&#{ord(match[0])};", text)
