"""Writes the files beside it. It must import release 0.1.0, never today's code:

git worktree add ../release 7960c7a
PYTHONPATH=../release:../release/tests python tests/release_0_1_0/make.py
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
from toy import family_graph, save_tiny_encoder, train_kge, train_tiny
from transformers import AutoModel

from datasets_scripts import load_graph
from modeling_iht import classify_triples, evaluate_model
from modeling_iht.models.path_bonus import PathBonus

HERE = Path(__file__).parent
QUESTIONS = {
    "iht": [
        {"head": "w100 w0", "relation": "knows", "paths": 2},
        {"tail": "w201", "relation": "works_at", "include_known": True},
        {"head_text": "w299 w3", "relation": "knows"},
    ],
    "rotate": [
        {"head": "012", "relation": "child_of"},
        {"tail": "w110 w1", "relation": "married_to", "include_known": True},
        {"head_text": "w299 w3", "relation": "child_of"},
    ],
}


def write_links(path):
    """Ten teams of six, with no split. People know some of their team, and work where it does."""
    rng, rows = np.random.default_rng(0), []
    for team in range(10):
        people = [f"w{100 + 6 * team + member} w{team}" for member in range(6)]
        rows += [f"{person},works_at,w{200 + team}" for person in people]
        rows += [f"{a},knows,{b}" for a in people for b in people if a != b and rng.random() < 0.6]
    path.write_bytes("\n".join(["head,relation,tail", *rows, ""]).encode())


def start_patterns_at_two_values(bonus, initialize=PathBonus.initialize):
    """Few of the 2,401 path patterns occur. The others would keep 600 KB of noise that no zip shrinks."""
    initialize(bonus)
    weight = bonus.patterns.weight.data
    weight.copy_(weight.sign() * weight.std())


def answers_of(folder, graph):
    model = AutoModel.from_pretrained(folder)
    return {
        "graph_fingerprint": model.graph.fingerprint,
        "model_fingerprint": model.model_fingerprint(),
        "predict": [{"question": asked, "rows": model.predict(**asked)} for asked in QUESTIONS[folder.name]],
        "evaluate": {split: evaluate_model(model, graph, split) for split in ("validation", "test")},
        "classify": classify_triples(model, graph),
        "table": model.entity_table()[::10].tolist(),
    }


def tables_of(graph):
    triples = {split: rows.tolist() for split, rows in graph.splits.items()}
    return {"entities": graph.entities.to_pydict(), "relations": graph.relations.to_pydict(), **triples}


def main(scratch):
    PathBonus.initialize = start_patterns_at_two_values
    encoder = save_tiny_encoder(scratch / "tiny-bert", hidden_size=16, num_hidden_layers=1)
    saved = scratch / "saved"
    write_links(HERE / "links.csv")
    family_graph().with_text(entities={"type": {"000": "founder"}}).save(saved / "families")
    links, families = load_graph(HERE / "links.csv"), load_graph(saved / "families")
    settings = {"word_bonus": True, "context_width": 16}
    train_tiny(links, encoder, saved / "iht", settings, max_steps=150)
    train_kge(families, encoder, saved / "rotate", {"dimension": 8}, model="rotate", max_steps=150)
    answers = {
        "iht": answers_of(saved / "iht", links),
        "rotate": answers_of(saved / "rotate", families),
        "families": tables_of(families),
    }
    (HERE / "answers.json").write_bytes(json.dumps(answers).encode() + b"\n")
    for code in saved.glob("*/*.py"):  # the installed classes do not read it
        code.unlink()
    shutil.make_archive(str(HERE / "saved"), "zip", saved)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
