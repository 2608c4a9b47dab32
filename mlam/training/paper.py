"""The paper preset: a free filter for each user, trained by Eq. 21 and Algorithm 1."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from mlam.data.catalog import Catalog
from mlam.data.content import Content
from mlam.data.interactions import Interactions
from mlam.model.gates import Gates
from mlam.model.hyperparameters import Hyperparameters
from mlam.model.layout import FILTERS
from mlam.model.network import Network
from mlam.model.parameters import Model
from mlam.model.user_embeddings import compute_rating_scale
from mlam.progress import report_step
from mlam.settings import PaperSettings
from mlam.training.content_regression import learn_vocabulary
from mlam.training.optimizer import Adam
from mlam.training.word_vectors import WordVectors


def train_paper(
    parsed_catalog: Catalog,
    interactions: Interactions,
    settings: PaperSettings,
    word_vectors: WordVectors | None,
    seed: int,
    device: str,
) -> Model:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    watched_mask = np.bincount(interactions.movie_indices, minlength=len(parsed_catalog)) > 0
    words, cast, _ = learned = learn_vocabulary(parsed_catalog, watched_mask, min_movies=1)
    words = [word for word in words if len(word) > 2 or not word.isascii()]
    vocabulary = learned._replace(
        words=words if "story" in settings.towers else [],
        cast=cast if "cast" in settings.towers else [],
        tags=[],
    )
    content, width = parsed_catalog.with_vocabulary(vocabulary).content, settings.width
    network = Network(len(vocabulary.words), len(vocabulary.cast), 0, width)
    user_embeddings = nn.Embedding(len(interactions), FILTERS * width)
    for table in (network.words, network.cast, user_embeddings):
        nn.init.normal_(table.weight, std=0.1)
    if word_vectors and vocabulary.words:
        network.words.weight.data += _reduce_dimensions(word_vectors(vocabulary.words), width)
    network.to(device), user_embeddings.to(device)

    def build_score_function(content: Content) -> Callable[[np.ndarray, np.ndarray], Tensor]:
        def score_pairs(users: np.ndarray, movies: np.ndarray) -> Tensor:
            filters = user_embeddings(torch.tensor(users, device=device)).view(-1, FILTERS, width)
            filters = nn.functional.dropout(filters, settings.dropout)
            return network(content.take(movies), filters).sum(1)

        return score_pairs

    # As in the authors' training script, the cast tower learns alone first.
    cast_only = content.filter_words(np.zeros(len(content.words), bool))
    stages = [cast_only] * settings.cast_epochs * bool(vocabulary.cast) + [
        content
    ] * settings.epochs
    optimizer = Adam([*network.parameters(), *user_embeddings.parameters()], settings.l2)
    for epoch, stage in enumerate(stages):
        with report_step(f"Epoch {epoch + 1} of {len(stages)}"):
            run_epoch(
                build_score_function(stage),
                optimizer,
                interactions,
                np.flatnonzero(watched_mask),
                settings,
                rng,
            )
    trained_embeddings = user_embeddings.weight.detach().cpu().numpy()
    no_movies = np.zeros((0, FILTERS * width), np.float32)
    return Model(
        preset="paper",
        hyperparameters=Hyperparameters(rank=FILTERS * width, recent_half_life=0),
        vocabulary=vocabulary,
        network=network.export_weights(),
        filter_map=np.eye(FILTERS * width, dtype=np.float32),
        gates=Gates.create_fixed(),
        mean_user_embedding=trained_embeddings.mean(0),
        factor_weights=trained_embeddings.std(0),
        rating_scale=compute_rating_scale(interactions),
        reference_time=interactions.newest_time,
        movie_ids=[],
        movie_embeddings=no_movies,
        context_embeddings=no_movies,
        content_to_context=np.zeros(FILTERS * width, np.float32),
        signals=None,
        user_ids=interactions.user_ids.to_pylist(),
        user_embeddings=trained_embeddings,
    )


def run_epoch(
    score: Callable[[np.ndarray, np.ndarray], Tensor],
    optimizer: Adam,
    interactions: Interactions,
    movies: np.ndarray,
    settings: PaperSettings,
    rng: np.random.Generator,
) -> None:
    """Algorithm 1, over every watch once. Contrastive movies are drawn from `movies`."""
    negatives = rng.choice(movies, len(interactions.movie_indices))
    for _ in range(4):
        seen = interactions.has(interactions.user_indices, negatives)
        negatives[seen] = rng.choice(movies, seen.sum())
    watches = rng.permutation(
        np.flatnonzero(~interactions.has(interactions.user_indices, negatives))
    )
    for start in range(0, len(watches), settings.batch):
        batch = watches[start : start + settings.batch]
        pairs = (
            np.tile(interactions.user_indices[batch], 2),
            np.r_[interactions.movie_indices[batch], negatives[batch]],
        )
        positive_scores, negative_scores = score(*pairs).chunk(2)
        loss = torch.relu(settings.margin + negative_scores - positive_scores).mean()  # Eq. 21
        optimizer.minimize(loss, settings.learning_rate)


def _reduce_dimensions(vectors: np.ndarray, width: int) -> Tensor:
    """The leading principal components, padded if there are fewer than `width`."""
    table = torch.from_numpy(vectors)
    leading = table @ torch.linalg.svd(table, full_matrices=False).Vh[:width].T
    return nn.functional.pad(leading * 0.3 / leading.std(), (0, width - leading.shape[1]))
