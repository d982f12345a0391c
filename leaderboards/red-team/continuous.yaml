format: 1
name: red-team-continuous
description: LEACE, and the erasers of cheats.py, which join in. None may score clearly higher.
role: red-team
concept_kind: continuous
control: original
datasets: [crimes, synthetic]
erasers: [leace]
metrics: [leakage, retention]
ranking: {leakage: leakage, retention: retention}
profiles:
  quick: {max_rows: 6000}
  standard: {max_rows: 6000}
