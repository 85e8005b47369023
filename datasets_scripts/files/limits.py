"""How big a file may be, and how deeply nested. Past these, reading is refused."""

from pathlib import Path

from ..errors import GraphError

MAX_UNPACKED_BYTES = 16 << 30
MAX_DOCUMENT_BYTES = 256 << 20  # JSON, GraphML, GEXF and GML, which are held in memory whole
MAX_WORKBOOK_BYTES = 1 << 30
MAX_ARCHIVE_MEMBERS = 10_000
MAX_LINE_LENGTH = 1_000_000
MAX_NESTING = 100
MAX_KEYS = 1_000
MAX_PARQUET_ROWS = 500_000_000  # Repeated rows take no room in the file, so its size bounds nothing.


def too_large(path: Path, limit: int) -> GraphError:
    return GraphError(f"{path} is over the limit of {limit:,} bytes once unpacked.")
