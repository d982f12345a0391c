format: 1
name: categorical
description: Erase a class label, as in Tables 2, 3 and 6 and Figure 4 of the KRaM paper.
concept_kind: categorical
control: original
datasets: [minilm-words]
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
    minilm-words:
      inlp: {rounds: 6, C: 0.0263}
      rlace: {rank: 1, learning_rate: 0.006}
      kce: {kernel: polynomial, gamma: 0.0227, rank: 1, learning_rate: 0.000621}
      farm: {}
      kram: {lam: 2.68, r: 0.681, sigma: 0.772, learning_rate: 0.00147}
      kram-linear: {lam: 1.41, r: 0.585, sigma: 0.597, learning_rate: 0.00142}
      mine: {weight: 49.5, learning_rate: 0.00025, layers: 2}
      club: {}
      infonce: {weight: 22.2, learning_rate: 0.000359, layers: 2}
      knife: {}
      ccl: {temperature: 1.3, latent: 128, learning_rate: 0.00376}
      icvae: {lam: 0.0465, beta: 0.337, latent: 65, learning_rate: 0.00213}
      mifr: {}
      leace: {shrinkage: false, tolerance: 0.00357}
      pca: {strength: 0.0785}
      noise: {strength: 0.803}
      quadratic-leace: {}
      mimic: {ridge: 4.02e-06, target: 1, match_covariance: false}
      mute: {rounds: 1, bins: 30}
      leopard: {kept: 0.939, gamma: 12.9, learning_rate: 0.00793}
      igbp: {rounds: 95, learning_rate: 0.00073}
      mance: {radius: 0.172, neighbours: 48}
      mance+: {radius: 0.0133, neighbours: 40}
      mance++: {radius: 0.0142, neighbours: 44}
      obliviator: {stages: 2, keep_weight: 1.96, cutoff: 4.85e-06, learning_rate: 0.000105}
      adversarial: {lam: 0.0787, learning_rate: 0.00038, dropout: 0.00558}
      transport: {strength: 0.455}
