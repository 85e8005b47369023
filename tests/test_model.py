from dataclasses import replace

import numpy as np
import pytest
import torch
from toy import DEFAULT_MODEL, all_scores, entities_in, new_model, save_tiny_encoder
from transformers import AutoModel, AutoTokenizer

from modeling_iht import IHTCollator, IHTConfig, IHTError, IHTForLinkPrediction, IHTModel, TableCollator
from modeling_iht.models.edges import EdgeIndex, Queries
from modeling_iht.models.text_encoder import tokenize

TEXTS = ["w1", "w2 w3, w4 w5 w6 w7 w8", "w9 w10", " ".join(["w11"] * 50)]


@pytest.mark.parametrize("pooling", ["cls", "mean"])
@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        ("bert", {}),
        ("distilbert", {"hidden_dim": 64}),
        ("roberta", {}),
        ("mpnet", {}),
        ("electra", {"embedding_size": 16}),
    ],
)
def test_entity_vectors_are_the_stock_encoders_first_layers(graph, tmp_path, model_type, settings, pooling):
    encoder = save_tiny_encoder(tmp_path / "encoder", model_type, **settings)
    model = IHTForLinkPrediction.from_text_encoder(
        encoder, graph, entity_layers=1, pooling=pooling, max_tokens=12
    )
    stock, tokenizer = AutoModel.from_pretrained(encoder), AutoTokenizer.from_pretrained(encoder)
    expected = []
    for text in TEXTS:
        ids = tokenizer(text, truncation=True, max_length=12, return_tensors="pt")["input_ids"]
        states = stock(ids, output_hidden_states=True).hidden_states[1][0]
        expected.append(states[0] if pooling == "cls" else states.mean(0))
    torch.testing.assert_close(model.encode_entities(TEXTS), torch.stack(expected))

    model.save_pretrained(tmp_path / "saved")
    loaded = AutoModel.from_pretrained(tmp_path / "saved")
    torch.testing.assert_close(loaded.encode_entities(TEXTS), torch.stack(expected))


def test_random_init_takes_only_the_shape(graph, encoder):
    loaded, random = (
        IHTForLinkPrediction.from_text_encoder(encoder, graph, random_init=r) for r in (False, True)
    )
    assert not torch.allclose(loaded.encode_entities(TEXTS), random.encode_entities(TEXTS), atol=0.1)


def test_text_is_name_and_description_or_the_name_alone(graph, encoder):
    for entity_text, text in (("full", "w100 w0, w7 w8 w9"), ("names", "w100 w0")):
        model = new_model(graph, encoder, entity_text=entity_text)
        torch.testing.assert_close(model.entity_table()[0], model.encode_entities([text])[0])
    assert model.encode_entities([]).shape == (0, 32)


def test_the_untrained_default_model_scores_by_the_cosine_of_the_texts(graph, encoder):
    model = IHTForLinkPrediction.from_text_encoder(encoder, graph, **DEFAULT_MODEL)
    rows = model.predict(head="000", relation="married_to", top_k=99, include_known=True)
    expected = 20 * model.entity_table() @ model.entity_table()[0]
    expected[0] -= 10
    torch.testing.assert_close(torch.tensor([row["score"] for row in sorted(rows, key=str)]), expected)


def test_a_misspelt_setting_is_refused(graph, encoder):
    with pytest.raises(IHTError, match="no setting 'num_neighbours'"):
        IHTForLinkPrediction.from_text_encoder(encoder, graph, num_neighbours=0)


def test_special_tokens_in_a_text_stay_text(encoder):
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    assert tokenize(tokenizer, ["a [SEP] b"], 20)[0].tolist().count(tokenizer.sep_token_id) == 1


def as_torch_layer(layer, width):
    peer = torch.nn.TransformerEncoderLayer(
        width, layer.heads, 4 * width, 0.0, "gelu", 1e-12, batch_first=True
    )
    peer.self_attn.in_proj_weight.data = torch.cat([layer.query.weight, layer.key_value.weight])
    peer.self_attn.in_proj_bias.data = torch.cat([layer.query.bias, layer.key_value.bias])
    peer.self_attn.out_proj, peer.norm1, peer.norm2 = (
        layer.attention_output,
        layer.attention_norm,
        layer.output_norm,
    )
    peer.linear1, _, peer.linear2 = layer.feed_forward
    return peer


def test_the_papers_loss_written_out_plainly(graph, tmp_path):
    """Sections 2.1 to 2.3, one query at a time, with torch's own Transformer layers."""
    model = new_model(graph, save_tiny_encoder(tmp_path, hidden_size=128))
    batch = IHTCollator(model, num_negatives=20)(Queries.from_triples(graph.train[:8]))
    context, entity = model.iht.context, model.iht.entity.encoder
    gcls, source_type, relation_type, neighbor_type = context.types.weight
    vectors = torch.stack([entity(t[t >= 0][None]).last_hidden_state[0, 0] for t in batch["entity_tokens"]])
    output, losses = model(**batch), []
    for row, (source, *neighbors) in enumerate(batch["context_rows"]):
        tokens = [
            gcls,
            vectors[source] + source_type,
            context.relations(batch["relations"][row]) + relation_type,
        ]
        for neighbor, relation in zip(neighbors, batch["neighbor_relations"][row], strict=True):
            if neighbor >= 0:
                tokens.append(vectors[neighbor] + context.relations(relation) + neighbor_type)
        states = context.norm(torch.stack(tokens))[None]
        for layer in context.layers:
            states = as_torch_layer(layer, 128)(states)
        candidates = torch.cat([vectors[:20], vectors[batch["own_rows"][row]]])
        scores, counted = candidates @ states[0, 0], output.logits[row].isfinite()
        assert 17 <= counted.sum() <= 21  # the answer, and the shared negatives that are not known answers
        losses.append(scores[counted].logsumexp(0) - scores[batch["labels"][row]])
    torch.testing.assert_close(output.loss, torch.stack(losses).mean(), rtol=1e-4, atol=1e-4)


