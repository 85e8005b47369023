"""Fitting a run into `--max_minutes`."""

import math
import time
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import torch
from accelerate import Accelerator

from ..kernels.fast import FAST
from ..models.counts import QUESTION_PAIRS, QUESTIONS
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from ..ranks import Ranks
from ..recipes.recipe import Recipe
from ..recipes.stage import Stage
from .hardware import fast_encoding

# Forward and backward take three times an encoding, and gradient caching adds one more.
USUAL_TRAINING_COST, TRAINING_COST = 3, 4
VALIDATIONS_PER_STAGE = 6
ESTIMATE_MARGIN = 1.1
# For saving and exiting, and for a launcher's own start.
SPARE_SECONDS, SPARE_SHARE = 3.0, 0.015
SAVED_BYTES_PER_SECOND = 200e6
# Counts cannot be timed before the graph is encoded. These are their costs on a desktop's core.
SECONDS_PER_SHORTLIST, SECONDS_PER_COMPARISON, SECONDS_TO_INDEX_A_TEXT = 1e-3, 2e-8, 5e-5
# Steps set the pace until the clock is this far ahead of them, so a slow first step changes nothing.
CLOCK_SLACK = 0.2


@dataclass
class Budget:
    """The run's clock. `started` is on `time.time()`'s scale; `seconds` is infinite if there is no limit."""

    started: float
    seconds: float = math.inf
    seconds_per_text: float = 0.0
    seconds_per_query: float = 0.0
    seconds_per_reading: float = 0.0  # the part of that which comes before any candidate is scored
    seconds_per_counted_query: float = 0.0  # what a graph's counts add to a query
    ranking_seconds: float = 0.0
    counting_seconds: float = 0.0  # to count the graph, and validate with the counts
    saving_seconds: float = 0.0
    refit_seconds: float = 0.0

    def elapsed(self) -> float:
        return time.time() - self.started

    def left(self) -> float:
        kept = SPARE_SECONDS + self.saving_seconds + self.refit_seconds
        return self.seconds * (1 - SPARE_SHARE) - kept - self.elapsed()

    def encoding_seconds(self, texts: float) -> float:
        return texts * self.seconds_per_text * ESTIMATE_MARGIN

    def step_seconds(self, stage: Stage) -> float:
        texts = self.encoding_seconds(stage.texts_per_step)
        queries = stage.queries_per_step * stage.ranked_share
        return TRAINING_COST * (texts + queries * self.seconds_per_query * stage.reads_encodings)

    def usual_step_seconds(self, stage: Stage) -> float:
        """A guess, and no bound."""
        scoring = (self.seconds_per_query - self.seconds_per_reading) * stage.ranked_share
        query = self.seconds_per_reading + scoring * stage.reads_encodings
        forward = stage.texts_per_step * self.seconds_per_text + stage.queries_per_step * query
        counting = stage.queries_per_step * self.seconds_per_counted_query * stage.reads_counts
        return USUAL_TRAINING_COST * forward + counting

    def expected_seconds(self, stage: Stage) -> float:
        """For all its steps and validations, if no limit cuts it short."""
        validations = np.clip(stage.steps // max(1, stage.steps_per_validation), 1, VALIDATIONS_PER_STAGE)
        around = self.opening_seconds([stage]) + validations * self.closing_seconds([stage])
        return self.usual_step_seconds(stage) * stage.steps + around

    def closing_seconds(self, stages: list[Stage]) -> float:
        """What it takes to encode and validate at the end of each stage.

        After a blend the graph is counted, and once more if the run then falls back to its start.
        """
        return sum(
            2 * self.counting_seconds
            if stage.reads_counts
            else self.encoding_seconds(stage.table_texts) + self.ranking_seconds
            for stage in stages
        )

    def opening_seconds(self, stages: list[Stage]) -> float:
        """What comes before each stage's first step. A blend counts the edges that were not held back."""
        return self.counting_seconds * sum(stage.blends for stage in stages)

    def stage_seconds(self, stages: list[Stage], done: float) -> float:
        """The time for the steps of the first of the remaining `stages`, of which a share is `done`."""
        mine = stages[0].time_share * (1 - done)
        shares = mine + sum(stage.time_share for stage in stages[1:])
        for_steps = self.left() - self.closing_seconds(stages) - self.opening_seconds(stages[1:])
        return max(0.0, for_steps) * mine / shares if mine else 0.0


def estimate_saving(model: LinkPredictor) -> float:
    graph = model.graph
    table = 4 * len(graph.entities) * model.table_width
    return (
        table + graph.edges.codes.nbytes + graph.entities.descriptions.data.nbytes
    ) / SAVED_BYTES_PER_SECOND


def estimate_counting(graph: ModelGraph) -> tuple[float, float]:
    """Seconds that the counts add to a query, and seconds to make them, until those have been timed."""
    entities = len(graph.entities)
    per_query = SECONDS_PER_SHORTLIST + SECONDS_PER_COMPARISON * entities
    questions = min(len(graph.runs), np.clip(QUESTION_PAIRS / entities, *QUESTIONS))
    return per_query, questions * per_query / 2 + SECONDS_TO_INDEX_A_TEXT * entities


def measure_encoding(accelerator: Accelerator, model: LinkPredictor, recipe: Recipe) -> float:
    """Seconds per entity on the slowest rank, from an even sample of them."""
    if not model.reads_text:
        return 0.0
    count = len(model.graph.entities)
    rows = np.linspace(
        0, count - 1, min(count, 8192 if accelerator.device.type == "cuda" else 256), dtype=int
    )
    with fast_encoding(accelerator, model, recipe):
        model.encode_rows(
            rows if accelerator.device.type == "cuda" else rows[:8]
        ).cpu()  # a first call is slow
        started = time.perf_counter()
        model.encode_rows(rows).cpu()
    return Ranks.current().numbers((time.perf_counter() - started) / len(rows)).max()


def measure_ranking(accelerator: Accelerator, model: LinkPredictor) -> tuple[float, float]:
    """Seconds to read one query, and to both read it and rank all entities.

    They come from one batch against one block of a mock table, and leave out any counts.
    """
    edges, entities = model.graph.edges, len(model.graph.entities)
    queries = edges[
        np.linspace(0, len(edges) - 1, 32 if accelerator.device.type == "cpu" else 512, dtype=int)
    ]
    table = torch.ones(model.table_width, device=model.device).expand(entities, -1)
    seconds = []
    mix = getattr(model, "mix", None)
    with model.inference(), mix.only("learned") if mix else nullcontext():
        block = model.candidate_vectors(table, slice(4096)).contiguous()
        for _ in range(2):  # a first call is slow
            started = time.perf_counter()
            vectors = model.encode_queries(queries, table, FAST).vectors
            vectors.cpu()
            encoded = time.perf_counter()
            (model.score(vectors, block, FAST) >= 0).sum(1).cpu()
            reading, scoring = encoded - started, (time.perf_counter() - encoded) * entities / len(block)
            seconds.append((reading, reading + scoring))
    reading, ranking = Ranks.current().numbers(*np.min(seconds, axis=0) / len(queries)).max(axis=0)
    return reading, ranking


@dataclass(frozen=True)
class StageClock:
    """How far a stage is by time: from `done` at `started` to 1 after `seconds`."""

    started: float
    seconds: float
    done: float
    steps_lead: bool

    def progress(self, seconds_ahead: float) -> float:
        if self.seconds == math.inf:
            return 0.0
        share = (time.time() + seconds_ahead - self.started) / self.seconds if self.seconds > 0 else math.inf
        if self.steps_lead:
            share = (share - CLOCK_SLACK) / (1 - CLOCK_SLACK)
        return min(1.0, self.done + (1 - self.done) * share) if self.done < 1 else 1.0
