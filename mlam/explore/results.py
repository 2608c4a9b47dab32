"""What `explain`, `compare` and `lists` return: objects that render themselves in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from mlam.errors import InputError
from mlam.explore.annotations import AnnotatedContent, Span, WatchLink
from mlam.explore.rank_status import RankStatus
from mlam.ranking.pair_scores import SCORE_PARTS
lazy from mlam.explore.page import render_html


class HtmlResult(ABC):
    def _repr_html_(self) -> str:
        return render_html(self.report, standalone=False)

    def to_html(self) -> str:
        """Return one page that needs no network and runs no script."""
        return render_html(self.report, standalone=True)

    def save(self, path: str | Path) -> None:
        """Write the page of `to_html` to `path`."""
        try:
            Path(path).write_text(self.to_html(), encoding="utf-8")
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None

    @property
    @abstractmethod
    def report(self) -> Comparison | Lists:
        """The object that the renderers take."""


@dataclass(frozen=True, repr=False)
class Explanation(HtmlResult):
    """One user's score for one movie, with the contribution of every token."""

    user: str
    personal: bool  # False where the mean user substitutes for one with no history
    row: dict[str, Any]  # as in the recommendations table
    standing: RankStatus
    typical_parts: dict[str, float]  # the mean over the user's candidates
    content: AnnotatedContent
    watch_links: list[WatchLink]
    source: str

    @property
    def title(self) -> str:
        return self.row["title"] or self.row["movie_id"]

    @property
    def score(self) -> float:
        return self.row["score"]

    @property
    def reason(self) -> str:
        return self.row["reason"]

    @property
    def parts(self) -> pd.Series:
        """The five parts, which sum to `score`."""
        return pd.Series({part: self.row[part] for part in SCORE_PARTS})

    @property
    def relative_parts(self) -> pd.Series:
        """`parts` minus those of the user's typical candidate, as the page shows them."""
        return self.parts - pd.Series(self.typical_parts)

    @property
    def sentences(self) -> pd.DataFrame:
        return _build_span_frame(line.sentence for line in self.content.story)

    @property
    def words(self) -> pd.DataFrame:
        spans = (span for line in self.content.story for span in line.spans)
        return _build_span_frame(span for span in spans if span.attention is not None)

    @property
    def cast(self) -> pd.DataFrame:
        return _build_span_frame(self.content.cast)

    @property
    def tags(self) -> pd.DataFrame:
        return _build_span_frame(self.content.tags)

    @property
    def watches(self) -> pd.DataFrame:
        return pd.DataFrame(self.row["because_watched"], columns=["movie_id", "title", "effect"])

    @property
    def shared(self) -> pd.DataFrame:
        """What the movie shares with each of `watches`, and with the watch that `reason` names."""
        return pd.DataFrame(self.watch_links, columns=WatchLink._fields)

    @property
    def report(self) -> Comparison:
        return Comparison([self])

    def __repr__(self) -> str:
        reason = f" {self.reason}" if self.standing.status == "listed" else ""
        return f"{self.title} for {self.user}: {self.score:.2f}. {self.standing.message}{reason}"


@dataclass(frozen=True, repr=False)
class Comparison(HtmlResult):
    """Several users' explanations of one movie."""

    explanations: list[Explanation]

    @property
    def parts(self) -> pd.DataFrame:
        """The five parts, with one column for each explanation."""
        return pd.concat([each.parts.rename(each.user) for each in self.explanations], axis=1)

    @property
    def report(self) -> Comparison:
        return self

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.explanations))


@dataclass(frozen=True)
class UserList:
    user: str
    watch_count: int
    latest_titles: list[str]
    shelves: dict[str, list[Explanation]]


@dataclass(frozen=True, repr=False)
class Lists(HtmlResult):
    """Some users' shelves, with every row explained."""

    users: list[UserList]
    source: str

    @property
    def report(self) -> Lists:
        return self

    def __repr__(self) -> str:
        shelves = (shelf for user in self.users for shelf in user.shelves.values())
        return "\n".join(repr(each) for shelf in shelves for each in shelf)


def _build_span_frame(spans: Iterable[Span]) -> pd.DataFrame:
    return pd.DataFrame(spans, columns=Span._fields)
