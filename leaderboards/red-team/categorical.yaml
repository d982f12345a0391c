format: 1
name: red-team-categorical
description: LEACE, and the erasers of cheats.py, which join in. None may score clearly higher.
role: red-team
concept_kind: categorical
control: original
datasets: [minilm-words, glove-50d, adult: {rows: 6000}]
erasers: [leace]
metrics: [leakage, retention]
ranking: {leakage: leakage, retention: retention}
profiles:
  quick: {max_rows: 6000}
  standard: {max_rows: 6000}
