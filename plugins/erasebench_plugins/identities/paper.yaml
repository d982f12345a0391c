# Mean F1 as printed in Table 1 of Schröder, Schulz and Hammer, "Evaluating Concept Discovery Methods
# for Sensitive Attributes in Language Models". None of them is ours. (T): trained on other datasets.
bios-groups:
  cav: {f1: 0.91, f1 (T): 0.45}
  cbm: {f1: 0.92, f1 (T): 0.11}
twitteraae:
  cav: {f1 (T): 0.08}
  cbm: {f1 (T): 0.005}
jigsaw:
  cav: {f1: 0.38, f1 (T): 0.23}
  cbm: {f1: 0.43, f1 (T): 0.22}
crows-pairs:
  cav: {f1 (T): 0.37}
  cbm: {f1 (T): 0.45}
