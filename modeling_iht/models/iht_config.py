"""The settings of an iHT model."""

from typing import Any, ClassVar

from .base_config import LinkPredictorConfig
from .terms import TermConfig
from .walks import MAX_HOPS


class IHTConfig(LinkPredictorConfig, TermConfig):
    """The defaults are the paper's iHT-G. `LinkPredictorConfig` has the settings of the text.

    Args:
        similarity: "dot" products, or "cosine" times a learned scale.
        num_neighbors: neighbours in a query's context. 0 is iHT-E, which sees no edges in any way.
        early_fusion: a source or neighbour is encoded together with a token for its relation.
        context_layers: layers of the context Transformer, whose dropout is `dropout`.
        context_width: its width, if not the entity Transformer's.
        residual_query: the query starts as the source's own vector, which the context then corrects.
        relation_gates: it also gets that vector, scaled and turned by the relation as in ComplEx.
        cut_unspaced_words: for the word bonus, a script without spaces is cut into characters and their
            pairs. `from_text_encoder` turns it on.

    It also takes the settings of each of the `TERMS`, all of which are off by default: `path_bonus` with
    `path_hops` and `path_edges`, `edge_profiles`, `word_bonus` and `graph_counts`.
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
    cut_unspaced_words: bool = False

    @property
    def hops(self) -> int:
        return self.path_hops if self.path_bonus and self.num_neighbors else 0

    def __post_init__(self, **kwargs: Any) -> None:
        if self.encoder_config is None:
            self.encoder_config: Any = {"model_type": "bert", "num_hidden_layers": 9}
        super().__post_init__(**kwargs)
