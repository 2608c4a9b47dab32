comment: The users whom each movie attracts most, explained as recommendations are.
key: [run_date, movie_id, rank]
partition: run_date
like: recommendations
without: [shelf]
columns:
  rank: [integer, "The user's rank in this movie's audience, from 1."]
