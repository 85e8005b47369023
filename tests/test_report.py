"""The report as a reader meets it, in Chromium."""

import shutil

import pytest
from made_up_suggestions import LABELS, awkward_suggestions, suggestion

from modeling_iht import IHTError
from modeling_iht.completion import charts
from modeling_iht.completion.report import check_destination, write_report

BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")


def quality(verdict="better", **fields):
    baselines = {"frequent_answers": 0.1, "text_similarity": 0.2, "chance": 0.05}
    figures = {"queries": 40, "mrr": 0.5, "hits_at_1": 0.4, "hits_at_10": 0.7, "baselines": baselines}
    return figures | {"verdict": verdict} | fields


def content(rows, text="pets", verdict="better", **fields):
    """`text` fills every free-text field."""
    relations = [{"id": name, "name": name} for name in dict.fromkeys(row["relation"] for row in rows)]
    counts = {"entities": 90, "relations": len(relations), "triples": 200, "train": 160, "validation": 20}
    graph = counts | {"test": 20, "with_description": 5, "without_edges": 0}
    graph |= dict.fromkeys(("name", "license", "credit"), text) | {
        "degrees": [{"from": 1, "to": 1, "entities": 60}, {"from": 2, "to": 3, "entities": 30}],
        "by_relation": [entry | {"triples": 9, "heads": 3, "tails": 3, "kind": ""} for entry in relations],
    }
    history = [{"stage": text, "step": step, "seconds": 30 * step, "mrr": step / 10} for step in (1, 2, 5)]
    bins = [{"claimed": 0.2, "observed": 0.1, "queries": 20}, {"claimed": 0.9, "observed": 1, "queries": 20}]
    return {
        "graph": graph,
        "run": {"title": text, "hardware": text, "seconds": 150, "steps": 5, "history": history},
        "refitted": False,
        "untrained": False,
        "quality": {"overall": quality(verdict), "by_relation": [quality(**entry) for entry in relations]},
        "reliability": {"bins": bins, "error": 0.1, "error_by_chance": 0.06},
        "backtest": {"listed": 100, "found": 12, "claimed": 10.5},
        "meaning": {"probability": text, "answer_probability": text},
        "notes": [text],
        "suggestions": rows,
    } | fields


def many_suggestions():
    """Sorted as text, both the ranks and the probabilities would come out in another order."""
    rows = [
        suggestion(rank, f"Term {rank}", ("is_a", "eats")[rank % 2], probability=1 / (rank + 1))
        for rank in range(1, 41)
    ]
    rows[30] |= {"tail": "T:0042", "tail_name": "Émeu", "probability": 1e-7}
    return rows


