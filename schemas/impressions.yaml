comment: Which movies were shown to whom, one row for each showing.
key: [user_id, movie_id, shown_at]
columns:
  user_id: [string, The user.]
  movie_id: [string, The movie shown.]
  shown_at: [timestamp, When it was shown.]
