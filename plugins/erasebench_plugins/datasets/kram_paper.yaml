# Numbers as printed in Basu Roy Chowdhury et al. 2023, "Robust Concept Erasure via Kernelized
# Rate-Distortion Maximization" (arXiv:2312.00194). None of them is ours. ~ is "not reported".
synthetic:
  source: Table 1. A true projection cannot have the full rank listed there.
  metrics: [probe-mse, alignment, rank]
  erasers:
    original: [0.006, 1.0, 100]
    random: [0.174, 0.50, 100]
    inlp: [0.084, 0.85, 100]
    rlace: [0.021, 0.87, 100]
    farm: [0.068, 0.74, 100]
    kram: [0.109, 0.67, 100]
    kram-linear: [0.083, 0.75, 100]
crimes:
  source: Table 1.
  metrics: [task-mse, probe-mse, gdp, alignment]
  erasers:
    original: [0.046, 0.030, 0.058, 1.0]
    random: [0.211, 0.251, 0.006, 0.50]
    inlp: [0.055, 0.056, 0.0, 0.90]
    rlace: [0.038, 0.022, 0.051, 0.81]
    farm: [0.050, 0.064, 0.013, 0.62]
    kram: [0.069, 0.104, 0.001, 0.59]
    kram-linear: [0.067, 0.082, 0.022, 0.69]
dial:
  source: Tables 2 and 3, with BERT and a split of their own.
  metrics: [task-accuracy, probe-accuracy, dp]
  erasers:
    original: [0.755, 0.877, 0.26]
    random: [0.508, 0.505, 0.01]
    inlp: [0.751, 0.695, 0.16]
    rlace: [0.755, 0.821, 0.18]
    kce: [0.750, 0.801, 0.12]
    farm: [0.748, 0.542, 0.09]
    kram: [0.724, 0.540, 0.08]
    kram-linear: [0.754, 0.675, 0.18]
    mifr: [0.754, 0.687, 0.21]
    ccl: [0.507, 0.526, 0.01]
    icvae: [0.665, 0.533, 0.10]
glove:
  source: >-
    Tables 2 and 6 and Figure 4, fitted with a neutral class. A true projection cannot have
    RLACE's full rank, and their script never trains the four estimators.
  metrics: [probe-accuracy, alignment, rank, ws353]
  erasers:
    original: [1.000, 1.0, 300, 0.70]
    random: [0.502, 0.50, 300, ~]
    inlp: [0.863, 0.85, 210, ~]
    rlace: [0.955, 0.93, 300, ~]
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
  source: Section 5.2, which names no encoder.
  metrics: [probe-accuracy, dp]
  erasers:
    original: [0.857, 0.94]
    kram: [0.696, 0.54]
colored-mnist:
  source: Section 5.2, which names no colours, size or encoder.
  metrics: [task-accuracy]
  erasers:
    original: [0.799]
    kram: [0.871]
jigsaw-religion:
  source: Section 5.1, with GPT-3.5 embeddings. Figure 3 prints no values.
  metrics: [task-accuracy]
  erasers:
    original: [0.932]
    kram: [0.921]
jigsaw-gender:
  source: Appendix D, with GPT-3.5 embeddings. Figure 7 prints no values.
  metrics: [task-accuracy]
  erasers:
    original: [0.919]
    kram: [0.901]
