format: 1
name: vector
description: Erase a vector of ratings, as in Figures 3 and 7 of the KRaM paper.
concept_kind: vector
control: original
datasets: [synthetic-vector, hatexplain, jigsaw-gender, jigsaw-religion]
erasers: [random, inlp, rlace, kram, kram-linear, mine, club, infonce, knife, icvae, leace]
metrics: [task-accuracy, probe-mse, gdp, alignment, rank, fit-seconds]
profiles:
  quick:
    seeds: 1
    pairings:
      hatexplain: &figure-3 [random, inlp, rlace, kram, kram-linear, leace]
      jigsaw-gender: *figure-3
      jigsaw-religion: *figure-3
    datasets: &capped
      synthetic-vector: {rows: 6000}
      hatexplain: {rows: 6000}
      jigsaw-gender: {rows: 6000}
      jigsaw-religion: {rows: 6000}
    erasers:
      rlace: {steps: 3000}
      mine: {epochs: 50}
      club: {epochs: 50}
      infonce: {epochs: 50}
      knife: {epochs: 50}
  standard:
    seeds: 3
    max_rows: 6000
    datasets: *capped
    erasers:
      rlace: {steps: 5000}
  full:
    seeds: 3
    # The paper used a paid API. Give its vectors with embeddings=FILE.
    datasets:
      hatexplain: {encoder: sentence-transformers/all-mpnet-base-v2}
      jigsaw-gender: {encoder: sentence-transformers/all-mpnet-base-v2}
      jigsaw-religion: {encoder: sentence-transformers/all-mpnet-base-v2}
    erasers:
      rlace: {steps: 10000}
