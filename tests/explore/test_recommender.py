import subprocess
import sys

import pytest

from mlam.data.tokenization import normalize_word
from mlam.errors import InputError, SettingsError
from mlam.ranking.pair_scores import SCORE_PARTS


@pytest.mark.parametrize("shelf", ["for_you", "new_releases"])
@pytest.mark.parametrize("user", ["u1", "u27", "u400"])
def test_recommend_matches_published_rows(recommender, read_published, user, shelf):
    actual = recommender.recommend(user, shelf=shelf)
    expected = read_published("recommendations", user_id=user, shelf=shelf)
    assert len(expected)
    for column in "rank", "movie_id", "title", "reason", "reason_type":
        assert actual[column].tolist() == expected[column].tolist()
    assert actual[list(SCORE_PARTS)].to_numpy() == pytest.approx(
        expected[list(SCORE_PARTS)].to_numpy(), abs=1e-4
    )


def test_similar_and_audience_match_published_rows(recommender, read_published):
    movie_id = read_published("similar_movies").movie_id[0]
    actual, expected = (
        recommender.similar(movie_id),
        read_published("similar_movies", movie_id=movie_id),
    )
    assert list(actual) == ["rank", "movie_id", "title", "similarity"]
    assert actual.movie_id.tolist() == expected.similar_movie_id.tolist()
    movie_id = read_published("audiences").movie_id[0]
    actual, expected = (
        recommender.audience(movie_id),
        read_published("audiences", movie_id=movie_id),
    )
    assert actual.user_id.tolist() == expected.user_id.tolist()
    assert actual.reason.tolist() == expected.reason.tolist()


def test_guest_gets_movies_of_the_typed_titles_theme(recommender, demo_dataset):
    themes, movies = demo_dataset.movie_themes, recommender.movies
    same_theme = movies[[themes[movie_id][0] == themes["m1"][0] for movie_id in movies.movie_id]]
    watched = same_theme.nlargest(3, "watchers")
    rows = recommender.recommend(watched.title.str.upper(), top_k=3)
    assert not set(rows.movie_id) & set(watched.movie_id)
    assert any(themes["m1"][0] in themes[movie_id] for movie_id in rows.movie_id)
    assert {watch["title"] for watch in rows.because_watched.sum()} <= set(watched.title)


def test_guest_without_watches_gets_lines_that_are_not_personal(recommender):
    rows = recommender.recommend([]).merge(recommender.movies, on="movie_id")
    assert rows.reason_type.tolist() == ["popular" if count else "new" for count in rows.watchers]


def test_compare_gives_each_guest_a_column(recommender):
    parts = recommender.compare([["m2"], "u1", ["m3"]], "m1").parts
    assert list(parts) == ["guest 1", "u1", "guest 2"]
    assert parts["guest 2"].tolist() == recommender.explain(["m3"], "m1").parts.tolist()
    assert parts["guest 1"].tolist() != parts["guest 2"].tolist()


def test_explain_covers_the_whole_story_and_agrees_with_its_row(recommender):
    row = recommender.recommend("u1").iloc[2]
    explanation = recommender.explain("u1", row.title)
    movie = recommender.movies.set_index("movie_id").loc[row.movie_id]
    assert (explanation.standing.status, explanation.standing.rank) == ("listed", 3)
    lines = ["".join(span.text for span in line.spans) for line in explanation.content.story]
    assert " ".join(lines) == movie.story
    assert explanation.cast.text.tolist() == movie.cast
    assert explanation.parts.sum() == pytest.approx(row.score, abs=1e-4)
    assert explanation.sentences.attention.sum() == pytest.approx(1, abs=1e-4)
    for name, part in ("sentences", "story"), ("words", "story"), ("cast", "cast"):
        effects = getattr(explanation, name).effect
        assert effects.sum() == pytest.approx(row[f"{part}_score"], abs=1e-3)
    effects = explanation.sentences.set_index("text").effect
    for sentence in row.sentences:
        assert effects[sentence["text"]] == pytest.approx(sentence["effect"], abs=1e-4)


def test_explain_gives_the_listed_reason_and_what_its_watch_shares(recommender):
    movies, rows = recommender.movies.set_index("movie_id"), recommender.recommend("u1")
    assert any(parts["words"] or parts["person"] for parts in rows.reason_parts)
    for row in rows.itertuples():
        explanation, parts = recommender.explain("u1", row.movie_id), row.reason_parts
        assert explanation.reason == row.reason
        links = {link.movie_id: link for link in explanation.shared.itertuples()}
        assert {parts["movie_id"], *explanation.watches.movie_id} - {None} == set(links)
        for movie_id, link in links.items():
            assert link.effect > 0
            assert set(link.genres) == set(movies.genres[movie_id]) & set(
                movies.genres[row.movie_id]
            )
            assert all(word in movies.story[movie_id] for word in link.words)
        if parts["person"]:
            assert parts["person"] in links[parts["movie_id"]].people


