"""Chooses a source's columns by name and, where a name is ambiguous, by content."""

import re

from mlam.errors import InputError
from mlam.ingestion.certificates import is_certificate, parse_age
from mlam.ingestion.columns import (
    ColumnMapping,
    find_columns,
    find_first_match,
    normalize_name,
    require_columns,
)
from mlam.ingestion.sources import Source
from mlam.ingestion.sql import CLOCK_PATTERN, DURATION_PATTERN, nullify_missing, quote_literal

# The event types that count as a watch unless `ingest.event_types` is set.
DEFAULT_EVENT_TYPES = re.compile(
    r"(watch|play|view|stream|finish)(ed)?|(complete|rate)d?|rating|playback"
)
_ID_LIKE_NAME = re.compile(r"(?i:(^|[\W_])(id|key|code|sku))$|[a-z](Id|ID)$")
_MAX_LISTED_EVENT_TYPES = 10


def select_columns(
    kind: str, source: Source, mapping: ColumnMapping, notes: list[str]
) -> dict[str, list[str]]:
    """Return the source columns of each input column, and describe the choice in `notes`."""
    sources = find_columns(kind, source.names, mapping)
    if kind == "movies" and "movie_id" not in sources and "title" in sources:
        _add_title_key(source, sources, notes)
    require_columns(kind, sources, source.names)
    # A catalog's `rating` may be a review score, and a watch's `duration` the movie's runtime.
    if kind == "movies" and "age_rating" not in {*sources, *mapping}:
        for name in find_first_match(["rating"], source.names):
            counts = _count_values(source, name)
            if 2 * sum(counts[text] for text in filter(is_certificate, counts)) > sum(
                counts.values()
            ):
                sources["age_rating"] = [name]
    if kind == "watches" and "weight" not in {*sources, *mapping}:
        for name in _find_column_like(source, "duration", DURATION_PATTERN):
            sources["weight"] = [name]
    for column in sources.keys() & {"watched_at", "shown_at"} - mapping.keys():
        if normalize_name(sources[column][0]) == "date":
            sources[column] += _find_column_like(source, "time", CLOCK_PATTERN)
    renamed = [
        f"{ours} from {' + '.join(names)}" for ours, names in sources.items() if names != [ours]
    ]
    used_names = {name.partition(".")[0] for names in sources.values() for name in names}
    used_names.update(*sources.values())
    unused_names = [name for name in source.names if name and name not in used_names]
    notes += [f"taken: {'; '.join(renamed)}"] * bool(renamed)
    notes += [f"not used: {', '.join(unused_names)}"] * bool(unused_names)
    return sources


def build_event_filter_sql(
    source: Source, name: str, event_types: list[str] | None, notes: list[str]
) -> str:
    """Return a SQL condition for the rows whose column `name` holds a type that is no watch.

    `event_types` is the setting `ingest.event_types`. A row without a type counts as a watch.
    """
    counts = _count_values(source, name)
    selected = {event_type.strip().lower() for event_type in event_types or ()}
    skipped = [
        text
        for text in counts
        if not (
            text.lower() in selected if selected else DEFAULT_EVENT_TYPES.fullmatch(text.lower())
        )
    ]
    summary = ", ".join(
        f"{text} ({count:,}{', skipped' * (text in skipped)})"
        for text, count in list(counts.items())[:_MAX_LISTED_EVENT_TYPES]
    ) + ", ..." * (len(counts) > _MAX_LISTED_EVENT_TYPES)
    if counts and len(skipped) == len(counts) and not selected:
        raise InputError(
            f"No value of {name} is known to be a watch: {summary}. "
            "List the types that count with --set ingest.event_types=[TYPE,...]."
        )
    notes.append(f"{name}: {summary or 'empty'}; ingest.event_types chooses the types that count")
    skipped_sql = ", ".join(map(quote_literal, skipped))
    return f"trim({source.build_text_sql(name)}) IN ({skipped_sql})" if skipped else "false"


def describe_unknown_certificates(source: Source, name: str) -> list[str]:
    """Return a note on the values of the column `name` that give no age, if there are any."""
    counts = _count_values(source, name)
    if not (texts := [text for text in counts if parse_age(text) is None]):
        return []
    examples = ", ".join(repr(text[:30]) for text in texts[:5])
    return [f"{sum(map(counts.__getitem__, texts)):,} rows are unrated: {name} is {examples}"]


def _add_title_key(source: Source, sources: dict[str, list[str]], notes: list[str]) -> None:
    """Key a catalog without ids by title and year, which survive sorting and additions."""
    if not any(map(_ID_LIKE_NAME.search, source.names)):
        sources["movie_id"] = sources["title"] + sources.get("year", [])
        example = "The Godfather (1972)" if "year" in sources else "The Godfather"
        notes.append(f'the file has no ids, so watches must name movies like "{example}"')


def _count_values(source: Source, name: str) -> dict[str, int]:
    """Return the row count of each non-missing value of a column, most frequent first."""
    text_sql = nullify_missing(source.build_text_sql(name))
    query = f"SELECT {text_sql} AS text, count(*) FROM source WHERE text IS NOT NULL GROUP BY 1"
    return dict(source.connection.execute(f"{query} ORDER BY 2 DESC, 1").fetchall())


def _find_column_like(source: Source, alias: str, pattern: str) -> list[str]:
    """Return the column named `alias` in a list if most of its values match `pattern`."""
    for name in find_first_match([alias], source.names):
        text_sql = nullify_missing(source.build_text_sql(name))
        query = f"SELECT avg(regexp_matches({text_sql}, '{pattern}')::INT) > 0.5 FROM source"
        if source.connection.execute(query).fetchall()[0][0]:
            return [name]
    return []
