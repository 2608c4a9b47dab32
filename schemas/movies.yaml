comment: The catalogue, one row for each movie.
key: [movie_id]
columns:
  movie_id: [string, "The movie's id, as text."]
  title: [string, The title shown in lists and reasons.]
  story: [string, "The plot or synopsis, in any language."]
  cast: [[string], "The people in the movie, in the order given."]
  genres: [[string], Genres or other tags.]
  year: [integer, The year of release.]
  available_from: [date, The first day on which it may be recommended. Null is always.]
  withdrawn: [boolean, "If true it is never recommended, but its watches still inform taste."]
  added_at: [timestamp, When ingest first saw it. Null for the catalogue's first load.]
  age_rating: [integer, The youngest allowed age. Null is unrated.]
