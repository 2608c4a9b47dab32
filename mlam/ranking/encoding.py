"""A model applied to one catalog, including movies that training never saw."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from mlam.data.catalog import Catalog, Vocabulary
from mlam.data.ids import find_indices
from mlam.data.ragged import get_row_indices
from mlam.errors import InputError
from mlam.model.kernel import compute_neutral_embeddings
from mlam.model.layers import Layers
from mlam.model.matches import TokenMatches, compute_tf_idf, count_movies
from mlam.model.parameters import Model
from mlam.model.user_embeddings import compute_second_moment

_MAX_NEW_TOKEN_MOVIES = 5


@dataclass(frozen=True)
class EncodedCatalog:
    """Everything about the movies that does not depend on the night's watches."""

    model: Model
    catalog: Catalog
    layers: Layers
    tower_embeddings: np.ndarray  # [TOWERS, movies, rank], with no personal attention
    movie_embeddings: np.ndarray  # [movies, rank]: content and audience together
    context_embeddings: np.ndarray  # [movies, rank]
    second_moment: np.ndarray  # of the model's movie embeddings
    matches: tuple[TokenMatches, TokenMatches]  # of the story and of the cast
    tag_vectors: np.ndarray  # [catalog tag tokens, components]; a movie's sum to its embedding
    tag_embeddings: np.ndarray  # [movies, components]
    links: tuple[sparse.csr_array, sparse.csr_array]  # co-watch neighbors, and successors

    @classmethod
    def from_model(cls, model: Model, parsed_catalog: Catalog) -> Self:
        signals, movie_count = model.signals, len(parsed_catalog)
        vocabulary = _extend_vocabulary(model, parsed_catalog) if signals else model.vocabulary
        catalog = parsed_catalog.with_vocabulary(vocabulary)
        layers = Layers.from_weights(model.network, vocabulary)
        towers = model.project_towers(compute_neutral_embeddings(layers, catalog.content))
        if not np.isfinite(towers).all():
            raise InputError("The model is unusable: it gives scores that are not finite.")
        indices = find_indices(catalog.ids, model.movie_ids)
        known = np.flatnonzero(indices >= 0)
        movies = towers.sum(0)
        contexts = movies * model.content_to_context
        # The stored embedding is the total, so editing a popular movie's story hardly moves it.
        movies[known] = model.movie_embeddings[indices[known]]
        contexts[known] = model.context_embeddings[indices[known]]
        links = [sparse.csr_array((movie_count, movie_count), dtype=np.float32)] * 2
        if signals:
            entries = np.ones(len(known), np.float32), (known.astype(np.int32), indices[known])
            selection = sparse.csr_array(entries, (movie_count, len(model.movie_ids)))
            links = [
                selection @ rows @ selection.T for rows in (signals.co_watch, signals.successors)
            ]
        tag_basis = (
            signals.tag_basis if signals else np.zeros((len(vocabulary.tags), 0), np.float32)
        )
        tag_weights, tags = compute_tf_idf(catalog.count_tokens(2)), catalog.content.tags
        tag_vectors = tag_basis[tags]
        if len(tags):
            tag_vectors *= tag_weights[get_row_indices(catalog.content.tag_offsets), tags][:, None]
        return cls(
            model=model,
            catalog=catalog,
            layers=layers,
            tower_embeddings=towers,
            movie_embeddings=movies,
            context_embeddings=contexts,
            second_moment=compute_second_moment(model.movie_embeddings),
            matches=(TokenMatches.from_catalog(catalog, 0), TokenMatches.from_catalog(catalog, 1)),
            tag_vectors=tag_vectors,
            tag_embeddings=tag_weights @ tag_basis,
            links=(links[0], links[1]),
        )


def add_deleted_movies(movies: pa.Table, model: Model) -> pa.Table:
    """Add, as withdrawn, the model's movies that `movies` lacks: their watches still count."""
    deleted = np.flatnonzero(find_indices(model.movie_ids, movies["movie_id"].combine_chunks()) < 0)
    if not len(deleted):
        return movies
    rows = [{"movie_id": model.movie_ids[index], "withdrawn": True} for index in deleted]
    return pa.concat_tables([movies, pa.Table.from_pylist(rows, movies.schema)]).sort_by("movie_id")


def _extend_vocabulary(model: Model, parsed_catalog: Catalog) -> Vocabulary:
    """Add the rare words and people that new movies share, so that they match.

    They have no embeddings. Frequent unknown words are stop words, and stay out.
    """
    is_new = find_indices(parsed_catalog.ids, model.movie_ids) < 0
    extended = []
    for tower, known in enumerate(model.vocabulary[:2]):
        keys, counts = parsed_catalog.vocabulary[tower], parsed_catalog.count_tokens(tower)
        frequencies = count_movies(counts)
        mask = (frequencies > 1) & (frequencies <= _MAX_NEW_TOKEN_MOVIES)
        mask &= (count_movies(counts[is_new]) > 0) & (find_indices(keys, known) < 0)
        added = (keys[index] for index in np.flatnonzero(mask))
        extended.append([*known, *(key for key in added if len(key) > 3 or not key.isascii())])
    return model.vocabulary._replace(words=extended[0], cast=extended[1])
