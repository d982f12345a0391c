format: 1
description: KRaM's weight λ on the volume constraint (Figure 8, left).
concept_kind: categorical
control: original
datasets: [glove-50d]
erasers: [kram]
grid:
  kram: {lam: [0, 0.25, 0.5, 1, 2, 4]}
metrics: [probe-accuracy, alignment, leakage, retention]
study:
  notes:
    - The paper finds that the probe's accuracy rises with λ, and that A_k dips a little at high λ.
    - The paper used 300 dimensions, and its text gives no values.
