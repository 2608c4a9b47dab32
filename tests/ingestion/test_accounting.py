"""Every line of a file is stored, rejected, repeated or skipped, or the file is refused."""

import csv
import io
import json
import random

import pytest

from mlam.errors import InputError
from mlam.ingestion.accounting import RowCounts
from mlam.storage.tombstones import hash_user_id

LENIENT = "ingest.max_rejected=1"


@pytest.mark.parametrize("closing_index", [None, 40_000])
def test_unclosed_quote_costs_only_its_line(load_file, closing_index):
    lines = [f"u{index},m{index % 100},{1_700_000_000 + index}" for index in range(50_000)]
    lines[20_000] = 'u,"m,1700000000'
    if closing_index:
        lines[closing_index] = 'v,m",1700000000'
    parsed, _ = load_file("watches", "user_id,movie_id,timestamp\n" + "\n".join(lines))
    rejected_count = 1 + bool(closing_index)
    assert parsed.counts == RowCounts(50_000, 50_000 - rejected_count, rejected_count, 0, 0, 0)
    assert parsed.rejected["record"][0].as_py() == lines[20_000]


def test_tab_separated_titles_keep_their_quotes(load_file):
    titles = [
        '"Row Faster" Said the Cook',
        '"Unclosed',
        "Plain",
        'Closed"',
        '"A" and "B"',
        '12" Single',
    ]
    text = "id\ttitle\tyear\n" + "".join(f"{n}\t{title}\t1990\n" for n, title in enumerate(titles))
    _, rows = load_file("movies", text + '9\t"Quoted ""by"" Excel"\t1990\n', name="m.tsv")
    assert [row["title"] for row in rows] == [*titles, 'Quoted "by" Excel']


def test_rows_of_forgotten_users_are_skipped_even_if_invalid(load_file):
    text = "user,movie,rating\nann ,m,1\nann,m,x\nann,m\nbob,m,1\nbob,m,1\nbob,m\n"
    parsed, rows = load_file("watches", text, LENIENT, forgotten_hashes=[hash_user_id("ann")])
    assert parsed.counts == RowCounts(
        6, stored=1, rejected=1, repeated=1, forgotten=3, other_events=0
    )
    assert ([row["user_id"] for row in rows], parsed.rejected["record"].to_pylist()) == (
        ["bob"],
        ["bob,m"],
    )


def test_oversized_line_is_rejected_alone(load_file):
    parsed, rows = load_file("blocks", f"user,movie\nu,{'x' * 2_000_000}\nv,m\n", LENIENT)
    assert rows == [{"user_id": "v", "movie_id": "m"}]
    assert parsed.rejected["reason"].to_pylist() == ["the line is over 2,000,000 characters"]


def test_row_counts_refuse_a_sum_that_differs():
    with pytest.raises(InputError, match="has 3 rows, but 2 were parsed"):
        RowCounts(3, 1, 1, 0, 0, 0)


def format_lines(rows, suffix, quoting):
    if suffix == "jsonl":
        return [json.dumps(dict(zip(rows[0], row, strict=True))) for row in rows[1:]]
    text = io.StringIO()
    csv.writer(text, delimiter=",\t"[suffix == "tsv"], quoting=quoting).writerows(rows)
    return text.getvalue().splitlines()


@pytest.mark.parametrize("seed", range(36))
def test_corrupted_file_is_accounted_for_or_refused(load_file, seed):
    rng, suffix = random.Random(seed), ("csv", "tsv", "jsonl")[seed % 3]
    notes = ["plain", "a, b", 'say "hi"', ""] if seed % 2 else ["plain"]
    rows = [(f"u{index}", f"m{index}", rng.choice(notes), index % 5) for index in range(200)]
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    lines = format_lines([("user_id", "movie_id", "note", "rating"), *rows], suffix, quoting)
    header_count = len(lines) - len(rows)
    intact_indices = set(range(len(rows))) - set(rng.sample(range(len(rows)), 25))
    for index in set(range(len(rows))) - intact_indices:
        line = lines[index + header_count]
        start = rng.randrange(len(line))
        insertion = rng.choice(
            ['"', '"', '""', '\\"', ',"', '",', ",", "\t", "\n", "\r", "\0", "{", ""]
        )
        lines[index + header_count] = (
            line[:start] + insertion + line[start + rng.choice([0, 0, 1, 9]) :]
        )
    text = "\n".join(lines)
    parsed, stored_rows = load_file("watches", text, LENIENT, name=f"w.{suffix}")
    stored = {(row["user_id"], row["movie_id"], row["rating"]) for row in stored_rows}
    assert all((f"u{index}", f"m{index}", index % 5) in stored for index in intact_indices)
    # A line break inside quotes is legal, so the two halves of a corrupted line may be one row.
    line_count = sum(bool(line.strip(' \t,"')) for line in text.splitlines()) - header_count
    break_count = len(text.splitlines()) - len(lines)
    assert line_count - break_count <= parsed.counts.read <= len(rows) + break_count
