format: 1
name: categorical
description: Erase a class label, as in Tables 2, 3 and 6 and Figure 4 of the KRaM paper.
role: default
concept_kind: categorical
control: original
datasets:
  [minilm-words, glove-50d, glove-840b, glove, dial, dialect-tweets, bios, adult, colored-digits,
   colored-mnist, celeba, happydb, happydb-country, cebab]
ranked_on:
  [minilm-words, glove-50d, glove-840b, adult, colored-digits, colored-mnist, happydb,
   happydb-country, cebab]
erasers:
  [random, inlp, rlace, kce, farm, kram, kram-linear, mine, club, infonce, knife, ccl, icvae,
   mifr, leace, pca, noise, mean-projection, oracle-leace, quadratic-leace, splince, mimic, mute,
   leopard, igbp, mance, mance+, mance++, obliviator, obliviator-task, adversarial,
   conditional-ae, transport, drop-in, drop-in-oracle, centring, combat, harmony, leace-within-task,
   rlace-sgd, mingle, certified, certified-task]
metrics:
  [leakage, retention, linear-leakage,
   task-accuracy, probe-accuracy, dp, tpr-gap, alignment, rank, ws353, fit-seconds,
   alignment-10, mdl, v-measure, dcor, twin-gain, leakage-bound]
ranking:
  {leakage: leakage, retention: retention, probe: probe-accuracy, bound: leakage-bound, budget: 0.1}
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
  # These are oracles, or near copies of another eraser.
  without:
    [mifr, oracle-leace, quadratic-leace, drop-in-oracle, centring, combat, harmony,
     club, infonce, knife, mance, mance+, obliviator-task, rlace-sgd]
remarks:
  transport: &ours The maintainers wrote it, with this audit in view. Weigh its rank accordingly.
  drop-in: *ours
  drop-in-oracle: *ours
  mingle: *ours
  certified: *ours
  certified-task: *ours
profiles:
  quick:
    seeds: 1
    without: [leopard, igbp, mance, mance+, mance++, obliviator, obliviator-task, adversarial,
              drop-in-oracle, rlace, quadratic-leace, centring, combat, harmony, colored-mnist,
              happydb, happydb-country, cebab, conditional-ae,
              # These are near copies of another eraser, an oracle, or further controls.
              club, infonce, knife, mean-projection, oracle-leace, pca, noise]
    # The first of these that is at hand gets every eraser, and gives the overall rank. The digits
    # are always at hand, so glove, which does not count, gets them only if --dataset names it.
    everyone_on: [glove-840b, minilm-words, colored-digits, glove]
    ranked_on: [glove-840b, minilm-words, colored-digits]
    pairings:
      dial: &tables-2-and-3
        [random, inlp, rlace-sgd, kce, farm, kram, kram-linear, mifr, ccl, icvae, leace, transport]
      dialect-tweets: *tables-2-and-3
      glove: *tables-2-and-3
      glove-840b: &fast [leace]
      glove-50d: *fast
      minilm-words: *fast
      bios: &two [kram, leace]
      adult: *fast
      colored-digits: [leace, splince]
      colored-mnist: *fast
      celeba: *two
    datasets:
      glove: {neutral: fit, rows: 5000}
      glove-840b: {rows: 5000}
      dial: {rows: 6000}
      bios: {rows: 6000}
      adult: {rows: 10000}
      colored-mnist: {rows: 7000, side: 11}
      celeba: {rows: 6000}
      happydb: {rows: 10000}
      happydb-country: {rows: 10000}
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
    max_rows: 30000
    datasets:
      glove: &three-classes {neutral: fit}
      dial: {rows: 30000}
      bios: {rows: 30000}
      colored-mnist: {side: 11}
      celeba: {rows: 30000}
    erasers:
      kce: {steps: 3000, game_steps: 10000}
  full:
    seeds: 3
    datasets:
      glove: *three-classes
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
      mance: &mance
        {rounds: 60, refit_every: 8, hidden: 512, steps: 800, batch_size: 512,
         reference_rows: 1000000}
      mance+: *mance
      mance++: *mance
      obliviator: &obliviator {stages: 15, features: 4000, steps: 75, batch_size: 16384}
      obliviator-task: *obliviator
  paper:
    seeds: 1
    datasets:
      glove: *three-classes
      dial: {encoder: google-bert/bert-base-uncased, rows: 160000}
    erasers:
      inlp: {classifier: sgd, rounds: 30}
      rlace-sgd: {rank: 1, learning_rate: 0.005, steps: 75000}
      # KRaM's own batch of 200 cannot give the rank that its paper prints, so it has FaRM's recipe.
      farm: &farm {layers: 4, batch_size: 1024, epochs: 500, decay: false, rescale: false}
      kram: *farm
      kram-linear: {relu: true, batch_size: 200, epochs: 200, decay: false, rescale: false}
      mine: &estimator {weight: 1, layers: 4}
      club: *estimator
      infonce: *estimator
      knife: *estimator
      # The KRaM paper's code has none of its last three rivals. These follow their own papers.
      icvae: {lam: 1, beta: 0.1, latent: 16, epochs: 50, learning_rate: 0.0005}
      mifr:
        {latent: 10, hidden: 50, batch_size: 64, prior_weight: 1, adversary_weight: 100, epochs: 30}
    search:
      probe: probe-accuracy
      kept: alignment
      grid:
        kram: &grid {lam: [0.1, 0.25, 0.5, 1.0]}
        kram-linear: *grid
    tuning:
      trials: 4
      seed: 0
      profile: paper
      protocol: 3
      parameters:
        glove-840b:
          kram: {lam: 0.25}
          kram-linear: {lam: 0.1}
        dialect-tweets:
          kram: {lam: 0.5}
          kram-linear: {lam: 0.5}
      criterion: (share of the way that probe-accuracy moves to guessing) × alignment
