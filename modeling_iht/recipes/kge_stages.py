"""Pretrain-KGE's model and stages, from a recipe."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from ..batches.kge_collators import PretrainKGECollator, SubgraphCollator
from ..batches.loader import Feed
from ..batches.samplers import ClusterSampler, QuerySampler, TripleSampler, new_queries_per_entity
from ..kernels.row_optimizer import RowOptimizer
from ..models.model_graph import ModelGraph
from ..models.pretrain_kge import PretrainKGEForLinkPrediction
from ..ranks import ALONE, Ranks
from .kge_recipe import KGERecipe
from .stage import TRAINED_PER_VALIDATED, Rates, Stage, encoder_weights
from .transfer import Inheritance
from .untrained_entities import place_at_random, place_untrained_entities

TIME_SHARES = {"encoder": 0.25, "projection": 0.2, "words": 0.3, "table": 0.55}
CHEAP_STEPS_PER_ENCODER_STEP = 20
EPSILONS = {"adam": 1e-8, "adagrad": 1e-10}


def build_model(
    recipe: KGERecipe, graph: ModelGraph, init_from: str | None = None
) -> PretrainKGEForLinkPrediction:
    model = PretrainKGEForLinkPrediction.from_text_encoder(
        recipe.text_encoder,
        graph,
        recipe.entity_layers or None,
        recipe.random_init,
        **recipe.config_settings(PretrainKGEForLinkPrediction.config_class),
    )
    if init_from:
        inheritance = Inheritance.of(model, init_from)
        inheritance.fill_shared(model)
        inheritance.fill_known_rows(model)
        # On other entities, the text stages lay the tables out anew, and old rows would not fit in.
        if inheritance.continues or not model.reads_text:
            model.inheritance = inheritance
        if not model.reads_text:
            is_known = inheritance.old_rows["entity"] >= 0
            place_at_random(model.entities.weight, np.flatnonzero(~is_known), np.flatnonzero(is_known))
    return model


def build_stages(
    recipe: KGERecipe, model: PretrainKGEForLinkPrediction, validation: np.ndarray, seed: int, ranks: Ranks
) -> list[Stage]:
    graph, scorer_weights = model.graph, list(model.scorer.parameters())
    queries, entities = len(graph.edges), len(graph.entities)
    shared, accumulation = recipe.negative_sampling == "shared", recipe.gradient_accumulation_steps
    sharing = ranks if recipe.split_batches else ALONE  # those that work on one batch
    options: Any = {
        "frequency_weights": recipe.frequency_weights,
        "spare_source": recipe.spare_source,
        "mask_known": recipe.mask_known,
    }

    def length(steps: int, epochs: float, queries_per_step: float, least: int) -> dict[str, Any]:
        queries_per_step *= accumulation
        count = steps or max(least, math.ceil(epochs * queries / (queries_per_step * ranks.count)))
        return {
            "steps": count,
            "step_share": count,
            "stretches": not steps,
            "queries_per_step": math.ceil(queries_per_step),
        }

    def by_queries(name: str, seed: int, read: str, rates: Rates, **parts: Any) -> Stage:
        steps, epochs, size, negatives = (
            (recipe.steps, recipe.epochs, recipe.batch_size, recipe.negatives)
            if name == "table"
            else (recipe.text_steps, recipe.text_epochs, recipe.text_batch_size, recipe.text_negatives)
        )
        size, prefix = min(size, queries), "" if name == "table" else "text_"
        ranked_share = min(1.0, (size * shared + negatives) / entities)
        validation_cost = 2 * len(validation) / 3 / ranked_share  # in queries trained, which cost three times
        sampler = partial(TripleSampler if shared else QuerySampler, graph.edges, size, seed)

        def make_collator() -> PretrainKGECollator:
            is_anchored = name == "table" and recipe.anchor_edges > 0 and model.reads_text
            model.anchors = text_anchors(model, recipe.anchor_edges) if is_anchored else None
            return PretrainKGECollator(
                model, negatives, shared, read, anchored=is_anchored, ranks=sharing, **options
            )

        usual: dict[str, Any] = {
            "feed": Feed(sampler, make_collator, accumulation, is_shared=recipe.split_batches),
            "size_flags": f"--{prefix}batch_size or --{prefix}negatives",
            "reads_encodings": read != "tokens",
            "texts_per_step": 0,
            "ranked_share": ranked_share,
            "table_texts": 0,
            "steps_per_validation": math.ceil(TRAINED_PER_VALIDATED * validation_cost / size),
            "settle": model.initialize_tables,
        }
        least = CHEAP_STEPS_PER_ENCODER_STEP * recipe.min_steps
        return Stage(
            name,
            time_share=TIME_SHARES[name],
            learning_rates=rates,
            **length(steps, epochs, size / sharing.count, least),
            **usual | parts,
        )

    def projection_rates() -> Rates:
        projections = [*model.text.entities.parameters(), *model.text.relations.parameters()]
        return [(recipe.projection_learning_rate, projections + scorer_weights)]

    def by_rows(l3: float = 0.0) -> Any:
        return partial(RowOptimizer, kind=recipe.optimizer, epsilon=EPSILONS[recipe.optimizer], l3=l3)

    def encoder(seed: int) -> Stage:
        rates = [(recipe.encoder_learning_rate, encoder_weights(model.text.transformer.encoder, recipe))]
        stage = by_queries("encoder", seed, "tokens", rates + projection_rates())
        texts = min(entities, math.ceil(stage.queries_per_step / accumulation) * (3 + recipe.text_negatives))
        if recipe.encoder_batches == "clusters":
            texts = min(recipe.batch_entities, len(graph.trained_entities))
            per_step = texts * new_queries_per_entity(graph.edges, graph.trained_entities)
            sizes = recipe.batch_entities, recipe.cluster_size
            sampler = partial(ClusterSampler, graph.edges, graph.trained_entities, *sizes, seed)
            stage = replace(
                stage,
                feed=Feed(sampler, partial(SubgraphCollator, model, **options), accumulation),
                size_flags="--batch_entities",
                **length(recipe.text_steps, recipe.encoder_epochs, per_step, recipe.min_steps),
            )
        table_texts = math.ceil(entities / ranks.count)
        return replace(
            stage,
            time_share=stage.time_share
            + TIME_SHARES["projection"] * ("projection" not in recipe.stage_kinds),
            texts_per_step=texts * accumulation,
            table_texts=table_texts,
            steps_per_validation=math.ceil(TRAINED_PER_VALIDATED * table_texts / texts),
        )

    def projection(seed: int) -> Stage:
        return by_queries("projection", seed, "encodings", projection_rates())

    def words(seed: int) -> Stage:
        weights = [model.text.words.weight, model.relations.weight, *scorer_weights]
        return by_queries(
            "words", seed, "tokens", [(recipe.learning_rate, weights)], make_row_optimizer=by_rows()
        )

    def table(seed: int) -> Stage:
        # The other two losses have their penalty in the model's own loss.
        l3 = recipe.regularization if recipe.loss in ("max_margin", "self_adversarial") else 0.0
        return by_queries(
            "table",
            seed,
            "tables",
            [(recipe.learning_rate, [model.entities.weight, model.relations.weight, *scorer_weights])],
            make_row_optimizer=by_rows(l3),
            settle=partial(place_untrained_entities, model),
        )

    builders = {"encoder": encoder, "projection": projection, "words": words, "table": table}
    return [builders[kind](seed + (index << 32)) for index, kind in enumerate(recipe.stage_kinds)]


def text_anchors(model: PretrainKGEForLinkPrediction, worth: float) -> torch.Tensor:
    """Each text's vector, shrunk as if the text were `worth` edges beside the entity's real ones.

    So the penalty holds a rare entity to its text, and a hub, whose edges know better, to zero.
    """
    degrees = torch.from_numpy(np.diff(model.graph.edges.starts)).to(model.device)
    return model.text_vectors() * (worth / (worth + degrees))[:, None]
