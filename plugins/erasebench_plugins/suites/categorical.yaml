format: 1
name: categorical
description: Erase a class label, as in Tables 2, 3 and 6 and Figure 4 of the KRaM paper.
concept_kind: categorical
control: original
datasets:
  [minilm-words, glove-50d, glove, dial, dialect-tweets, bios, adult, colored-digits,
   colored-mnist, celeba]
erasers:
  [random, inlp, rlace, kce, farm, kram, kram-linear, mine, club, infonce, knife, ccl, icvae,
   mifr, leace, pca, noise, mean-projection, oracle-leace, quadratic-leace, splince, mimic, mute,
   leopard, igbp, mance, mance+, mance++, obliviator, obliviator-task, adversarial,
   transport]
metrics:
  [leakage, retention, linear-leakage,
   task-accuracy, probe-accuracy, dp, tpr-gap, alignment, rank, ws353, fit-seconds,
   alignment-10, mdl, v-measure, dcor]
attackers: [linear, quadratic, kernel, neighbours, vote, trees, mlp]
ranking: {leakage: leakage, retention: retention, probe: probe-accuracy}
task_metric: task-score
remarks:
  transport: The maintainers wrote it, with this audit in view. Weigh its rank accordingly.
profiles:
  quick:
    seeds: 1
    without: [leopard, igbp, mance, mance+, mance++, obliviator, obliviator-task, adversarial]
    pairings:
      glove-50d: &table-2 [random, inlp, rlace, kce, farm, kram, kram-linear, leace, transport]
      glove: *table-2
      dial: &fast [random, inlp, kram, leace, transport]
      dialect-tweets: *fast
      bios: *fast
      adult: *fast
      colored-digits: [random, inlp, kram, leace, splince, transport]
      colored-mnist: *fast
      celeba: *fast
    datasets: &capped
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
    datasets: *capped
    larger_datasets:
      dial: {rows: 16000}
      bios: {rows: 16000}
      adult: {rows: 16000}
      colored-mnist: {rows: 16000, side: 11}
      celeba: {rows: 16000}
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
      mance: &mance
        {rounds: 60, refit_every: 8, hidden: 512, steps: 800, batch_size: 512,
         reference_rows: 1000000}
      mance+: *mance
      mance++: *mance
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
