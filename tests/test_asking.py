"""Many questions at once, and other questions than a missing end."""

import csv

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from toy import all_scores, directed, kge_model
from transformers import AutoModel, pipeline

from modeling_iht import IHTError, doubt_links
from modeling_iht.models import scoring
from modeling_iht.models.edges import Queries
from modeling_iht.models.strings import StringLists, Strings

QUERIES = [
    *({"head": f"0{family}2", "relation": "child_of"} for family in range(10)),
    *({"tail": f"w{100 + 10 * family} w{family}", "relation": "Married To"} for family in range(10)),
    *({"head": f"0{family}0", "tail": f"0{family}4"} for family in range(10)),
    *({"head_text": f"w5 w{family}, w7", "relation": "child_of"} for family in range(10)),
]


@pytest.fixture(scope="module", params=["iht", "rotate"])
def model(request, checkpoint, graph, encoder):
    if request.param == "iht":
        return AutoModel.from_pretrained(checkpoint)
    return kge_model(graph, encoder, scorer="rotate", reciprocal=True)


def assert_alike(found, expected):
    """Equal but for rounding, which depends on a batch's size."""
    for rows, wanted in zip(found, expected, strict=True):
        assert [row["score"] for row in rows] == pytest.approx([row["score"] for row in wanted], abs=1e-4)
        assert [(row["id"], row["known"]) for row in rows] == [(row["id"], row["known"]) for row in wanted]


@pytest.mark.parametrize("include_known", [False, True])
def test_many_questions_get_what_each_gets_alone_in_any_form(model, monkeypatch, include_known):
    options = {"top_k": 4, "include_known": include_known}
    expected = [model.predict(**query, **options) for query in QUERIES]
    monkeypatch.setattr(scoring, "MOST_ENTITIES_PER_BLOCK", 7)
    frame = pd.DataFrame(QUERIES).assign(note="no part of a question")
    complete = pipeline("link-prediction", model=model, device="cpu")
    for form in (
        QUERIES,
        frame,
        frame.convert_dtypes(),
        datasets.Dataset.from_pandas(frame),
        pa.table(frame),
    ):
        assert_alike(model.predict_many(form, **options, batch_size=7), expected)
        assert_alike(complete(form, **options), expected)
    assert_alike(list(complete(iter(QUERIES), **options, batch_size=9)), expected)
    streamed = datasets.Dataset.from_pandas(frame).to_iterable_dataset()
    assert_alike(list(complete(streamed, **options)), expected)
    for blank in ("", pd.NA):
        filled = [dict.fromkeys(("head", "relation", "tail"), blank) | query for query in QUERIES]
        assert_alike(model.predict_many(filled, **options), expected)
    assert model.predict_many([]) == complete([]) == complete(frame[:0]) == []


def test_the_pipeline_honours_batch_size(model, monkeypatch):
    sizes, encode = [], model.encode_queries
    monkeypatch.setattr(
        model, "encode_queries", lambda asked, *rest: sizes.append(len(asked)) or encode(asked, *rest)
    )
    complete = pipeline("link-prediction", model=model, device="cpu", batch_size=8)
    complete(QUERIES[:20])
    complete(QUERIES[:20], batch_size=15)
    assert sizes == [8, 8, 4, 15, 5]


def test_a_bad_row_marks_itself_and_spoils_no_other(model):
    bad = {
        "Unknown entity 'w11O w1'. Near matches": {"head": "w11O w1", "relation": "child_of"},
        "ambiguous": {"head": "twin w0", "relation": "child_of"},
        "Unknown relation": {"head": "000", "relation": "maried"},
        "either a head or a tail": {"head": "000"},
        "strings": {"head": ["000"], "relation": "child_of"},
        "cannot read": {"head_text": "肺癌", "relation": "child_of"},
        "True or False": {"head": "000", "relation": "child_of", "include_known": "False"},
        "at least 1": {"head": "000", "relation": "child_of", "top_k": 0},
        "Unknown entity 'nobody'": {"head": "000", "relation": "child_of", "candidates": ["nobody"]},
    }
    mixed = [query for pair in zip(QUERIES, bad.values(), strict=False) for query in pair]
    found = model.predict_many(mixed)
    assert_alike(found[::2], model.predict_many(QUERIES[: len(bad)]))
    for (row,), cause in zip(found[1::2], bad, strict=True):
        assert cause in row["error"] and row["id"] is row["score"] is None
    entities, relations = model.predict_many([QUERIES[0], QUERIES[20]], candidates=["050"])
    assert entities[0]["id"] == "050" and "Unknown relation" in relations[0]["error"]
    scored = model.score_triples([("002", "child_of", pd.NA), ("002", "child_of", "050")])
    assert ["error" in row for row in scored] == [True, False]
    for mistake, cause in [
        ({"queries": QUERIES, "candidates": ["nobody"]}, "Unknown entity"),
        ({"queries": QUERIES, "candidates": "000"}, "a list"),
        ({"queries": QUERIES[0]}, "a list of mappings"),
        ({"queries": [{"head": "000", "tial": "001", "relation": "child_of"}]}, "does not know 'tial'"),
        ({"queries": pd.DataFrame({"from": ["000"], "to": ["001"]})}, "columns must be named"),
    ]:
        with pytest.raises(IHTError, match=cause):
            model.predict_many(**mistake)


