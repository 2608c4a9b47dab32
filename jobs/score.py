"""`mlam score` for spark-submit, with the same options and exit codes."""

import sys

from mlam.cli import main

if __name__ == "__main__":
    main(["score", *sys.argv[1:]])