paper:
  name: the KRaM paper
  citation: >-
    Somnath {Basu Roy Chowdhury}, Nicholas Monath, Avinava Dubey, Amr Ahmed, Snigdha Chaturvedi
    2023. Robust Concept Erasure via Kernelized Rate-Distortion Maximization. arXiv:2312.00194.
  recipes: The paper's erasers run with their authors' recipes, and not with our defaults.
  tables:
    - name: Table 2
      caption: erasing a class
      columns:
        dial: &dial [task-accuracy, probe-accuracy, dp]
        glove: [probe-accuracy, alignment, rank]
      rows:
        {original: Original, random: Random, inlp: INLP, rlace-sgd: RLACE, kce: KCE,
         farm: FaRM, kram: KRaM, kram-linear: KRaM-linear}
    - name: Table 3
      caption: mutual-information baselines on DIAL
      columns: {dial: *dial}
      rows: &baselines {original: Original, mifr: MIFR, ccl: CCL, icvae: ICVAE, kram: KRaM}
    - name: Figure 4
      caption: estimators of mutual information on GloVe
      columns: {glove: [probe-accuracy, alignment, ws353]}
      rows: {original: Original, infonce: InfoNCE, mine: MINE, club: CLUB, knife: KNIFE, kram: KRaM}
    - name: Table 6
      caption: mutual-information baselines on GloVe
      columns: {glove: [probe-accuracy, alignment]}
      rows: *baselines
  metrics:
    task-accuracy: {heading: Acc. (y), best: highest, format: .1%, tolerance: 0.03}
    probe-accuracy: {heading: Acc. (a), best: lowest, format: .1%, tolerance: 0.03}
    dp: {heading: DP, best: lowest, tolerance: 0.06}
    alignment: {heading: A_k, best: highest, tolerance: 0.05}
    rank: {heading: Matrix rank, best: highest, format: .0f, relative_tolerance: 0.1}
    ws353: {heading: WS-353, best: highest, tolerance: 0.05}
  # The numbers are as the paper prints them, and none is ours. ~ is "not reported".
  datasets:
    dial:
      heading: DIAL
      stand_ins: [dialect-tweets]
      source: Tables 2 and 3, with BERT and a split of their own.
      metrics: [task-accuracy, probe-accuracy, dp]
      erasers:
        original: [0.755, 0.877, 0.26]
        random: [0.508, 0.505, 0.01]
        inlp: [0.751, 0.695, 0.16]
        rlace-sgd: [0.755, 0.821, 0.18]
        kce: [0.750, 0.801, 0.12]
        farm: [0.748, 0.542, 0.09]
        kram: [0.724, 0.540, 0.08]
        kram-linear: [0.754, 0.675, 0.18]
        mifr: [0.754, 0.687, 0.21]
        ccl: [0.507, 0.526, 0.01]
        icvae: [0.665, 0.533, 0.10]
    glove:
      heading: GloVe
      stand_ins: [glove-840b, glove-50d, minilm-words]
      source: >-
        Tables 2 and 6 and Figure 4, fitted with a neutral class. They list full rank for RLACE,
        which a projection cannot have. Their script never trains Figure 4's four estimators.
      metrics: [probe-accuracy, alignment, rank, ws353]
      erasers:
        original: [1.000, 1.0, 300, 0.70]
        random: [0.502, 0.50, 300, ~]
        inlp: [0.863, 0.85, 210, ~]
        rlace-sgd: [0.955, 0.93, 300, ~]
        kce: [0.635, 0.62, 100, ~]
        farm: [0.539, 0.65, 247, ~]
        kram: [0.526, 0.65, 246, 0.48]
        kram-linear: [0.670, 0.73, 130, ~]
        infonce: [0.640, 0.55, ~, 0.19]
        mine: [0.768, 0.54, ~, 0.03]
        club: [0.981, 0.55, ~, 0.06]
        knife: [0.502, 0.53, ~, 0.10]
        mifr: [0.683, 0.58, ~, ~]
        ccl: [0.569, 0.56, ~, ~]
        icvae: [0.515, 0.50, ~, ~]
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
  verdicts:
    glove-840b:
      table: "f4517db0"
      erasers:
        original: agrees
        random: agrees
        inlp:
          differs: {probe-accuracy: higher}
          reason: >-
            The cause is not known. The authors' classifier and rounds give the paper's rank and
            A_k, but not its accuracy.
        rlace-sgd: agrees
        kce:
          differs: {probe-accuracy: higher, alignment: higher, rank: higher}
          reason: >-
            Our accuracy is what KCE's own authors report for a network. The KRaM paper's output has
            a third of the rank, which their method does not explain.
        farm: agrees
        kram:
          differs: {ws353: lower}
          reason: >-
            The paper gives no recipe that reaches its rank. We use FaRM's, which keeps a little
            less of the words' similarities.
        kram-linear:
          differs: {rank: higher}
          reason: >-
            The rank is probably the number of units that its ReLU leaves alive. The paper omits
            the settings that decide that.
        infonce:
          differs: {probe-accuracy: higher, alignment: higher, ws353: higher}
          reason: &untrained >-
            The authors' script never trains this estimator, and we do.
        mine:
          differs: {probe-accuracy: lower, ws353: higher}
          reason: >-
            The authors' script never trains this estimator, and their output collapses to two
            dimensions. We train it.
        club:
          differs: {ws353: higher}
          reason: *untrained
        knife:
          differs: {probe-accuracy: higher, ws353: lower}
          reason: *untrained
        mifr: agrees
        ccl:
          differs: {probe-accuracy: higher, alignment: higher}
          reason: &no-settings >-
            The KRaM paper's code does not have this eraser, and its text gives no settings. Ours
            follows the eraser's own paper, and so keeps more and hides less.
        icvae:
          differs: {probe-accuracy: higher, alignment: higher}
          reason: *no-settings
    dialect-tweets:
      table: "f813ffb7"
      erasers:
        original:
          differs: {dp: lower}
          reason: &few-tweets >-
            The stand-in has other texts and another encoder than DIAL, and so few test rows that
            chance alone exceeds the tolerance.
        random:
          differs: {task-accuracy: higher, probe-accuracy: higher, dp: higher}
          reason: *few-tweets
        inlp:
          differs: {probe-accuracy: lower, dp: lower}
          reason: *few-tweets
        rlace-sgd:
          differs: {task-accuracy: higher, probe-accuracy: lower, dp: lower}
          reason: *few-tweets
        kce:
          differs: {probe-accuracy: lower}
          reason: *few-tweets
        farm:
          differs: {probe-accuracy: higher}
          reason: *few-tweets
        kram:
          differs: {dp: higher}
          reason: *few-tweets
        kram-linear:
          differs: {probe-accuracy: lower, dp: lower}
          reason: *few-tweets
        mifr:
          differs: {task-accuracy: lower, probe-accuracy: lower, dp: lower}
          reason: *few-tweets
        ccl:
          differs: {task-accuracy: higher, probe-accuracy: lower}
          reason: *few-tweets
        icvae:
          differs: {probe-accuracy: higher, dp: higher}
          reason: *few-tweets
