"""The settings of an iHT model."""

from typing import Any, ClassVar

from .base_config import LinkPredictorConfig
from .walks import MAX_HOPS


class IHTConfig(LinkPredictorConfig):
    """The defaults are the paper's iHT-G. `LinkPredictorConfig` has the settings of the text.

    Args:
        similarity: "dot" products, or "cosine" times a learned scale.
        num_neighbors: neighbours in a query's context. 0 is iHT-E, which sees no edges in any way.
        early_fusion: a source or neighbour is encoded together with a token for its relation.
        context_layers: layers of the context Transformer, whose dropout is `dropout`.
        context_width: its width, if not the entity Transformer's.
        residual_query: the query starts as the source's own vector, which the context then corrects.
        relation_gates: it also gets that vector, scaled and turned by the relation as in ComplEx.
        path_bonus: the source, and candidates that paths lead to, get a learned bonus.
        path_hops, path_edges: the longest such path, and the budget of a query's walk in edges.
        edge_profiles: a candidate is also scored by how many edges of each relation it has.
        word_bonus: a candidate whose text shares rare words with the source's gets a learned bonus.
        cut_unspaced_words: for that bonus, a script without spaces is cut into characters and their pairs.
            `from_text_encoder` turns it on.
    """

    model_type = "iht"
    choices: ClassVar[dict[str, Any]] = LinkPredictorConfig.choices | {
        "similarity": ("dot", "cosine"),
        "path_hops": range(MAX_HOPS + 1),
    }

    similarity: str = "dot"
    num_neighbors: int = 5
    early_fusion: bool = False
    context_layers: int = 3
    context_width: int | None = None
    residual_query: bool = False
    relation_gates: bool = False
    path_bonus: bool = False
    path_hops: int = MAX_HOPS
    path_edges: int = 4096
    edge_profiles: bool = False
    word_bonus: bool = False
    cut_unspaced_words: bool = False

    @property
    def hops(self) -> int:
        return self.path_hops if self.path_bonus and self.num_neighbors else 0

    @property
    def sees_profiles(self) -> bool:
        return self.edge_profiles and self.num_neighbors > 0

    def __post_init__(self, **kwargs: Any) -> None:
        if self.encoder_config is None:
            self.encoder_config: Any = {"model_type": "bert", "num_hidden_layers": 9}
        super().__post_init__(**kwargs)
