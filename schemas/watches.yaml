comment: Who played what and when, one row for each play.
key: [user_id, movie_id, watched_at]
columns:
  user_id: [string, "The user's id, as text."]
  movie_id: [string, The movie played.]
  watched_at: [timestamp, When it was played. Null if unknown.]
  rating: [float, "The user's rating, on any scale. Null if none."]
  weight: [float, "How much was played, in minutes or any other unit. Null always counts."]
