"""Spark's Python daemon with mlam preloaded: the value of `spark.python.daemon.module`.

Spark forks each worker from the daemon, so the imports and Numba's start-up are paid once for
each executor, not once for each core, and their memory is shared.
"""

import gc
import importlib

from pyspark.daemon import manager
from scipy import sparse

from mlam.model.sparse import prune_rows

if __name__ == "__main__":
    gc.disable()
    for name in "partitions", "scoring":
        importlib.import_module(f"mlam.distributed.{name}")
    # The first call of any compiled function initializes Numba.
    prune_rows(sparse.eye_array(1), 1)
    # A worker collects garbage after every task, and need not scan these objects.
    gc.freeze()
    gc.enable()
    manager()
