import numpy as np
import pytest

from mlam.explanation.similar import rank_similar_movies


@pytest.fixture(scope="module")
def similar_rows(trained):
    scorer = trained.ranker.scorer
    return rank_similar_movies(scorer, np.arange(len(scorer.catalog)), 5).to_pandas()


def test_similar_movies_share_a_theme_and_lead_with_the_series(trained, similar_rows):
    themes = trained.dataset.movie_themes
    pairs = list(zip(similar_rows.movie_id, similar_rows.similar_movie_id, strict=True))
    assert all(movie_id != similar_id for movie_id, similar_id in pairs)
    assert np.mean([bool(set(themes[a]) & set(themes[b])) for a, b in pairs]) > 0.9
    nearest = similar_rows.query("rank == 1").set_index("movie_id").similar_movie_id
    assert np.mean([nearest[ids[0]] in ids for ids in trained.dataset.series]) >= 0.9


def test_one_query_gives_its_rows_of_the_table(trained, similar_rows):
    scorer = trained.ranker.scorer
    actual = rank_similar_movies(scorer, np.arange(len(scorer.catalog)), 5, np.array([7]))
    assert actual["similar_movie_id"].to_pylist() == similar_rows.similar_movie_id[35:40].tolist()


@pytest.mark.parametrize(("movie_indices", "row_count"), [([], 0), ([3], 0), ([3, 8, 9], 6)])
def test_only_the_given_movies_are_listed(trained, movie_indices, row_count):
    scorer, movie_indices = trained.ranker.scorer, np.array(movie_indices, np.int32)
    rows = rank_similar_movies(scorer, movie_indices, 5)
    assert len(rows) == row_count
    assert set(rows["similar_movie_id"]) <= set(scorer.catalog.ids.take(movie_indices))
