from collections import Counter

import numpy as np
import pytest

from mlam.data.tokenization import normalize_word
from mlam.evaluation.faithfulness import measure_faithfulness
from mlam.ranking.pair_scores import SCORE_PARTS
from mlam.ranking.user_batch import UserBatch


@pytest.fixture(scope="module")
def rows(trained):
    ranker = trained.ranker
    user_batch = UserBatch.from_interactions(
        ranker.scorer, trained.interactions.take(np.arange(400))
    )
    return ranker.explainer.explain_lists(user_batch, ranker.rank(user_batch)).to_pylist()


def test_removing_a_shown_item_lowers_the_score(trained):
    results = {
        (t.token_type, t.selector): t
        for t in measure_faithfulness(trained.ranker, trained.interactions, 0)
    }
    for token in ("sentence", "cast member", "watch"):
        shown = results[token, "shown"]
        assert shown.row_count > 1000
        assert shown.lowered >= 0.97
        assert shown.of_best >= 0.85 > results[token, "random"].of_best
    assert results["word", "shown"].lowered >= 0.97


def test_attributions_quote_the_movie_and_raise_the_score(trained, rows):
    movies = {movie["movie_id"]: movie for movie in trained.dataset.movies.to_pylist()}
    for row in rows:
        movie = movies[row["movie_id"]]
        assert row["score"] == pytest.approx(sum(row[part] for part in SCORE_PARTS), abs=1e-4)
        assert all(token["text"] in movie["story"] for token in row["sentences"] + row["words"])
        assert all(token["text"] in movie["cast"] for token in row["cast_members"])
        shown = row["sentences"] + row["words"] + row["cast_members"] + row["because_watched"]
        assert all(token["effect"] > 0 for token in shown)


def test_named_watches_are_watched_and_not_disliked(trained, rows):
    watches = trained.dataset.watches.to_pylist()
    liked = {(w["user_id"], w["movie_id"]) for w in watches if (w["rating"] or 5) > 2.5}
    named = {(row["user_id"], w["movie_id"]) for row in rows for w in row["because_watched"]}
    assert len(liked) < 0.97 * len(watches)
    assert len(named) > 1000
    assert named <= liked


def test_reasons_recover_the_planted_tastes(trained, rows):
    dataset, themed, starred = trained.dataset, [], []
    theme_of = {word: theme for theme, words in dataset.theme_words.items() for word in words}
    for row in rows:
        user = row["user_id"]
        if row["words"] and set(dataset.movie_themes[row["movie_id"]]) & set(
            dataset.user_themes[user]
        ):
            themed.append(
                theme_of.get(normalize_word(row["words"][0]["text"])) in dataset.user_themes[user]
            )
        is_star = [member["text"] in dataset.user_cast[user] for member in row["cast_members"]]
        if any(is_star):
            starred.append(is_star[0])
    assert len(themed) > len(rows) / 3
    assert np.mean(themed) > 0.7
    assert len(starred) > 50
    assert np.mean(starred) > 0.8


def test_no_word_is_shown_more_often_than_one_theme_is_listed(trained, rows):
    """A story's subject is in as many rows as its theme, and a generic word would be in more."""
    counts = Counter(normalize_word(word["text"]) for row in rows for word in row["words"])
    themes = Counter(trained.dataset.movie_themes[row["movie_id"]][0] for row in rows)
    assert max(counts.values()) <= max(themes.values())
    subjects = frozenset().union(*trained.dataset.theme_words.values())
    assert all(word in subjects for word, count in counts.items() if count > 0.06 * len(rows))
