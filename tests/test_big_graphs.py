"""What a graph of millions needs, shown on small ones."""

import pickle
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from toy import (
    DEFAULT_MODEL,
    PowerCut,
    at_step,
    cut_power,
    directed,
    index_of,
    new_model,
    random_graph,
    same_weights,
    small_graphs,
    train_tiny,
)
from transformers import AutoModel, AutoTokenizer

from datasets_scripts import KnowledgeGraph
from modeling_iht import ClusterSampler, IHTCollator, IHTError
from modeling_iht.batches import samplers
from modeling_iht.evaluation.validation import ValidationSet, Validator
from modeling_iht.models import edges, entity_transformer, label_search, strings
from modeling_iht.models.text_encoder import tokenize
from modeling_iht.ranks import ALONE
from modeling_iht.training import shared_arrays


def mapped_file(array):
    """The file behind an array's memory, if any."""
    address = torch.as_tensor(array).data_ptr()
    with open("/proc/self/maps") as maps:
        for span, *_, path in (line.split(maxsplit=5) for line in maps):
            start, stop = (int(end, 16) for end in span.split("-"))
            if start <= address < stop:
                return path.strip()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_run_and_a_loaded_checkpoint_map_their_arrays_from_files(graph, encoder, tmp_path, monkeypatch):
    def files(model, *more):
        graph = model.graph
        arrays = (
            graph.edges.codes,
            graph.edges.starts,
            graph.held_out.codes,
            graph.runs.codes,
            graph.entities.names.data,
        )
        return [
            mapped_file(array) for array in (*arrays, graph.trained_entities, model.entity_table(), *more)
        ]

    found, validate = [], Validator.__call__

    def watched(validator, encode):
        found.extend(files(validator.model, validator.model.entity_tokens, validator.known[1].codes))
        return validate(validator, encode)

    monkeypatch.setattr(Validator, "__call__", watched)
    train_tiny(graph, encoder, tmp_path, max_steps=3)
    assert found and all(path.startswith(str(tmp_path / ".resume")) for path in found)
    model = AutoModel.from_pretrained(tmp_path)
    assert all(path.startswith(str(tmp_path)) for path in files(model))
    sent_to_a_worker = pickle.loads(pickle.dumps(IHTCollator(model)))
    assert mapped_file(sent_to_a_worker.graph.edges.codes) == str(tmp_path / "graph.safetensors")


def test_a_resume_state_holds_no_table_and_a_lost_one_is_encoded_again(
    graph, encoder, checkpoint, tmp_path, monkeypatch
):
    at_step(monkeypatch, 45, cut_power)
    with pytest.raises(PowerCut):
        train_tiny(graph, encoder, tmp_path, max_steps=60, save_steps=5)
    for path in [tmp_path / ".resume" / "state.safetensors", *tmp_path.glob(".resume/best-*")]:
        with safe_open(path, "pt") as file:
            assert [60, 32] not in [file.get_slice(name).get_shape() for name in file.keys()]  # noqa: SIM118
    assert [table.unlink() for table in tmp_path.glob(".resume/table-*")]
    train_tiny(graph, encoder, tmp_path, resume=True)
    assert same_weights(checkpoint, tmp_path)


def test_validation_among_a_sample_says_so_and_encodes_only_what_it_needs(
    encoder, tmp_path, monkeypatch, caplog
):
    graph, sizes, encode = random_graph(2000, 3000, held_out=5), [], shared_arrays.SharedArrays.encode

    def watched(arrays, model, rows, on_progress):
        sizes.append(graph.num_entities if rows is None else len(rows))
        return encode(arrays, model, rows, on_progress)

    monkeypatch.setattr(shared_arrays.SharedArrays, "encode", watched)
    record = train_tiny(graph, encoder, tmp_path, {"validation_candidates": 50}, max_steps=9)
    assert sizes[0] < 150 and sizes.count(graph.num_entities) == 1
    assert (record["validation"]["sampled"], record["validation"]["candidates"]) == (True, 50)
    assert "among 50 sampled candidates" in caplog.text


def test_validation_from_some_rows_equals_that_from_the_whole_table(encoder):
    graph = random_graph(300, 900, held_out=20)
    model = new_model(graph, encoder, **DEFAULT_MODEL)
    validator = Validator(model, ValidationSet.of(graph, model.graph, graph.train[:0]), 20, 40, ALONE)
    from_some = validator(model.encode_rows)
    assert model.current_encodings() is None
    model.encodings()
    assert from_some == validator(None) and 10 < from_some["mr"] <= 41


