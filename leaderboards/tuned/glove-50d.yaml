format: 1
name: categorical
description: Erase a class label, as in Tables 2, 3 and 6 and Figure 4 of the KRaM paper.
concept_kind: categorical
control: original
datasets: [glove-50d]
erasers: [random, inlp, rlace, kce, farm, kram, kram-linear, mine, club, infonce, knife, ccl, icvae, mifr,
  leace, pca, noise, mean-projection, oracle-leace, quadratic-leace, splince, mimic, mute, leopard, igbp,
  mance, mance+, mance++, obliviator, obliviator-task, adversarial, transport]
metrics: [leakage, retention, linear-leakage, task-accuracy, probe-accuracy, dp, tpr-gap, alignment, rank,
  ws353, fit-seconds, alignment-10, mdl, v-measure, dcor]
attackers: [linear, quadratic, kernel, neighbours, vote, trees, mlp]
ranking: {leakage: leakage, retention: retention, probe: probe-accuracy}
task_metric: task-score
remarks:
  transport: The maintainers wrote it, with this audit in view. Weigh its rank accordingly.
profiles:
  quick:
    seeds: 1
    datasets:
      dial: {rows: 6000}
      bios: {rows: 6000}
      adult: {rows: 10000}
      colored-mnist: {rows: 7000, side: 11}
      celeba: {rows: 6000}
    erasers:
      rlace: {steps: 10000}
      kce: {steps: 1500, game_steps: 10000}
      kram-linear: {epochs: 50}
      mine: {epochs: 50}
      club: {epochs: 50}
      infonce: {epochs: 50}
      knife: {epochs: 50}
  standard:
    seeds: 3
    max_rows: 6000
    datasets:
      dial: {rows: 6000}
      bios: {rows: 6000}
      adult: {rows: 10000}
      colored-mnist: {rows: 7000, side: 11}
      celeba: {rows: 6000}
    erasers:
      kce: {steps: 3000, game_steps: 10000}
  full:
    seeds: 3
    datasets:
      dial: {encoder: google-bert/bert-base-uncased, rows: 160000}
      dialect-tweets: {encoder: google-bert/bert-base-uncased}
      bios: {encoder: google-bert/bert-base-uncased}
    erasers:
      rlace: {steps: 75000}
      farm: {epochs: 500}
      mine: {epochs: 500}
      club: {epochs: 500}
      infonce: {epochs: 500}
      knife: {epochs: 500}
      mute: {rounds: 70}
      leopard: {batch_size: 8192}
      igbp: {rounds: 100}
      mance: {rounds: 60, refit_every: 8, hidden: 512, steps: 800, batch_size: 512}
      mance+: {rounds: 60, refit_every: 8, hidden: 512, steps: 800, batch_size: 512}
      mance++: {rounds: 60, refit_every: 8, hidden: 512, steps: 800, batch_size: 512}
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
    glove-50d:
      inlp: {rounds: 26, C: 0.00747}
      rlace: {rank: 1, learning_rate: 0.00262}
      kce: {kernel: polynomial, gamma: 0.0262, rank: 6, learning_rate: 0.00265}
      farm: {learning_rate: 0.00751, layers: 2, batch_size: 109}
      kram: {lam: 1.75, r: 1.05, sigma: 0.538, learning_rate: 0.000922}
      kram-linear: {}
      mine: {}
      club: {weight: 7.5, learning_rate: 8.77e-05, layers: 3}
      infonce: {weight: 1.09, learning_rate: 0.000901, layers: 2}
      knife: {weight: 85.8, learning_rate: 0.000342, layers: 2}
      ccl: {temperature: 0.223, latent: 22, learning_rate: 0.000517}
      icvae: {lam: 0.159, beta: 0.00393, latent: 13, learning_rate: 0.00294}
      mifr: {prior_weight: 0.177, adversary_weight: 7.88, latent: 43, learning_rate: 0.0028}
      leace: {shrinkage: false, tolerance: 0.0832}
      pca: {strength: 0.233}
      noise: {strength: 0.769}
      quadratic-leace: {}
      mimic: {ridge: 0.0876, target: 1, match_covariance: true}
      mute: {rounds: 3, bins: 21}
      leopard: {kept: 0.784, gamma: 18.1, learning_rate: 0.00462}
      igbp: {rounds: 65, learning_rate: 0.00359}
      mance: {radius: 0.135, neighbours: 44}
      mance+: {radius: 0.0296, neighbours: 35}
      mance++: {radius: 0.0276, neighbours: 43}
      obliviator: {stages: 6, keep_weight: 18.7, cutoff: 0.000399, learning_rate: 0.00245}
      adversarial: {}
      transport: {strength: 0.427}
