"""The report as a curator meets it, in Chromium. Every test that needs the browser is here, to share one."""

import csv
import shutil

import pytest
from made_up_suggestions import (
    LABELS,
    awkward_suggestions,
    content,
    many_suggestions,
    quality,
    suggestion,
    triple,
)

from datasets_scripts import read_decisions
from modeling_iht.completion.exports import write_suggestions
from modeling_iht.completion.report import write_report

BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")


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
    pages, requests, errors = set(), set(), []
    listeners = {
        "request": lambda request: requests.add(request.url),
        "console": lambda message: errors.append(message.text),
        "pageerror": lambda error: errors.append(error),
    }

    def open_report(content, width=1200, name="report.html"):
        path = tmp_path / "new" / name
        pages.add(path.as_uri())
        write_report(content, path)
        tab.set_viewport_size({"width": width, "height": 900})
        tab.goto(path.as_uri())
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_report
    tab.evaluate("localStorage.clear()")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert (requests, errors) == (pages, [])


def texts(page, selector):
    """Of the elements that are on show."""
    script = (
        "css => [...document.querySelectorAll(css)].filter(e => e.checkVisibility()).map(e => e.textContent)"
    )
    return page.evaluate(script, selector)


def ranks(page):
    return [int(rank) for rank in texts(page, "#suggestions .rank")]


def link(row):
    return row["head"], row["relation"], row["tail"]


def current(page):
    (rank,) = texts(page, ".current .rank")
    return int(rank)


def decided(page, decision):
    return [int(rank) for rank in texts(page, f"[data-decision={decision}] .rank")]


def button(rank, value):
    return f"#suggestions tbody:has(.rank[data-value='{rank}']) [value={value}]"


def cells(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def download(page, path):
    with page.expect_download() as started:
        page.press(".review-bar .download", "Enter")
    started.value.save_as(path)
    return read_decisions(path)


@pytest.mark.parametrize("width", [1200, 360])
def test_ten_decisions_survive_a_reload_and_are_read_back(opened, tmp_path, width):
    rows = many_suggestions()
    page = opened(content(rows), width)
    page.click(button(1, "accept"))
    page.click(button(2, "reject"))
    page.keyboard.type("aarrArra")
    page.reload()
    assert (decided(page, "accept"), decided(page, "reject")) == ([1, 3, 4, 7, 10], [2, 5, 6, 8, 9])
    assert (current(page), texts(page, ".tally")) == (11, ["10 of 40 decided 5 accepted (50%)"])

    back = download(page, tmp_path / "decisions.csv")
    assert list(map(link, back)) == list(map(link, rows[:10]))
    assert "".join(row["decision"][0] for row in back) == "araarrarra"
    header = "\ufeffhead,relation,tail,decision,head_name,relation_name,tail_name,"
    header += "head_description,tail_description\r\n"
    assert (tmp_path / "decisions.csv").read_bytes().startswith(header.encode())


def test_deciding_and_undoing_cross_pages_and_follow_the_filter(opened):
    page = opened(content(many_suggestions()))
    page.keyboard.type("j" * 14 + "a")
    assert (current(page), ranks(page)[0], texts(page, ":focus .rank")) == (16, 16, ["16"])
    page.keyboard.press("ArrowUp")
    page.keyboard.type("ru")  # back to what it was before
    assert (current(page), decided(page, "accept")) == (15, [15])
    page.reload()
    assert current(page) == 16
    page.keyboard.type("u")
    assert (current(page), texts(page, ".tally")) == (15, ["0 of 40 decided "])

    page.select_option("[data-filter=decision]", label="Undecided")
    page.dblclick(button(1, "reject"))
    page.keyboard.type("aa")
    assert (current(page), ranks(page)) == (4, list(range(4, 19)))
    page.click(".undo-last")
    assert (current(page), ranks(page)[0]) == (3, 3)
    page.select_option("[data-filter=decision]", label="Rejected")
    assert ranks(page) == [1]
    page.click(button(1, "undo"))
    page.keyboard.type("ajnw")
    assert (ranks(page), texts(page, ".tally")) == ([], ["1 of 40 decided 1 accepted (100%)"])


def test_keys_decide_nothing_by_accident(opened):
    page = opened(content(many_suggestions()))
    page.keyboard.type("/term")
    page.keyboard.press("Enter")
    page.keyboard.press("Control+a")
    page.evaluate("document.querySelector('footer').scrollIntoView()")
    page.keyboard.type("a")  # only brings the row into view
    assert (current(page), texts(page, ".tally")) == (1, ["0 of 40 decided "])
    for _ in range(3):
        page.keyboard.down("r")
    page.keyboard.up("r")
    assert decided(page, "reject") == [1]


def test_a_later_round_keeps_the_decisions_and_another_graph_does_not(opened, tmp_path):
    first, second, third = many_suggestions()[:3]
    opened(content([first, second])).keyboard.type("ar")
    page = opened(content([first, second], "other graph"), name="other.html")
    assert texts(page, ".stored") == ["No decisions yet."]
    page.keyboard.type("r")

    page = opened(content([second | {"rank": 1}, third | {"rank": 2}]), name="later.html")
    page.keyboard.type("a")
    assert (decided(page, "reject"), decided(page, "accept")) == ([1], [2])
    assert texts(page, ".stored") == ["3 decisions, 1 of them from other lists."]
    back = download(page, tmp_path / "decisions.csv")
    assert [(row["head"], row["decision"]) for row in back] == [
        ("Term 1", "accept"),
        ("Term 2", "reject"),
        ("Term 3", "accept"),
    ]

    page.once("dialog", lambda dialog: dialog.accept())
    page.press(".clear", "Enter")
    assert (decided(page, "none"), page.evaluate("localStorage.length")) == ([1, 2], 1)


def test_without_storage_the_page_warns_and_still_downloads(opened, tmp_path):
    page = opened(content(many_suggestions()))
    assert texts(page, ".unsaved") == []
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new DOMException('full'); }; }")
    page.keyboard.type("ar")
    assert "Download them before" in texts(page, ".unsaved")[0]
    assert [row["decision"] for row in download(page, tmp_path / "decisions.csv")] == ["accept", "reject"]


