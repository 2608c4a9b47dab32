"""Readers, column mapping, value parsers and row accounting for input files."""
