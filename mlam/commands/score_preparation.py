"""The steps of `mlam score` between reading the inputs and broadcasting the rankers."""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa

from mlam.data.catalog import parse_catalog
from mlam.data.ids import find_indices
from mlam.distributed.grouping import PROMOTION_SAMPLE_SIZE
from mlam.distributed.partitions import (
    GroupingOptions,
    UserPartitions,
    choose_partition_count,
    partition_users,
)
from mlam.distributed.preparation import RankerBuilder
from mlam.distributed.udfs import ArmRankers
from mlam.errors import InputError
from mlam.progress import print_warning
from mlam.ranking.encoding import add_deleted_movies
from mlam.ranking.experiments import Arm
from mlam.ranking.scorer import Scorer
from mlam.ranking.statistics import StatisticsCollector
from mlam.storage.inputs import Inputs, get_day_end
from mlam.storage.registry import RegisteredModel, load_registered


@dataclass(frozen=True)
class RunContext:
    """The models and the small input tables of one run, on the driver."""

    inputs: Inputs
    run_date: dt.date
    arms: list[Arm]
    arm_versions: list[str]  # each arm's key in `models`
    models: dict[str, RegisteredModel]
    movies: pa.Table
    availability: pa.Table | None
    promotions: pa.Table | None

    @classmethod
    def from_inputs(
        cls, inputs: Inputs, run_date: dt.date, arms: list[Arm], default_version: str | None
    ) -> RunContext:
        names = [arm.model_version or default_version for arm in arms]
        loaded = {name: load_registered(inputs.settings, name) for name in dict.fromkeys(names)}
        models = {registered.version: registered for registered in loaded.values()}
        return cls(
            inputs,
            run_date,
            arms,
            [loaded[name].version for name in names],
            models,
            reduce(add_deleted_movies, (entry.model for entry in models.values()), inputs.movies()),
            inputs.availability(),
            inputs.promotions(),
        )

    @property
    def movie_ids(self) -> pa.Array:
        return self.movies["movie_id"].combine_chunks()

    def encode_and_partition(
        self, user_ids: list[str] | None
    ) -> tuple[dict[str, Scorer], UserPartitions]:
        """Encode the catalog for each model while Spark starts and runs the statistics pass."""
        with ThreadPoolExecutor(1) as executor:
            partitioning = executor.submit(self._partition_users, user_ids)
            try:
                catalog = parse_catalog(self.movies)
                scorers = {
                    version: Scorer.from_model(registered.model, catalog)
                    for version, registered in self.models.items()
                }
            except Exception:
                if not partitioning.exception():
                    partitioning.result().unpersist()
                raise
            return scorers, partitioning.result()

    def build_rankers(
        self,
        scorers: dict[str, Scorer],
        partitions: UserPartitions,
        candidate_mask: np.ndarray | None,
        exact: bool,
    ) -> ArmRankers:
        settings = self.inputs.settings
        builder = RankerBuilder(
            self.movies,
            self.run_date,
            settings.device,
            availability=self.availability,
            promotions=self.promotions,
            promotion_sample=partitions.user_sample,
            candidate_mask=candidate_mask,
            exact=exact,
        )
        statistics = dict(zip(self.models, partitions.summary.statistics, strict=True))
        rankers, constants = [], []
        for arm, version in zip(self.arms, self.arm_versions, strict=True):
            rankers.append(
                builder.build_ranker(scorers[version], statistics[version], arm.settings)
            )
            constants.append({"model_version": version} | ({"arm": arm.name} if arm.name else {}))
        return ArmRankers(rankers, constants, settings.score.experiment)

    def build_candidate_mask(self, candidate_ids: list[str]) -> np.ndarray:
        movie_mask = find_indices(self.movie_ids, candidate_ids) >= 0
        if not movie_mask.any():
            raise InputError("None of the --candidates is in the catalogue.")
        if missing_count := len(set(candidate_ids)) - movie_mask.sum():
            print_warning(f"{missing_count:,} of the --candidates are not in the catalogue.")
        return movie_mask

    def count_unmatched_rules(self) -> int:
        """Return how many rows of availability and promotions name no movie of the catalog."""
        tables = (rows for rows in (self.availability, self.promotions) if rows is not None)
        return sum(int((find_indices(t["movie_id"], self.movie_ids) < 0).sum()) for t in tables)

    def _partition_users(self, user_ids: list[str] | None) -> UserPartitions:
        inputs, settings, movie_ids = self.inputs, self.inputs.settings, self.movie_ids
        watches = inputs.watches(include_future=True)
        optional_frames = {
            "users": inputs.users(),
            "blocks": inputs.blocks(),
            "impressions": inputs.impressions(self.run_date),
        }
        frames = {"watches": watches} | {k: v for k, v in optional_frames.items() if v is not None}
        if user_ids is not None:
            targets = pa.table({"user_id": pa.array(user_ids, pa.string())})
            frames["targets"] = inputs.store.spark.createDataFrame(targets)
        options = GroupingOptions(
            movie_ids,
            [StatisticsCollector.from_model(r.model, movie_ids) for r in self.models.values()],
            settings.watches.min_weight,
            end_time=get_day_end(self.run_date).timestamp(),
            current_time=dt.datetime.now(dt.UTC).timestamp(),
            sample_size=PROMOTION_SAMPLE_SIZE if self.promotions else 0,
        )
        partition_count = settings.score.partitions or choose_partition_count(
            watches, inputs.count_watches()
        )
        return partition_users(frames, options, partition_count)
