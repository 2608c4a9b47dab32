comment: The users that `mlam forget` removed. Ingest and every reader leave their rows out.
key: [user_hash]
columns:
  user_hash: [string, "The hexadecimal SHA-256 of the user's id: sha2(user_id, 256)."]
  forgotten_at: [timestamp, When the user was forgotten.]
