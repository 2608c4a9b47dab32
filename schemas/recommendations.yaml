comment: Each run's ranked and explained lists, one row for each rank of a list.
key: [run_date, shelf, user_id, rank]
partition: run_date
columns:
  run_date: [date, The run's as-of date. Later watches were ignored.]
  shelf: [string, "for_you ranks every candidate, new_releases only new or unwatched movies."]
  user_id: [string, The user.]
  rank: [integer, "The rank in the list, from 1. Ties break by movie_id."]
  movie_id: [string, The recommended movie.]
  title: [string, Its title at the time of the run.]
  score: [float, The sum of the five parts that follow.]
  story_score: [float, The part of the score that comes from the story.]
  cast_score: [float, The part that comes from the cast.]
  tag_score: [float, The part that comes from genres and year.]
  audience_score: [float, The part that comes from who else watched it.]
  trend_score: [float, "The part that comes from recent watches, less an offset that makes users comparable."]
  reason: [string, One line of at most 80 characters that says why.]
  reason_type: [string, "The type of the reason, which also marks rows that are not personal."]
  sentences:
    - &tokens [{text: string, attention: float, effect: float}]
    - Sentences of the story, best reason first, with their attention and contribution to the score.
  words: [*tokens, "Words of the story, best reason first, with their attention and effect."]
  cast_members: [*tokens, "Cast members, best reason first, with their attention and effect."]
  because_watched:
    - [{movie_id: string, title: string, effect: float}]
    - The user's watches that add most to the score, with their contribution to it.
  model_version: [string, The registered version of the model that scored the row.]
  run_id: [string, The run that wrote the row. See the runs table.]
  reason_parts:
    - {template: string, movie_id: string, title: string, person: string, words: [string], genre: string}
    - The template behind reason and the values in it, for a front end. Unused values are null.
  arm: [string, The experiment arm that served the row. Null without an experiment.]
