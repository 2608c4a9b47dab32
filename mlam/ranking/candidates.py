"""The candidate set of each shelf: which movies it may hold, for each segment of users."""

import datetime as dt
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlam.data.ids import find_indices, normalize_ids, normalize_segments

FOR_YOU = "for_you"
NEW_RELEASES = "new_releases"
# A release year is recent until this long after its end.
RECENT_YEAR_MARGIN = dt.timedelta(days=180)


@dataclass(frozen=True)
class Shelf:
    name: str
    movie_indices: np.ndarray  # [candidates] catalog indices, ascending
    segments: list[str]  # normalized
    allowed_mask: np.ndarray  # [segments + 1, candidates]; the last row is for any other segment
    age_ratings: np.ndarray  # [candidates]; NaN where unrated

    @classmethod
    def from_indices(cls, movie_indices: np.ndarray, name: str = FOR_YOU) -> Shelf:
        """Return a shelf of unrated movies that is the same for every segment."""
        count = len(movie_indices)
        allowed_mask = np.ones((1, count), bool)
        return cls(name, movie_indices.astype(np.int32), [], allowed_mask, np.full(count, np.nan))

    def restrict_to(self, movie_mask: np.ndarray) -> Shelf:
        """Return the shelf without the movies outside `movie_mask` ([catalog movies])."""
        candidate_mask = movie_mask[self.movie_indices]
        return replace(
            self,
            movie_indices=self.movie_indices[candidate_mask],
            allowed_mask=np.ascontiguousarray(self.allowed_mask[:, candidate_mask]),
            age_ratings=self.age_ratings[candidate_mask],
        )

    def get_segment_indices(self, segments: pa.Array) -> np.ndarray:
        """Return the row of `allowed_mask` for each of `segments`, in any case and spacing."""
        indices = find_indices(normalize_segments(segments), self.segments)
        return indices.astype(np.int64) % len(self.allowed_mask)


def build_candidate_sets(
    movies: pa.Table,
    availability: pa.Table | None,
    watcher_counts: np.ndarray,
    run_date: dt.date,
    new_days: int,
    *,
    first_watch_times: np.ndarray | None = None,
) -> list[Shelf]:
    """Return the shelves `for_you` and `new_releases`.

    Args:
        movies: The movies table, in catalog order.
        availability: If given, a movie without an open window in it is on no shelf.
        watcher_counts: [movies] distinct watchers.
        run_date: The date on which the rules are evaluated.
        new_days: For how many days after its arrival a movie is a new release.
        first_watch_times: [movies] seconds since 1970; NaN where unknown.
    """
    withdrawn_mask = movies["withdrawn"].fill_null(False).to_numpy()
    released_mask = ~withdrawn_mask & ~(_count_days_since(movies["available_from"], run_date) < 0)
    if first_watch_times is None:
        first_watch_times = np.full(len(movies), np.nan)
    # A user who watches the whole catalog, such as a bot, is no evidence about any one movie.
    watched_mask = watcher_counts > watcher_counts[released_mask].min(initial=1)
    new_mask = _find_recent_arrivals(movies, watched_mask, first_watch_times, run_date, new_days)
    segments: list[str] = []
    allowed_mask = released_mask[None]
    if availability is not None:
        segments = sorted(set(normalize_segments(availability["segment"]).drop_null().to_pylist()))
        open_mask, previously_open_mask = (
            _find_open_movies(availability, segments, movies["movie_id"], date)
            for date in (run_date, run_date - dt.timedelta(days=new_days))
        )
        # A renewed license is no arrival: the movie was already open `new_days` ago.
        allowed_mask, new_mask = allowed_mask & open_mask, new_mask | ~previously_open_mask
    movie_indices = np.arange(len(movies), dtype=np.int32)
    age_ratings = np.full(len(movies), np.nan)
    if "age_rating" in movies.column_names:  # The catalog of a format 1 model lacks it.
        age_ratings = movies["age_rating"].cast(pa.float64()).to_numpy()
    return [
        Shelf(name, movie_indices, segments, mask, age_ratings).restrict_to(mask.any(0))
        for name, mask in ((FOR_YOU, allowed_mask), (NEW_RELEASES, allowed_mask & new_mask))
    ]


def find_open_windows(windows: pa.Table, date: dt.date) -> np.ndarray:
    """Return a mask of the rows whose `available_from` to `available_until` includes `date`."""
    started_mask = ~(_count_days_since(windows["available_from"], date) < 0)
    return started_mask & ~(_count_days_since(windows["available_until"], date) > 0)


def _find_recent_arrivals(
    movies: pa.Table,
    watched_mask: np.ndarray,
    first_watch_times: np.ndarray,
    run_date: dt.date,
    new_days: int,
) -> np.ndarray:
    """Return a [movies] mask, from `available_from`, else `added_at`, else year and first watch."""
    days_available = _count_days_since(movies["available_from"], run_date)
    # Negative for a movie ingested after the date of a backfill, which is new to that run too.
    days_stored = _count_days_since(movies["added_at"].cast(pa.date32()), run_date)
    days_watched = (run_date - dt.date(1970, 1, 1)).days - first_watch_times // 86_400
    years = movies["year"].cast(pa.float64()).to_numpy()
    recent_year_mask = years >= (run_date - RECENT_YEAR_MARGIN).year
    # An earlier watch shows that a late load only completed the catalog.
    added_mask = (days_stored < new_days) & ~(watched_mask & (days_watched >= new_days))
    inferred_mask = recent_year_mask & (~watched_mask | (days_watched < new_days))
    if np.isnan(years).all() and np.isnan(days_available).all():
        inferred_mask = ~watched_mask
    return np.where(np.isnan(days_available), added_mask | inferred_mask, days_available < new_days)


def _find_open_movies(
    availability: pa.Table, segments: list[str], movie_ids: pa.ChunkedArray, date: dt.date
) -> np.ndarray:
    """Return a [segments + 1, movies] mask of the movies that have an open window on `date`."""
    windows = availability.filter(find_open_windows(availability, date))
    movie_indices = find_indices(normalize_ids(windows["movie_id"]), normalize_ids(movie_ids))
    segment_indices = find_indices(normalize_segments(windows["segment"]), segments)
    known_mask = movie_indices >= 0
    open_mask = np.zeros((len(segments) + 1, len(movie_ids)), bool)
    # A window without a segment has index -1, the last row, and applies to every segment.
    open_mask[segment_indices[known_mask], movie_indices[known_mask]] = True
    return open_mask | open_mask[-1]


def _count_days_since(dates: pa.ChunkedArray, date: dt.date) -> np.ndarray:
    """Return the days from each of `dates` to `date`; NaN for a null."""
    return pc.days_between(dates, pa.scalar(date, pa.date32())).cast(pa.float64()).to_numpy()
