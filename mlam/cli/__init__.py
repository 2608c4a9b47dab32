"""The command line. Its modules import the commands lazily, so that --help is fast."""

import atexit
import gc
import sys
import traceback
from collections.abc import Sequence

import typer

from mlam.cli import demo, evaluate, explain, ingest, maintenance, score, train
from mlam.errors import MlamError
lazy from mlam.storage.exceptions import redact, translate_exception

app = typer.Typer(
    help="A nightly movie recommender for Spark and Delta Lake that says why.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in demo, ingest, train, score, evaluate, explain, maintenance:
    app.add_typer(module.app)


def main(arguments: Sequence[str] | None = None) -> None:
    # The libraries load many objects that are never freed, and scanning them costs seconds.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="mlam")
    except Exception as error:
        translated = translate_exception(error)
        print(
            redact(f"Error: {translated}" if translated else traceback.format_exc()),
            file=sys.stderr,
        )
        sys.exit((translated or MlamError).exit_code)
