"""Giving a trained model new entities, relations and edges."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedModel

from .errors import IHTError
from .label_search import fold
from .model_graph import ModelGraph
from .readability import UNKNOWN_IN_ONE_TEXT, read
from .vocabulary import COLUMNS, MAX_CANDIDATES_SHOWN, Vocabulary

STRING_KEYS = (*COLUMNS, "type")
TEXTS_PER_BLOCK = 1 << 12
Texts = tuple[str, str]  # a name and a description
Entity = dict[str, Any]  # a string for each of `STRING_KEYS`, and a list of "synonyms"


class AddsEntities(PreTrainedModel):
    """The part of a `LinkPredictor` that lets its graph grow."""

    def add_entities(
        self,
        entities: Iterable[Mapping[str, Any]] = (),
        triples: Iterable[Sequence[str]] = (),
        on_progress: Callable[[int], Any] | None = None,
    ) -> dict[str, Any]:
        """Makes new entities sources and candidates, with no training. A failure changes nothing.

        An entity is a mapping of `id`, and `name` or `description` or both. It may have a `type`, and a list
        of `synonyms`. A triple is (head, relation, tail), each an id or an exact name, and may join old
        entities as well as new ones. Its relation may be new if the model has `graph_counts`.
        Returns the counts `added_entities`, `added_relations`, `added_triples` and `entities`, and `notes`
        for the user.
        """
        old = self.graph
        graph, notes = enlarged(old, entities, triples, getattr(self.config, "graph_counts", False))
        rows = range(len(old.entities), len(graph.entities))
        parts = [self.entity_table()]
        for start in range(0, len(rows), TEXTS_PER_BLOCK):
            block = rows[start : start + TEXTS_PER_BLOCK]
            texts = [graph.entities.text(row, self.config.entity_text) for row in block]
            self.require_readable(texts)
            parts.append(self.encode_entities(texts).to(parts[0].device))
            if on_progress:
                on_progress(len(texts))
        table = torch.cat(parts)
        self._make_room_for(len(graph.relations))
        self.attach(graph, self.tokenizer)
        self.set_entity_table(table)
        links = (len(graph.edges) - len(old.edges)) // 2
        self.config.added_entities += len(rows)
        self.config.added_triples += links
        if links and not self.reads_edges:
            notes.append(
                "This model reads no edges when it predicts, so the triples only mark links as known."
            )
        return {
            "added_entities": len(rows),
            "added_relations": len(graph.relations) - len(old.relations),
            "added_triples": links,
            "entities": rows.stop,
            "notes": notes,
        }

    def _make_room_for(self, relations: int) -> None:
        """A new relation's rows are zero. So what was trained ignores its edges, and the counts answer it."""
        old, weights, grown = len(self.graph.relations), dict(self.named_parameters()), {}
        if relations == old:
            return
        for name, (kind, blocks) in self.graph_weights().items():
            if kind == "relation" and name in weights:
                by_relation = weights[name].detach().view(blocks, old, -1)
                padded = torch.nn.functional.pad(by_relation, (0, 0, 0, relations - old))
                grown[name] = padded.view(-1, weights[name].shape[1])
        for name, rows in grown.items():
            embedding = self.get_submodule(name.removesuffix(".weight"))
            embedding.weight = torch.nn.Parameter(rows, weights[name].requires_grad)
            embedding.num_embeddings = len(rows)
        self.config.num_relations = relations

    def require_readable(self, texts: Sequence[str]) -> None:
        """Refuses a new text whose vector would say nothing about it."""
        self.text_model()  # says why, if there is none
        for text, reading in zip(texts, read(self.tokenizer, texts, self.config.max_tokens), strict=True):
            if reading.unknown_share > UNKNOWN_IN_ONE_TEXT:
                raise IHTError(
                    f"This model's text encoder cannot read {text[:70]!r}: it does not know most of the "
                    "letters. Give the text in the graph's language, or train with a --text_encoder that "
                    "knows both."
                )


def enlarged(
    graph: ModelGraph,
    entities: Iterable[Mapping[str, Any]],
    triples: Iterable[Sequence[str]],
    takes_new_relations: bool = False,
) -> tuple[ModelGraph, list[str]]:
    """A new graph with the additions after its own rows, and what the user should know about them."""
    listed, links = _by_id(entities), [_checked_triple(triple) for triple in triples]
    if not listed and not links:
        raise IHTError("There is nothing to add: no entity and no triple was given.")
    present = graph.entities.ids.rows_of_each(listed)
    for id_, (row,) in present.items():
        _require_same_text(graph.entities, row, _texts(listed[id_]))
    new = [_with_a_name(entity) for id_, entity in listed.items() if id_ not in present]

    notes = []
    if present:
        notes.append(f"Entities that the model already has: {len(present):,}, such as {min(present)!r}.")
    if richer := [id_ for id_, (row,) in present.items() if _says_more(listed[id_], graph.entities, row)]:
        notes.append(
            "Old entities whose new type or synonyms were not taken: "
            f"{len(richer):,}, such as {min(richer)!r}."
        )
    new_names = {entity["name"] for entity in new}
    if shared := graph.entities.names.rows_of_each(new_names):
        notes.append(
            f"New names that an old entity has too: {len(shared):,}, such as {min(shared)!r}. "
            "Ask for those entities by id."
        )
    if taken := graph.entities.synonyms.values.rows_of_each(new_names - shared.keys()):
        notes.append(
            f"New names that are a synonym of an old entity: {len(taken):,}, such as {min(taken)!r}. "
            "They now find the new one."
        )
    larger = graph.with_entities(new)
    labels = [relation for _, relation, _ in links]
    if takes_new_relations and (unknown := _new_relations(graph.relations, labels)):
        larger = larger.with_relations(
            [
                {"id": label, "name": " ".join(label.replace("_", " ").split()), "synonyms": []}
                for label in unknown
            ]
        )
        named = ", ".join(map(repr, unknown[:MAX_CANDIDATES_SHOWN]))
        more = f" and {len(unknown) - MAX_CANDIDATES_SHOWN:,} more" * (len(unknown) > MAX_CANDIDATES_SHOWN)
        notes.append(f"New relations, which are predicted from the graph's counts alone: {named}{more}.")
    ends = larger.entities.find_exactly([end for head, _, tail in links for end in (head, tail)])
    relations = larger.relations.find_exactly(labels)
    larger = larger.with_edges(np.column_stack([ends[::2], relations, ends[1::2]]))
    if released := (len(graph.held_out) - len(larger.held_out)) // 2:
        notes.append(f"Triples that were held out, and no longer are: {released:,}.")
    return larger, notes


