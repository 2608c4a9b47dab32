comment: Movies that get one position in the lists of the users whom they attract most.
key: [movie_id, segment, available_from]
columns:
  movie_id: [string, The promoted movie.]
  reach: [float, "The share of eligible users who get it, from 0 to 1."]
  segment: [string, The segment of users that the promotion is for. Null is every segment.]
  available_from: [date, The promotion's first day. Null is open.]
  available_until: [date, The promotion's last day. Null is open.]
