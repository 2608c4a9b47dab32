import json
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mlam.data.catalog import parse_catalog
from mlam.data.interactions import Interactions
from mlam.errors import InputError
from mlam.model.serialization import load_model, save_model
from mlam.ranking.candidates import Shelf
from mlam.ranking.scorer import Scorer
from mlam.ranking.top_k import rank_top_k
from mlam.ranking.user_batch import UserBatch


def test_model_round_trips_without_pickle(trained, tmp_path):
    save_model(trained.model, tmp_path)
    loaded = load_model(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.json", "weights.safetensors"]
    assert (loaded.hyperparameters, loaded.vocabulary) == (
        trained.model.hyperparameters,
        trained.model.vocabulary,
    )
    assert loaded.movie_ids == trained.model.movie_ids
    np.testing.assert_equal(loaded.list_arrays(), trained.model.list_arrays())


def test_damaged_newer_and_non_finite_models_are_refused(trained, tmp_path):
    with pytest.raises(InputError, match="mean_user_embedding holds NaN"):
        replace(trained.model, mean_user_embedding=trained.model.mean_user_embedding * np.nan)
    with pytest.raises(InputError, match="missing or damaged"):
        load_model(tmp_path)
    save_model(trained.model, tmp_path)
    description = tmp_path / "model.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"format": 3}))
    with pytest.raises(InputError, match="later release"):
        load_model(tmp_path)


def test_format_1_model_keeps_its_attraction_lists(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "storage/fixtures/home-0.1.tar.xz") as archive:
        archive.extractall(tmp_path)
    directory = min(tmp_path.rglob("model.json")).parent
    catalog = parse_catalog(pq.read_table(directory / "movies.parquet"))
    scorer = replace(Scorer.from_model(load_model(directory), catalog), attraction_only=True)
    plays = np.arange(24)
    interactions = Interactions.from_plays(
        pa.array((plays // 6).astype(str)),
        plays * 7 % len(catalog),
        1e9 + plays * 1e5,
        plays % 5 + 1.0,
    )
    user_batch, shelf = (
        UserBatch.from_interactions(scorer, interactions),
        Shelf.from_indices(np.arange(len(catalog))),
    )
    # As release 0.1 ranks them.
    assert rank_top_k(scorer, user_batch, shelf, 6, len(catalog)).tolist() == [
        [8, 2, 27, 18, 23, 3],
        [8, 7, 11, 5, 9, 2],
        [17, 9, 14, 2, 11, 7],
        [8, 9, 5, 23, 10, 7],
    ]
