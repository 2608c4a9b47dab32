"""`mlam forget`: remove users from the home, and keep them out of later runs."""

from collections.abc import Callable, Collection, Sequence

import pyarrow as pa

from mlam.errors import InputError, SettingsError
from mlam.progress import print_warning, report_step
from mlam.storage import erasure
from mlam.storage.normalization import convert_ids
from mlam.storage.registry import list_versions, load_registered
from mlam.storage.retention import list_tables
from mlam.storage.store import Store
from mlam.storage.tombstones import hash_user_id, load_forgotten_hashes, save_tombstones

_MAX_PRINTED_IDS = 20


def forget_users(
    store: Store, user_ids: Sequence[str], confirm: Callable[[], bool] = lambda: True
) -> None:
    """Remove users from every table that mlam wrote, earlier versions and logs included.

    Raises:
        InputError: If no table holds any of `user_ids` and none was forgotten before.
    """
    ids = set(convert_ids(pa.array(user_ids, pa.string())).drop_null().to_pylist())
    if not ids:
        raise SettingsError("Name the users to forget, or give --users FILE.")
    tables = [table for table in list_tables(store) if table.schema.has_user_ids and table.exists()]
    if not tables:
        raise InputError(f"{store.settings.home} has no tables of users.")
    tables = [table for table in tables if table.is_owned()]
    external_ids = erasure.find_ids_in_external_tables(store, ids)
    hashes = set(load_forgotten_hashes(store))
    unknown_ids = {user_id for user_id in ids if hash_user_id(user_id) not in hashes}.difference(
        *external_ids.values(),
        *(erasure.find_stored_values(table, ids).values() for table in tables),
    )
    if unknown_ids:
        print_warning(f"Not found in any table: {_format_ids(unknown_ids)}.")
    table_names = ", ".join(table.name for table in tables) or "later runs"
    print(
        f"This removes {len(ids):,} user(s) from {table_names}.\n"
        "It also destroys every earlier version of those tables, for all users: time travel and "
        "rolling back to a replaced run end here. A job that is running now may fail."
    )
    if not confirm():
        raise SettingsError("Nothing was removed. Pass --yes to go ahead without being asked.")

    # An id in no table may still be in an old version, or in a feed that is yet to be ingested.
    save_tombstones(store, ids)
    erasure.delete_input_copies(store)
    for table in tables:
        with report_step(f"Forgetting in {table.name}"):
            row_count = erasure.erase_users(table, ids)
        print(f"{table.name}: {row_count:,} rows removed")
    erasure.erase_run_messages(store, ids)
    for kind in external_ids:
        print_warning(
            f"mlam did not create {store.table(kind)}, so their rows are still there. "
            "Runs now leave them out; delete them with your own tools."
        )
    _report_models(store, ids)
    if unknown_ids == ids:
        raise InputError(
            f"No table holds {_format_ids(ids)}. Any later rows of theirs will be left out; if "
            "this is a typo, undo that with: "
            "mlam sql \"DELETE FROM forgotten WHERE user_hash = sha2('ID', 256)\""
        )


def _report_models(store: Store, user_ids: Collection[str]) -> None:
    for version in list_versions(store.settings):
        if version.params.get("preset") == "paper":
            model = load_registered(store.settings, version.version).model
            if not set(model.user_ids or ()).isdisjoint(user_ids):
                print_warning(
                    f"Model version {version.version} (paper preset) still holds a forgotten id. "
                    f"Train again, then delete that version and its MLflow run {version.run_id}."
                )


def _format_ids(user_ids: Collection[str]) -> str:
    text = ", ".join(map(repr, sorted(user_ids)[:_MAX_PRINTED_IDS]))
    omitted_count = len(user_ids) - _MAX_PRINTED_IDS
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text
