"""Peers, protocols and reports that judge a model."""
