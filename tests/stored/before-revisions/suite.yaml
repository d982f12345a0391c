name: old
concept_kind: vector
datasets: [groups]
control: original
erasers: [leace, "sklearn.decomposition.PCA:n_components=2"]
finders: [cav@30, bias-subspace]
join: {finders: [bias-subspace]}
metrics: [pearson, leakage, retention]
attackers: [linear, vote]
ranking: {leakage: leakage, retention: retention}
