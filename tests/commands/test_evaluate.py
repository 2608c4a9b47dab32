import datetime as dt
import math
import re

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from mlflow import MlflowClient

from mlam.commands.evaluate import evaluate
from mlam.datasets.synthetic import generate_dataset
from mlam.errors import InputError, SettingsError
from mlam.evaluation.published_runs import find_published_runs
from mlam.storage.runs import save_run
from mlam.storage.store import Store

RUN_DATE = dt.date(2025, 3, 1)


def read_results(store):
    rows = store.table("evaluations").read().to_pylist()
    return {(row["split"], row["protocol"], row["method"], row["metric"]): row for row in rows}


def test_report_answers_yes_when_content_drives_preference_and_results_are_stored(
    store, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("mlam.evaluation.folds.NEW_REPETITIONS", 1)
    dataset = generate_dataset(500, 300, 12000, end=RUN_DATE, content_share=1)
    store.table("movies").append(dataset.movies)
    store.table("watches").append(dataset.watches.drop_columns("watched_at"))
    evaluate(store, report=tmp_path / "report.html")
    printed, page = capsys.readouterr(), (tmp_path / "report.html").read_text()
    assert "forward needs watches with times; replay needs" in printed.err
    assert "Does content matter? Yes" in printed.out
    assert re.search(r"who will watch a new movie\?\s+Yes", printed.out)
    assert page.count("<svg") == 9
    assert not re.search(r'(src|href)="[^#]', page)

    rows = read_results(store)
    mlam, ease = (rows["released", "catalogue", name, "ndcg_at_10"] for name in ("mlam", "ease"))
    assert 0.2 < mlam["low"] < mlam["value"] < mlam["high"]
    assert ease["setting"].startswith("shrink=")
    ratio = rows["released", "catalogue", "ease", "mlam_ratio"]["value"]
    assert ratio == pytest.approx(mlam["value"] / ease["value"])
    assert rows["new", "catalogue", "mlam", "new_share"]["value"] == 1
    assert rows["new", "sampled", "mlam", "map_at_5"]["value"] > 0.2
    assert rows["explanations", "sentence", "best", "of_best"]["value"] == 1
    assert rows["reasons", "reasons", "mlam", "grounded_share"]["value"] == 1
    assert rows["released", "catalogue", "item knn", "tail_ndcg_at_10"]["value"] > 0.05
    assert re.search(r"grounded\s+lists with repetition\s+mean length", printed.out)

    client = MlflowClient(f"sqlite:///{store.settings.home / 'mlflow.db'}")
    [run] = client.search_runs([client.get_experiment_by_name("mlam").experiment_id])
    assert run.data.metrics["released/catalogue/mlam/ndcg_at_10"] == mlam["value"]
    assert [file.path for file in client.list_artifacts(run.info.run_id)] == ["report.html"]


def test_invalid_options_and_tiny_data_are_refused(store, fill, tmp_path):
    fill("movies", *((name, name) for name in "abcd"))
    fill("watches", *((user, movie) for user in "uvwx" for movie in "abc"))
    with pytest.raises(SettingsError, match="no split old"):
        evaluate(store, splits=["old"])
    with pytest.raises(InputError, match="Cannot write the report"):
        evaluate(store, report=tmp_path / "missing" / "report.html")
    with pytest.raises(InputError, match="released leaves fewer than 10 test users"):
        evaluate(store)
    with pytest.raises(InputError, match="no published lists"):
        evaluate(store, against="theirs")
    with pytest.raises(InputError, match="no published lists"):
        evaluate(store, published=True)
    assert not store.table("evaluations").exists()


@pytest.fixture
def write_other_table(store, fill, tmp_path):
    """After the run date, users 1 to 3 watch movie 2, which mlam ranked first for each."""
    times = [dt.datetime(2025, 3, day, 12, tzinfo=dt.UTC) for day in (1, 2)]
    fill("movies", *((name, name) for name in "1234"))
    fill("watches", *((user, str(n + 1), times[n]) for user in "123" for n in (0, 1)))
    entries = [("for_you", 1, "2"), ("for_you", 2, "3"), ("new_releases", 1, "4")]
    fill("recommendations", *((RUN_DATE, s, user, r, m) for user in "123" for s, r, m in entries))

    def write(**columns):
        write_deltalake(tmp_path / "theirs", pa.table(columns))
        return str(tmp_path / "theirs")

    return write


def test_against_measures_later_watches_of_users_in_both_tables(store, write_other_table):
    table = write_other_table(
        userId=[1, 1, 1, 2, 2, 3],
        itemId=[2, 99, 3, 3, 4, 2],
        prediction=[0.1, 0.9, 0.5, 0.5, 0.4, 1.0],
        run_date=["2025-03-01"] * 5 + ["2025-02-01"],
    )
    evaluate(store, against=table)
    rows = {key[2:]: (row["value"], row["users"]) for key, row in read_results(store).items()}
    assert rows["mlam", "ndcg_at_10"] == (1, 2)
    assert rows["theirs", "ndcg_at_10"] == pytest.approx((0.25, 2))
    assert rows["theirs", "mlam_lead"] == pytest.approx((0.75, 2))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "needs user_id, movie_id, and rank or score"),
        ({"rank": ["top"]}, "not numbers"),
        ({"rank": [1], "user_id": ["unknown"]}, "same user and movie ids"),
        ({"rank": [1], "run_date": [dt.date(2024, 1, 1)]}, "no lists for a date"),
        ({"rank": [1], "run_date": ["soon"]}, "does not hold dates"),
    ],
)
def test_against_refuses_incomparable_tables(store, write_other_table, columns, message):
    with pytest.raises(InputError, match=message):
        evaluate(
            store, against=write_other_table(**{"user_id": ["1"], "movie_id": ["2"]} | columns)
        )


