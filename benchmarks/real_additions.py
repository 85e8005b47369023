"""What a later release confirms of the links that were suggested from an earlier one.

Usage: python benchmarks/real_additions.py RELEASES OUTPUT_DIR [--judges DIR] [--counts MODEL] [--release DIR]

Each folder in RELEASES has the files old.* and new.*. The shipped weights have seen the ontologies that
modeling_iht/pretrained/README.md lists. For those, give the --judges that scripts/teach_judge.py makes, and
--counts that were pre-trained without them. --release is a checkout of 0.1.0 to compare with. It trains for
a fixed time, so run nothing else meanwhile. Finished measurements are kept.
"""

import argparse
import csv
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
from hidden_links import as_tables
from runs import IHT, remembered
from sklearn.metrics import roc_auc_score
from transformers import AutoModel

from datasets_scripts import load_graph
from modeling_iht import doubt_links, place, suggest
from modeling_iht.completion.candidates import choose
from modeling_iht.hierarchy.judge import load_judge
from modeling_iht.hierarchy.matrices import sizes
from modeling_iht.teaching.releases import ReleasePair

ROUNDS, ROUND = 5, 100
LARGE = 10_000  # terms, from which on release 0.1.0 trains for three minutes and not one


def confirmed(pair, rows):
    return pair.confirms(pair.old.numbered(rows))


def main_hierarchy(release):
    return max(
        release.structure.judged, key=lambda relation: release.structure.known.relation_counts[relation]
    )


def lists(pair, judge):
    figures = {}
    for size in (100, 1000):
        found = suggest(pair.old.model, top_k=size, judge=judge)
        figures[f"top {size}"] = int(confirmed(pair, found.rows).sum())
    return figures


def replay(pair, judge):
    """A curator accepts what the later release confirms, and rejects the rest."""
    decisions = []
    for _ in range(ROUNDS):
        rows = suggest(pair.old.model, top_k=ROUND, decisions=decisions, judge=judge).rows
        decisions += [
            {part: row[part] for part in ("head", "relation", "tail")}
            | {"decision": ["reject", "accept"][is_true]}
            for row, is_true in zip(rows, confirmed(pair, rows).tolist(), strict=True)
        ]
    at_once = suggest(pair.old.model, top_k=ROUNDS * ROUND, judge=judge).rows
    return {
        "5 x 100": sum(row["decision"] == "accept" for row in decisions),
        "1 x 500": int(confirmed(pair, at_once).sum()),
    }


def name_rule(pair):
    """A parent's words are all within the child's name. The more of that name they make up, the better."""
    terms, relation, structure = pair.old.terms(), main_hierarchy(pair.old), pair.old.structure
    words, links = terms.texts.words, []
    for start in range(0, len(terms.texts), 1000):
        shared = (words[start : start + 1000] @ words.T).tocoo()
        links.append(
            np.column_stack([start + shared.row, shared.col])[shared.data == sizes(words)[shared.col]]
        )
    links = np.concatenate(links).astype(np.int64)
    shares = sizes(words)[links[:, 1]] / sizes(words)[links[:, 0]]
    triples, shares = terms.triples(relation, links)[shares < 1], shares[shares < 1]
    chosen = choose(triples, shares, 1000, structure.known, structure.copy())
    return {"name rule": int(pair.confirms(triples[chosen]).sum())}


