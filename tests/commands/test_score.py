"""The nightly job, from tables to tables."""

import datetime as dt
import json
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from deltalake import DeltaTable
from pyspark import TaskContext

from mlam.commands.score import score_users
from mlam.commands.train import train
from mlam.data.catalog import parse_catalog
from mlam.distributed.grouping import build_interactions
from mlam.distributed.scoring import DistributedRanker
from mlam.errors import CheckError, InputError, SettingsError
from mlam.ranking.experiments import assign_arms
from mlam.ranking.nightly import build_scorer
from mlam.ranking.pair_scores import SCORE_PARTS, compute_pair_scores
from mlam.ranking.user_batch import UserBatch
from mlam.storage.inputs import Inputs, get_today
from mlam.storage.registry import load_registered
from mlam.storage.runs import list_runs

KEY = ["shelf", "user_id", "rank"]
USER_COUNT = 400


def get_past_time(days):
    return dt.datetime.now(dt.UTC) - dt.timedelta(days=days)


def read_table(location):
    return DeltaTable(location).to_pyarrow_dataset().to_table().to_pandas()


def read_lists(store, name="recommendations", shelf="for_you", run_date=None):
    rows = read_table(store.table(name).location)
    rows = rows[(rows.shelf == shelf) & (rows.run_date == (run_date or get_today()))]
    return rows.sort_values(KEY, ignore_index=True)


def group_lists(rows):
    return rows.groupby("user_id").movie_id.agg(list).to_dict()


def append_rows(store, **tables):
    for kind, rows in tables.items():
        store.table(kind).append(pa.Table.from_pandas(pd.DataFrame(rows)))


def compute_exact_order(store, user_id):
    """Return every movie id by descending exact score, with no Spark, retrieval or rules."""
    inputs, settings = Inputs(store), store.settings
    catalog = parse_catalog(inputs.movies())
    everyone = build_interactions(inputs.rows("watches"), catalog.ids, settings.watches.min_weight)
    scorer = build_scorer(load_registered(settings).model, catalog, everyone, settings.score)
    user = everyone.take(np.array([everyone.user_ids.index(user_id).as_py()]))
    movie_indices = np.arange(len(catalog), dtype=np.int32)
    user_batch = UserBatch.from_interactions(scorer, user)
    scores = compute_pair_scores(scorer, user_batch, 0 * movie_indices, movie_indices).parts.sum(1)
    order = np.argsort(-scores, kind="stable")
    return catalog.ids.take(order[~np.isin(order, user.movie_indices)]).to_pylist()


@pytest.fixture
def first_lists(demo_home, make_store):
    """Copies the demo home to this test's, and returns today's for_you rows."""
    shutil.copytree(demo_home, make_store().settings.home, dirs_exist_ok=True)
    return read_lists(make_store())


def test_lists_are_full_unseen_and_sum_their_parts(first_lists, store, demo_dataset):
    rows, watches = first_lists, demo_dataset.watches.to_pandas()
    assert rows.groupby("user_id")["rank"].agg(list).tolist() == [list(range(1, 11))] * USER_COUNT
    assert rows.merge(watches, on=["user_id", "movie_id"]).empty
    np.testing.assert_allclose(rows[list(SCORE_PARTS)].sum(axis=1), rows.score, atol=1e-4)
    assert (rows.groupby("user_id").score.diff().dropna() <= 1e-5).all()
    assert rows.arm.isna().all()
    new_releases = read_lists(store, shelf="new_releases")
    assert len(new_releases)
    assert new_releases.merge(watches, on=["user_id", "movie_id"]).empty