@pytest.mark.parametrize(
    "recommendations",
    [
        [[{"sku": 3, "rating": 0.9}, {"sku": 2, "rating": 0.1}], [{"sku": 2, "rating": 0.5}], None],
        [["3", "2.0"], [" 2"], []],
    ],
)
def test_against_reads_nested_als_output(store, write_other_table, recommendations):
    table = write_other_table(customer=[1.0, 2.0, 3.0], recommendations=recommendations)
    evaluate(store, against=table)
    row = read_results(store)["published", "catalogue", "theirs", "ndcg_at_10"]
    assert (row["value"], row["users"]) == pytest.approx(((1 / math.log2(3) + 1) / 2, 2))


def test_against_reads_catalog_table_with_timestamps(store, spark, write_other_table):
    spark.sql(
        "CREATE TEMP VIEW als_lists AS SELECT 1 AS userId, timestamp(time) AS created_at, "
        "array(named_struct('movieId', movie, 'rating', float(1))) AS recommendations FROM VALUES "
        "('2025-03-01T23:00:00Z', 2), ('2025-02-28T23:00:00Z', 3) AS rows(time, movie)"
    )
    catalog_store = Store(store.settings.model_copy(update={"tables": {"als": "als_lists"}}))
    evaluate(catalog_store, against="als")
    row = read_results(store)["published", "catalogue", "theirs", "ndcg_at_10"]
    assert (row["value"], row["users"]) == (1, 1)


def test_published_reports_watches_by_arm_and_reason_type(store, fill, capsys):
    def at_noon(day):
        return dt.datetime(2025, 3, day, 12, tzinfo=dt.UTC)

    fill("movies", *((name, name) for name in "1234"))
    # User a rewatches movie 1, which is no activity. User d never returns.
    later_watches = [("a", "1", 2), ("b", "2", 2), ("c", "3", 2), ("b", "4", 3), ("c", "2", 3)]
    earlier_watches = [(user, "1", 1) for user in "abcd"]
    fill("watches", *((u, m, at_noon(day)) for u, m, day in earlier_watches + later_watches))
    rows = [
        {"run_date": dt.date(2025, 3, day), "shelf": "for_you", "user_id": user, "rank": rank}
        | {"movie_id": movie, "reason_type": reason_type}
        | {"arm": "control" if user in "ab" else "test (v2)"}
        for day in (1, 2)
        for user in "abcd"
        for rank, movie, reason_type in [(1, "2", "story"), (2, "3", "cast")]
    ]
    store.table("recommendations").append(pa.Table.from_pylist(rows))
    evaluate(store, published=True)
    values = {key[1:]: (row["value"], row["users"]) for key, row in read_results(store).items()}
    assert values["for_you", "control", "watches_per_list"] == (0.5, 2)
    assert values["for_you", "test (v2)", "watches_per_list"] == (1, 2)
    assert values["for_you", "test (v2)", "control_ratio"] == (2, 2)
    assert values["for_you", "control/trending", "watches_per_list"] == (1, 2)
    assert values["for_you/reasons", "control/story", "watch_rate"] == (0.5, 2)
    assert values["for_you/reasons", "control/cast", "watch_rate"] == (0, 2)
    assert "2025-03-01 to 2025-03-02 (2 runs)" in capsys.readouterr().out


def test_run_is_current_from_its_start_until_next_run(store, fill):
    def at(day, hour=0):
        return dt.datetime(2025, 3, day, hour, tzinfo=dt.UTC)

    # The run of March 2 is a backfill, and that of March 4 read a watch dated after its start.
    runs = [
        (1, at(1, 2), at(1, 1), "old"),
        (2, at(9), at(2, 23), None),
        (3, at(3, 2), at(3, 1), "new"),
        (4, at(4, 2), at(4, 20), "new"),
        (6, at(6, 2), at(5), "newer"),
    ]
    fill("recommendations", *((at(day).date(), "for_you", "u", 1, "m") for day, *_ in runs))
    for day, started_at, newest_watch, experiment in runs:
        row = {"run_id": str(day), "run_date": at(day).date(), "output": "recommendations"}
        times = {"started_at": started_at, "newest_watch": newest_watch}
        save_run(store, row | times | {"status": "complete", "experiment": experiment})
    actual = find_published_runs(store.table("recommendations"), at(5).timestamp())
    expected = {2: (at(3), at(3, 2)), 3: (at(3, 2), at(4, 20)), 4: (at(4, 20), at(6, 2))}
    assert [date.day for date in actual] == list(expected)
    for date, run in actual.items():
        bounds = [time.timestamp() for time in expected[date.day]]
        assert [run.start_time, run.end_time] == pytest.approx(bounds, abs=1, rel=0)
