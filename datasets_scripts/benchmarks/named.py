"""A benchmark by its name: downloaded, read and counted once, and then kept as a prepared folder."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from ..errors import GraphError
from ..files.archives import is_archive
from ..files.downloads import download
from ..graph import KnowledgeGraph
from ..options import ReadOptions, Setting, choose_setting
from ..sources.reading import SourceReader
from .catalog import BENCHMARKS, COUNTED, Benchmark
from .wikidata5m import is_wikidata5m, read_wikidata5m

_READER_VERSION = 2  # Raise it when the same files come to give another graph.


def load_named(name: str, setting: Setting | None) -> KnowledgeGraph:
    from huggingface_hub import constants

    benchmark = BENCHMARKS[name]
    choose_setting(name, [benchmark.setting], setting)
    # The two settings of a benchmark share a folder, because Wikidata5M's share their text.
    cache = Path(constants.HF_ASSETS_CACHE, "iht", name.removesuffix("-inductive"))
    files, prepared = cache / "downloads", cache / f"{benchmark.setting}-{_READER_VERSION}"
    notes = prepared / "notes.txt"
    files.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "lock"):  # Every process of a distributed run comes through here.
        with suppress(GraphError, FileNotFoundError):  # What is absent or damaged is made again.
            return replace(KnowledgeGraph.load(prepared), notes=tuple(notes.read_text("utf-8").splitlines()))
        _download_missing(benchmark, files, constants.ENDPOINT)
        try:
            graph = _read(benchmark, files)
            found = (*graph.notes, *_count_notes(name, graph))
        except GraphError as error:
            raise GraphError(f"{error} To download {name} again, delete {files}.") from error
        graph = replace(
            graph, name=name, license=benchmark.license, credit=benchmark.credit, notes=found, rows=()
        )
        graph.save(prepared, overwrite=True)
        notes.write_text("\n".join(found), "utf-8")
    return graph


def _download_missing(benchmark: Benchmark, folder: Path, hub: str) -> None:
    try:
        for name, url in benchmark.urls.items():
            if not (folder / name).exists():
                download(url.format(hub=hub), folder / name)
    except GraphError as error:
        raise GraphError(
            f"{error} Run the command again to go on. Or use a local copy: put {', '.join(benchmark.urls)} "
            f"in {folder}, or give a folder that holds the files as the source."
        ) from error


def _read(benchmark: Benchmark, folder: Path) -> KnowledgeGraph:
    if is_wikidata5m(folder):
        return read_wikidata5m(folder, benchmark.setting)
    source = first if is_archive(first := folder / next(iter(benchmark.urls))) else folder
    with SourceReader(ReadOptions(spellings="keep"), benchmark.setting, reads_extras=False) as reader:
        return reader.read_graph([source])


def _count_notes(name: str, graph: KnowledgeGraph) -> list[str]:
    """Compare with the papers' tables. A binding count that differs is an error."""
    benchmark, notes = BENCHMARKS[name], []
    for what, published in zip(COUNTED, benchmark.published, strict=True):
        found = len(getattr(graph, what))
        # The tables do not say whether they count a repeated row once or twice.
        slack, unit = (graph.duplicates_dropped, f"{what} triples") if what in graph.splits else (0, what)
        if not found <= published <= found + slack:
            notes.append(f"The files of {name} hold {found:,} {unit}, where the papers give {published:,}.")
            if what in benchmark.binding:
                raise GraphError(notes[-1])
    return notes
