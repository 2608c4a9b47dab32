"""`mlam evaluate` for spark-submit, with the same options and exit codes."""

import sys

from mlam.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
