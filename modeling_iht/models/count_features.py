"""A query's shortlist, and the numbers that describe each candidate on it. No weight is involved."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .clue_loops import LIKE_TEXT, LIKE_TEXT_WITH_ANSWERS, STONES, neighbor_likeness, spread_answers
from .clues import FAMILIES, Clues, Sources
from .count_gains import Gains
from .count_relations import COSINE, COSINE_BY_CHANCE, RELATION_COLUMNS
from .count_vectors import best_columns
from .count_words import FORMS, OVERLAPS, overlaps
from .counts import Counts, answer_marks, batches, batches_at_once, edit_keys
from .neighborhood import Lookout, View
from .rules import HELD, HIT_STRENGTH, STRENGTH, TRIED, Estimates, tally

SHORTLIST = 192
COMPARED_NEIGHBORS = 8
DIRECTIONS = 5
BY_FAMILY = 5
# How many of a pair's features each kind of count has, in their order.
PAIR_GROUPS = {
    "rules": FAMILIES * BY_FAMILY,
    "totals": 15,
    "vectors": DIRECTIONS + 10,
    "words": FORMS * OVERLAPS + 3,
    "degrees": 6,
}
PAIR_FEATURES, QUERY_FEATURES = sum(PAIR_GROUPS.values()), RELATION_COLUMNS + 7


class Described(NamedTuple):
    """
    Attributes:
        entities: [queries, SHORTLIST], with -1 in an empty slot. No known answer is among them.
        pairs, queries: [queries, SHORTLIST, PAIR_FEATURES] and [queries, QUERY_FEATURES].
        directions: [queries, DIRECTIONS, width], vectors that an answer's may be near to.
    """

    entities: np.ndarray
    pairs: np.ndarray
    queries: np.ndarray
    directions: np.ndarray


def describe(counts: Counts, view: View) -> Described:
    def described(part: slice) -> Described:
        return Inquiry.of(counts, view, part).described()

    entities = counts.edges.num_entities
    found = view.kernels.each(described, batches(len(view.queries), entities), batches_at_once(entities))
    return Described(*map(np.concatenate, zip(*found, strict=True)))


@dataclass(frozen=True)
class Inquiry:
    """A few queries, with their clues weighed.

    Attributes:
        is_known: [queries, entities], the answers that a query may see.
        own: the kinds' tallies on those answers.
        gains: each is [queries, entities].
        hidden_counts: [queries], the edges that each hides.
        about: [queries, RELATION_COLUMNS], what each one's relation is like.
    """

    counts: Counts
    lookout: Lookout
    sources: Sources
    clues: Clues
    is_known: np.ndarray
    is_hiding: np.ndarray
    own: np.ndarray
    estimates: Estimates
    gains: Gains
    hidden_counts: np.ndarray
    about: np.ndarray

    @classmethod
    def of(cls, counts: Counts, view: View, part: slice) -> "Inquiry":
        queries, finder = view.queries[part], counts.finder
        hide_pair = None if view.hide_pair is None else view.hide_pair[part]
        lookout = Lookout(counts.edges, queries, view.kernels, hide_pair)
        if view.texts is None:
            sources = finder.sources(queries.sources)
        else:
            assert view.text_vectors is not None
            sources = finder.free_sources(view.texts[part], view.text_vectors[part])
        hidden = lookout.hidden()
        clues, is_known = finder.find(lookout, hidden, sources), answer_marks(counts.edges, queries)
        counted = own = tally(clues, is_known)
        is_hiding = (queries.answers >= 0) & is_known[np.arange(len(queries)), queries.answers]
        if is_hiding.any():
            is_known[is_hiding, queries.answers[is_hiding]] = False
            own = tally(clues, is_known)
        # What this very question added to the rules is taken out again, its hidden answer included.
        counted = counted * counts.were_tried(queries)[clues.kinds.rows, None]
        estimates = counts.tables.rules.estimates(clues.kinds, counted, counts.keep_rate)

        wanted, compiled = (queries.relations ^ 1).tolist(), view.kernels.compiled
        of_relations = (finder.gains.of_relation(relation, compiled)[0] for relation in wanted)
        gains = Gains(*map(np.stack, zip(*of_relations, strict=True)))
        for row in set(hidden.rows.tolist()):
            lost = hidden.relations[hidden.rows == row]
            for entity, relations in ((queries.sources[row], lost), (queries.answers[row], lost ^ 1)):
                without = finder.gains.without(wanted[row], entity, relations, compiled)
                for array, value in zip(gains, without, strict=True):
                    array[row, entity] = value[0]
        hidden_counts = np.bincount(hidden.rows, minlength=len(queries))
        about = counts.tables.relations.about(counts.edges, queries, is_hiding)
        return cls(
            counts, lookout, sources, clues, is_known, is_hiding, own, estimates, gains, hidden_counts, about
        )

    @property
    def chances(self) -> np.ndarray:
        """For each clue, roughly the chance that it leads to the missing answer."""
        return self.estimates.rate[self.clues.of_kind] * self.clues.strengths

    def described(self) -> Described:
        entities, by_rules, by_prior = self._shortlists()
        directions, by_vectors = self._vector_features(entities)
        totals = np.stack(
            [_squashed(by_rules), _behind_best(_squashed(by_rules), entities), _squashed(by_prior)], axis=-1
        )
        groups = *self._rule_features(entities), totals, by_vectors, self._word_features(entities)
        pairs = np.concatenate([*groups, self._degree_features(entities)], axis=-1, dtype=np.float32)
        pairs[entities < 0] = 0
        spread = self.counts.tables.vectors.spread
        return Described(entities, pairs, self._query_features(), directions.numpy() / spread)

    def _shortlists(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The likeliest candidates, with the two rough chances that chose them. The answer plays no part."""
        queries, shape = self.lookout.queries, self.is_known.shape
        sharpness = 1 + 20 * (self.about[:, COSINE] - self.about[:, COSINE_BY_CHANCE]).clip(0, 0.6)
        is_known, has_source = torch.from_numpy(self.is_known), np.flatnonzero(queries.sources >= 0)
        priors = torch.from_numpy(self.clues.likeness * sharpness[:, None] + self.gains.rates)
        priors[has_source, queries.sources[has_source]] = -torch.inf
        priors.masked_fill_(is_known, -torch.inf)
        by_rules = np.zeros(shape, dtype=np.float32)
        np.add.at(by_rules.ravel(), self.clues.cells, self.chances)
        keys = torch.from_numpy(by_rules + np.float32(1e-3)).log_().add_(priors, alpha=0.5)
        keys[has_source, queries.sources[has_source]] = torch.inf  # a source is always listed
        best, entities = best_columns(keys, SHORTLIST), np.full((shape[0], SHORTLIST), -1)
        entities[:, : best.shape[1]] = np.where(_at(self.is_known, best), -1, best)
        by_prior = torch.from_numpy(_at(priors.numpy(), entities).clip(min=-30) - 99 * (entities < 0))
        return entities, _at(by_rules, entities), by_prior.float().softmax(1).numpy()

    def _rule_features(self, entities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the clues of each family say of a candidate, and what all do together."""
        clues, estimates, own = self.clues, self.estimates, self.own.T
        slot_of, (rows, slots) = np.zeros(self.is_known.shape, np.int16), (entities >= 0).nonzero()
        slot_of[rows, entities[rows, slots]] = slots + 1
        slots = slot_of.ravel()[clues.cells]
        listed = np.flatnonzero((slots > 0) & (clues.strengths > 0))
        kinds, strengths = clues.of_kind[listed], clues.strengths[listed]
        pairs = clues.kinds.rows[kinds] * SHORTLIST + slots[listed] - 1
        cells, size = pairs * FAMILIES + clues.kinds.families[kinds], entities.size * FAMILIES
        sharp, broad = estimates.sharp[kinds], estimates.broad[kinds]
        shares = strengths / (own[STRENGTH] - own[HIT_STRENGTH])[kinds].clip(min=strengths)
        by_family = [
            _highest(cells, sharp, size),
            _highest(cells, broad, size),
            np.bincount(cells, estimates.rate[kinds] * strengths, size),
            np.bincount(cells, estimates.recall[kinds] * shares, size),
            np.bincount(cells, strengths, size) / 30,
        ]
        locally = (own[HELD] / (own[TRIED] + 2))[kinds]
        together = [
            _highest(pairs, locally, entities.size),
            np.bincount(pairs, locally**2, entities.size),
            np.bincount(pairs, sharp**2, entities.size),
            np.bincount(pairs, broad**2, entities.size),
        ]
        of_families, of_all = (
            np.stack(columns, axis=1, dtype=np.float32).reshape(*entities.shape, -1, len(columns))
            for columns in (by_family, together)
        )
        # Squashing hardly tells a sure rule from a fair one, so the best estimates also come unsquashed.
        best = of_families[..., :2].max(2).clip(max=0.995)
        of_best = _squashed(best), _behind_best(_squashed(best), entities), 2 * best, -np.log1p(-best) / 2
        totals = np.concatenate([_squashed(of_all[:, :, 0]), *of_best], axis=-1)
        return _squashed(of_families).reshape(*entities.shape, -1), totals

    def _vector_features(self, entities: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """The directions, and each candidate's cosines with those and with the source's neighbours."""
        clues, vectors, finder = self.clues, self.counts.tables.vectors, self.counts.finder
        queries, compiled = self.lookout.queries, self.lookout.kernels.compiled
        peers, values = (array[:, LIKE_TEXT_WITH_ANSWERS] for array in (clues.stones, clues.stone_values))
        of_peers = np.column_stack([peers.ravel(), queries.relations.repeat(STONES)])
        answers = compiled(spread_answers)(finder.graph, of_peers, queries.sources.repeat(STONES), 1)
        weights = torch.from_numpy(12 * values[:, None] - 30 * (peers[:, None] < 0)).float().softmax(-1)
        source = torch.from_numpy(self.sources.vectors).float() / vectors.length
        known, around = vectors.take(clues.known), vectors.take(clues.facts.entities)
        with torch.autocast("cpu", enabled=False):
            voted = (weights @ vectors.take(answers.reshape(peers.shape)))[:, 0]
            moved = source + voted - (weights @ vectors.take(peers))[:, 0]
            directions = torch.stack([source, voted, moved, known.sum(1), around.sum(1)], dim=1)
            directions = torch.nn.functional.normalize(directions, dim=-1)
            compared = torch.cat([directions, known, around[:, :COMPARED_NEIGHBORS]], dim=1)
            cosines = vectors.cosines(entities, compared).split(
                [DIRECTIONS, known.shape[1], COMPARED_NEIGHBORS], 2
            )
        asked = np.column_stack([queries.sources, queries.relations])
        columns = [
            cosines[0].numpy(),
            _behind_best(cosines[0].numpy()[..., 1:3], entities),
            *(part.amax(2, keepdim=True).clamp(min=0).numpy() for part in cosines[1:]),
            compiled(neighbor_likeness)(finder.graph, asked, clues.likeness, entities),
            vectors.crowding[entities, None],
            (_at(clues.likeness, entities) - clues.stone_values[:, LIKE_TEXT, :1])[..., None],
        ]
        return directions, 2 * np.concatenate(columns, axis=-1, dtype=np.float32)

    def _word_features(self, entities: np.ndarray) -> np.ndarray:
        tables, queries, ours = self.counts.tables, self.lookout.queries, self.sources.words
        index = tables.words
        shared = self.lookout.kernels.compiled(overlaps)(ours, index.words, len(index.hashes), entities)
        keys = edit_keys(
            queries.relations[:, None], self.sources.name_sums[:, None], index.name_sums[entities]
        )
        edits = np.searchsorted(tables.edits, keys, side="right") - np.searchsorted(tables.edits, keys)
        of_hidden = edit_keys(queries.relations, self.sources.name_sums, index.name_sums[queries.answers])
        edits -= self.is_hiding[:, None] & (keys == of_hidden[:, None])
        lengths = index.name_lengths(index.words, entities.clip(min=0))
        our_lengths = index.name_lengths(ours, np.arange(len(queries)))[:, None]
        columns = [
            np.log1p(edits.clip(min=0) * shared[:, :, 0, 0].astype(bool)) / 2,
            np.log1p(lengths) / 2,
            np.log1p(lengths) - np.log1p(our_lengths),
        ]
        return np.concatenate([shared.reshape(*entities.shape, -1), np.stack(columns, axis=-1)], axis=-1)

    def _degree_features(self, entities: np.ndarray) -> np.ndarray:
        queries = self.lookout.queries
        is_source = entities == queries.sources[:, None]
        is_an_end = is_source | (entities == queries.answers[:, None])
        degrees = self.counts.edges.degrees(entities.clip(min=0)) - is_an_end * self.hidden_counts[:, None]
        counts, rates, worst = (_at(array, entities) for array in self.gains)
        columns = np.log1p(counts) / 3, counts == 0, rates / 4, worst / 4, np.log1p(degrees) / 3, is_source
        return np.stack(columns, axis=-1, dtype=np.float32)

    def _query_features(self) -> np.ndarray:
        queries, values = self.lookout.queries, self.clues.stone_values
        degrees = np.where(queries.sources >= 0, self.counts.edges.degrees(queries.sources), 0)
        known = np.count_nonzero(self.is_known, axis=1)
        columns = [
            *self.about.T,
            np.log1p(known) / 3,
            known == 0,
            np.log1p(degrees - self.hidden_counts) / 3,
            np.full(len(queries), self.counts.keep_rate),
            values[:, LIKE_TEXT, 0],
            values[:, LIKE_TEXT, STONES // 2],
            values[:, LIKE_TEXT_WITH_ANSWERS, 0],
        ]
        return np.stack(columns, axis=1, dtype=np.float32)


def _at(array: np.ndarray, entities: np.ndarray) -> np.ndarray:
    return np.take_along_axis(array, entities, axis=1)


def _highest(places: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    found = np.zeros(size, dtype=np.float32)
    np.maximum.at(found, places, values)
    return found


def _behind_best(values: np.ndarray, entities: np.ndarray) -> np.ndarray:
    """[queries, slots, ...] values, less the highest on each shortlist."""
    is_filled = (entities >= 0).reshape(*entities.shape, *[1] * (values.ndim - 2))
    return values - values.max(1, keepdims=True, where=is_filled, initial=-1)


def _squashed(chances: np.ndarray) -> np.ndarray:
    """0 stays 0, and a chance from 0.001 on is told apart by its logarithm."""
    return torch.from_numpy(chances).mul(1000).log1p_().div_(4).numpy()
