"""Builds the network whose towers compute the content regression."""

import numpy as np
import torch

from mlam.model.hyperparameters import Hyperparameters
from mlam.model.layout import CAST, FILTERS, MOVIE, SENTENCE, TAG, WORD
from mlam.model.network import Network
from mlam.model.user_embeddings import compute_second_moment
from mlam.training.content_regression import GAIN_POWERS, ContentFeatures

# The typical input of a tanh layer: small enough that the regression still holds.
_ACTIVATION = 0.05
# The weight of personal attention in each join layer. More than this costs accuracy on new movies.
_PERSONAL_SHARE = 0.25


@torch.no_grad()
def build_towers(
    features: ContentFeatures,
    coefficients: np.ndarray,
    user_embeddings: np.ndarray,
    hyperparameters: Hyperparameters,
) -> tuple[Network, np.ndarray]:
    """Return a network for [tokens, size] `coefficients`, and its filter map.

    Every join layer mixes its personal and its attraction-free half. Every filter is the user's
    embedding, scaled on the sample `user_embeddings`, so attention goes to what raises the score.
    """
    size, tables = coefficients.shape[1], features.build_embedding_tables(coefficients)
    network = Network(len(tables[0]), len(tables[1]), len(tables[2]), size)
    halves = torch.tensor([[_PERSONAL_SHARE, 1 - _PERSONAL_SHARE]])
    for name, parameter in network.named_parameters():
        parameter.zero_()
        if name.endswith("join.weight"):
            parameter.copy_(torch.kron(halves, torch.eye(size)))
    network.length_prior.fill_(1)
    network.gain_powers.copy_(torch.tensor(GAIN_POWERS))
    scales, moment = np.zeros(FILTERS, np.float32), compute_second_moment(user_embeddings[:, :size])
    embeddings = network.words, network.cast, network.tags
    for tower, (table, level) in enumerate(zip(tables, (WORD, CAST, TAG), strict=True)):
        frequencies = np.bincount(features.catalog.token_indices[tower], minlength=len(table))
        scale = _compute_root_mean((table**2).mean(1), frequencies) / _ACTIVATION
        embeddings[tower].weight.copy_(torch.from_numpy(table / scale))
        logit_size = _compute_root_mean(np.vecdot(table @ moment, table), frequencies)
        scales[MOVIE + tower], scales[level] = scale, hyperparameters.attention * scale / logit_size
    # A sentence is a mean of words, so its logits vary less.
    lengths = np.diff(features.catalog.content.word_offsets)
    scales[SENTENCE] = scales[WORD] * _compute_root_mean(lengths, np.ones(len(lengths))) / 2
    return network, np.kron(scales, np.eye(hyperparameters.rank, size, dtype=np.float32))


def _compute_root_mean(squares: np.ndarray, weights: np.ndarray) -> float:
    total = float(squares @ weights)
    return float(np.sqrt(total / weights.sum())) if total > 0 else 1.0
