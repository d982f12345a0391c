format: 1
name: inside
description: Erase number inside a language model, and see what it then cannot do.
concept_kind: categorical
control: original
datasets: [number-distilgpt2, number-pythia-70m]
ranked_on: [number-distilgpt2, number-pythia-70m]
erasers:
  [shuffled-labels, random-subspace, random-edit, leace, mean-projection, inlp, rlace, kram,
   transport, drop-in, kce, farm, kram-linear, mine, club, infonce, knife, ccl, icvae, leopard,
   obliviator, adversarial]
metrics: [effect, spared, loss, leakage, linear-leakage, retention, fit-seconds]
ranking:
  product: [effect, spared]
  beside: [loss, leakage]
  leakage: leakage
  retention: retention
remarks:
  transport: The maintainers wrote it.
  drop-in: The maintainers wrote it.
profiles:
  quick:
    seeds: 1
    ranked_on: [number-distilgpt2]
    without:
      [number-pythia-70m, kce, farm, kram-linear, mine, club, infonce, knife, ccl, icvae, leopard,
       obliviator, adversarial]
    datasets:
      number-distilgpt2: {pairs: 150}
      number-pythia-70m: {pairs: 150}
  standard:
    seeds: 3
    erasers:
      kce: {steps: 3000, game_steps: 10000}
  full:
    seeds: 3