def test_relative_parts_subtract_the_mean_candidate(recommender):
    candidates = recommender.recommend("u1", top_k=1000)[["movie_id", *SCORE_PARTS]]
    parts = candidates.set_index("movie_id")
    relative_parts = recommender.explain("u1", parts.index[0]).relative_parts
    assert relative_parts.tolist() == pytest.approx(
        (parts.iloc[0] - parts.mean()).tolist(), abs=1e-4
    )


def test_why_not_gives_the_rank_and_the_largest_deficit(recommender):
    rows = recommender.recommend("u1", top_k=60)
    last, missed = rows.iloc[9], rows.iloc[49]
    status = recommender.why_not("u1", missed.movie_id)
    assert (status.status, status.rank, status.last_ranked_title) == ("outranked", 50, last.title)
    gap = max(last[part] - missed[part] for part in SCORE_PARTS)
    assert status.message.split("(by ")[1].startswith(f"{gap:.2f})")
    assert recommender.why_not("u1", recommender.history("u1").movie_id[0]).status == "seen"


def test_draft_scores_as_an_unwatched_movie_with_the_same_content(recommender):
    available_ids = recommender.recommend([], top_k=1000).movie_id
    movies = recommender.movies
    original = movies[(movies.watchers == 0) & movies.movie_id.isin(available_ids)].iloc[0]
    content = original.story, original.cast, original.genres, int(original.year)
    draft = recommender.draft("Copy", *content)
    # The copy lowers the IDF of its words, so both are scored in the extended catalog.
    expected = draft.recommender.explain("u1", original.movie_id).parts
    assert draft.explain("u1").parts.tolist() == pytest.approx(expected.tolist(), abs=1e-4)
    assert draft.similar().movie_id[0] == original.movie_id
    assert len(recommender.movies) == 200


def test_draft_attracts_users_of_its_theme(recommender, demo_dataset):
    theme = demo_dataset.movie_themes["m1"][0]
    words = demo_dataset.theme_words[theme]
    draft = recommender.draft(story=f"It is about {' and '.join(sorted(words))}.")
    audience = draft.audience(top_k=10)
    assert sum(theme in demo_dataset.user_themes[user] for user in audience.user_id) >= 7
    assert normalize_word(audience.words[0][0]["text"]) in words
    assert sorted(draft.audience(users=["u2", "u1"]).user_id) == ["u1", "u2"]


def test_explain_keeps_text_outside_the_vocabulary(recommender):
    story = "Zzyzx qqq. The vault, the vault![1] 千と千尋。"
    explanation = recommender.draft(story=story, cast="Nobody Known").explain("u1")
    spans = [span for line in explanation.content.story for span in line.spans]
    assert "".join(span.text for span in spans).replace(" ", "") == story.replace(" ", "")
    assert explanation.words.text.tolist().count("vault") == 1
    assert explanation.content.story[0].sentence == ("Zzyzx qqq.", None, 0)
    assert explanation.content.cast == [("Nobody Known", None, 0)]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda r: r.recommend("nobody"), InputError, "There is no user 'nobody'"),
        (lambda r: r.recommend("u1", top_k=0), SettingsError, "top_k must be"),
        (lambda r: r.recommend("u1", shelf="old"), SettingsError, "no shelf 'old'"),
        (lambda r: r.explain("u1", "m0"), InputError, "No movie has the id or title 'm0'"),
        (lambda r: r.compare([], "m1"), InputError, "at least one user"),
        (lambda r: r.draft("Only a title"), InputError, "needs a story"),
        (lambda r: r.draft(story="A vault.", age_rating="R"), InputError, "age_rating must be"),
    ],
)
def test_invalid_arguments_are_named(recommender, call, error, message):
    with pytest.raises(error, match=message):
        call(recommender)


def test_load_imports_no_heavy_library(demo_home):
    code = f"""
import sys, mlam
assert "pandas" not in sys.modules
mlam.load({str(demo_home)!r}).explain("u1", "m1")
print(*sys.modules)
"""
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "pyspark", "mlflow", "sklearn", "duckdb", "jinja2"} & set(modules)
