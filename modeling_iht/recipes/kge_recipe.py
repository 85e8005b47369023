"""The embedding models' settings, and their default recipe."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import pyarrow.compute as pc

from datasets_scripts import KnowledgeGraph

from ..models.edges import EdgeIndex
from ..models.errors import IHTError
from ..models.kge_config import NO_TEXT, WORD_AVERAGE
from ..models.kge_losses import LOSSES
from ..models.scorers import BUILT_IN, SCORERS, scorer_title
from ..models.settings import Need, setting
from .kge_paper import nearest_benchmark, paper_settings
from .recipe import TRAINED_ENCODER, TRANSFORMER, Recipe, stage_of

STAGE_KINDS = ("encoder", "projection", "words", "table")
DEFAULT_WIDTH = 256
NEARLY_EVERY = 0.8

TABLE, PROJECTIONS, ROW_UPDATES = (
    stage_of("table"),
    stage_of("encoder", "projection"),
    stage_of("words", "table"),
)
TEXT_STAGE = stage_of("encoder", "projection", "words")
TEXT_QUERIES = Need(
    "a text stage that does not draw clusters",
    lambda recipe: len(set(recipe.stage_kinds) - {"table"}) > recipe.draws_clusters,
)
TEXT_EPOCHS = Need(
    f"{TEXT_QUERIES.words}, and text_steps 0",
    lambda recipe: TEXT_QUERIES.holds(recipe) and not recipe.text_steps,
)
TABLE_EPOCHS = Need("the stage table, and steps 0", lambda recipe: TABLE.holds(recipe) and not recipe.steps)
CLUSTER_EPOCHS = Need(
    "an encoder stage on clusters, and text_steps 0",
    lambda recipe: recipe.draws_clusters and not recipe.text_steps,
)
DISTANCE = Need(
    "a scorer that measures a distance", lambda recipe: len(set(SCORERS[recipe.scorer].metrics)) > 1
)
RANDOM_START = Need("word-average, or no text encoder", lambda recipe: not TRANSFORMER.holds(recipe))
RANGE = Need(
    "a BERT-like text encoder, or a scorer with phases",
    lambda recipe: (
        TRANSFORMER.holds(recipe) or recipe.scorer not in BUILT_IN or SCORERS[recipe.scorer].rotates
    ),
)
MARGIN = Need("another loss than softmax", lambda recipe: recipe.loss != "softmax")
ADVERSARIAL = Need("the loss self_adversarial", lambda recipe: recipe.loss == "self_adversarial")
ANCHORS = Need(
    "a text encoder, a table stage, and a penalty under softmax or softplus",
    lambda recipe: (
        recipe.text_encoder != NO_TEXT
        and TABLE.holds(recipe)
        and recipe.regularization
        and recipe.loss in ("softmax", "softplus")
    ),
)
SHARED = Need(
    "shared negatives", lambda recipe: recipe.negative_sampling == "shared" or recipe.draws_clusters
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class KGERecipe(Recipe):
    family = "the embedding models"
    known_stages = STAGE_KINDS

    scorer: str = "transe"
    text_encoder: str = setting(
        Recipe.text_encoder, f"BERT-like Hub model or folder, {WORD_AVERAGE} or {NO_TEXT}"
    )
    dropout: float = setting(
        Recipe.dropout, "0 switches off the encoder's own", high=0.9, needs=TRAINED_ENCODER
    )
    dimension: int = setting(
        DEFAULT_WIDTH, "real, complex or quaternion numbers per entity", low=1, high=16384
    )
    norm: int = setting(2, "of the distance, in TransE, RotatE and pRotatE", choices=(1, 2), needs=DISTANCE)
    reciprocal: bool = setting(True, "give a relation a vector for each direction")
    vector_range: float = setting(
        1.0, "scales the encoder's tanh, and is a phase of pi", low=1e-6, needs=RANGE
    )
    init_range: float = setting(
        1e-3, "how far from zero a table starts without text", low=1e-9, needs=RANDOM_START
    )

    loss: str = setting("softmax", "what a query's negatives cost", choices=tuple(LOSSES))
    margin: float = setting(0.0, "gamma, in every loss but softmax", needs=MARGIN)
    adversarial_temperature: float = setting(1.0, "of the self-adversarial loss", needs=ADVERSARIAL)
    regularization: float = setting(
        0.07, "weight of N3 under softmax, of mean squares under softplus, else of L3"
    )
    anchor_edges: float = setting(
        8.0, "how many edges a text is worth, when N3 holds an entity to it; 0 is none", needs=ANCHORS
    )
    negative_sampling: str = setting(
        "shared", "a batch shares its negatives, or each query has its own", choices=("shared", "own")
    )
    mask_known: bool = setting(True, "a query's other training answers are no shared negatives", needs=SHARED)
    spare_source: bool = setting(
        False, "under a symmetric relation, the source is no shared negative", needs=SHARED
    )
    frequency_weights: bool = setting(False, "a triple counts for less the more answers its queries have")

    stages: str = setting(
        "encoder,projection,table", f"comma-separated, in order, of {', '.join(STAGE_KINDS)}"
    )
    encoder_batches: str = setting(
        "clusters",
        "encode each text of a subgraph once, or batch as the other stages do",
        choices=("clusters", "queries"),
        needs=TRAINED_ENCODER,
    )
    encoder_epochs: float = setting(
        0.1, "encoder stage on clusters: passes over the triples, roughly", needs=CLUSTER_EPOCHS
    )
    text_epochs: float = setting(
        3.0, "other text stages: passes over the triples, in both directions", needs=TEXT_EPOCHS
    )
    text_steps: int = setting(0, "text stages: steps, in place of epochs; 0 is not set", needs=TEXT_STAGE)
    text_batch_size: int = setting(
        512, "text stages: queries per batch and device", low=1, needs=TEXT_QUERIES
    )
    text_negatives: int = setting(256, "text stages: uniform negatives", low=1, needs=TEXT_QUERIES)
    epochs: float = setting(
        12.0, "table stage: passes over the triples, in both directions", needs=TABLE_EPOCHS
    )
    steps: int = setting(0, "table stage: steps, in place of epochs; 0 is not set", needs=TABLE)
    batch_size: int = setting(512, "table stage: queries per batch and device", low=1, needs=TABLE)
    negatives: int = setting(256, "table stage: uniform negatives", low=1, needs=TABLE)
    split_batches: bool = setting(False, "text_batch_size and batch_size are for all devices together")
    min_steps: int = setting(
        20, "an encoder stage on clusters takes at least this many, others 20 times", low=1
    )

    optimizer: str = setting(
        "adagrad", "of the tables and word vectors", choices=("adagrad", "adam"), needs=ROW_UPDATES
    )
    learning_rate: float = setting(0.2, "for the tables and word vectors", needs=ROW_UPDATES)
    encoder_learning_rate: float = setting(
        1e-4, "for pre-trained weights; unless set, less for a larger encoder", needs=TRAINED_ENCODER
    )
    projection_learning_rate: float = setting(1e-3, "for the two projections", needs=PROJECTIONS)

    @property
    def title(self) -> str:
        return ("" if self.text_encoder == NO_TEXT else "Pretrain-") + scorer_title(self.scorer)

    @property
    def trains_encoder(self) -> bool:
        return "encoder" in self.stage_kinds

    @property
    def draws_clusters(self) -> bool:
        return self.trains_encoder and self.encoder_batches == "clusters"

    @property
    def uses_adamw(self) -> bool:
        return bool(PROJECTIONS.holds(self))


# A distance is a logit, so those vectors must be larger, with larger steps and a lighter penalty to match.
FOR_DISTANCES = {"vector_range": 8, "learning_rate": 1, "regularization": 1e-3, "anchor_edges": 64}
BY_SCORER: dict[str, dict[str, Any]] = {
    # No translation ranks a symmetric relation's answers above the source, and trying ruins the rest.
    "transe": {"spare_source": True, "learning_rate": 0.8, "batch_size": 256, "negatives": 128},
    "protate": {"vector_range": 6, "learning_rate": 0.4, "regularization": 3e-3},
    "quate": {"learning_rate": 0.3, "regularization": 0.25},
}
# For a dot product, and for a distance.
MARGINS = {"max_margin": (1, 4), "self_adversarial": (0, 12), "softplus": (0, 4)}


def default_settings(asked: KGERecipe, graph: KnowledgeGraph) -> dict[str, Any]:
    """What suits this scorer, loss and text encoder on this graph."""
    scorer, loss = SCORERS[asked.scorer], asked.loss
    is_distance = "dot" not in scorer.metrics
    rate, penalty = "learning_rate", "regularization"
    settings: dict[str, Any] = {
        "dimension": DEFAULT_WIDTH // scorer.parts,
        rate: KGERecipe.learning_rate,
        penalty: KGERecipe.regularization,
    }
    settings |= (FOR_DISTANCES if is_distance else {}) | BY_SCORER.get(asked.scorer, {})
    if loss != "softmax":  # N3's weight would mean something else, and a margin of 0 nothing at all
        settings |= {penalty: 0, "anchor_edges": 0, "margin": MARGINS[loss][is_distance]}
    if loss == "softplus":  # it counts each negative as much as the answer, so hundreds would drown it
        settings |= {"negative_sampling": "own", "negatives": 16, "text_negatives": 16}
        settings[penalty] = 0 if is_distance else 0.1
    lighter = {penalty: round(0.4 * settings[penalty], 6)}
    if held_out_links_restate_training(graph):  # then memorising is the job, and no longer overfitting
        settings |= lighter | {rate: round(1.5 * settings[rate], 6)}
    if asked.text_encoder == NO_TEXT and loss == "softmax" and not is_distance:
        # Answers that compete bound each other's dot products, at less cost than N3 towards zero.
        settings |= lighter | {"mask_known": False}
    return settings


def resolve_recipe(
    scorer: str,
    base: str,
    chosen: Mapping[str, Any],
    graph: KnowledgeGraph,
    on_gpu: bool,
    minutes: float | None = None,
) -> KGERecipe:
    """Fits a named recipe to the scorer and the graph. What the user has `chosen` always holds."""
    recipe = KGERecipe(scorer=scorer)
    asked = {name: value for name, value in asdict(recipe.updated(chosen)).items() if name in chosen}
    if "text_encoder" not in asked and not has_entity_text(graph):
        logger.info(
            f"{graph.name} has no entity text, so the text encoder is {NO_TEXT}. "
            "To read its ids, name one with --text_encoder."
        )
        asked["text_encoder"] = NO_TEXT
    if base == "paper":
        benchmark = nearest_benchmark(graph)
        logger.info(f"The paper recipe takes Table 6's settings for {benchmark}.")
        recipe = recipe.updated(paper_settings(scorer, benchmark, len(graph.train), asked))
        # Table 6 counts steps, which would otherwise win over the epochs that were asked for.
        recipe = recipe.updated({f"{phase}steps": 0 for phase in ("", "text_") if f"{phase}epochs" in asked})
    else:
        recipe = recipe.updated(default_settings(recipe.updated(asked), graph))
    possible = {NO_TEXT: ["table"], WORD_AVERAGE: ["words", "table"]}.get(asked.get("text_encoder", ""))
    recipe = replace(recipe, stages=",".join(possible or recipe.stage_kinds)).updated(asked)
    possible = possible or ["encoder", "projection", "table"]
    if recipe.stage_kinds != [kind for kind in possible if kind in recipe.stage_kinds]:
        raise IHTError(f"With this text encoder, stages must be some of {','.join(possible)}, in that order.")
    return recipe


def held_out_links_restate_training(graph: KnowledgeGraph) -> bool:
    """Whether training already joins the two entities of nearly every validation triple."""
    edges = EdgeIndex.from_triples(graph.train, graph.num_entities, graph.num_relations)
    return bool((edges.links_between(graph.validation) > 0).sum() > NEARLY_EVERY * len(graph.validation))


def has_entity_text(graph: KnowledgeGraph) -> bool:
    """An entity that was given no name has its id for one."""
    entities = graph.entities
    has_text = pc.or_(
        pc.not_equal(entities["name"], entities["id"]), pc.not_equal(entities["description"], "")
    )
    return bool(pc.any(has_text).as_py())
