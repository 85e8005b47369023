"""A name for what has none, from its id."""

import re
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

_IRI = re.compile(r"<?[a-zA-Z][\w+.-]*://[^/]+/(?:.*[/#])?([^/#>]+)[/#]?>?")
# "biolink:treats", but not "HP:0000118" or "UniProtKB:P04637", whose prefix is all that they say.
_PREFIXED_WORDS = re.compile(r"[A-Za-z][\w.-]*:((?=.*[a-z]{2})[^\W\d]+)")
# "partOf" and "CellPart", but not "mRNA", "iPhone", "McCoy" or "NaN".
_CAMEL_CASE = re.compile(r"(?:[a-z]{2,}|[A-Z][a-z]{2,})(?:[A-Z][a-z]*)+")
_HUMP = re.compile(r"[A-Z][a-z]+|[A-Z]+(?![a-z])")
_WORDS_AND_UNDERSCORES = re.compile(r"[^\W\d_]{2}.*_|_.*[^\W\d_]{2}")
_MAY_CHANGE = r"[_:]|[a-z][A-Z]"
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


def with_readable_names(table: pa.Table) -> pa.Table:
    """`table`, which has no names yet, with each made from the id."""
    ids = table["id"].combine_chunks()
    may_change = pc.match_substring_regex(ids, _MAY_CHANGE)
    names = pa.array(map(readable, ids.filter(may_change).to_pylist()), pa.string())
    return table.set_column(1, "name", pc.replace_with_mask(ids, may_change, names))


def _lowered(hump: str) -> str:
    return hump if len(hump) > 1 and hump.isupper() else hump.lower()
