"""Rows, and reports of them, for the tests of the exports and the page."""

FORMULAS = ["=SUM(A1)", "+1", "-1+2", "@x", "\t=1", " =1", "\uff1d1"]
INERT = [
    "007",
    "1028.0",
    "NaN",
    "a=b",
    "{=A1}",
    " padded ",
    'say "a", b; c|d\\',
    "two\nlines\rand\ta tab",
    "bell\x07\x1b",
    "_x0041_",
    "<r><t>rich</t></r>",
    "<script>window.ran = true</script>",
    '"><img src=x onerror="window.ran = true">',
    "</style></title></select></table><!--",
    "{{ 7 * 7 }} &amp; 100%25",
    "שלום 猫 🦎",
]
LABELS = FORMULAS + INERT


def triple(head, relation, tail, name=str):
    ids = {"head": head, "relation": relation, "tail": tail}
    return ids | {f"{part}_name": name(label) for part, label in ids.items()}


def suggestion(rank, head="dog", relation="is_a", tail="animal", name=str, **fields):
    """With a path and a similar link made of its own labels."""
    path = [triple(head, relation, "middle", name), triple("middle", relation, tail, name)]
    return {
        "rank": rank,
        **triple(head, relation, tail, name),
        "probability": 0.25,
        "answer_probability": 0.5,
        "score": -1.5,
        "paths": [{"weight": 0.75, "triples": path, "rule": None}],
        "similar": [triple("other", relation, tail, name)],
        "decision": "",
        "head_description": "",
        "tail_description": "",
        "present": [],
        "makes_redundant": [],
        "duplicate_of": [],
    } | fields


def awkward_suggestions():
    """A row has its label in every field that holds text."""
    return [
        suggestion(
            rank,
            *[label] * 3,
            head_description=label,
            tail_description=label,
            present=[triple(label, label, label)],
            makes_redundant=[triple(label, label, label)],
            duplicate_of=[{"id": label, "name": label, "reason": label}],
        )
        for rank, label in enumerate(LABELS, 1)
    ]


def many_suggestions():
    """Sorted as text, both the ranks and the probabilities would come out in another order."""
    rows = [
        suggestion(rank, f"Term {rank}", ("is_a", "eats")[rank % 2], probability=1 / (rank + 1))
        for rank in range(1, 41)
    ]
    rows[30] |= {"tail": "T:0042", "tail_name": "Émeu", "probability": 1e-7}
    return rows


def quality(verdict="better", **fields):
    baselines = {"frequent_answers": 0.1, "text_similarity": 0.2, "chance": 0.05}
    figures = {"queries": 40, "mrr": 0.5, "hits_at_1": 0.4, "hits_at_10": 0.7, "baselines": baselines}
    return figures | {"verdict": verdict} | fields


def content(rows, text="pets", **fields):
    """What `write_report` takes. `text` fills every free-text field, and tells one graph from another."""
    relations = [{"id": name, "name": name} for name in dict.fromkeys(row["relation"] for row in rows)]
    graph = {"entities": 90, "relations": len(relations), "triples": 200}
    graph |= dict.fromkeys(("name", "key", "license", "credit", "release", "release_date"), text) | {
        "files": [f"{text}.obo"],
        "with_description": 5,
        "without_edges": 0,
        "degrees": [{"from": 1, "to": 1, "entities": 60}, {"from": 2, "to": 3, "entities": 30}],
        "by_relation": [entry | {"triples": 9, "heads": 3, "tails": 3, "kind": ""} for entry in relations],
    }
    history = [{"stage": text, "step": step, "seconds": 30 * step, "mrr": step / 10} for step in (1, 2, 5)]
    bins = [{"claimed": 0.2, "observed": 0.1, "queries": 20}, {"claimed": 0.9, "observed": 1, "queries": 20}]
    return {
        "task": "suggest",
        "made": "2026-03-04",
        "graph": graph,
        "run": {"title": text, "hardware": text, "seconds": 150, "steps": 5, "history": history},
        "refitted": False,
        "verdict": {"headline": text, "grounds": [text], "listed": 40, "expected": 4.2, "is_trusted": True},
        "quality": {"overall": quality(), "by_relation": [quality(**entry) for entry in relations]},
        "reliability": {"bins": bins, "error": 0.1, "error_by_chance": 0.06},
        "meaning": {"probability": text, "answer_probability": text},
        "notes": [text],
        "suggestions": rows,
    } | fields
