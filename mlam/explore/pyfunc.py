"""The registered model behind `mlflow.pyfunc`: watches in, explained rows out, with no tables.

Registered models store this module's path, so it must not move.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mlam.data.catalog import parse_catalog
from mlam.data.ids import normalize_ids
from mlam.data.users import Users
from mlam.distributed.grouping import build_interactions
from mlam.errors import InputError
from mlam.explore.context import ServingContext, convert_to_frame
from mlam.ingestion.timestamps import parse_timestamps
from mlam.model.serialization import load_model
from mlam.ranking.scorer import Scorer
from mlam.settings import load_settings
from mlam.storage.inputs import get_today
from mlam.storage.model_package import MOVIES_FILE

_BATCH_USER_COUNT = 2000


@dataclass(frozen=True)
class Predictor:
    context: ServingContext

    def predict(self, watches: pd.DataFrame) -> pd.DataFrame:
        """Return each user's `for_you` rows.

        Args:
            watches: `user_id` and `movie_id`, and optionally `watched_at`, `rating` and `top_k`,
                whose largest value is the length of every list.
        """
        watches, context = pd.DataFrame(watches), self.context
        if missing := {"user_id", "movie_id"} - set(watches):
            raise InputError(f"The watches have no {' or '.join(sorted(missing))} column.")
        if watches.empty or watches["user_id"].isna().any():
            raise InputError("There must be at least one watch, and each needs a user_id.")
        optional = watches.reindex(columns=["watched_at", "rating", "top_k"])
        top_ks = _parse_numbers(optional["top_k"]).dropna()
        rows = pa.table(
            {
                "user_id": normalize_ids(_convert_to_strings(watches["user_id"])),
                "movie_id": normalize_ids(_convert_to_strings(watches["movie_id"])),
                "watched_at": _parse_times(optional["watched_at"]),
                "rating": _parse_numbers(optional["rating"]).to_numpy(),
            }
        )
        # The catalog of a format 1 model holds ids as they were ingested.
        movie_ids = normalize_ids(context.scorer.catalog.ids)
        users = Users.from_interactions(build_interactions(rows, movie_ids))
        top_k, user_indices = int(top_ks.max()) if len(top_ks) else None, np.arange(len(users))
        tables = (
            context.build_rows(context.ranker.build_batch(users.take(indices)), top_k=top_k)
            for indices in np.split(
                user_indices, user_indices[_BATCH_USER_COUNT::_BATCH_USER_COUNT]
            )
        )
        return convert_to_frame(pa.concat_tables(tables))


def _load_pyfunc(data_path: str) -> Predictor:
    """MLflow's entry point. The movies file holds the catalog and its exported activity."""
    directory = Path(data_path)
    movies = pq.read_table(directory / MOVIES_FILE)
    scorer = Scorer.from_model(load_model(directory), parse_catalog(movies))
    context = ServingContext(scorer, movies, get_today(), load_settings(directory).score)
    return Predictor(context.with_activity(movies))


def _convert_to_strings(column: pd.Series) -> pa.Array:
    # A numeric column with a missing value is floating point, which would print as 1e+16.
    return pa.array(
        column.convert_dtypes().astype("string").tolist(), pa.string(), from_pandas=True
    )


def _parse_times(column: pd.Series) -> pa.ChunkedArray:
    is_typed = pd.api.types.is_datetime64_any_dtype(column)
    values = pa.array(column) if is_typed else _convert_to_strings(column)
    return parse_timestamps(values, name="watched_at")


def _parse_numbers(column: pd.Series) -> pd.Series:
    try:
        return column.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The column {column.name} cannot be read as numbers: {error}") from None