def test_equal_texts_tie_exactly_across_blocks(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(shared_arrays, "ENTITIES_PER_BLOCK", 7)
    names = {f"e{i:02}": "w1 w2" if i % 3 == 0 else " ".join(["w3"] * (i % 20 + 1)) for i in range(60)}
    graph = KnowledgeGraph.from_triples([(id_, "r", "e00") for id_ in names], names=names)
    train_tiny(graph, encoder, tmp_path, max_steps=0)
    model = AutoModel.from_pretrained(tmp_path)
    assert len(model.entity_table().unique(dim=0)) == len(set(names.values()))
    torch.testing.assert_close(model.entity_table(), model.encode_entities(list(names.values())))


def test_texts_whose_hashes_collide_stay_apart(monkeypatch):
    monkeypatch.setattr(entity_transformer, "mix_bits", np.zeros_like)
    assert entity_transformer.first_copies(np.array([[1, 2], [3, 4], [1, 2]])).tolist() == [0, 1, 0]


@given(
    st.lists(st.sampled_from(["w1", "abc", ",", " ", "\t", "\n", "é", "  w2 "]), max_size=40),
    st.integers(3, 9),
)
def test_tokenizing_only_the_first_words_changes_no_token(encoder, pieces, max_tokens):
    tokenizer, text = AutoTokenizer.from_pretrained(encoder), "".join(pieces)
    (tokens,) = tokenize(tokenizer, [text], max_tokens)
    assert (
        tokens[tokens >= 0].tolist() == tokenizer(text, truncation=True, max_length=max_tokens)["input_ids"]
    )


@given(st.integers(1, 300), st.integers(1, 50), st.integers(0, 9))
def test_a_shuffle_gives_each_thing_once_however_it_is_read(size, count, seed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(samplers, "PLACES_PER_PAGE", 16)
        shuffle = samplers.Shuffle(size, [seed])
        order = np.concatenate([shuffle.take(start, count) for start in range(0, size, count)]).tolist()
    assert (
        sorted(order) == list(range(size)) and order == samplers.Shuffle(size, [seed]).take(0, size).tolist()
    )


def test_a_shuffle_of_forty_million_is_even():
    first = samplers.Shuffle(41_228_558, [0]).take(0, 10_000)
    assert np.histogram(first, 10, (0, 41_228_558))[0] == pytest.approx([1000] * 10, rel=0.12)
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.04


def test_the_edges_between_hubs_are_found():
    spokes = [(hub, hub % 2, leaf) for hub in range(3) for leaf in range(3, 900)]
    triples = np.array([*spokes, (0, 0, 1), (1, 1, 2), (2, 0, 0), (1, 1, 1)])
    sampler = ClusterSampler(index_of((triples, 900, 2)), np.arange(900), 8, 8, seed=0)
    for _ in range(5):
        subgraph = sampler.draw()
        found = subgraph.triples.copy()
        found[:, ::2] = subgraph.entities[found[:, ::2]]
        inside = np.isin(triples[:, ::2], subgraph.entities).all(1)
        assert inside[-4:].any() and sorted(found.tolist()) == sorted(triples[inside].tolist())


@given(small_graphs())
def test_blocks_of_any_size_give_the_same_index(graph):
    expected = index_of(graph).links_between(graph[0]).tolist()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(edges, "EDGES_PER_BLOCK", 3)
        index = index_of(graph)
        assert index.links_between(graph[0]).tolist() == expected
        assert directed(np.concatenate([block.triples() for block in index.blocks()])) == directed(graph[0])


def test_a_large_vocabulary_still_gives_near_matches(checkpoint, monkeypatch):
    monkeypatch.setattr(label_search, "MAX_LABELS_COMPARED", 10)
    monkeypatch.setattr(strings, "STRINGS_PER_BLOCK", 7)
    with pytest.raises(IHTError, match=r"Near matches:(?s:.*)110  w210 w11"):
        AutoModel.from_pretrained(checkpoint).predict(head="w21O w11", relation="child_of")


def test_a_big_table_on_the_hub_is_fetched_when_it_is_first_used(hub, checkpoint, monkeypatch):
    monkeypatch.setattr("modeling_iht.models.storage.BIG_GRAPH", 60)
    hub.add("ada/big", checkpoint)
    model, query = AutoModel.from_pretrained("ada/big"), {"head": "000", "relation": "married_to"}
    assert (
        model.encode_entities(["w1"]).shape == (1, 32) and "entity_table.safetensors" not in hub.downloads()
    )
    assert model.predict(**query) == AutoModel.from_pretrained(checkpoint).predict(**query)
    assert "entity_table.safetensors" in hub.downloads()
