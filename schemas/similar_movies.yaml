comment: The movies most like each movie.
key: [run_date, movie_id, rank]
partition: run_date
columns:
  run_date: [date, The run's as-of date.]
  movie_id: [string, The movie that the list is for.]
  rank: [integer, "The rank in the list, from 1."]
  similar_movie_id: [string, The similar movie.]
  title: [string, The similar movie's title.]
  similarity: [float, "How alike the two are in content and in who watches them, up to 1."]
  model_version: [string, The registered version of the model.]
  run_id: [string, The run that wrote the row.]