def test_default_config_has_the_papers_size():
    with torch.device("meta"):
        model = IHTModel(IHTConfig(num_relations=822))
    assert round(model.num_parameters() / 1e6) == 110


@pytest.mark.parametrize("negatives", [10, 1000])
@pytest.mark.parametrize("settings", [{}, DEFAULT_MODEL, DEFAULT_MODEL | {"early_fusion": True}])
def test_training_and_inference_score_alike(graph, encoder, settings, negatives):
    model = new_model(graph, encoder, num_neighbors=8, **settings)
    model.graph = replace(model.graph, pair_keep_rate=1.0)
    queries = Queries.from_triples(graph.train)
    batch = IHTCollator(model, negatives)(queries)
    logits, columns = model(**batch).logits, torch.from_numpy(entities_in(model, batch)[1])
    expected = all_scores(model, queries).gather(1, columns)
    expected[:, : len(batch["log_weights"])] += batch["log_weights"]
    counted = logits.isfinite()
    torch.testing.assert_close(logits[counted], expected[counted], rtol=1e-4, atol=1e-4)


def test_sampled_negatives_estimate_the_full_softmax(graph, encoder):
    model = new_model(graph, encoder, num_neighbors=8, **DEFAULT_MODEL)
    queries = Queries.from_triples(graph.train[:4])
    model.graph = replace(model.graph, pair_keep_rate=1.0)

    @torch.no_grad()
    def partition(collator):
        return model(**collator(queries)).logits.double().exp().sum(1)

    sampled = TableCollator(model, num_negatives=20)
    mean = torch.stack([partition(sampled) for _ in range(500)]).mean(0)
    torch.testing.assert_close(mean, partition(TableCollator(model)), rtol=0.15, atol=0)


def test_early_fusion_makes_the_source_depend_on_the_relation(graph, encoder):
    model = new_model(graph, encoder, early_fusion=True)
    vectors = model.iht.entity(torch.from_numpy(model.entity_tokens[[0, 0, 0]]), torch.tensor([0, 1, 0]))
    torch.testing.assert_close(vectors[0], vectors[2])
    assert not torch.allclose(vectors[0], vectors[1], atol=1e-3)
    with pytest.raises(IHTError, match="paper's batches"):
        TableCollator(model)


def test_iht_e_sees_no_edges(graph, encoder):
    model = new_model(graph, encoder, num_neighbors=0, **DEFAULT_MODEL)
    before = model.predict(head="000", relation="married_to", top_k=99, include_known=True)
    model.graph = replace(model.graph, edges=EdgeIndex.from_triples(graph.train[:0], 60, 2))
    after = model.predict(head="000", relation="married_to", top_k=99, include_known=True)
    assert [(row["id"], row["score"]) for row in before] == [(row["id"], row["score"]) for row in after]


def gradients_and_kept_bytes(model, batch):
    kept = []
    model.zero_grad()
    torch.manual_seed(0)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.nbytes) or t, lambda t: t):
        loss = model(**batch).loss
    loss.backward()
    return {name: weight.grad.clone() for name, weight in model.named_parameters()}, sum(kept)


@pytest.mark.parametrize("dropout", [0.0, 0.1])
def test_gradient_caching_keeps_the_gradients_and_not_the_activations(graph, encoder, dropout, monkeypatch):
    monkeypatch.setattr("modeling_iht.models.entity_transformer.texts_per_chunk", lambda *_: 7)
    model = new_model(graph, encoder, dropout=dropout, context_layers=1).train()
    batch = IHTCollator(model)(Queries.from_triples(graph.train[:2]))
    plain, plain_bytes = gradients_and_kept_bytes(model, batch)
    model.iht.entity.activation_bytes = 1_000_000
    assert 7 <= model.iht.entity.texts_in_memory() < len(batch["entity_tokens"])
    cached, cached_bytes = gradients_and_kept_bytes(model, batch)
    torch.testing.assert_close(cached, plain)
    assert cached_bytes < plain_bytes / 5


def test_a_users_own_loop_with_datasets_and_a_data_loader(graph, encoder):
    torch.manual_seed(0)
    model = IHTForLinkPrediction.from_text_encoder(encoder, graph).train()
    rows = graph.to_datasets()["triples"]["train"]
    loader = torch.utils.data.DataLoader(rows, batch_size=16, shuffle=True, collate_fn=IHTCollator(model, 30))
    optimizer, losses = torch.optim.AdamW(model.parameters(), lr=3e-3), []
    for _ in range(25):
        for batch in loader:
            output = model(**batch)
            output.loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(output.loss.item())
    assert output.logits.shape == (len(batch["labels"]), 30 + 1)
    assert np.mean(losses[-5:]) < 0.9 * np.mean(losses[:5])