def test_rerun_is_independent_of_partitions_retrieval_and_session(
    first_lists, make_store, spark, capsys
):
    store = make_store("score.partitions=3")
    session_settings = {
        "spark.sql.session.timeZone": "America/Los_Angeles",
        "spark.sql.ansi.enabled": "false",
        "spark.sql.execution.arrow.useLargeVarTypes": "true",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "500",
    }
    previous_settings = {key: spark.conf.get(key) for key in session_settings}
    try:
        for key, value in session_settings.items():
            spark.conf.set(key, value)
        score_users(store, exact=True, as_json=True)
    finally:
        for key, value in previous_settings.items():
            spark.conf.set(key, value)
    run, rows = json.loads(capsys.readouterr().out), read_lists(store)
    assert (rows.movie_id == first_lists.movie_id).mean() >= 0.999
    np.testing.assert_allclose(rows.score, first_lists.score, atol=1e-2)
    assert set(rows.run_id) == {run["run_id"]}
    assert (run["status"], run["run_date"]) == ("complete", get_today().isoformat())
    assert (run["users_served"], run["model_version"]) == (USER_COUNT, "1")
    assert run.keys() == list_runs(store)[-1].keys()


def test_new_users_and_movies_are_served_and_deleted_movies_are_not(
    first_lists, store, demo_dataset
):
    movies = demo_dataset.movies.to_pandas().set_index("movie_id")
    watched_id = group_lists(first_lists)["u1"][0]
    deleted_id = first_lists.movie_id.value_counts().drop(watched_id).index[0]
    content = movies.loc[watched_id, ["story", "cast", "genres", "year"]].to_dict()
    new_watches = {"u1": watched_id, "late": watched_id, "only new": "new"}
    append_rows(
        store,
        movies=[{"movie_id": "new", "title": "Twin", "added_at": get_past_time(0), **content}],
        watches=[
            {"user_id": user_id, "movie_id": movie_id, "watched_at": get_past_time(0)}
            for user_id, movie_id in new_watches.items()
        ],
        users={"user_id": [*first_lists.user_id.unique(), "late", "only new", "no watches"]},
    )
    DeltaTable(store.table("movies").location).delete(f"movie_id = '{deleted_id}'")
    run, rows = score_users(store), read_lists(store)
    assert (run["users_requested"], run["users_served"], run["fallback_users"]) == (403, 403, 1)
    assert watched_id not in group_lists(rows)["u1"]
    assert deleted_id not in set(rows.movie_id)
    assert "new" in set(read_lists(store, shelf="new_releases").movie_id)
    sources = rows[rows.user_id == "only new"].because_watched.explode().dropna()
    assert {source["title"] for source in sources} == {"Twin"}


def test_rules_apply_before_the_cut_and_on_every_shelf(first_lists, make_store, demo_dataset):
    store = make_store(
        "score.top_k=3", "score.max_exposure=1", "watches.min_weight=2", "publish.min_share=0"
    )
    best, movie_ids = group_lists(first_lists), demo_dataset.movies["movie_id"].to_pylist()
    withdrawn_id, blocked_ids = best["u2"][0], best["u1"][:2]
    sampled_id = next(movie_id for movie_id in best["u3"] if movie_id != withdrawn_id)
    kids_ids = sorted(set(best["u4"]) - {withdrawn_id})[:2]
    segments = {"u1": "all", "u2": "All ", "u3": "all", "child": "kids", "abroad": "nowhere"}
    append_rows(
        store,
        users={"user_id": list(segments), "segment": list(segments.values())},
        availability=[{"movie_id": movie_id, "segment": "all"} for movie_id in movie_ids]
        + [{"movie_id": movie_id, "segment": "kids"} for movie_id in (*kids_ids, "unknown")],
        blocks={"user_id": "u1", "movie_id": [*blocked_ids, blocked_ids[0], "unknown"]},
        watches={
            "user_id": ["u3", "child", "u3"],
            "movie_id": [sampled_id, sampled_id, "unknown"],
            "watched_at": get_past_time(1),
            "weight": 0.2,
        },
    )
    DeltaTable(store.table("movies").location).update(
        new_values={"withdrawn": True}, predicate=f"movie_id = '{withdrawn_id}'"
    )
    run, lists = score_users(store), group_lists(read_lists(store))
    for user_id in "u1", "u2", "u3":
        excluded_ids = {withdrawn_id, *(blocked_ids if user_id == "u1" else ())}
        expected = [m for m in compute_exact_order(store, user_id) if m not in excluded_ids]
        assert lists[user_id] == expected[:3]
    assert sampled_id in lists["u3"]
    new_releases = group_lists(read_lists(store, shelf="new_releases"))
    assert sorted(lists["child"]) == kids_ids
    assert set(new_releases.get("child", [])) <= set(kids_ids)
    expected_counts = {
        **{"users_requested": 5, "users_served": 4, "users_skipped": 1, "short_lists": 1},
        **{"unmatched_rules": 2, "unmatched_segments": 1, "ignored_watches": 3},
    }
    assert {name: run[name] for name in expected_counts} == expected_counts


