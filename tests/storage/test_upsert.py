"""What an update changes. The changes are applied in memory, so these tests need no Spark."""

import datetime as dt
import json
import random

import pyarrow as pa
import pytest

from mlam.errors import InputError
from mlam.ingestion.reader import read_file
from mlam.scratch import connect_database
from mlam.settings import load_settings
from mlam.storage.schemas import load_schema
from mlam.storage.upsert import resolve_changes

MARCH, APRIL, MAY, JUNE, JULY = (dt.date(2030, month, 1) for month in range(3, 8))
UK_WINDOW = {"movie_id": "m4", "segment": "UK", "available_from": APRIL, "available_until": MAY}
MOVIE = {
    "movie_id": "m1",
    "title": "Old",
    "story": "A story.",
    "cast": ["Ann", "Bo"],
    "withdrawn": True,
    "age_rating": 12,
}


@pytest.fixture(scope="module")
def apply_update(tmp_path_factory):
    """Returns the rows of a table after an update: CSV text, or a list of JSON objects."""
    directory = tmp_path_factory.mktemp("upsert")
    settings = load_settings(directory)

    def apply_update(kind, stored_rows, update):
        path = directory / ("update.csv" if isinstance(update, str) else "update.json")
        path.write_text(update if isinstance(update, str) else json.dumps(update, default=str))
        schema = load_schema(kind)
        parsed = read_file(kind, path, settings, directory, {"m1", "m2", "m3"})
        stored = pa.Table.from_pylist(stored_rows, schema.arrow)
        with connect_database() as connection:
            resolve_changes(connection, schema, stored, parsed)
            inserted, updated = (
                connection.table(name).to_arrow_table().to_pylist()
                for name in ("inserted", "updated")
            )
        replacements = {tuple(row[f"old_{name}"] for name in schema.key): row for row in updated}
        rows = [
            replacements.get(tuple(row[name] for name in schema.key), row)
            for row in stored.to_pylist()
        ]
        return [
            {name: row[name] for name in schema.columns if row.get(name) is not None}
            for row in rows + inserted
        ]

    return apply_update


@pytest.mark.parametrize(
    ("update", "changes"),
    [
        (
            [
                {"movie_id": "m1", "title": "Fixed"},
                {"movie_id": "m3", "story": "New.", "withdrawn": False},
            ],
            {"title": "Fixed"},
        ),
        ("movie_id,title,story,cast,withdrawn,age_rating\nm1,Fixed,,,,\n", {"title": "Fixed"}),
        ("movie_id,title,withdrawn\nm1 ,,no\n", {"withdrawn": False}),
        ([{"movie_id": "m1", "story": None, "withdrawn": None}], {"story": None}),
        ("movie_id,director\nm1,Cy\n", {"cast": ["Cy", "Ann", "Bo"]}),
        ("movie_id,director,cast\nm1,Cy,Di\n", {"cast": ["Cy", "Di"]}),
        ("movie_id,age_rating\nm1,NR\n", {"age_rating": None}),
    ],
)
def test_movie_update_changes_only_what_it_states(apply_update, update, changes):
    expected = {name: value for name, value in (MOVIE | changes).items() if value is not None}
    assert apply_update("movies", [MOVIE], update)[0] == expected


def test_empty_cells_keep_a_rating_and_an_age_limit(apply_update):
    watch = {"user_id": "u ", "movie_id": "101.0", "rating": 4}
    update = "user_id,movie_id,rating,weight\nu,101,,30\n"
    assert apply_update("watches", [watch], update) == [watch | {"weight": 30}]
    user = {"user_id": "u", "segment": "uk", "age_limit": 7}
    assert apply_update("users", [user], "user_id,segment,age_limit\nu,fr,\n") == [
        user | {"segment": "fr"}
    ]


@pytest.mark.parametrize(
    ("update", "start", "end"),
    [
        (f"movie_id,segment,until\nm4,uk,{JUNE}", APRIL, JUNE),
        (f"movie_id,segment,from,until\nm4,uk ,,{JUNE}", APRIL, JUNE),
        (f"movie_id,until\nm4,{JUNE}", APRIL, JUNE),
        (f"movie_id,from,until\nm4,{APRIL},{JUNE}", APRIL, JUNE),
        (f"movie_id,segment,until\nm4,uk,{MARCH}", APRIL, MARCH),
        (f"movie_id,segment,from\nm4,uk,{MAY}", MAY, MAY),
        (f"movie_id,segment,from,until\nm4,uk,{MAY},{MAY}", MAY, MAY),
        (f"movie_id,segment,from,until\nm4,uk,{APRIL},", APRIL, MAY),
        ("movie_id\nm4", APRIL, MAY),
    ],
)
def test_partial_window_row_updates_the_stored_window(apply_update, update, start, end):
    expected = UK_WINDOW | {"available_from": start, "available_until": end}
    assert apply_update("availability", [UK_WINDOW], update) == [expected]


