"""The typed cells of Parquet, JSON and xlsx, as the strings that a user would write."""

import math
from datetime import date, datetime, time

_LARGEST_EXACT_FLOAT = 2**53


def cell_text(value: object, is_id: bool = False) -> str:
    """Raises ValueError, with a message for the user, for what cannot be a label."""
    match value:
        case str():
            return _checked(value)
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return _float_text(value, is_id)
        case datetime() if value.time() == time() and not value.tzinfo:
            return value.date().isoformat()
        case date() | time():
            return str(value)
        case bytes():
            return _checked(value.decode("utf-8", "surrogateescape"))
        case list() | tuple() | dict() if is_id:
            raise ValueError("found a list or an object where one id belongs.")
        case list():
            return "|".join(filter(None, map(cell_text, value)))  # As KGX joins categories in a TSV.
        case dict() | tuple():
            return ""
    return str(value)


def _checked(text: str) -> str:
    if "\0" in text:
        raise ValueError("found a NUL character.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("this is not UTF-8 text.") from None
    return text


def _float_text(value: float, is_id: bool) -> str:
    """Whole numbers lose their ".0", since one missing value makes pandas store integers as floats."""
    if math.isnan(value):
        return ""
    if not value.is_integer():
        return repr(value)
    if is_id and abs(value) >= _LARGEST_EXACT_FLOAT:
        raise ValueError(
            f"the id {value!r} is a floating-point number too long to be exact. Store ids as text."
        )
    return str(int(value))
