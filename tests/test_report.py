"""What the report says. test_review.py tries the page in a browser."""

import html
import re
from datetime import date
from types import SimpleNamespace

import pytest
from made_up_suggestions import content, suggestion
from toy import kge_model

from datasets_scripts import KnowledgeGraph
from modeling_iht import IHTError, write_outputs
from modeling_iht.completion import charts
from modeling_iht.completion.report import check_destination, write_report
from modeling_iht.completion.report_content import graph_key
from modeling_iht.models.model_graph import ModelGraph


def words_of(path):
    body = path.read_text(encoding="utf-8").split("<body>")[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


@pytest.fixture
def words(tmp_path):
    def write(report):
        write_report(report, tmp_path / "report.html")
        return words_of(tmp_path / "report.html")

    return write


@pytest.mark.parametrize("is_trusted", [False, True])
def test_the_first_card_is_the_verdict_with_its_grounds_and_the_notes(words, tmp_path, is_trusted):
    verdict = {"headline": "Expect none", "grounds": ["One ground.", "Another."], "is_trusted": is_trusted}
    said = words(content([], verdict=verdict, notes=["A note."], quality=None, run=None, reliability=None))
    assert "Expect none One ground. Another. A note. Suggested links There are no links to suggest." in said
    assert ('class="card doubted"' in (tmp_path / "report.html").read_text(encoding="utf-8")) != is_trusted


def test_the_next_commands_name_the_source_and_the_download(words):
    report = content([], "my pets", run=None)
    decisions, source = "my-pets-decisions.csv", "--dataset 'my pets.obo'"
    assert f"iht export {decisions} {source} --output_file changes.kgcl" in words(report)
    assert f"iht suggest {source} --decisions {decisions}" in words(report)
    assert f"iht suggest MODEL --decisions {decisions}" in words(content([], "my pets"))
    assert "iht suggest" not in words(report | {"task": "place"})


@pytest.mark.parametrize(
    ("task", "release", "heading"),
    [
        ("suggest", {}, "Missing links in pets Source pets.obo Release not stated"),
        (
            "place",
            {"release": "v7", "release_date": "2020-08-11"},
            "New terms to place in pets Source pets.obo Release v7 Dated 2020-08-11",
        ),
    ],
)
def test_a_models_report_names_its_task_source_and_release(graph, tmp_path, task, release, heading):
    model, report = kge_model(graph), content([suggestion(1, "a new term")])
    dataset = {"name": "pets", "ids_are_iris": False, "rows": [{"file": "pets.obo"}]} | release
    model.training_record = lambda: {"dataset": dataset, "steps": 0}
    found = SimpleNamespace(
        **report | {"task": task},
        rows=report["suggestions"],
        assessment={"quality": None, "reliability": None},
    )
    for _ in range(2):  # the second replaces the first unasked
        write_outputs(model, found, tmp_path / "links.csv", tmp_path / "report.html")
    assert f"{heading} This list was made {date.today()}" in words_of(tmp_path / "report.html")


def test_decisions_stay_with_a_graph_that_gains_links_and_with_an_ontology_that_gains_terms():
    def key(*links, name="edges", is_ontology=False):
        graph = KnowledgeGraph.from_triples([(head, "is_a", tail) for head, tail in links], [], [])
        return graph_key(name, ModelGraph.from_knowledge_graph(graph), is_ontology)

    links = [("PO:1", "PO:2"), ("PO:3", "PO:2")]
    assert key(*links) == key(("PO:3", "PO:1"), *links)
    assert len({key(*links), key(*links, name="other"), key(*links, ("PO:4", "PO:2"))}) == 3
    assert key(*links, is_ontology=True) == key(*links, ("CL:4", "PO:2"), is_ontology=True)
    assert key(*links, is_ontology=True) != key(("HP:1", "HP:2"), is_ontology=True)


@pytest.mark.parametrize("points", [0, 1])
def test_a_run_that_barely_started_is_reported(tmp_path, points):
    report = content([])
    report["run"]["history"] = [{"stage": "table", "step": 0, "seconds": 0, "mrr": 0}] * points
    write_report(report, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert ("Validation MRR" in page, "not validated" in page) == (points == 1, points == 0)


def test_marks_sit_at_their_values_on_the_axes():
    curve = charts.learning_curve([{"seconds": 120, "mrr": 0.2}, {"seconds": 560, "mrr": 0.6}])
    x, y = ({label: position for position, label in ticks} for ticks in (curve.x_ticks, curve.y_ticks))
    assert (list(x), list(y)) == (["0", "2", "4", "6", "8", "10"], ["0", "0.2", "0.4", "0.6"])
    assert "minutes" in curve.x_title
    assert curve.marks[0][:2] == (x["2"], y["0.2"])

    plot = charts.reliability_plot([{"claimed": 1.0, "observed": 0.4}])
    x, y = ({label: position for position, label in ticks} for ticks in (plot.x_ticks, plot.y_ticks))
    assert plot.marks[0][:2] == (x["100%"], y["40%"])
    assert (x["100%"], y["100%"]) == (plot.frame.right, plot.frame.top)


def test_a_report_needs_an_html_name(tmp_path):
    with pytest.raises(IHTError, match=r"must end in \.html"):
        check_destination(tmp_path / "report.pdf")
