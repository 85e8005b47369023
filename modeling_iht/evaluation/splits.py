"""The splits that a model is judged on, as it numbers them."""

from dataclasses import dataclass, replace

import numpy as np

from datasets_scripts import KnowledgeGraph

from ..models.edges import EdgeIndex
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from .matching import ANOTHER_GRAPH, index_of, model_rows, renumbered


@dataclass(frozen=True)
class Splits:
    """A data set that is known to be a model's own. All that comes out of it has the model's numbers.

    Attributes:
        entity_rows, relation_rows: the model's row for each of the data set's.
        origin: whose split this is, the "dataset"'s or the "checkpoint"'s.
    """

    trained: ModelGraph
    graph: KnowledgeGraph
    entity_rows: np.ndarray
    relation_rows: np.ndarray
    origin: str = "dataset"

    def triples(self, name: str) -> np.ndarray:
        """Those of a split, or of "validation_negatives" or "test_negatives"."""
        return renumbered(getattr(self.graph, name), self.entity_rows, self.relation_rows)

    def to_judge(self, split: str) -> tuple[np.ndarray, int]:
        """The triples of a held-out split that the model was not trained on, and how many others it has."""
        if split not in ("validation", "test"):
            raise IHTError(f"The split must be validation or test, not {split!r}.")
        triples = self.triples(split)
        if not len(triples):
            raise IHTError(f"The {split} split of {self.graph.name} is empty.")
        unseen = self.trained.not_in_training(triples)
        if not len(unseen):
            raise IHTError(
                f"Every {split} triple of {self.graph.name} trained this model or one that it started from, "
                "so none is left to judge the model by."
            )
        return unseen, len(triples) - len(unseen)

    def candidates(self, split: str) -> np.ndarray | None:
        """The ascending entities to rank against. None stands for all."""
        rows = self.graph.candidates(split)
        return None if rows is None else np.sort(self.entity_rows[rows]).astype(np.int64)

    def known(self) -> EdgeIndex:
        """The triples of every split."""
        return index_of(self.trained, *map(self.triples, self.graph.splits))

    def known_but_not_trained(self) -> EdgeIndex:
        """Those of them that are not among the model's edges."""
        return self.known().without(self.trained.edges)


def shuffled(triples: np.ndarray) -> np.ndarray:
    """Always in the same order, whose beginning is a fair sample."""
    return np.random.default_rng(0).permutation(triples)


def splits_to_judge(model: LinkPredictor, graph: KnowledgeGraph) -> Splits:
    """Refuses a data set that is not the model's, and names the likely cause."""
    _require_held_out(model)
    try:
        return _matched(model.graph, graph)
    except IHTError as error:
        entities, triples = model.config.added_entities, model.config.added_triples
        if not entities and not triples:
            raise
        raise IHTError(
            f"The checkpoint's graph differs from {graph.name}. It was enlarged after training (entities "
            f"added: {entities:,}, triples added: {triples:,}). New candidates would change the ranks, and "
            "new edges could give answers away. Evaluate the checkpoint from before `iht add`."
        ) from error


def _require_held_out(model: LinkPredictor) -> None:
    if model.config.assessment is not None:
        test = model.config.test_before_refit
        before = f" Its test MRR before that was {test['mrr']:.3f}." if test else ""
        raise IHTError(f"This model was refitted on all edges, so no link is left to test it on.{before}")


def _matched(trained: ModelGraph, graph: KnowledgeGraph) -> Splits:
    entity_rows = model_rows(trained.entities, graph.entities, graph.name)
    splits = Splits(trained, graph, entity_rows, model_rows(trained.relations, graph.relations, graph.name))
    if _checkpoint_decides_split(splits):
        return _with_checkpoint_split(splits)
    if strays := len(trained.edges.without(index_of(trained, splits.triples("train")))) // 2:
        raise IHTError(
            f"{ANOTHER_GRAPH} {graph.name}: it was trained on {strays:,} triples that are not in this "
            "training split. The data has changed since, or was split in another way."
        )
    return splits


def _checkpoint_decides_split(splits: Splits) -> bool:
    """A split that iHT drew is one of many, so for the same triples the one that trained the model holds."""
    trained, graph = splits.trained, splits.graph
    if graph.split_is_given:
        return False
    # Figures of an ordinary split must not go by the name of an inductive one.
    if graph.candidate_rule != "all" and not _holds_out_entities(trained):
        return False
    return np.array_equal(splits.known().codes, trained.edges.union(trained.held_out).codes)


def _holds_out_entities(trained: ModelGraph) -> bool:
    """Whether every held-out triple has an entity that training never saw."""
    ends = np.concatenate([trained.validation, trained.test])[:, ::2]
    return bool((trained.edges.degrees(ends) == 0).any(axis=1).all())


def _with_checkpoint_split(splits: Splits) -> Splits:
    trained = splits.trained
    # With --train_fraction, the training split is more than the model's edges.
    others = trained.held_out.without(index_of(trained, trained.validation, trained.test))
    train = [edges[edges.relations % 2 == 0].triples() for edges in trained.edges.union(others).blocks()]
    dataset_rows = [np.argsort(rows).astype(np.int32) for rows in (splits.entity_rows, splits.relation_rows)]
    graph = replace(
        splits.graph,
        train=renumbered(np.concatenate(train), *dataset_rows),
        validation=renumbered(trained.validation, *dataset_rows),
        test=renumbered(trained.test, *dataset_rows),
    )
    return replace(splits, graph=graph, origin="checkpoint")
