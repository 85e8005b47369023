"""iHT's model and stages, from a recipe."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from torch.nn import Module

from ..batches.iht_collators import BlendCollator, EncodeOnceCollator, IHTCollator, TableCollator
from ..batches.loader import Feed
from ..batches.samplers import ClusterSampler, QuerySampler, new_queries_per_entity
from ..models.iht import IHTForLinkPrediction
from ..models.iht_config import IHTConfig
from ..models.model_graph import ModelGraph
from ..ranks import Ranks
from .held_back import HeldBack, hold_back
from .iht_recipe import IHTRecipe
from .pretraining import counts_stage
from .stage import TRAINED_PER_VALIDATED, Rates, Stage, encoder_weights
from .transfer import Inheritance

TABLE_STEPS_PER_ENCODER_STEP = 4
# A blend goes through its queries once, or takes this many steps at least.
BLEND_BATCH, LEAST_BLEND_STEPS = 64, 30
# With fewer held-back triples the rates fall, so that the mix stays nearer to even.
TRIPLES_TO_FIT_A_MIX = 200
RELATION_RATE_FACTOR = 0.2


def build_model(recipe: IHTRecipe, graph: ModelGraph, init_from: str | None = None) -> IHTForLinkPrediction:
    settings = recipe.config_settings(IHTConfig) | {"context_width": recipe.context_width or None}
    model = IHTForLinkPrediction.from_text_encoder(
        recipe.text_encoder, graph, recipe.entity_layers or None, recipe.random_init, **settings
    )
    inheritance = Inheritance.of(model, init_from) if init_from else None
    if inheritance:
        inheritance.fill_shared(model)
    elif "counts" in recipe.stage_kinds:  # pre-training owes nothing to the shipped weights
        model.counts.initialize()
    if recipe.relation_init == "text":
        model.start_relations_from_text()
    if inheritance:
        inheritance.fill_known_rows(model)
        if model.mix and not inheritance.continues:  # what was learned on another graph is not trusted yet
            model.mix.keep_only("counts")
        elif model.mix and "mix.relations.weight" not in inheritance.weights:  # it starts as it ended
            model.mix.keep_only("learned")
    return model


def build_stages(
    recipe: IHTRecipe, model: IHTForLinkPrediction, validation: np.ndarray, seed: int, ranks: Ranks
) -> list[Stage]:
    """The recipe's stages train the learned part alone. With counts, a blend then fits its mix with them.

    The model keeps all its edges throughout. Only the batches lack those that are held back for the blend.
    """
    held_back = hold_back(model.graph, recipe.held_back_share) if model.mix else None
    graph, accumulation = held_back.rest if held_back else model.graph, recipe.gradient_accumulation_steps
    sight: Any = {"parts": ["learned"], "graph": graph}

    def begin() -> None:
        if model.mix:  # so that validation judges what these stages train
            model.mix.keep_only("learned")

    queries, entities = len(graph.edges), len(graph.entities)
    context = 1 + min(recipe.num_neighbors, math.ceil(queries / len(graph.trained_entities)))
    table_texts, context_texts = math.ceil(entities / ranks.count), 2 * len(validation) * context
    validated_texts = min(entities, recipe.validation_candidates + context_texts)
    validated_texts = math.ceil((validated_texts + context_texts * recipe.early_fusion) / ranks.count)

    def encoder_stage(
        name: str, epochs: float, queries_per_step: float, texts: int, walks: bool = True, **parts: Any
    ) -> Stage:
        return Stage(
            name,
            steps=max(recipe.min_steps, math.ceil(epochs * queries / (queries_per_step * ranks.count))),
            time_share=1 - recipe.table_share,
            step_share=1,
            learning_rates=_context_rates(recipe, model)
            + _term_rates(recipe, model, walks)
            + _entity_rates(recipe, model),
            begin=begin,
            reads_encodings=False,
            texts_per_step=texts,
            queries_per_step=math.ceil(queries_per_step),
            table_texts=table_texts,
            steps_per_validation=math.ceil(TRAINED_PER_VALIDATED * validated_texts / texts),
            patience=recipe.patience,
            **parts,
        )

    def paper(seed: int) -> Stage:
        size = min(recipe.batch_size, queries)
        batches = max(accumulation, round(recipe.total_batch_size / (recipe.batch_size * ranks.count)))
        texts = min(entities, recipe.negatives + size * (1 + context)) + size * context * recipe.early_fusion
        return encoder_stage(
            "paper",
            recipe.epochs,
            queries_per_step=size * batches,
            texts=texts * batches,
            feed=Feed(
                partial(QuerySampler, graph.edges, size, seed),
                partial(IHTCollator, model, recipe.negatives, **sight),
                batches,
            ),
            size_flags="--batch_size or --negatives",
        )

    def encode_once(seed: int) -> Stage:
        size = recipe.batch_entities * ranks.count
        texts = math.ceil(min(size, len(graph.trained_entities)) / ranks.count) * accumulation
        return encoder_stage(
            "encode-once",
            recipe.encode_once_epochs,
            queries_per_step=texts * new_queries_per_entity(graph.edges, graph.trained_entities),
            texts=texts,
            feed=Feed(
                partial(ClusterSampler, graph.edges, graph.trained_entities, size, recipe.cluster_size, seed),
                partial(EncodeOnceCollator, model, ranks, recipe.encode_once_paths, **sight),
                accumulation,
                is_shared=True,
            ),
            size_flags="--batch_entities",
            walks=recipe.encode_once_paths,
        )

    def table(seed: int) -> Stage:
        size = min(recipe.table_batch_size * ranks.count, queries)
        steps = math.ceil(recipe.table_epochs * queries / (size * accumulation))
        # What ranking a query costs beside training on one, which also has its walk and its gradients.
        ranked = max(1.0, min(entities, recipe.validation_candidates) / recipe.table_negatives / 8)
        return Stage(
            "table",
            steps=max(TABLE_STEPS_PER_ENCODER_STEP * recipe.min_steps, steps),
            time_share=recipe.table_share,
            step_share=2,
            learning_rates=_context_rates(recipe, model) + _term_rates(recipe, model),
            feed=Feed(
                partial(QuerySampler, graph.edges, size, seed),
                partial(
                    TableCollator, model, recipe.table_negatives, recipe.reached_negatives, ranks, **sight
                ),
                accumulation,
                is_shared=True,
            ),
            size_flags="--table_batch_size or --table_negatives",
            is_mostly_walking=model.config.hops > 1,
            begin=begin,
            reads_encodings=True,
            texts_per_step=0,
            queries_per_step=math.ceil(size / ranks.count) * accumulation,
            table_texts=0,
            steps_per_validation=math.ceil(TRAINED_PER_VALIDATED * 2 * len(validation) * ranked / size),
            patience=recipe.patience,
            ranked_share=min(1.0, recipe.table_negatives / entities),
        )

    counts = partial(counts_stage, recipe, model, ranks)
    builders: dict[str, Callable[[int], Stage]] = {
        "paper": paper,
        "encode_once": encode_once,
        "table": table,
        "counts": counts,
    }
    stages = [builders[kind](seed + (index << 32)) for index, kind in enumerate(recipe.stage_kinds)]
    if held_back:
        stages.append(_blend(recipe, model, held_back, seed + (len(stages) << 32), ranks))
    return stages


def _blend(
    recipe: IHTRecipe, model: IHTForLinkPrediction, held_back: HeldBack, seed: int, ranks: Ranks
) -> Stage:
    """Its batch is the same on any number of ranks, since it has too few steps to spare any."""
    mix, queries = model.mix, len(held_back.edges)
    assert mix
    size, trust = min(BLEND_BATCH, queries), min(1.0, queries / 2 / TRIPLES_TO_FIT_A_MIX)
    steps, queries_per_step = max(LEAST_BLEND_STEPS, queries // size), math.ceil(size / ranks.count)
    return Stage(
        "blend",
        steps=steps,
        time_share=0.15,
        step_share=0.3,
        learning_rates=[
            (trust * recipe.mix_learning_rate, [mix.shared]),
            (trust * recipe.mix_learning_rate * RELATION_RATE_FACTOR, [mix.relations.weight]),
            (trust * recipe.counts_learning_rate, list(model.counts.parameters())),
        ],
        feed=Feed(
            partial(QuerySampler, held_back.edges, size, seed),
            partial(BlendCollator, model, held_back.rest, recipe.table_negatives, ranks),
            is_shared=True,
        ),
        size_flags="--table_negatives",
        reads_encodings=True,
        texts_per_step=queries_per_step * (1 + recipe.num_neighbors) * recipe.early_fusion,
        queries_per_step=queries_per_step,
        table_texts=0,
        steps_per_validation=steps,  # only at its end, since ranking with the counts is slow
        ranked_share=min(1.0, recipe.table_negatives / len(model.graph.entities)),
        blends=True,
        reads_counts=True,
        is_mostly_walking=True,
        begin=partial(mix.set_all, learned=0.5, counts=0.5),
        settle=mix.settle,
    )


def _context_rates(recipe: IHTRecipe, model: IHTForLinkPrediction) -> Rates:
    """A few weights act on the logits directly, and have further to go than the rest."""
    quick = dict.fromkeys(("log_scale", "gates"), recipe.bonus_learning_rate)
    return _by_part(model.iht.context, quick, recipe)


def _term_rates(recipe: IHTRecipe, model: IHTForLinkPrediction, walks: bool = True) -> Rates:
    """With no paths in its batches, a term that reads them would learn from the source alone. It stays."""
    rates: Rates = []
    for term in model.terms:
        if term is not model.counts and (walks or not (term.reads_paths and model.config.hops)):
            rates += _by_part(
                term, {part: getattr(recipe, name) for part, name in term.rates.items()}, recipe
            )
    return rates


def _by_part(module: Module, rates: dict[str, float], recipe: IHTRecipe) -> Rates:
    """The weights of `module`, each at the rate of the part that it is in, or else at the usual one."""
    return [
        (rates.get(name.split(".")[0], recipe.learning_rate), [weight])
        for name, weight in module.named_parameters()
    ]


def _entity_rates(recipe: IHTRecipe, model: IHTForLinkPrediction) -> Rates:
    entity = model.iht.entity
    if recipe.random_init:
        return [(recipe.learning_rate, list(entity.parameters()))]
    rates = [(recipe.encoder_learning_rate, encoder_weights(entity.encoder, recipe))]
    if recipe.early_fusion:
        rates.append((recipe.learning_rate, list(entity.relation_tokens.parameters())))
    return rates
