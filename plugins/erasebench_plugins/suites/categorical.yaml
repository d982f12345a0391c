format: 1
name: categorical
description: Erase a class label from word vectors, as in Table 2 of the KRaM paper.
concept_kind: categorical
control: original
datasets: [minilm-words, glove-50d, glove]
erasers: [random, inlp, rlace, kce, farm, kram, kram-linear, leace]
metrics: [probe-accuracy, alignment, rank, ws353, fit-seconds]
profiles:
  quick:
    seeds: 1
    erasers:
      kce: {steps: 3000, game_steps: 10000}
  standard:
    seeds: 3
    max_rows: 6000
    erasers:
      kce: {steps: 3000, game_steps: 10000}
  full:
    seeds: 3
    erasers:
      farm: {epochs: 500}
      rlace: {steps: 75000}
