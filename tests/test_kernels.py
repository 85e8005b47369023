"""Every fast path against the plain formula, in values and gradients."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode
from toy import kge_model

from modeling_iht import PretrainKGECollator
from modeling_iht.kernels import row_optimizer
from modeling_iht.kernels.fused import FusedVectors
from modeling_iht.kernels.row_tape import RowTape
from modeling_iht.models import comparisons
from modeling_iht.models.comparisons import METRICS, VectorKernels, similarity
from modeling_iht.models.edges import Queries
from modeling_iht.models.kernels import Kernels
from modeling_iht.models.scorers import SCORERS


def compare(kernels, metric, queries, table, rows):
    return (
        kernels.all_pairs(metric, queries, table)
        if rows is None
        else kernels.chosen(metric, queries, table, rows)
    )


@pytest.mark.parametrize("kernels", [VectorKernels(), FusedVectors()], ids=["sliced", "compiled"])
@given(
    metric=st.sampled_from(METRICS),
    sizes=st.tuples(st.integers(1, 6), st.integers(1, 11), st.integers(2, 40), st.integers(0, 9)),
    seed=st.integers(0, 99),
)
def test_scores_and_gradients_are_the_formulas(kernels, metric, sizes, seed):
    count, entities, dimension, own = sizes
    torch.manual_seed(seed)
    inputs = [torch.randn(rows, 2 * dimension, requires_grad=True) for rows in (count, entities)]
    rows = torch.randint(entities, (count, own)) if own else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(comparisons.SLICE_SIZE, "cpu", 300)
        scores = compare(kernels, metric, *inputs, rows)
    queries, table = (tensor.double() for tensor in inputs)
    expected = similarity(metric, queries[:, None], table if rows is None else table[rows])
    torch.testing.assert_close(scores, expected.float(), atol=1e-4, rtol=1e-5)
    upstream = torch.randn_like(scores)
    gradients = [torch.autograd.grad((result * upstream).sum(), inputs) for result in (scores, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kernels", [VectorKernels(), FusedVectors()], ids=["sliced", "compiled"])
@pytest.mark.parametrize("metric", METRICS[1:])
@pytest.mark.parametrize("rows", [None, torch.tensor([[0]])])
def test_no_distance_has_no_gradient_and_a_nan_stays_one(kernels, metric, rows):
    vector = torch.ones(1, 16, requires_grad=True)
    compare(kernels, metric, vector, vector.detach(), rows).sum().backward()
    assert not vector.grad.any()
    assert compare(kernels, metric, vector, torch.full((1, 16), torch.nan), rows).isnan().all()


def test_a_row_outside_the_table_is_refused_before_it_is_read():
    with pytest.raises(IndexError):
        FusedVectors().chosen("dot", torch.ones(1, 4), torch.ones(2, 4), torch.tensor([[2]]))


class Sizes(TorchDispatchMode):
    largest = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **options or {})
        if isinstance(result, torch.Tensor):
            self.largest = max(self.largest, result.untyped_storage().nbytes() // 4)
        return result


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("own", [True, False])
def test_the_path_that_a_gpu_takes_never_holds_batch_by_negatives_by_width(monkeypatch, metric, own):
    monkeypatch.setitem(comparisons.SLICE_SIZE, "cpu", 64 * 64)
    queries, table = (torch.randn(64, 64, requires_grad=True) for _ in range(2))
    kept = {}

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes() // 4
        return tensor

    with Sizes() as sizes, torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        scores = compare(
            VectorKernels(), metric, queries, table, torch.randint(64, (64, 64)) if own else None
        )
        kept_for_backward = sum(kept.values())
        scores.sum().backward()
    assert max(sizes.largest, kept_for_backward) < 64**3 / 16


@pytest.mark.parametrize("scorer", SCORERS)
@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize(("text", "compiled"), [("none", True), ("none", False), ("word-average", True)])
def test_the_tape_gives_autograds_gradient_row_by_row(graph, monkeypatch, scorer, shared, text, compiled):
    for module in ("kernels.fused", "batches.kge_collators"):
        monkeypatch.setattr(f"modeling_iht.{module}.is_compiled_for", lambda *_: compiled)
    model = kge_model(graph, text, scorer=scorer, norm=1, loss="softmax", regularization=0.1)
    collate = PretrainKGECollator(model, 5, shared, "tables" if text == "none" else "tokens")
    batch = collate(Queries.from_triples(graph.train[:3]))
    vectors = model.entities if text == "none" else model.text.words
    tables = [vectors.weight, model.relations.weight, *model.scorer.parameters()]
    expected = torch.autograd.grad(model(**batch).loss, tables)
    tape = RowTape(tables)
    for share in (0.25, 0.75):  # as when batches accumulate
        (share * model(**batch, kernels=Kernels(tape)).loss).backward()
    assert tables[0].grad is None
    for table, gradient in zip(tables, expected, strict=True):
        total = torch.zeros_like(gradient)
        for rows, part in tape.take(table):
            total.index_add_(0, rows, part)
        torch.testing.assert_close(total, gradient, atol=1e-5, rtol=1e-4)
        assert not tape.take(table)


@pytest.mark.parametrize("update", [row_optimizer.plain_update, row_optimizer.fused_update])
@pytest.mark.parametrize("kind", ["adam", "adagrad"])
@pytest.mark.parametrize("l3", [0.0, 0.2])
def test_row_updates_are_torchs_sparse_ones(monkeypatch, update, kind, l3):
    monkeypatch.setattr(row_optimizer, "fused_update", update)
    torch.manual_seed(0)
    start = torch.randn(90, 19)
    ours, theirs = start.clone(), torch.nn.Parameter(start.clone())
    optimizer = row_optimizer.RowOptimizer(ours, kind, epsilon=1e-3, l3=l3)
    peer = (torch.optim.SparseAdam if kind == "adam" else torch.optim.Adagrad)([theirs], lr=0.1, eps=1e-3)
    for _ in range(5):
        pieces = [(torch.randint(80, (size,)), torch.randn(size, 19)) for size in (3, 70, 9)]
        optimizer.step(pieces, rate=0.1)
        rows = torch.cat([rows for rows, _ in pieces]).unique()
        (gradient,) = torch.autograd.grad(l3 * theirs[rows].abs().pow(3).sum(), theirs)
        for piece in pieces:
            gradient.index_add_(0, *piece)
        theirs.grad = gradient.to_sparse(1)
        with torch.sparse.check_sparse_tensor_invariants():
            peer.step()
    torch.testing.assert_close(ours, theirs.detach(), atol=1e-5, rtol=1e-4)
    assert np.array_equal(ours[80:], start[80:])
