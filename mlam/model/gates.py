"""The learned weights of the additive score.

    score(u, m) = Σ over signals s: user_gate_s(u) · movie_gate_s(m) · f_s(signal_s(u, m))
                  + trend(m) · context(u)

Each function takes NumPy arrays with `xp=numpy` for scoring, and tensors with `xp=torch` for
training.
"""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from mlam.model.layout import (
    MOVIE_FEATURES,
    MOVIE_GATES,
    PROFILES,
    SPARSE_SIGNALS,
    USER_FEATURES,
)

HIDDEN_UNITS = 16
# The softplus of this is 0 in float32.
_CLOSED = -200.0


class Gates(NamedTuple):
    feature_means: Any  # [MOVIE_FEATURES], subtracted from the features
    profile_weights: Any  # [USER_FEATURES, (2 + SPARSE_SIGNALS) * PROFILES]
    sparse_weights: Any  # [USER_FEATURES, SPARSE_SIGNALS]
    sparse_sharpness: Any  # [SPARSE_SIGNALS]: half the log of k in log(1 + kx)
    match_attention: Any  # [2]: its tanh is how far attention weights story and cast matches
    movie_weights: Any  # [MOVIE_FEATURES, MOVIE_GATES]
    movie_bias: Any  # [MOVIE_GATES]
    trend_weights: Any  # [MOVIE_FEATURES, USER_FEATURES]
    hidden_weights: Any  # [MOVIE_FEATURES, HIDDEN_UNITS]
    hidden_bias: Any  # [HIDDEN_UNITS]
    output_weights: Any  # [HIDDEN_UNITS, USER_FEATURES]

    @classmethod
    def create_fixed(cls, trend_weight: float = 0) -> Gates:
        """Return gates that pass the recent profile's dense signals unchanged, and no others.

        `trend_weight` multiplies the log of the watches with a half-life of 10 days.
        """
        gates = cls._create_zeros()
        gates.profile_weights[0] = gates.sparse_weights[0] = _CLOSED
        gates.profile_weights[0, 1] = np.log(np.e - 1)
        gates.trend_weights[1, 0] = 2 * trend_weight
        return gates

    @classmethod
    def create_initial(cls, seed: int) -> Gates:
        """Return the starting point of training, which also serves data too small to train on."""
        gates, rng = cls._create_zeros(), np.random.default_rng(seed)
        gates.profile_weights[0, :PROFILES] = -1
        gates.sparse_weights[0] = -1
        gates.sparse_sharpness[:] = 1
        gates.trend_weights[1, 0] = 1
        for weights in gates.hidden_weights, gates.hidden_bias:
            weights[:] = rng.normal(0, 0.5, weights.shape)
        return gates

    @classmethod
    def _create_zeros(cls) -> Gates:
        shapes = [
            [MOVIE_FEATURES],
            [USER_FEATURES, (2 + SPARSE_SIGNALS) * PROFILES],
            [USER_FEATURES, SPARSE_SIGNALS],
            [SPARSE_SIGNALS],
            [2],
            [MOVIE_FEATURES, MOVIE_GATES],
            [MOVIE_GATES],
            [MOVIE_FEATURES, USER_FEATURES],
            [MOVIE_FEATURES, HIDDEN_UNITS],
            [HIDDEN_UNITS],
            [HIDDEN_UNITS, USER_FEATURES],
        ]
        return cls(*(np.zeros(shape, np.float32) for shape in shapes))


class UserGates(NamedTuple):
    dense: Any  # [users, PROFILES], for the towers and the audience
    tag_match: Any  # [users, PROFILES]
    sparse_inputs: Any  # [users, SPARSE_SIGNALS, PROFILES], inside the logarithm
    sparse_outputs: Any  # [users, SPARSE_SIGNALS], outside it


def compute_user_gates(gates: Gates, contexts: Any, xp: ModuleType = np) -> UserGates:
    """Return the positive gates for `contexts` ([users, USER_FEATURES])."""

    def softplus(values: Any) -> Any:
        return xp.logaddexp(values, xp.zeros_like(values))

    profiles = softplus(contexts @ gates.profile_weights).reshape(-1, 2 + SPARSE_SIGNALS, PROFILES)
    return UserGates(
        dense=profiles[:, 0],
        tag_match=profiles[:, 1],
        sparse_inputs=profiles[:, 2:] * xp.exp(2 * gates.sparse_sharpness)[:, None],
        sparse_outputs=softplus(contexts @ gates.sparse_weights),
    )


def compute_movie_gates(gates: Gates, features: Any, xp: ModuleType = np) -> tuple[Any, Any]:
    """Return [movies, MOVIE_GATES] gates from 0 to 2, and [movies, USER_FEATURES] trend vectors."""
    centered = features - gates.feature_means
    hidden = xp.tanh(centered @ gates.hidden_weights + gates.hidden_bias)
    trends = centered @ gates.trend_weights + hidden @ gates.output_weights
    return 1 + xp.tanh((centered @ gates.movie_weights + gates.movie_bias) / 2), trends
