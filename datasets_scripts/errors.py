"""The one exception that bad input raises."""

from pathlib import Path


class GraphError(ValueError):
    """A mistake in the user's files or arguments. The message is fit to show as it is."""


def line_error(path: Path, line_number: int, problem: str) -> GraphError:
    return GraphError(f"{path}, line {line_number}: {problem}")


def unreadable(path: Path, error: Exception) -> GraphError:
    return GraphError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.")


def place(path: Path, sheet: str) -> str:
    """A file, or one sheet of it, as a message names it."""
    return f"{path} ({excerpt(sheet)})" if sheet else str(path)


def excerpt(text: str) -> str:
    """`text` quoted for a message: short, and with tabs and control characters made visible."""
    return repr(text if len(text) <= 80 else text[:77] + "...")
