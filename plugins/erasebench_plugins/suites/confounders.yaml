format: 1
name: confounders
description: Remove a language, speaker or batch, so that rows can be compared across it.
concept_kind: categorical
goal: match
matches_by_task: true
unseen_class: true
control: original
datasets: [spoken-digits, translations, translations-aligned, cell-lines]
ranked_on: [spoken-digits, translations, translations-aligned, cell-lines]
erasers:
  [random, leace, mean-projection, inlp, mimic, kram, transport,
   "drop-in:full_independence=false", "drop-in-oracle:full_independence=false",
   centring, combat, harmony, leace-within-task,
   rlace, kce, farm, kram-linear, mine, club, infonce, knife, ccl, icvae, mifr, pca, noise,
   quadratic-leace, splince, mute, leopard, igbp, mance, mance+, mance++, obliviator,
   obliviator-task, adversarial]
metrics: [match, mixing, recall-at-1, task-ari, leakage, retention, fit-seconds]
ranking: {product: [match, mixing], leakage: leakage, retention: retention, bound: leakage-bound}
tuned_ranking:
  trials: 16
  rows: 4000
  # These are slow oracles, or near copies of another eraser.
  without: [mifr, quadratic-leace, club, infonce, knife, mance, mance+, obliviator-task]
remarks:
  transport: The maintainers wrote it.
  drop-in: The maintainers wrote it.
  drop-in-oracle: The maintainers wrote it.
profiles:
  quick:
    seeds: 1
    without:
      [rlace, kce, farm, kram-linear, mine, club, infonce, knife, ccl, icvae, mifr, pca, noise,
       quadratic-leace, splince, mute, leopard, igbp, mance, mance+, mance++, obliviator,
       obliviator-task, adversarial]
    datasets:
      translations: &four-languages {sentences: 800, languages: [eng, deu, fra, rus]}
      translations-aligned: *four-languages
  standard:
    seeds: 3
    max_rows: 30000
    datasets:
      translations: &six-languages {sentences: 1000}
      translations-aligned: *six-languages
    erasers:
      kce: {steps: 3000, game_steps: 10000}
  full:
    seeds: 3
