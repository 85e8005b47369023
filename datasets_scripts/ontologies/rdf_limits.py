"""Limits on RDF files. Beyond them the parser would run out of memory or overflow its stack."""

MAX_FILE_BYTES = 2 << 30
MAX_JSON_LD_BYTES = 256 << 20  # It is held in memory whole.
MAX_STATEMENT_BYTES = 10_000_000  # Not a line's: a valid file may be one long line.
MAX_NESTING = 100
MAX_ENTITY_LENGTH = 2_000
MAX_XML_GROWTH = 20
MAX_TERM_CHAIN = 16

TOO_DEEP = f"nested over the limit of {MAX_NESTING} levels."
TOO_LONG = f"over the limit of {MAX_STATEMENT_BYTES:,} bytes a statement."
