# Every setting and its default. Override any with --config FILE or --set key=value.

# Where a table lives, if not at HOME/tables/NAME: a path, a URI or a catalog name.
# Example: {watches: prod.events.plays, recommendations: s3a://lake/recommendations}
tables: {}

# Your column names, where they are not the usual ones. A list joins several columns.
# Example: {movies: {story: blurb, cast: [director, star1, star2]}, watches: {user_id: profile}}
columns: {}

# Spark properties for sessions that mlam starts. spark-submit takes its own from conf/spark.conf.
spark: {}

# Days to keep published runs. Empty keeps everything. The latest run is always kept.
retention_days:

# Where torch trains and retrieves: cpu or cuda.
device: cpu

mlflow:
  # A tracking server or database. Empty uses SQLite in HOME.
  tracking_uri:
  # The model registry, such as databricks-uc. Empty uses tracking_uri.
  registry_uri:
  # The registered model, and the experiment that logs its training.
  name: mlam

ingest:
  # The share of a file's rows that may be rejected before the whole file is refused.
  max_rejected: 0.05
  # The text encoding of every text file.
  encoding: utf-8
  # A strptime pattern for dates that could be read two ways, such as "%d/%m/%Y".
  date_format:
  # The column names of a file that has no header, such as [user_id, movie_id, rating, timestamp].
  header:
  # The values of a watches file's event_type column that count as a watch, such as [watch].
  event_types:

watches:
  # Plays with a lower weight are not taste, not seen and not reasons. Empty counts every play.
  min_weight:

train:
  # default or paper. Only default is promoted by itself.
  preset: default
  # The watches that the gates learn to predict: forward, next or random. Empty prefers forward.
  tune_for:
  # Whether a new version that passes the promotion checks becomes the champion.
  promote: true
  # Training and evaluation sample whole users, down to about this many watches.
  max_watches: 5000000
  # Pretrained word vectors: a GloVe text file, or hf:NAME for a Hugging Face encoder.
  word_vectors:
  # Seeds sampling, splits and initial weights.
  seed: 0

# The paper preset, at a width that trains in minutes.
paper:
  # story, cast, or both.
  towers: [story, cast]
  # The width of every layer.
  width: 32
  # Passes over the watches with the cast tower alone, and then with every tower.
  cast_epochs: 10
  epochs: 3
  # Pairs in one step of Adam, and the size of that step.
  batch: 1000
  learning_rate: 0.005
  # The margin of the ranking loss.
  margin: 2.0
  # Regularisation: the share of a user's filters dropped in each step, and weight decay.
  dropout: 0.2
  l2: 1.0e-6

score:
  # Rows per user and shelf, up to 1000.
  top_k: 10
  # score, or attraction for the story, cast and tag parts alone.
  rank_by: score
  # For how many days a movie is a new release.
  new_days: 30
  # No movie is in more than this share of the for_you top tens. 1 is no limit.
  max_exposure: 1
  # From 0 (off) to 1: how strongly a list avoids movies that resemble those above them.
  diversity: 0.0
  # The number of user partitions. Empty derives it from the watches and the cores.
  partitions:
  impressions:
    # How far repeated impressions without a watch lower a movie's score. 0 ignores them.
    discount: 1.0
    # The half-life of an impression's effect.
    half_life_days: 7
  reasons:
    # Replacements for templates of conf/reasons.yaml, by name.
    templates: {}
    # Reason types that are never used.
    disabled: []
    # Terms that are never shown as an interest, besides those of conf/sensitive_terms.yaml.
    sensitive_terms: []
  # Serves several models or score settings in one run. Users are assigned by a stable hash.
  # Example: {name: v7, arms: {control: {share: 0.9}, test: {share: 0.1, model: 7, diversity: 0.3}}}
  experiment:

publish:
  # A run is refused if its users fall below this share of the last run's, or its different
  # movies below a fifth of this share.
  min_share: 0.5
  # A run warns when its newest watch is more than this many days before its date.
  stale_days: 3
