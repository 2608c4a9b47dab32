"""The scales, labels and selections that the page and the terminal share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, Self

from mlam.explore.annotations import Span, WatchLink
from mlam.explore.rank_status import PART_NAMES
from mlam.ranking.pair_scores import SCORE_PARTS

if TYPE_CHECKING:
    from mlam.explore.results import Explanation

# A word below this share of the largest effect is not shaded, so that the strong ones stand out.
MIN_SHADED_STRENGTH = 0.15
MAX_SHOWN_CAST = 8


class PartBar(NamedTuple):
    """Values are relative to the user's typical candidate."""

    label: str
    value: float
    last_ranked_value: float | None  # for an outranked movie


class Scales(NamedTuple):
    """The effects that are drawn at full strength. Explanations side by side share them."""

    part: float
    span: float  # a sentence or a cast member
    word: float

    @classmethod
    def from_explanations(cls, explanations: list[Explanation]) -> Self:
        lines = [line for each in explanations for line in each.content.story]
        cast = [person for each in explanations for person in each.content.cast]
        bars = [bar for each in explanations for bar in list_part_bars(each)]
        return cls(
            _get_max_magnitude(x for bar in bars for x in (bar.value, bar.last_ranked_value or 0)),
            _get_max_magnitude(span.effect for span in [*cast, *(line.sentence for line in lines)]),
            _get_max_magnitude(span.effect for line in lines for span in line.spans),
        )


def list_part_bars(explanation: Explanation) -> list[PartBar]:
    typical, last_ranked = explanation.typical_parts, explanation.standing.last_ranked_parts
    return [
        PartBar(
            name.capitalize(),
            explanation.row[part] - typical[part],
            last_ranked[part] - typical[part] if last_ranked else None,
        )
        for name, part in zip(PART_NAMES, SCORE_PARTS, strict=True)
    ]


def split_cast(cast: list[Span]) -> tuple[list[Span], list[str]]:
    """Return the people with the largest effects, best first, and the names of the others."""
    scored = [person for person in cast if person.attention is not None]
    shown = sorted(scored, key=lambda person: -abs(person.effect))[:MAX_SHOWN_CAST]
    other_names = [person.text for person in cast if person not in shown]
    return sorted(shown, key=lambda person: -person.effect), other_names


def list_shared_labels(link: WatchLink) -> list[str]:
    """Return one short label for each thing that a movie shares with a watch."""
    return [
        *(["same series"] if link.same_series else []),
        *link.people,
        *(f"“{word}”" for word in link.words),
        *link.genres,
        *(["same viewers"] if link.co_watched else []),
    ]


def format_signed(value: float) -> str:
    return f"{value:+.2f}".replace("-", "−") if round(value, 2) else "0.00"


def _get_max_magnitude(effects: Iterable[float]) -> float:
    return max(map(abs, effects), default=0) or 1.0
