"""The order of the model's levels, filters, signals and gates."""

# A user's filters are one [FILTERS, width] array: four for attention, then Eq. 20's, per tower.
WORD, SENTENCE, CAST, TAG, MOVIE = range(5)
TOWERS = 3
FILTERS = MOVIE + TOWERS

# The paper's personal and attraction-free α for each level. Tags are shaped like the cast.
ALPHAS = {"word": (4.0, 32.0), "sentence": (2.0, 16.0), "cast": (1.0, 16.0), "tag": (1.0, 16.0)}

# The sparse signals. Each links a watched movie to a few others.
STORY_MATCH, CAST_MATCH, CO_WATCH, SUCCESSOR = range(4)
SPARSE_SIGNALS = 4

# A history is summarized twice: with equal weights, and with weights that favor recent watches.
PROFILES = 2

# The columns of a movie's gates: the three towers, then these, then the sparse signals.
AUDIENCE_GATE, TAG_MATCH_GATE, FIRST_SPARSE_GATE = range(TOWERS, TOWERS + 3)
MOVIE_GATES = FIRST_SPARSE_GATE + SPARSE_SIGNALS

# The half-life in days of each decayed watch count, and whether it counts users' first days, on
# which people enter their backlog.
DECAYS = ((2, False), (10, False), (45, False), (3, True), (45, True), (0.7, True))
# The columns of a movie's features: the log of each decayed count, then these.
(
    POPULARITY,
    LAUNCH_RECENCY,
    YEAR_RECENCY,
    SLOW_YEAR_RECENCY,
    MEAN_RATING,
    UNWATCHED,
    PREDICTED_POPULARITY,
    MOVIE_FEATURES,
) = range(len(DECAYS), len(DECAYS) + 8)
# A user's context: 1, log history length, log days idle, and the history's mean popularity and
# mean year recency.
USER_FEATURES = 5
