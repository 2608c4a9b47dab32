"""Attributions and reason lines for ranked movies."""
