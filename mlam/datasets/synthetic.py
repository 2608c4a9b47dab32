"""A seeded synthetic catalogue with watches, for the demo, the tests and the benchmarks.

Each user prefers two themes, a niche within each, two stars, and two latent factors that no
content reveals. A watch follows one of those, a current hit, overall popularity, or the previous
part of a series.
"""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mlam.datasets.synthetic_schedule import Schedule
from mlam.datasets.synthetic_text import TextGenerator, get_theme_words, load_phrases
from mlam.datasets.synthetic_watches import Preferences, sample_watches
from mlam.errors import SettingsError

_LATENT_FACTORS = 24
_MOVIES_PER_STAR = 8
# Half of the movies are in a niche, so a niche has about 8.
_MOVIES_PER_NICHE = 16
_PEOPLE_PER_NICHE = 3
_SUBPLOT_SHARE = 0.4
_SERIES_SHARE = 0.15
# The shares of themes, stars and niches in the watches that content drives.
_CONTENT_SHARES = np.array([0.5, 0.25, 0.25])
# A constant: years that followed the calendar would change the decade tags, and so the model.
_LATEST_YEAR = 2026


class Niche(NamedTuple):
    """A few movies of one theme. Each has three of the `words` and two of the `people`."""

    theme: str
    words: tuple[str, ...]
    people: tuple[str, ...]
    movie_ids: tuple[str, ...]


@dataclass(frozen=True)
class SyntheticDataset:
    """The two input tables, and the ground truth that generated them."""

    movies: pa.Table
    watches: pa.Table
    user_themes: dict[str, tuple[str, ...]]
    user_cast: dict[str, tuple[str, ...]]
    # The main theme, then the theme of one sentence if the story has a subplot.
    movie_themes: dict[str, tuple[str, ...]]
    # Normalized by `normalize_word`. They include the words of the theme's niches.
    theme_words: dict[str, frozenset[str]]
    niches: list[Niche]
    user_niches: dict[str, tuple[int, ...]]  # indices into `niches`
    series: list[tuple[str, ...]]  # movie ids, in the order in which they are watched
    hits: dict[str, date]  # the day of each hit's peak


class _Attributes(NamedTuple):
    """Indices per movie or per user, with -1 for none."""

    themes: np.ndarray
    stars: np.ndarray
    niches: np.ndarray
    latent_factors: np.ndarray


