"""The columns of a table of questions. Unlike a table of edges, it may lack a head, a relation or a tail."""

from collections.abc import Collection, Sequence

from ..errors import excerpt
from ..options import COLUMN_FLAGS, ReadOptions
from . import conventions as names
from .conventions import Convention, Purpose
from .header import Columns, Header, by_ending, is_numbering, word
from .layout import (
    ALL_FLAGS,
    Layout,
    UnknownColumns,
    cells_are,
    find_layout,
    flagged_columns,
    missing_column,
    only_column,
    relation_candidates,
)
from .table import HeaderFit, Table, filled_columns

QUESTION_KEYS = ("head", "relation", "tail", "head_text", "tail_text", "candidate_type")
ASKED = "?"  # in the cell of the part that is asked for


def question_header_fit(cells: Sequence[str], options: ReadOptions) -> HeaderFit:
    if options.header is False:
        return HeaderFit.DENIED
    header, is_lone = Header(cells), len(filled_columns(cells)) == 1
    found = _named_columns(header)
    parts = _parts([*found, *["relation"] * bool(header.relations(_flat(found)))])
    flagged = [column for column in options.columns.values() if isinstance(column, str)]
    if len(parts) == 3 or _convention(header) or (flagged and all(map(header.columns_called, flagged))):
        return HeaderFit.CERTAIN
    if options.header:
        return HeaderFit.POSSIBLE if is_lone else HeaderFit.LIKELY
    if ASKED in map(str.strip, cells):
        return HeaderFit.NONE
    if len(parts) == 2:
        may_be_a_triple = len(cells) == 3 and found == {"head": [0], "tail": [2]}  # start, antonym, end
        return HeaderFit.POSSIBLE if may_be_a_triple and "relation" not in parts else HeaderFit.LIKELY
    if options.relation and parts - {"relation"}:
        return HeaderFit.LIKELY if is_lone else HeaderFit.POSSIBLE
    return HeaderFit.POSSIBLE if header.named(names.RELATION_NAMES) else HeaderFit.NONE


def question_layout(table: Table, options: ReadOptions, parts_needed: int) -> Layout:
    """`parts_needed` is how many of head, relation and tail the columns and --relation must give."""
    if not table.has_header and by_ending(table.path):
        return find_layout(table, options, Purpose())
    _refuse_doubtful_title(table, options)
    if missing := missing_column(table, options):
        raise missing
    width = max(map(len, [table.first_row, *table.preview]))
    header = Header(table.first_row if table.has_header else [""] * width)
    known = _convention(header) or Convention({})
    columns = _by_names(table, header, options, parts_needed)
    has_unknown_names = (options.header or is_numbering(header.cells)) and not _named_columns(header)
    if not table.has_header or has_unknown_names:
        columns |= _by_position(table, width, columns, options)
    given = _parts([*columns, *["relation"] * bool(options.relation or known.relation)])
    if len(given) < parts_needed:
        raise _too_few_columns(table, given, parts_needed)
    for end in {"head", "tail"} & columns.keys() if options.id_spaces == "separate" else ():
        columns |= header.text_beside(end, columns[end], list(columns.values()))  # It may have a type.
    return Layout(columns, convention=known)


def _convention(header: Header) -> Convention | None:
    is_answers = any(columns.issubset(header.words) for columns in names.ANSWER_COLUMNS)
    return names.ANSWERS if is_answers else header.convention


def _named_columns(header: Header) -> dict[str, list[int]]:
    """The candidates for each key that has any, the relation aside."""
    heads, tails = header.ends()
    if not (heads and tails):  # A lone "head" has no "tail" to vouch for it against a stray "source".
        heads = header.ids("head") or header.ids("subject") or heads
        tails = header.ids("tail") or header.ids("object") or tails
    others = {key: header.named([word(key)]) for key in QUESTION_KEYS if key not in COLUMN_FLAGS}
    return {key: columns for key, columns in ({"head": heads, "tail": tails} | others).items() if columns}


def _by_names(table: Table, header: Header, options: ReadOptions, parts_needed: int) -> Columns:
    columns = flagged_columns(table, header, options)
    for key, candidates in _named_columns(header).items():
        free = [column for column in candidates if column not in columns.values()]
        if free and key not in columns and (key in COLUMN_FLAGS or parts_needed < 3):
            columns[key] = only_column(table, key, free) if key in COLUMN_FLAGS else free[0]
    if "relation" in columns:
        return columns
    are_flagged = bool(options.columns) and {"head", "tail"} & columns.keys() <= options.columns.keys()
    found = relation_candidates(table, header, list(columns.values()), options, are_flagged)
    if len(found) == 1 or (found and not options.relation):
        columns["relation"] = only_column(table, "relation", found)
    return columns


def _by_position(table: Table, width: int, settled: Columns, options: ReadOptions) -> Columns:
    """Head, relation and tail in this order, less what is settled. Weights and times may follow."""
    rows = [table.first_row] if table.has_header else table.preview
    columns = sorted({column for cells in rows for column in filled_columns(cells)})
    if not table.has_header and width >= 3 and set(columns) <= {0, 1, 2}:
        columns = [0, 1, 2]  # The one that is asked for may be empty throughout.
    roles = [role for role in COLUMN_FLAGS if role not in settled]
    if options.relation and "relation" in roles and (settled or len(columns) < 3):
        roles.remove("relation")
    free = [column for column in columns if column not in settled.values()]
    spare = free[len(roles) :]
    if len(free) < len(roles) or not all(cells_are(table, column, f"|{names.MEASURE}") for column in spare):
        return {}
    return dict(zip(roles, free, strict=False))


def _refuse_doubtful_title(table: Table, options: ReadOptions) -> None:
    """A question has empty cells, so it can pass for a title. To skip it would shift all the answers."""
    if question_header_fit(table.first_row, options) == HeaderFit.CERTAIN:
        return
    for cells in table.titles:
        if len(cells) > 1 or not table.has_header:
            raise UnknownColumns(
                f"In {table.where}, {excerpt(', '.join(cells))} may be a title or a row. If it is a title, "
                "begin it with #. If it is a row, put a header such as head, relation, tail above it."
            )


def _parts(keys: Collection[str]) -> set[str]:
    """Which of head, relation and tail these keys give."""
    return {key.removesuffix("_text") for key in keys} & COLUMN_FLAGS.keys()


def _flat(candidates: dict[str, list[int]]) -> list[int]:
    return [column for columns in candidates.values() for column in columns]


def _too_few_columns(table: Table, given: Collection[str], parts_needed: int) -> UnknownColumns:
    lacking = " or ".join(part for part in COLUMN_FLAGS if part not in given)
    needs = "A triple needs" if parts_needed == 3 else "A question needs two of"
    problem, advice = f"no column is known as the {lacking}", "If the first row is data, pass --no-header."
    if not table.has_header:
        problem, advice = "no header says which column is which", "Or add a header."
    return UnknownColumns(
        f"In {table.where}, {problem}. {table.list_columns()} {needs} head, "
        f"relation and tail. Name them with {ALL_FLAGS}. {advice}"
    )
