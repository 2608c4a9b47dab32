"""A model, a catalog and one night's statistics: everything that is the same for all users."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from mlam.data.catalog import Catalog
from mlam.model import layout
from mlam.model.gates import compute_movie_gates
from mlam.model.neighbors import NEIGHBOR_COUNT
from mlam.model.parameters import Model
from mlam.model.sparse import multiply_top_k
from mlam.ranking.activity import RECENT, WATCHERS, Activity, compute_movie_features
from mlam.ranking.encoding import EncodedCatalog
from mlam.ranking.launches import LaunchUpdate


@dataclass(frozen=True)
class Scorer:
    base: EncodedCatalog  # before the launch update
    activity: Activity
    exposure_penalties: np.ndarray  # per movie, subtracted from the trend part
    launch_update: LaunchUpdate | None = None
    attraction_only: bool = False  # whether the audience and trend parts are 0
    device: str = "cpu"

    @classmethod
    def from_model(cls, model: Model, parsed_catalog: Catalog, device: str = "cpu") -> Self:
        """Encode a catalog. Every movie is unwatched until statistics are applied."""
        encoded, movie_count = EncodedCatalog.from_model(model, parsed_catalog), len(parsed_catalog)
        penalties = np.zeros(movie_count, np.float32)
        return cls(encoded, Activity.create_empty(movie_count), penalties, device=device)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached properties out of a broadcast: they are cheaper to derive again."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def model(self) -> Model:
        return self.base.model

    @property
    def catalog(self) -> Catalog:
        return self.base.catalog

    @property
    def watcher_counts(self) -> np.ndarray:
        return self.activity.counts[WATCHERS]

    @property
    def first_watch_times(self) -> np.ndarray:
        return self.activity.first_watch_times

    @cached_property
    def trending_mask(self) -> np.ndarray:
        return self.activity.find_trending()

    @cached_property
    def encoded(self) -> EncodedCatalog:
        return self.launch_update.apply(self.base) if self.launch_update else self.base

    @cached_property
    def movie_features(self) -> np.ndarray:
        """[movies, MOVIE_FEATURES]."""
        signals, predicted = self.model.signals, np.zeros(len(self.catalog))
        if signals:
            predicted = self.base.tower_embeddings.sum(0) @ signals.popularity_weights
        totals = signals.activity_totals if signals else None
        return compute_movie_features(self.activity, self.catalog.years, predicted, totals)

    @cached_property
    def movie_gates(self) -> np.ndarray:
        """[movies, MOVIE_GATES]."""
        if not self.attraction_only:
            return compute_movie_gates(self.model.gates, self.movie_features)[0]
        gates = np.ones((len(self.catalog), layout.MOVIE_GATES), np.float32)
        gates[:, layout.AUDIENCE_GATE] = gates[:, layout.FIRST_SPARSE_GATE + layout.CO_WATCH :] = 0
        return gates

    @cached_property
    def trend_vectors(self) -> np.ndarray:
        """[movies, USER_FEATURES + 1]. Times `UserBatch.contexts`, this is the trend part."""
        if self.attraction_only:
            return np.zeros((len(self.catalog), layout.USER_FEATURES + 1), np.float32)
        trends = compute_movie_gates(self.model.gates, self.movie_features)[1]
        # The part is 0 for the typical movie that people watch now. The shift moves no ranking.
        weights = self.activity.counts[RECENT] + 1e-6 * self.watcher_counts + 1e-12
        trends -= np.average(trends, 0, weights).astype(np.float32)
        trends[:, 0] -= self.exposure_penalties
        return np.pad(trends, ((0, 0), (0, 1)), constant_values=-bool(self.model.signals))

    @cached_property
    def content_embeddings(self) -> np.ndarray:
        """[movies, rank]: the gated sum of the towers, with no personal attention."""
        gates = self.movie_gates[:, : layout.TOWERS]
        return np.einsum("tmr,mt->mr", self.base.tower_embeddings, gates)

    @cached_property
    def audience_embeddings(self) -> np.ndarray:
        """[movies, rank]: what a movie's watchers add to its content, gated."""
        residuals = self.encoded.movie_embeddings - self.base.tower_embeddings.sum(0)
        return residuals * self.movie_gates[:, layout.AUDIENCE_GATE, None]

    @cached_property
    def dense_vectors(self) -> np.ndarray:
        """Times `UserBatch.queries`, these give the dense signals without personal attention."""
        tags = self.base.tag_embeddings * self.movie_gates[:, layout.TAG_MATCH_GATE, None]
        embeddings = self.content_embeddings + self.audience_embeddings
        return np.hstack([embeddings, tags, self.trend_vectors])

    @cached_property
    def mean_dense_vector(self) -> np.ndarray:
        return self.dense_vectors.mean(0, np.float64).astype(np.float32)

    @cached_property
    def mean_similarities(self) -> np.ndarray:
        """[movies, SPARSE_SIGNALS]: each signal's mean over the catalog, from a single watch."""
        content = (matches.matrix @ matches.matrix.sum(0) for matches in self.base.matches)
        sums = np.column_stack([*content, *(links.sum(1) for links in self.encoded.links)])
        return sums / np.float32(len(sums))

    @cached_property
    def normalized_embeddings(self) -> np.ndarray:
        """[movies, rank] unit vectors, whose products are the similarities of movies."""
        embeddings = self.encoded.movie_embeddings
        centered = (embeddings - embeddings.mean(0)) * self.model.factor_weights
        return centered / np.maximum(np.linalg.norm(centered, axis=1, keepdims=True), 1e-12)

    @cached_property
    def neighbors(self) -> list[sparse.csr_array]:
        """Per sparse signal: [watched movie, target movie], the best few of each row."""
        matrices = (matches.matrix for matches in self.base.matches)
        content = [multiply_top_k(rows, rows.T, NEIGHBOR_COUNT) for rows in matrices]
        return [*content, *self.encoded.links]

    @cached_property
    def cache(self) -> dict[object, Any]:
        """For arrays that other modules derive from this scorer."""
        return {}
