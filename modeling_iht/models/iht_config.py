"""The settings of an iHT model."""

from typing import Any, ClassVar

from .base_config import LinkPredictorConfig


class IHTConfig(LinkPredictorConfig):
    """The defaults are the paper's iHT-G. `LinkPredictorConfig` has the settings of the text.

    Args:
        similarity: "dot" products, or "cosine" times a learned scale.
        num_neighbors: neighbours in a query's context. 0 is iHT-E, which sees no edges.
        early_fusion: a source or neighbour is encoded together with a token for its relation.
        context_layers: layers of the context Transformer, whose dropout is `dropout`.
        context_width: its width, if not the entity Transformer's.
        residual_query: the query starts as the source's own vector, which the context then corrects.
        neighbor_bonus: candidates that the source has an edge to get a learned bonus.
    """

    model_type = "iht"
    choices: ClassVar[dict[str, Any]] = LinkPredictorConfig.choices | {"similarity": ("dot", "cosine")}

    similarity: str = "dot"
    num_neighbors: int = 5
    early_fusion: bool = False
    context_layers: int = 3
    context_width: int | None = None
    residual_query: bool = False
    neighbor_bonus: bool = False

    def __post_init__(self, **kwargs: Any) -> None:
        if self.encoder_config is None:
            self.encoder_config: Any = {"model_type": "bert", "num_hidden_layers": 9}
        super().__post_init__(**kwargs)
