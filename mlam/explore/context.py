"""A model, a catalog and the rules of one run date, in memory to serve a few users at a time."""

import datetime as dt
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from mlam.data.catalog import parse_catalog
from mlam.data.users import Users
from mlam.errors import SettingsError
from mlam.explanation.ranker import ExplainingRanker
from mlam.explore.title_index import TitleIndex
from mlam.ranking.candidates import FOR_YOU, Shelf, build_candidate_sets
from mlam.ranking.filters import build_candidate_filter
from mlam.ranking.nightly import export_activity, restore_activity
from mlam.ranking.scorer import Scorer
from mlam.ranking.top_k import get_pool_size
from mlam.ranking.user_batch import UserBatch
from mlam.settings import ScoreSettings

# For a few users, retrieving many candidates costs less than calibrating their count.
MIN_CANDIDATE_COUNT = 128


@dataclass(frozen=True)
class ServingContext:
    scorer: Scorer
    movies: pa.Table  # in the order of `scorer.catalog`
    date: dt.date
    settings: ScoreSettings
    availability: pa.Table | None = None
    promotions: pa.Table | None = None
    promotion_sample: Users | None = None
    candidate_count: int = MIN_CANDIDATE_COUNT

    def with_activity(self, activity: pa.Table) -> Self:
        """Apply a table that `export_activity` wrote. A movie that it lacks is unwatched."""
        return replace(self, scorer=restore_activity(self.scorer, activity, self.settings))

    def with_movie(self, movie: dict[str, Any]) -> Self:
        """Append `movie` to the catalog, open to every segment."""
        movies = pa.concat_tables([self.movies, pa.Table.from_pylist([movie], self.movies.schema)])
        availability = self.availability
        if availability is not None:
            window = pa.Table.from_pylist([{"movie_id": movie["movie_id"]}], availability.schema)
            availability = pa.concat_tables([availability, window])
        scorer = Scorer.from_model(self.scorer.model, parse_catalog(movies))
        extended = replace(self, scorer=scorer, movies=movies, availability=availability)
        return extended.with_activity(export_activity(self.scorer))

    @cached_property
    def title_index(self) -> TitleIndex:
        return TitleIndex(self.movies)

    @cached_property
    def ranker(self) -> ExplainingRanker:
        return ExplainingRanker.calibrate(
            self.scorer,
            self.build_shelves(self.scorer.watcher_counts),
            None,
            self.settings,
            run_date=self.date,
            promotions=self.promotions,
            promotion_sample=self.promotion_sample,
        )

    def build_shelves(self, watcher_counts: np.ndarray) -> list[Shelf]:
        return build_candidate_sets(
            self.movies,
            self.availability,
            watcher_counts,
            self.date,
            self.settings.new_days,
            first_watch_times=self.scorer.first_watch_times,
        )

    def get_shelf(self, name: str = FOR_YOU) -> Shelf:
        return self.ranker.shelves[self._get_shelf_index(name)]

    def list_candidates(self, user_batch: UserBatch) -> np.ndarray:
        """Return the catalog indices that the `for_you` rules allow for a batch of one user."""
        shelf = self.get_shelf()
        allowed_mask, group_indices, _, excluded = build_candidate_filter(shelf, user_batch.users)
        candidate_mask = allowed_mask[group_indices[0]].copy()
        candidate_mask[excluded] = False
        return shelf.movie_indices[candidate_mask]

    def rank(
        self, user_batch: UserBatch, shelf_name: str = FOR_YOU, top_k: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return [users, up to top_k] catalog indices padded with -1, and the promoted mask."""
        shelf_index, k = self._get_shelf_index(shelf_name), self.resolve_top_k(top_k)
        candidate_count = max(self.candidate_count, 3 * get_pool_size(k, self.settings.diversity))
        # Retrieval approximates the paper preset's free filters too poorly for a fixed count.
        if self.scorer.model.preset == "paper":
            candidate_count = len(self.movies)
        return self.ranker.rank_with_promotions(user_batch, shelf_index, k, candidate_count)

    def build_rows(
        self, user_batch: UserBatch, shelf_name: str = FOR_YOU, top_k: int | None = None
    ) -> pa.Table:
        """Return the lists of `rank` as rows of the recommendations table."""
        lists, promoted_mask = self.rank(user_batch, shelf_name, top_k)
        return self.ranker.explainer.explain_lists(
            user_batch, lists, shelf_name, promoted_mask=promoted_mask
        )

    def resolve_top_k(self, top_k: int | None) -> int:
        if top_k is not None and not (isinstance(top_k, int | np.integer) and top_k >= 1):
            raise SettingsError(f"top_k must be an integer of at least 1, not {top_k!r}.")
        return int(top_k or self.settings.top_k)

    def _get_shelf_index(self, name: str) -> int:
        names = [shelf.name for shelf in self.ranker.shelves]
        if name not in names:
            raise SettingsError(f"There is no shelf {name!r}. Expected {' or '.join(names)}.")
        return names.index(name)


def convert_to_frame(table: pa.Table) -> pd.DataFrame:
    """Return `table` with strings and lists of dicts, where Arrow gives categories and arrays."""
    return pd.DataFrame(table.to_pylist(), columns=table.column_names)
