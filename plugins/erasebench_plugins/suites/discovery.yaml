format: 1
name: discovery
description: Find identity groups in text embeddings, and erase them without labels.
role: default-finder
concept_kind: vector
concept: identity
datasets: [bios-groups, gap, twitteraae, dialect-tweets-groups, jigsaw, crows-pairs, hatexplain-groups]
ranked_on: [gap]
aliases: {bios: bios-groups, dialect-tweets: dialect-tweets-groups, hatexplain: hatexplain-groups}
finders: [cav, cbm, bias-subspace, nonlinear, adapted-subspace]
metrics: [pearson, f1, auroc, leakage, retention, linear-leakage]
# Each eraser also runs with these finders' activations in place of the labels.
join:
  datasets: [bios-groups, gap, jigsaw]
  finders: [bias-subspace, adapted-subspace@30]
control: original
erasers:
  [leace, kram, random, inlp, rlace, kram-linear, mine, club, infonce, knife, icvae,
   pca, noise, mean-projection, oracle-leace, splince, obliviator, obliviator-task, adversarial,
   transport]
ranking: {leakage: leakage, retention: retention}
remarks:
  transport: The maintainers wrote it, with this audit in view. Weigh its rank accordingly.
profiles:
  quick:
    seeds: 1
    without:
      [random, inlp, rlace, kram-linear, mine, club, infonce, knife, icvae,
       pca, noise, mean-projection, oracle-leace, splince, obliviator, obliviator-task, adversarial,
       transport]
    label_counts: &counts [10, 30, 100, 300, 1000]
    encoders:
      - {model: sentence-transformers/all-MiniLM-L6-v2, type: embedding}
    datasets:
      bios-groups: {rows: 3000}
      twitteraae: {rows: 3000}
      dialect-tweets-groups: {rows: 3000}
      jigsaw: {rows: 3000}
      hatexplain-groups: {rows: 4000}
    erasers:
      kram: {epochs: 50}
  standard:
    seeds: 3
    encoders:
      - &minilm {model: sentence-transformers/all-MiniLM-L6-v2, type: embedding, pooling: [mean, cls]}
      - {model: distilbert/distilbert-base-uncased, type: encoder, pooling: [mean, cls]}
      - &gpt2 {model: openai-community/gpt2, type: decoder, pooling: [mean, cls]}
    datasets:
      bios-groups: {rows: 3000}
      twitteraae: {rows: 3000}
      dialect-tweets-groups: {rows: 3000}
      jigsaw: {rows: 3000}
      hatexplain-groups: {rows: 4000}
  full:
    seeds: 3
    label_counts: *counts
    encoders:
      - *minilm
      - {model: google-bert/bert-base-uncased, type: encoder, pooling: [mean, cls]}
      - *gpt2
