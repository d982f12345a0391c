format: 1
name: continuous
description: Erase a number, as in Table 1 of the KRaM paper.
concept_kind: continuous
control: original
datasets: [synthetic]
erasers: [random, inlp, rlace, farm, kram, kram-linear, mine, club, infonce, knife, icvae, leace, pca,
  noise, mean-projection, oracle-leace, splince, obliviator, obliviator-task, adversarial, transport]
metrics: [leakage, retention, linear-leakage, task-accuracy, task-mse, probe-mse, gdp, alignment, rank,
  fit-seconds, alignment-10, dcor]
attackers: [linear, quadratic, kernel, neighbours, vote, trees, mlp]
ranking: {leakage: leakage, retention: retention, probe: probe-mse}
task_metric: task-score
remarks:
  transport: The maintainers wrote it, with this audit in view. Weigh its rank accordingly.
profiles:
  quick:
    seeds: 1
    datasets:
      adult-age: {rows: 10000}
    erasers:
      rlace: {steps: 10000}
      mine: {epochs: 40}
      club: {epochs: 40}
      infonce: {epochs: 40}
      knife: {epochs: 40}
  standard: {seeds: 3, max_rows: 6000}
  full:
    seeds: 3
    erasers:
      rlace: {steps: 50000}
      farm: {epochs: 500}
      mine: {epochs: 500}
      club: {epochs: 500}
      infonce: {epochs: 500}
      knife: {epochs: 500}
      obliviator: {stages: 15, features: 4000, steps: 75, batch_size: 16384}
      obliviator-task: {stages: 15, features: 4000, steps: 75, batch_size: 16384}
      adversarial: {batch_size: 32}
    attackers:
      quadratic: {directions: 16, steps: 300}
      kernel:
        rows: 8000
        sharpness: [1, 3, 10]
        penalties: [0.03, 0.3]
        both_views: true
      neighbours: {rows: 50000, both_views: true}
      vote: {rows: 50000, both_views: true}
      trees: {columns: 512, rounds: 400, learning_rate: 0.08}
      mlp:
        hidden: [512, 256]
        patience: 1500
        steps: 30000
        learning_rate: 0.002
        both_views: true
tuning:
  trials: 12
  seed: 0
  profile: quick
  max_rows: 4000
  parameters:
    synthetic:
      inlp: {rounds: 5, C: 0.00262}
      rlace: {rank: 2, learning_rate: 0.0954}
      farm: {learning_rate: 0.000455, layers: 2, batch_size: 916}
      kram: {lam: 1.14, r: 0.622, sigma: 0.297, learning_rate: 0.0003}
      kram-linear: {lam: 0.92, r: 0.547, sigma: 0.685, learning_rate: 0.000734}
      mine: {}
      club: {weight: 285.0, learning_rate: 3.91e-05, layers: 4}
      infonce: {weight: 9.57, learning_rate: 0.00181, layers: 4}
      knife: {weight: 2.76, learning_rate: 0.000124, layers: 4}
      icvae: {lam: 0.0157, beta: 0.00312, latent: 57, learning_rate: 0.00236}
      leace: {}
      pca: {strength: 0.938}
      noise: {strength: 0.807}
      obliviator: {stages: 6, keep_weight: 0.18, cutoff: 1.83e-06, learning_rate: 0.000104}
      adversarial: {lam: 0.117, learning_rate: 0.000451, dropout: 0.165}
      transport: {strength: 0.986}