def test_backfill_ignores_later_watches_and_counts_future_ones(first_lists, store):
    yesterday = get_today() - dt.timedelta(days=1)
    expected = read_lists(store, run_date=yesterday)
    earlier_future_count = list_runs(store)[0]["future_watches"]
    times = [get_past_time(-400), get_past_time(0)]
    movie_id = group_lists(expected)["u1"][0]
    append_rows(store, watches={"user_id": ["u1", "u2"], "movie_id": movie_id, "watched_at": times})
    run, rows = score_users(store, date=yesterday), read_lists(store, run_date=yesterday)
    pd.testing.assert_frame_equal(
        rows[[*KEY, "movie_id", "score"]], expected[[*KEY, "movie_id", "score"]]
    )
    assert set(rows.run_id) == {run["run_id"]}
    assert run["model_trained_after_date"]
    assert 1 <= run["future_watches"] <= earlier_future_count + 1
    assert set(read_lists(store).run_id) == set(first_lists.run_id)


@pytest.mark.parametrize(("age_days", "message"), [(-2, "future"), (8, "retention_days is 7")])
def test_date_outside_the_retained_range_is_refused(make_store, age_days, message):
    with pytest.raises(SettingsError, match=message):
        score_users(make_store("retention_days=7"), date=get_today() - dt.timedelta(age_days))


def test_restricted_run_writes_its_own_table(first_lists, store, tmp_path):
    users, candidates = tmp_path / "users.csv", tmp_path / "candidates.csv"
    expected = group_lists(first_lists)["u5"][3:6]
    users.write_text("user_id\nu5\nstranger\n")
    candidates.write_text("\n".join(["movie_id", *expected]))
    with pytest.raises(SettingsError, match="--output"):
        score_users(store, users=users)
    score_users(store, users=users, candidates=candidates, output="trial")
    lists = group_lists(read_lists(store, "trial"))
    assert (set(lists), lists["u5"]) == ({"u5", "stranger"}, expected)
    assert set(read_lists(store).run_id) == set(first_lists.run_id)


def test_collapsed_feed_is_refused_and_recorded(first_lists, store):
    version = store.output(None).get_version()
    for predicate, served_count in ("user_id NOT IN ('u1', 'u2')", 2), (None, 0):
        DeltaTable(store.table("watches").location).delete(predicate)
        with pytest.raises(CheckError, match=f"{served_count} users, against {USER_COUNT}"):
            score_users(store)
        assert list_runs(store)[-1]["status"] == "failed"
    assert store.output(None).get_version() == version


