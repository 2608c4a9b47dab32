"""Each block of docs/sql-recipes.md, on Spark, against the same answer computed in pandas."""

import re
from pathlib import Path
from types import SimpleNamespace

import pyarrow.compute as pc
import pytest

import mlam
from mlam.settings import load_settings
from mlam.storage.store import Store

PAGE = (Path(__file__).parents[1] / "docs" / "sql-recipes.md").read_text("utf-8")
RECIPES = dict(re.findall(r"^## ([^\n]+)\n.*?```sql\n(.*?)```", PAGE, re.M | re.S))
CHECKS = {}


def register_check(heading):
    return lambda check: CHECKS.setdefault(heading, check)


@pytest.fixture(scope="module")
def home(demo_home, tmp_path_factory):
    """The demo, in which u2 has the same lists on both dates. Any other list may have changed."""
    directory = demo_home.copy(tmp_path_factory.mktemp("recipes") / "home")
    table = Store(load_settings(directory)).output(None)
    yesterday, today = table.list_run_dates()
    rows = table.read()
    source_mask = (pc.field("user_id") == "u2") == (pc.field("run_date") == today)
    table.replace(rows.filter(source_mask).drop_columns("run_date"), {"run_date": yesterday})
    return directory


@pytest.fixture(scope="module")
def tables(home):
    store = Store(load_settings(home))
    names = "recommendations", "watches", "similar_movies", "audiences"
    frames = {name: store.table(name).read().to_pandas() for name in names}
    rows = frames["recommendations"].sort_values("rank")
    (_, yesterday), (_, tonight) = rows[rows.shelf == "for_you"].groupby("run_date")
    new = rows[(rows.shelf == "new_releases") & (rows.run_date == rows.run_date.max())]
    u1 = tonight[tonight.user_id == "u1"]
    return SimpleNamespace(**frames, yesterday=yesterday, tonight=tonight, new=new, u1=u1)


def test_every_block_has_a_check():
    assert RECIPES.keys() == CHECKS.keys()
    assert len(RECIPES) == PAGE.count("```sql")


@pytest.mark.parametrize("heading", RECIPES)
def test_recipe_matches_pandas(heading, home, tables):
    result = mlam.query(RECIPES[heading], home)
    assert len(result)
    CHECKS[heading](result, tables)


@register_check("One user's list")
def check_user_list(result, tables):
    assert result.to_numpy().tolist() == tables.u1[["rank", "title", "reason"]].to_numpy().tolist()


@register_check("One row for each user")
def check_nested_lists(result, tables):
    actual = {row.user_id: [movie["title"] for movie in row.movies] for row in result.itertuples()}
    assert actual == tables.tonight.groupby("user_id").title.agg(list).to_dict()


@register_check("The lists that changed since yesterday")
def check_changed_lists(result, tables):
    previous, latest = (
        rows.groupby("user_id").movie_id.agg(list).to_dict()
        for rows in (tables.yesterday, tables.tonight)
    )
    expected = {user_id: ids for user_id, ids in latest.items() if ids != previous.get(user_id)}
    assert dict(zip(result.user_id, map(list, result.movie_ids), strict=True)) == expected
    assert len(expected) < len(latest)


@register_check("The best sentence, words and watch behind each row")
def check_attributions(result, tables):
    assert result.sentence.tolist() == [
        s[0]["text"] if len(s) else None for s in tables.u1.sentences
    ]
    assert list(map(list, result.words)) == [
        [w["text"] for w in words] for words in tables.u1.words
    ]


@register_check("Coverage of the catalogue")
def check_coverage(result, tables):
    shown = tables.tonight.movie_id.nunique()
    assert result.iloc[0].tolist() == [200, shown, shown / 200]


@register_check("The most recommended movies")
def check_most_recommended(result, tables):
    shares = tables.tonight.movie_id.value_counts()[:10] / tables.tonight.user_id.nunique()
    assert result.share_of_lists.tolist() == pytest.approx(shares.tolist())


@register_check("Exposure of new releases")
def check_exposure(result, tables):
    assert (
        result.set_index("movie_id").as_new.to_dict()
        == tables.new.movie_id.value_counts().to_dict()
    )
    assert result.in_for_you.sum() == tables.tonight.movie_id.isin(tables.new.movie_id).sum()


@register_check("Change since the night before")
def check_kept_share(result, tables):
    kept = len(tables.tonight.merge(tables.yesterday, on=["user_id", "movie_id"])) / len(
        tables.tonight
    )
    assert result.kept.tolist() == pytest.approx([0, kept])


@register_check("What drives the lists")
def check_score_parts(result, tables):
    story = tables.tonight.groupby("reason_type").story_score.mean().to_dict()
    assert result.set_index("reason_type").story.to_dict() == pytest.approx(story, abs=1e-4)
    assert result.row_count.sum() == len(tables.tonight)


@register_check("The most attractive people")
def check_cast_effects(result, tables):
    shown = tables.tonight.cast_members.explode().dropna()
    effects = shown.str["effect"].groupby(shown.str["text"].to_numpy()).sum().nlargest(10)
    assert result.person.tolist() == effects.index.tolist()


@register_check("Lists that were followed by a watch")
def check_hit_rate(result, tables):
    later = tables.watches[tables.watches.watched_at.dt.date > tables.yesterday.run_date.max()]
    hit_count = tables.yesterday.merge(later, on=["user_id", "movie_id"]).user_id.nunique()
    assert result.hit_rate.tolist() == pytest.approx(
        [hit_count / tables.yesterday.user_id.nunique(), 0]
    )


@register_check("Movies like this one")
def check_similar_movies(result, tables):
    expected = tables.similar_movies.query("movie_id == 'm1'").nlargest(10, "similarity")
    assert result.title.tolist() == expected.title.tolist()


@register_check("Whom to tell about each new movie")
def check_audiences(result, tables):
    ranked = tables.audiences.sort_values(["movie_id", "rank"])
    assert result.user_id.tolist() == ranked.groupby("movie_id").head(3).user_id.tolist()
