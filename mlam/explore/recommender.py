"""The notebook API: what `mlam.load` returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
import pyarrow as pa

from mlam.data.interactions import Interactions
from mlam.data.users import Users
from mlam.errors import InputError
from mlam.explanation.audiences import rank_audiences
from mlam.explanation.similar import rank_similar_movies
from mlam.explore.context import ServingContext, convert_to_frame
from mlam.explore.rank_status import SHELF_NAMES, RankStatus
from mlam.explore.results import Comparison, Explanation, Lists, UserList
from mlam.explore.user_reader import UserReader
from mlam.explore.user_view import UserView
from mlam.ranking.candidates import FOR_YOU
from mlam.ranking.top_k import split_batches

# A user's id, or the titles that a guest has watched.
type User = str | int | Sequence[str | int]
# A movie's id or title.
type Movie = str | int
# A string is split at its commas.
type Names = Sequence[str] | str | None

GUEST_ID = "guest"
_LATEST_WATCH_COUNT = 3


@dataclass(frozen=True, repr=False)
class Recommender:
    context: ServingContext
    user_reader: UserReader
    model_version: str

    def __repr__(self) -> str:
        return f"<Recommender: {self.source}, {len(self.context.movies):,} movies>"

    @property
    def source(self) -> str:
        return f"model version {self.model_version}, as of {self.context.date}"

    @property
    def movies(self) -> pd.DataFrame:
        """The catalog, with each movie's number of `watchers`."""
        watcher_counts = self.context.scorer.watcher_counts.astype(int)
        return convert_to_frame(self.context.movies).assign(watchers=watcher_counts)

    def search(self, text: str, limit: int = 10) -> pd.DataFrame:
        """Return up to `limit` movies whose titles are closest to `text`."""
        indices = pa.array(self.context.title_index.search(text, limit), pa.int64())
        movies = self.context.movies.select(["movie_id", "title", "year"])
        return convert_to_frame(movies.take(indices))

    def history(self, user: User) -> pd.DataFrame:
        """Return a user's watches, the latest first."""
        return self._build_history(self._read_user(user).interactions)

    def recommend(self, user: User, top_k: int | None = None, shelf: str = FOR_YOU) -> pd.DataFrame:
        """Return a user's explained list, with the columns of the recommendations table."""
        user_batch = self.context.ranker.build_batch(self._read_user(user))
        return convert_to_frame(self.context.build_rows(user_batch, shelf, top_k))

    def explain(self, user: User, movie: Movie) -> Explanation:
        """Return a user's score for any movie, listed or not, with every token's contribution."""
        return self.compare([user], movie).explanations[0]

    def why_not(self, user: User, movie: Movie) -> RankStatus:
        """Return why `movie` is not on a user's list, or its rank if it is."""
        (view,) = self._build_views([user])
        return view.get_rank_status(self.context.title_index.find_by_id(movie))

    def compare(self, users: Iterable[User], movie: Movie) -> Comparison:
        """Return several users' explanations of one movie."""
        views, movie_index = self._build_views(users), self.context.title_index.find_by_id(movie)
        return Comparison([view.explain_movie(movie_index) for view in views])

    def lists(self, *users: User) -> Lists:
        """Return both shelves of each user. On a page, each row expands into its explanation."""
        return Lists(list(map(self._build_user_list, self._build_views(users))), self.source)

    def similar(self, movie: Movie, top_k: int | None = None) -> pd.DataFrame:
        """Return the available movies most like `movie`, by content and co-watching."""
        context = self.context
        rows = rank_similar_movies(
            context.scorer,
            context.get_shelf().movie_indices,
            context.resolve_top_k(top_k),
            np.array([context.title_index.find_by_id(movie)]),
            context.ranker.explainer.evidence.features,
        )
        rows = rows.drop_columns("movie_id").rename_columns({"similar_movie_id": "movie_id"})
        return convert_to_frame(rows)

    def audience(
        self, movie: Movie, top_k: int | None = None, users: Iterable[str | int] | None = None
    ) -> pd.DataFrame:
        """Return the users who score `movie` highest and may still watch it, each explained."""
        context, k = self.context, self.context.resolve_top_k(top_k)
        movie_mask = np.arange(len(context.movies)) == context.title_index.find_by_id(movie)
        shelf = context.get_shelf().restrict_to(movie_mask)
        if not len(shelf.movie_indices):
            raise InputError(f"The movie {movie!r} is not available to anyone on {context.date}.")
        user_ids = None if users is None else list(map(str, _list_users(users)))
        if not len(pool := self.user_reader.read(user_ids)):
            raise InputError(f"There are no users with watches up to {context.date}.")
        tables = [
            rank_audiences(context.ranker, context.ranker.build_batch(pool.take(indices)), shelf, k)
            for indices in split_batches(np.arange(len(pool)), 1)
        ]
        rows = convert_to_frame(pa.concat_tables(tables))
        rows = rows.sort_values(["score", "user_id"], ascending=[False, True], ignore_index=True)
        return rows.assign(rank=rows.index + 1).head(k)

    def draft(
        self,
        title: str = "Untitled",
        story: str | None = None,
        cast: Names = None,
        genres: Names = None,
        year: int | None = None,
        age_rating: int | None = None,
    ) -> Draft:
        """Return a movie that is not in the catalog, ready to be scored. Nothing is stored."""
        content = {"story": story, "cast": _parse_names(cast), "genres": _parse_names(genres)}
        if not any(content.values()):
            raise InputError("A draft needs a story, a cast or genres.")
        if not isinstance(age_rating, int | np.integer | None):
            raise InputError(f"age_rating must be the youngest allowed age, not {age_rating!r}.")
        movie_id = "draft"
        while movie_id in self.context.title_index.indices_by_id:
            movie_id += "+"
        movie = {"movie_id": movie_id, "title": title, "year": None if pd.isna(year) else year}
        context = self.context.with_movie({**movie, **content, "age_rating": age_rating})
        return Draft(replace(self, context=context), movie_id)

    def _read_user(self, user: User, guest_id: str = GUEST_ID) -> Users:
        if not _is_guest(user):
            return self.user_reader.read([str(user)])
        # The index -1 adds the guest even if they have no watches.
        movie_indices = np.array([-1, *map(self.context.title_index.find_by_title, user)])
        user_ids, missing = (
            pa.repeat(guest_id, len(movie_indices)),
            np.full(len(movie_indices), np.nan),
        )
        return Users.from_interactions(
            Interactions.from_plays(user_ids, movie_indices, missing, missing)
        )

    def _build_views(self, users: Iterable[User]) -> list[UserView]:
        """Several guests are numbered from 1, so that each has a name of its own."""
        users = _list_users(users)
        guest_numbers = np.cumsum([_is_guest(user) for user in users])
        guest_ids = [
            f"{GUEST_ID} {n}" if guest_numbers[-1] > 1 else GUEST_ID for n in guest_numbers
        ]
        return [
            UserView(self.context, self.context.ranker.build_batch(each), self.source)
            for each in map(self._read_user, users, guest_ids, strict=True)
        ]

    def _build_history(self, watches: Interactions) -> pd.DataFrame:
        catalog = self.context.scorer.catalog
        columns = {
            "movie_id": catalog.ids.take(watches.movie_indices).to_pylist(),
            "title": catalog.titles.take(watches.movie_indices).to_pylist(),
            "watched_at": pd.to_datetime(watches.times, unit="s", utc=True),
            "rating": watches.ratings,
        }
        return pd.DataFrame(columns).sort_values("watched_at", ascending=False, ignore_index=True)

    def _build_user_list(self, view: UserView) -> UserList:
        titles = self._build_history(view.user_batch.interactions)["title"]
        shelves = {label: view.explain_shelf(name) for name, label in SHELF_NAMES.items()}
        latest_titles = titles.dropna()[:_LATEST_WATCH_COUNT].tolist()
        return UserList(view.user_id, len(titles), latest_titles, shelves)


