"""A nightly movie recommender that says why."""

# The command line and Spark's workers import this package, and need none of explore's libraries.
lazy from mlam.explore.home import load, query

__all__ = ["load", "query"]
