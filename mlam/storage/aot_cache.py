"""Java 25's ahead-of-time cache, which shortens the start of a JVM that mlam launches.

The cache is built once, by a detached low-priority process that starts when a command ends, so
no command waits for it. The JVM validates a cache itself, and ignores one that does not match.
"""

import atexit
import hashlib
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

lazy import pyspark

from mlam.storage.jars import get_cache_directory

BUILD_VARIABLE = "MLAM_BUILD_AOT_CACHE"
_RETRY_SECONDS = 24 * 3600


def get_aot_options(java: Path, delta_jars: Sequence[Path]) -> str:
    """Return the JVM option that uses the cache, or "" after scheduling its build."""
    files = [file.resolve() for file in (java, Path(pyspark.__file__), *delta_jars)]
    fingerprint = repr([(str(file), file.stat().st_mtime_ns) for file in files])
    path = get_cache_directory() / f"{hashlib.sha256(fingerprint.encode()).hexdigest()[:16]}.aot"
    if path.exists():
        return f'"-XX:AOTCache={path}"'
    if os.environ.get(BUILD_VARIABLE) != "0":
        atexit.register(_start_build, path)
    return ""


def _start_build(path: Path) -> None:
    # The log doubles as a marker, so that a build that failed or was killed is retried only daily.
    log_path = path.with_suffix(".log")
    with suppress(OSError):
        if time.time() - log_path.stat().st_mtime > _RETRY_SECONDS:
            log_path.unlink()
    # The marker may exist, and the directory may be read-only.
    with suppress(OSError), log_path.open("x") as log:
        subprocess.Popen(
            [sys.executable, "-m", "mlam.storage.aot_training", path],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            process_group=0,  # out of reach of the terminal's Ctrl-C
        )
