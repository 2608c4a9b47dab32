"""One user in a serving context: explains any movie or a whole shelf, scoring the user once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mlam.explore.annotations import annotate_content, find_watch_links
from mlam.explore.context import ServingContext
from mlam.explore.rank_status import RankStatus, compute_rank_status
from mlam.explore.results import Explanation
from mlam.ranking.candidates import FOR_YOU
from mlam.ranking.pair_scores import SCORE_PARTS, compute_pair_scores
from mlam.ranking.user_batch import UserBatch

# The typical candidate is the mean of an even sample of at most this many.
MAX_TYPICAL_SAMPLE_SIZE = 1000


@dataclass(frozen=True)
class UserView:
    context: ServingContext
    user_batch: UserBatch  # of one user
    source: str

    @property
    def user_id(self) -> str:
        return self.user_batch.interactions.user_ids[0].as_py()

    @cached_property
    def typical_parts(self) -> dict[str, float]:
        """The mean of each score part over the user's candidates; 0 if there are none."""
        movie_indices = self.context.list_candidates(self.user_batch)
        movie_indices = movie_indices[:: len(movie_indices) // MAX_TYPICAL_SAMPLE_SIZE + 1]
        user_indices = np.zeros_like(movie_indices)
        scores = compute_pair_scores(
            self.context.scorer, self.user_batch, user_indices, movie_indices
        )
        means = scores.parts.sum(0) / max(len(movie_indices), 1)
        return dict(zip(SCORE_PARTS, means.tolist(), strict=True))

    def get_rank_status(self, movie_index: int) -> RankStatus:
        return compute_rank_status(self.context, self.user_batch, movie_index)

    def explain_movie(self, movie_index: int) -> Explanation:
        status = self.get_rank_status(movie_index)
        if status.status == "listed" and status.rank:
            # A line depends on the lines above it, so a listed movie is explained in its list.
            rows = self.context.build_rows(self.user_batch).slice(status.rank - 1)
        else:
            rows = self.context.ranker.explainer.explain_pairs(
                self.user_batch, np.zeros(1, np.int32), np.array([movie_index]), np.ones(1)
            )
        return self._build_explanation(rows[:1].to_pylist()[0] | {"rank": status.rank}, status)

    def explain_shelf(self, shelf_name: str = FOR_YOU) -> list[Explanation]:
        return [
            self._build_explanation(row, RankStatus.from_rank(row["rank"], shelf_name))
            for row in self.context.build_rows(self.user_batch, shelf_name).to_pylist()
        ]

    def _build_explanation(self, row: dict[str, Any], status: RankStatus) -> Explanation:
        context, indices_by_id = self.context, self.context.title_index.indices_by_id
        movie_index = indices_by_id[row["movie_id"]]
        watches = [*row["because_watched"], row["reason_parts"]]
        watch_indices = [indices_by_id[each["movie_id"]] for each in watches if each["movie_id"]]
        return Explanation(
            user=self.user_id,
            personal=bool(self.user_batch.personal_mask[0]),
            row=row,
            standing=status,
            typical_parts=self.typical_parts,
            content=annotate_content(context, self.user_batch, movie_index),
            watch_links=find_watch_links(context, self.user_batch, movie_index, watch_indices),
            source=self.source,
        )
