import json
from datetime import UTC, date, datetime

import pytest

from mlam.errors import InputError, SettingsError

LENIENT = "ingest.max_rejected=1"


def format_watches(column, values):
    rows = (f"{number:02};m;{value}\n" for number, value in enumerate(values))
    return f"user_id;movie_id;{column}\n" + "".join(rows)


def test_time_formats_give_the_same_instant(load_file):
    forms = [
        "2024-03-25 12:00:00",
        "2024/3/25 12:00",
        "2024-03-25T14:00:00+02:00",
        "2024-03-25 07:00:00 -0500",
        "2024-03-25T12:00:00.000Z",
        "2024-03-25 12:00:00 UTC",
        "1711368000",
        "1711368000.0",
        "1711368000000",
        "1711368000000000",
        "1711368000000000000",
        "20240325120000",
        "45376.5",
        "25-Mar-24 12:00",
        "March 25, 2024 12:00 PM",
        "25.03.2024 12:00",
        "25/3/24 12:00:00",
    ]
    _, rows = load_file("watches", format_watches("timestamp", forms))
    assert [row["watched_at"] for row in rows] == [datetime(2024, 3, 25, 12, tzinfo=UTC)] * 17


@pytest.mark.parametrize(
    ("values", "overrides", "month"),
    [
        (["01/02/2024", "25/02/2024"], [], 2),
        (["01/02/2024", "2/25/2024"], [], 1),
        (["01/02/2024 10:30"], ["ingest.date_format=%d/%m/%Y"], 2),
    ],
)
def test_day_month_order_comes_from_column_or_setting(load_file, values, overrides, month):
    _, rows = load_file("watches", format_watches("date", values), *overrides)
    assert rows[0]["watched_at"].month == month


@pytest.mark.parametrize("values", [["01/02/2024"], ["25/02/2024", "02/25/2024"]])
def test_ambiguous_dates_are_refused_with_the_fix(load_file, values):
    with pytest.raises(InputError, match=rf"{values[0]}.*ingest\.date_format"):
        load_file("watches", format_watches("date", values))


def test_invalid_date_format_names_its_setting(load_file):
    with pytest.raises(SettingsError, match=r"ingest\.date_format"):
        load_file("watches", format_watches("date", ["01/02/2024"]), "ingest.date_format=%Q")


def test_impossible_times_are_rejected_and_missing_ones_kept(load_file):
    values = ["", "NULL", "2024-02-30", "soon", "0", "0001-01-01", "1e30", "inf"]
    parsed, rows = load_file("watches", format_watches("date", values), LENIENT)
    assert [row["watched_at"] for row in rows] == [None, None]
    assert parsed.rejected.num_rows == 6


def test_numbers_are_read_only_when_they_have_one_meaning(load_file):
    good = {
        "4,5": 4.5,
        "1,250.5": 1250.5,
        "1.250,5": 1250.5,
        "1e2": 100,
        "1 250": 1250,
        "01:35:15": 95.25,
        "n/a": None,
    }
    bad = ["-1", "1,250", "1.250", "about 3", "inf"]
    parsed, rows = load_file("watches", format_watches("weight", [*good, *bad]), LENIENT)
    assert [row["weight"] for row in rows] == list(good.values())
    assert parsed.rejected["reason"].to_pylist() == [
        f'weight "{value}" is not a number from 0 up' for value in bad
    ]


def test_years_flags_and_missing_stories(load_file):
    text = "id,year,withdrawn,story\n1,1995.0,yes,NA\n2,2001-05-04,,Hi.\n3,,0,\n4,PG,,\n5,,maybe,\n"
    parsed, rows = load_file("movies", text, LENIENT)
    assert [(row["year"], row["withdrawn"], row["story"]) for row in rows] == [
        (1995, True, None),
        (2001, None, "Hi."),
        (None, False, None),
    ]
    assert parsed.rejected.num_rows == 2


def test_limits_on_story_and_cast(load_file):
    long_cast = "|".join(f"P{number}" for number in range(501))
    text = f"id,story,cast\n1,{'x' * 50_000},A\n2,{'x' * 50_001},A\n3,x,{long_cast}\n"
    parsed, rows = load_file("movies", text, LENIENT)
    assert [row["movie_id"] for row in rows] == ["1"]
    assert parsed.rejected["reason"].to_pylist() == [
        "cast has more than 500 names",
        "the story is longer than 50,000 characters",
    ]


