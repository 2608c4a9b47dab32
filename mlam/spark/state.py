"""The data of a fitted model, and the caches that its calls share."""

import datetime as dt
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql.types import IntegralType

from mlam.data.catalog import parse_catalog
from mlam.distributed.partitions import (
    GroupingOptions,
    UserPartitions,
    choose_partition_count,
    partition_users,
)
from mlam.distributed.preparation import RankerBuilder
from mlam.distributed.scoring import DistributedRanker, require_executor_device
from mlam.distributed.udfs import ArmRankers
from mlam.errors import InputError
from mlam.model.parameters import Model
from mlam.ranking.encoding import add_deleted_movies
from mlam.ranking.scorer import Scorer
from mlam.ranking.statistics import StatisticsCollector
from mlam.settings import Settings
from mlam.spark.frames import Watches, list_watched_movies
from mlam.storage.exceptions import translate_exceptions


@dataclass(frozen=True)
class ModelState:
    """Copies of an MLAMModel share one. New data makes a new one, with empty caches."""

    model: Model
    settings: Settings
    movies: pa.Table | None  # None: the catalog is the movies that have been watched
    watches: Watches | None
    reads_saved_files: bool = False  # whether `watches` scans the directory of a saved model
    _rankers: dict[int, DistributedRanker] = field(default_factory=dict, init=False)

    def get_watches(self) -> Watches:
        if self.watches is None:
            raise InputError("A registered model holds no watches. Call setWatches(df) first.")
        return self.watches

    @translate_exceptions()
    def get_ranker(self, k: int | None = None) -> DistributedRanker:
        """Return the ranker for lists of length `k`. With None, any length will do."""
        k = k or next(iter(self._rankers), self.settings.score.top_k)
        if k not in self._rankers:
            scorer, partitions = self._scorer_and_partitions
            today = dt.datetime.now(dt.UTC).date()
            builder = RankerBuilder(self._catalog, today, self.settings.device, shelf_count=1)
            settings = self.settings.score.model_copy(update={"top_k": min(k, len(self._catalog))})
            ranker = builder.build_ranker(scorer, partitions.summary.statistics[0], settings)
            self._rankers[k] = DistributedRanker.from_arms(partitions, ArmRankers([ranker], [{}]))
        return self._rankers[k]

    def unpersist(self) -> None:
        """Free the executors' caches. DataFrames that were returned earlier stay valid."""
        if cached := vars(self).pop("_scorer_and_partitions", None):
            cached[1].unpersist()
        for ranker in self._rankers.values():
            ranker.shared_arms.unpersist()
        self._rankers.clear()

    @cached_property
    def _catalog(self) -> pa.Table:
        watches = self.get_watches()
        if self.movies is None:
            movies = list_watched_movies(watches, list(self.model.movie_ids))
        else:
            movies = add_deleted_movies(self.movies, self.model)
        if isinstance(watches.item_type, IntegralType):
            ids = movies["movie_id"]
            if other_ids := ids.filter(pc.invert(pc.match_substring_regex(ids, r"^-?\d+$"))):
                raise InputError(
                    f"itemCol has type {watches.item_type.simpleString()}, which cannot hold the "
                    f"movie id {other_ids[0].as_py()!r}. Cast it to string."
                )
        return movies

    @cached_property
    def _scorer_and_partitions(self) -> tuple[Scorer, UserPartitions]:
        movies, watches, settings = self._catalog, self.get_watches().frame, self.settings
        if settings.device != "cpu":
            require_executor_device(watches.sparkSession, settings.device)
        movie_ids = movies["movie_id"].combine_chunks()
        collector = StatisticsCollector.from_model(self.model, movie_ids)
        options = GroupingOptions(movie_ids, [collector], settings.watches.min_weight)
        with ThreadPoolExecutor(1) as executor:
            # Spark's jobs stay in the caller's thread, which holds their job group and pool.
            encoding = executor.submit(lambda: Scorer.from_model(self.model, parse_catalog(movies)))
            count = settings.score.partitions or choose_partition_count(
                watches, self.get_watches().movie_ids.count()
            )
            partitions = partition_users({"watches": watches}, options, count)
        if unknown_count := partitions.summary.counters["unknown_watches"]:
            message = f"{unknown_count:,} watches are ignored: their movies are not in `movies`."
            warnings.warn(message, stacklevel=2)
        return encoding.result(), partitions
