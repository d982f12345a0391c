format: 1
name: continuous
description: Erase a number, as in Table 1 of the KRaM paper.
role: default
concept_kind: continuous
control: original
datasets: [synthetic, crimes, adult-age, happydb-age]
ranked_on: [synthetic, crimes, adult-age, happydb-age]
erasers:
  [random, inlp, rlace, farm, kram, kram-linear, mine, club, infonce, knife, icvae, leace,
   pca, noise, mean-projection, oracle-leace, splince, obliviator, obliviator-task, adversarial,
   conditional-ae, transport, drop-in, leace-within-task, rlace-sgd, mingle, certified,
   certified-task]
metrics:
  [leakage, retention, linear-leakage,
   task-accuracy, task-mse, probe-mse, gdp, alignment, rank, fit-seconds,
   alignment-10, dcor, leakage-bound]
ranking:
  {leakage: leakage, retention: retention, probe: probe-mse, bound: leakage-bound, budget: 0.1}
task_metric: task-score
price:
  task: [downstream-accuracy, downstream-r2, downstream-error]
  gaps: [parity-gap, opportunity-gap]
  search: [index-recall, erased-recall, own-class-share]
candidates:
  - {eraser: "certified-task:codes=2", turn: slack, ends: [0.5, 0], proves: true}
  - {eraser: certified-task, turn: slack, ends: [0.5, 0], proves: true}
  - {eraser: mingle, turn: width, ends: [96, 2], in_space: true}
  - {eraser: certified, turn: codes, ends: [1024, 2], proves: true}
  - {eraser: leace, in_space: true}
  - {eraser: "turned-down:eraser=drop-in", turn: noise, ends: [0, 0.9], in_space: true}
  - {eraser: turned-down, wraps: eraser, turn: noise, ends: [0, 0.95], in_space: true}
  - {eraser: turned-down, wraps: eraser, turn: codes, ends: [1024, 4], proves: true}
scouts: [linear, quadratic, vote, mlp]
tuned_ranking:
  trials: 16
  rows: 4000
  # These are an oracle, and near copies of another eraser.
  without: [oracle-leace, club, infonce, knife, obliviator-task, rlace-sgd]
remarks:
  transport: &ours The maintainers wrote it, with this audit in view. Weigh its rank accordingly.
  drop-in: *ours
  mingle: *ours
  certified: *ours
  certified-task: *ours
profiles:
  quick:
    seeds: 1
    without: [obliviator, obliviator-task, adversarial, happydb-age, conditional-ae]
    ranked_on: [synthetic]
    pairings:
      crimes: [random, inlp, rlace-sgd, farm, kram, kram-linear, leace, transport]
      adult-age: [leace]
    datasets:
      adult-age: {rows: 10000}
      happydb-age: {rows: 10000}
    erasers:
      rlace-sgd: {steps: 10000}
      mine: {epochs: 40}
      club: {epochs: 40}
      infonce: {epochs: 40}
      knife: {epochs: 40}
  standard:
    seeds: 3
    max_rows: 30000
  full:
    seeds: 3
    erasers:
      rlace-sgd: {steps: 50000}
      farm: {epochs: 500}
      mine: {epochs: 500}
      club: {epochs: 500}
      infonce: {epochs: 500}
      knife: {epochs: 500}
      obliviator: &obliviator {stages: 15, features: 4000, steps: 75, batch_size: 16384}
      obliviator-task: *obliviator
  paper:
    seeds: 1
    datasets:
      synthetic: {rows: 16000}  # Half of them are train rows.
    erasers:
      inlp: {classifier: sgd, rounds: 21}
      rlace-sgd: {rank: 1, learning_rate: 0.005, steps: 50000}
      farm: {layers: 3, batch_size: 200, epochs: 500, decay: false, rescale: false}
      # What the authors' code calls a Gaussian kernel is Laplace's.
      kram: &kram
        {kernel: laplace, batch_size: 200, learning_rate: 0.001, epochs: 200, decay: false,
         rescale: false}
      kram-linear: {<<: *kram, relu: true}
    search:
      probe: probe-mse
      kept: alignment
      grid:
        kram: &grid {lam: [1.0, 2.0, 4.0], sigma: [0.01, 0.03, 0.1, 0.3]}
        kram-linear: *grid
    tuning:
      trials: 12
      seed: 0
      profile: paper
      protocol: 3
      parameters:
        synthetic:
          kram: {lam: 2.0, sigma: 0.3}
          kram-linear: {lam: 4.0, sigma: 0.1}
        crimes:
          kram: {lam: 4.0, sigma: 0.3}
          kram-linear: {lam: 4.0, sigma: 0.3}
      criterion: (share of the way that probe-mse moves to guessing) × alignment
