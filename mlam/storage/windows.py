"""Decides which stored window each row of an availability or promotions file updates.

A row that omits part of the key must not become a second, wider window. It updates the one
stored window that it can mean, and is refused if there are several.
"""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from mlam.data.ids import normalize_ids
from mlam.errors import InputError
from mlam.ingestion.reader import ParsedFile

type Window = dict[str, Any]

START, END = "available_from", "available_until"


class WindowChanges(NamedTuple):
    inserted: list[Window]
    updated: list[tuple[Window, Window]]  # (stored, new)
    result: pa.Table  # the table after the changes


def resolve_windows(stored_rows: pa.Table, parsed: ParsedFile) -> WindowChanges:
    """Return the changes that `parsed` makes to `stored_rows`, or raise `InputError`."""
    stored_windows, rows_by_movie = stored_rows.to_pylist(), defaultdict(list)
    windows_by_movie = defaultdict(list)
    movie_ids = normalize_ids(stored_rows["movie_id"]).to_pylist()
    for movie_id, window in zip(movie_ids, stored_windows, strict=True):
        windows_by_movie[movie_id].append(window)
    columns = stored_rows.column_names
    for row in pq.read_table(parsed.path).to_pylist():
        # An empty cell is an open bound in a new window. A missing column or key is unstated.
        row["stated"] = {*row["cleared_columns"], *([] if parsed.is_sparse else parsed.columns)}
        row["stated"].update(name for name in parsed.columns if row[name] is not None)
        rows_by_movie[row["movie_id"]].append(dict.fromkeys(columns) | row)
    inserted, replacements = [], {}
    for movie_id, rows in rows_by_movie.items():
        for row, window in _match_rows(rows, windows_by_movie[movie_id]):
            if window is None:
                if "reach" in columns and row["reach"] is None:
                    raise _build_error(row, "is a new promotion and has no reach", [])
                inserted.append({name: row[name] for name in columns})
            elif id(window) in replacements:
                raise _build_error(row, "updates the same window as another row", [window])
            else:
                replacements[id(window)] = window, _apply_row(row, window)
    result = [replacements.get(id(window), (None, window))[1] for window in stored_windows]
    updated = [(old, new) for old, new in replacements.values() if old != new]
    return WindowChanges(
        inserted, updated, pa.Table.from_pylist(result + inserted, stored_rows.schema)
    )


def _match_rows(rows: list[Window], windows: list[Window]) -> list[tuple[Window, Window | None]]:
    """Pair each row of one movie with the stored windows that it updates, or with None."""
    windows_by_key = defaultdict(list)
    for window in windows:
        windows_by_key[_get_segment(window), window[START]].append(window)
    matches: list[tuple[Window, Window | None]] = []
    unmatched_rows = []
    for row in rows:
        key = _get_segment(row), row[START]
        if START in row["stated"] and key in windows_by_key:
            matches += [(row, window) for window in windows_by_key.pop(key)]
        else:
            unmatched_rows.append(row)
    # A window that another row names by its full key is not what the remaining rows mean.
    remaining = [window for group in windows_by_key.values() for window in group]
    return matches + [(row, _find_window(row, remaining)) for row in unmatched_rows]


def _find_window(row: Window, windows: list[Window]) -> Window | None:
    """Return the one of `windows` that `row` updates, or None if `row` is a new window."""
    segment = _get_segment(row)
    if same_segment := [window for window in windows if _get_segment(window) == segment]:
        return _find_by_dates(row, same_segment)
    if segment is not None:
        # A window for one segment would widen or fail to end the window for every segment.
        shared = [window for window in windows if _get_segment(window) is None]
        if shared and not {START, END} <= row["stated"]:
            raise _build_error(row, "needs both dates, beside a window for every segment", shared)
        return None
    if not windows or "segment" in row["cleared_columns"]:
        return None
    # Without a segment column, the row can only be an update to the movie's one segment.
    if "segment" not in row["stated"] and len(set(map(_get_segment, windows))) == 1:
        same_start = [window for window in windows if row[START] and window[START] == row[START]]
        if match := same_start[0] if same_start else _find_by_dates(row, windows):
            return match
    raise _build_error(row, "has no segment; name one, or * for every segment", windows)


def _find_by_dates(row: Window, windows: list[Window]) -> Window | None:
    """As `_find_window`, among windows of one segment whose start differs from the row's."""
    start, end = row[START], row[END]
    if start is None:
        candidates = windows
    else:
        overlapping = [
            window
            for window in windows
            if start <= (window[END] or dt.date.max)
            and (window[START] or start) <= (end or dt.date.max)
        ]
        if not overlapping and END in row["stated"]:
            return None
        # The unchanged end identifies the window whose start moves.
        candidates = overlapping if end is None else [w for w in overlapping if w[END] == end]
    if len(candidates) != 1:
        problem = "is ambiguous; give the stored available_from, or move only one date"
        raise _build_error(row, problem, windows)
    return candidates[0]


def _apply_row(row: Window, window: Window) -> Window:
    """Return `window` with the values that `row` gives or clears. Its id and segment stay."""
    names = (name for name in (START, END, "reach") if name in window)
    cleared_names = set(row["cleared_columns"]) - {"reach"}
    return window | {n: row[n] for n in names if row[n] is not None or n in cleared_names}


def _get_segment(window: Window) -> str | None:
    return (window["segment"] or "").strip().lower() or None


def _describe_window(window: Window) -> str:
    segment = window["segment"] or "no segment"
    return f"({segment}, {window[START] or 'no start'} to {window[END] or 'no end'})"


def _build_error(row: Window, problem: str, windows: Iterable[Window]) -> InputError:
    stored = ", ".join(map(_describe_window, list(windows)[:5]))
    return InputError(
        f"The row for movie_id {row['movie_id']!r} {_describe_window(row)} {problem}."
        + (f" Stored: {stored}." if stored else "")
    )
