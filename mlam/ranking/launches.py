"""Collaborative signals for movies that were watched after training, with no retraining."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from mlam.data.ids import find_indices
from mlam.model.neighbors import (
    NEIGHBOR_COUNT,
    compute_popularity_discount,
    compute_user_weights,
    find_co_watch_neighbors,
    find_successors,
)
from mlam.model.sparse import prune_rows
from mlam.ranking.activity import NEW_WATCHERS, WATCHERS
from mlam.ranking.encoding import EncodedCatalog
from mlam.ranking.statistics import InteractionStatistics

MAX_LAUNCHES = 2000


@dataclass(frozen=True)
class LaunchUpdate:
    """What new watchers add to the model's signals. Movie axes follow the catalog."""

    movie_indices: np.ndarray  # of the launches, ascending
    watcher_counts: np.ndarray  # [launches]: new watchers, at the sampling rate of training
    embeddings: np.ndarray  # [launches, rank]
    co_watch: sparse.csr_array  # [movies, movies]
    successors: sparse.csr_array

    @classmethod
    def from_statistics(
        cls, encoded: EncodedCatalog, statistics: InteractionStatistics
    ) -> Self | None:
        """Estimate the update from the sampled watchers. None if there are no launches."""
        signals, watchers = encoded.model.signals, statistics.launch_watchers
        launch_mask = statistics.collector.find_launch_watches(watchers)
        launch_mask &= ~(watchers.times > statistics.reference_time)
        if not signals or not launch_mask.any():
            return None
        movie_count, counts = len(encoded.catalog), statistics.activity.counts
        old_counts = statistics.collector.training_counts
        old_total = max(counts[WATCHERS].sum() - counts[NEW_WATCHERS].sum(), 1)
        new_counts = counts[NEW_WATCHERS] * min(1, max(old_counts.sum(), 1) / old_total)
        sampled_counts = np.bincount(watchers.movie_indices[launch_mask], minlength=movie_count)
        launches = np.flatnonzero((sampled_counts > 0) & (new_counts > 0))
        if len(launches) > MAX_LAUNCHES:
            cutoff = np.sort(new_counts[launches])[-MAX_LAUNCHES - 1]
            launches = launches[new_counts[launches] > cutoff]
        scales = np.zeros(movie_count, np.float32)
        scales[launches] = new_counts[launches] / sampled_counts[launches]
        weights, user_weights = (
            scales[watchers.movie_indices] * launch_mask,
            compute_user_weights(watchers),
        )
        targets = watchers.matrix(movie_count, weights * user_weights).copy()
        targets.eliminate_zeros()
        watches = watchers.matrix(movie_count, user_weights)
        norms = np.append(signals.co_watch_norms, 0)[
            find_indices(encoded.catalog.ids, encoded.model.movie_ids)
        ]
        norms = norms + np.bincount(watchers.movie_indices, weights * user_weights**2, movie_count)
        co_watch = find_co_watch_neighbors(targets, watches, norms)
        # One step of the power iteration that gave the stored embeddings.
        sums = targets[:, launches].T @ (watches @ encoded.context_embeddings)
        return cls(
            movie_indices=launches,
            watcher_counts=new_counts[launches].astype(np.float32),
            embeddings=(sums * signals.fold_in_scale).astype(np.float32),
            co_watch=prune_rows(co_watch.maximum(co_watch.T), NEIGHBOR_COUNT),
            successors=find_successors(
                watchers,
                old_counts + new_counts * (scales > 0),
                encoded.model.hyperparameters.successor_half_life_days,
                weights,
            ),
        )

    def apply(self, encoded: EncodedCatalog) -> EncodedCatalog:
        model, launches = encoded.model, self.movie_indices
        if not model.signals:
            return encoded
        indices = find_indices(encoded.catalog.ids.take(launches), model.movie_ids)
        old_counts = np.append(model.signals.watcher_counts, 0)[indices]
        counts, prior = old_counts + self.watcher_counts, model.hyperparameters.content_prior
        # The content prior fades as watchers arrive.
        fading = prior / (counts + prior) - prior / (old_counts + prior)
        content = encoded.tower_embeddings[:, launches].sum(0)
        movies, contexts = encoded.movie_embeddings.copy(), encoded.context_embeddings.copy()
        movies[launches] += self.embeddings + fading[:, None] * content
        discounts = compute_popularity_discount(counts) / compute_popularity_discount(
            np.median(model.signals.watcher_counts)
        )
        contexts[launches] = movies[launches] * model.content_to_context * discounts[:, None] ** 2
        # The stored similarities were normalized by fewer watchers.
        rescaling = np.ones(len(movies), np.float32)
        rescaling[launches] = np.sqrt((old_counts + 1) / (counts + 1))
        co_watch, successors = (
            prune_rows(stored * rescaling * rescaling[:, None] + added, NEIGHBOR_COUNT)
            for stored, added in zip(encoded.links, (self.co_watch, self.successors), strict=True)
        )
        return replace(
            encoded,
            movie_embeddings=movies,
            context_embeddings=contexts,
            links=(co_watch, successors),
        )