def test_paths_are_those_of_each_question_alone(checkpoint):
    model = AutoModel.from_pretrained(checkpoint)
    found = model.predict_many(QUERIES, top_k=2, paths=2, include_known=True)
    assert any(row["paths"] for rows in found[20:30] for row in rows)
    for rows, query in zip(found[::5], QUERIES[::5], strict=True):
        alone = model.predict(**query, top_k=2, paths=2, include_known=True)
        steps = [[[path["triples"] for path in row["paths"]] for row in some] for some in (rows, alone)]
        assert steps[0] == steps[1]


def test_candidates_and_types_filter_the_whole_ranking(graph):
    ids = graph.entities["id"].to_pylist()
    types = {id_: "ex:Parent|ex:Adult" if id_[-1] in "01" else "Child" for id_ in ids}
    model, query = (
        kge_model(graph.with_text(entities={"type": types})),
        {"head": "012", "relation": "child_of"},
    )
    whole, some = model.predict(**query, top_k=99), ["110", "w120 w2", "033", "110"]
    for options, is_wanted in [
        ({"candidates": some}, lambda id_: id_ in ("110", "020", "033")),
        ({"candidate_type": "adult"}, lambda id_: id_[-1] in "01"),
        ({"candidate_type": "ex:Parent", "candidates": np.array(some)}, lambda id_: id_ in ("110", "020")),
        ({"candidates": []}, lambda _: False),
    ]:
        assert_alike(
            [model.predict(**query, **options)], [[row for row in whole if is_wanted(row["id"])][:10]]
        )
    with pytest.raises(IHTError, match=r"No entity is of the type 'gene'.*'Child'"):
        model.predict(**query, candidate_type="gene")


def test_a_triples_score_is_its_mean_log_share_among_what_is_not_known(model, graph):
    triples = np.r_[graph.train[:5], graph.test[:5], [[0, 0, 59], [7, 1, 7]]]
    known, queries = directed(np.concatenate([*graph.splits.values()])), Queries.from_triples(triples)
    raw, shares = [], []
    for scores, *query in zip(all_scores(model, queries), *vars(queries).values(), strict=True):
        rivals = [entity for entity in range(60) if entity == query[2] or (*query[:2], entity) not in known]
        raw.append(float(scores[query[2]]))
        shares.append(raw[-1] - float(scores[rivals].logsumexp(0)))
    entities, relations = model.graph.entities.ids, model.graph.relations.ids
    rows = model.score_triples(
        [(entities[h], relations[r], entities[t]) for h, r, t in triples], batch_size=6
    )
    assert [row["score"] for row in rows] == pytest.approx(np.reshape(shares, (2, -1)).mean(0), abs=1e-4)
    assert [row[f"{end}_score"] for end in ("tail", "head") for row in rows] == pytest.approx(raw, abs=1e-4)
    assert [row["known"] for row in rows] == [True] * 10 + [False] * 2


def test_a_large_graphs_shares_are_estimated_from_a_sample(graph, monkeypatch):
    model = kge_model(graph, init_range=0.1)
    exact = {row["head"] + row["tail"]: row["score"] for row in model.score_triples()}
    monkeypatch.setattr(scoring, "MOST_RIVALS", 30)
    sampled = {row["head"] + row["tail"]: row["score"] for row in model.score_triples()}
    assert sampled != exact and sampled == pytest.approx(exact, abs=0.15)


