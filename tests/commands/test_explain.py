import datetime as dt
import html
import shutil

import pyarrow as pa
import pytest

import mlam
from mlam.commands.explain import explain_users
from mlam.commands.score import score_users
from mlam.errors import InputError
from mlam.ranking.nightly import export_activity
from mlam.settings import load_settings
from mlam.storage.registry import load_snapshot
from mlam.storage.store import Store


@pytest.fixture(autouse=True)
def home(demo_home, tmp_path):
    """A copy of the demo home, at the path of the `store` fixture."""
    return shutil.copytree(demo_home, tmp_path / "home")


def read_list(store, user_id, date=None):
    table = store.table("recommendations")
    date = date or table.list_run_dates()[-1]
    rows = table.read(filters={"run_date": date, "shelf": "for_you", "user_id": user_id})
    return rows.sort_by("rank").to_pandas()


def append_rows(store, name, *rows):
    table = store.table(name)
    table.append(pa.Table.from_pylist(list(rows), table.schema.arrow))


def update_movies(store, changes_by_id):
    table = store.table("movies")
    movies = [row | changes_by_id.get(row["movie_id"], {}) for row in table.read().to_pylist()]
    shutil.rmtree(table.location)
    append_rows(store, "movies", *movies)
    return [movie["movie_id"] for movie in movies]


def test_explain_prints_the_published_list_with_reasons(store, tmp_path, capsys):
    explain_users(store, users=["u1"], html=tmp_path / "why.html")
    lines, page = capsys.readouterr().out.splitlines(), (tmp_path / "why.html").read_text("utf-8")
    for row in read_list(store, "u1").itertuples():
        prefix = f"{row.rank} "
        assert any(x.startswith(prefix) and row.title in x and row.reason in x for x in lines)
        assert f"<b>{row.title}</b>" in html.unescape(page)


def test_explain_prints_two_users_side_by_side(store, capsys):
    first = read_list(store, "u1").iloc[0]
    explain_users(store, users=["u1", "u2"], movie=first.movie_id)
    output = capsys.readouterr().out
    assert output.startswith(first.title)
    assert any(f"u1: score {first.score:.2f}" in x and "User u2" in x for x in output.splitlines())
    assert "Number 1 in For you." in output


def test_explain_names_an_unknown_user_and_an_unwritable_page(store, tmp_path):
    with pytest.raises(InputError, match="There is no user 'u0'"):
        explain_users(store, users=["u1", "u0"])
    with pytest.raises(InputError, match=r"Cannot write .*No such file"):
        explain_users(store, users=["u1"], html=tmp_path / "missing" / "why.html")


def test_why_not_names_the_rule_that_excludes_a_movie(store, home):
    blocked, withdrawn, unreleased, foreign, *remaining = read_list(store, "u1").movie_id
    run_date = store.table("recommendations").list_run_dates()[-1]
    release_date = run_date + dt.timedelta(days=9)
    movie_ids = update_movies(
        store, {withdrawn: {"withdrawn": True}, unreleased: {"available_from": release_date}}
    )
    segments = {"u1": "uk", "u2": "fr", "newcomer": "fr"}
    append_rows(store, "users", *({"user_id": u, "segment": s} for u, s in segments.items()))
    append_rows(store, "blocks", {"user_id": "u1", "movie_id": blocked})
    windows = ({"movie_id": m, "segment": "fr" if m == foreign else None} for m in movie_ids)
    append_rows(store, "availability", *windows)

    recommender = mlam.load(home)
    assert recommender.recommend("u1").movie_id[:6].tolist() == remaining
    assert [
        recommender.why_not("u1", m)[:2] for m in (blocked, withdrawn, unreleased, foreign)
    ] == [
        ("blocked", "It is blocked for them."),
        ("withdrawn", "It has been withdrawn from the catalogue."),
        ("unavailable", f"It is not available until {release_date}."),
        ("unavailable", f"It is not available in the segment uk on {run_date}."),
    ]
    assert set(recommender.recommend("newcomer").reason_type) - {"new"} == {"popular"}
    assert set(recommender.draft(story="A vault.").audience().user_id) == {"u1", "u2"}


def test_age_limits_impressions_and_promotions_bind_as_in_a_run(store, home):
    before = mlam.load(home)
    adult, unrated, ignored, *others = before.recommend("u1", top_k=60).movie_id
    promoted, user_ids = others[-1], [f"u{number}" for number in range(1, 41)]
    ratings = dict.fromkeys([ignored, *others], 6) | {adult: 18, unrated: None}
    update_movies(store, {movie_id: {"age_rating": age} for movie_id, age in ratings.items()})
    append_rows(
        store, "users", *({"user_id": u, "age_limit": 12 if u == "u1" else None} for u in user_ids)
    )
    append_rows(
        store, "promotions", {"movie_id": promoted, "reach": 1.0}, {"movie_id": adult, "reach": 0.5}
    )
    day_start = dt.datetime.combine(before.context.date, dt.time(), dt.UTC)
    impressions = (
        {"user_id": "u1", "movie_id": ignored, "shown_at": day_start - dt.timedelta(days=days)}
        for days in range(14)
    )
    append_rows(store, "impressions", *impressions)
    overrides = ["score.impressions.discount=20", "publish.min_share=0"]
    score_users(Store(load_settings(home, None, overrides)), date=before.context.date)

    recommender = mlam.load(home, overrides=overrides)
    published = store.table("recommendations").read(filters={"run_date": before.context.date})
    published = published.to_pandas().query("shelf == 'for_you'").sort_values("rank")
    for user_id in user_ids:
        actual, expected = recommender.recommend(user_id), published[published.user_id == user_id]
        assert actual.movie_id.tolist() == expected.movie_id.tolist()
        assert actual.reason.tolist() == expected.reason.tolist()
    assert recommender.explain("u1", promoted).reason == "Featured"
    assert [recommender.why_not("u1", movie_id)[:2] for movie_id in (adult, unrated)] == [
        ("age_restricted", "It is rated 18, and their age limit is 12."),
        ("age_restricted", "It has no age rating, and their age limit is 12."),
    ]
    assert "Impressions without a watch lowered" in recommender.why_not("u1", ignored).message
    assert "gave way to a promotion" in recommender.why_not("u1", others[9]).message
    assert recommender.audience(adult, users=["u1"]).empty
    for age_rating, expected in (None, []), (12, ["u1"]):
        draft = recommender.draft(story="A vault.", age_rating=age_rating)
        assert draft.audience(users=["u1"]).user_id.tolist() == expected


def test_load_without_stored_trends_counts_them_as_the_run_did(store, home):
    date = store.table("recommendations").list_run_dates()[0]
    shutil.rmtree(store.table("trends").location)
    actual, expected = mlam.load(home, date=date).recommend("u1"), read_list(store, "u1", date)
    assert actual.movie_id.tolist() == expected.movie_id.tolist()
    assert actual.score.tolist() == pytest.approx(expected.score.tolist(), abs=1e-5)


def test_load_with_too_many_watches_uses_the_trend_stored_with_the_model(store, home, monkeypatch):
    shutil.rmtree(store.table("trends").location)
    monkeypatch.setattr("mlam.explore.user_reader.MAX_LOADED_WATCHES", 100)
    recommender = mlam.load(home)
    activity = export_activity(recommender.context.scorer)
    assert activity["watchers"] == load_snapshot(store.settings, "1")["watchers"]
    assert recommender.recommend("u1").movie_id.tolist() == read_list(store, "u1").movie_id.tolist()
    with pytest.raises(InputError, match="mlam score --audiences"):
        recommender.audience("m1")
