"""Fits the gates, the trend and the strength of personal attention with a ranking loss."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mlam.model import layout
from mlam.model.gates import Gates, compute_movie_gates, compute_user_gates
from mlam.training.examples import Examples
from mlam.training.optimizer import Adam

_BATCH_USERS = 256
_LEARNING_RATE = 0.05
# The score gap over which the smooth rank of a movie changes.
_TEMPERATURE = 0.25
_WEIGHT_DECAY = 5e-4
_EXAMPLES_PER_STEP, _MIN_STEPS, _MAX_STEPS = 8, 100, 500
# A user's loss is weighted by this power of their number of next watches.
_POSITIVE_COUNT_POWER = 0.35
# Training may multiply or divide the towers' attention logits by up to this factor.
_MAX_ATTENTION_FACTOR = 3.0


class GateFit(NamedTuple):
    gates: Gates
    attention_factor: float


class GateTrainer:
    def __init__(
        self,
        windows: list[Examples],
        gates: Gates,
        ndcg_weight: float,
        seed: int,
        device: str = "cpu",
    ) -> None:
        self.windows = [
            Examples(*(torch.as_tensor(array, device=device) for array in window))  # type: ignore[arg-type]
            for window in windows
        ]
        # Centered on the movies that are compared, which are more popular than the median one.
        sampled = [
            window.movie_features[window.movie_indices[:, ::10].ravel()] for window in windows
        ]
        self.gates = Gates(
            *(torch.tensor(array, device=device, requires_grad=True) for array in gates)
        )
        self.means = torch.tensor(np.concatenate(sampled).mean(0), device=device)
        self.gates = self.gates._replace(feature_means=self.means)
        self.attention_logit = torch.zeros((), device=device, requires_grad=True)
        self.ndcg_weight = ndcg_weight
        self.rng = np.random.default_rng(seed)
        user_count = sum(len(window.user_indices) for window in windows)
        self.step_count = int(np.clip(user_count / _EXAMPLES_PER_STEP, _MIN_STEPS, _MAX_STEPS))

    def fit(self, rows: list[np.ndarray], effort: float = 1) -> GateFit:
        """Continue training on `rows` of each window. `effort` scales the steps and their size."""
        step_count = round(self.step_count * effort)
        optimizer = Adam([*self.gates[1:], self.attention_logit])
        pools = [
            (window, pool) for window, pool in zip(self.windows, rows, strict=True) if len(pool)
        ]
        for step in range(step_count if pools else 0):
            window, pool = pools[step % len(pools)]
            loss = self._compute_loss(
                window, torch.as_tensor(self.rng.permutation(pool)[:_BATCH_USERS])
            )
            cosine_decay = (1 + np.cos(np.pi * step / step_count)) / 2
            optimizer.minimize(loss, float(_LEARNING_RATE * effort * cosine_decay))
        gates = Gates(*(tensor.detach().cpu().numpy().copy() for tensor in self.gates))
        return GateFit(gates, self._compute_attention_factor().item())

    def compute_scores(self, window: Examples, rows: Tensor) -> Tensor:
        """Return [rows, candidates], as `compute_pair_scores` does from the same signals."""
        gates, movie_indices = self.gates, window.movie_indices[rows]
        contexts = window.contexts[rows]
        # The examples' contexts were built before the features had means.
        contexts[:, -2:] -= self.means[[layout.POPULARITY, layout.YEAR_RECENCY]]
        user_gates = compute_user_gates(gates, contexts, torch)
        table = torch.cat(compute_movie_gates(gates, window.movie_features, torch), 1).T
        values = (
            table.contiguous()
            .index_select(1, movie_indices.flatten())
            .view(-1, *movie_indices.shape)
        )
        movie_gates, trends = values.transpose(0, 1).split(
            [layout.MOVIE_GATES, layout.USER_FEATURES], 1
        )
        dense_gates = torch.stack(
            [user_gates.dense] * (layout.TOWERS + 1) + [user_gates.tag_match], 1
        )
        dense = (window.dense[rows] * dense_gates[..., None]).sum(2)
        # To first order, the change that attention makes is proportional to its logits.
        attention = self._compute_attention_factor() * user_gates.dense.sum(1)[:, None, None]
        changes = (
            window.attention_changes[rows] * attention * movie_gates[:, : layout.TOWERS]
        ).sum(1)
        inputs = user_gates.sparse_inputs[..., None]
        attended = (window.attended_matches[rows] * inputs[:, :2]).sum(2)
        attended = attended * gates.match_attention.tanh()[:, None]
        sparse = (window.sparse[rows] * inputs).sum(2) + torch.nn.functional.pad(
            attended, (0, 0, 0, 2)
        )
        sparse = sparse.log1p() * user_gates.sparse_outputs[..., None]
        signals = (torch.cat([dense, sparse], 1) * movie_gates).sum(1)
        return signals + changes + (trends * contexts[..., None]).sum(1)

    def _compute_attention_factor(self) -> Tensor:
        return _MAX_ATTENTION_FACTOR ** self.attention_logit.tanh()

    def _compute_loss(self, window: Examples, rows: Tensor) -> Tensor:
        scores, labels = self.compute_scores(window, rows), window.labels[rows]
        log_probabilities = window.log_probabilities[rows].clamp(max=1e4)
        counts = labels.sum(1)
        losses = -((scores - log_probabilities).log_softmax(1) * labels).sum(1) / counts.clamp(
            min=1
        )
        weights = counts**_POSITIVE_COUNT_POWER
        loss = losses @ weights / weights.sum().clamp(min=1)
        loss = (
            loss - self.ndcg_weight * _compute_smooth_ndcg(scores, labels, log_probabilities).mean()
        )
        gates = self.gates
        decayed = gates.movie_weights, gates.output_weights, gates.trend_weights[:, 1:]
        return loss + _WEIGHT_DECAY * sum(tensor.square().sum() for tensor in decayed)


def _compute_smooth_ndcg(scores: Tensor, labels: Tensor, log_probabilities: Tensor) -> Tensor:
    """Return a differentiable NDCG@10 per user, with ranks estimated from the sampled candidates.

    The softmax fits the whole catalog. This term makes the head of the list count.
    """
    users, positives = labels.nonzero(as_tuple=True)
    gaps = (scores.index_select(0, users) - scores[users, positives, None]) / _TEMPERATURE
    # The sum counts the positive itself as 0.5.
    ranks = (gaps.sigmoid() * (-log_probabilities).exp()[users]).sum(1) + 0.5
    gains = 1 / (torch.log2(1 + ranks) * (1 + (ranks / 12) ** 2))
    ideal = (1 / torch.log2(torch.arange(2, 12, device=scores.device))).cumsum(0)
    totals = scores.new_zeros(len(scores)).index_add(0, users, gains)
    return totals / ideal[labels.sum(1).long().clamp(1, 10) - 1]