paper:
  name: the KRaM paper
  citation: >-
    Somnath {Basu Roy Chowdhury}, Nicholas Monath, Avinava Dubey, Amr Ahmed, Snigdha Chaturvedi
    2023. Robust Concept Erasure via Kernelized Rate-Distortion Maximization. arXiv:2312.00194.
  recipes: The paper's erasers run with their authors' recipes, and not with our defaults.
  tables:
    - name: Table 1
      caption: erasing a number
      columns:
        synthetic: [probe-mse, alignment, rank]
        crimes: [task-mse, probe-mse, gdp, alignment]
      rows:
        {original: Original, random: Random, inlp: INLP_Q, rlace-sgd: RLACE_Q, farm: FaRM_Q,
         kram: KRaM, kram-linear: KRaM-linear}
  metrics:
    task-mse:
      {heading: MSE (y), best: lowest, format: .3f, tolerance: 0.002, relative_tolerance: 0.2}
    probe-mse:
      {heading: MSE (a), best: highest, format: .3f, tolerance: 0.002, relative_tolerance: 0.2}
    gdp: {heading: ΔGDP, best: lowest, format: .3f, tolerance: 0.01, relative_tolerance: 0.2}
    alignment: {heading: A_k, best: highest, tolerance: 0.05}
    rank: {heading: Matrix rank, best: highest, format: .0f, relative_tolerance: 0.1}
  # The numbers are as the paper prints them, and none is ours. ~ is "not reported".
  datasets:
    synthetic:
      heading: Synthetic
      source: Table 1. A true projection cannot have the full rank listed there.
      metrics: [probe-mse, alignment, rank]
      erasers:
        original: [0.006, 1.0, 100]
        random: [0.174, 0.50, 100]
        inlp: [0.084, 0.85, 100]
        rlace-sgd: [0.021, 0.87, 100]
        farm: [0.068, 0.74, 100]
        kram: [0.109, 0.67, 100]
        kram-linear: [0.083, 0.75, 100]
    crimes:
      heading: UCI Crimes
      source: Table 1.
      metrics: [task-mse, probe-mse, gdp, alignment]
      erasers:
        original: [0.046, 0.030, 0.058, 1.0]
        random: [0.211, 0.251, 0.006, 0.50]
        inlp: [0.055, 0.056, 0.0, 0.90]
        rlace-sgd: [0.038, 0.022, 0.051, 0.81]
        farm: [0.050, 0.064, 0.013, 0.62]
        kram: [0.069, 0.104, 0.001, 0.59]
        kram-linear: [0.067, 0.082, 0.022, 0.69]
  verdicts:
    synthetic:
      table: "4eb2c3dd"
      erasers:
        original: agrees
        random:
          differs: {probe-mse: higher}
          reason: >-
            Both errors are far above that of guessing the mean. They measure only how much the
            probe overfits noise.
        inlp:
          differs: {alignment: lower, rank: lower}
          reason: >-
            All dimensions are removed, so our output is constant. The authors' code leaves rounding
            errors, which still have the rows' geometry. The study rounding-noise shows it.
        rlace-sgd: agrees
        farm: agrees
        kram:
          differs: {probe-mse: lower, rank: lower}
          reason: >-
            Our error is that of guessing the mean, and the paper's is above it, where a probe has
            only failed. Why our output spans fewer dimensions is not known.
        kram-linear:
          differs: {probe-mse: lower}
          reason: >-
            The authors' code does not reach the paper's error either. It leaves less than ours.
    crimes:
      table: "e372de45"
      erasers:
        original: agrees
        random: agrees
        inlp:
          differs: {alignment: lower}
          reason: >-
            All dimensions are removed, so our output is constant. The paper's errors are those of a
            constant too, so its A_k is probably that of rounding errors, as on the synthetic data.
        rlace-sgd:
          differs: {task-mse: higher, probe-mse: higher}
          reason: >-
            Our errors are those of the original rows. The paper's are lower than before erasure,
            which one seed on a small test fold can give.
        farm:
          differs: {task-mse: higher, gdp: higher}
          reason: >-
            The cause is not known. The test fold is small, and both sides have one seed.
        kram:
          differs: {task-mse: higher, gdp: higher, alignment: higher}
          reason: >-
            The search goes by the probe and A_k, and not by the task. It chose a setting at which
            both probes do worse than guessing the mean.
        kram-linear:
          differs: {task-mse: higher, probe-mse: higher, gdp: lower}
          reason: >-
            The search goes by the probe and A_k, and not by the task. It chose a setting at which
            both probes do far worse than guessing the mean.
