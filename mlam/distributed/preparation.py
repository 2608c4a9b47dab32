"""Builds the ranker to broadcast, from an encoded catalog and the statistics pass."""

import datetime as dt
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from mlam.data.users import Users
from mlam.explanation.ranker import ExplainingRanker
from mlam.ranking.candidates import build_candidate_sets
from mlam.ranking.nightly import apply_statistics
from mlam.ranking.scorer import Scorer
from mlam.ranking.statistics import InteractionStatistics
from mlam.settings import ScoreSettings


@dataclass(frozen=True)
class RankerBuilder:
    """The rules that every arm of a run shares."""

    movies: pa.Table
    run_date: dt.date
    device: str = "cpu"  # of the executors. The driver needs no GPU.
    shelf_count: int = 2  # 1 omits new_releases
    availability: pa.Table | None = None
    promotions: pa.Table | None = None
    promotion_sample: Users | None = None
    candidate_mask: np.ndarray | None = None  # [movies]: restricts every shelf
    exact: bool = False

    def build_ranker(
        self, scorer: Scorer, statistics: InteractionStatistics, settings: ScoreSettings
    ) -> ExplainingRanker:
        shelves = build_candidate_sets(
            self.movies,
            self.availability,
            statistics.watcher_counts,
            self.run_date,
            settings.new_days,
            first_watch_times=statistics.activity.first_watch_times,
        )[: self.shelf_count]
        scorer = apply_statistics(scorer, statistics, shelves[0], settings)
        if self.candidate_mask is not None:
            shelves = [shelf.restrict_to(self.candidate_mask) for shelf in shelves]
        ranker = ExplainingRanker.calibrate(
            scorer,
            shelves,
            statistics.sample,
            settings,
            run_date=self.run_date,
            promotions=self.promotions,
            promotion_sample=self.promotion_sample,
            exact=self.exact,
        )
        if self.device != scorer.device:
            ranker = replace(ranker, scorer=replace(ranker.scorer, device=self.device))
        # Built here, it validates score.reasons early and reaches the workers ready to use.
        _ = ranker.explainer
        return ranker
