import pytest

from mlam.errors import InputError, SettingsError
from mlam.ingestion.columns import match_columns


def test_match_columns_ignores_case_and_punctuation():
    names = ["Show ID", "TITLE", "Star1", "Star2", "Director", "rating", "Overview"]
    assert match_columns("movies", names, {}) == {
        "movie_id": ["Show ID"],
        "title": ["TITLE"],
        "story": ["Overview"],
        "cast": ["Director", "Star1", "Star2"],
    }


def test_mapping_overrides_joins_and_omits_columns():
    mapping = {"story": "Blurb", "cast": ["a", "b"], "genres": []}
    assert match_columns("movies", ["id", "plot", "blurb", "a", "b", "genre"], mapping) == {
        "movie_id": ["id"],
        "story": ["blurb"],
        "cast": ["a", "b"],
    }


@pytest.mark.parametrize(
    ("names", "mapping", "error", "message"),
    [
        (["who", "movie_id"], {}, InputError, "--set columns.watches.user_id=NAME"),
        (["who", "movie_id"], {"user_id": "whom"}, InputError, "names whom.*who, movie_id"),
        (["userId", "User ID", "movie_id"], {}, InputError, "Two columns"),
        (["user_id", "movie_id"], {"when": "x"}, SettingsError, "columns.watches.when"),
    ],
)
def test_match_columns_errors_name_the_column(names, mapping, error, message):
    with pytest.raises(error, match=message):
        match_columns("watches", names, mapping)


@pytest.mark.parametrize("name", ["movie", "parent_asin"])
def test_movies_and_watches_recognize_the_same_id_columns(name):
    assert match_columns("movies", ["title", name], {})["movie_id"] == [name]
    assert match_columns("watches", ["user", name, "last_watch_dt", "event_type"], {}) == {
        "user_id": ["user"],
        "movie_id": [name],
        "watched_at": ["last_watch_dt"],
    }