def test_after_back_the_filters_match_the_rows(opened):
    page = opened(content(many_suggestions()))
    page.keyboard.type("a")
    page.fill("#suggestions [type=search]", "term")
    page.select_option("[data-filter=relation]", label="eats (20)")
    page.select_option("[data-filter=decision]", label="Undecided")
    opened(content([]), name="elsewhere.html").go_back()
    assert page.input_value("[data-filter=decision]") == "none"
    assert ranks(page) == list(range(3, 33, 2))


def test_search_prefers_whole_words_and_finds_an_id_in_any_form(opened):
    purl = "http://purl.obolibrary.org/obo/"
    names = {
        "HP:0000118": "Outer ear",
        "MP:0000118": "Heart valve",
        f"{purl}PO_0025034": "Émeu",
        "https://www.wikidata.org/entity/Q42": "C++",
        "HP:00001180": "Hearing",
    }
    page = opened(content([suggestion(n, id_, head_name=names[id_]) for n, id_ in enumerate(names, 1)]))
    expected = {"ear": [1], "hear": [2, 5], "ear out": [1], "EMEU": [3], "++": [4], "middle": []}
    expected |= {"0000118": [1, 2], "wd:Q42": [4], "q42": [4], "GO:0000118": []}
    expected |= {form: [1] for form in ("HP:0000118", "hp_0000118", f"{purl}HP_0000118")}
    expected |= {form: [3] for form in ("PO:0025034", "obo:PO_0025034", f"{purl}PO_0025034")}
    for query, found in expected.items():
        page.fill("#suggestions [type=search]", query)
        assert (query, ranks(page)) == (query, found)


