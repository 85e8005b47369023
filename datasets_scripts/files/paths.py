"""Telling a path that is not there from one that cannot be reached."""

from pathlib import Path


def is_there(path: Path) -> bool:
    """`Path.exists` would say no to a name that is too long, or to a file in a closed folder. This raises."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def is_file(path: Path) -> bool:
    return is_there(path) and path.is_file()