@pytest.mark.parametrize("failing_attempts", [1, 2])
def test_batch_failure_is_retried_or_aborts_the_commit(
    first_lists, store, monkeypatch, failing_attempts
):
    """The session allows two attempts. Only tasks of the write fail, after their first rows."""
    rank_users = DistributedRanker.rank_users

    def fail_on_second_shelf(rows):
        is_second_shelf = rows["shelf"][0].as_py() != "for_you"
        if is_second_shelf and TaskContext.get().attemptNumber() < failing_attempts:
            raise CheckError("A batch failed.")
        return rows

    monkeypatch.setattr(
        DistributedRanker,
        "rank_users",
        lambda ranker, schema: rank_users(ranker, schema, format_rows=fail_on_second_shelf),
    )
    if failing_attempts == 1:
        run = score_users(store)
        stored_count = len(store.output(None).read(filters={"run_id": run["run_id"]}))
        assert (run["users_served"], run["rows"]) == (USER_COUNT, stored_count)
    else:
        with pytest.raises(CheckError, match="A batch failed"):
            score_users(store)
        assert set(read_lists(store).run_id) == set(first_lists.run_id)


def test_extra_tables_follow_the_planted_themes(demo_home, demo_dataset):
    similar = read_table(demo_home / "tables" / "similar_movies")
    theme = {movie_id: themes[0] for movie_id, themes in demo_dataset.movie_themes.items()}
    nearest = similar[similar["rank"] == 1]
    assert (similar.movie_id != similar.similar_movie_id).all()
    assert (nearest.movie_id.map(theme) == nearest.similar_movie_id.map(theme)).mean() > 0.7
    audiences = read_table(demo_home / "tables" / "audiences").sort_values(["movie_id", "rank"])
    assert set(audiences.groupby("movie_id")["rank"].agg(tuple)) == {tuple(range(1, 11))}
    assert (audiences.groupby("movie_id").score.diff().dropna() <= 1e-4).all()
    pairs = zip(audiences.movie_id, audiences.user_id, strict=True)
    assert np.mean([theme[movie] in demo_dataset.user_themes[user] for movie, user in pairs]) > 0.5


def test_rerun_with_no_audiences_replaces_the_earlier_rows(first_lists, make_store):
    store = make_store("publish.min_share=0")
    append_rows(store, users={"user_id": ["no watches"]})
    score_users(store, audiences=True)
    assert store.table("audiences").count_rows() == 0


def test_runs_matches_the_output_when_an_extra_table_is_unwritable(first_lists, make_store):
    store = make_store()
    other_store = make_store(f"tables.audiences={store.table('movies').location}")
    with pytest.raises(InputError, match="holds movies"):
        score_users(other_store, audiences=True)
    assert list_runs(store)[-1]["status"] == "failed"
    assert set(read_lists(store).run_id) == set(first_lists.run_id)

    similar = DeltaTable(store.table("similar_movies").location)
    similar.alter.add_constraint({"short": "rank <= 10"})
    with pytest.raises(CheckError):
        score_users(make_store("score.top_k=11"), similar_movies=True)
    run = list_runs(store)[-1]
    assert (run["status"], run["users_served"]) == ("complete", USER_COUNT)
    assert run["message"]
    assert set(read_lists(store).run_id) == {run["run_id"]}


def test_experiment_serves_each_arm_from_pinned_inputs(first_lists, make_store, spark, monkeypatch):
    train(make_store("train.seed=1", "train.promote=false"))
    arms = "{control: {share: 0.7}, test: {share: 0.3, model: 2, top_k: 3}}"
    store = make_store(f"score.experiment={{name: trial, arms: {arms}}}")
    version, parse_movies = store.table("watches").get_version(), Inputs.movies

    def append_then_read(inputs):
        append_rows(store, watches=[{"user_id": "meanwhile", "movie_id": "m1"}])
        return parse_movies(inputs)

    monkeypatch.setattr(Inputs, "movies", append_then_read)
    run, rows = score_users(store), read_lists(store)
    assert json.loads(run["input_versions"])["watches"] == version
    assert (run["users_served"], run["experiment"], run["model_version"]) == (400, "trial", "1")
    assert rows.groupby(["arm", "model_version"])["rank"].max().to_dict() == {
        ("control", "1"): 10,
        ("test", "2"): 3,
    }
    arm_indices = assign_arms(store.settings.score.experiment, pa.array(rows.user_id))
    assert (rows.arm == "test").tolist() == (arm_indices == 1).tolist()
    control = rows[rows.arm == "control"].merge(first_lists, on=KEY)
    assert control.movie_id_x.tolist() == control.movie_id_y.tolist()
    # The expression of docs/experiments.md.
    position = "conv(substr(sha2(concat('trial', ':', user_id), 256), 1, 8), 16, 10) / pow(2, 32)"
    published = store.output(None).frame().where(f"run_id = '{run['run_id']}'")
    assert published.where(f"({position} < 0.7) != (arm = 'control')").isEmpty()


