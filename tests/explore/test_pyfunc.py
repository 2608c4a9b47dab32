import mlflow
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException

from mlam.errors import InputError


@pytest.fixture(scope="module")
def model(demo_home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{demo_home}/mlflow.db")
        return mlflow.pyfunc.load_model("models:/mlam@champion")


def test_predict_matches_published_rows(model, demo_home, demo_dataset, read_published):
    rows = model.predict(demo_dataset.watches.to_pandas().query("user_id in ['u1', 'u2']"))
    for user in "u1", "u2":
        expected = read_published("recommendations", user_id=user, shelf="for_you")
        actual = rows[rows.user_id == user]
        assert actual.movie_id.tolist() == expected.movie_id.tolist()
        assert actual.reason.tolist() == expected.reason.tolist()
    assert not list(demo_home.glob("artifacts/**/*.pkl"))


def test_predict_accepts_top_k_numeric_ids_and_unknown_movies(model):
    watches = {"user_id": [7.0, 8.0], "movie_id": ["m1 ", "?"], "watched_at": ["2020-01-02", None]}
    rows = model.predict(pd.DataFrame(watches | {"top_k": 2}))
    assert rows.user_id.tolist() == ["7", "7", "8", "8"]
    assert rows.because_watched.map(bool).groupby(rows.user_id).any().tolist() == [True, False]
    assert set(rows.reason_type[2:]) <= {"popular", "new"}


def test_predict_reads_every_form_of_a_time_alike(model):
    def predict_scores(times):
        watches = pd.DataFrame({"user_id": "a", "movie_id": ["m1", "m2"], "watched_at": times})
        return model.predict(watches).score.tolist()

    texts = ["2024-03-25T12:00:00Z", "2024-01-01T00:00:00Z"]
    expected = predict_scores(pd.to_datetime(texts))
    for times in texts, [1711368000.0, 1704067200.0], [20240325120000, 20240101000000]:
        assert predict_scores(times) == expected
    assert predict_scores(texts[::-1]) != expected


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"user_id": ["a"]}, "movie_id"),
        ({"user_id": [None], "movie_id": ["m1"]}, "user_id"),
        ({"user_id": ["a"], "movie_id": ["m1"], "watched_at": ["soon"]}, "watched_at"),
        ({"user_id": ["a"], "movie_id": ["m1"], "rating": ["good"]}, "rating"),
    ],
)
def test_predict_names_an_invalid_column(model, columns, message):
    with pytest.raises((InputError, MlflowException), match=message):
        model.predict(pd.DataFrame(columns))
