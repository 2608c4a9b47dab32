import pickle
import re
from collections import Counter
from itertools import groupby, pairwise
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pytest

from mlam.data.catalog import parse_catalog
from mlam.data.interactions import Interactions
from mlam.explanation.explainer import Explainer
from mlam.explanation.quality import PERSONAL_TYPES, measure_reasons
from mlam.ranking.candidates import NEW_RELEASES
from mlam.ranking.nightly import build_scorer
from mlam.ranking.user_batch import UserBatch
from mlam.storage.schemas import load_schema


@pytest.fixture(scope="module")
def user_batch(trained):
    return UserBatch.from_interactions(
        trained.ranker.scorer, trained.interactions.take(np.arange(300))
    )


@pytest.fixture(scope="module")
def lists(trained, user_batch):
    return trained.ranker.rank_with_promotions(user_batch, k=20, candidate_count=60)[0]


@pytest.fixture(scope="module")
def explain(trained, user_batch, lists):
    """Returns the rows of `lists` under some changes to the reason settings."""

    def explain_lists(**changes):
        settings = trained.settings.score.reasons.model_copy(update=changes)
        explainer = Explainer(trained.ranker.scorer, settings)
        return explainer.explain_lists(user_batch, lists).to_pylist()

    return explain_lists


@pytest.fixture(scope="module")
def rows(explain):
    return explain()


def count_max_repeats(rows):
    """Return the most times that one personal line appears in ten consecutive rows of a list."""
    counts = [0]
    for _, group in groupby(rows, itemgetter("user_id")):
        lines = [row["reason_type"] in PERSONAL_TYPES and row["reason"] for row in group]
        for start in range(len(lines)):
            counts += Counter(filter(None, lines[start : start + 10])).values()
    return max(counts)


def test_personal_lines_are_grounded_in_a_liked_watch(trained, rows):
    movies = {movie["movie_id"]: movie for movie in trained.dataset.movies.to_pylist()}
    watches = trained.dataset.watches.to_pylist()
    liked = {(w["user_id"], w["movie_id"]) for w in watches if (w["rating"] or 5) > 2.5}
    personal_rows = [row for row in rows if row["reason_type"] in PERSONAL_TYPES]
    assert len(personal_rows) > 0.7 * len(rows)
    for row in personal_rows:
        parts = row["reason_parts"]
        assert (row["user_id"], parts["movie_id"]) in liked
        assert parts["title"] == movies[parts["movie_id"]]["title"]
        assert re.findall("“(.*?)”", row["reason"]) == (parts["words"] or [])
        assert all(
            parts[key] in row["reason"] for key in ("title", "person", "genre") if parts[key]
        )
        for movie in movies[row["movie_id"]], movies[parts["movie_id"]]:
            assert all(re.search(rf"\b{word}\b", movie["story"]) for word in parts["words"] or [])
            assert parts["person"] in (None, *movie["cast"])
            assert parts["genre"] in (None, *movie["genres"])
    assert sum(row["reason_type"] in ("story", "cast") for row in rows) > len(rows) / 4


def test_series_lines_name_the_planted_series(trained, rows):
    series = trained.dataset.series
    consecutive = {pair for ids in series for pair in pairwise(ids)}
    named = {"next_in_series": set(), "same_series": set()}
    for row in rows:
        parts = row["reason_parts"]
        named.get(parts["template"], set()).add((parts["movie_id"], row["movie_id"]))
    assert len(named["next_in_series"]) >= 3
    assert named["next_in_series"] <= consecutive
    assert all(any(set(pair) <= set(ids) for ids in series) for pair in named["same_series"])


def test_only_trending_movies_are_called_trending(trained, explain):
    scorer, rows = trained.ranker.scorer, explain(disabled=list(PERSONAL_TYPES))
    trending_ids = set(scorer.catalog.ids.filter(scorer.trending_mask).to_pylist())
    assert {row["reason_type"] for row in rows} >= {"trend", "popular"}
    assert all((row["reason_type"] == "trend") == (row["movie_id"] in trending_ids) for row in rows)


def test_lines_are_short_and_not_repeated(rows):
    assert max(len(row["reason"]) for row in rows) <= 80
    assert count_max_repeats(rows) <= 2


