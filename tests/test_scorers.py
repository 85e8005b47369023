"""Each scorer and loss against its formula, written out in NumPy."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.special import expit, logsumexp, softmax
from toy import kge_model

from modeling_iht import PretrainKGECollator
from modeling_iht.evaluation.ranking import ModelScorer, filtered_ranks
from modeling_iht.models.edges import Queries
from modeling_iht.models.kge_losses import LOSSES
from modeling_iht.models.scorers import SCORERS


def as_complex(vector):
    real, imaginary = np.split(vector, 2)
    return real + 1j * imaginary


def as_matrices(vector):
    """Quaternions as complex 2 x 2 matrices, whose product is Hamilton's."""
    a, b, c, d = np.split(vector, 4)
    return np.array([[a + 1j * b, c + 1j * d], [-c + 1j * d, a - 1j * b]]).transpose(2, 0, 1)


def quate(h, r, t):
    h, r, t = map(as_matrices, (h, r, t))
    return (h @ (r / np.sqrt(np.linalg.det(r))[:, None, None]) * t.conj()).sum().real / 2


def formula(model, h, r, t):
    norm, radians = model.config.norm, math.pi / model.config.vector_range
    return {
        "transe": lambda: -np.linalg.norm(h + r - t, norm),
        "distmult": lambda: (h * r * t).sum(),
        "complex": lambda: (as_complex(h) * as_complex(r) * as_complex(t).conj()).sum().real,
        "rotate": lambda: -np.linalg.norm(as_complex(h) * np.exp(1j * radians * r) - as_complex(t), norm),
        "protate": lambda: -model.scorer.modulus.item() * np.linalg.norm(np.sin(radians * (h + r - t)), norm),
        "quate": lambda: quate(h, r, t),
    }[model.config.scorer]()


def expected_score(model, source, directed, candidate):
    entities, relations = (
        table.weight.detach().double().numpy() for table in (model.entities, model.relations)
    )
    if model.config.reciprocal:
        return formula(model, entities[source], relations[directed], entities[candidate])
    head, tail = (candidate, source) if directed % 2 else (source, candidate)
    return formula(model, entities[head], relations[directed // 2], entities[tail])


@pytest.mark.parametrize("scorer", SCORERS)
@pytest.mark.parametrize(("norm", "reciprocal"), [(1, False), (2, False), (2, True)])
def test_ranking_predicting_and_training_all_score_by_the_formula(graph, scorer, norm, reciprocal):
    model = kge_model(graph, scorer=scorer, norm=norm, reciprocal=reciprocal, vector_range=0.7)
    queries, entities = Queries.from_triples(graph.train[:4]), range(graph.num_entities)
    asked = list(zip(queries.sources, queries.relations, strict=True))
    expected = np.array([[expected_score(model, *query, entity) for entity in entities] for query in asked])

    scoring = ModelScorer(model)
    np.testing.assert_allclose(
        scoring.score(scoring.encode(queries).vectors, slice(None)), expected, atol=1e-4
    )
    others = expected.copy()
    known = model.graph.edges.answers(queries)
    others[known.rows, known.targets] = -np.inf
    ranks = 1 + (others >= expected[range(len(queries)), queries.answers][:, None]).sum(1)
    assert filtered_ranks(scoring, queries, [model.graph.edges]).tolist() == ranks.tolist()

    ids = model.graph.entities.ids
    relation = model.graph.relations.ids[queries.relations[-1] // 2]
    best = model.predict(tail=ids[queries.sources[-1]], relation=relation, top_k=1, include_known=True)[0]
    assert (best["id"], best["score"]) == (
        ids[expected[-1].argmax()],
        pytest.approx(expected[-1].max(), abs=1e-4),
    )

    for shared in (True, False):
        batch = PretrainKGECollator(model, 7, shared)(queries)
        columns = batch.get("entity_rows", torch.arange(len(entities)))[
            None if shared else batch["candidates"]
        ]
        wanted = np.take_along_axis(expected, columns.numpy(), 1) + batch["log_weights"].numpy()
        np.testing.assert_allclose(model(**batch).logits.detach(), wanted, atol=1e-4)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("temperature", [0.0, 0.5])
def test_a_loss_is_its_formula_and_ignores_masked_candidates(name, temperature):
    margin, answer, negatives = 1.5, 0.3, np.array([-2.0, 0.9, -0.4])
    true_term, false_terms = -np.log(expit(margin + answer)), -np.log(expit(-margin - negatives))
    expected, alone = {
        "max_margin": (np.maximum(0, margin - answer + negatives).mean(), 0),
        "self_adversarial": ((true_term + softmax(temperature * negatives) @ false_terms) / 2, true_term / 2),
        "softplus": (np.r_[true_term, false_terms].mean(), true_term),
        "softmax": (logsumexp(np.r_[answer, negatives]) - answer, 0),
    }[name]
    logits = torch.tensor([[-2.0, -np.inf, answer, 0.9, -0.4], [answer, *[-np.inf] * 4]], requires_grad=True)
    config = SimpleNamespace(margin=margin, adversarial_temperature=temperature)
    losses = LOSSES[name](logits, torch.tensor([2, 0]), config)
    assert losses.tolist() == pytest.approx([expected, alone], abs=1e-6)
    losses.sum().backward()
    assert logits.grad.isfinite().all() and not logits.grad[logits.isinf()].any()
    if name == "self_adversarial":  # no gradient flows through the weights
        pushes = softmax(temperature * negatives) * expit(margin + negatives) / 2
        assert logits.grad[0, [0, 3, 4]].tolist() == pytest.approx(pushes, abs=1e-6)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("loss", ["softmax", "softplus"])
def test_the_penalties_are_n3_from_the_anchor_and_mean_squares(graph, loss, shared):
    model = kge_model(graph, scorer="complex", loss=loss)
    anchors, queries = torch.randn_like(model.entities.weight), Queries.from_triples(graph.train[:3])
    model.anchors = anchors
    batch = PretrainKGECollator(model, 5, shared, anchored=True)(queries)
    without = model(**batch).loss.item()
    model.config.regularization = 0.3
    moved = (model.entities.weight - anchors).detach()
    vectors = (
        moved[queries.sources],
        model.relations.weight.detach()[queries.relations // 2],
        moved[queries.answers],
    )
    moduli = np.abs([as_complex(row.numpy()) for part in vectors for row in part])
    penalty = (moduli**3).sum() / len(queries) if loss == "softmax" else 3 * (moduli**2).mean()
    assert model(**batch).loss.item() - without == pytest.approx(0.3 * penalty, rel=1e-4)


def test_text_vectors_are_equations_5_to_8(graph, encoder):
    model = kge_model(graph, encoder, scorer="rotate", pooling="cls", vector_range=0.25).eval()
    model.initialize_tables()
    for table, projection, text in (
        (model.entities, model.text.entities, model.entity_text(0)),
        (model.relations, model.text.relations, model.graph.relations.names[0]),
    ):
        state = model.text.transformer.encoder(
            **model.tokenizer(text, return_tensors="pt")
        ).last_hidden_state[0, 0]
        torch.testing.assert_close(
            table.weight[0], 0.25 * torch.tanh(projection.weight @ state + projection.bias)
        )

    model = kge_model(graph, "word-average")
    words = model.text.words.weight[model.tokenizer.convert_tokens_to_ids(["w7", "elder", "w7"])]
    torch.testing.assert_close(
        model.encode_entities(["W7 elder unheard w7", ""]), torch.stack([words.mean(0), 0 * words[0]])
    )
