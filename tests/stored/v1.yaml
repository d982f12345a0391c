format: 1
name: stored
description: Uses every key of format 1.
concept_kind: categorical
control: original
datasets:
  - minilm-words: {per_class: 500}
erasers:
  - random
  - leace
  - kram: {lam: 0.7}
  - rlace:rank=999
metrics: [alignment, rank, ws353]
profiles:
  quick:
    seeds: 2
    max_rows: 400
    erasers:
      kram: {epochs: 2, lam: 0.1}
    datasets:
      minilm-words: {neutral: false}
    metrics:
      alignment: {k: 10}
