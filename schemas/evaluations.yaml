comment: Measured accuracy, one row for each method and metric of each evaluation.
key: [evaluation_id, split, protocol, method, metric]
columns:
  evaluation_id: [string, Shared by the rows of one evaluation.]
  evaluated_at: [timestamp, When it ran.]
  split: [string, Which watches were held out.]
  protocol: [string, Which movies the held-out ones were ranked against.]
  method: [string, "The model, baseline or experiment arm."]
  metric: [string, What was measured.]
  value: [double, The result.]
  low: [double, The lower end of its confidence interval.]
  high: [double, The upper end of its confidence interval.]
  users: [long, "How many lists it was measured on, over all folds."]
  setting: [string, "The best setting of a baseline, or which lists were compared."]
