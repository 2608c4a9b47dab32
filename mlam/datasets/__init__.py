"""The synthetic data generator and the MovieLens download."""
