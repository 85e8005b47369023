"""Rows for the tests of the exports and the report."""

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
    } | fields


def awkward_suggestions():
    return [suggestion(rank, label, label, label) for rank, label in enumerate(LABELS, 1)]
