"""Folders that come already split, in the layouts of KG-BERT, CoDEx, OpenKE and Daza et al."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from .archives import unpack
from .errors import GraphError
from .graph import KnowledgeGraph
from .openke import read_ids, read_numbered_triples
from .settings import Setting, choose_setting
from .text_files import read_json_text, read_text
from .triple_files import read_triples
from .triples import MIN_ROWS_TO_SUSPECT_HEADER, Triples, first_row_is_foreign, number_triples

_SPLIT_STEMS = {"train": ("train",), "validation": ("dev", "valid", "validation"), "test": ("test",)}
_PREFIXES: dict[Setting, str] = {"transductive": "", "inductive": "ind-"}
_EXTENSIONS = (".tsv", ".txt", ".tsv.gz", ".txt.gz")


def is_benchmark(folder: Path) -> bool:
    return bool(_settings(folder))


def read_packed_benchmark(archive: Path, setting: Setting | None) -> KnowledgeGraph:
    with tempfile.TemporaryDirectory() as scratch:
        unpack(archive, Path(scratch), (*_EXTENSIONS, ".json"))
        try:
            return read_benchmark(Path(scratch), setting)
        except GraphError as error:
            raise GraphError(str(error).replace(scratch, str(archive))) from error


def read_benchmark(folder: Path, setting: Setting | None) -> KnowledgeGraph:
    notes: list[str] = []
    setting = choose_setting(folder, _settings(folder), setting)
    prefix = _PREFIXES[setting]
    files = {split: _split_file(folder, split, prefix) for split in _SPLIT_STEMS}
    numbered = {"2id." in path.name.lower() for path in files.values()}
    if len(numbered) > 1:
        names = ", ".join(path.name for path in files.values())
        raise GraphError(f"{folder} mixes OpenKE's numbered files with plain ones: {names}.")
    if numbered.pop():
        entity_ids, relation_ids = (read_ids(_id_file(folder, kind)) for kind in ("entity", "relation"))
        sizes = len(entity_ids), len(relation_ids)
        arrays = {split: read_numbered_triples(path, *sizes) for split, path in files.items()}
    else:
        for split in ("validation", "test"):
            stems = [f"{prefix}{stem}_negatives" for stem in _SPLIT_STEMS[split]]
            if path := _find(folder, stems, f"the false {split} triples"):
                files[f"{split}_negatives"] = path
        rows = {split: read_triples(path, notes) for split, path in files.items()}
        entity_ids, relation_ids, arrays = number_triples(rows)
        notes += [
            f"The first row of {files[split].name} is kept as a triple, but its three labels occur in no "
            "later row. If it is a header, delete it."
            for split in _suspect_headers(arrays)
        ]
    for split in _SPLIT_STEMS:
        if not len(arrays[split]):
            raise GraphError(f"The {split} split is empty: {files[split]} holds no triples.")
    graph = _with_folder_text(KnowledgeGraph.from_arrays(entity_ids, relation_ids, arrays), folder, notes)
    return replace(
        graph, notes=tuple(notes), candidate_rule="seen_so_far" if setting == "inductive" else "all"
    )


def _settings(folder: Path) -> list[Setting]:
    stems = [stem + ending for stems in _SPLIT_STEMS.values() for stem in stems for ending in ("", "2id")]
    return [
        setting
        for setting, prefix in _PREFIXES.items()
        if _matches(folder, [prefix + stem for stem in stems])
    ]


def _suspect_headers(arrays: Mapping[str, Triples]) -> Iterator[str]:
    """The splits whose first row may be a header of column names that we do not know."""
    later_rows = [triples[1:] for triples in arrays.values()]
    if sum(map(len, later_rows)) < MIN_ROWS_TO_SUSPECT_HEADER:
        return
    for split, triples in arrays.items():
        if len(triples) and first_row_is_foreign(triples, later_rows):
            yield split


def _with_folder_text(graph: KnowledgeGraph, folder: Path, notes: list[str]) -> KnowledgeGraph:
    if (path := folder / "entities.json").exists():
        graph = graph.with_text(entities=read_json_text(path, graph.entities, notes))
    if (path := folder / "relations.json").exists():
        graph = graph.with_text(relations=read_json_text(path, graph.relations, notes))
    descriptions = _find(folder, ["entity2textlong"], "the entities' descriptions")
    if names := _find(folder, ["entity2text"], "the entities' text"):
        column = "name" if descriptions else None
        graph = graph.with_text(entities=read_text(names, graph.entities, notes, column))
    if descriptions:
        graph = graph.with_text(entities=read_text(descriptions, graph.entities, notes, "description"))
    if names := _find(folder, ["relation2text"], "the relations' text"):
        graph = graph.with_text(relations=read_text(names, graph.relations, notes, "name"))
    return graph


def _split_file(folder: Path, split: str, prefix: str) -> Path:
    stems = [prefix + stem for stem in _SPLIT_STEMS[split]]
    if path := _find(folder, [*stems, *(f"{stem}2id" for stem in stems)], f"the {split} split"):
        return path
    raise GraphError(
        f"{folder} has no {split} split: expected {' or '.join(stems)}, ending in .tsv, .txt or 2id.txt."
    )


def _id_file(folder: Path, kind: str) -> Path:
    if path := _find(folder, [f"{kind}2id"], f"the {kind} ids"):
        return path
    raise GraphError(f"{folder} has OpenKE's numbered triples, but no {kind}2id.txt.")


def _find(folder: Path, stems: Iterable[str], role: str) -> Path | None:
    paths = _matches(folder, stems)
    if len(paths) > 1:
        raise GraphError(f"In {folder}, {' and '.join(path.name for path in paths)} claim {role}. Keep one.")
    return paths[0] if paths else None


def _matches(folder: Path, stems: Iterable[str]) -> list[Path]:
    names = {stem + extension for stem in stems for extension in _EXTENSIONS}
    return sorted(path for path in folder.iterdir() if path.name.lower() in names)
