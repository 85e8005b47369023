"""PyKEEN's half of `versus_pykeen.py`, through its documented classes."""

import math
import time

import numpy as np
import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.losses import NSSALoss
from pykeen.models import ComplEx, DistMult, QuatE, RotatE, TransE
from pykeen.training import SLCWATrainingLoop
from pykeen.training.callbacks import TrainingCallback
from pykeen.triples import CoreTriplesFactory

MODELS = {"transe": TransE, "complex": ComplEx, "rotate": RotatE, "distmult": DistMult, "quate": QuatE}
# ComplEx's own defaults, unit normal weights and an L2 penalty, suit another loss and slow each step.
OPTIONS = {
    "complex": {
        "entity_initializer": "xavier_uniform",
        "relation_initializer": "xavier_uniform",
        "regularizer": "no",
        "regularizer_kwargs": {"weight": 0.0},
    }
}
MAX_BATCH_BYTES = 4e9


class TimeIsUp(Exception):
    pass


class Clock(TrainingCallback):
    """Notes when each batch ends, and stops training after `seconds`."""

    def __init__(self, seconds):
        super().__init__()
        self.seconds, self.ends = seconds, []

    def post_batch(self, epoch, batch, **_):
        self.ends.append(time.perf_counter())
        if self.ends[-1] - self.ends[0] > self.seconds:
            raise TimeIsUp


def as_tensor(triples):
    return torch.from_numpy(triples).long()


def factory(graph):
    return CoreTriplesFactory.create(as_tensor(graph.train), graph.num_entities, graph.num_relations)


def build(graph, scorer, norm, settings):
    loss = NSSALoss(margin=0.0 if scorer == "complex" else settings["margin"], adversarial_temperature=1.0)
    options = {"scoring_fct_norm": norm} if scorer == "transe" else OPTIONS.get(scorer, {})
    return MODELS[scorer](
        triples_factory=factory(graph),
        embedding_dim=settings["dimension"],
        loss=loss,
        random_seed=0,
        **options,
    )


def with_weights(graph, scorer, norm, entities, relations):
    """A model with our tables, whose phases must count 1 as pi. PyKEEN interleaves a number's parts."""
    parts = {"complex": 2, "rotate": 2, "quate": 4}.get(scorer, 1)
    model = build(graph, scorer, norm, {"dimension": entities.shape[1] // parts, "margin": 0.0})
    if scorer == "rotate":
        relations = torch.cat([(math.pi * relations).cos(), (math.pi * relations).sin()], 1)
    if scorer == "quate":  # PyKEEN negates QuatE's score, as negating the relation does
        relations = -relations
    for table, (theirs,) in (
        (entities, model.entity_representations),
        (relations, model.relation_representations),
    ):
        (weight,) = theirs.parameters()
        weight.data.copy_(table.unflatten(1, (parts, -1)).transpose(1, 2).flatten(1))
    return model.eval()


def train(model, graph, settings, seconds):
    """Trains for `seconds` after the first batch, and returns the triples per second."""
    clock, triples = Clock(seconds), factory(graph)
    loop = SLCWATrainingLoop(
        model=model,
        triples_factory=triples,
        optimizer=torch.optim.Adam(model.get_grad_params(), lr=settings["learning_rate"]),
        negative_sampler_kwargs={"num_negs_per_pos": settings["negatives"]},
        automatic_memory_optimization=False,
    )
    try:
        loop.train(triples, 10**6, settings["batch_size"], callbacks=clock, use_tqdm=False, pin_memory=False)
    except TimeIsUp:
        return (len(clock.ends) - 1) * settings["batch_size"] / (clock.ends[-1] - clock.ends[0])


@torch.no_grad()
def scores(model, triples):
    """Every tail's score for each triple, and then every head's."""
    batches = as_tensor(triples).split(64)
    return torch.cat([model.predict(batch, target=end) for end in ("tail", "head") for batch in batches])


def ranks(model, triples, known, batch_size=16):
    """Filtered, with pessimistic ties: each tail's, and then each head's."""
    evaluator = RankBasedEvaluator(metrics=["mrr"], add_defaults=False, clear_on_finalize=False)
    filters = [as_tensor(split) for split in known]
    evaluator.evaluate(
        model, as_tensor(triples), batch_size=batch_size, additional_filter_triples=filters, use_tqdm=False
    )
    return np.concatenate([part for end in ("tail", "head") for part in evaluator.ranks[end, "pessimistic"]])


def best_evaluation_rate(model, graph, seconds):
    """Queries per second, and the batch size that gives it. Sizes grow until two in a row are no faster."""
    table_bytes = sum(4 * weight.numel() for weight in model.entity_representations.parameters())
    rates, size = {}, 1
    while size * table_bytes < MAX_BATCH_BYTES and size <= 4 * max(rates, key=rates.get, default=1):
        count, took = size, 0.0
        while took < seconds:  # long enough for the cost of starting not to count
            count = size * math.ceil(1.2 * count * seconds / took / size) if took else count
            triples, started = np.resize(graph.test, (count, 3)), time.perf_counter()
            ranks(model, triples, [graph.train, graph.validation, graph.test], size)
            took = time.perf_counter() - started
        rates[size] = 2 * count / took
        size *= 2
    return max((rate, size) for size, rate in rates.items())
