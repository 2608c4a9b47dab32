comment: Movies that a user must never be recommended.
key: [user_id, movie_id]
columns:
  user_id: [string, The user.]
  movie_id: [string, The blocked movie.]
