"""iHT finds the missing links in a knowledge graph. Importing it registers its models and its pipeline."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .launch_time import collector_paused

with collector_paused():
    from transformers import AutoConfig, AutoModel
    from transformers.pipelines import PIPELINE_REGISTRY

    from . import logs  # noqa: F401
    from .completion.pipeline import LinkPredictionPipeline
    from .kernels.fast import EXACT, FAST
    from .models.errors import IHTError
    from .models.iht import IHTForLinkPrediction, IHTModel
    from .models.iht_config import IHTConfig
    from .models.kge_config import PretrainKGEConfig
    from .models.pretrain_kge import PretrainKGEForLinkPrediction
    from .models.scorers import Scorer, register_scorer

if TYPE_CHECKING:
    from .batches.iht_collators import EncodeOnceCollator, IHTCollator, TableCollator
    from .batches.kge_collators import PretrainKGECollator
    from .batches.samplers import ClusterSampler
    from .changes.exporting import export_links
    from .completion.doubts import doubt_links
    from .completion.outputs import write_outputs
    from .completion.placing import place
    from .completion.suggestions import suggest
    from .completion.vectors import export_vectors
    from .evaluation.classification import classify_triples
    from .evaluation.link_prediction import evaluate_model
    from .evaluation.metric import LinkPredictionMetric
    from .no_training.model import pretrained_model
    from .training.arguments import TrainingArguments
    from .training.run import train

for _model in (IHTForLinkPrediction, PretrainKGEForLinkPrediction):
    AutoConfig.register(_model.config_class.model_type, _model.config_class, exist_ok=True)
    AutoModel.register(_model.config_class, _model, exist_ok=True)
    _model.fast_kernels, _model.exact_kernels = FAST, EXACT
PIPELINE_REGISTRY.register_pipeline(
    "link-prediction", LinkPredictionPipeline, pt_model=AutoModel, type="text"
)

# Loaded on first use: predicting needs none of them, and `evaluate` and `datasets` are slow to import.
_LAZY = {
    "ClusterSampler": "batches.samplers",
    "EncodeOnceCollator": "batches.iht_collators",
    "IHTCollator": "batches.iht_collators",
    "LinkPredictionMetric": "evaluation.metric",
    "PretrainKGECollator": "batches.kge_collators",
    "TableCollator": "batches.iht_collators",
    "TrainingArguments": "training.arguments",
    "classify_triples": "evaluation.classification",
    "doubt_links": "completion.doubts",
    "evaluate_model": "evaluation.link_prediction",
    "export_links": "changes.exporting",
    "export_vectors": "completion.vectors",
    "place": "completion.placing",
    "pretrained_model": "no_training.model",
    "suggest": "completion.suggestions",
    "train": "training.run",
    "write_outputs": "completion.outputs",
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
    "PretrainKGECollator",
    "PretrainKGEConfig",
    "PretrainKGEForLinkPrediction",
    "Scorer",
    "TableCollator",
    "TrainingArguments",
    "classify_triples",
    "doubt_links",
    "evaluate_model",
    "export_links",
    "export_vectors",
    "place",
    "pretrained_model",
    "register_scorer",
    "suggest",
    "train",
    "write_outputs",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_LAZY[name]}", __name__), name)
