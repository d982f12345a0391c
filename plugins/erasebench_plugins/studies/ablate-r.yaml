format: 1
description: The volume r that KRaM holds, as a multiple of the input's (Figure 8, centre).
concept_kind: categorical
control: original
datasets: [glove-50d]
erasers: [kram]
grid:
  kram: {r: [0.25, 0.5, 1, 1.5, 2, 4]}
metrics: [probe-accuracy, alignment, leakage, retention]
study:
  notes:
    - The paper finds that both the probe's accuracy and A_k rise with r.
    - The paper used 300 dimensions, and its text gives no values.
