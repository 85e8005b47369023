"""iHT finds the missing links in a knowledge graph. Importing it registers its models and its pipeline."""

from .launch_time import LAUNCH_TIME  # noqa: F401  # isort: skip

from importlib import import_module
from typing import TYPE_CHECKING, Any

from transformers import AutoConfig, AutoModel
from transformers.pipelines import PIPELINE_REGISTRY

from .completion.pipeline import LinkPredictionPipeline
from .models.errors import IHTError
from .models.iht import IHTForLinkPrediction, IHTModel
from .models.iht_config import IHTConfig

if TYPE_CHECKING:
    from .evaluation.link_prediction import evaluate_model
    from .evaluation.metric import LinkPredictionMetric
    from .training.arguments import TrainingArguments
    from .training.collators import EncodeOnceCollator, IHTCollator, TableCollator
    from .training.run import train
    from .training.samplers import ClusterSampler

AutoConfig.register(IHTConfig.model_type, IHTConfig, exist_ok=True)
AutoModel.register(IHTConfig, IHTForLinkPrediction, exist_ok=True)
PIPELINE_REGISTRY.register_pipeline(
    "link-prediction", LinkPredictionPipeline, pt_model=AutoModel, type="text"
)

# Loaded on first use: predicting needs none of them, and `evaluate` and `datasets` are slow to import.
_LAZY = {
    "ClusterSampler": "training.samplers",
    "EncodeOnceCollator": "training.collators",
    "IHTCollator": "training.collators",
    "LinkPredictionMetric": "evaluation.metric",
    "TableCollator": "training.collators",
    "TrainingArguments": "training.arguments",
    "evaluate_model": "evaluation.link_prediction",
    "train": "training.run",
}

__all__ = [
    "ClusterSampler",
    "EncodeOnceCollator",
    "IHTCollator",
    "IHTConfig",
    "IHTError",
    "IHTForLinkPrediction",
    "IHTModel",
    "LinkPredictionMetric",
    "LinkPredictionPipeline",
    "TableCollator",
    "TrainingArguments",
    "evaluate_model",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_LAZY[name]}", __name__), name)
