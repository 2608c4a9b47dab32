comment: Where and when a movie may be recommended, one row for each window.
key: [movie_id, segment, available_from]
columns:
  movie_id: [string, The movie.]
  segment: [string, The segment of users that the window is for. Null is every segment.]
  available_from: [date, The window's first day. Null is open.]
  available_until: [date, The window's last day. Null is open.]
