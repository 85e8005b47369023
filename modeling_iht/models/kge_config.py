"""The settings of a Pretrain-KGE model."""

from typing import Any, ClassVar

from .base_config import LinkPredictorConfig
from .errors import IHTError
from .kge_losses import LOSSES
from .scorers import SCORERS, Scorer

NO_TEXT, WORD_AVERAGE = "none", "word-average"


class PretrainKGEConfig(LinkPredictorConfig):
    """The defaults are the paper's TransE on WN18RR. `LinkPredictorConfig` has the settings of the text.

    With neither `encoder_config` nor `num_words`, the model reads no text.

    Args:
        scorer: a key of `SCORERS`.
        scorer_class: for a scorer from outside, the name of its class in the checkpoint's code.
        num_entities: the graph's entities.
        num_words: the vocabulary of the word-averaging baseline, which then stands in for the encoder.
        dimension: real, complex or quaternion numbers in an entity's vector, as the scorer has them.
        norm: 1 or 2, for a scorer that measures a distance.
        reciprocal: a relation has a vector for each direction, rather than one move that is undone.
        vector_range: what the encoder's tanh is multiplied by, and the value that is a phase of pi.
        init_range: weights that do not come from text start uniform within this of zero.
        loss: a key of `LOSSES`.
        margin: the loss's gamma. It is no part of a score.
        adversarial_temperature: of the self-adversarial loss.
        regularization: the weight of N3 under "softmax", and of the mean squares under "softplus".
    """

    model_type = "pretrain_kge"
    choices: ClassVar[dict[str, Any]] = LinkPredictorConfig.choices | {
        "norm": (1, 2),
        "loss": LOSSES,
    }

    scorer: str = "transe"
    scorer_class: str = ""
    num_entities: int = 1
    num_words: int = 0
    dimension: int = 500
    norm: int = 1
    reciprocal: bool = False
    vector_range: float = 0.016
    init_range: float = 0.016
    loss: str = "self_adversarial"
    margin: float = 6.0
    adversarial_temperature: float = 0.5
    regularization: float = 0.0

    def __post_init__(self, **kwargs: Any) -> None:
        for name in ("dimension", "vector_range", "init_range"):
            if not getattr(self, name) > 0:
                raise IHTError(f"{name} must be above 0.")
        super().__post_init__(**kwargs)

    @property
    def scorer_type(self) -> type[Scorer]:
        """Checked only now, so that a config can be read before its scorer is registered."""
        if self.scorer not in SCORERS:
            raise IHTError(f"scorer must be {' or '.join(SCORERS)}, not {self.scorer!r}.")
        return SCORERS[self.scorer]

    @property
    def width(self) -> int:
        """Real numbers in an entity's vector."""
        return self.dimension * self.scorer_type.parts

    @property
    def relation_width(self) -> int:
        return self.dimension * self.scorer_type.relation_parts
