"""Whether a movie is on a user's list, and if not, which rule or score keeps it off."""

from typing import NamedTuple, Self

import numpy as np

from mlam.explore.context import ServingContext
from mlam.ranking.candidates import FOR_YOU, NEW_RELEASES
from mlam.ranking.pair_scores import SCORE_PARTS, compute_pair_scores
from mlam.ranking.top_k import sort_top_k
from mlam.ranking.user_batch import UserBatch

PART_NAMES = ("story", "cast", "genres and year", "audience", "trend")
SHELF_NAMES = {FOR_YOU: "For you", NEW_RELEASES: "New releases"}
# A smaller difference would print as 0.00.
_MIN_VISIBLE_GAP = 0.005


class RankStatus(NamedTuple):
    status: str  # listed, outranked, seen, blocked, withdrawn, unavailable or age_restricted
    message: str
    rank: int | None = None
    # For an outranked movie: the lowest movie that is on the list by its score.
    last_ranked_title: str | None = None
    last_ranked_parts: dict[str, float] | None = None

    @classmethod
    def from_rank(cls, rank: int, shelf_name: str = FOR_YOU) -> Self:
        return cls("listed", f"Number {rank} in {SHELF_NAMES[shelf_name]}.", rank)


def compute_rank_status(
    context: ServingContext, user_batch: UserBatch, movie_index: int
) -> RankStatus:
    """`user_batch` holds one user."""
    candidates = context.list_candidates(user_batch)
    if movie_index not in candidates:
        return _describe_exclusion(context, user_batch, movie_index)
    lists, promoted_mask = context.rank(user_batch)
    listed = lists[lists >= 0].tolist()
    if movie_index in listed:
        return RankStatus.from_rank(listed.index(movie_index) + 1)

    user_indices = np.zeros_like(candidates)
    parts = compute_pair_scores(context.scorer, user_batch, user_indices, candidates).parts
    ranked, _ = sort_top_k(candidates[None], parts.sum(1)[None], len(candidates))
    rank = ranked[0].tolist().index(movie_index) + 1
    last_index = (lists[(lists >= 0) & ~promoted_mask].tolist() or listed)[-1]
    last_title = context.title_index.titles[last_index]
    own_parts, last_parts = parts[np.searchsorted(candidates, [movie_index, last_index])]
    gaps = sorted(zip((last_parts - own_parts).tolist(), PART_NAMES, strict=True), reverse=True)
    deficits = [f"{name} (by {gap:.2f})" for gap, name in gaps if gap >= _MIN_VISIBLE_GAP]

    sentences = [f"It ranks {rank:,} of {len(candidates):,}, and the list holds {len(listed)}."]
    if own_parts.sum() > last_parts.sum() and context.settings.diversity:
        sentences.append("It gave way to keep the list varied.")
    elif rank <= len(listed) and promoted_mask.any():
        sentences.append("It gave way to a promotion.")
    elif deficits:
        sentences.append(
            f"Against the last, “{last_title}”, it falls short on {', '.join(deficits)}."
        )
    offsets = user_batch.score_offsets
    if offsets is not None and (discount := -offsets[0, movie_index]) >= _MIN_VISIBLE_GAP:
        sentences.append(f"Impressions without a watch lowered its trend part by {discount:.2f}.")
    new_releases = context.rank(user_batch, NEW_RELEASES)[0][0].tolist()
    if movie_index in new_releases:
        new_rank = new_releases.index(movie_index) + 1
        sentences.append(f"It is number {new_rank} in {SHELF_NAMES[NEW_RELEASES]}.")
    last_ranked_parts = dict(zip(SCORE_PARTS, last_parts.tolist(), strict=True))
    return RankStatus("outranked", " ".join(sentences), rank, last_title, last_ranked_parts)


def _describe_exclusion(
    context: ServingContext, user_batch: UserBatch, movie_index: int
) -> RankStatus:
    users = user_batch.users
    if movie_index in users.interactions.movie_indices:
        return RankStatus("seen", "They have already watched it.")
    if movie_index in users.blocked.movie_indices:
        return RankStatus("blocked", "It is blocked for them.")
    if context.movies["withdrawn"][movie_index].as_py():
        return RankStatus("withdrawn", "It has been withdrawn from the catalogue.")
    age_limit, age_rating = users.age_limits[0], context.scorer.catalog.age_ratings[movie_index]
    if not np.isnan(age_limit) and not age_rating <= age_limit:
        rating = "has no age rating" if np.isnan(age_rating) else f"is rated {age_rating:.0f}"
        message = f"It {rating}, and their age limit is {age_limit:.0f}."
        return RankStatus("age_restricted", message)
    release_date = context.movies["available_from"][movie_index].as_py()
    if release_date and release_date > context.date:
        return RankStatus("unavailable", f"It is not available until {release_date}.")
    segment = users.segments[0].as_py()
    scope = f"in the segment {segment}" if segment else "to users with no segment"
    return RankStatus("unavailable", f"It is not available {scope} on {context.date}.")