@pytest.mark.parametrize(("segment", "expected"), [("uk", "uk"), ("fr", "fr"), ("*", None)])
def test_complete_window_row_adds_a_window(apply_update, segment, expected):
    update = f"movie_id,segment,from,until\nm4,{segment},{JUNE},{JULY}"
    stored, added = apply_update("availability", [UK_WINDOW], update)
    assert (stored, added.get("segment"), added["available_from"]) == (UK_WINDOW, expected, JUNE)


@pytest.mark.parametrize(
    ("other_windows", "update", "message"),
    [
        ([], f"movie_id,segment,from\nm4,uk,{JUNE}", "ambiguous"),
        ([], f"movie_id,segment,from,until\nm4,uk,{MAY},{JUNE}", "ambiguous"),
        ([], f"movie_id,segment,until\nm4,,{JUNE}", "no segment"),
        ([], f"movie_id,from,until\nm4,{JUNE},{JULY}", "no segment"),
        ([{"segment": "fr"}], f"movie_id,until\nm4,{JUNE}", "no segment"),
        ([{"segment": None}], f"movie_id,segment,until\nm4,fr,{JUNE}", "both dates"),
        ([{"available_from": JULY}], f"movie_id,segment,until\nm4,uk,{JUNE}", "ambiguous"),
        (
            [],
            f"movie_id,segment,from,until\nm4,uk,{APRIL},{JUNE}\nm4,UK,{APRIL},{JULY}",
            f"'uk', '{APRIL}' .lines 2 and 3",
        ),
    ],
)
def test_ambiguous_window_update_is_refused(apply_update, other_windows, update, message):
    stored = [UK_WINDOW, *(UK_WINDOW | changes for changes in other_windows)]
    with pytest.raises(InputError, match=f"'m4'.*{message}"):
        apply_update("availability", stored, update)


def test_promotion_needs_a_reach_only_when_it_is_new(apply_update):
    promotion = UK_WINDOW | {"reach": 0.5}
    assert apply_update("promotions", [promotion], "movie_id,reach\nm4,25%") == [
        promotion | {"reach": 0.25}
    ]
    with pytest.raises(InputError, match=r"'m5'.*no reach"):
        apply_update("promotions", [promotion], f"movie_id,until\nm5,{JUNE}")


VALUE_CHOICES = {
    "movies": {
        "title": ["A", "B"],
        "story": ["S.", "T."],
        "director": ["Cy", "Ann"],
        "cast": ["Ann|Bo", "Di"],
        "withdrawn": ["yes", "no"],
        "age_rating": ["PG", "NR"],
    },
    "watches": {"watched_at": [MARCH, APRIL], "rating": [1, 2], "weight": [5, 6]},
    "availability": {
        "segment": ["uk", "UK", "fr", "*"],
        "available_from": [MARCH, APRIL, MAY],
        "available_until": [MAY, JUNE, JULY],
    },
}


@pytest.mark.parametrize("kind", VALUE_CHOICES)
def test_applying_an_update_twice_equals_applying_it_once(apply_update, kind):
    rng, choices, rows, change_count = random.Random(0), VALUE_CHOICES[kind], [], 0
    for _ in range(20):
        names = [name for name in choices if rng.random() < 0.7]
        update = [
            {"user_id": "u", "movie_id": movie_id}
            | {name: rng.choice([*choices[name], None]) for name in names}
            for movie_id in rng.sample(["m1", "m2", "m3 "], 2)
        ]
        if rng.random() < 0.5:
            lines = [update[0], *([str(value or "") for value in row.values()] for row in update)]
            update = "\n".join(map(",".join, lines))
        try:
            updated_rows = apply_update(kind, rows, update)
        except InputError:
            assert kind == "availability"
            continue
        assert apply_update(kind, updated_rows, update) == updated_rows
        rows, change_count = updated_rows, change_count + (updated_rows != rows)
    assert change_count >= 5
