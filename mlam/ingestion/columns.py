"""The columns of each input, and the source names that are recognized for them."""

import re
from collections.abc import Iterable, Mapping

from mlam.errors import InputError, SettingsError

type ColumnMapping = Mapping[str, str | list[str]]

_MOVIE = "movie_id item_id show_id film_id content_id video_id title_id"
_EXTERNAL_MOVIE = "tconst imdb_id tmdb_id parent_asin asin"
_MOVIE_REFERENCE = f"{_MOVIE} movie item {_EXTERNAL_MOVIE}"
_USER = "user_id profile_id viewer_id customer_id member_id account_id user uid profile_name"
_SEGMENT = "segment territory region market country"
_FROM = "available_from date_added added_at added_on added"
_WINDOW = {
    "segment": _SEGMENT,
    "available_from": f"{_FROM} start_date valid_from from start",
    "available_until": "available_until available_to end_date valid_until valid_to until end",
}

# Each column's aliases, in order of preference. Case, spaces and punctuation are ignored.
COLUMN_ALIASES = {
    "movies": {
        "movie_id": f"{_MOVIE} id {_EXTERNAL_MOVIE} movie item",
        "title": "title movie_title series_title primary_title film_title name movie_name",
        "story": "story plot overview synopsis description abstract summary plot_summary storyline",
        "cast": "cast actors stars starring cast_members",
        "genres": "genres genre listed_in categories category",
        "year": "year release_year released_year start_year title_year release_date",
        "available_from": _FROM,
        "withdrawn": "withdrawn is_withdrawn",
        "age_rating": "age_rating certificate certification age_certification content_rating "
        "maturity_rating mpaa_rating mpaa rated min_age",
    },
    "watches": {
        "user_id": _USER,
        "movie_id": _MOVIE_REFERENCE,
        "watched_at": "watched_at timestamp viewed_at played_at rated_at event_time datetime "
        "watch_date watched_on date ts time last_watch_dt last_watched_at last_watched start_time",
        "rating": "rating user_rating stars",
        "weight": "weight minutes minutes_watched watch_minutes watched_minutes",
        "event_type": "event_type event_name event interaction_type",
    },
    "users": {
        "user_id": f"{_USER} id",
        "segment": _SEGMENT,
        "age_limit": "age_limit max_age_rating max_age maturity_limit",
    },
    "availability": {"movie_id": _MOVIE_REFERENCE, **_WINDOW},
    "blocks": {"user_id": _USER, "movie_id": _MOVIE_REFERENCE},
    "impressions": {
        "user_id": _USER,
        "movie_id": _MOVIE_REFERENCE,
        "shown_at": "shown_at impression_time timestamp event_time datetime shown_on date ts time",
    },
    "promotions": {"movie_id": _MOVIE_REFERENCE, "reach": "reach share", **_WINDOW},
}
REQUIRED_COLUMNS = ("user_id", "movie_id", "shown_at")
# Rows of these inputs are mostly added and may number billions. The others are updated by key.
EVENT_KINDS = ("watches", "blocks", "impressions")
WINDOW_KINDS = ("availability", "promotions")
_DIRECTOR = re.compile(r"directors?(name)?")
_NUMBERED_CAST = re.compile(r"(star|actor|cast|casttop)\d+(name)?")


def match_columns(kind: str, names: list[str], mapping: ColumnMapping) -> dict[str, list[str]]:
    """Return the source columns, among `names`, of each table column. Ids are required."""
    sources = find_columns(kind, names, mapping)
    require_columns(kind, sources, names)
    sources.pop("event_type", None)  # It selects a file's rows, and no table stores it.
    return sources


def find_columns(kind: str, names: list[str], mapping: ColumnMapping) -> dict[str, list[str]]:
    """As `match_columns`, with no column required. Mapping a column to [] leaves it out."""
    aliases = COLUMN_ALIASES[kind]
    for column in mapping.keys() - aliases.keys():
        raise SettingsError(
            f"Unknown setting columns.{kind}.{column}. The columns are {', '.join(aliases)}."
        )
    sources = {}
    for column, column_aliases in aliases.items():
        if column in mapping:
            mapped_names = list_mapped_names({column: mapping[column]})
            matches = [_resolve_mapped_name(kind, column, name, names) for name in mapped_names]
        else:
            matches = find_first_match(column_aliases.split(), names)
            if column == "cast":
                # The paper's cast includes the director, and some files give each star a column.
                numbered = [
                    name for name in names if _NUMBERED_CAST.fullmatch(normalize_name(name))
                ]
                matches = [*filter(is_director_column, names), *matches, *numbered]
        if matches:
            sources[column] = matches
    return sources


def require_columns(kind: str, sources: Mapping[str, list[str]], names: list[str]) -> None:
    for column in REQUIRED_COLUMNS:
        if column in COLUMN_ALIASES[kind] and column not in sources:
            raise build_missing_column_error(kind, column, names)


def build_missing_column_error(kind: str, column: str, names: list[str]) -> InputError:
    return InputError(
        f"The {kind} have no {column} column, only: {', '.join(names) or 'none'}. "
        f"Name the one to use with --set columns.{kind}.{column}=NAME. "
        "For a file without a header, set ingest.header."
    )


def find_first_match(aliases: Iterable[str], names: list[str]) -> list[str]:
    """Return the one of `names` that matches the earliest of `aliases`, or an empty list."""
    for alias in aliases:
        matches = [name for name in names if name == alias] or [
            name for name in names if normalize_name(name) == normalize_name(alias)
        ]
        if len(matches) > 1:
            raise InputError(f"Two columns are named {alias}: {', '.join(matches)}. Rename one.")
        if matches:
            return matches
    return []


def list_known_names(kind: str, mapping: ColumnMapping) -> set[str]:
    """Return the normalized names that identify a line as the header."""
    aliases = " ".join(COLUMN_ALIASES[kind].values()).split()
    return set(map(normalize_name, aliases + list_mapped_names(mapping)))


def list_mapped_names(mapping: ColumnMapping) -> list[str]:
    lists = ([names] if isinstance(names, str) else names for names in mapping.values())
    return [name for names in lists for name in names]


def is_director_column(name: str) -> bool:
    return bool(_DIRECTOR.fullmatch(normalize_name(name.rpartition(".")[2])))


def normalize_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _resolve_mapped_name(kind: str, column: str, name: str, names: list[str]) -> str:
    if matches := find_first_match([name], names):
        return matches[0]
    raise InputError(
        f"columns.{kind}.{column} names {name}, but the {kind} have only: {', '.join(names)}."
    )
