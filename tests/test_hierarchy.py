"""The parts of the judge of hierarchies, against brute force."""

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from phenotypes import IDS, phenotype_graph, write_obo
from scipy import sparse

from modeling_iht.hierarchy.judge import ADDED, HIDDEN, KEPT, PARENT
from modeling_iht.hierarchy.made_up_gaps import folds, with_gaps
from modeling_iht.hierarchy.matrices import RowPairs, sizes
from modeling_iht.hierarchy.opposites import opposite_words
from modeling_iht.hierarchy.structure import Structure
from modeling_iht.hierarchy.terms import Terms
from modeling_iht.hierarchy.texts import words_of
from modeling_iht.models.edges import EdgeIndex
from modeling_iht.models.model_graph import ModelGraph
from modeling_iht.models.strings import Strings
from modeling_iht.models.vocabulary import COLUMNS, Vocabulary
from modeling_iht.no_training.model import encoded_model
from modeling_iht.teaching import fitting, lessons, releases

ONTOLOGIES = st.sets(st.tuples(st.integers(0, 7), st.integers(0, 1), st.integers(0, 7)), max_size=14).map(
    lambda drawn: {triple for triple in drawn if triple[0] < triple[2]} | {(0, 0, 1), (2, 1, 3)}
)


def vocabulary(names):
    return Vocabulary("entity", dict.fromkeys(COLUMNS, Strings.from_arrow(pa.chunked_array([names]))))


def structure_of(triples):
    return Structure(EdgeIndex.from_triples(np.array(sorted(triples)), 8, 2), vocabulary(["is_a", "part of"]))


def closed(triples):
    """is_a is 0 and part_of 1. A chain is part_of if any step is."""
    triples = set(triples)
    for _ in range(3):
        triples |= {(a, max(r, s), d) for a, r, b in triples for c, s, d in triples if b == c}
    return triples


@pytest.fixture(scope="module")
def hierarchy():
    graph = ModelGraph.from_knowledge_graph(phenotype_graph())
    vectors = torch.zeros(len(graph.entities), 2)
    return Terms(Structure(graph.known, graph.relations), graph.entities, vectors).hierarchies[0]


@given(ONTOLOGIES)
@settings(max_examples=15)
def test_what_lies_above_a_term_is_the_closure_of_its_links(triples):
    terms = Terms(structure_of(triples), vocabulary(list("abcdefgh")), torch.zeros(8, 2))
    found = {(h, r, t) for r in (0, 1) for h, t in zip(*terms.hierarchies[r].above.nonzero(), strict=True)}
    assert found == closed(triples)


@given(ONTOLOGIES, st.integers(0, 6), st.integers(1, 7))
@settings(max_examples=40)
def test_the_links_called_redundant_are_those_that_the_new_one_implies(triples, head, steps):
    link = (head, 0, min(head + steps, 7))
    if link in closed(triples):
        return
    near = {head} | {child for child, relation, parent in triples if (relation, parent) == (0, head)}
    above = {link[2]} | {t for h, r, t in closed(triples) if (h, r) == (link[2], 0)}
    found = structure_of(triples).made_redundant(*link)
    assert set(found) == {(h, r, t) for h, r, t in triples if r == 0 and h in near and t in above}
    assert all(old in closed(triples - {old} | {link}) for old in found)


def test_overlaps_of_rows_equal_those_of_dense_ones():
    random = np.random.default_rng(0)
    left, right = (random.random((9, 6)) * (random.random((9, 6)) < 0.5) for _ in range(2))
    rows, columns = random.integers(9, size=(2, 50))
    found = RowPairs(rows, columns).overlap(sparse.csr_array(left), sparse.csr_array(right))
    products = left[rows] * right[columns]
    assert found.total == pytest.approx(products.sum(1)) and found.most == pytest.approx(products.max(1))
    least = [min(left[row][right[column] > 0], default=0) for row, column in zip(rows, columns, strict=True)]
    assert found.least == pytest.approx(least)