def test_relations_are_ranked_by_their_triples_scores_and_their_frequency(model, graph):
    rows = model.predict(head="000", tail="001", include_known=True)
    scored = model.score_triples([{"head": "000", "relation": row["id"], "tail": "001"} for row in rows])
    shares = (1 + np.bincount(graph.train[:, 1])) / (2 + len(graph.train))
    expected = [row["score"] + np.log(shares[model.graph.relations.find(row["relation"])]) for row in scored]
    assert [row["score"] for row in rows] == pytest.approx(sorted(expected, reverse=True), abs=1e-4)
    assert {row["id"]: row["known"] for row in rows} == {"married_to": True, "child_of": False}
    assert [row["id"] for row in model.predict(head="000", tail="001")] == ["child_of"]
    assert len(model.predict(head="000", tail="051", candidates=["married to"])) == 1


def test_a_wrong_edge_is_the_graphs_least_likely(checkpoint, graph):
    model = AutoModel.from_pretrained(checkpoint)
    model.add_entities([], [("022", "married_to", "094")])
    rows = model.score_triples()
    assert len(rows) == graph.summary()["triples"] + 1 and all(row["known"] for row in rows)
    assert rows == sorted(rows, key=lambda row: row["score"])
    assert ("022", "094") in [(row["head"], row["tail"]) for row in rows[:3]]


def test_the_commands_write_a_line_for_every_row(checkpoint, tmp_path, iht):
    model, asked, out = AutoModel.from_pretrained(checkpoint), tmp_path / "asked.csv", tmp_path / "out.csv"
    asked.write_text("head,relation,tail\n002,child_of,\nnobody,child_of,\n000,,051\n,married_to,010\n")

    def written():
        with out.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    done = iht("predict", checkpoint, "--queries", asked, "--output_file", out, "--top_k", 2)
    assert done.status == 0 and "1 of 4 questions" in done.err and not done.out
    assert [row["query"] for row in written()] == list("1123344") and "nobody" in written()[2]["error"]
    assert [row["id"] for row in written()[:2]] == [
        row["id"] for row in model.predict("002", "child_of", top_k=2)
    ]
    assert "Unknown entity" in iht("predict", checkpoint, "--queries", asked).out
    assert iht("predict", checkpoint, "--head", "000", "--tail", "051", "--json").json() == model.predict(
        "000", tail="051"
    )

    assert iht("score", checkpoint, "--output_file", out).status == 2 and "query" in written()[0]
    assert iht("score", checkpoint, "--output_file", out, "--overwrite").status == 0
    assert [float(row["score"]) for row in written()] == pytest.approx(
        [r["score"] for r in doubt_links(model)]
    )
    asked.write_text("source,predicate,target\n002,child_of,nobody\n002,child_of,050\n")
    failed, scored = iht("score", checkpoint, "--triples", asked, "--json").json()
    assert "nobody" in failed["error"] and scored == model.score_triples([("002", "child_of", "050")])[0]
    assert "nobody" in iht("score", checkpoint, "--triples", asked).out
    asked.write_text("head,relation,tail\nnobody,child_of,002\n")
    assert iht("score", checkpoint, "--triples", asked, "--output_file", out, "--overwrite").status == 2
    assert len(written()) == 84  # the twelve marriages are stated both ways
    marriages = iht("score", checkpoint, "--relation", "married to", "--json").json()
    assert [row["relation"] for row in marriages] == ["married_to"] * 12

    assert iht("vectors", checkpoint, "--output_file", tmp_path / "vectors.parquet").status == 0
    frame = pd.read_parquet(tmp_path / "vectors.parquet")
    assert list(frame["id"]) == model.graph.entities.ids
    assert torch.equal(torch.from_numpy(np.stack(frame["vector"])), model.entity_table())


@given(st.lists(st.text(max_size=3), max_size=6), st.integers(-8, 8), st.slices(8))
def test_ids_behave_as_a_list_does(texts, index, part):
    lists = [[text] * (len(text) % 3) for text in texts]
    for ours, theirs in (
        (Strings.blank(0).extended(texts), texts),
        (StringLists.blank(0).extended(lists), lists),
    ):
        assert (list(ours), list(reversed(ours)), ours[part]) == (theirs, theirs[::-1], theirs[part])
        if -len(theirs) <= index < len(theirs):
            assert ours[index] == ours[np.int32(index)] == theirs[index] and theirs[index] in ours
            assert ours.index(theirs[index]) == theirs.index(theirs[index])
        else:
            with pytest.raises(IndexError):
                ours[index]
