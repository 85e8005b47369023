"""Tiny graphs and encoders that the tests share."""

import string
import time
from pathlib import Path

import numpy as np
import torch
from hypothesis import strategies as st
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModel, BertTokenizer

from datasets_scripts import KnowledgeGraph
from modeling_iht import IHTForLinkPrediction, PretrainKGEForLinkPrediction, TrainingArguments, train
from modeling_iht.evaluation.ranking import ModelScorer, filtered_ranks, rank_metrics
from modeling_iht.evaluation.validation import Validator
from modeling_iht.kernels.fast import EXACT
from modeling_iht.models.edges import EdgeIndex
from modeling_iht.training.stage_runner import StageRunner

ROOT = Path(__file__).parents[1]
WORDS = [f"w{number}" for number in range(300)]
SMALL_STAGES = {
    "encode_once": {"batch_entities": 32, "cluster_size": 6},
    "table": {"table_batch_size": 32},
    "paper": {"batch_size": 32},
}
SMALL = {"context_width": 32} | SMALL_STAGES["encode_once"] | SMALL_STAGES["table"]
SMALL_FLAGS = [part for name, value in SMALL.items() for part in (f"--{name}", str(value))]
SMALL_FLAGS += ["--no-graph_counts"]
DEFAULT_MODEL = {"pooling": "mean", "similarity": "cosine", "residual_query": True, "relation_gates": True}
DEFAULT_MODEL |= {"path_bonus": True, "edge_profiles": True}


def save_tiny_encoder(folder, model_type="bert", words=WORDS, **settings):
    pieces = [*string.ascii_lowercase, *string.digits]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ",", *pieces, *(f"##{p}" for p in pieces), *words]
    BertTokenizer(vocab={token: number for number, token in enumerate(tokens)}).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    config = AutoConfig.for_model(
        model_type,
        vocab_size=len(tokens),
        max_position_embeddings=64,
        pad_token_id=0,
        **sizes | {"initializer_range": 0.18} | settings,
    )
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(folder)
    return folder


def family_graph(families=12):
    """Two married parents and three children a family. A name is a given name and the family's name."""
    triples, names = [], {}
    for family in range(families):
        people = [f"{family:02}{member}" for member in range(5)]
        names |= {person: f"w{100 + int(person)} w{family}" for person in people}
        mother, father, *children = people
        triples += [(mother, "married_to", father), (father, "married_to", mother)]
        triples += [(child, "child_of", parent) for child in children for parent in (mother, father)]
    triples = [triples[row] for row in np.random.default_rng(0).permutation(len(triples))]
    names |= {"002": "twin w0", "003": "twin w0"}
    descriptions = {"000": "w7 w8 w9", "002": "the elder", "003": "the younger"}
    return KnowledgeGraph.from_triples(triples[20:], triples[:10], triples[10:20], names, descriptions)


def random_graph(entities, triples, held_out, relations=3, seed=0):
    """Random edges and random text: there is nothing to learn that would carry over."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(
        np.unique(rng.integers([entities, relations, entities], size=(triples, 3)), axis=0)
    )
    rows = [(f"e{head}", f"r{relation}", f"e{tail}") for head, relation, tail in rows]
    names = {f"e{entity}": " ".join(rng.choice(WORDS, 3)) for entity in range(entities)}
    return KnowledgeGraph.from_triples(
        rows[2 * held_out :], rows[:held_out], rows[held_out : 2 * held_out], names
    )


@st.composite
def small_graphs(draw):
    """(distinct triples, entities, relations), dense enough for loops, twins and parallel edges."""
    entities, relations = draw(st.integers(1, 9)), draw(st.integers(1, 3))
    triple = st.tuples(
        st.integers(0, entities - 1), st.integers(0, relations - 1), st.integers(0, entities - 1)
    )
    return np.array(draw(st.lists(triple, min_size=1, max_size=30, unique=True))), entities, relations


def index_of(small_graph):
    return EdgeIndex.from_triples(*small_graph)


def directed(triples):
    """Both readings of each triple, as a set of (source, directed relation, target)."""
    rows = np.asarray(triples).tolist()
    return {(h, 2 * r, t) for h, r, t in rows} | {(t, 2 * r + 1, h) for h, r, t in rows}


def new_model(graph, encoder, **settings):
    """With every weight random, so that no part is hidden behind a zero."""
    torch.manual_seed(0)
    model = IHTForLinkPrediction.from_text_encoder(encoder, graph, **{"dropout": 0.0} | settings)
    for weight in model.parameters():
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=0.2)
    return model


def all_scores(model, queries):
    """[queries, entities], as inference has them."""
    with model.inference():
        table = model.entity_table()
        encoded = model.encode_queries(queries, table, EXACT)
        return model.score(encoded.vectors, model.candidate_vectors(table, slice(None))) + encoded.bonus


def training_mrr(model):
    """On the very triples that it was trained on, which `evaluate_model` refuses to judge by."""
    edges = model.graph.edges
    return (1 / filtered_ranks(ModelScorer(model), edges[:], (edges, model.graph.held_out))).mean()


def entities_in(model, batch):
    """The entity in each row of a batch, and in each column of its logits. Their texts must differ."""
    entities, queries = batch.get("entity_rows"), len(batch["labels"])
    if entities is None:
        matches = (batch["entity_tokens"][:, None] == torch.from_numpy(model.entity_tokens)).all(-1)
        assert (matches.sum(1) == 1).all()
        entities = matches.int().argmax(1)
    entities = entities.numpy()
    shared = np.tile(entities[: len(batch["log_weights"])], (queries, 1))
    return entities, np.c_[shared, entities[batch["own_rows"].numpy()]] if "own_rows" in batch else shared


def train_tiny(graph, encoder, folder, settings=None, **options):
    """Without the graph's counts unless `settings` ask for them, since they slow a tiny run severalfold."""
    settings, small = settings or {}, {"text_encoder": encoder, "context_width": 32}
    is_paper = options.get("recipe") == "paper" or settings.get("early_fusion")
    if not (options.get("resume") and Path(folder, ".resume").exists()):  # which remembers its own
        small["graph_counts"] = False
        for stage in settings.get("stages", "paper" if is_paper else "encode_once,table").split(","):
            small |= SMALL_STAGES[stage]
    settings = small | settings
    return train(graph, TrainingArguments(folder, settings=settings, **{"mixed_precision": "no"} | options))


