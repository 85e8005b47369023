"""A name for what has none, from its id."""

import re
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Ids, matches
from ..schema import Text, id_table, with_text

_IRI = re.compile(r"<?[a-zA-Z][\w+.-]*://[^/]+/(?:.*[/#])?([^/#>]+)[/#]?>?")
# "biolink:treats", but not "HP:0000118" or "UniProtKB:P04637", whose prefix is all that they say.
_PREFIXED_WORDS = re.compile(r"[A-Za-z][\w.-]*:((?=.*[a-z]{2})[^\W\d]+)")
# "partOf" and "CellPart", but not "mRNA", "iPhone", "McCoy" or "NaN".
_CAMEL_CASE = re.compile(r"(?:[a-z]{2,}|[A-Z][a-z]{2,})(?:[A-Z][a-z]*)+")
_HUMP = re.compile(r"[A-Z][a-z]+|[A-Z]+(?![a-z])")
_WORDS_AND_UNDERSCORES = re.compile(r"[^\W\d_]{2}.*_|_.*[^\W\d_]{2}")
_MAY_CHANGE = r".*([_:]|(?-i:[a-z][A-Z])).*"
_PLAIN_CODE = r"[a-z]+:\d+"
_LONGEST_ID = 500


def readable(id_: str) -> str:
    """ "http://example.org/hasPart", "ex:has_part" and "hasPart" all read "has part"."""
    if " " in id_ or len(id_) > _LONGEST_ID:
        return id_
    name = id_
    if match := _IRI.fullmatch(id_):
        name = unquote(match[1])
    elif match := _PREFIXED_WORDS.fullmatch(id_):
        name = match[1]
    if _CAMEL_CASE.fullmatch(name):
        return name[0] + _HUMP.sub(lambda hump: " " + _lowered(hump[0]), name[1:])
    if _WORDS_AND_UNDERSCORES.search(name):
        name = name.replace("_", " ")
    return " ".join(name.split()) or id_


def named_table(all_ids: Ids, schema: pa.Schema, text: Text) -> pa.Table:
    """Ids with their text, and with a name made from the id where `text` has none."""
    table = id_table(all_ids, schema)
    ids = table["id"].combine_chunks()
    may_change = pa.array(matches(ids, _MAY_CHANGE) & ~matches(ids, _PLAIN_CODE))
    names = pa.array(map(readable, ids.filter(may_change).to_pylist()), pa.string())
    return with_text(table.set_column(1, "name", pc.replace_with_mask(ids, may_change, names)), text)


def _lowered(hump: str) -> str:
    return hump if len(hump) > 1 and hump.isupper() else hump.lower()
