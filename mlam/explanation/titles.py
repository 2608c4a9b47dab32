"""Titles as a line shows them: "Matrix, The (1999)" reads as "The Matrix"."""

import pyarrow as pa
import pyarrow.compute as pc

_ARTICLES = "The|An?|Les?|La|Il|El|Los|Las|Das|Der"
_YEAR = r"\((?:18|19|20)\d\d(?:[-–]\d*)?\)$"
_ALTERNATIVE_TITLE = r"\((?:[^()]|\([^()]*\))*\)"
# RE2 replacements, applied in order.
_DISPLAY_RULES = (
    (r"[\s\pZ\p{Cc}]+", " "),
    (r"^ | $", ""),
    # In a line, these marks enclose story words only.
    ("[“”]", '"'),
    (rf"^(.+){_YEAR}", r"\1"),
    # MovieLens puts alternative titles in parentheses before the year.
    (rf"^(.+?)(?: or)?(?: {_ALTERNATIVE_TITLE})+ ?$|^(.+) $", r"\1\2"),
    (rf"^(.+), ({_ARTICLES})$", r"\2 \1"),
    (r"^([^:]+), (The|An?):", r"\2 \1:"),
    (r"^(.+), L'$", r"L'\1"),
)
_SUBTITLE_SEPARATOR = r"(?: or)?(?:: | [-–—] | \(|：)"


def format_titles(titles: pa.Array) -> pa.Array:
    """Return `titles` without years or alternative titles, and with articles first. Null is ""."""
    titles = titles.fill_null("")
    for pattern, replacement in _DISPLAY_RULES:
        titles = pc.replace_substring_regex(titles, pattern, replacement)
    return titles


def shorten_titles(titles: pa.Array, max_length: int) -> pa.Array:
    """Return `titles` cut to `max_length`: at a subtitle, else at a space, else anywhere."""
    for pattern, replacement in (
        (rf"^(.{{3,{max_length}}}){_SUBTITLE_SEPARATOR}.*", r"\1"),
        (rf"^(.{{{max_length // 2},{max_length - 2}}}[^ ,:;]),? .*", r"\1…"),
        (rf"^(.{{{max_length - 1}}}).*", r"\1…"),
    ):
        too_long = pc.greater(pc.utf8_length(titles), max_length)
        shortened = pc.replace_substring_regex(titles.filter(too_long), pattern, replacement)
        shortened = pc.replace_substring_regex(shortened, " or$", "")
        titles = pc.replace_with_mask(titles, too_long, shortened)
    return titles
