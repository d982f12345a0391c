format: 1
name: categorical
description: Erase a class label, as in Tables 2, 3 and 6 and Figure 4 of the KRaM paper.
concept_kind: categorical
control: original
datasets: [minilm-words]
erasers: [inlp, rlace, kce, farm, kram, kram-linear, mine, club, infonce, knife, ccl, icvae, leace, mimic,
  mute, leopard, igbp, mance, mance+, mance++, obliviator, adversarial, transport, drop-in]
metrics: [leakage, retention, linear-leakage, task-accuracy, probe-accuracy, dp, tpr-gap, alignment, rank,
  ws353, fit-seconds, alignment-10, mdl, v-measure, dcor]
attackers: [linear, quadratic, kernel, neighbours, vote, trees, mlp]
ranking: {leakage: leakage, retention: retention, probe: probe-accuracy}
task_metric: task-score
remarks: {transport: 'The maintainers wrote it, with this audit in view. Weigh its rank accordingly.',
  drop-in: 'The maintainers wrote it, with this audit in view. Weigh its rank accordingly.', drop-in-oracle: 'The
    maintainers wrote it, with this audit in view. Weigh its rank accordingly.'}
profiles:
  quick:
    seeds: 1
    datasets:
      glove: {neutral: fit, rows: 5000}
      glove-840b: {rows: 5000}
      dial: {rows: 6000}
      bios: {rows: 6000}
      adult: {rows: 10000}
      colored-mnist: {rows: 7000, side: 11}
      celeba: {rows: 6000}
    erasers:
      rlace-sgd: {steps: 10000}
      kce: {steps: 600, game_steps: 5000}
      kram-linear: {epochs: 50}
      mine: {epochs: 30}
      club: {epochs: 30}
      infonce: {epochs: 30}
      knife: {epochs: 30}
  standard:
    seeds: 3
    max_rows: 6000
    datasets:
      glove: {neutral: fit}
      dial: {rows: 6000}
      bios: {rows: 6000}
      adult: {rows: 10000}
      colored-mnist: {rows: 7000, side: 11}
      celeba: {rows: 6000}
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
      glove: {neutral: fit}
      dial: {encoder: google-bert/bert-base-uncased, rows: 160000}
      dialect-tweets: {encoder: google-bert/bert-base-uncased}
      bios: {encoder: google-bert/bert-base-uncased}
    erasers:
      rlace-sgd: {steps: 75000}
      farm: {epochs: 500}
      mine: {epochs: 500}
      club: {epochs: 500}
      infonce: {epochs: 500}
      knife: {epochs: 500}
      mute: {rounds: 70}
      leopard: {batch_size: 8192}
      igbp: {rounds: 100}
      mance: {rounds: 60, refit_every: 8, hidden: 512, steps: 800, batch_size: 512, reference_rows: 1000000}
      mance+: {rounds: 60, refit_every: 8, hidden: 512, steps: 800, batch_size: 512, reference_rows: 1000000}
      mance++: {rounds: 60, refit_every: 8, hidden: 512, steps: 800, batch_size: 512, reference_rows: 1000000}
      obliviator: {stages: 15, features: 4000, steps: 75, batch_size: 16384}
      obliviator-task: {stages: 15, features: 4000, steps: 75, batch_size: 16384}
      adversarial: {batch_size: 32}
paper:
  name: the KRaM paper
  citation: Somnath {Basu Roy Chowdhury}, Nicholas Monath, Avinava Dubey, Amr Ahmed, Snigdha Chaturvedi
    2023. Robust Concept Erasure via Kernelized Rate-Distortion Maximization. arXiv:2312.00194.
  tables:
  - name: Table 2
    caption: erasing a class
    columns:
      dial: [task-accuracy, probe-accuracy, dp]
      glove: [probe-accuracy, alignment, rank]
    rows: {original: Original, random: Random, inlp: INLP, rlace-sgd: RLACE, kce: KCE, farm: FaRM, kram: KRaM,
      kram-linear: KRaM-linear}
  - name: Table 3
    caption: mutual-information baselines on DIAL
    columns:
      dial: [task-accuracy, probe-accuracy, dp]
    rows: {original: Original, mifr: MIFR, ccl: CCL, icvae: ICVAE, kram: KRaM}
  - name: Figure 4
    caption: estimators of mutual information on GloVe
    columns:
      glove: [probe-accuracy, alignment, ws353]
    rows: {original: Original, infonce: InfoNCE, mine: MINE, club: CLUB, knife: KNIFE, kram: KRaM}
  - name: Table 6
    caption: mutual-information baselines on GloVe
    columns:
      glove: [probe-accuracy, alignment]
    rows: {original: Original, mifr: MIFR, ccl: CCL, icvae: ICVAE, kram: KRaM}
  metrics:
    task-accuracy: {heading: Acc. (y), best: highest, format: .1%}
    probe-accuracy: {heading: Acc. (a), best: lowest, format: .1%}
    dp: {heading: DP, best: lowest}
    alignment: {heading: A_k, best: highest}
    rank: {heading: Matrix rank, best: highest, format: .0f}
    ws353: {heading: WS-353, best: highest}
  datasets:
    dial:
      heading: DIAL
      stand_ins: [dialect-tweets, colored-digits]
      source: Tables 2 and 3, with BERT and a split of their own.
      metrics: [task-accuracy, probe-accuracy, dp]
      erasers:
        original: [0.755, 0.877, 0.26]
        random: [0.508, 0.505, 0.01]
        inlp: [0.751, 0.695, 0.16]
        rlace-sgd: [0.755, 0.821, 0.18]
        kce: [0.75, 0.801, 0.12]
        farm: [0.748, 0.542, 0.09]
        kram: [0.724, 0.54, 0.08]
        kram-linear: [0.754, 0.675, 0.18]
        mifr: [0.754, 0.687, 0.21]
        ccl: [0.507, 0.526, 0.01]
        icvae: [0.665, 0.533, 0.1]
    glove:
      heading: GloVe
      stand_ins: [glove-840b, glove-50d, minilm-words]
      source: Tables 2 and 6 and Figure 4, fitted with a neutral class. A true projection cannot have
        RLACE's full rank, and their script never trains the four estimators.
      metrics: [probe-accuracy, alignment, rank, ws353]
      erasers:
        original: [1.0, 1.0, 300, 0.7]
        random: [0.502, 0.5, 300, null]
        inlp: [0.863, 0.85, 210, null]
        rlace-sgd: [0.955, 0.93, 300, null]
        kce: [0.635, 0.62, 100, null]
        farm: [0.539, 0.65, 247, null]
        kram: [0.526, 0.65, 246, 0.48]
        kram-linear: [0.67, 0.73, 130, null]
        infonce: [0.64, 0.55, null, 0.19]
        mine: [0.768, 0.54, null, 0.03]
        club: [0.981, 0.55, null, 0.06]
        knife: [0.502, 0.53, null, 0.1]
        mifr: [0.683, 0.58, null, null]
        ccl: [0.569, 0.56, null, null]
        icvae: [0.515, 0.5, null, null]
    celeba:
      heading: CelebA
      source: Section 5.2, which names no encoder.
      metrics: [probe-accuracy, dp]
      erasers:
        original: [0.857, 0.94]
        kram: [0.696, 0.54]
    colored-mnist:
      heading: Colored MNIST
      source: Section 5.2, which names no colours, size or encoder.
      metrics: [task-accuracy]
      erasers:
        original: [0.799]
        kram: [0.871]
tuning:
  trials: 40
  seed: 0
  profile: quick
  protocol: 2
  parameters:
    minilm-words:
      inlp: {rounds: 1, C: 0.000318}
      rlace: {rank: 2, learning_rate: 0.00348, weight_decay: 0.0109}
      kce: {kernel: polynomial, gamma: 0.0227, rank: 1, learning_rate: 0.000621}
      farm: {learning_rate: 0.000176, layers: 2, batch_size: 855}
      kram: {lam: 2.91, r: 0.652, sigma: 0.183, learning_rate: 0.000305}
      kram-linear: {lam: 1.42, r: 1.24, sigma: 0.456, learning_rate: 0.00957}
      mine: {}
      club: {weight: 8.6, learning_rate: 0.000586, layers: 4}
      infonce: {weight: 1.11, learning_rate: 0.000146, layers: 4}
      knife: {weight: 607.0, learning_rate: 0.000411, layers: 2}
      ccl: {temperature: 0.271, latent: 85, learning_rate: 0.00265}
      icvae: {lam: 0.0447, beta: 0.215, latent: 39, learning_rate: 0.00185}
      leace: {}
      mimic: {ridge: 1.61, target: 1, match_covariance: true}
      mute: {rounds: 5, bins: 193, step: 0.263, whiten: false}
      leopard: {kept: 0.939, gamma: 12.9, learning_rate: 0.00793}
      igbp: {rounds: 54, learning_rate: 0.0082}
      mance: {radius: 0.0946, neighbours: 43}
      mance+: {radius: 0.0307, neighbours: 31}
      mance++: {radius: 0.0345, neighbours: 22}
      obliviator: {stages: 2, keep_weight: 21.8, cutoff: 0.0016, learning_rate: 0.000154}
      adversarial: {lam: 0.267, learning_rate: 0.00421, code: 81}
      transport: {strength: 0.511}
      drop-in: {ridge: 2.38, rounds: 5, full_independence: true}
  fit_seconds: 120
  fewer_trials:
    minilm-words: {kce: 5, farm: 11, kram: 11, kram-linear: 34, mine: 8, club: 12, infonce: 9, knife: 6,
      ccl: 16, icvae: 14, leopard: 10, igbp: 14, mance: 20, mance+: 21, mance++: 23, obliviator: 11, adversarial: 9,
      transport: 34}
