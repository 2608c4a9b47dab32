"""Reduces the valid rows of a source to one row per key."""

from mlam.errors import InputError
from mlam.ingestion.columns import EVENT_KINDS, WINDOW_KINDS
from mlam.ingestion.sources import Source


def build_distinct_query(
    kind: str,
    source: Source,
    values: dict[str, str],
    sources: dict[str, list[str]],
    allows_overlap: bool,
) -> str:
    """Return SQL for one row per key of `valid`. Raises `InputError` if such rows contradict.

    Args:
        values: The SQL of each output column.
        sources: The source columns of each column, for the error message.
        allows_overlap: Whether windows that differ only in their end or reach are both kept.
    """
    if kind in EVENT_KINDS:
        # The maximum does not depend on the order of the rows.
        columns = (f"max({c}) AS {c}" if c in ("rating", "weight") else c for c in values)
        return f"SELECT {', '.join(columns)} FROM valid GROUP BY ALL"
    key_columns = ["user_id" if kind == "users" else "movie_id"]
    if kind in WINDOW_KINDS:
        names = ["segment", "available_from"] + ["available_until", "reach"] * allows_overlap
        key_columns += [column for column in names if column in values]
    compared = values | ({"segment": "lower(segment)"} if "segment" in values else {})
    key_sql = ", ".join(compared[column] for column in key_columns)
    conflicts = source.connection.execute(f"""
        SELECT [{", ".join(f"{compared[column]}::VARCHAR" for column in key_columns)}],
            list_sort(list(first_index))[:2] AS indices, count(*) OVER ()
        FROM (SELECT {", ".join(f"min({column}) AS {column}" for column in key_columns)},
                  min(row_index) AS first_index FROM valid GROUP BY {", ".join(compared.values())})
        GROUP BY 1 HAVING count(*) > 1 ORDER BY indices LIMIT 5
    """).fetchall()
    if conflicts:
        has_title_key = kind == "movies" and sources["movie_id"][:1] == sources.get("title")
        key_name = " and ".join(sources["movie_id"] if has_title_key else key_columns)
        examples = [
            f"{', '.join(repr(part or '') for part in key)} ({source.describe_rows(row_indices)})"
            for key, row_indices, _ in conflicts
        ]
        examples += [f"and {conflicts[0][2] - 5:,} more"] * (conflicts[0][2] > 5)
        advice = "Add an id column." if has_title_key else "Keep one row for each."
        raise InputError(f"Different rows share the {key_name} {'; '.join(examples)}. {advice}")
    selected = ", ".join(f'{sql} AS "{column}"' for column, sql in values.items())
    is_first_sql = f"row_number() OVER (PARTITION BY {key_sql} ORDER BY row_index) = 1"
    return f"SELECT {selected} FROM valid QUALIFY {is_first_sql} ORDER BY {key_sql}"
