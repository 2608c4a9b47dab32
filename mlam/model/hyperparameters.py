"""The settings that a model was trained with, and needs again for scoring."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hyperparameters:
    rank: int = 128  # the size of a user embedding
    regularization: float = 2.0  # a multiple of a mid-ranking eigenvalue of the co-watch matrix
    content_regularization: float = 2.0  # of the regression from content to embeddings
    content_prior: float = 10.0  # the number of watches that a movie's content counts as
    attention: float = 0.3  # the typical size of a personal attention logit
    recent_half_life: float = 2.0  # in watches, for the recent profile; 0 ignores times
    recency_floor: float = 0.0  # the weight that old watches keep in that profile
    successor_half_life_days: float = 0.0  # of a transition between two movies; 0 is no decay
    rating_gain: float = 0.15  # the weight added per standard deviation of a rating
    negative_dislikes: bool = True  # whether a low rating can count against similar movies