def fine_tune(graph, source, folder, settings=None, **options):
    options = {"max_steps": 0, "mixed_precision": "no"} | options
    settings = ({"graph_counts": False} if options.get("model", "iht") == "iht" else {}) | (settings or {})
    return train(graph, TrainingArguments(folder, init_from=source, settings=settings, **options))


def grown_graph(graph, triples=(), names=None):
    """With more training triples, and other names for some entities."""
    entities, relations = graph.entities["id"].to_pylist(), graph.relations["id"].to_pylist()
    train, *held_out = (
        [(entities[h], relations[r], entities[t]) for h, r, t in split] for split in graph.splits.values()
    )
    old_names, descriptions = (
        dict(zip(entities, graph.entities[column].to_pylist(), strict=True))
        for column in ("name", "description")
    )
    return KnowledgeGraph.from_triples([*triples, *train], *held_out, old_names | (names or {}), descriptions)


def kge_model(graph, encoder="none", **settings):
    torch.manual_seed(0)
    settings = {"dimension": 6, "init_range": 1.0} | settings
    return PretrainKGEForLinkPrediction.from_text_encoder(encoder, graph, **settings)


def train_kge(graph, encoder, folder, settings=None, **options):
    settings = {"text_encoder": encoder, "dimension": 16, **(settings or {})}
    has_encoder_stage = Path(encoder).is_dir() and "encoder" in settings.get("stages", "encoder")
    if (
        has_encoder_stage
        and not (options.get("resume") and Path(folder, ".resume").exists())
        and options.get("recipe") != "paper"
        and settings.get("encoder_batches") != "queries"
    ):
        settings = {"batch_entities": 32} | settings
    options = {"model": "transe", "mixed_precision": "no"} | options
    return train(graph, TrainingArguments(folder, settings=settings, **options))


def scripted_validation(monkeypatch, mrrs):
    """Validations give these figures in turn, and then the last. Returns the weights that each has seen."""
    seen = []

    def validate(validator, _):
        seen.append({name: tensor.clone() for name, tensor in validator.model.state_dict().items()})
        mrr = mrrs[min(len(seen), len(mrrs)) - 1]
        return rank_metrics(np.ones(1)) | validator.about | {"mrr": mrr}

    monkeypatch.setattr(Validator, "__call__", validate)
    return seen


def slow_clock(monkeypatch):
    """A clock that only work moves: 1 s a step, 0.1 s an entity and layer, and 0.02 s a ranked query."""
    now, progress = [0.0], []
    step, encode = StageRunner.step, IHTForLinkPrediction.encode_rows

    def timed_step(runner, at):
        now[0] += 1
        progress.append((runner.stage.name, at))
        return step(runner, at)

    def timed_encode(model, rows, on_progress=None):
        now[0] += 0.1 * len(rows) * model.config.encoder_config.num_hidden_layers
        return encode(model, rows, on_progress)

    def timed_queries(model, queries, *rest):
        now[0] += 0.02 * len(queries)
        return encode_queries(model, queries, *rest)

    encode_queries = IHTForLinkPrediction.encode_queries
    monkeypatch.setattr(IHTForLinkPrediction, "encode_queries", timed_queries)
    monkeypatch.setattr(StageRunner, "step", timed_step)
    monkeypatch.setattr(IHTForLinkPrediction, "encode_rows", timed_encode)
    for clock in ("time", "perf_counter"):
        monkeypatch.setattr(time, clock, lambda: 1e9 + now[0])
    return now, progress


class PowerCut(BaseException):
    pass


def at_step(monkeypatch, number, action):
    step = StageRunner.step

    def hooked(runner, progress):
        if runner.number == number:
            monkeypatch.setattr(StageRunner, "step", step)
            action()
        return step(runner, progress)

    monkeypatch.setattr(StageRunner, "step", hooked)


def cut_power(*_):
    raise PowerCut


def same_weights(first, second):
    first, second = (load_file(Path(folder) / "model.safetensors") for folder in (first, second))
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
