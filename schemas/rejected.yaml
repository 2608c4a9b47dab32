comment: Rows that ingest could not use, with the reason for each.
columns:
  ingested_at: [timestamp, When the file was ingested.]
  kind: [string, The table that the row was meant for.]
  file: [string, The file that held it.]
  record: [string, The row as it was read.]
  reason: [string, What was wrong with it.]
