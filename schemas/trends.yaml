comment: What each run counted for each movie. Notebooks read it to reproduce a night.
key: [run_date, run_id, movie_id]
partition: run_date
columns:
  run_date: [date, The run's as-of date.]
  movie_id: [string, The movie.]
  watchers: [long, Users who had watched it by then.]
  recent_watches: [float, "Its watches after users' first days, each halved for every 10 days of its age."]
  lift: [float, What the trend multiplies the odds of a watch by. 1 is the typical movie being watched.]
  model_version: [string, The registered version of the model.]
  run_id: [string, The run that wrote the row.]
  activity: [[double], The counts and times behind its features. Their order is internal.]
  exposure_penalty: [float, What score.max_exposure subtracted from its scores.]
  embedding_update: [[float], "For a launch: its new watchers, then what they add to its embedding."]
  co_watch_updates:
    - &links [{movie_id: string, weight: float}]
    - The co-watch neighbors that launches add.
  successor_updates: [*links, The successors that launches add.]