def test_tiny_data_with_awkward_ids(make_store):
    movie_ids = ["0", "-1", "a", "b", "c", "d"]
    seen = {
        "007": movie_ids[:4],
        "7": movie_ids,
        "NA": ["a"],
        "é'": ["0", "b"],
        "9007199254740993": ["d"],
    }
    store = make_store("score.top_k=5", "score.partitions=6")
    append_rows(
        store,
        movies={"movie_id": movie_ids, "title": movie_ids},
        watches=[{"user_id": user, "movie_id": movie} for user in seen for movie in seen[user]],
    )
    with pytest.raises(InputError, match="mlam train"):
        score_users(store)
    assert not store.table("runs").exists()
    train(store)
    run, rows = score_users(store), read_lists(store)
    assert {user_id: set(listed) for user_id, listed in group_lists(rows).items()} == {
        user_id: set(movie_ids) - set(seen[user_id]) for user_id in seen if user_id != "7"
    }
    assert rows[rows.user_id == "007"]["rank"].tolist() == [1, 2]
    assert np.isfinite(rows.score).all()
    assert (run["users_served"], run["users_skipped"], run["short_lists"]) == (4, 1, 2)


def test_two_groups_keep_their_tastes_and_equal_movies_come_in_id_order(make_store):
    random, store = np.random.default_rng(0), make_store("score.top_k=5")
    stories = {
        "s": "海盗寻找宝藏。船长遇到风暴。",
        "w": "Un shérif défend la ville.",
        "x": "A twin.",
    }
    movie_ids = random.permutation([f"{group}{n:02}" for group in stories for n in range(30)])
    append_rows(
        store,
        movies=[
            {"movie_id": m, "title": m, "story": stories[m[0]]}
            | {"available_from": get_today() - dt.timedelta(days=1 if m[0] == "x" else 400)}
            for m in movie_ids.tolist()
        ],
        watches=[
            {"user_id": f"{group}{user}", "movie_id": f"{group}{n:02}"}
            for group in "sw"
            for user in range(20)
            for n in random.choice(30, 10, replace=False)
        ],
    )
    train(store)
    score_users(store)
    rows = read_lists(store)
    assert (rows.user_id.str[0] == rows.movie_id.str[0]).all()
    new_releases = group_lists(read_lists(store, shelf="new_releases"))
    assert set(map(tuple, new_releases.values())) == {("x00", "x01", "x02", "x03", "x04")}
    words = {word["text"] for row in rows[rows.user_id == "s0"].words for word in row}
    assert words
    assert words <= {"海盗", "寻找", "宝藏", "船长", "遇到", "风暴"}


def test_one_huge_history_among_small_ones(first_lists, make_store):
    store, movie_ids = make_store("score.top_k=25"), [f"x{n}" for n in range(50_020)]
    append_rows(
        store,
        movies={"movie_id": movie_ids, "title": movie_ids},
        watches={"user_id": "bot", "movie_id": movie_ids[20:]},
    )
    run, listed_ids = score_users(store), group_lists(read_lists(store))["bot"]
    assert (run["users_served"], len(listed_ids)) == (USER_COUNT + 1, 25)
    listed_ids += group_lists(read_lists(store, shelf="new_releases")).get("bot", [])
    assert not set(listed_ids) & set(movie_ids[20:])
