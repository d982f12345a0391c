format: 1
description: KRaM with three kernels on the concept (Table 5).
concept_kind: continuous
control: original
datasets: [synthetic]
erasers: [kram, kram-linear]
grid:
  kram: {kernel: [gaussian, laplace, cauchy]}
  kram-linear: {kernel: [gaussian]}
metrics: [probe-mse, alignment, leakage, retention]
study:
  notes:
    - As in the paper, all other parameters are equal. Our Cauchy kernel is 1 / (1 + (d/σ)²).
    - Guessing the mean has an error of 1/12, or 0.083. A probe above that has only failed.
  # Basu Roy Chowdhury et al. 2023, Table 5.
  published:
    synthetic:
      original: {probe-mse: 0.006, alignment: 1.0}
      "kram:kernel=gaussian": {probe-mse: 0.109, alignment: 0.67}
      "kram:kernel=laplace": {probe-mse: 0.083, alignment: 0.68}
      "kram:kernel=cauchy": {probe-mse: 0.092, alignment: 0.63}
      "kram-linear:kernel=gaussian": {probe-mse: 0.083, alignment: 0.75}
