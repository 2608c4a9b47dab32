import datetime as dt
import gzip
import json
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mlam.errors import InputError
from mlam.ingestion.reader import read_ids, read_table
from mlam.settings import load_settings

DATA = Path(__file__).parents[3] / "shared" / "data"
LENIENT = "ingest.max_rejected=1"
ROWS = [{"movie_id": "007", "title": "Café"}, {"movie_id": "7", "title": "B"}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.CSV", "Export\n\nTitle;Movie ID\nCafé;007\n;\n  \nB;7\r\n"),
        ("m.csv", 'id, title\r007, "Café"\r7, B'),
        ("m.tsv.gz", gzip.compress("id\ttitle\n007\tCafé\n7\tB\n7\tB\n".encode(), mtime=0)),
        ("m.dat", "id\ttitle\n007\tCafe\u0301\n7\tB\n"),
        ("m.jsonl", '{"id": "007", "title": "Café"}\n\n{"title": "B", "id": 7}\n'),
        ("m.json", "\n".join(map(json.dumps, ROWS))),
        ("m[1]'s.json", json.dumps({"data": ROWS}, indent=1)),
    ],
)
def test_text_formats_give_the_same_rows(load_file, name, content):
    parsed, rows = load_file("movies", content, name=name)
    assert rows == ROWS
    assert (parsed.columns, parsed.counts.stored, parsed.rejected.num_rows) == (
        ["movie_id", "title"],
        2,
        0,
    )
    assert list(parsed.path.parent.iterdir()) == [parsed.path]


def test_quotes_line_breaks_and_a_byte_order_mark(load_file):
    text = '\ufefftitle,movieId\r\n"The ""Best"" Day, Ever",0\r\n"Two\nLines",-1\r\n=1+1,it\'s\r\n'
    assert {row["movie_id"]: row["title"] for row in load_file("movies", text)[1]} == {
        "0": 'The "Best" Day, Ever',
        "-1": "Two\nLines",
        "it's": "=1+1",
    }


def test_a_space_after_each_separator_is_not_part_of_the_value(load_file):
    _, rows = load_file("movies", 'title, id, story\nA, 1, "B, C"\nA, 2,"B, C"\n')
    assert rows == [{"movie_id": movie, "title": "A", "story": "B, C"} for movie in "12"]


def test_ids_lose_only_surrounding_spaces_and_a_float_suffix(load_file):
    ids = ["007", "7", "9007199254740993", "NA", "é"]
    _, rows = load_file("watches", "movieId,userId\n" + "".join(f"1.0, {user}\t\n" for user in ids))
    assert rows == [{"user_id": user, "movie_id": "1"} for user in ids]


