"""Ages from numbers and certificates, for `movies.age_rating` and `users.age_limit`."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from mlam.errors import InputError
from mlam.ingestion.sql import MISSING_MARKERS

MAX_AGE = 150
# US film and TV, British and Indian certificates without a number. An advisory certificate (PG)
# gets the age from which streaming services show it to a child's profile.
_AGES = {
    **dict.fromkeys(("G", "U", "UC", "TVY", "TVG", "ALL", "ALLAGES"), 0),
    **dict.fromkeys(("PG", "GP", "TVPG"), 10),
    "UA": 12,
    "M": 15,
    **dict.fromkeys(("R", "TVMA"), 17),
    **dict.fromkeys(("NC17", "X", "A"), 18),
}
_UNRATED = {"NR", "UR", "UNRATED", "NOTRATED", "PASSED", "APPROVED"}
_NUMBERED_CERTIFICATE = re.compile(r"(?:PG|TVY?|FSK|MA?|R|UA?|AB|AGES?)?(\d{1,3})(?:A|FV)?\+?")


def parse_age(text: str | None) -> int | None:
    """Return the age in a number or certificate, such as `12`, `16+` or `TV-MA`, or None."""
    key = _normalize_certificate(text or "")
    if match := _NUMBERED_CERTIFICATE.fullmatch(key):
        return int(match[1]) if int(match[1]) <= MAX_AGE else None
    return _AGES.get(key)


def is_certificate(text: str) -> bool:
    """Whether `text` is a certificate or a marker for unrated. A bare number may be a score."""
    key = _normalize_certificate(text)
    return key in _UNRATED or (not key.isdigit() and parse_age(text) is not None)


def parse_age_ratings(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return `values` as int32 ages. An unknown certificate is null, which means unrated."""
    texts = pa.table([values], ["text"])[0].cast(pa.string()).combine_chunks().dictionary_encode()
    ages = pa.array(map(parse_age, texts.dictionary.to_pylist()), pa.int32())
    return ages.take(texts.indices)


def parse_age_limits(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return `values` as int32 ages. An unreadable one raises, because null means no limit."""
    ages = parse_age_ratings(values)
    for text in pc.unique(values.filter(ages.is_null()).cast(pa.string())).drop_null().to_pylist():
        if text.strip() not in MISSING_MARKERS:
            raise InputError(
                f"age_limit {text!r} is not an age or a certificate, such as 12 or PG."
            )
    return ages


def _normalize_certificate(text: str) -> str:
    return re.sub(r"(?<=[^\d\s])\s*[-/_]|-(?=FV)|\s|\.0$", "", text.strip().upper())