@pytest.fixture(scope="module")
def tab():
    executable = next(filter(None, map(shutil.which, BROWSER_NAMES)), None)
    if executable is None:
        pytest.skip("Chromium is not on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=executable, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser.new_page(offline=True)
        browser.close()


@pytest.fixture
def opened(tab, tmp_path):
    """Opens a report. Afterwards, the page must have asked for nothing else and logged no error."""
    path, requests, errors = tmp_path / "new" / "report.html", set(), []
    listeners = {
        "request": lambda request: requests.add(request.url),
        "console": lambda message: errors.append(message.text),
        "pageerror": lambda error: errors.append(error),
    }

    def open_report(content, width=1200):
        write_report(content, path)
        tab.set_viewport_size({"width": width, "height": 900})
        tab.goto(path.as_uri())
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert (requests, errors) == ({path.as_uri()}, [])


def texts(page, selector):
    """Of the elements that are on show."""
    script = (
        "css => [...document.querySelectorAll(css)].filter(e => e.checkVisibility()).map(e => e.textContent)"
    )
    return page.evaluate(script, selector)


def ranks(page):
    return [int(rank) for rank in texts(page, "#suggestions .rank")]


def test_suggestions_sort_and_page_by_mouse_and_keyboard(opened):
    page = opened(content(many_suggestions()))
    assert ranks(page) == list(range(1, 16))
    page.click("#suggestions th button >> nth=0")
    assert ranks(page) == list(range(40, 25, -1))

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert ranks(page) == list(range(1, 16))  # "Term 2" comes before "Term 10"
    for key in ("Tab", "Tab", "Tab", "Space", "Space"):
        page.keyboard.press(key)
    assert texts(page, "#suggestions [aria-sort=ascending]") == ["Probability"]
    assert ranks(page)[:3] == [31, 40, 39]
    assert texts(page, "#suggestions .probability")[:2] == ["<0.1%", "2.4%"]

    for _ in range(2):
        page.press("#suggestions .next", "Enter")
    assert ranks(page) == list(range(10, 0, -1))
    assert page.is_disabled("#suggestions .next")
    page.select_option("#suggestions .page-size", label="All rows")
    assert len(ranks(page)) == 40


def test_search_and_filter_reach_every_page_and_evidence_opens(opened):
    page = opened(content(many_suggestions()))
    for query, found in {
        "EMEU term": [31],
        "t:0042": [31],
        "middle": [],
        "3 is_a": [30, 32, 34, 36, 38],
    }.items():
        page.fill("#suggestions input", query)
        assert ranks(page) == found
    page.fill("#suggestions input", "2")
    page.select_option("#suggestions .relation", label="eats (20)")
    assert ranks(page) == [21, 23, 25, 27, 29, 31]
    assert texts(page, "#suggestions [role=status]") == ["1\N{EN DASH}6 of 6 found among 40"]

    assert texts(page, ".evidence") == []
    page.press("#suggestions .why button >> nth=1", "Enter")
    path, similar = ["Term 23", "middle", "middle", "animal"], ["other", "animal"]
    assert texts(page, ".evidence li > bdi") == path + similar


def test_awkward_labels_stay_text_and_fit_a_phone(opened):
    text = "".join(label for label in LABELS if "<" in label)
    long = "W" * 400
    page = opened(content([*awkward_suggestions(), suggestion(99, long, long, long)], text), width=360)
    page.select_option("#suggestions .page-size", label="All rows")
    page.press("#suggestions .why button >> nth=-1", "Enter")
    assert len(texts(page, ".evidence")) == 1
    shown = [label.translate({0x07: "␇", 0x1B: "␛", 0x0D: "␍"}) for label in [*LABELS, long]]
    assert texts(page, "#suggestions .name") == [label for label in shown for _ in range(3)]
    assert texts(page, ".path i") == [long, long]
    assert page.title() == f"Missing links in {text}"
    assert page.evaluate("[window.ran, document.images.length, document.scripts.length]") == [None, 0, 1]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.eval_on_selector("#suggestions .scroller", "box => box.scrollWidth <= box.clientWidth")


def test_the_page_forbids_other_scripts_and_any_loading(tab, tmp_path):
    write_report(content([suggestion(1)]), tmp_path / "report.html")
    tab.goto((tmp_path / "report.html").as_uri())
    refused = tab.evaluate("""() => new Promise(resolve => {
        const refused = [];
        setTimeout(() => resolve(refused), 5000);
        document.addEventListener("securitypolicyviolation", event => {
            if (refused.push(event.effectiveDirective) === 2) resolve(refused);
        });
        document.body.insertAdjacentHTML("beforeend", "<img src='beside.png' onerror='window.ran = true'>");
    })""")
    assert sorted(refused) == ["img-src", "script-src-attr"]


def test_relations_without_a_clear_lead_are_marked(opened):
    report = content([suggestion(rank, relation=name) for rank, name in enumerate("abcd", 1)], refitted=True)
    verdicts = {"a": "better", "b": "unclear", "c": "no_better"}
    report["quality"]["by_relation"] = [
        quality(verdict, id=name, name=name) for name, verdict in verdicts.items()
    ]
    page = opened(report)
    marks = ["not clearly better", "no better than a baseline", "not tested"]
    assert texts(page, "#quality .badge") == ["beats the baselines", *marks]
    assert texts(page, "#suggestions td:has(.badge)") == ["b" + marks[0], "c" + marks[1], "d" + marks[2]]
    verdict = page.inner_text("#verdict")
    assert all(words in verdict for words in ("3 suggestions of 4", "12 of the top 100", "before that refit"))
    marks_by_chart = {"#learning-curve circle": 3, "#reliability circle": 2, "#degrees rect": 2}
    assert {chart: len(texts(page, chart)) for chart in marks_by_chart} == marks_by_chart


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"verdict": "better"}, "The model beats the simple baselines"),
        ({"verdict": "unclear"}, "The model cannot be told from a simple baseline"),
        ({"verdict": "no_better"}, "The model is no better than a simple baseline"),
        (
            dict.fromkeys(("quality", "run", "reliability", "backtest")),
            "There was nothing to judge the model by",
        ),
    ],
)
def test_the_first_heading_is_the_verdict(tmp_path, fields, words):
    write_report(content([], **fields), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.split("<h2>")[1].startswith(words)
    assert "There are no links to suggest." in page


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
