"""A curator's round with the shipped judge: suggest, decide, place new terms, and doubt old links."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from phenotypes import IDS, named, phenotype_graph, phenotype_links, save_word_encoder, write_obo
from toy import random_graph

from datasets_scripts import GraphError, KnowledgeGraph, load_graph
from modeling_iht import IHTError, doubt_links, evaluate_model, export_links, place, pretrained_model, suggest
from modeling_iht.completion.assessment import without_orphans
from modeling_iht.completion.calibration import borne_out
from modeling_iht.hierarchy.judge import load_judge
from modeling_iht.hierarchy.structure import Structure
from modeling_iht.models.model_graph import ModelGraph
from modeling_iht.no_training.cache import Cache
from modeling_iht.no_training.model import encoded_model

GAPS = [("liver cyst", "cyst"), ("thumb tumor", "tumor"), ("ovary cyst", "ovary abnormality")]


@pytest.fixture(scope="module")
def word_encoder(tmp_path_factory):
    return save_word_encoder(tmp_path_factory.mktemp("encoders") / "words")


@pytest.fixture(scope="module")
def model_of(word_encoder):
    return lambda graph: encoded_model(graph, word_encoder, Cache(None))


@pytest.fixture(scope="module")
def gapped(model_of):
    return model_of(phenotype_graph(without=GAPS))


@pytest.fixture(scope="module")
def found(gapped):
    return suggest(gapped, top_k=40, per_entity=40)


def decided(links, decision, relation="is_a"):
    return [{"head": IDS[h], "relation": relation, "tail": IDS[t], "decision": decision} for h, t in links]


def test_missing_second_parents_come_first_with_their_context(found):
    assert set(named(found.rows[:3])) == set(GAPS)
    row = found.rows[named(found.rows).index(GAPS[0])]
    assert named(row["present"]) == [("liver cyst", "liver abnormality")]
    assert {tail for _, tail in named(row["similar"])} == {"cyst"}
    assert row["paths"] and all(path["rule"] and path["weight"] > 0 for path in row["paths"])
    rules = {path["rule"] for row in found.rows[:3] for path in row["paths"]}
    assert "3 of the 4 other terms with “ovary” in their name lie under the parent." in rules


def test_no_opposite_is_listed_and_no_figure_passes_what_is_borne_out(found):
    assert not [link for link in named(found.rows) if {"increased", "decreased"} <= {*" ".join(link).split()}]
    ceiling = load_judge().calibration[-1].item()
    assert ceiling < 0.95 and all(r["probability"] <= r["answer_probability"] <= ceiling for r in found.rows)
    assert found.verdict["expected"] == pytest.approx(sum(row["probability"] for row in found.rows))
    assert f"about {found.verdict['expected']:.0f} of these 40" in found.verdict["headline"]
    assert found.assessment["quality"] is None and found.assessment["backtest"] is None


def test_a_more_specific_parent_says_which_link_it_replaces(model_of):
    lost, lifted = ("liver cyst", "liver abnormality"), ("liver cyst", "gland abnormality")
    (row,) = suggest(model_of(phenotype_graph(without=[lost], more=[lifted])), top_k=1).rows
    assert named([row]) == [lost] and named(row["makes_redundant"]) == [lifted]


def test_the_split_changes_no_list(model_of, tmp_path):
    path = write_obo(tmp_path / "ex.obo", without=GAPS)
    graphs = [load_graph(path, seed=seed) for seed in (0, 1)]
    assert len(graphs[0].test) and not np.array_equal(graphs[0].test, graphs[1].test)
    first, second = (suggest(model_of(graph), top_k=20).rows for graph in graphs)
    assert first == second


def test_twins_are_one_row_in_one_direction(model_of):
    model = model_of(phenotype_graph(without=GAPS, relations=("broader", "narrower")))
    rows = suggest(model, top_k=30).rows
    assert {row["relation"] for row in rows} == {"broader"} and set(named(rows[:3])) == set(GAPS)
    downwards = suggest(model, "narrower", top_k=3).rows
    assert {row["relation"] for row in downwards} == {"narrower"}
    assert {link[::-1] for link in named(downwards)} == set(GAPS)
    rejected = decided([GAPS[0][::-1]], "reject", "narrower")
    assert GAPS[0] not in named(suggest(model, top_k=30, decisions=rejected).rows)
    with pytest.raises(IHTError, match="twin"):
        suggest(model, decisions=rejected + decided(GAPS[:1], "accept", "broader"))


def test_decided_links_go_and_accepted_ones_count_as_edges(gapped):
    decisions = decided(GAPS[2:], "accept") + decided(GAPS[:1], "reject") + decided(GAPS[1:2], "")
    decisions.append({"head": "NEW:x", "relation": "is_a", "tail": IDS["cyst"], "decision": "accept"})
    found = suggest(gapped, top_k=3000, per_entity=3000, decisions=decisions)
    listed = set(named(found.rows))
    assert listed & {*GAPS, ("ovary cyst", "gland abnormality")} == {GAPS[1]}
    assert all(GAPS[2] in named(row["present"]) for row in found.rows if row["head_name"] == "ovary cyst")
    assert "NEW:x" in found.notes[0] and "accepted 1 of 2" in found.verdict["grounds"][0]
    with pytest.raises(IHTError, match="No decision is about this graph"):
        suggest(gapped, decisions=[decisions[-1] | {"tail": "cyst"}])


def test_rejections_lower_the_next_list_and_most_the_links_like_them(gapped, found):
    rejected = [row | {"decision": "reject"} for row in found.rows if row["tail_name"] != "tumor"]
    before = {link: row["probability"] for link, row in zip(named(found.rows), found.rows, strict=True)}
    after = suggest(gapped, top_k=40, per_entity=40, decisions=rejected)
    assert named(after.rows)[0] == GAPS[1] and after.rows[0]["probability"] < before[GAPS[1]]
    assert after.verdict["expected"] < found.verdict["expected"] / 2


def test_the_command_learns_from_its_own_list_and_never_replaces_it(iht, word_encoder, tmp_path):
    source = "--dataset", write_obo(tmp_path / "ex.obo", without=GAPS), "--text_encoder", word_encoder
    links = tmp_path / "links.csv"
    assert "Expect" in iht("suggest", *source, "--output_file", links, "--top_k", 5).out
    with links.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"decision": "Accept"} for row in csv.DictReader(file)]
    with links.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows[:3])
    done = iht("suggest", *source, "--decisions", links, "--output_file", links, "--overwrite")
    assert done.status == 2 and "an input" in done.err
    result = iht(
        "suggest", *source, "--decisions", links, "--output_file", tmp_path / "next.csv", "--json"
    ).json()
    assert not set(named(result["suggestions"])) & set(GAPS) and "3 of 3" in result["verdict"]["grounds"][0]


def test_new_terms_get_parents_and_a_duplicate_is_flagged(iht, word_encoder, tmp_path):
    sheet, report = tmp_path / "new.csv", tmp_path / "new.html"
    sheet.write_text("name,definition\nlarge liver cyst,\nHepatomas,\ncysts of the thumb,\n")
    source = "--dataset", write_obo(tmp_path / "ex.obo"), "--text_encoder", word_encoder
    files = "--output_file", tmp_path / "placed.xlsx", "--report", report
    rows = iht("place", *source, "--entities", sheet, "--top_k", 2, *files, "--json").json()["suggestions"]
    assert [row["head"] for row in rows[::2]] == [
        "NEW:large_liver_cyst",
        "NEW:hepatomas",
        "NEW:cysts_of_the_thumb",
    ]
    assert rows[0]["tail_name"] == "liver cyst" and rows[0]["paths"]
    flagged = [[term["name"] for term in row["duplicate_of"]][:1] for row in rows[::2]]
    assert flagged == [[], ["liver tumor"], ["thumb cyst"]]
    assert "large liver cyst" in report.read_text(encoding="utf-8")


def test_placing_keeps_given_ids_and_names_its_mistakes(gapped, checkpoint, iht, tmp_path):
    sheet = [{"id": "EX:9", "name": "large liver cyst"}, {"id": IDS["cyst"], "name": "cyst"}]
    found = place(gapped, sheet, top_k=3)
    assert [row["head"] for row in found.rows] == ["EX:9"] * 3 and IDS["cyst"] in found.notes[-1]
    with pytest.raises(IHTError, match="already means"):
        place(gapped, [{"id": IDS["cyst"], "name": "wart"}])
    (tmp_path / "new.csv").write_text("name\nw5 w1\n")
    done = iht("place", checkpoint, "--entities", tmp_path / "new.csv", "--output_file", tmp_path / "out.csv")
    assert done.status == 2 and "no hierarchy such as" in done.err


def test_a_wrong_link_is_doubted_first(model_of):
    wrong = ("thumb cyst", "pancreas tumor")
    rows = doubt_links(model_of(phenotype_graph(more=[wrong], relations=("broader", "narrower"))))
    assert named(rows)[0] == wrong and sorted(named(rows)) == sorted([*phenotype_links(), wrong])


def test_held_out_edges_inform_predictions_only_if_the_split_is_ours(encoder):
    random = random_graph(40, 200, 10)
    ids = [table["id"].to_pylist() for table in (random.entities, random.relations, random.entities)]
    rows = [[labels[row] for labels, row in zip(ids, triple, strict=True)] for triple in random.train]
    ours = load_graph([dict(zip(("head", "relation", "tail"), row, strict=True)) for row in rows])
    given = KnowledgeGraph(ours.entities, ours.relations, ours.train, ours.validation, ours.test)
    ids = [table["id"].to_pylist() for table in (ours.entities, ours.relations, ours.entities)]
    held_out = {tuple(labels[row] for labels, row in zip(ids, triple, strict=True)) for triple in ours.test}
    queries = [{"head": head, "relation": "r0"} for head, _, _ in sorted(held_out)]
    uses, figures = [], []
    for graph in (ours, given):
        model = pretrained_model(graph, text_encoder=encoder)
        answers = sum(model.predict_many(queries, paths=3), [])  # noqa: RUF017
        steps = [step for answer in answers for path in answer["paths"] for step in path["triples"]]
        uses.append(bool(held_out & {(step["head"], step["relation"], step["tail"]) for step in steps}))
        figures.append(evaluate_model(model, graph, baselines=False)["mrr"])
    assert uses == [True, False] and figures[0] == figures[1]


def test_no_check_rests_on_a_link_whose_hiding_made_an_orphan():
    train = [
        ("b", "is_a", "a"),
        ("c", "is_a", "a"),
        ("d", "is_a", "b"),
        ("e", "near", "a"),
        ("f", "is_a", "e"),
    ]
    test = [("d", "is_a", "c"), ("e", "is_a", "c"), ("z", "near", "a"), ("d", "near", "c")]
    graph = ModelGraph.from_knowledge_graph(KnowledgeGraph.from_triples(train, test=test))
    kept = without_orphans(graph, Structure(graph.known, graph.relations), graph.test)
    assert kept.tolist() == graph.test[[0, 3]].tolist()


def test_what_a_run_of_right_rows_bears_out():
    assert borne_out(-np.arange(10.0), np.ones(10, bool)) == pytest.approx(0.05 ** (1 / 11))
    assert borne_out(-np.arange(100.0), np.arange(100) < 10) == pytest.approx(0.05 ** (1 / 11))
    assert borne_out(np.arange(100.0), np.arange(100) < 10) < 0.1


def test_a_sheet_of_new_terms_as_curators_type_it(gapped, tmp_path):
    sheet = tmp_path / "new.csv"
    sheet.write_text(
        "ID,Term,Definition,Synonyms\n,liver cyst type 1/2,A cyst.,\nEX:9,wrist lump,,wrist cyst; bump\n"
    )
    rows = place(gapped, sheet, top_k=1).rows
    assert [(row["head"], row["head_name"], row["head_description"]) for row in rows] == [
        ("NEW:liver_cyst_type_1_2", "liver cyst type 1/2", "A cyst."),
        ("EX:9", "wrist lump", ""),
    ]
    assert rows[1]["duplicate_of"][0]["name"] == "wrist cyst"
    (row,) = place(gapped, [{"name": "wrist lump", "synonyms": ["bump", "wrist cyst"]}], top_k=1).rows
    assert row["duplicate_of"][0]["name"] == "wrist cyst"
    sheet.write_text("liver lump,A lump.\n")
    with pytest.raises(GraphError, match="no column called name"):
        place(gapped, sheet)


def test_a_term_placed_under_a_downward_relation_is_exported(word_encoder, model_of, tmp_path):
    source, changes = tmp_path / "tree.csv", tmp_path / "changes.csv"
    lines = [f"{parent},narrower,{child}\n" for child, parent in phenotype_links()]
    source.write_text("head,relation,tail\n" + "".join(lines))
    sheet = [{"name": "large liver cyst", "definition": "A big one."}]
    (row,) = place(model_of(load_graph(source)), sheet, top_k=1).rows
    export_links([row | {"decision": "accept"}], source, changes)
    merged = load_graph(source, changes)
    assert merged.summary()["triples"] == len(lines) + 1
    assert {"id": "large liver cyst", "description": "A big one."} in merged.entities.select(
        [0, 2]
    ).to_pylist()


def test_a_false_link_does_not_vouch_for_itself_by_its_twin(graph, encoder):
    ids = graph.entities["id"].to_pylist()
    married = graph.relations["id"].to_pylist().index("married_to")
    false = np.array(
        [[ids.index(a), married, ids.index(b)] for a, b in (("002", "053"), ("053", "002"))], np.int32
    )
    model = pretrained_model(
        replace(graph, train=np.r_[graph.train, false]), text_encoder=encoder, all_edges=True
    )
    rows = doubt_links(model, "married_to")
    assert len(rows) == 13 and {rows[0]["head"], rows[0]["tail"]} == {"002", "053"}
    assert rows[0]["score"] < rows[1]["score"] - 1


def test_only_the_decisions_that_bear_on_a_list_are_said_to_correct_it(word_encoder, tmp_path):
    (tmp_path / "genes.csv").write_text(
        f"head,relation,tail\ngene1,causes,{IDS['cyst']}\ngene2,causes,{IDS['tumor']}\n"
    )
    graph = load_graph(write_obo(tmp_path / "ex.obo", without=GAPS), tmp_path / "genes.csv")
    model, stray = encoded_model(graph, word_encoder, Cache(None)), {"head": "gene1", "tail": IDS["tumor"]}
    decisions = [stray | {"relation": relation, "decision": "reject"} for relation in ("causes", "is_a")]
    plain, found = (suggest(model, "is a", top_k=3, decisions=given) for given in (None, decisions))
    assert (found.rows, found.verdict) == (plain.rows, plain.verdict)
