comment: The users to serve. Without this table, everyone who has a watch is served.
key: [user_id]
columns:
  user_id: [string, "The user's id, as text."]
  segment: [string, "The group whose availability applies, such as a territory. May be null."]
  age_limit: [integer, "This user gets no movie rated above it, and no unrated one. Null is no limit."]