def new_terms(pair, judge):
    """Those that have a parent in the old release. Any such parent counts."""
    relation, new = main_hierarchy(pair.old), pair.new
    later_relation, old_rows = pair.later_relations[relation], set(pair.later.tolist())
    parents = {}
    for entity in pair.new_entities().tolist():
        own = old_rows & {parent for _, _, parent in new.structure.present_links(entity, later_relation, -1)}
        if own and new.entities.names[entity] != new.entities.ids[entity]:
            parents[new.entities.ids[entity]] = entity, own
    sheet = [new.entities.row(entity) for entity, _ in parents.values()]
    sheet = [{key: row[key] for key in ("id", "name", "description")} for row in sheet]
    rows = place(pair.old.model, sheet, top_k=10, judge=judge).rows
    old_row = {id_: row for row, id_ in enumerate(pair.old.entities.ids)}
    hits, flagged = {id_: [] for id_ in parents}, {row["head"] for row in rows if row["duplicate_of"]}
    for row in rows:
        hits[row["head"]].append(pair.later[old_row[row["tail"]]] in parents[row["head"]][1])
    return {
        "new terms": len(hits),
        "first": float(np.mean([any(found[:1]) for found in hits.values()])),
        "in ten": float(np.mean([any(found) for found in hits.values()])),
        "flagged": len(flagged) / len(hits),
    }


def removals(pair, judge):
    """Among links whose ends live on. A removed one is no longer stated, and a lost one not even entailed."""
    rows = doubt_links(pair.old.model, pair.old.relations.ids[main_hierarchy(pair.old)], judge=judge)
    later, scores = pair.translated(pair.old.numbered(rows)), np.array([row["score"] for row in rows])
    later, scores = later[(later >= 0).all(1)], scores[(later >= 0).all(1)]
    is_stated = pair.new.structure.states(later)
    is_entailed = np.array([pair.new.structure.entails(*triple) for triple in later.tolist()])
    return {
        "removed": int((~is_stated).sum()),
        "AUC removed": float(roc_auc_score(is_stated, scores)),
        "AUC lost": float(roc_auc_score(is_entailed, scores)),
    }


def release_0_1_0(pair, checkout, folder):
    listed, run = folder.with_suffix(".csv"), partial(subprocess.run, cwd=checkout, capture_output=True)
    if not listed.exists():
        minutes = "3" if len(pair.old.entities) > LARGE else "1"
        train = [*IHT, "train", "--output_dir", folder, "--max_minutes", minutes, "--resume"]
        if run([*train, "--dataset", pair.old.path]).returncode:  # it refuses some OBO files
            run([*train, *as_tables(load_graph(pair.old.path), Path(f"{folder}-tables"))], check=True)
        run([*IHT, "suggest", folder, "--top_k", "1000", "--output_file", listed], check=True)
    with listed.open(encoding="utf-8-sig", newline="") as file:
        return {"0.1.0": int(confirmed(pair, list(csv.DictReader(file))).sum())}


def measure(folder, given):
    pair, name = ReleasePair.in_folder(folder), folder.name
    judge = load_judge(given.judges / f"without-{name}.safetensors") if given.judges else None
    if given.counts:
        weights = AutoModel.from_pretrained(given.counts).counts.network.state_dict()
        pair.old.model.counts.network.load_state_dict(weights)
    parts = {part.__name__: partial(part, pair, judge) for part in (lists, replay, new_terms, removals)}
    parts["name_rule"] = partial(name_rule, pair)
    if given.release:
        parts["release"] = partial(release_0_1_0, pair, given.release, given.output_dir / "release" / name)
    figures = {}
    for part, function in parts.items():
        if not given.only or part in given.only:
            figures |= remembered(given.output_dir, f"{name}-{part}", function)
    return figures


def print_row(name, cells):
    print(
        f"{name:<10}" + "".join(f"{c:>12.3f}" if isinstance(c, float) else f"{c:>12}" for c in cells),
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("releases", "output_dir", "--judges", "--counts", "--release"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", help="of lists, replay, new_terms, removals, name_rule, release")
    given, rows = parser.parse_args(), []
    for folder in sorted(given.releases.iterdir()):
        rows.append(measure(folder, given))
        if len(rows) == 1:
            print_row("", rows[0])
        print_row(folder.name, rows[-1].values())
    columns = [[row[key] for row in rows] for key in rows[0]]
    print_row(
        "mean", [float(np.exp(np.log1p(c).mean()) if isinstance(c[0], int) else np.mean(c)) for c in columns]
    )
    print("The mean of a count is the geometric one, of the count + 1.")


if __name__ == "__main__":
    main()
