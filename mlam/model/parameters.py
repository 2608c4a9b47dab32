"""A trained model. Its size grows with the catalog, and by default not with the users."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlam.data.catalog import Vocabulary
from mlam.errors import InputError
from mlam.model.gates import Gates
from mlam.model.hyperparameters import Hyperparameters
from mlam.model.layout import FILTERS, MOVIE


@dataclass(frozen=True)
class Signals:
    """The parameters of every signal but the towers and the low-rank product.

    Movie axes follow `Model.movie_ids`.
    """

    co_watch: sparse.csr_array  # [watched movie, target movie]
    successors: sparse.csr_array
    watcher_counts: np.ndarray  # in training
    co_watch_norms: np.ndarray  # the diagonal of the weighted co-watch matrix
    fold_in_scale: np.ndarray  # [rank]: turns a sum over watchers into a movie embedding
    tag_basis: np.ndarray  # [tags, components], for matching tags in one dot product
    popularity_weights: np.ndarray  # [rank]: predicts log popularity from content
    activity_totals: np.ndarray  # the sum of each decayed count and of the watchers, in training


@dataclass(frozen=True)
class Model:
    preset: str
    hyperparameters: Hyperparameters
    vocabulary: Vocabulary
    network: dict[str, np.ndarray]
    gates: Gates
    filter_map: np.ndarray  # [rank, FILTERS * width]: from a user embedding to the user's filters
    mean_user_embedding: np.ndarray  # stands in for a user with no history
    factor_weights: np.ndarray  # [rank]: each factor's weight when two movies are compared
    rating_scale: np.ndarray  # the mean, standard deviation and top of the ratings
    reference_time: float  # of the newest training watch, in seconds since 1970; NaN if unknown

    # User embeddings from histories, in the default preset.
    movie_ids: list[str]  # the movies that had watches in training
    movie_embeddings: np.ndarray  # [movies, rank]: content and audience together
    context_embeddings: np.ndarray  # [movies, rank]: what a watch adds to a user embedding
    content_to_context: np.ndarray  # [rank]: scales another movie's content into the same
    signals: Signals | None  # None in the paper preset and in format 1

    # Free user embeddings, in the paper preset.
    user_ids: list[str]
    user_embeddings: np.ndarray

    def __post_init__(self) -> None:
        for name, array in self.list_arrays().items():
            if not np.isfinite(array).all():
                raise InputError(f"The model is unusable: {name} holds NaN or infinite values.")

    @property
    def embedding_size(self) -> int:
        """The width of the network's layers."""
        return self.filter_map.shape[1] // FILTERS

    def compute_filters(self, user_embeddings: np.ndarray) -> np.ndarray:
        """Return [users, FILTERS, embedding_size] for [users, rank]."""
        return (user_embeddings @ self.filter_map).reshape(-1, FILTERS, self.embedding_size)

    def project_towers(self, tower_embeddings: np.ndarray) -> np.ndarray:
        """Map [movies, TOWERS, embedding_size] to [TOWERS, movies, rank].

        A user embedding times the result is Eq. 20.
        """
        maps = self.filter_map.reshape(-1, FILTERS, self.embedding_size)[:, MOVIE:]
        return tower_embeddings.transpose(1, 0, 2) @ np.ascontiguousarray(maps.transpose(1, 2, 0))

    def list_arrays(self) -> dict[str, np.ndarray]:
        """Return every array under its dotted name."""
        groups = {
            "": vars(self),
            "network.": self.network,
            "gates.": self.gates._asdict(),
            "signals.": vars(self.signals) if self.signals else {},
        }
        arrays = {}
        for prefix, group in groups.items():
            for name, value in group.items():
                if isinstance(value, np.ndarray):
                    arrays[prefix + name] = value
                elif isinstance(value, sparse.csr_array):
                    for part in "data", "indices", "indptr":
                        arrays[f"{prefix}{name}.{part}"] = getattr(value, part)
        return arrays
