"""The network's weights, as the kernel reads them."""

from typing import NamedTuple

import numpy as np

from mlam.data.catalog import Vocabulary
from mlam.model.layout import ALPHAS


class Layers(NamedTuple):
    """The network's weights, with the four levels stacked in the order of their filters."""

    words: np.ndarray
    cast: np.ndarray
    tags: np.ndarray
    alphas: np.ndarray
    free: np.ndarray
    free_bias: np.ndarray
    join: np.ndarray  # [level, personal or free, out, in]
    is_join_diagonal: bool  # as in the default preset, which then needs no matrix products
    join_bias: np.ndarray
    length_prior: float
    gain_powers: np.ndarray

    @classmethod
    def from_weights(cls, weights: dict[str, np.ndarray], vocabulary: Vocabulary) -> Layers:
        """Tokens of `vocabulary` past those of `weights` get embeddings of zero."""
        words, cast, tags = (
            np.pad(table, ((0, len(keys) - len(table)), (0, 0)))
            for name, keys in vocabulary._asdict().items()
            for table in [weights[f"{name}.weight"]]
        )

        def stack_levels(name: str) -> np.ndarray:
            return np.stack([weights[f"levels.{level}.{name}"] for level in ALPHAS])

        join = np.stack(np.split(stack_levels("join.weight"), 2, axis=2), 1)
        return cls(
            words=words,
            cast=cast,
            tags=tags,
            alphas=np.array(list(ALPHAS.values()), np.float32),
            free=stack_levels("free.weight")[:, 0].copy(),
            free_bias=stack_levels("free.bias")[:, 0].copy(),
            join=join,
            is_join_diagonal=not join[..., ~np.eye(join.shape[-1], dtype=bool)].any(),
            join_bias=stack_levels("join.bias"),
            length_prior=float(weights["length_prior"]),
            gain_powers=np.array(weights["gain_powers"]),
        )
