"""Has other people's tools read what `iht export` writes: OAK its KGCL, and Owlready2 its OWL.

    python3.12 -m venv tools && tools/bin/pip install oaklib owlready2
    python benchmarks/export_check.py po.obo physh.ttl --tools tools [--robot robot.jar]

The accepted links are drawn at random, some for each relation, and one is of a new term.
"""

import argparse
import json
import random
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from datasets_scripts import GraphError, KnowledgeGraph, load_graph
from modeling_iht.changes.exporting import export_links

Link = tuple[str, str, str]

NEW_ID = "NEW:made_up_term"
NEW_TEXT = {"head_name": "made-up term", "head_description": "A term, made up (for this check)."}
LINKS_PER_RELATION = 5
OBO, SUBCLASS_OF = "http://purl.obolibrary.org/obo/", "http://www.w3.org/2000/01/rdf-schema#subClassOf"
# It runs in the tools' Python, and prints the axioms of classes and the triples of the relations given.
OWLREADY = """
import json, sys, owlready2
with open(sys.argv[1], "rb") as file:
    ontology = owlready2.get_ontology("urn:check").load(fileobj=file)
found = []
for child in ontology.classes():
    for parent in set(child.is_a) - {owlready2.Thing}:
        if isinstance(parent, owlready2.Restriction):
            assert parent.type == owlready2.SOME
            assert isinstance(parent.property, owlready2.ObjectPropertyClass)
            found.append([child.iri, parent.property.iri, parent.value.iri])
        else:
            found.append([child.iri, sys.argv[2], parent.iri])
for triple in owlready2.default_world.as_rdflib_graph():
    if str(triple[1]) in sys.argv[3:]:
        found.append(list(map(str, triple)))
print(json.dumps(found))
"""


def edges(graph: KnowledgeGraph) -> set[Link]:
    ids, relations = graph.entities["id"].to_pylist(), graph.relations["id"].to_pylist()
    return {(ids[h], relations[r], ids[t]) for split in graph.splits.values() for h, r, t in split.tolist()}


def draw_links(known: set[Link]) -> set[Link]:
    """Each joins the head of one edge to the tail of another. A child is given only parents' parents."""
    draw, links = random.Random(0), set()
    by_relation: dict[str, list[Link]] = {}
    for edge in sorted(known):
        by_relation.setdefault(edge[1], []).append(edge)
    for relation, own in by_relation.items():
        tails = {head: tail for head, _, tail in own}
        skips = [(head, relation, tails[tail]) for head, _, tail in own if tail in tails]
        mixed = [(draw.choice(own)[0], relation, draw.choice(own)[2]) for _ in range(100)]
        new = [link for link in skips or mixed if link not in known and link[0] != link[2]]
        links.update(draw.sample(new, min(len(new), LINKS_PER_RELATION)))
    _, relation, tail = max(by_relation.values(), key=len)[0]
    return links | {(NEW_ID, relation, tail)}


class Checks:
    """Each check returns the links that came through, to compare with `links`."""

    def __init__(self, source: Path, tools: Path, folder: Path) -> None:
        self.source, self.tools, self.folder = source, tools, folder
        self.graph = load_graph(source)
        self.known = edges(self.graph)
        self.links = draw_links(self.known)

    def export(self, ending: str) -> Path:
        decisions = [
            {"head": head, "relation": relation, "tail": tail, "decision": "accept"}
            | (NEW_TEXT if head == NEW_ID else {})
            for head, relation, tail in sorted(self.links)
        ]
        export_links(decisions, self.graph, self.folder / f"changes{ending}", overwrite=True)
        return self.folder / f"changes{ending}"

    def read_back(self, ending: str) -> set[Link]:
        return edges(load_graph(self.source, self.export(ending))) ^ self.known

    def oak(self) -> set[Link]:
        is_obo = self.source.suffix == ".obo"
        changed = self.folder / f"applied{self.source.suffix}"
        adapter, syntax = ("simpleobo:", "obo") if is_obo else ("", "turtle")
        changes = ["--changes-input", self.export(".kgcl"), "--changes-format", "kgcl"]
        run(
            self.tools / "bin/runoak",
            "-i",
            f"{adapter}{self.source}",
            "apply",
            *changes,
            "-o",
            changed,
            "-O",
            syntax,
        )
        return edges(load_graph(changed)) ^ self.known

    def owlready(self, path: Path | None = None) -> set[Link]:
        relations = {row["iri"]: row["id"] for row in self.graph.relations.to_pylist()}
        plain = [iri for iri, id_ in relations.items() if id_ not in {"is_a", *(self.graph.owl_forms or ())}]
        path = path or self.export(".owl")
        found = run(self.tools / "bin/python", "-c", OWLREADY, path, SUBCLASS_OF, *plain)

        def short(iri: str) -> str:
            return iri.removeprefix(OBO).replace("_", ":") if OBO in iri else iri.removeprefix("urn:iht:id:")

        return {(short(head), relations.get(iri, iri), short(tail)) for head, iri, tail in json.loads(found)}

    def robot(self, jar: Path) -> set[Link]:
        made = self.folder / "from_template.owl"
        run(
            "java",
            "-jar",
            jar,
            "template",
            "--input",
            self.source,
            "--template",
            self.export(".robot.tsv"),
            "--output",
            made,
        )
        return self.owlready(made)


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def report(name: str, check: Callable[[], set[Link]], links: set[Link]) -> bool:
    try:
        found = check()
    except (subprocess.CalledProcessError, GraphError) as error:
        print(f"  {name}: failed: {str(getattr(error, 'stderr', error)).strip().splitlines()[-1]}")
        return False
    print(f"  {name}: {len(found & links)} of {len(links)} links, and {len(found - links)} other changes")
    return found == links


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", nargs="+", type=Path, help="OBO or Turtle files")
    parser.add_argument("--tools", type=Path, required=True, help="an environment with oaklib and owlready2")
    parser.add_argument("--robot", type=Path, help="robot.jar, to try the template too")
    arguments, results = parser.parse_args(), []
    for source in arguments.sources:
        print(source.name)
        with tempfile.TemporaryDirectory() as folder:
            checks = Checks(source, arguments.tools, Path(folder))
            endings = [".obo"] * (source.suffix == ".obo") + [".owl", ".ttl", ".csv"]
            named: dict[str, Callable[[], set[Link]]]
            named = {f"iHT reads the source with {end}": partial(checks.read_back, end) for end in endings}
            named |= {"Owlready2 reads .owl": checks.owlready, "OAK applies .kgcl": checks.oak}
            if arguments.robot:
                named["ROBOT reads the template"] = partial(checks.robot, arguments.robot)
            results += [report(name, check, checks.links) for name, check in named.items()]
    return 0 if all(results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
