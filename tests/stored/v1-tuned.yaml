format: 1
name: continuous
concept_kind: continuous
control: original
datasets: [synthetic]
erasers: [inlp, leace]
metrics: [leakage, retention]
ranking: {leakage: leakage, retention: retention}
task_metric: task-score
profiles:
  quick: {without: [leace]}
tuning:
  trials: 12
  seed: 0
  profile: quick
  max_rows: 4000
  parameters:
    synthetic:
      inlp: {rounds: 5, C: 0.00262}
      leace: {}