def test_partitioned_parquet_directory_loads(load_file, tmp_path):
    part = tmp_path / "plays" / "user_id=007"
    part.mkdir(parents=True)
    pq.write_table(
        pa.table({"item_id": [7.0], "ts": [86400 * 10**4], "stars": [4]}), part / "a.parquet"
    )
    parsed, [row] = load_file("watches", part.parent)
    assert (row["user_id"], row["movie_id"], row["watched_at"].year) == ("007", "7", 1997)
    assert pq.read_schema(parsed.path).types[2:] == [pa.timestamp("us", "UTC"), pa.float32()]
    (part.parent / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta table"):
        load_file("watches", part.parent)


def test_movielens_files_are_utf_8_with_the_year_in_the_title(load_file):
    text = '1::"Café": A, B (1995)::War|Drama\n'
    with pytest.raises(InputError, match=r"ingest\.encoding"):
        load_file("movies", text.encode("latin-1"), name="m.dat")
    _, rows = load_file("movies", text, name="m.dat")
    assert rows == [
        {"movie_id": "1", "title": '"Café": A, B (1995)', "genres": ["War", "Drama"], "year": 1995}
    ]


def test_corrected_titles_do_not_erase_years(load_file):
    assert load_file("movies", "id,title\n1,A (1995)\n2,B\n")[0].columns == ["movie_id", "title"]


def test_a_catalogue_without_ids_is_keyed_by_title_and_year(load_file):
    _, movies = load_file("movies", "Title,Year\nDune,1984\nDune,2021\n")
    mapping = "columns.watches.movie_id=[title, year]"
    _, [watch] = load_file("watches", "user,title,year\nu,Dune,2021\n", mapping)
    assert [movie["movie_id"] for movie in movies] == ["Dune (1984)", watch["movie_id"]]


def test_another_encoding_is_named_not_guessed(load_file):
    content = "id,title\n007,Café\n7,B\n".encode("cp1252")
    with pytest.raises(InputError, match=r"ingest\.encoding"):
        load_file("movies", content)
    assert load_file("movies", content, "ingest.encoding=cp1252")[1] == ROWS


@pytest.mark.parametrize("step", [1, -1])
def test_a_repeated_watch_counts_once_in_any_order(load_file, step):
    lines = [f"u,m,2024-01-01,{n % 5 + 1},{n}\n" for n in range(1000)][::step]
    _, rows = load_file("watches", "user,movie,date,rating,weight\n" + "".join(lines))
    assert [(row["rating"], row["weight"]) for row in rows] == [(5, 999)]


def test_rejected_rows_keep_their_text_and_reason(load_file):
    text = "user_id,movie_id\na,1\n,2\nb,3,4\nc\nuser_id,movie_id\n"
    parsed, rows = load_file("blocks", text, LENIENT)
    assert rows == [{"user_id": "a", "movie_id": "1"}]
    assert [tuple(row.values()) for row in parsed.rejected.to_pylist()] == [
        ("c", "the line has fewer than 2 fields"),
        ("b,3,4", "the line has more than 2 fields"),
        ('{"user_id":"user_id","movie_id":"movie_id"}', "the line repeats the header"),
        ('{"user_id":null,"movie_id":"2"}', "user_id is empty"),
    ]


def test_a_broken_json_line_is_rejected_alone(load_file):
    text = '{"user_id": 9007199254740993}\n{"user_id": \n'
    parsed, rows = load_file("users", text, LENIENT, name="u.jsonl")
    assert rows == [{"user_id": "9007199254740993"}]
    assert parsed.rejected["record"].to_pylist() == ['{"user_id": ']


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", "", "empty"),
        ("m.csv", "id,title\n", "no rows"),
        ("m.csv", "id,title\n,A\n", "no valid rows.*id is empty"),
        ("m.csv", "id,title\n1,A\n2,\n", r"1 of its 2 rows.*ingest\.max_rejected"),
        ("m.csv", 'id,title\n1,A\n2,"B\n3,C\n4,D\n', "1 of its 4 rows.*quote is not closed"),
        ("m.csv", "id,title\n1,A\n42,B\n42,C\n", r"share the movie_id '42' \(lines 3 and 4"),
        (
            "m.csv",
            'title,year,plot\nA,1990,"x\ny"\n\nA,1990,z\n',
            r"title and year 'A .1990.' .lines 2 and 5",
        ),
        ("m.csv", "film_code,title\n1,A\n", "columns.movies.movie_id"),
        ("m.csv.gz", "id,title\n", "cannot be read"),
        ("m.parquet", "id,title\n", "cannot be read"),
        ("m.json", "[{", "not valid JSON"),
        ("m.xlsx", "", "workbook cannot be read"),
        ("m.pdf", "", "must end in"),
    ],
)
def test_unusable_files_are_refused_with_the_cause(load_file, name, content, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        load_file("movies", content, name=name)


def test_read_ids_refuses_any_invalid_row(tmp_path):
    path, settings = tmp_path / "ids.csv", load_settings(tmp_path)
    path.write_text("userId\n7\n007\n\n7\nNA\n")
    assert read_ids(path, "user_id", settings) == ["007", "7", "NA"]
    with pytest.raises(InputError, match="no movie_id column"):
        read_ids(path, "movie_id", settings)
    path.write_text("user_id\n7\n8,9\n")
    with pytest.raises(InputError, match="1 of its 2 rows"):
        read_ids(path, "user_id", settings)


@pytest.mark.skipif(not DATA.exists(), reason="the real data is not here")
@pytest.mark.parametrize(
    ("kind", "name", "count", "rejected", "columns"),
    [
        ("movies", "catalogues/imdb_top_1000.csv", 999, 1, 7),
        ("movies", "catalogues/netflix_titles.csv", 8807, 0, 8),
        ("movies", "catalogues/wiki_movie_plots_sample.csv", 1999, 0, 6),
        ("movies", "ml-1m/movies.parquet", 3883, 0, 6),
        ("movies", "ml-1m/raw/movielens_abstract_cast.json", 3301, 0, 3),
        ("movies", "ml-latest-small/movies.csv", 9742, 0, 4),
        ("movies", "ml-latest-small/movies_enriched.csv", 9742, 0, 6),
        ("watches", "ml-1m/raw/ratings_users_1_2999.dat.gz", 487_650, 0, 4),
        ("watches", "ml-1m/watches.parquet", 1_000_209, 0, 4),
        ("watches", "ml-latest-small/ratings.csv", 100_836, 0, 4),
    ],
)
def test_real_files_load_with_no_settings(load_file, kind, name, count, rejected, columns):
    parsed, _ = load_file(kind, DATA / name)
    assert (parsed.counts.stored, parsed.rejected.num_rows, len(parsed.columns)) == (
        count,
        rejected,
        columns,
    )


def test_null_markers_and_rounded_numbers_are_not_ids(load_file):
    text = "user_id\nNULL\n\\N\n1.23457E+11\nNA\n"
    parsed, rows = load_file("users", text, LENIENT)
    assert (rows, parsed.counts.rejected) == ([{"user_id": "NA"}], 3)


def test_title_key_uses_the_year_of_a_release_date_unless_the_full_date_is_stored(load_file):
    text = "title,release_date\nCarol,2015-11-20\nRoom,2015-10-16\n"
    _, rows = load_file("movies", text, catalog_ids={"Room (2015-10-16)"})
    assert [row["movie_id"] for row in rows] == ["Carol (2015)", "Room (2015-10-16)"]


def test_file_without_header_needs_the_header_setting(load_file):
    text, setting = (
        "196\t242\t3\t881250949\n186\t302\t3\t891717742\n",
        "ingest.header=[user,item,rating,ts]",
    )
    with pytest.raises(InputError, match=r"no header.*ingest\.header"):
        load_file("watches", text, name="u.data")
    assert [row["user_id"] for row in load_file("watches", text, setting, name="u.data")[1]] == [
        "186",
        "196",
    ]
    swapped = "ingest.header=[item,user,rating,ts]"
    assert (
        load_file("watches", text.replace("\t", "::"), swapped, name="r.dat")[1][0]["user_id"]
        == "242"
    )
    assert load_file("movies", "id,title\n007,Café\n7,B\n", setting)[1] == ROWS


def test_spark_csv_directory_loads_with_backslash_escapes(load_file, tmp_path):
    parts = {
        "_SUCCESS": "",
        ".part-0.csv.crc": "crc",
        "year=1990/part-0.csv": 'id,title\nm1,"The \\"Ninth\\" Orchard"\nm2,"A, \\\\ \\"B\\""\n',
        "year=1990/part-1.csv": "",
        "year=1991/part-0.csv": "title,id\nC,m3\n",
        "year=1991/part-1.csv": "id,title\n",
    }
    for name, text in parts.items():
        (tmp_path / "out" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "out" / name).write_text(text)
    assert [tuple(row.values()) for row in load_file("movies", tmp_path / "out")[1]] == [
        ("m1", 'The "Ninth" Orchard', 1990),
        ("m2", 'A, \\ "B"', 1990),
        ("m3", "C", 1991),
    ]


def test_workbook_loads_its_first_sheet(load_file, tmp_path):
    workbook = openpyxl.Workbook()
    for row in (
        ["Viewing report"],
        [],
        ["User", "Movie", "Date", "Time", "Duration"],
        ["007", 12345678901, dt.date(2024, 3, 1), dt.time(21, 30), dt.timedelta(minutes=95)],
    ):
        workbook.active.append(row)
    workbook.create_sheet().append(["user", "movie"])
    workbook.save(tmp_path / "w.xlsx")
    _, [row] = load_file("watches", tmp_path / "w.xlsx")
    assert list(row.values()) == [
        "007",
        "12345678901",
        dt.datetime(2024, 3, 1, 21, 30, tzinfo=dt.UTC),
        95,
    ]


def test_read_table_parses_like_a_file_and_keeps_overlapping_windows(default_settings):
    table = pa.table({"item_id": [7.0, 7.0, None], "until": ["2030-01-01", "2030-02-01", None]})
    rows, _ = read_table("availability", table, default_settings)
    assert [tuple(row.values()) for row in rows.to_pylist()] == [
        ("7", dt.date(2030, month, 1)) for month in (1, 2)
    ]