@dataclass(frozen=True, repr=False)
class Draft:
    """A movie as its first run would score it, before anyone has watched it."""

    recommender: Recommender  # with the draft as the last movie of its catalog
    movie_id: str

    def __repr__(self) -> str:
        catalog = self.recommender.context.scorer.catalog
        word_count, cast_count, _ = (offsets[-1] - offsets[-2] for offsets in catalog.offsets)
        return (
            f"<Draft {catalog.titles[-1].as_py()!r}: "
            f"the model knows {word_count} of its words and {cast_count} of its cast>"
        )

    def explain(self, user: User) -> Explanation:
        return self.recommender.explain(user, self.movie_id)

    def compare(self, users: Iterable[User]) -> Comparison:
        return self.recommender.compare(users, self.movie_id)

    def similar(self, top_k: int | None = None) -> pd.DataFrame:
        return self.recommender.similar(self.movie_id, top_k)

    def audience(
        self, top_k: int | None = None, users: Iterable[str | int] | None = None
    ) -> pd.DataFrame:
        return self.recommender.audience(self.movie_id, top_k, users)


def _is_guest(user: User) -> TypeGuard[Sequence[str | int]]:
    return isinstance(user, Iterable) and not isinstance(user, str)


def _list_users(users: Iterable[Any]) -> list[Any]:
    if not (users := [users] if isinstance(users, str) else list(users)):
        raise InputError("users is empty. Name at least one user.")
    return users


def _parse_names(names: Names) -> list[str]:
    names = names.split(",") if isinstance(names, str) else names
    return [] if names is None else [name.strip() for name in names if name.strip()]
