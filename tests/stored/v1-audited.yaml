name: stored
concept_kind: continuous
control: original
datasets: [synthetic: {rows: 400}]
erasers: [leace]
metrics: [leakage, retention, probe-mse]
attackers: [linear, quadratic: {steps: 20}]
ranking: {leakage: leakage, retention: retention, probe: probe-mse}
profiles: {quick: {attackers: {quadratic: {directions: 4}}}}
