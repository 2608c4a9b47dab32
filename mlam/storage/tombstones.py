"""The `forgotten` table: hashes of the user ids that ingest and every reader leave out."""

import datetime as dt
import hashlib
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    from mlam.storage.store import Store


def hash_user_id(user_id: str) -> str:
    """Return the hexadecimal SHA-256 of a normalized id, as Spark's `sha2(user_id, 256)` does."""
    return hashlib.sha256(user_id.encode()).hexdigest()


def load_forgotten_hashes(store: Store) -> list[str]:
    table = store.table("forgotten")
    return table.read(columns=["user_hash"])[0].to_pylist() if table.exists() else []


def save_tombstones(store: Store, user_ids: Iterable[str]) -> None:
    """Add the hashes of normalized `user_ids` that the table lacks."""
    if hashes := sorted(set(map(hash_user_id, user_ids)) - set(load_forgotten_hashes(store))):
        table = store.table("forgotten")
        rows = pa.table({"user_hash": hashes})
        table.append(table.schema.conform(rows, forgotten_at=dt.datetime.now(dt.UTC)))


def find_forgotten_mask[Column: (pa.Array, pa.ChunkedArray)](
    user_ids: Column, hashes: Collection[str]
) -> Column:
    """Return a boolean column that is true where a normalized id's hash is in `hashes`."""
    hashes = set(hashes)
    unique_ids = user_ids.unique().drop_null().to_pylist() if hashes else []
    forgotten_ids = [user_id for user_id in unique_ids if hash_user_id(user_id) in hashes]
    return pc.is_in(user_ids, pa.array(forgotten_ids, user_ids.type))
