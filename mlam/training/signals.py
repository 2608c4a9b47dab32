"""Fits every signal of the default preset to one set of watches, in closed form."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from mlam.data.interactions import Interactions
from mlam.model.gates import Gates
from mlam.model.hyperparameters import Hyperparameters
from mlam.model.matches import compute_tf_idf
from mlam.model.neighbors import compute_user_weights, find_co_watch_neighbors, find_successors
from mlam.model.parameters import Model, Signals
from mlam.model.user_embeddings import compute_profiles, compute_rating_scale, compute_second_moment
from mlam.ranking.activity import Activity
from mlam.ranking.statistics import sample_users
from mlam.training.content_regression import ContentFeatures
from mlam.training.factorization import factorize
from mlam.training.towers import build_towers

# The width of the network. Content predicts only the leading factors.
EMBEDDING_SIZE = 48
_TAG_COMPONENTS = 32


def fit_signals(
    features: ContentFeatures,
    interactions: Interactions,
    hyperparameters: Hyperparameters,
    gates: Gates,
    seed: int = 0,
    device: str = "cpu",
) -> Model:
    """Return a model with signals from `interactions`, and the given `gates`."""
    catalog, prior = features.catalog, hyperparameters.content_prior
    watcher_counts = np.bincount(interactions.movie_indices, minlength=len(catalog))
    watched_mask = watcher_counts > 0
    factors = factorize(interactions, features.matrix, hyperparameters.rank, seed, device)
    shrinkage = factors.compute_shrinkage_factors(hyperparameters.regularization)
    movies = factors.basis / factors.movie_weights[:, None]
    contexts = factors.basis * factors.movie_weights[:, None] * shrinkage
    size = min(EMBEDDING_SIZE, hyperparameters.rank)
    coefficients = features.regress(
        watched_mask, movies[:, :size], hyperparameters.content_regularization
    )
    content = np.pad(features.matrix @ coefficients, ((0, 0), (0, hyperparameters.rank - size)))
    # Content is the prior: it is all of an unwatched movie, and fades as watches arrive.
    prior_weights = np.where(watched_mask, prior / (watcher_counts + prior + 1e-9), 1)[:, None]
    content_to_context = shrinkage * np.median(factors.movie_weights[watched_mask]) ** 2
    movies += content * prior_weights
    contexts += content * prior_weights * content_to_context
    rating_scale, moment = (
        compute_rating_scale(interactions),
        compute_second_moment(movies[watched_mask]),
    )
    users = sample_users(interactions).typical
    embeddings = compute_profiles(
        users, contexts, moment, hyperparameters, rating_scale
    ).embeddings[0]
    network, filter_map = build_towers(features, coefficients, embeddings, hyperparameters)

    weights = compute_user_weights(interactions)
    watches = interactions.matrix(len(catalog), weights)
    norms = np.bincount(interactions.movie_indices, weights**2, len(catalog))
    no_watches = np.zeros(len(weights), bool)
    activity = Activity.from_interactions(interactions, len(catalog), no_watches, rating_scale)
    products = factors.eigenvalues * shrinkage
    successors = find_successors(
        interactions, watcher_counts, hyperparameters.successor_half_life_days
    )
    signals = Signals(
        co_watch=_restrict(find_co_watch_neighbors(watches, watches, norms), watched_mask),
        successors=_restrict(successors, watched_mask),
        watcher_counts=watcher_counts[watched_mask].astype(np.float32),
        co_watch_norms=norms[watched_mask].astype(np.float32),
        fold_in_scale=np.divide(1, products, where=products > 0, out=np.zeros_like(products)),
        tag_basis=_find_tag_basis(catalog.count_tokens(2), seed),
        popularity_weights=_regress_popularity(content[watched_mask], watcher_counts[watched_mask]),
        activity_totals=activity.totals,
    )
    return Model(
        preset="default",
        hyperparameters=hyperparameters,
        vocabulary=catalog.vocabulary,
        network=network.export_weights(),
        gates=gates,
        filter_map=filter_map,
        mean_user_embedding=embeddings.mean(0),
        factor_weights=shrinkage**2,
        rating_scale=rating_scale,
        reference_time=interactions.newest_time,
        movie_ids=catalog.ids.filter(watched_mask).to_pylist(),
        movie_embeddings=movies[watched_mask],
        context_embeddings=contexts[watched_mask],
        content_to_context=content_to_context,
        signals=signals,
        user_ids=[],
        user_embeddings=np.zeros((0, hyperparameters.rank), np.float32),
    )


def _restrict(links: sparse.csr_array, movie_mask: np.ndarray) -> sparse.csr_array:
    return links[movie_mask][:, movie_mask]


def _find_tag_basis(counts: sparse.csr_array, seed: int) -> np.ndarray:
    """Return the leading right singular vectors of the tags' TF-IDF."""
    if not counts.nnz:
        return np.zeros((counts.shape[1], 0), np.float32)
    weights = compute_tf_idf(counts)
    basis = randomized_svd(
        weights.T @ weights, min(_TAG_COMPONENTS, *counts.shape), random_state=seed
    )[0]
    return np.ascontiguousarray(basis, np.float32)


def _regress_popularity(content: np.ndarray, watcher_counts: np.ndarray) -> np.ndarray:
    """Return ridge weights from content embeddings to centered log popularity."""
    targets = np.log1p(watcher_counts)
    centered = content - content.mean(0, dtype=np.float64)
    gram = centered.T @ centered
    gram += (1e-3 * gram.diagonal().mean() + 1e-9) * np.eye(len(gram))
    return np.linalg.solve(gram, centered.T @ (targets - targets.mean())).astype(np.float32)
