"""Parsers for cells that hold lists: casts, genres and the paragraphs of a story."""

import ast
import json
import re
import unicodedata
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

_PLACEHOLDERS = {
    "",
    "unknown",
    "n/a",
    "na",
    "nan",
    "none",
    "null",
    "-",
    "\\n",
    "(no genres listed)",
}
_DBPEDIA_URL = re.compile(r"https?://dbpedia\.org/resource/(.+)")
# The first alternative consumes a parenthesis, in which separators do not count, in linear time.
_PARENTHESIS = r"(?P<parenthesis>\([^()]*\))"
_NO_NAME_SUFFIX = r"(?!\s*+(?:[JS]n?r|II|III|IV)\b\.?\s*+(?:$|[,/&(]|and\b))"
_PEOPLE_SEPARATOR = re.compile(
    rf"{_PARENTHESIS}|,{_NO_NAME_SUFFIX}(?:\s*+and\s)?|[，、،/\n]|\s(?:and|&)\s"
)
# "Action & Adventure" is one genre.
_GENRE_SEPARATOR = re.compile(rf"{_PARENTHESIS}|[,，、،/\n]")


def split_people(cells: Iterable[str | None]) -> list[str]:
    """Return the distinct people in one movie's cast cells, in order."""
    return _split_distinct(cells, _PEOPLE_SEPARATOR)


def split_genres(cells: Iterable[str | None]) -> list[str]:
    """Return the distinct genres in one movie's genre cells, in order."""
    return _split_distinct(cells, _GENRE_SEPARATOR)


def join_paragraphs(cell: str) -> str:
    """Return a JSON or Python list of strings as one text, and any other cell unchanged."""
    items = _parse_list_literal(cell)
    if items is None or not all(isinstance(item, str | None) for item in items):
        return cell
    return " ".join(item.strip() for item in items if item)


def _split_distinct(cells: Iterable[str | None], separator: re.Pattern[str]) -> list[str]:
    items = (item for cell in cells if cell for item in _split_cell(cell.strip(), separator))
    names = map(_extract_name, items)
    return list(dict.fromkeys(name for name in names if name.casefold() not in _PLACEHOLDERS))


def _split_cell(cell: str, separator: re.Pattern[str]) -> list[Any]:
    if cell.casefold() in _PLACEHOLDERS or _DBPEDIA_URL.match(cell):
        return list(cell.split("|"))
    if cell.startswith("[") and cell.endswith("]"):
        if (items := _parse_list_literal(cell)) is not None:
            return items
        cell = cell[1:-1]
    # These delimiters are chosen where names contain commas.
    for delimiter in "|;":
        if delimiter in cell:
            return list(cell.split(delimiter))
    return list(separator.sub(lambda match: match["parenthesis"] or "|", cell).split("|"))


def _parse_list_literal(cell: str) -> list[Any] | None:
    for parse in (json.loads, ast.literal_eval):
        try:
            items = parse(cell)
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            continue
        return items if isinstance(items, list) else None
    return None


def _extract_name(item: Any) -> str:
    # TMDB's exports list objects, and the paper's story file lists DBpedia URLs.
    name = str(item.get("name") if isinstance(item, dict) else item)
    if match := _DBPEDIA_URL.fullmatch(name):
        name = unquote(match[1]).replace("_", " ")
    return unicodedata.normalize("NFC", " ".join(name.split()))