def test_a_row_shows_its_context_and_paths_from_head_to_tail(opened):
    up, down = triple("pug", "is a", "animal"), triple("dog", "is a", "animal")
    fields = {
        "head_description": "A small dog.",
        "tail_description": "It barks.",
        "present": [up, triple("pug", "is a", "pet")],
        "makes_redundant": [up],
        "duplicate_of": [{"id": "T:7", "name": "carlin", "reason": "They share a synonym."}],
        "paths": [{"weight": 1, "triples": [down, up], "rule": None}],
    }
    rows = [suggestion(1, "pug", "is a", "dog", **fields), suggestion(2, "pug"), suggestion(3, "manx")]
    page = opened(content(rows, task="place"))
    assert texts(page, ".current .definition") == ["A small dog.", "It barks."]
    assert texts(page, ".current .probability") == ["25%"]
    present = texts(page, ".present li")
    assert present == ["pug is a animal", "is a pet"]
    assert texts(page, ".redundant dd, .duplicate dd") == [present[0], "carlin (T:7): They share a synonym."]

    assert texts(page, ".evidence") == []
    page.keyboard.type("wn")
    assert texts(page, ".chain") == ["pug is a animal is a dog"]
    assert (texts(page, ".chain mark"), len(texts(page, ".backwards"))) == (["pug", "dog"], 1)
    assert current(page) == 3
    page.press(".all-evidence", "Space")
    assert len(texts(page, ".evidence")) == 3


def test_awkward_labels_stay_text_fit_a_phone_and_download_exactly(opened, tmp_path):
    text = "".join(label for label in LABELS if "<" in label)
    long = "W" * 400
    rows = [
        *awkward_suggestions(),
        suggestion(98, "'-5", "\x1c=1", "\ufeff=1"),
        suggestion(99, long, long, long),
    ]
    page = opened(content(rows, text), width=360)
    page.select_option("#suggestions .page-size", label="All rows")
    page.press(".all-evidence", "Space")
    shown = [label.translate({0x07: "␇", 0x1B: "␛", 0x0D: "␍"}) for label in LABELS]
    assert texts(page, "#suggestions .name")[:-6] == [label for label in shown for _ in range(3)]
    for field in (".head .definition", ".redundant i", ".duplicate b"):
        assert texts(page, field) == shown
    assert page.title() == f"Missing links in {text}"
    assert page.evaluate("[window.ran, document.images.length, document.scripts.length]") == [None, 0, 2]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.eval_on_selector("#suggestions .scroller", "box => box.scrollWidth <= box.clientWidth")

    page.keyboard.type("k" + "a" * len(rows))
    back = download(page, tmp_path / "decisions.csv")
    # The reader takes a carriage return for a line break.
    assert list(map(link, back)) == [tuple(id_.replace("\r", "\n") for id_ in link(row)) for row in rows]
    write_suggestions([row | {"decision": "accept"} for row in rows], tmp_path / "list.csv")
    for downloaded, listed in zip(
        cells(tmp_path / "decisions.csv"), cells(tmp_path / "list.csv"), strict=True
    ):
        assert downloaded.items() <= listed.items()  # so both guard formulas alike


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
    assert texts(page, "#suggestions .probability")[:2] == ["<1%", "2%"]

    for _ in range(2):
        page.press("#suggestions .next", "Enter")
    assert ranks(page) == list(range(10, 0, -1))
    assert page.is_disabled("#suggestions .next")
    page.select_option("#suggestions .page-size", label="All rows")
    assert len(ranks(page)) == 40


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


def test_only_tested_relations_without_a_clear_lead_are_marked(opened):
    report = content([suggestion(rank, relation=name) for rank, name in enumerate("abcd", 1)], refitted=True)
    verdicts = {"a": "better", "b": "unclear", "c": "no_better"}
    report["quality"]["by_relation"] = [
        quality(verdict, id=name, name=name) for name, verdict in verdicts.items()
    ]
    page = opened(report)
    marks = ["not clearly better", "no better than a baseline"]
    assert texts(page, "#quality .badge") == ["beats the baselines", *marks]
    assert texts(page, "#suggestions td:has(.badge)") == ["b" + marks[0], "c" + marks[1]]
    assert "before the refit" in page.inner_text("#quality")
    marks_by_chart = {"#learning-curve circle": 3, "#reliability circle": 2, "#degrees rect": 2}
    assert {chart: len(texts(page, chart)) for chart in marks_by_chart} == marks_by_chart
