"""Benchmarks by name and Hub data sets, served from loopback."""

import hashlib
import json
import re
import socket
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, file_download
from layouts import DAZA, KG_BERT, WIKIDATA_PACKED, labelled, packed, texts, with_bad_checksum, write

from datasets_scripts import GraphError, KnowledgeGraph, load_graph
from datasets_scripts.benchmarks import named
from datasets_scripts.benchmarks.catalog import BENCHMARKS
from datasets_scripts.files import downloads

COMMIT = "a" * 40
TINY_COUNTS = {
    "wikidata5m": (4, 1, 1, 5, 2),  # One of the four rows is a duplicate.
    "wikidata5m-inductive": (1, 1, 1, 6, 2),
    "wn18rr-inductive": (1, 1, 3, 4, 1),
    "fb15k-237-inductive": (1, 1, 3, 4, 1),
}


class Handler(BaseHTTPRequestHandler):
    """Serves `files` by the last part of the path, and drops the line once `bytes_left` are sent."""

    def do_GET(self):
        server, name = self.server, self.path.rpartition("/")[2]
        start = int(re.sub(r"\D", "", self.headers.get("Range", "0")))
        content = server.files.get(name)
        if content is None:
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound" if "/api/" in self.path else "EntryNotFound")
            self.end_headers()
            return
        content = content if isinstance(content, bytes) else content.encode()
        self.send_response(416 if start >= len(content) else 206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.send_header("Content-Length", len(content) - start)
        self.send_header("ETag", hashlib.sha1(content).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            server.requests.append((self.path, start))
            server.bytes_left -= self.wfile.write(content[start : start + server.bytes_left])

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.files = KG_BERT | WIKIDATA_PACKED | {"download": packed(DAZA, "WN18RR/")}
    server.requests, server.bytes_left = [], 10**9
    address = f"http://127.0.0.1:{server.server_port}"
    for name, benchmark in BENCHMARKS.items():
        urls = {file: re.sub(r"^https://[^/]+", address, url) for file, url in benchmark.urls.items()}
        counts = TINY_COUNTS.get(name, (3, 1, 1, 4, 1))
        monkeypatch.setitem(BENCHMARKS, name, replace(benchmark, urls=urls, published=counts))
    for name, value in {
        "ENDPOINT": address,
        "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_ASSETS_CACHE": str(tmp_path / "assets"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        "DOWNLOAD_CHUNK_SIZE": 10,
    }.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr(file_download, "time", SimpleNamespace(sleep=lambda seconds: None))
    monkeypatch.chdir(tmp_path)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield server
    stop(server)


def stop(server):
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_name_is_fetched_and_parsed_once(server, monkeypatch, name):
    graph = load_graph(name.upper())
    assert graph.name == name
    assert graph.relations["name"][0].as_py() == ("near" if "wikidata" in name else "meets")
    assert (graph.candidates("validation") is not None) == name.endswith("-inductive")
    assert graph.credit
    assert "the papers" not in " ".join(graph.warnings())
    stop(server)
    monkeypatch.delattr(named, "_read")
    again = load_graph(name)
    assert (again.summary(), again.warnings(), again.entities) == (
        graph.summary(),
        graph.warnings(),
        graph.entities,
    )


def test_the_settings_of_wikidata5m_share_their_text(server):
    load_graph("wikidata5m")
    assert labelled(load_graph("wikidata5m-inductive"), "test") == [("Q7", "P2", "Q4")]
    base = "/datasets/intfloat/wikidata5m/resolve/6b2b09672129e280c0c9da97ab58154e9d535e6b/"
    assert sorted(server.requests) == [(base + name, 0) for name in sorted(WIKIDATA_PACKED)]


@pytest.mark.parametrize(("name", "sent"), [("wikidata5m", 100), ("wn18rr-inductive", 100), ("umls", 10)])
def test_an_interrupted_download_goes_on_in_the_next_run(server, name, sent):
    server.bytes_left = sent
    with pytest.raises(GraphError, match=r"Cannot download .* Run the command again"):
        load_graph(name)
    server.requests, server.bytes_left = [], 10**9
    assert load_graph(name).name == name
    assert server.requests[0][1] == sent - 1


def test_a_whole_download_that_was_never_renamed_is_finished(tmp_path):
    write(tmp_path / "assets/iht/umls/downloads", {"train.tsv.part": KG_BERT["train.tsv"]})
    assert labelled(load_graph("umls")) == [("a", "r", "b"), ("b", "r", "c"), ("c", "r", "d")]


@pytest.mark.parametrize("damage", [with_bad_checksum, lambda data: data[:-20], lambda _: b"<html>Log in"])
def test_a_corrupt_download_is_not_kept(server, damage):
    whole = server.files["download"]
    server.files["download"] = damage(whole)
    with pytest.raises(GraphError, match="corrupt"):
        load_graph("wn18rr-inductive")
    server.files["download"] = whole
    assert len(load_graph("wn18rr-inductive").test) == 3


def test_a_damaged_cache_is_made_again(tmp_path):
    first = load_graph("umls")
    (tmp_path / "assets/iht/umls/transductive-2/train.parquet").write_text("PAR1")
    assert labelled(load_graph("umls")) == labelled(first)


def test_confirmed_counts_bind_and_disputed_ones_are_noted(server):
    server.files["dev.tsv"] += "b\tr\td\n"
    with pytest.raises(GraphError, match=r"2 validation triples, where the papers give 1\. .* delete"):
        load_graph("wn18rr")
    BENCHMARKS["wikidata5m"] = replace(BENCHMARKS["wikidata5m"], published=(5, 1, 1, 5, 2))
    with pytest.raises(GraphError, match="3 train triples, where the papers give 5"):
        load_graph("wikidata5m")
    BENCHMARKS["wikidata5m"] = replace(BENCHMARKS["wikidata5m"], published=(3, 1, 7, 9, 2))
    warnings = " ".join(load_graph("wikidata5m").warnings())
    assert "1 test triples, where the papers give 7" in warnings
    assert "5 entities, where the papers give 9" in warnings


def test_the_advice_for_an_unreachable_host_works(server, tmp_path):
    stop(server)
    with pytest.raises(GraphError, match=r"local copy: put train\.tsv") as caught:
        load_graph("fb15k")
    write(tmp_path / re.search(r"\.txt in (.*), or give", str(caught.value))[1], KG_BERT)
    assert texts(load_graph("fb15k").entities)["d"] == ("dog", "It barks.")


def test_paths_win_and_mistakes_need_no_network(server, tmp_path):
    write(tmp_path / "umls", KG_BERT | {"train.tsv": "a\tr\td"})
    (tmp_path / "data").mkdir()
    server.files["wn18"] = json.dumps({"id": "data/wn18", "sha": COMMIT})
    assert labelled(load_graph("umls")) == [("a", "r", "d")]
    for sources, message in [
        (["fb15k237"], r"Did you mean the benchmark fb15k-237\? The names are wikidata5m, "),
        (["data/wn18"], r"data/wn18 does not exist\."),
        (["./wn18"], r"wn18 does not exist\."),
        (["elsewhere/hp.obo"], r"hp.obo does not exist\."),
        (["wn18", "wn18rr"], "only source"),
    ]:
        with pytest.raises(GraphError, match=message):
            load_graph(*sources)
    with pytest.raises(GraphError, match="no transductive split"):
        load_graph("wn18rr-inductive", split="transductive")
    assert server.requests == []


def test_a_hub_data_set_is_fetched_at_one_commit_and_then_works_offline(server, tmp_path):
    graph = replace(KnowledgeGraph.from_triples([("a", "r", "b")], names={"a": "ant"}), license="MIT")
    graph.save(tmp_path / "out")
    server.files = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    server.files |= {"ants": json.dumps({"id": "me/ants", "sha": COMMIT}), "test.parquet": "not listed"}
    assert load_graph("me/ants").summary() == graph.summary()
    ours = "iht_graph.json", "entities.parquet", "relations.parquet", "train.parquet"
    fetched = {path for path, _ in server.requests if "/api/" not in path}
    assert fetched == {f"/datasets/me/ants/resolve/{COMMIT}/{name}" for name in ours}
    stop(server)
    assert load_graph("me/ants").entities == graph.entities


def test_what_the_hub_lacks_is_named(server):
    with pytest.raises(GraphError, match="data/wn18 does not exist here, nor as a Hub data set"):
        load_graph("data/wn18")
    server.files["poems"] = json.dumps({"id": "me/poems", "sha": COMMIT})
    with pytest.raises(GraphError, match=r"not a graph that iHT prepared: it has no iht_graph\.json"):
        load_graph("me/poems")


def test_a_hub_that_never_answers_does_not_hold_up_the_message(monkeypatch):
    monkeypatch.setattr(downloads, "HUB_TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        with pytest.raises(GraphError, match="data/wn18 does not exist here, and the Hub cannot be reached"):
            load_graph("data/wn18")
