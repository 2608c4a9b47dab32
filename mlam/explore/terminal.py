"""Renders explanations for a terminal. All data goes through `_to_text`, so none is markup."""

import unicodedata
from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from mlam.explore.annotations import Span, WatchLink
from mlam.explore.presentation import (
    MIN_SHADED_STRENGTH,
    Scales,
    format_signed,
    list_part_bars,
    list_shared_labels,
    split_cast,
)
from mlam.explore.results import Comparison, Explanation, Lists, UserList

_BAR_WIDTH = 8
# From weak to strong. Each sets the foreground too, to be legible on any terminal background.
_POSITIVE_STYLES = (
    "color(16) on color(194)",
    "color(16) on color(121)",
    "bold color(16) on color(42)",
)
_NEGATIVE_STYLES = (
    "color(16) on color(224)",
    "color(16) on color(217)",
    "bold color(16) on color(209)",
)


def render_report(report: Comparison | Lists) -> RenderableType:
    if isinstance(report, Lists):
        lists = (part for user_list in report.users for part in _render_user_list(user_list))
        return Group(*lists, _to_text(f"{report.source.capitalize()}.", "dim"))
    explanations, scales = report.explanations, Scales.from_explanations(report.explanations)
    table = Table(box=box.SIMPLE_HEAD, expand=True, show_edge=False, pad_edge=False, padding=(0, 2))
    for each in explanations:
        table.add_column(_to_text(f"User {each.user}: score {each.score:.2f}"), ratio=1)
    for sections in zip(*(_render_sections(each, scales) for each in explanations), strict=True):
        if any(sections):
            table.add_row(*sections)
    legend = Text(" ").join(
        [
            Text("raises the score", _POSITIVE_STYLES[1]),
            Text("lowers it", _NEGATIVE_STYLES[1]),
            _to_text(f"{explanations[0].source.capitalize()}.", "dim"),
        ]
    )
    return Group(_to_text(explanations[0].title, "bold"), "", table, "", legend)


def _render_user_list(user_list: UserList) -> Iterator[RenderableType]:
    latest = f", lately {'; '.join(user_list.latest_titles)}" if user_list.latest_titles else ""
    yield _to_text(f"User {user_list.user}", "bold")
    yield _to_text(f"{user_list.watch_count:,} watched{latest}", "dim")
    for name, shelf in user_list.shelves.items():
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for header in "", name, "id", "score", "why":
            table.add_column(header, overflow="fold")
        for each in shelf:
            cells = each.row["rank"], each.title, each.row["movie_id"], f"{each.score:.2f}"
            table.add_row(*(_to_text(str(cell)) for cell in (*cells, each.reason)))
        yield ""
        yield table if shelf else f"{name}: nothing is left to recommend."
    yield ""


def _render_sections(explanation: Explanation, scales: Scales) -> Iterator[RenderableType]:
    status = explanation.standing
    if status.status == "listed":
        summary = f"{status.message} {explanation.reason}"
    else:
        summary = f"Why not this one? {status.message}"
    yield _to_text(summary + ("" if explanation.personal else " This is the average user's view."))
    parts = ((_to_text(bar.label), bar.value) for bar in list_part_bars(explanation))
    yield _render_section("Against a typical candidate", parts, scales.part)
    story = (
        (Text().join(_render_word(span, scales.word) for span in line.spans), line.sentence.effect)
        for line in explanation.content.story
    )
    yield _render_section("Story", story)
    # A pipe drops the shading, so the row's words are also listed.
    words = ((_to_text(word["text"]), word["effect"]) for word in explanation.row["words"])
    yield _render_section("Key words", words, scales.span)
    people, other_names = split_cast(explanation.content.cast)
    cast = _render_section("Cast", ((_to_text(p.text), p.effect) for p in people), scales.span)
    yield Group(cast, _to_text(f"Also {', '.join(other_names)}", "dim")) if other_names else cast
    watches = ((_render_watch(link), link.effect) for link in explanation.watch_links)
    yield _render_section("Because they watched", watches)


def _render_section(
    heading: str, rows: Iterable[tuple[Text, float]], scale: float | None = None
) -> RenderableType:
    """`rows` are texts and their effects. With a `scale`, each gets a bar."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(justify="right", min_width=5, no_wrap=True)
    grid.add_column(overflow="fold")
    for text, effect in rows:
        color = "green" if effect >= 0 else "red"
        length = min(round(_BAR_WIDTH * abs(effect) / scale), _BAR_WIDTH) if scale else 0
        bar = [Text(("█" if effect >= 0 else "░") * length, color)] if scale else []
        grid.add_row(Text(format_signed(effect), color), text, *bar)
    return Group("", Text(heading, "bold"), grid) if grid.row_count else ""


def _render_watch(link: WatchLink) -> Text:
    labels = list_shared_labels(link)
    shared = [_to_text(f"In common: {', '.join(labels)}", "dim")] if labels else []
    return Text("\n").join([_to_text(link.title), *shared])


def _render_word(span: Span, scale: float) -> Text:
    strength = abs(span.effect) / scale
    style = (_POSITIVE_STYLES if span.effect > 0 else _NEGATIVE_STYLES)[min(int(3 * strength), 2)]
    return _to_text(span.text, style if strength >= MIN_SHADED_STRENGTH else "")


def _to_text(text: str, style: str = "") -> Text:
    """Control characters could carry escape codes, so each becomes a space."""
    return Text("".join(" " if unicodedata.category(c) == "Cc" else c for c in text), style)
