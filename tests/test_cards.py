import html
import json
import re
import shutil

import pytest
from huggingface_hub import ModelCard
from toy import kge_model, train_tiny
from transformers import AutoModel

from datasets_scripts import KnowledgeGraph
from modeling_iht.hub.cards import METRICS, model_card
from modeling_iht.hub.publishing import push

ODD = "\"')\n```\n---\nlicense: mit\n<script>{{ 1 }} | [a](b) *c* _d_ www.example.invalid"


def split(card):
    """(prose, snippet)"""
    before, snippet, after = re.split(r"^```\w*\r?\n", ModelCard(card).text, flags=re.MULTILINE)
    return before + after, snippet


def run_snippet(card):
    rows = []
    exec(split(card)[1], {"print": rows.extend})
    return rows


@pytest.fixture(scope="module")
def record(checkpoint):
    return json.loads((checkpoint / "training_run.json").read_text())


@pytest.fixture(scope="module")
def card_with(checkpoint, record):
    model = AutoModel.from_pretrained(checkpoint)

    def make(encoder="tiny-bert", **changes):
        model.config.base_encoder = encoder
        merged = {name: record[name] | new if isinstance(new, dict) else new for name, new in changes.items()}
        return ModelCard(model_card(model, record | merged))

    return make


def test_the_card_tells_of_the_run(checkpoint, record):
    card = ModelCard.load(checkpoint / "README.md")
    assert {result.metric_type: result.metric_value for result in card.data.eval_results} == pytest.approx(
        {name: record["validation"][name] for name in METRICS}, abs=1e-4
    )
    for result in card.data.eval_results:
        assert result.dataset_split == "validation" and result.metric_name.startswith("Validation")
    for fact in ("tiny-bert", record["hardware"], "60 steps", f"{record['validation']['mrr']:.3f}", "Limits"):
        assert fact in card.text


def test_a_licence_is_the_datas_and_only_given_where_known(card_with):
    known = card_with(dataset={"license": "CC BY 4.0", "credit": "A. Author"})
    assert "| Licence of the data | CC BY 4.0 |\n| Credit | A. Author |" in known.text
    assert known.data.license is None
    for unknown in (card_with(), card_with(dataset={"license": "", "credit": ""})):
        assert "| Licence of the data | Not known" in unknown.text and "Credit" not in unknown.text


def test_the_base_model_is_what_the_weights_started_from(card_with):
    assert card_with().data.base_model is None  # a folder's name
    assert card_with("ada/bert").data.base_model == "ada/bert"
    assert card_with("ada/bert", settings={"random_init": True}).data.base_model is None
    assert card_with("ada/bert", init_from="ada/first").data.base_model == "ada/first"
    assert "| Started from | first_run |" in card_with(init_from="first_run").text


def test_figures_say_what_they_were_ranked_against(card_with):
    assert "ranked against" not in card_with(validation={"candidates": None, "sampled": None}).text
    assert "against all 60 entities" in card_with(validation={"candidates": 60, "sampled": False}).text
    fewer = card_with(validation={"candidates": 50, "sampled": False})
    assert "against 50 of the 60" in fewer.text and "50 candidates" in fewer.data.eval_results[0].metric_name
    sampled = card_with(validation={"candidates": 20, "sampled": True})
    assert "random sample of 20 of the 60" in sampled.text and "model-index" not in str(sampled)
    none = card_with(validation=None)
    assert "MRR" not in str(none) and "not validated" in none.text


def test_users_text_stays_text(card_with):
    def card_for(text):
        return card_with(text, dataset=dict.fromkeys(("name", "license", "credit"), text), init_from=text)

    odd, tame = card_for(ODD), card_for("tame")
    assert odd.data.to_dict().keys() == tame.data.to_dict().keys() and "<script>" not in str(odd)
    for markup in (*"\n|<[*_`{", "www."):
        assert odd.text.count(markup) == tame.text.count(markup)
    assert html.unescape(odd.text).count(" ".join(ODD.split())) == tame.text.count("tame")


def test_the_snippet_runs_as_it_stands_in_the_folder_and_on_the_hub(hub, encoder, tmp_path, monkeypatch):
    graph = KnowledgeGraph.from_triples([(ODD, ODD, "b"), ("b", ODD, "c")])
    folder = tmp_path / "model"
    train_tiny(
        type(graph)(graph.entities, graph.relations, graph.train, name=ODD), encoder, folder, max_steps=1
    )
    monkeypatch.chdir(folder)
    assert {row["id"] for row in run_snippet((folder / "README.md").read_text())} == {ODD, "c"}

    monkeypatch.chdir(tmp_path)
    push(folder, "first")
    AutoModel.from_pretrained("ada/first").push_to_hub("lab/second")
    kge_model(graph).push_to_hub("ada/plain")
    for name in ("ada/first", "lab/second", "ada/plain"):
        card = hub.repo(name).files["README.md"].decode()
        assert f'path_or_repo = "{name}"' in card and "<script>" not in split(card)[0]
        assert {row["id"] for row in run_snippet(card)} == {ODD, "c"}


def test_a_users_edits_survive_a_push(hub, checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint, tmp_path / "model")
    card = (folder / "README.md").read_text().replace("tags:", "license: mit  # ours\ntags:")
    edited = (card + '\nMy notes, café.\n\n    path_or_repo = "other"\n').replace("\n", "\r\n")
    for text in (edited, "# All my own\n"):
        (folder / "README.md").write_bytes(text.encode())
        push(folder, "ada/pushed")
        AutoModel.from_pretrained(folder).push_to_hub("ada/loaded")
        for name in ("ada/pushed", "ada/loaded"):
            assert hub.repo(name).files["README.md"].decode() == text.replace('= "."', f'= "{name}"')
