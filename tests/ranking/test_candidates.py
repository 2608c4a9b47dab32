import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

from mlam.ranking.candidates import build_candidate_sets
from mlam.storage.schemas import load_schema

RUN_DATE = dt.date(2026, 6, 1)


def subtract_days(days):
    return RUN_DATE - dt.timedelta(days=days)


def get_timestamp(days_ago):
    return dt.datetime.combine(subtract_days(days_ago), dt.time(9), dt.UTC)


def list_candidates(movies, windows=None):
    """Return each shelf's movie ids for the segments kids, uk, an unknown one and none."""
    if windows is not None:
        windows = pa.Table.from_pylist(windows, load_schema("availability").arrow)
    first_watches = [movie.get("first_watch") for movie in movies]
    shelves = build_candidate_sets(
        pa.Table.from_pylist(movies, load_schema("movies").arrow),
        windows,
        np.array([movie.get("watchers", 5) for movie in movies]),
        RUN_DATE,
        30,
        first_watch_times=np.array([time and time.timestamp() for time in first_watches], float),
    )
    segments = pa.array(["kids", " UK", "fr", None])
    return [
        [
            "".join(movies[index]["movie_id"] for index in shelf.movie_indices[mask])
            for mask in shelf.allowed_mask[shelf.get_segment_indices(segments)]
        ]
        for shelf in shelves
    ]


def test_withdrawn_and_unreleased_movies_are_on_no_shelf():
    movies = [
        {"movie_id": "a"},
        {"movie_id": "b", "withdrawn": True, "available_from": RUN_DATE},
        {"movie_id": "c", "available_from": subtract_days(-1)},
        {"movie_id": "d", "available_from": RUN_DATE},
    ]
    assert list_candidates(movies) == [["ad"] * 4, ["d"] * 4]


@pytest.mark.parametrize("bot_count", [0, 1])
def test_new_releases_holds_only_recent_arrivals(bot_count):
    recent, old = get_timestamp(12), get_timestamp(90)
    movies = [
        {"movie_id": "A", "year": 1960, "available_from": subtract_days(29)},
        {"movie_id": "b", "year": 2026, "available_from": subtract_days(30), "watchers": 0},
        {"movie_id": "C", "year": 1960, "added_at": recent, "first_watch": recent},
        {"movie_id": "d", "year": 1960, "added_at": recent, "first_watch": old},
        {"movie_id": "e", "year": 1960, "watchers": 0},
        {"movie_id": "f", "watchers": 0},
        {"movie_id": "G", "year": 2026, "watchers": 0},
        {"movie_id": "H", "year": 2026, "first_watch": recent},
        {"movie_id": "i", "year": 2026, "first_watch": old},
    ]
    for movie in movies * bot_count:
        movie["watchers"] = movie.get("watchers", 5) + 1
        movie.setdefault("first_watch", old if movie["watchers"] == 1 else None)
    assert list_candidates(movies)[1] == ["ACGH"] * 4


def test_unwatched_movies_are_new_in_a_catalog_without_dates_or_years():
    assert list_candidates([{"movie_id": "a"}, {"movie_id": "b", "watchers": 0}])[1][0] == "b"


def test_availability_lists_all_that_a_segment_may_have():
    windows = [
        {"movie_id": "a "},
        {"movie_id": "b", "segment": "Kids", "available_until": RUN_DATE},
        {"movie_id": "c", "segment": "uk ", "available_from": subtract_days(3)},
        {"movie_id": "c", "segment": "kids", "available_until": subtract_days(1)},
        {"movie_id": "d", "available_from": subtract_days(-1)},
        {"movie_id": "e", "segment": "uk", "available_until": subtract_days(4)},
        {"movie_id": "e", "segment": "UK", "available_from": subtract_days(3)},
        {"movie_id": "unknown", "segment": "uk"},
    ]
    movies = [{"movie_id": movie_id} for movie_id in "abcdef"]
    assert list_candidates(movies, windows) == [["ab", "ace", "a", "a"], ["", "c", "", ""]]
    assert list_candidates(movies, []) == [[""] * 4] * 2
