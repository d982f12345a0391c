format: 1
name: continuous
description: Erase a number, as in Table 1 of the KRaM paper.
concept_kind: continuous
control: original
datasets: [synthetic, crimes, adult-age]
erasers:
  [random, inlp, rlace, farm, kram, kram-linear, mine, club, infonce, knife, icvae, leace,
   pca, noise, mean-projection, oracle-leace, splince, obliviator, obliviator-task, adversarial,
   transport]
metrics:
  [leakage, retention, linear-leakage,
   task-accuracy, task-mse, probe-mse, gdp, alignment, rank, fit-seconds,
   alignment-10, dcor]
attackers: [linear, quadratic, kernel, neighbours, vote, trees, mlp]
ranking: {leakage: leakage, retention: retention, probe: probe-mse}
task_metric: task-score
remarks:
  transport: The maintainers wrote it, with this audit in view. Weigh its rank accordingly.
profiles:
  quick:
    seeds: 1
    without: [obliviator, obliviator-task, adversarial]
    pairings:
      adult-age: [random, inlp, rlace, farm, kram, kram-linear, leace, transport]
    datasets:
      adult-age: {rows: 10000}
    erasers:
      rlace: {steps: 10000}
      mine: {epochs: 40}
      club: {epochs: 40}
      infonce: {epochs: 40}
      knife: {epochs: 40}
  standard:
    seeds: 3
    max_rows: 6000
  full:
    seeds: 3
    erasers:
      rlace: {steps: 50000}
      farm: {epochs: 500}
      mine: {epochs: 500}
      club: {epochs: 500}
      infonce: {epochs: 500}
      knife: {epochs: 500}
      obliviator: &obliviator {stages: 15, features: 4000, steps: 75, batch_size: 16384}
      obliviator-task: *obliviator
      adversarial: {batch_size: 32}
    attackers:
      quadratic: {directions: 16, steps: 300}
      kernel: {rows: 8000, sharpness: [1, 3, 10], penalties: [0.03, 0.3], both_views: true}
      neighbours: {rows: 50000, both_views: true}
      vote: {rows: 50000, both_views: true}
      trees: {columns: 512, rounds: 400, learning_rate: 0.08}
      mlp: {hidden: [512, 256], patience: 1500, steps: 30000, learning_rate: 0.002, both_views: true}
