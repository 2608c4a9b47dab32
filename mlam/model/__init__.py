"""The MLAM equations and the weights that feed them."""
