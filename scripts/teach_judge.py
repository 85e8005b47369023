"""Makes the judge of hierarchies that ships in the package.

Usage: python scripts/teach_judge.py DATA OUTPUT_DIR

modeling_iht/pretrained/README.md says what DATA holds. For each ontology in DATA/releases, OUTPUT_DIR gets
a judge that has not seen it. Those calibrate the shipped one, and benchmarks/real_additions.py uses them.
A judge that is there already is not made again.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from scipy import sparse

from modeling_iht import suggest
from modeling_iht.completion.calibration import borne_out, logistic_weights
from modeling_iht.completion.judge_offers import calibrating_features
from modeling_iht.completion.placing import placing_features
from modeling_iht.hierarchy.judge import PARENT, SHIPPED_JUDGE, load_judge
from modeling_iht.hierarchy.judging import judge_links
from modeling_iht.hierarchy.survey import Survey
from modeling_iht.teaching import lessons
from modeling_iht.teaching.fitting import sampled, teach
from modeling_iht.teaching.lessons import Lesson
from modeling_iht.teaching.releases import Release, ReleasePair

LABELS = Path(__file__).with_name("model_labelled_links.tsv")
# Some ontologies import terms of the Plant Ontology and the HPO, on which the judge is tested.
LEFT_OUT = ("PO:", "HP:")
# Mondo took over most of the Disease Ontology's terms, under other ids.
ALSO_LEFT_OUT = {"mondo": "doid-rare"}
MOST_PLACED = 400  # of one ontology's new terms, so that Mondo's do not stand for all


def read_lessons(data, pairs):
    """By ontology: a sample of all its lessons, and the whole of that on its new terms."""
    samples, new_terms = {}, {}
    sources = pairs | {path.name.partition(".")[0]: path for path in sorted(data.glob("pretraining/*.gz"))}
    for name, source in sources.items():
        random = np.random.default_rng(0)
        if isinstance(source, Path):
            release = Release(source)
            kinds = [lessons.own_links(release, random, None), lessons.hidden_links(release, random)]
        else:
            new_terms[name] = Lesson.joined(list(lessons.added_terms(source, random)))
            kinds = [
                [new_terms[name]],
                lessons.added_links(source),
                lessons.own_links(source.old, random, source),
                lessons.hidden_links(source.new, random),
            ]
        parts = [Lesson.joined(list(kind)) for kind in kinds]
        samples[name] = Lesson.joined([sampled(without(part, is_left_out), random) for part in parts])
        print(f"{name}: {len(samples[name].labels):,} pairs", flush=True)
    return samples, new_terms


def is_left_out(id_):
    return id_.startswith(LEFT_OUT)


def without(lesson, is_unwanted):
    pairs = zip(lesson.terms, lesson.candidates, strict=True)
    return lesson[np.flatnonzero([not (is_unwanted(term) or is_unwanted(parent)) for term, parent in pairs])]


def taught(path, samples, unseen_ids=frozenset()):
    if not path.exists():
        lesson = without(Lesson.joined(list(samples)), unseen_ids.__contains__)
        save_file(teach(lesson).state_dict(), path)
    return load_judge(path)


def labelled_scores(name, pair, judge):
    """For each labelled link of that ontology, its `calibrating_features`, and whether it is right."""
    with LABELS.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file, dialect="excel-tab") if row["ontology"] == name]
    terms, triples, found = pair.old.terms(), pair.old.numbered(rows), []
    is_right = {
        tuple(triple): row["right"] == "1" for triple, row in zip(triples.tolist(), rows, strict=True)
    }
    for relation in np.unique(triples[:, 1]).tolist():
        links = terms.links(relation, triples[triples[:, 1] == relation])
        judged = judge_links(judge, Survey(terms.hierarchies[relation], terms.texts), links)
        labels = [is_right[tuple(triple)] for triple in terms.triples(relation, judged.links).tolist()]
        found.append(np.column_stack([calibrating_features(judged), labels]))
    return np.concatenate(found)


def placed(lesson, judge):
    """For each new term, the `placing_features` of its candidates, and whether each is its parent."""
    logits, found = judge.logits(lesson.features), []
    for term in list(dict.fromkeys(lesson.terms))[:MOST_PLACED]:
        rows = lesson.terms == term
        found.append(np.column_stack([placing_features(logits[rows]), lesson.labels[rows, PARENT]]))
    return found


def confirmed_of_100(pair, judge):
    main = max(pair.old.structure.judged, key=lambda r: pair.old.structure.known.relation_counts[r])
    rows = suggest(pair.old.model, pair.old.relations.ids[main], judge=judge).rows
    return int(pair.confirms(pair.old.numbered(rows)).sum())


def fitted(features, labels):
    """The weights of a logistic regression, and then the highest probability that it bears out."""
    nothing = np.zeros(features.shape[1])
    weights = logistic_weights(sparse.csr_array(features), labels, nothing, nothing + 0.1)
    return [*weights, borne_out(features @ weights, labels > 0)]


def calibrate(judge, checks, path):
    scores = np.concatenate([check["scores"] for check in checks])
    terms = [term for check in checks for term in check["placed"]]
    candidates, confirmed = np.concatenate(terms), [check["confirmed"] for check in checks]
    figures = {
        "calibration": fitted(scores[:, :-1], scores[:, -1]),
        "placing": fitted(candidates[:, :-1], candidates[:, -1]),
        "reach": np.mean([term[:, -1].any() for term in terms]),
        "history": [len(checks), len(scores), min(confirmed), max(confirmed)],
    }
    for name, values in figures.items():
        getattr(judge, name).copy_(torch.tensor(values))
    print(path.name, {name: np.round(values, 2).tolist() for name, values in figures.items()})
    unfinished = path.with_suffix(".part")
    save_file(judge.state_dict(), unfinished)
    unfinished.replace(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output_dir", type=Path)
    given = parser.parse_args()
    given.output_dir.mkdir(parents=True, exist_ok=True)
    pairs = {folder.name: ReleasePair.in_folder(folder) for folder in sorted(given.data.glob("releases/*"))}
    samples, new_terms = read_lessons(given.data, pairs)
    judges, checks = {}, {}
    for name, pair in pairs.items():
        others = [lesson for other, lesson in samples.items() if other not in (name, ALSO_LEFT_OUT.get(name))]
        own_ids = {*pair.old.entities.ids, *pair.new.entities.ids}
        judges[name] = judge = taught(given.output_dir / f"without-{name}.safetensors", others, own_ids)
        checks[name] = {
            "scores": labelled_scores(name, pair, judge),
            "placed": placed(new_terms[name], judge),
            "confirmed": confirmed_of_100(pair, judge),
        }
    for name, judge in judges.items():
        others = [check for other, check in checks.items() if other != name]
        calibrate(judge, others, given.output_dir / f"without-{name}.safetensors")
    calibrate(
        taught(given.output_dir / "all.safetensors", samples.values()), [*checks.values()], SHIPPED_JUDGE
    )


if __name__ == "__main__":
    main()
