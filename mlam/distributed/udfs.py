"""What the pandas UDFs compute for one partition of users, from the broadcast rankers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from mlam.data.ids import find_indices
from mlam.data.users import Users
from mlam.errors import CheckError
from mlam.explanation.arrays import build_constant_array
from mlam.explanation.audiences import select_audiences
from mlam.explanation.ranker import ExplainingRanker
from mlam.ranking.experiments import assign_arms
from mlam.ranking.pair_scores import compute_pair_scores
from mlam.ranking.top_k import BATCH_PAIRS
from mlam.ranking.user_batch import UserBatch
from mlam.settings import ExperimentSettings


@dataclass(frozen=True)
class ArmRankers:
    """The broadcast value: one entry per arm of `experiment`, or a single one without it."""

    rankers: list[ExplainingRanker]
    constants: list[dict[str, str]]  # columns for each arm's rows, such as `model_version`
    experiment: ExperimentSettings | None = None

    @property
    def primary_index(self) -> int:
        """The arm with the largest share. It serves the lists that are not a user's."""
        if self.experiment is None:
            return 0
        return int(np.argmax([arm.share for _, arm in sorted(self.experiment.arms.items())]))

    @property
    def primary_ranker(self) -> ExplainingRanker:
        return self.rankers[self.primary_index]

    def split_users(self, users: Users) -> list[Users]:
        if self.experiment is None:
            return [users]
        arm_indices = assign_arms(self.experiment, users.interactions.user_ids)
        return [users.take(np.flatnonzero(arm_indices == i)) for i in range(len(self.rankers))]


@dataclass
class ListCounts:
    """Counts of the lists of some partitions. Merging a retried task's counts changes nothing."""

    partition_counters: dict[int, Counter[str]] = field(default_factory=dict)
    listed_mask: np.ndarray | bool = False  # [movies]: whether any list holds the movie

    def merge(self, other: ListCounts) -> ListCounts:
        self.partition_counters |= other.partition_counters
        self.listed_mask = self.listed_mask | other.listed_mask
        return self

    def sum_counters(self) -> Counter[str]:
        """Return totals named as the columns of `runs`."""
        distinct_movies = Counter(distinct_movies=int(np.sum(self.listed_mask)))
        return sum(self.partition_counters.values(), distinct_movies)


def generate_lists(
    arms: ArmRankers, users: Users, counters: Counter[str], listed_mask: np.ndarray
) -> Iterator[pa.Table]:
    """Yield validated rows of whole lists. Updates `counters` and `listed_mask` ([movies])."""
    counters["users_requested"] += len(users)
    for ranker, constants, arm_users in zip(
        arms.rankers, arms.constants, arms.split_users(users), strict=True
    ):
        for user_batch in ranker.iter_batches(arm_users):
            for rows in ranker.generate_rows(user_batch, counters, listed_mask):
                counters["rows"] += len(rows)
                for name, value in constants.items():
                    rows = rows.append_column(name, build_constant_array(value, len(rows)))
                yield rows
    if counters["users_served"] + counters["users_skipped"] != counters["users_requested"]:
        raise CheckError("Some users were neither served nor skipped. Nothing was published.")


def select_audience_candidates(
    ranker: ExplainingRanker, users: Users, shelf_index: int, movie_mask: np.ndarray, k: int
) -> Iterator[pa.Table]:
    """Yield `movie_id`, `user_id` and `score` for each movie's best `k` users of each batch."""
    shelf = ranker.shelves[shelf_index].restrict_to(movie_mask)
    if not len(shelf.movie_indices):
        return
    for user_batch in ranker.iter_batches(users):
        user_indices, movie_indices, scores = select_audiences(ranker, user_batch, shelf, k)
        movie_ids = ranker.scorer.catalog.ids.take(movie_indices)
        user_ids = user_batch.interactions.user_ids.take(user_indices)
        yield pa.table({"movie_id": movie_ids, "user_id": user_ids, "score": scores})


def explain_pairs(ranker: ExplainingRanker, users: Users, pairs: pa.Table) -> Iterator[pa.Table]:
    """Yield explained rows for `pairs`, which has `user_id`, `movie_id` and `rank`."""
    for user_batch, user_indices, movie_indices, rows in _iter_pair_batches(ranker, users, pairs):
        ranks = rows["rank"].to_numpy()
        yield ranker.explainer.explain_pairs(user_batch, user_indices, movie_indices, ranks)


def score_pairs(ranker: ExplainingRanker, users: Users, pairs: pa.Table) -> Iterator[pa.Table]:
    """Yield `pairs` with a `score` column."""
    for user_batch, user_indices, movie_indices, rows in _iter_pair_batches(ranker, users, pairs):
        parts = compute_pair_scores(ranker.scorer, user_batch, user_indices, movie_indices).parts
        yield rows.append_column("score", pa.array(parts.sum(1)))


def _iter_pair_batches(
    ranker: ExplainingRanker, users: Users, pairs: pa.Table
) -> Iterator[tuple[UserBatch, np.ndarray, np.ndarray, pa.Table]]:
    """Yield a batch, and user indices, movie indices and rows for some of its pairs.

    Every user of `users` is in `pairs`. Pairs with an unknown user or movie are dropped.
    """
    user_indices = find_indices(pairs["user_id"], users.interactions.user_ids)
    movie_indices = find_indices(pairs["movie_id"], ranker.scorer.catalog.ids)
    row_indices = np.flatnonzero((user_indices >= 0) & (movie_indices >= 0))
    row_indices = row_indices[np.argsort(user_indices[row_indices], kind="stable")]
    sorted_users, first_user = user_indices[row_indices], 0
    for user_batch in ranker.iter_batches(users):
        start, end = np.searchsorted(sorted_users, [first_user, first_user + len(user_batch)])
        for offset in range(start, end, BATCH_PAIRS):
            rows = row_indices[offset : min(offset + BATCH_PAIRS, end)]
            yield user_batch, user_indices[rows] - first_user, movie_indices[rows], pairs.take(rows)
        first_user += len(user_batch)
