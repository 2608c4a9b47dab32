"""Programs written for Spark ALS, with the class swapped."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from deltalake import DeltaTable
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import RankingEvaluator
from pyspark.ml.recommendation import ALS, ALSModel
from pyspark.sql import functions as F

from mlam.errors import InputError, SettingsError
from mlam.settings import load_settings
from mlam.spark import MLAM, MLAMModel
from mlam.spark.frames import convert_watches

ROOT = Path(__file__).parents[2]
COLUMNS = {"userCol": "userId", "itemCol": "movieId", "ratingCol": "rating"}


def select_number(name, data_type):
    return F.regexp_extract(name, r"\d+", 0).cast(data_type)


def collect_lists(lists):
    return {row[0]: [entry[0] for entry in row.recommendations] for row in lists.collect()}


@pytest.fixture(scope="module")
def ratings(spark, demo_dataset):
    return spark.createDataFrame(demo_dataset.watches).select(
        select_number("user_id", "long").alias("userId"),
        select_number("movie_id", "int").alias("movieId"),
        F.lit(4.0).alias("rating"),
        F.col("watched_at").cast("long").alias("timestamp"),
    )


@pytest.fixture(scope="module")
def movies(spark, demo_dataset):
    return spark.createDataFrame(demo_dataset.movies).select(
        select_number("movie_id", "int").alias("movieId"),
        *("title", "cast", F.col("story").alias("overview")),
        F.array_join("genres", "|").alias("genres"),
    )


@pytest.fixture(scope="module")
def split(ratings):
    is_test = F.pmod(F.hash("userId", "movieId"), 5) == 0
    return ratings.where(~is_test), ratings.where(is_test)


@pytest.fixture(scope="module")
def pipeline_model(spark, split):
    """Trained with no movies and no times, and with parameters of the ALS solver."""
    settings = spark.conf.getAll
    estimator = MLAM(rank=8, maxIter=5, regParam=0.01, implicitPrefs=True, **COLUMNS).setSeed(-3)
    fitted = Pipeline(stages=[estimator]).fit(split[0].withColumn("rating", F.rand(0) * 100))
    fitted.stages[0].recommendForAllUsers(10).collect()
    assert spark.conf.getAll == settings
    yield fitted
    fitted.stages[0].unpersist()


@pytest.fixture
def model(pipeline_model):
    return pipeline_model.stages[0].copy()


def test_interface_covers_als():
    for ours, theirs in (MLAM, ALS), (MLAMModel, ALSModel):
        assert {name for name in dir(theirs) if not name.startswith("_")} <= set(dir(ours))
    with pytest.raises(TypeError, match="userColumn"):
        MLAM(userColumn="a")


def test_lists_have_the_shape_of_als_and_beat_popularity(model, split):
    train, test = split
    lists = model.recommendForAllUsers(10)
    assert lists.schema.simpleString().startswith(
        "struct<userId:bigint,recommendations:array<struct<movieId:int,rating:float,reason:string,"
    )
    rows = lists.selectExpr("userId", "inline(recommendations)").toArrow().to_pandas()
    seen = train.toArrow().to_pandas()
    assert rows.groupby("userId").size().to_dict() == dict.fromkeys(seen.userId, 10)
    assert rows.merge(seen, on=["userId", "movieId"]).empty
    assert rows.reason.str.len().min() > 0
    labels = test.groupBy("userId").agg(
        F.collect_set(F.col("movieId").cast("double")).alias("label")
    )
    evaluator = RankingEvaluator(metricName="ndcgAtK", k=10)
    predictions = F.col("recommendations.movieId").cast("array<double>")
    popular = F.lit(seen.movieId.value_counts().index[:10].astype(float).tolist())
    assert evaluator.evaluate(
        lists.withColumn("prediction", predictions).join(labels, "userId")
    ) > evaluator.evaluate(labels.withColumn("prediction", popular))


def test_subset_and_transform_agree_with_the_lists(model, spark):
    users = spark.createDataFrame([(1,), (1,), (2,), (9999,), (None,)], "userId int")
    lists = model.setIncludeAttributions(True).recommendForUserSubset(users, 10)
    all_lists = collect_lists(model.recommendForAllUsers(10))
    assert collect_lists(lists) == {1: all_lists[1], 2: all_lists[2]}
    rows = model.transform(lists.selectExpr("userId", "inline(recommendations)")).collect()
    assert [row.prediction for row in rows] == pytest.approx([row.rating for row in rows], abs=1e-4)
    assert any(row.because_watched for row in rows)


def test_cold_start_strategy(model, spark):
    pairs = [(1, 1.0, "a"), (1, 1.0, "b"), (9999, 1.0, "c"), (1, 9999.0, "d"), (None, 1.0, "e")]
    frame = spark.createDataFrame(pairs, "userId int, movieId double, label string")
    result = model.transform(frame)
    assert result.dtypes == [*frame.dtypes, ("prediction", "float")]
    assert {row.label for row in result.collect() if math.isnan(row.prediction)} == {"c", "d", "e"}
    kept = model.setColdStartStrategy("drop").transform(frame).collect()
    assert sorted(row.label for row in kept) == ["a", "b"]
    with pytest.raises(SettingsError, match="coldStartStrategy is 'skip'"):
        model.setColdStartStrategy("skip").transform(frame)


def test_item_lists_hold_the_best_users_who_have_not_seen_the_movie(model, spark, split):
    lists = model.recommendForItemSubset(spark.createDataFrame([(7,), (9999,)], "movieId int"), 3)
    assert lists.schema.simpleString().startswith(
        "struct<movieId:int,recommendations:array<struct<userId:bigint,rating:float,reason:string,"
    )
    unseen = (
        split[0].groupBy("userId").agg(F.max(F.col("movieId") == 7).alias("seen")).where("!seen")
    )
    scores = model.transform(unseen.withColumn("movieId", F.lit(7))).toArrow().to_pandas()
    assert collect_lists(lists) == {7: scores.nlargest(3, "prediction").userId.tolist()}


def test_factors_have_the_id_types(model):
    assert model.userFactors.dtypes == [("id", "bigint"), ("features", "array<float>")]
    assert model.userFactors.count() == 400
    assert len(model.itemFactors.first().features) == model.rank


def test_saved_pipeline_gives_the_same_lists(pipeline_model, model, tmp_path):
    path = str(tmp_path / "model")
    pipeline_model.save(path)
    loaded = PipelineModel.load(path).stages[0]
    loaded.write().overwrite().save(str(next(Path(path, "stages").iterdir())))
    loaded = PipelineModel.load(path).stages[0]
    assert (loaded.uid, loaded.getImplicitPrefs()) == (model.uid, True)
    expected = collect_lists(model.recommendForAllUsers(10))
    assert collect_lists(loaded.recommendForAllUsers(10)) == expected
    loaded.unpersist()


def test_saved_estimator_keeps_parameters_and_movies(movies, tmp_path):
    MLAM(movies=movies, overrides=["score.diversity=0.3"], **COLUMNS).save(str(tmp_path / "saved"))
    loaded = MLAM.load(str(tmp_path / "saved"))
    assert (loaded.getUserCol(), loaded.getOverrides()) == ("userId", ["score.diversity=0.3"])
    assert loaded._movies.count() == movies.count()
    with pytest.raises(InputError, match=r"not a mlam\.spark\.MLAMModel"):
        MLAMModel.load(str(tmp_path / "saved"))


@pytest.mark.parametrize("value", [1_700_000_000, 1_700_000_000_000, "2023-11-14 22:13:20"])
def test_times_follow_the_rule_of_ingest(spark, value):
    frame = spark.createDataFrame([(1, 2, value)], ["user", "item", "ts"])
    columns = {"userCol": "user", "itemCol": "item", "timestampCol": "ts"}
    watches = convert_watches(frame, columns, False, load_settings("."))
    assert watches.frame.selectExpr("unix_seconds(watched_at)").first()[0] == 1_700_000_000


def test_missing_column_is_named(ratings):
    with pytest.raises(InputError, match=r"timestampCol is 'ts'.*userId, movieId"):
        MLAM(timestampCol="ts", **COLUMNS).fit(ratings)


def test_registered_model_agrees_with_the_nightly_job(spark, demo_home, demo_dataset):
    model = MLAMModel.from_registry(demo_home)
    with pytest.raises(InputError, match="setWatches"):
        model.recommendForAllUsers(10)
    model.setWatches(spark.createDataFrame(demo_dataset.watches))
    table = DeltaTable(demo_home / "tables" / "recommendations").to_pyarrow_dataset()
    rows = table.to_table(["run_date", "shelf", "user_id", "rank", "movie_id", "score"])
    rows = rows.filter(np.array(rows["run_date"]) == np.max(np.array(rows["run_date"])))
    scored = model.transform(spark.createDataFrame(rows)).toArrow().to_pandas()
    np.testing.assert_allclose(scored.prediction, scored.score, atol=1e-4)
    nightly = scored[scored.shelf == "for_you"].sort_values("rank")
    expected = nightly.groupby("user_id").movie_id.agg(list).to_dict()
    assert collect_lists(model.recommendForAllUsers(10)) == expected
    model.unpersist()


def test_documented_example_runs_and_takes_newer_data(spark, ratings, movies, capsys):
    examples = {
        next((b for b in re.findall(r"```python\n(.*?)```", text, re.S) if "mlam.spark" in b), None)
        for text in map(Path.read_text, (ROOT / "docs" / "from-als.md", ROOT / "README.md"))
    }
    for example in examples - {None}:
        assert len(example.splitlines()) < 10
        variables = {"spark": spark, "ratings": ratings, "movies": movies}
        exec(example, variables)
        assert "reason" in capsys.readouterr().out
    model = variables["model"]
    newcomer = ratings.where("userId = 1").withColumn("userId", F.lit(2**40))
    launch = movies.limit(1).withColumn("movieId", F.lit(5000))
    model.setWatches(newcomer).setMovies(movies.where("movieId % 2 = 0").union(launch))
    seen_ids = {row.movieId for row in newcomer.collect()}
    expected_ids = {row.movieId for row in movies.where("movieId % 2 = 0").collect()} - seen_ids
    lists = collect_lists(model.recommendForAllUsers(5000))
    assert {user_id: set(ids) for user_id, ids in lists.items()} == {2**40: expected_ids | {5000}}
    model.unpersist()