def test_limits_hold_for_long_and_identical_templates(explain):
    text = "Da Sie vor einiger Zeit diesen Film angesehen haben, nämlich: {title}"
    templates = dict.fromkeys(["watch", "co_watch", "successor", "genre", "person"], text)
    rows = explain(templates=templates | {"one_word": "{{Thema}}"}, disabled=["two_words"])
    assert max(len(row["reason"]) for row in rows) == 80
    assert any(row["reason"].endswith("…") for row in rows)
    assert any(row["reason"] == "{Thema}" for row in rows)
    assert count_max_repeats(rows) == 2


def test_disabled_types_and_templates_are_never_used(explain, rows):
    assert "genre" in {row["reason_parts"]["template"] for row in explain(disabled=["story"])}
    for row in explain(disabled=["story", "genre", "trend", "popular", "new"]):
        assert row["reason_type"] in ("cast", "audience", "other")


def test_extra_sensitive_terms_leave_words_lines_and_genres(explain, rows):
    def list_shown(rows):
        parts = [row["reason_parts"] for row in rows]
        quoted = [word for each in parts for word in each["words"] or []]
        listed = [word["text"].lower() for row in rows for word in row["words"]]
        return quoted, listed, [each["genre"] for each in parts if each["genre"]]

    terms = [Counter(shown).most_common(1)[0][0] for shown in list_shown(rows)]
    filtered_rows = explain(sensitive_terms=[term.upper() for term in terms])
    assert not set(terms) & {value for shown in list_shown(filtered_rows) for value in shown}


def test_users_without_history_and_promotions_get_their_own_types(trained, lists):
    unknown = np.full(1, np.nan)
    guest = Interactions.from_plays(pa.array(["guest"]), np.array([-1]), unknown, unknown)
    guest_batch = UserBatch.from_interactions(trained.ranker.scorer, guest)
    guest_list, explainer = trained.ranker.rank(guest_batch)[:, :2], trained.ranker.explainer
    for shelf_name, expected in ("for_you", "popular"), (NEW_RELEASES, "new"):
        table = explainer.explain_lists(
            guest_batch, guest_list, shelf_name, promoted_mask=np.array([[False, True]])
        )
        assert table["reason_type"].to_pylist() == [expected, "promoted"]


def test_rows_fit_the_schema_and_do_not_depend_on_the_batch(trained, user_batch, lists, rows):
    explainer = pickle.loads(pickle.dumps(trained.ranker.explainer))
    last_user = UserBatch.from_users(explainer.scorer, user_batch.users.take(np.array([299])))
    table = load_schema("recommendations").conform(explainer.explain_lists(last_user, lists[-1:]))
    assert table["reason_parts"].to_pylist() == [row["reason_parts"] for row in rows[-20:]]
    assert not len(explainer.explain_lists(last_user, np.full((1, 3), -1)))


def test_measure_reasons_detects_ungrounded_and_repeated_lines(trained, user_batch, rows):
    scorer = trained.ranker.scorer
    quality = measure_reasons(scorer, user_batch, pa.Table.from_pylist(rows))
    assert (quality.line_count, quality.grounded_share) == (6000, 1)
    assert quality.repeated_list_share == 0

    row = next(row for row in rows if row["reason_parts"]["person"])
    changes = [{}, {"movie_id": row["movie_id"]}, {"person": "Nobody"}, {"words": ["zzz"]}]
    altered = [row | {"reason_parts": row["reason_parts"] | change} for change in changes]
    quality = measure_reasons(scorer, user_batch, pa.Table.from_pylist(altered))
    assert quality == (4, 1, 0.25, 1, len(row["reason"]), len(row["reason"]), 1)


@pytest.mark.parametrize("columns", [[], ["story"], ["cast"], ["genres"]])
def test_catalogs_without_some_content_get_grounded_lines(trained, user_batch, lists, columns):
    movies = trained.dataset.movies.select(["movie_id", "title", *columns]).sort_by("movie_id")
    catalog = parse_catalog(load_schema("movies").conform(movies))
    scorer = build_scorer(trained.model, catalog, trained.interactions, trained.settings.score)
    user_batch = UserBatch.from_users(scorer, user_batch.users.take(np.arange(30)))
    table = Explainer(scorer, trained.settings.score.reasons).explain_lists(user_batch, lists[:30])
    quality = measure_reasons(scorer, user_batch, table)
    assert quality.personal_share > 0.5
    assert (quality.grounded_share, quality.repeated_list_share) == (1, 0)
    for column, reason_type in ("story", "story"), ("cast", "cast"), ("genres", "tags"):
        assert (reason_type in table["reason_type"].to_pylist()) <= (column in columns)