def test_made_up_gaps_lose_truths_but_add_no_falsehood_and_hardly_an_orphan(hierarchy):
    orphans = gaps = 0
    for seed in range(10):
        gapped, lacking = with_gaps(hierarchy, np.random.default_rng(seed))
        assert (gapped.above > hierarchy.above).nnz == 0
        assert (sizes(gapped.above) < sizes(hierarchy.above))[lacking].all()
        orphans, gaps = orphans + (sizes(gapped.parents)[lacking] == 0).sum(), gaps + len(lacking)
    assert gaps > 50 and orphans < 0.05 * gaps


def test_each_link_is_absent_from_one_fold_and_never_with_another_of_its_term(hierarchy):
    links, hidden = hierarchy.links(), []
    for without, places in folds(hierarchy, links):
        assert {*map(tuple, without.links())} == {*map(tuple, np.delete(links, places, 0))}
        assert len(set(links[places, 0])) == len(places)
        hidden += places.tolist()
    assert sorted(hidden) == list(range(len(links)))


def test_words_and_their_opposites():
    assert words_of("The MusicEvents of_arteries, type A", 9) == [
        "music",
        "event",
        "of",
        "artery",
        "type",
        "a",
    ]
    words = ["inspiratory", "expiratory", "respiratory", "left", "right", "typical", "atypical", "in", "ex"]
    pairs = {frozenset((words[a], words[b])) for a, b in opposite_words(words)}
    assert pairs == set(map(frozenset, [words[:2], words[3:5], words[5:7]]))


def test_a_later_release_confirms_and_teaches_by_its_merged_and_renamed_ids(tmp_path, encoder, monkeypatch):
    monkeypatch.setattr(
        releases, "encoded_model", lambda graph, _, cache: encoded_model(graph, encoder, cache)
    )
    added = [("liver cyst", "cyst"), ("thumb tumor", "tumor"), ("ovary cyst", "ovary abnormality")]
    removed = ("femur cyst", "cyst")
    write_obo(tmp_path / "old.obo", without=added)
    newcomer = f"\n[Term]\nid: EX:9000\nname: large liver cyst\nis_a: {IDS['liver tumor']}\n"
    text = write_obo(tmp_path / "new.obo", without=[removed], more=newcomer).read_text()
    merged = f"id: EX:8000\nname: hepatic cyst\nalt_id: {IDS['liver cyst']}"
    text = text.replace(f"id: {IDS['liver cyst']}\nname: liver cyst", merged)
    (tmp_path / "new.obo").write_text(text.replace(IDS["thumb tumor"], "EX:8001"))
    pair = releases.ReleasePair.in_folder(tmp_path)
    asked = [
        *added,
        ("ovary cyst", "gland abnormality"),
        ("liver cyst", "tumor"),
        ("thumb cyst", "abnormality"),
    ]
    rows = [{"head": IDS[child], "relation": "is_a", "tail": IDS[parent]} for child, parent in asked]
    assert pair.confirms(pair.old.numbered(rows)).tolist() == [True] * 4 + [False] * 2

    random = np.random.default_rng(0)
    lesson = lessons.Lesson.joined(
        [
            *lessons.added_links(pair),
            *lessons.added_terms(pair, random),
            *lessons.own_links(pair.old, random, pair),
            *lessons.hidden_links(pair.new, random),
        ]
    )

    def labelled(output, label):
        return {
            *zip(
                *(ids[lesson.labels[:, output] == label] for ids in (lesson.terms, lesson.candidates)),
                strict=True,
            )
        }

    ids = [(IDS[child], IDS[parent]) for child, parent in asked]
    assert set(ids[:3]) <= labelled(ADDED, 1) <= set(ids[:4])
    assert labelled(KEPT, 0) == {(IDS[removed[0]], IDS[removed[1]])}
    assert ("EX:9000", IDS["liver tumor"]) in labelled(PARENT, 1)
    hidden = lesson[lesson.labels[:, HIDDEN] >= 0]
    logits = fitting.teach(hidden).logits(hidden.features)[:, HIDDEN]
    assert logits[hidden.labels[:, HIDDEN] == 1].mean() > logits[hidden.labels[:, HIDDEN] == 0].mean()
