"""Which release of an ontology or thesaurus a file is, as its header says."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date

from ..source_form import Release
from .iris import OBO
from .rdf_vocabulary import OBO_IN_OWL, OWL, SCHEMA

_DCTERMS, _PAV = "http://purl.org/dc/terms/", "http://purl.org/pav/"
VERSION_IRI, MODIFIED = OWL + "versionIRI", _DCTERMS + "modified"
# Each is best first.
VERSION_PREDICATES = (
    OWL + "versionInfo",
    _PAV + "version",
    *(f"{iri}version" for iri in SCHEMA),
    VERSION_IRI,
)
DATE_PREDICATES = (
    *(_DCTERMS + name for name in ("modified", "issued", "date")),
    *("http://purl.org/dc/elements/1.1/date", OBO_IN_OWL + "date", _PAV + "lastUpdateOn"),
    *(iri + name for name in ("dateModified", "datePublished") for iri in SCHEMA),
)
_ISO_DATE = re.compile(r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)")
_OBO_DATE = re.compile(r"(?P<day>\d\d):(?P<month>\d\d):(?P<year>\d{4})")
# OBO's "data-version: releases/2026-01-09" is OWL's obo/po/releases/2026-01-09/po.owl.
_OBO_VERSION_IRI = re.compile(rf"{re.escape(OBO)}([^/]+)/(.+)/\1\.owl")


def release(version: str, dates: Sequence[str]) -> Release:
    """A date in the version wins, since the header's may only say when an editor last saved the file."""
    if match := _OBO_VERSION_IRI.fullmatch(version):
        version = match[2]
    days = filter(None, map(_day_in, [version, *dates]))
    return Release(" ".join(version.split()), next(days, ""))


def rdf_release(values: Mapping[str, Sequence[str]]) -> Release:
    """`values` has what the file's headers say, by predicate. Of several, the latest counts."""
    versions = [max(values[predicate]) for predicate in VERSION_PREDICATES if predicate in values]
    dates = [max(values[predicate]) for predicate in DATE_PREDICATES if predicate in values]
    return release(versions[0] if versions else "", [*versions[1:], *dates])


def _day_in(text: str) -> str:
    if match := _ISO_DATE.search(text) or _OBO_DATE.match(text):
        with suppress(ValueError):  # Such as a 17th month.
            return date(int(match["year"]), int(match["month"]), int(match["day"])).isoformat()
    return ""
