import datetime as dt

import pyarrow as pa

from mlam.distributed.readers import read_users, sample_interactions
from mlam.storage.inputs import Inputs

NOON = dt.datetime(2024, 1, 10, 12, tzinfo=dt.UTC)
MOVIE_IDS = pa.array(["-1", "0", "a"])


def test_read_users_needs_no_spark_for_local_tables(make_store):
    store = make_store()
    store.table("movies").append(pa.table({"movie_id": MOVIE_IDS}))
    times = [NOON, NOON + dt.timedelta(hours=12), None, NOON]
    watches = {"user_id": ["007", "007", "7", "other"], "movie_id": ["a", "0", "0", "a"]}
    store.table("watches").append(pa.table(watches | {"watched_at": times}))
    store.table("blocks").append(pa.table({"user_id": ["7"], "movie_id": ["a"]}))
    store = make_store()
    users = read_users(Inputs(store), MOVIE_IDS, ["7", "007", "nobody"], NOON.date()).users
    assert users.interactions.user_ids.to_pylist() == ["007", "7", "nobody"]
    assert users.interactions.movie_indices.tolist() == [2, 1]
    assert users.blocked.counts.tolist() == [0, 1, 0]
    assert "spark" not in vars(store)


def test_sample_holds_whole_users(store):
    store.table("movies").append(pa.table({"movie_id": MOVIE_IDS}))
    user_ids = [str(index // 3) for index in range(1200)]
    store.table("watches").append(
        pa.table({"user_id": user_ids, "movie_id": MOVIE_IDS.to_pylist() * 400})
    )
    assert len(sample_interactions(Inputs(store), MOVIE_IDS, 1200, 0)) == 400
    sample = sample_interactions(Inputs(store), MOVIE_IDS, 300, 0)
    assert 70 < len(sample) < 130
    assert set(sample.counts) == {3}
