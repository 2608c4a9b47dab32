"""A batch of users, with everything that scoring derives from their histories."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from mlam.data.ids import find_indices
from mlam.data.interactions import SECONDS_PER_DAY, Interactions
from mlam.data.users import Users
from mlam.model import layout
from mlam.model.gates import compute_user_gates
from mlam.model.user_embeddings import Profiles, compute_profiles, compute_standard_deviations
from mlam.ranking.scorer import Scorer

# The rest of the offset stays, since it is higher for users who watch more.
_BASELINE_SHARE = 0.7


class UserEmbeddings(NamedTuple):
    vectors: np.ndarray  # [users, rank]: the gated sum of the profiles
    scales: np.ndarray  # [users]: the standard deviation of the scores that each vector gives
    watch_weights: np.ndarray  # [watches]: each context embedding's factor in its user's vector


@dataclass(frozen=True)
class UserBatch:
    users: Users
    personal_mask: np.ndarray  # [users]: False where the mean user stands in
    user_embeddings: UserEmbeddings
    filters: np.ndarray  # [users, FILTERS, embedding_size]
    tag_weights: np.ndarray  # [watches]: the factor of each movie's tag embedding in the next
    tag_embeddings: np.ndarray  # [users, components]
    contexts: np.ndarray  # [users, USER_FEATURES + 1]; the last is their score offset
    sparse_weights: np.ndarray  # [watches, SPARSE_SIGNALS], inside the logarithm
    sparse_gates: np.ndarray  # [users, SPARSE_SIGNALS], outside it
    score_offsets: sparse.csr_array | None  # [users, movies], added to the trend part

    @classmethod
    def from_users(
        cls,
        scorer: Scorer,
        users: Users,
        score_offsets: sparse.csr_array | None = None,
        contexts: np.ndarray | None = None,
    ) -> Self:
        """`contexts` replaces the contexts that the users' histories give."""
        interactions, user_indices = users.interactions, users.interactions.user_indices
        profiles = build_profiles(scorer, interactions)
        features = compute_contexts(scorer, interactions) if contexts is None else contexts[:, :-1]
        gates = compute_user_gates(scorer.model.gates, features)
        vectors = np.einsum("pur,up->ur", profiles.embeddings, gates.dense)
        scales = np.ones(len(users), np.float32)
        if not scorer.model.user_ids:
            scales = compute_standard_deviations(vectors, scorer.base.second_moment)
            scales = np.where(profiles.personal_mask, scales.clip(1e-12), gates.dense.sum(1))
        filters = scorer.model.compute_filters(vectors)
        # Attention follows the direction of the embedding, whatever the gates make its length.
        filters[:, : layout.MOVIE] /= scales[:, None, None]

        def mix(weights: np.ndarray, profile_gates: np.ndarray) -> np.ndarray:
            return np.einsum("pw,w...p->w...", weights, profile_gates[user_indices], order="C")

        tag_weights = mix(profiles.sparse_weights, gates.tag_match)
        tag_embeddings = (
            interactions.matrix(len(scorer.catalog), tag_weights) @ scorer.base.tag_embeddings
        )
        sparse_weights = mix(profiles.sparse_weights, gates.sparse_inputs)
        if contexts is None:
            # The loss leaves each user's scores an arbitrary offset. Subtracting most of a typical
            # movie's score changes no list, and lets a movie's audience compare users. Cast matches
            # are left in, or a movie with no cast would lose the users who have many.
            mean_signals = sparse_weights * scorer.mean_similarities[interactions.movie_indices]
            sums = [np.bincount(user_indices, column, len(users)) for column in mean_signals.T]
            sparse_gates = gates.sparse_outputs * scorer.movie_gates[
                :, layout.FIRST_SPARSE_GATE :
            ].mean(0)
            sparse_gates[:, layout.CAST_MATCH] = 0
            queries = np.hstack(
                [vectors, tag_embeddings, features * (np.arange(features.shape[1]) > 0)]
            )
            baselines = np.vecdot(queries, scorer.mean_dense_vector[:-1]) + np.vecdot(
                sparse_gates, np.log1p(sums).T
            )
            contexts = np.column_stack([features, _BASELINE_SHARE * baselines.astype(np.float32)])
        return cls(
            users=users,
            personal_mask=profiles.personal_mask,
            user_embeddings=UserEmbeddings(
                vectors, scales, mix(profiles.dense_weights, gates.dense)
            ),
            filters=filters,
            tag_weights=tag_weights,
            tag_embeddings=tag_embeddings,
            contexts=contexts,
            sparse_weights=sparse_weights,
            sparse_gates=gates.sparse_outputs,
            score_offsets=score_offsets,
        )

    @classmethod
    def from_interactions(cls, scorer: Scorer, interactions: Interactions) -> Self:
        return cls.from_users(scorer, Users.from_interactions(interactions))

    def __len__(self) -> int:
        return len(self.users)

    @property
    def interactions(self) -> Interactions:
        return self.users.interactions

    @cached_property
    def queries(self) -> np.ndarray:
        """The rows that multiply `Scorer.dense_vectors`."""
        return np.hstack([self.user_embeddings.vectors, self.tag_embeddings, self.contexts])


def build_profiles(scorer: Scorer, interactions: Interactions) -> Profiles:
    """Return the users' profiles. A user with no usable watch gets the mean embedding."""
    model, encoded = scorer.model, scorer.encoded
    profiles = compute_profiles(
        interactions,
        encoded.context_embeddings,
        encoded.second_moment,
        model.hyperparameters,
        model.rating_scale,
    )
    if model.user_ids:
        indices = find_indices(interactions.user_ids, model.user_ids)
        profiles.embeddings[:] = model.user_embeddings[indices]
        profiles = profiles._replace(personal_mask=indices >= 0)
    profiles.embeddings[:, ~profiles.personal_mask] = model.mean_user_embedding
    return profiles


def compute_contexts(scorer: Scorer, interactions: Interactions) -> np.ndarray:
    """Return [users, USER_FEATURES], each feature near 0 for a typical user."""
    counts = np.maximum(interactions.counts, 1)
    idle_days = np.zeros(len(interactions))
    if scorer.model.hyperparameters.recent_half_life:
        last_times = interactions.reduce_per_user(np.fmax, interactions.times)
        idle_days = np.nan_to_num((scorer.activity.time - last_times) / SECONDS_PER_DAY).clip(
            0, 3650
        )
    columns = [layout.POPULARITY, layout.YEAR_RECENCY]
    features = scorer.movie_features[:, columns] - scorer.model.gates.feature_means[columns]
    means = interactions.matrix(len(features)) @ features / counts[:, None]
    logs = np.log1p([counts, idle_days]).T / 2 - 1
    return np.column_stack([np.ones(len(counts)), logs, means]).astype(np.float32)
