format: 1
description: The bandwidth σ of KRaM's Gaussian kernel (Figure 8, right).
concept_kind: continuous
control: original
datasets: [synthetic]
erasers: [kram]
grid:
  kram: {sigma: [0.01, 0.03, 0.1, 0.3, 1, 3]}
metrics: [probe-mse, alignment, leakage, retention]
study:
  notes:
    - The paper finds that the probe's error rises with σ and then falls. Its text gives no values.
    - Guessing the mean has an error of 1/12, or 0.083. A probe above that has only failed.
