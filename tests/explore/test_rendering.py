import html
import io
import re

import pytest
from rich.console import Console

from mlam.explore.presentation import format_signed
from mlam.explore.terminal import render_report

MARKUP = "<script>x</script> [bold]千と千尋[/] \x1b[2J :smile: {{ 7 }}"


@pytest.fixture(scope="module")
def comparison(recommender):
    return recommender.draft(MARKUP, f"The vault {MARKUP}", [MARKUP]).compare(["u1", "u2"])


@pytest.fixture(scope="module")
def explanation(recommender):
    return recommender.explain("u1", recommender.recommend("u1").movie_id[0])


def render_text(report, **options):
    output = io.StringIO()
    Console(file=output, width=200, **options).print(render_report(report))
    return output.getvalue()


def test_page_escapes_text_and_is_self_contained(comparison):
    for page in comparison.to_html(), comparison._repr_html_():
        assert not re.search(r"<script|<link|<img|src=|href=|url\(|@import", page)
        assert f'<h1 dir="auto">{html.escape(MARKUP)}</h1>' in page
    assert comparison.to_html().startswith("<!doctype html>")
    assert "<body" not in comparison._repr_html_()


def test_terminal_ignores_markup_and_escape_codes(comparison):
    text = render_text(comparison, force_terminal=True)
    assert MARKUP.replace("\x1b", " ") in text
    assert "\x1b[2J" not in text


def test_strongest_word_is_shaded_at_full_strength(explanation):
    strongest = explanation.words.loc[explanation.words.effect.abs().idxmax()]
    sign, word = "up" if strongest.effect > 0 else "down", html.escape(strongest.text)
    mark = rf'<mark class="{sign}" style="--strength:1.0"[^>]*>{word}</mark>'
    assert re.search(mark, explanation.to_html().replace("&#39;", "&#x27;"))
    summary = f"{explanation.title} for u1: {explanation.score:.2f}. Number 1 in For you."
    assert repr(explanation) == f"{summary} {explanation.reason}"


def test_page_and_terminal_show_relative_parts_and_shared_values(explanation):
    page = re.sub(r"\s*<[^>]+>\s*", " ", html.unescape(explanation.to_html()))
    text = render_text(explanation.report)
    trend = re.escape(format_signed(explanation.relative_parts["trend_score"]))
    assert re.search(rf"Trend\s+{trend}", page)
    assert re.search(rf"{trend} Trend", text)
    link = explanation.watch_links[0]
    labels = [*link.people, *(f"“{word}”" for word in link.words), *link.genres]
    assert labels
    assert all(label in page.split("In common")[1] for label in labels)
    assert ", ".join(labels) in text
