format: 1
name: vector
description: Erase a vector of ratings, as in Figures 3 and 7 of the KRaM paper.
role: default
concept_kind: vector
control: original
datasets: [synthetic-vector, hatexplain, jigsaw-gender, jigsaw-religion, cebab-aspects]
ranked_on: [synthetic-vector, hatexplain, cebab-aspects]
erasers:
  [random, inlp, rlace, kram, kram-linear, mine, club, infonce, knife, icvae, leace,
   pca, noise, mean-projection, oracle-leace, splince, obliviator, obliviator-task, adversarial,
   conditional-ae, transport, drop-in, leace-within-task, mingle, certified, certified-task]
metrics:
  [leakage, retention, linear-leakage,
   task-accuracy, probe-mse, gdp, alignment, rank, fit-seconds,
   alignment-10, dcor, twin-gain, leakage-bound]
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
  without: [oracle-leace, club, infonce, knife, obliviator-task]
remarks:
  transport: &ours The maintainers wrote it, with this audit in view. Weigh its rank accordingly.
  drop-in: *ours
  mingle: *ours
  certified: *ours
  certified-task: *ours
profiles:
  quick:
    seeds: 1
    without: [obliviator, obliviator-task, adversarial, cebab-aspects, conditional-ae]
    ranked_on: [synthetic-vector]
    pairings:
      hatexplain: &figure-3 [random, inlp, kram, leace, transport]
      jigsaw-gender: *figure-3
      jigsaw-religion: *figure-3
    datasets:
      synthetic-vector: {rows: 6000}
      hatexplain: {rows: 6000}
      jigsaw-gender: {rows: 6000}
      jigsaw-religion: {rows: 6000}
    erasers:
      rlace: {steps: 500}
      mine: {epochs: 50}
      club: {epochs: 50}
      infonce: {epochs: 50}
      knife: {epochs: 50}
  standard:
    seeds: 3
    max_rows: 30000
    datasets:
      jigsaw-gender: {rows: 30000}
      jigsaw-religion: {rows: 30000}
  full:
    seeds: 3
    # The paper used a paid API. Give its vectors with embeddings=FILE.
    datasets:
      hatexplain: {encoder: sentence-transformers/all-mpnet-base-v2}
      jigsaw-gender: {encoder: sentence-transformers/all-mpnet-base-v2}
      jigsaw-religion: {encoder: sentence-transformers/all-mpnet-base-v2}
    erasers:
      obliviator: &obliviator {stages: 15, features: 4000, steps: 75, batch_size: 16384}
      obliviator-task: *obliviator
  paper:
    seeds: 1
    erasers:
      kram: {batch_size: 200, epochs: 50, decay: false, rescale: false}
    search:
      probe: probe-mse
      kept: alignment
      grid:
        kram: {lam: [0.5, 1.0], sigma: [0.07, 0.3]}
    tuning:
      trials: 4
      seed: 0
      profile: paper
      protocol: 3
      parameters:
        hatexplain:
          kram: {lam: 0.5, sigma: 0.3}
        jigsaw-gender:
          kram: {lam: 0.5, sigma: 0.07}
      criterion: (share of the way that probe-mse moves to guessing) × alignment
paper:
  name: the KRaM paper
  citation: >-
    Somnath {Basu Roy Chowdhury}, Nicholas Monath, Avinava Dubey, Amr Ahmed, Snigdha Chaturvedi
    2023. Robust Concept Erasure via Kernelized Rate-Distortion Maximization. arXiv:2312.00194.
  recipes: The paper's erasers run with their authors' recipes, and not with our defaults.
  tables:
    - name: Figures 3 and 7
      caption: erasing ratings, as means over their dimensions
      columns:
        jigsaw-religion: &columns [task-accuracy, probe-mse, gdp]
        jigsaw-gender: *columns
      rows: {original: Original, kram: KRaM}
  metrics:
    task-accuracy: {heading: Acc. (y), best: highest, format: .1%, tolerance: 0.03}
    probe-mse:
      {heading: MSE (a), best: highest, format: .3f, tolerance: 0.002, relative_tolerance: 0.2}
    gdp: {heading: ΔGDP, best: lowest, format: .3f, tolerance: 0.01, relative_tolerance: 0.2}
  # The numbers are as the paper prints them, and none is ours. ~ is "not reported".
  datasets:
    jigsaw-religion:
      heading: Religion
      stand_ins: [hatexplain]
      source: Section 5.1, with GPT-3.5 embeddings. Figure 3 prints no values.
      metrics: [task-accuracy]
      erasers:
        original: [0.932]
        kram: [0.921]
    jigsaw-gender:
      heading: Gender
      source: Appendix D, with GPT-3.5 embeddings. Figure 7 prints no values.
      metrics: [task-accuracy]
      erasers:
        original: [0.919]
        kram: [0.901]
  verdicts:
    hatexplain:
      table: "d3b7c92a"
      erasers:
        original:
          differs: {task-accuracy: lower}
          reason: &other-encoder >-
            The data is a small stand-in or sample, and the encoder is MiniLM in place of GPT-3.5,
            so the task is harder even before erasure.
        kram:
          differs: {task-accuracy: lower}
          reason: *other-encoder
    jigsaw-gender:
      table: "fd80457c"
      erasers:
        original:
          differs: {task-accuracy: lower}
          reason: *other-encoder
        kram:
          differs: {task-accuracy: lower}
          reason: *other-encoder
