format: 1
name: continuous
description: Erase a number, as in Table 1 of the KRaM paper.
concept_kind: continuous
control: original
datasets: [synthetic, crimes, adult-age]
erasers: [random, inlp, rlace, farm, kram, kram-linear, mine, club, infonce, knife, icvae, leace]
metrics: [task-accuracy, task-mse, probe-mse, gdp, alignment, rank, fit-seconds]
profiles:
  quick:
    seeds: 1
    pairings:
      adult-age: [random, inlp, rlace, farm, kram, kram-linear, leace]
    datasets:
      adult-age: {rows: 10000}
    erasers:
      rlace: {steps: 10000}
      mine: {epochs: 40}
      club: {epochs: 40}
      infonce: {epochs: 40}
      knife: {epochs: 40}
  standard:
    seeds: 3
    max_rows: 6000
  full:
    seeds: 3
    erasers:
      rlace: {steps: 50000}
      farm: {epochs: 500}
      mine: {epochs: 500}
      club: {epochs: 500}
      infonce: {epochs: 500}
      knife: {epochs: 500}
