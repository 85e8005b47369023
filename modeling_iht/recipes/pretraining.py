"""The stage that pre-trains the counts' network, on cuts of each graph in a mixture."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from datasets_scripts.mixture import member_of, own_ids

from ..batches.cut_collator import QUERIES_PER_CUT, CutCollator, Repeater
from ..batches.loader import Feed
from ..evaluation.matching import as_arrow
from ..models.errors import IHTError
from ..models.iht import IHTForLinkPrediction
from ..models.model_graph import ModelGraph
from ..models.strings import Strings
from ..models.vocabulary import Vocabulary
from ..ranks import Ranks
from .iht_recipe import IHTRecipe
from .stage import Stage

QUERIES_PER_BATCH = 64


def counts_stage(recipe: IHTRecipe, model: IHTForLinkPrediction, ranks: Ranks, seed: int) -> Stage:
    assert model.mix
    members, accumulation = _members(model.graph), recipe.gradient_accumulation_steps
    queries_per_step = QUERIES_PER_BATCH * accumulation
    steps = math.ceil(recipe.cut_epochs * recipe.cuts * QUERIES_PER_CUT / (queries_per_step * ranks.count))
    steps = max(recipe.min_steps, steps)
    return Stage(
        "counts",
        steps=steps,
        time_share=0.5,
        step_share=1,
        learning_rates=[(recipe.counts_learning_rate, list(model.counts.parameters()))],
        feed=Feed(
            partial(Repeater, QUERIES_PER_BATCH),
            partial(CutCollator, model, members, recipe.cuts, seed, ranks),
            accumulation,
        ),
        size_flags="--cuts",
        reads_encodings=True,
        texts_per_step=0,
        queries_per_step=queries_per_step,
        table_texts=0,
        steps_per_validation=steps,  # the graphs that it trains on cannot tell when it overfits
        ranked_share=0.0,
        stretches=False,
        reads_counts=True,
        is_mostly_walking=True,
        begin=partial(model.mix.keep_only, "counts"),
    )


def with_members_as_ancestors(graph: ModelGraph) -> ModelGraph:
    """A mixture marks its ids. A later model of one of its graphs must still know what it has seen."""
    if not member_of(graph.relations.ids[0]):
        return graph
    entities, relations = (
        Vocabulary(of.kind, of.columns | {"id": Strings.from_arrow_arrays([own_ids(as_arrow(of.ids))])})
        for of in (graph.entities, graph.relations)
    )
    return graph.descended_from(replace(graph, entities=entities, relations=relations))


def _members(graph: ModelGraph) -> list[np.ndarray]:
    """The training triples of each graph in the mixture."""
    triples = np.concatenate([block[block.relations % 2 == 0].triples() for block in graph.edges.blocks()])
    names = [member_of(graph.relations.ids[row]) for row in range(len(graph.relations))]
    numbers = np.unique(names, return_inverse=True)[1][triples[:, 1]]
    members = [triples[numbers == number] for number in np.unique(numbers)]
    if not (members := [member for member in members if len(member) > 1]):
        raise IHTError("Pre-training needs a graph with at least two training triples.")
    return members