def generate_dataset(
    users: int = 1500,
    movies: int = 600,
    watches: int = 60000,
    seed: int = 0,
    end: date | None = None,
    content_share: float = 0.8,
) -> SyntheticDataset:
    """Generate a catalogue and two years of watches.

    Args:
        users, movies, watches: The sizes. There are fewer watches if `movies` is too small.
        seed: Fixes the result, apart from the shift of its dates by `end`.
        end: The day of the last watches; today (UTC) by default.
        content_share: The share of personal preference that stories and casts drive, from 0 to 1.
            It also scales the number of series, whose parts share a protagonist and stars.
    """
    if min(users, movies, watches) < 1 or not 0 <= content_share <= 1:
        raise SettingsError(
            "Expected users, movies and watches of at least 1 and a content_share from 0 to 1, "
            f"got {users}, {movies}, {watches} and {content_share}."
        )
    rng, text = np.random.default_rng(seed), TextGenerator(movies, seed)
    last_day = np.datetime64(end or datetime.now(UTC).date(), "D")
    theme_names = list(load_phrases()["themes"])
    counts = len(theme_names), max(2, movies // _MOVIES_PER_STAR), movies // _MOVIES_PER_NICHE
    theme_count, star_count, niche_count = counts
    user_ids = [f"u{index + 1}" for index in range(users)]
    movie_ids = [f"m{index + 1}" for index in range(movies)]

    schedule = Schedule.generate(rng, movies, _SERIES_SHARE * content_share)
    movie_attributes = _sample_movie_attributes(rng, schedule.get_first_parts(), *counts)
    user_attributes = _sample_user_attributes(rng, users, *counts)
    preferences = _build_preferences(movie_attributes, user_attributes, content_share, *counts)

    people = text.generate_people(star_count + _PEOPLE_PER_NICHE * niche_count + 3 * movies + 6)
    niches, theme_words = [], get_theme_words()
    for index in range(niche_count):
        theme = theme_names[index % theme_count]
        words = text.generate_niche_words(theme, index // theme_count)
        niche_people = [people.pop() for _ in range(_PEOPLE_PER_NICHE)]
        members = [movie_ids[movie] for movie in np.flatnonzero(movie_attributes.niches == index)]
        niches.append(Niche(theme, words, tuple(niche_people), tuple(members)))
        theme_words[theme] |= frozenset(words)

    movie_themes = _look_up_rows(movie_attributes.themes, theme_names)
    movie_niches = [niches[index] if index >= 0 else None for index in movie_attributes.niches]
    titles, stories = _generate_texts(text, schedule, movie_themes, movie_niches)
    genres = {name: theme["genre"][0] for name, theme in load_phrases()["themes"].items()}
    stars, supporting_cast = people[:star_count], people[star_count:]
    catalog = {
        "movie_id": movie_ids,
        "title": titles,
        "story": stories,
        "cast": _sample_casts(
            rng, _look_up_rows(movie_attributes.stars, stars), movie_niches, supporting_cast
        ),
        "genres": [list(dict.fromkeys(genres[name] for name in names)) for names in movie_themes],
        "year": pa.array(_sample_years(rng, schedule), pa.int32()),
        "available_from": pa.array(last_day - schedule.ages.astype("timedelta64[D]"), pa.date32()),
        "withdrawn": np.zeros(movies, bool),
    }

    def index_by_user[T](indices: np.ndarray, values: list[T]) -> dict[str, tuple[T, ...]]:
        return dict(zip(user_ids, _look_up_rows(indices, values), strict=True))

    return SyntheticDataset(
        movies=pa.table(catalog),
        watches=sample_watches(
            rng, preferences, schedule, watches, last_day, pa.array(user_ids), pa.array(movie_ids)
        ),
        user_themes=index_by_user(user_attributes.themes, theme_names),
        user_cast=index_by_user(user_attributes.stars, stars),
        movie_themes=dict(zip(movie_ids, movie_themes, strict=True)),
        theme_words=theme_words,
        niches=niches,
        user_niches=index_by_user(user_attributes.niches, list(range(niche_count))),
        series=[tuple(movie_ids[index] for index in parts) for parts in schedule.series],
        hits={
            movie_ids[index]: (last_day - np.timedelta64(schedule.peak_ages[index], "D")).item()
            for index in np.flatnonzero(schedule.peak_ages >= 0)
        },
    )


def _sample_pairs(rng: np.random.Generator, choice_count: int, row_count: int) -> np.ndarray:
    """Return [row_count, 2] integers below `choice_count`, different within each row."""
    first = rng.integers(choice_count, size=row_count)
    second = (first + rng.integers(1, choice_count, size=row_count)) % choice_count
    return np.column_stack([first, second])


def _sample_niches(
    rng: np.random.Generator, themes: np.ndarray, theme_count: int, niche_count: int
) -> np.ndarray:
    """Return a niche of each of `themes`, or -1. Niche `n` is in theme `n % theme_count`."""
    counts = np.bincount(np.arange(niche_count) % theme_count, minlength=theme_count)[themes]
    return np.where(counts > 0, themes + theme_count * rng.integers(np.maximum(counts, 1)), -1)


def _sample_movie_attributes(
    rng: np.random.Generator,
    first_parts: np.ndarray,
    theme_count: int,
    star_count: int,
    niche_count: int,
) -> _Attributes:
    """A sequel has the attributes of the first part of its series."""
    movie_count = len(first_parts)
    themes = _sample_pairs(rng, theme_count, movie_count)
    themes[rng.random(movie_count) >= _SUBPLOT_SHARE, 1] = -1
    niches = _sample_niches(rng, themes[:, 0], theme_count, niche_count)
    niches[rng.random(movie_count) < 0.5] = -1
    stars = _sample_pairs(rng, star_count, movie_count)
    latent_factors = rng.integers(_LATENT_FACTORS, size=movie_count)
    return _Attributes(*(values[first_parts] for values in (themes, stars, niches, latent_factors)))


def _sample_user_attributes(
    rng: np.random.Generator, user_count: int, theme_count: int, star_count: int, niche_count: int
) -> _Attributes:
    themes = _sample_pairs(rng, theme_count, user_count)
    return _Attributes(
        themes,
        _sample_pairs(rng, star_count, user_count),
        _sample_niches(rng, themes, theme_count, niche_count),
        _sample_pairs(rng, _LATENT_FACTORS, user_count),
    )


def _build_preferences(
    movies: _Attributes, users: _Attributes, content_share: float, *counts: int
) -> Preferences:
    """Number the themes, stars, niches and latent factors consecutively, as groups."""
    offsets = np.cumsum([0, *counts])

    def number_groups(attributes: _Attributes) -> np.ndarray:
        pairs = zip(attributes, offsets, strict=True)
        return np.column_stack([np.where(kind >= 0, kind + offset, -1) for kind, offset in pairs])

    user_groups = number_groups(users)
    # A theme without niches takes its niche's share.
    user_groups[:, 4:6] = np.where(users.niches >= 0, user_groups[:, 4:6], users.themes)
    return Preferences(
        group_count=offsets[-1] + _LATENT_FACTORS,
        movie_groups=number_groups(movies),
        # A subplot attracts less than a main theme.
        membership_weights=np.array([1, 0.3, 1, 1, 1, 1]),
        user_groups=user_groups,
        probabilities=np.repeat([*(content_share * _CONTENT_SHARES), 1 - content_share], 2) / 2,
    )


def _generate_texts(
    text: TextGenerator,
    schedule: Schedule,
    themes: list[tuple[str, ...]],
    niches: list[Niche | None],
) -> tuple[list[str], list[str]]:
    """Return titles and stories. A series shares its protagonist, and numbers its title."""
    protagonists = [text.generate_protagonist() for _ in themes]
    titles = [text.generate_title(own[0], protagonists[index]) for index, own in enumerate(themes)]
    for first, *sequels in schedule.series:
        for number, sequel in enumerate(sequels, 2):
            titles[sequel], protagonists[sequel] = f"{titles[first]} {number}", protagonists[first]
    return titles, [
        text.generate_story(own, protagonist, niche.words if niche else ())
        for own, protagonist, niche in zip(themes, protagonists, niches, strict=True)
    ]


def _sample_casts(
    rng: np.random.Generator,
    stars: list[tuple[str, ...]],
    niches: list[Niche | None],
    supporting_cast: list[str],
) -> list[list[str]]:
    """Return 4 to 8 people per movie: its stars, people of its niche, then supporting cast."""
    support = _look_up_rows(
        rng.integers(len(supporting_cast), size=(len(stars), 6)), supporting_cast
    )
    niche_pairs = _sample_pairs(rng, _PEOPLE_PER_NICHE, len(stars))
    sizes = rng.integers(4, 9, size=len(stars))
    casts = []
    for index, niche in enumerate(niches):
        niche_people = [niche.people[person] for person in niche_pairs[index]] if niche else []
        people = [*stars[index], *niche_people, *support[index]]
        casts.append(list(dict.fromkeys(people[: sizes[index]])))
    return casts


def _sample_years(rng: np.random.Generator, schedule: Schedule) -> np.ndarray:
    """Half of the movies launch in their year of production, and the others years later."""
    count = len(schedule.ages)
    delays = rng.geometric(0.12, count) * (rng.random(count) < 0.5)
    return _LATEST_YEAR - schedule.ages // 365 - delays[schedule.get_first_parts()]


def _look_up_rows[Value](indices: np.ndarray, values: list[Value]) -> list[tuple[Value, ...]]:
    """Return the `values` at each row of `indices`, without the -1 padding."""
    return [tuple(values[index] for index in row if index >= 0) for row in indices.tolist()]
