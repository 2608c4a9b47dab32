import pyarrow as pa
import pytest

from mlam.errors import InputError
from mlam.explore.title_index import TitleIndex

MOVIES = {
    "1": ("Matrix, The (1999)", 1999),
    "2": ("Hamlet (1948)", None),
    "3": ("Hamlet", 1996),
    "4": ("Seven (Se7en) (1995)", 1995),
    "5": ("Amélie", 2001),
    "6": ("300", 2006),
    "7": ("Blade Runner 2049", 2017),
    "8": ("Blade Runner", 1982),
    "9": ("千と千尋の神隠し", 2001),
    "300": ("Fast & Furious", 2009),
}


@pytest.fixture
def title_index():
    names, years = zip(*MOVIES.values(), strict=True)
    return TitleIndex(pa.table({"movie_id": list(MOVIES), "title": names, "year": years}))


@pytest.mark.parametrize(
    ("typed", "movie_id"),
    [
        ("the matrix", "1"),
        ("MATRIX", "1"),
        ("Matrix, The", "1"),
        ("The Matrix (1999)", "1"),
        ("hamlet 1948", "2"),
        ("Hamlet (1996)", "3"),
        ("se7en", "4"),
        ("Seven", "4"),
        ("amelie", "5"),
        ("300", "6"),
        (300, "300"),
        ("blade runner 2049", "7"),
        ("blade runner", "8"),
        ("千と千尋の神隠し", "9"),
        ("fast and furious", "300"),
    ],
)
def test_find_by_title_accepts_typed_variants(title_index, typed, movie_id):
    assert title_index.ids[title_index.find_by_title(typed)] == movie_id


def test_find_by_id_prefers_the_id_to_a_title(title_index):
    assert title_index.ids[title_index.find_by_id("300")] == "300"


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (
            "the hamlet",
            r"2 movies are called .*'Hamlet \(1948\)' \(id '2'\) or 'Hamlet' \(id '3'\)",
        ),
        ("matirx", r"Did you mean 'Matrix, The \(1999\)'"),
        ("The Matrix (2003)", r"Did you mean 'Matrix, The \(1999\)'"),
        ("blade", "Did you mean 'Blade Runner' .* or 'Blade Runner 2049'"),
        ("", r"No movie has the id or title ''\.$"),
    ],
)
def test_missing_or_ambiguous_title_lists_suggestions(title_index, typed, message):
    with pytest.raises(InputError, match=message):
        title_index.find_by_title(typed)
