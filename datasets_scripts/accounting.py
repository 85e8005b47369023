"""What became of each row of a user's files."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class RowCount:
    path: Path
    kept: int = 0
    duplicate: int = 0
    dropped: Counter[str] = field(default_factory=Counter)

    def summary(self) -> dict[str, Any]:
        """Only the file's base name, since summaries are published."""
        return {
            "file": self.path.name,
            "rows": self.kept + self.duplicate + self.dropped.total(),
            "kept": self.kept,
            "duplicate": self.duplicate,
            "dropped": dict(sorted((+self.dropped).items())),
        }


def by_file(counts: Iterable[RowCount]) -> tuple[RowCount, ...]:
    """The counts of each file's sheets, added up."""
    totals: dict[Path, RowCount] = {}
    for count in counts:
        old = totals.get(count.path, RowCount(count.path))
        totals[count.path] = RowCount(
            count.path, old.kept + count.kept, old.duplicate + count.duplicate, old.dropped + count.dropped
        )
    return tuple(totals.values())
