"""A model's card, filled from the run that made it."""

import re
from importlib.resources import files
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..models.card_text import SNIPPET, with_checksum
from ..models.link_predictor import LinkPredictor

METRICS = {"mrr": "MRR", "mr": "MR", "hits_at_1": "Hits@1", "hits_at_3": "Hits@3", "hits_at_10": "Hits@10"}
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
# An underscore inside a word is inert, and "www." would start a link.
MARKUP = re.compile(r"[^\w ,()./-]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.", re.IGNORECASE)


def model_card(model: LinkPredictor, record: dict[str, Any]) -> str:
    graph, config = model.graph, model.config
    is_enlarged = bool(config.added_entities or config.added_triples)
    edge = graph.edges[:1]
    relation, is_reversed = divmod(int(edge.relations[0]), 2)
    head = int((edge.answers if is_reversed else edge.sources)[0])
    card = ModelCard.from_template(
        # The Hub would show the run's figures as those of the changed model.
        _metadata(
            record | {"validation": None} if is_enlarged or config.assessment else record, config.base_encoder
        ),
        template_str=(files(__package__) / "model_card.md").read_text(encoding="utf-8"),
        run=record,
        plain=_plain,
        count="{:,}".format,
        encoder=config.base_encoder,
        added=is_enlarged and {"entities": config.added_entities, "triples": config.added_triples},
        untrained=is_only_pretrained(model, record),
        refitted=config.assessment,
        before_refit=config.test_before_refit,
        fingerprint=model.model_fingerprint(),
        # As Python literals, which keep to one line and so cannot end the code block.
        snippet=SNIPPET.format(
            head=repr(graph.entities.ids[head]), relation=repr(graph.relations.ids[relation])
        ),
    )
    return with_checksum(f"{card}\n")


def is_only_pretrained(model: LinkPredictor, record: dict[str, Any]) -> bool:
    """Whether the model predicts by the graph's counts alone, with the weights that the package ships."""
    mix = getattr(model, "mix", None)
    kept_step = record["validation"]["step"] if record["validation"] else record["steps"]
    return mix is not None and not (kept_step or record.get("init_from") or mix.uses("learned"))


def _metadata(record: dict[str, Any], encoder: str) -> ModelCardData:
    """Has no `license`: that key is the model's, which is its owner's to choose."""
    dataset = " ".join(re.findall(r"[\w.-]+", record["dataset"]["name"])) or "graph"
    start = record.get("init_from") or ("" if record["settings"].get("random_init") else encoder)
    results = _results(record, dataset)
    return ModelCardData(
        library_name="transformers",
        tags=["knowledge-graph", "link-prediction", "iht"],
        base_model=start if HUB_ID.fullmatch(start) else None,
        model_name=f"{record['title']} on {dataset}" if results else None,
        eval_results=results,
    )


def _results(record: dict[str, Any], dataset: str) -> list[EvalResult] | None:
    """None for sampled candidates: the Hub shows these figures with no room for a caveat."""
    validation = record["validation"]
    if not validation or validation.get("sampled"):
        return None
    candidates = validation.get("candidates")
    among = f", among {candidates:,} candidates" if candidates else ""
    return [
        EvalResult(
            task_type="link-prediction",
            task_name="Link prediction",
            dataset_type="-".join(re.findall("[a-z0-9]+", dataset.lower())) or "graph",
            dataset_name=dataset,
            dataset_split="validation",
            metric_type=metric,
            metric_name=f"Validation {title} (filtered{among})",
            metric_value=round(float(validation[metric]), 4),
        )
        for metric, title in METRICS.items()
    ]


def _plain(text: str) -> str:
    """One line, with all that Markdown or HTML could act on escaped."""
    return MARKUP.sub(lambda match: f"&#{ord(match[0])};", " ".join(text.split()))
