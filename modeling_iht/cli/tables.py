"""Results as plain text."""

import unicodedata
from collections.abc import Sequence
from typing import Any

ROWS_SHOWN = 10
METRIC_HEADINGS = ("queries", "MRR", "MR", "Hits@1", "Hits@3", "Hits@10")


def graph_summary(summary: dict[str, Any]) -> str:
    lines = []
    for file in summary["rows"]:
        lines.append("{file}: {rows:,} rows, {kept:,} kept, {duplicate:,} duplicate".format(**file))
        lines += [f"  {count:,} dropped: {reason}" for reason, count in file["dropped"].items()]
    totals = (
        "{entities:,} entities, {relations:,} relations and {triples:,} triples: "
        "{train:,} train, {validation:,} validation, {test:,} test"
    )
    return "\n".join([*map(_printable, lines), totals.format(**summary)])


def suggestions(result: dict[str, Any]) -> str:
    rows, names = result["suggestions"], ("head_name", "relation_name", "tail_name")
    lines = [[f"{row['probability']:.0%}", *(row[name] for name in names)] for row in rows[:ROWS_SHOWN]]
    table = _table([["probability", "head", "relation", "tail"], *lines], left_aligned=(1, 2, 3))
    more = f"\n... and {len(rows) - ROWS_SHOWN:,} more" * (len(rows) > ROWS_SHOWN)
    verdict = [f"{result['verdict']['headline']}.", *result["verdict"]["grounds"]]
    return f"{table}{more}\n\n" + "\n".join(map(_printable, verdict))


def predictions(rows: list[dict[str, Any]]) -> str:
    if not rows:
        return "Every candidate is a known link. --include_known lists them."
    lines = []
    for rank, row in enumerate(rows, 1):
        lines.append([str(rank), f"{row['score']:.2f}", row["id"], row["name"] + "  (known)" * row["known"]])
        for path in row.get("paths", ()):
            steps = ", ".join(
                "({head_name}, {relation_name}, {tail_name})".format(**step) for step in path["triples"]
            )
            reasons = filter(None, [steps and f"by {steps}", path.get("rule")])
            for weight, reason in zip([f"+{path['weight']:.2f}", ""], reasons, strict=False):
                lines.append(["", weight, "", f"  {reason}"])
    return _table([["rank", "score", "id", "name"], *lines], left_aligned=(2, 3))


def many_predictions(questions: list[dict[str, str]], results: list[list[dict[str, Any]]]) -> str:
    parts = []
    for question, rows in zip(questions, results, strict=True):
        title = _printable(", ".join(f"{key} {value}" for key, value in question.items()))
        has_failed = rows and "error" in rows[0]
        parts.append(f"{title}\n{_printable(_cause(rows[0])) if has_failed else predictions(rows)}")
    return "\n\n".join(parts)


def scores(rows: list[dict[str, Any]]) -> str:
    lines = [["score", "head", "relation", "tail", ""]]
    for row in rows:
        if "error" in row:
            lines.append(["", *(row[key] or "" for key in ("head", "relation", "tail")), _cause(row)])
        else:
            names = (row[f"{key}_name"] for key in ("head", "relation", "tail"))
            lines.append([f"{row['score']:.2f}", *names, "known" if row["known"] else ""])
    return _table(lines, left_aligned=(1, 2, 3, 4))


def _cause(row: dict[str, Any]) -> str:
    """A failed row's error, without the list of matches that follows it."""
    return row["error"].splitlines()[0].removesuffix(" Near matches:").replace("Use an id:", "Use an id.")


def additions(result: dict[str, Any]) -> str:
    return (
        "Entities added: {added_entities:,}. Triples added: {added_triples:,}. "
        "The model now has {entities:,} entities."
    ).format(**result)


def evaluation(result: dict[str, Any]) -> str:
    baselines = result.get("baselines", {})
    overall = [["", *METRIC_HEADINGS], ["model", *_metrics(result)]]
    overall += [[f"baseline: {_words(name)}", *_metrics(metrics)] for name, metrics in baselines.items()]

    parts = [["", *METRIC_HEADINGS, *(f"MRR, {_words(name)}" for name in baselines)]]

    def add(label: str, *path: str) -> None:
        scorers = [result, *baselines.values()]
        for key in path:
            scorers = [scorer[key] for scorer in scorers]
        parts.append([label, *_metrics(scorers[0]), *(f"{scorer['mrr']:.3f}" for scorer in scorers[1:])])

    for group, label in (("by_direction", "{} missing"), ("by_pair", "pair {}")):
        for name in result[group]:
            add(label.format(_words(name)), group, name)
    for relation, metrics in result["by_relation"].items():
        for end in metrics["by_direction"]:
            add(f"{metrics['name']}: {end}", "by_relation", relation, "by_direction", end)
    title = f"{_printable(result['dataset'])}, {result['split']} split, filtered"
    title += f", among {result['candidates']:,} entities"
    return "\n\n".join([title + _split_notes(result), _table(overall), _table(parts)])


def classification(result: dict[str, Any]) -> str:
    rows = [["", "triples", "accuracy"], ["all", f"{result['triples']:,}", f"{result['accuracy']:.3f}"]]
    rows += [[r["name"], f"{r['triples']:,}", f"{r['accuracy']:.3f}"] for r in result["by_relation"].values()]
    title = (
        f"{_printable(result['dataset'])}, {result['split']} split, false triples {result['false_triples']}"
    )
    if result["split"] == "validation":
        title += "\nThe thresholds were chosen on these very triples, which flatters the accuracy."
    return f"{title}{_split_notes(result)}\n\n{_table(rows)}"


def _split_notes(result: dict[str, Any]) -> str:
    """Lines to follow a title."""
    notes = ""
    if result["split_from"] == "checkpoint":
        notes += "\nThe data has no split of its own, so this is the one that the model was trained with."
    if result["left_out"]:
        notes += f"\nTriples left out, as this model or an ancestor trained on them: {result['left_out']:,}."
    return notes


def _metrics(metrics: dict[str, Any]) -> list[str]:
    hits = (f"{metrics[f'hits_at_{k}']:.3f}" for k in (1, 3, 10))
    return [f"{metrics['queries']:,}", f"{metrics['mrr']:.3f}", f"{metrics['mr']:,.1f}", *hits]


def _words(key: str) -> str:
    return key.replace("_", " ")


def _printable(text: str) -> str:
    """A name must not break the table's lines or steer the terminal."""
    return "".join(repr(char)[1:-1] if char < " " or "\x7f" <= char < "\xa0" else char for char in text)


def _width(text: str) -> int:
    """In a terminal's columns, where a Chinese character takes two and an accent or vowel sign none."""
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in ("W", "F") else 1 for char in visible)


def _table(rows: Sequence[Sequence[str]], left_aligned: Sequence[int] = (0,)) -> str:
    rows = [[_printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - _width(cell))
        return cell + padding if column in left_aligned else padding + cell

    return "\n".join("  ".join(padded(*place) for place in enumerate(row)).rstrip() for row in rows)