def _new_relations(relations: Vocabulary, labels: Sequence[str]) -> list[str]:
    """Those that name no relation yet. Another spelling of one would split its edges in two."""
    exact = {*relations.ids, *relations.names}
    spellings = {
        _bare(label): id_
        for column in (relations.iris, relations.names, relations.ids)
        for label, id_ in zip(column, relations.ids, strict=True)
    }
    new = [label for label in dict.fromkeys(labels) if label not in exact]
    for label in new:
        require_text(label, "A relation")
        if not _bare(label):
            raise IHTError(f"A triple needs a relation, and {label!r} is none.")
        if (other := spellings.setdefault(_bare(label), label)) != label:
            raise IHTError(
                f"Unknown relation {label!r}. It is only another spelling of {other!r}, so write that, "
                "or give the new relation a name of its own."
            )
    return new


def _bare(label: str) -> str:
    """Alike for "part of", "Part_Of" and "partOf"."""
    return fold(label).replace(" ", "")


def _by_id(entities: Iterable[Mapping[str, Any]]) -> dict[str, Entity]:
    """An id that is listed twice gets the synonyms of both, and the first type."""
    listed: dict[str, Entity] = {}
    for entity in map(_checked_entity, entities):
        first = listed.setdefault(entity["id"], entity)
        if _texts(first) != _texts(entity):
            raise IHTError(
                f"The id {entity['id']!r} is listed twice with different text: "
                f"{_quoted(_texts(first))} and {_quoted(_texts(entity))}."
            )
        first["type"] = first["type"] or entity["type"]
        first["synonyms"] = list(dict.fromkeys(first["synonyms"] + entity["synonyms"]))
    return listed


def _checked_entity(given: Mapping[str, Any]) -> Entity:
    if not isinstance(given, Mapping):
        raise IHTError(f"Each entity is a mapping of id, name and description, but {given!r} is not.")
    if unknown := given.keys() - {*STRING_KEYS, "synonyms"}:
        raise IHTError(
            "An entity has an id, a name, a description, a type and synonyms, "
            f"but no {min(map(repr, unknown))}."
        )
    entity: Entity = {key: "" if given.get(key) is None else given[key] for key in STRING_KEYS}
    for key, value in entity.items():
        require_text(value, f"An entity's {key}")
    if not entity["id"].strip():
        raise IHTError(f"The entity {_quoted(_texts(entity))} has no id.")
    return entity | {"synonyms": _checked_synonyms(given.get("synonyms"))}


def _checked_synonyms(synonyms: Any) -> list[str]:
    if synonyms is None:
        return []
    if not isinstance(synonyms, list | tuple | np.ndarray):
        raise IHTError(f"An entity's synonyms must be a list of strings, but {synonyms!r} is not.")
    for synonym in synonyms:
        require_text(synonym, "A synonym")
    return [synonym for synonym in synonyms if synonym.strip()]


def require_text(value: Any, what: str) -> None:
    """A command line that is not UTF-8 arrives as lone surrogates, which no tokenizer takes."""
    if not isinstance(value, str):
        raise IHTError(f"{what} must be a string, but {value!r} is not.")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise IHTError(f"{what} is not valid Unicode: {value[:70]!r}.") from error


def _checked_triple(triple: Sequence[str]) -> Sequence[str]:
    is_triple = isinstance(triple, tuple | list) and len(triple) == 3
    if not is_triple or not all(isinstance(label, str) for label in triple):
        raise IHTError(f"A triple is three strings, head, relation and tail, but {triple!r} is not.")
    return triple


def _require_same_text(entities: Vocabulary, row: int, given: Texts) -> None:
    """What is left blank contradicts nothing."""
    stored = entities.names[row], entities.descriptions[row]
    if any(theirs and theirs != ours for theirs, ours in zip(given, stored, strict=True)):
        raise IHTError(
            f"The id {entities.ids[row]!r} already means {_quoted(stored)}, so it cannot become "
            f"{_quoted(given)}. Give the new entity an id of its own."
        )


def _says_more(entity: Entity, entities: Vocabulary, row: int) -> bool:
    has_other_type = entity["type"] not in ("", entities.types[row])
    return has_other_type or not set(entity["synonyms"]) <= set(entities.synonyms[row])


def _with_a_name(entity: Entity) -> Entity:
    if entity["name"].strip():
        return entity
    if not entity["description"].strip():
        raise IHTError(
            f"The new entity {entity['id']!r} has no text to place it by. Give it a name or a description."
        )
    return entity | {"name": entity["id"]}


def _texts(entity: Entity) -> Texts:
    return entity["name"], entity["description"]


def _quoted(texts: Texts) -> str:
    return repr(", ".join(filter(None, texts))[:200])
