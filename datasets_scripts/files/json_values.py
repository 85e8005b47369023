"""JSON text to Python values, within the limit on nesting."""

import json
from pathlib import Path
from typing import Any

from ..errors import line_error
from .limits import MAX_NESTING


def parse_json(path: Path, text: str, decoder: json.JSONDecoder, first_line: int = 1) -> Any:
    """`text` stands in `path` from `first_line` on. The cause of a syntax error is json's own exception."""
    try:
        value = decoder.decode(text)
        if text.count("[") + text.count("{") <= MAX_NESTING or not _is_too_deep(value):
            return value
    except json.JSONDecodeError as error:
        problem = f"this is not valid JSON ({error.msg}, column {error.colno})."
        raise line_error(path, first_line + error.lineno - 1, problem) from error
    except RecursionError:
        pass
    raise line_error(path, first_line, f"nested over the limit of {MAX_NESTING} levels.")


def _is_too_deep(value: object) -> bool:
    level: list[Any] = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        children = (child for part in level for child in (part.values() if isinstance(part, dict) else part))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)
