from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from mlam.data.tokenization import normalize_word, split_story
from mlam.datasets.synthetic import generate_dataset
from mlam.ingestion.reader import read_file
from mlam.settings import load_settings

END = date(2025, 6, 30)


@pytest.fixture(scope="module")
def dataset():
    return generate_dataset(end=END)


@pytest.fixture(scope="module")
def watches(dataset):
    return dataset.watches.to_pandas()


def extract_words(story):
    return {normalize_word(word) for _, words in split_story(story) for word in words}


def test_seed_fixes_dataset_apart_from_date_shift(dataset, watches):
    shift = timedelta(days=2000)
    shifted = generate_dataset(end=END + shift)
    shifted_watches, shifted_movies = shifted.watches.to_pandas(), shifted.movies.to_pandas()
    shifted_watches["watched_at"] -= shift
    shifted_movies["available_from"] -= shift
    assert shifted_watches.equals(watches)
    assert shifted_movies.equals(dataset.movies.to_pandas())
    assert generate_dataset(end=END, seed=1).watches != dataset.watches


def test_sizes_match_parameters_and_some_movies_are_unwatched(dataset, watches):
    assert len(watches) == pytest.approx(60_000, rel=0.01)
    assert not watches.duplicated(["user_id", "movie_id"]).any()
    assert watches.user_id.nunique() == 1500
    assert 570 <= watches.movie_id.nunique() <= 582
    assert len(set(dataset.movies["title"].to_pylist())) == 600
    assert 0.03 < (watches.rating <= 2).mean() < 0.2


def test_watches_follow_launch_and_decay(dataset, watches):
    joined = watches.merge(dataset.movies.to_pandas(), on="movie_id")
    days = (joined.watched_at - pd.to_datetime(joined.available_from, utc=True)).dt.days
    assert days.min() == 0
    assert joined.watched_at.max().date() == END
    assert days.between(0, 29).sum() > 5 * days.between(200, 229).sum()


def test_most_watched_movie_changes_between_months_and_is_usually_a_hit(dataset, watches):
    periods = (watches.watched_at.max() - watches.watched_at).dt.days // 30
    leaders = watches.groupby(periods).movie_id.agg(lambda ids: ids.mode()[0])
    assert leaders.nunique() >= 20
    assert leaders.isin(dataset.hits).mean() > 0.6


def test_series_are_numbered_and_watched_in_order(dataset, watches):
    titles = dataset.movies.to_pandas().set_index("movie_id").title
    times = watches.pivot(index="user_id", columns="movie_id", values="watched_at")
    times = times.reindex(columns=titles.index).astype(watches.watched_at.dtype)
    continuation_shares = []
    for parts in dataset.series:
        assert titles[parts[1]] == f"{titles[parts[0]]} 2"
        for previous, sequel in pairwise(parts):
            assert ((times[previous] < times[sequel]) == times[sequel].notna()).all()
        continuation_shares.append(times[parts[1]].count() / max(times[parts[0]].count(), 1))
    assert len(dataset.series) > 20
    assert np.median(continuation_shares) > 0.6


def test_niches_have_exclusive_words_and_people_and_their_own_audience(dataset, watches):
    movies = dataset.movies.to_pandas().set_index("movie_id")
    words, casts = movies.story.map(extract_words), movies.cast.map(set)
    for niche in dataset.niches:
        for tokens, own_tokens in (words, niche.words), (casts, niche.people):
            matches = tokens.map(set(own_tokens).isdisjoint)
            assert set(movies.index[~matches]) == set(niche.movie_ids)
    niche_indices = {
        movie_id: index
        for index, niche in enumerate(dataset.niches)
        for movie_id in niche.movie_ids
    }
    in_own_niche = [
        niche_indices.get(movie_id) in dataset.user_niches[user_id]
        for user_id, movie_id in zip(watches.user_id, watches.movie_id, strict=True)
    ]
    # Two of 37 niches hold under 3% of the catalogue.
    assert np.mean(in_own_niche) > 0.12


def test_niches_and_vocabulary_grow_with_catalogue(dataset):
    larger = generate_dataset(100, 2400, 1000, end=END)
    assert len(larger.niches) >= 4 * len(dataset.niches)
    assert len({word for niche in larger.niches for word in niche.words}) == 4 * len(larger.niches)
    sizes = [
        len(set().union(*map(extract_words, each.movies["story"].to_pylist())))
        for each in (dataset, larger)
    ]
    assert sizes[1] > 2.5 * sizes[0]


@pytest.mark.parametrize("movie_count", [100, 600])
def test_recent_launches_fill_new_releases(movie_count):
    launch_dates = generate_dataset(50, movie_count, 500, end=END).movies["available_from"]
    assert sum((END - day).days < 30 for day in launch_dates.to_pylist()) >= 20


@pytest.mark.parametrize(("share", "low", "high"), [(0, 0.09, 0.14), (1, 0.5, 0.75)])
def test_content_share_controls_share_of_watches_in_preferred_themes(share, low, high):
    dataset = generate_dataset(watches=20_000, content_share=share)
    in_preferred_theme = [
        not set(dataset.user_themes[row["user_id"]]).isdisjoint(
            dataset.movie_themes[row["movie_id"]]
        )
        for row in dataset.watches.select(["user_id", "movie_id"]).to_pylist()
    ]
    assert low < np.mean(in_preferred_theme) < high


def test_story_words_identify_theme(dataset):
    for movie in dataset.movies.to_pylist():
        words = extract_words(movie["story"])
        theme = max(dataset.theme_words, key=lambda name: len(words & dataset.theme_words[name]))
        assert len(split_story(movie["story"])) in (5, 6)
        assert theme in dataset.movie_themes[movie["movie_id"]]


@pytest.mark.parametrize(("sizes", "rows"), [((1, 1, 1), 1), ((4, 4, 8), 8), ((2, 6, 100), 12)])
def test_tiny_sizes_are_supported(sizes, rows):
    assert generate_dataset(*sizes).watches.num_rows == rows


@pytest.mark.parametrize("kind", ["movies", "watches"])
def test_reader_keeps_tables_unchanged(dataset, tmp_path, kind):
    table = getattr(dataset, kind).slice(0, 500)
    pq.write_table(table, tmp_path / "input.parquet")
    loaded = read_file(kind, tmp_path / "input.parquet", load_settings(tmp_path), tmp_path)
    actual = pq.read_table(loaded.path, columns=table.column_names)
    assert sorted(actual.to_pylist(), key=str) == sorted(table.to_pylist(), key=str)
    assert actual.schema.types == table.schema.types