def test_availability_windows(load_file):
    text = "movie_id,region,from,until\n1,NA,2024-01-01,9999-12-31\n2,,,\n3,,2024-02-01,2024-01-01"
    parsed, rows = load_file("availability", text, LENIENT)
    assert [tuple(row.values()) for row in rows] == [
        ("1", "NA", date(2024, 1, 1), date(9999, 12, 31)),
        ("2", None, None, None),
    ]
    assert parsed.rejected["reason"].to_pylist() == ["the window ends before it starts"]


@pytest.mark.parametrize(
    ("start", "end", "expected_days"),
    [
        ("2024-03-02T00:00+01:00", "2024-03-09T23:59:59-05:00", (2, 9)),
        ("2024-03-02 18:00", "2024-03-09 12:00", (3, 8)),
        ("2024-03-02 00:00", "2024-03-09 23:59", (2, 9)),
    ],
)
def test_window_is_never_wider_than_its_times(load_file, start, end, expected_days):
    _, [row] = load_file("availability", f"movie_id,from,until\n1,{start},{end}\n")
    assert (row["available_from"].day, row["available_until"].day) == expected_days


@pytest.mark.parametrize("overrides", [[], ["columns.watches.watched_at=[date,time]"]])
def test_date_and_time_columns_are_joined(load_file, overrides):
    text = "user,movie,Date,Time,Duration\n1,m,25/03/2024,9:30 PM,01:35:10\n2,m,2024-03-25,21:30,\n"
    _, rows = load_file("watches", text + "3,m,2024-03-25,,\n", *overrides)
    assert [(row["watched_at"].hour, row["watched_at"].minute) for row in rows] == [
        (21, 30),
        (21, 30),
        (0, 0),
    ]
    assert rows[0]["weight"] == pytest.approx(95.2, abs=0.05)


def test_indicator_columns_become_genre_names(load_file):
    text = "id,Action,Comedy,other\n1,1,0,War\n2,0,1.0,\n3,0,0,\n"
    _, rows = load_file("movies", text, "columns.movies.genres=[Action,Comedy,other]")
    assert [row["genres"] for row in rows] == [["Action", "War"], ["Comedy"], []]


def test_json_story_list_is_joined_and_nested_fields_can_be_mapped(load_file):
    movie = {"id": 1, "description": ["A pilot lands.", "She stays."]}
    line = json.dumps(movie | {"details": {"Starring": ["A", "B"]}})
    _, rows = load_file("movies", line, "columns.movies.cast=details.Starring", name="m.jsonl")
    assert rows == [{"movie_id": "1", "story": "A pilot lands. She stays.", "cast": ["A", "B"]}]
    with pytest.raises(InputError, match=r"names details\.Stars"):
        load_file("movies", line, "columns.movies.cast=details.Stars", name="m.jsonl")


def test_rating_column_is_an_age_rating_only_if_it_holds_certificates(load_file):
    parsed, rows = load_file("movies", "id,rating\n1,PG-13\n2,TV-MA\n3,NR\n4,74 min\n5,\n")
    assert [row["age_rating"] for row in rows] == [13, 17, None, None, None]
    assert "2 rows are unrated: rating is '74 min', 'NR'" in parsed.notes
    assert load_file("movies", "id,rating\n1,7\n2,8\n")[0].columns == ["movie_id"]


@pytest.mark.parametrize(
    ("kind", "text", "expected", "reason"),
    [
        ("users", "user_id,age_limit\n1,PG\n2,\n3,child\n", [10, None], "not an age"),
        ("promotions", "movie_id,reach\n1,0.5\n2,25%\n3,25\n", [0.5, 0.25], "from 0 to 1"),
        (
            "impressions",
            "user,movie,ts\n1,m,\n2,m,2024-03-01\n",
            [datetime(2024, 3, 1, tzinfo=UTC)],
            "ts is empty",
        ),
    ],
)
def test_invalid_rule_values_reject_their_row(load_file, kind, text, expected, reason):
    parsed, rows = load_file(kind, text, LENIENT)
    assert [row[parsed.columns[-1]] for row in rows] == expected
    [actual_reason] = parsed.rejected["reason"].to_pylist()
    assert reason in actual_reason


def test_event_types_select_the_watches(load_file):
    text = "user,movie,event_type\n1,m,Watch\n2,m,click\n3,m,click\n"
    parsed, rows = load_file("watches", text)
    assert ([row["user_id"] for row in rows], parsed.counts.skipped) == (["1"], 2)
    assert "event_type: click (2, skipped), Watch (1)" in parsed.notes[-1]
    assert load_file("watches", text, "ingest.event_types=[watch,CLICK]")[0].counts.stored == 3
    with pytest.raises(InputError, match=r"click \(2.*ingest\.event_types"):
        load_file("watches", text.replace("Watch", "buy"))
