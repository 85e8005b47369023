"""iHT's recipes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from datasets_scripts import KnowledgeGraph

from ..models.count_term import COUNTS
from ..models.errors import IHTError
from ..models.kge_config import NO_TEXT, WORD_AVERAGE
from ..models.path_bonus import PATHS
from ..models.settings import Need, setting
from ..models.terms import ALL_OFF, TERMS, TermSettings
from .recipe import Recipe, stage_of

STAGE_KINDS = ("paper", "encode_once", "table", "counts")
PAPER_STAGE, ENCODE_ONCE, TABLE, COUNTS_STAGE = map(stage_of, STAGE_KINDS)
RESIDUAL = Need("residual_query", lambda recipe: recipe.residual_query)
BOTH_KINDS = Need(
    "a table stage beside one that trains the encoder",
    lambda recipe: TABLE.holds(recipe) and recipe.trains_encoder,
)
WALKS_AND_ENCODE_ONCE = Need(
    "paths and the stage encode_once", lambda recipe: PATHS.holds(recipe) and ENCODE_ONCE.holds(recipe)
)
WALKS_AND_TABLE = Need(
    "paths and the stage table", lambda recipe: PATHS.holds(recipe) and TABLE.holds(recipe)
)
QUICK_WEIGHTS = Need(
    "a bonus, relation_gates or the cosine",
    lambda recipe: (
        recipe.relation_gates
        or recipe.similarity == "cosine"
        or any(term.is_on(recipe) and "bonus_learning_rate" in term.rates.values() for term in TERMS)
    ),
)


@dataclass(frozen=True)
class IHTRecipe(TermSettings, Recipe):
    """Each score term declares its own settings, which `TermSettings` brings in."""

    family = "iHT"
    known_stages = STAGE_KINDS

    max_tokens: int = setting(32, "tokens of an entity's text", low=3)
    similarity: str = setting("cosine", "how queries and entities are compared", choices=("dot", "cosine"))
    num_neighbors: int = setting(4, "neighbours in a query's context; 0 is iHT-E", high=512)
    early_fusion: bool = setting(False, "give the entity Transformer the relation too")
    context_layers: int = setting(1, "layers of the context Transformer", low=1)
    context_width: int = setting(192, "its width; 0 is the encoder's")
    residual_query: bool = setting(True, "start a query from its source's vector")
    relation_gates: bool = setting(
        True, "add that vector as scaled and turned by the relation", needs=RESIDUAL
    )
    int8_encoding: bool = setting(True, "on a CPU without bf16, encode a large table with 8-bit products")
    relation_init: str = setting("random", "what relation embeddings start from", choices=("random", "text"))

    stages: str = setting("encode_once,table", f"comma-separated, of {', '.join(STAGE_KINDS)}")
    epochs: float = setting(
        10.0, "paper stage: passes over the triples, in both directions", needs=PAPER_STAGE
    )
    batch_size: int = setting(128, "paper stage: queries per batch and device", low=1, needs=PAPER_STAGE)
    total_batch_size: int = setting(
        0, "paper stage: queries per step, reached by accumulation; 0 is none", needs=PAPER_STAGE
    )
    negatives: int = setting(1000, "paper stage: negatives that a batch shares", low=1, needs=PAPER_STAGE)
    encode_once_epochs: float = setting(
        2.0, "encode-once stage: passes over the triples, roughly", needs=ENCODE_ONCE
    )
    encode_once_paths: bool = setting(
        True, "encode-once stage: walk paths too; a GPU would wait for them", needs=WALKS_AND_ENCODE_ONCE
    )
    table_epochs: float = setting(
        3.0, "table stage: passes over the triples, in both directions", needs=TABLE
    )
    table_batch_size: int = setting(256, "table stage: queries per batch and device", low=1, needs=TABLE)
    table_negatives: int = setting(2048, "table stage: negatives that a batch shares", low=1, needs=TABLE)
    reached_negatives: int = setting(
        32, "table stage: a query's own negatives, from its walk", low=1, needs=WALKS_AND_TABLE
    )
    table_share: float = setting(
        0.25, "table stage: its share of --max_minutes", low=0.01, high=0.99, needs=BOTH_KINDS
    )
    cuts: int = setting(
        192, "counts stage: how many graphs are cut out of the given ones", low=1, needs=COUNTS_STAGE
    )
    cut_epochs: float = setting(
        2.0, "counts stage: passes over the cuts' questions, roughly", needs=COUNTS_STAGE
    )
    held_back_share: float = setting(
        0.04,
        "blend stage: the share of training triples kept for it alone; 0 leaves it out",
        high=0.5,
        needs=COUNTS,
    )
    min_steps: int = setting(
        100, "a stage that trains the encoder takes this many, a table stage 4 times", low=1
    )
    patience: int = setting(
        2, "with no limit given, a stage ends after this many validations without a gain; 0 is never"
    )

    learning_rate: float = setting(1e-3, "for weights that start at random")
    bonus_learning_rate: float = setting(
        2e-2, "for the bonus, the gates and the scale of the cosine", needs=QUICK_WEIGHTS
    )
    mix_learning_rate: float = setting(
        5e-2, "blend stage: for the mix; a relation's own gets a fifth", needs=COUNTS
    )

    @property
    def title(self) -> str:
        return "iHT-G" if self.num_neighbors else "iHT-E"

    @property
    def trains_encoder(self) -> bool:
        return bool(set(self.stage_kinds) - {"table", "counts"})

    @property
    def draws_clusters(self) -> bool:
        return "encode_once" in self.stage_kinds

    @property
    def counts_graph(self) -> bool:
        return self.graph_counts

    def for_refit(self) -> "IHTRecipe":
        return replace(self, held_back_share=0.0)


PAPER = IHTRecipe(
    text_encoder="google-bert/bert-base-uncased",
    entity_layers=9,
    freeze_word_embeddings=False,
    max_tokens=27,
    pooling="cls",
    similarity="dot",
    num_neighbors=5,
    context_layers=3,
    context_width=0,
    residual_query=False,
    relation_gates=False,
    int8_encoding=False,
    dropout=0.1,
    stages="paper",
    total_batch_size=2048,
    min_steps=1,
    patience=0,
    stretch=1.0,
    learning_rate=5e-4,
    encoder_learning_rate=3e-5,
    max_grad_norm=0.0,
    keep="last",
    **ALL_OFF,
)
# What a stage trains on at most, unless it is given the time for more.
MOST_TRIPLES = {"encode_once_epochs": 40e6, "table_epochs": 10e6}
DEFAULT_ON_GPU = {
    "text_encoder": "sentence-transformers/all-mpnet-base-v2",
    "batch_entities": 1024,
    "encode_once_epochs": 20,
    "table_batch_size": 1024,
    "table_epochs": 6,
    "table_negatives": 8192,
}
# With no paths to lean on, the encoder learns all, and it does so better in many small steps.
INDUCTIVE_ON_CPU = {"batch_entities": 96, "encoder_learning_rate": 1e-4}
# Whatever loads the model indexes its texts anew, which takes some seconds at this size.
MOST_ENTITIES_FOR_WORDS = 250_000


def is_inductive(graph: KnowledgeGraph) -> bool:
    """Whether every validation triple has an entity that training never sees."""
    trained = np.zeros(graph.num_entities, dtype=bool)
    trained[graph.train[:, ::2]] = True
    return len(graph.validation) > 0 and not trained[graph.validation[:, ::2]].all(axis=1).any()


def default_recipe(graph: KnowledgeGraph, on_gpu: bool, minutes: float | None) -> IHTRecipe:
    """The denser a graph, the more its edges say beside its texts, and the longer its table stage.

    On a sparse graph that stage is soon done, so a longer budget goes to the encoder. On an inductive graph
    the model reads no edges, however many there are.
    """
    inductive = is_inductive(graph)
    density = 0 if inductive else 2 * len(graph.train) / graph.num_entities
    if_sparse = IHTRecipe.table_share * float(np.clip((10 / (minutes or 10)) ** 0.5, 0.4, 1))
    share = float(np.interp(density, (8, 32), (if_sparse, 0.85)))
    fitted: dict[str, Any] = {"table_share": round(share, 2)}
    # Shared words slow a table step, and beside paths they pay only on some graphs.
    fitted["word_bonus"] = inductive and graph.num_entities <= MOST_ENTITIES_FOR_WORDS
    on_cpu = INDUCTIVE_ON_CPU if inductive else {}
    recipe = IHTRecipe().updated(fitted | (DEFAULT_ON_GPU if on_gpu else on_cpu))
    most = {name: round(triples / len(graph.train), 2) for name, triples in MOST_TRIPLES.items()}
    return recipe.updated({name: min(epochs, getattr(recipe, name)) for name, epochs in most.items()})


def _is_a_variant_of_the_paper(recipe: IHTRecipe, chosen: Mapping[str, Any]) -> bool:
    """Each is asked for to see what it does alone. Counts would bring back edges and pre-trained weights."""
    asks_for_no_edges = "num_neighbors" in chosen and not recipe.num_neighbors
    return asks_for_no_edges or recipe.random_init or recipe.early_fusion


def resolve_recipe(
    base: str,
    chosen: Mapping[str, Any],
    graph: KnowledgeGraph,
    on_gpu: bool,
    minutes: float | None = None,
) -> IHTRecipe:
    """Fits a named recipe to the device, graph and time. What the user has `chosen` always holds."""
    recipe = PAPER if base == "paper" else default_recipe(graph, on_gpu, minutes)
    if is_inductive(graph):
        recipe = replace(recipe, num_neighbors=0)
    if recipe.updated(chosen).early_fusion:
        recipe = replace(recipe, stages="paper")
    if _is_a_variant_of_the_paper(recipe.updated(chosen), chosen):
        recipe = recipe.updated({"graph_counts": False})
    if on_gpu and base == "default" and "table" in recipe.updated(chosen).stage_kinds:
        recipe = replace(recipe, encode_once_paths=False)  # the table stage learns them
    recipe = recipe.updated(chosen)
    if recipe.early_fusion and set(recipe.stage_kinds) != {"paper"}:
        raise IHTError("With early fusion a source's vector depends on its query, so stages must be `paper`.")
    if "counts" in recipe.stage_kinds and not recipe.graph_counts:
        raise IHTError("The stage `counts` trains the network of the counts, so it needs --graph_counts.")
    if recipe.text_encoder in (NO_TEXT, WORD_AVERAGE):
        raise IHTError("iHT reads every entity from its text, so it needs a text encoder like BERT.")
    return recipe
