import numpy as np
import pyarrow as pa
import pytest

from mlam.data.catalog import parse_catalog
from mlam.explanation.features import MovieFeatures
from mlam.explanation.titles import format_titles, shorten_titles
from mlam.storage.schemas import load_schema


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Matrix, The (1999)", "The Matrix"),
        ("Godfather: Part II, The (1974)", "The Godfather: Part II"),
        ("Boot, Das (Boat, The) (1981)", "Das Boot"),
        ("Seven (a.k.a. Se7en)", "Seven"),
        ("Avventura, L' (1960)", "L'Avventura"),
        ("Birdman or (The Unexpected Virtue of Ignorance)", "Birdman"),
        ("(500) Days of Summer (2009)", "(500) Days of Summer"),
        ("I, Robot", "I, Robot"),
        ("1917", "1917"),
        (" Two\nlines and “quotes” ", 'Two lines and "quotes"'),
        (None, ""),
    ],
)
def test_format_titles(title, expected):
    assert format_titles(pa.array([title], pa.string())).to_pylist() == [expected]


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Alien: Resurrection", "Alien: Resurrection"),
        ("Dr. Strangelove or: How I Learned to Stop Worrying", "Dr. Strangelove"),
        ("Star Wars: Episode V - The Empire Strikes Back", "Star Wars: Episode V"),
        ("The Assassination of Jesse James by a Coward", "The Assassination of Jesse…"),
        ("千" * 50, "千" * 29 + "…"),
    ],
)
def test_shorten_titles(title, expected):
    assert shorten_titles(pa.array([title]), 30).to_pylist() == [expected]


def find_series(*movies):
    """Return the sets of titles that form a series, and each title's previous title."""
    rows = [
        {"movie_id": f"{i:03}", "title": title, "year": year, "cast": cast, "genres": ["Action"]}
        for i, (title, year, *cast) in enumerate(movies)
    ]
    catalog = parse_catalog(pa.Table.from_pylist(rows, load_schema("movies").arrow))
    series_ids, previous_indices = MovieFeatures.from_catalog(catalog).series
    titles = np.array([row["title"] for row in rows])
    groups = [set(titles[series_ids == series_id]) for series_id in np.unique(series_ids)]
    previous = {titles[i]: titles[index] for i, index in enumerate(previous_indices) if index >= 0}
    return [group for group in groups if len(group) > 1], previous


def test_series_are_found_by_number_extension_or_first_word():
    groups, previous = find_series(
        ("Rocky II", 1979),
        ("Rocky", 1976),
        ("Rocky IV", 1985),
        ("Matrix, The", 1999, "Keanu Reeves"),
        ("Matrix Reloaded, The", 2003, "Keanu Reeves"),
        ("The Bourne Identity", 2002, "Matt Damon", "Franka Potente"),
        ("The Bourne Supremacy", 2004, "Matt Damon", "Franka Potente"),
    )
    assert [len(group) for group in groups] == [3, 2, 2]
    assert previous == {
        "Rocky II": "Rocky",
        "Matrix Reloaded, The": "Matrix, The",
        "The Bourne Supremacy": "The Bourne Identity",
    }


def test_remakes_coincidences_and_numbered_catalogs_are_not_series():
    assert find_series(
        ("Hamlet (1948)", 1948, "John Gielgud"),
        ("Hamlet (1996)", 1996, "John Gielgud"),
        ("Apollo 13", 1995),
        ("Manhattan", 1979, "Woody Allen", "Diane Keaton"),
        ("Manhattan Murder Mystery", 1993, "Woody Allen", "Diane Keaton"),
        ("Bride of Dracula", 1960, "Peter Cushing", "Terence Fisher"),
        ("Bride of Frankenstein", 1961, "Peter Cushing", "Terence Fisher"),
        ("Apollo 18", 2011),
        ("Seven", 1995, "Brad Pitt"),
        ("Seven Years in Tibet", 1997, "Brad Pitt"),
        *((f"Movie {number}", 2000 + number, f"Star {number % 4}", "Ann") for number in range(20)),
    ) == ([], {})
