"""The settings with which each built-in is measured, and how far its numbers may stray.

A key is a role and a name, such as "eraser leace". A case's name holds its settings, so new
settings make a new case.
"""

# These have enough steps for each method to act, and too few for rounding errors to grow.
_NETWORK = {"epochs": 3, "batch_size": 40}
_ESTIMATOR = {"epochs": 1, "batch_size": 60}
_MANCE = {"rounds": 5, "refit_every": 2, "steps": 12, "hidden": 16}
# A game of under 40 steps may keep its first projection, which rounding picks among equals.
_KCE = {"steps": 8, "game_steps": 40, "hidden": 16, "landmarks": 24, "learning_rate": 0.02}
_OBLIVIATOR = {"stages": 3, "features": 24, "hidden": 8, "steps": 2, "learning_rate": 0.03}

#: A list of settings for each key. The first settings are tried with every kind of concept, and
#: further ones only with the last kind. A built-in that is not listed runs with its
#: `check_parameters`, or else with its defaults.
SETTINGS = {
    "eraser adversarial": [_NETWORK | {"hidden": 16}],
    "eraser ccl": [_NETWORK],
    # With no slack on so few rows, the prices chase luck, and rounding decides some rows' codes.
    "eraser certified": [{"codes": 3, "slack": 0.05, "steps": 20}],
    "eraser certified-task": [{"codes": 2, "slack": 0.05, "steps": 20}],
    "eraser club": [_ESTIMATOR],
    "eraser conditional-ae": [{"steps": 6, "batch_size": 40, "hidden": 16}],
    "eraser farm": [{"epochs": 8}],
    "eraser harmony": [{"rounds": 2}],
    "eraser icvae": [_NETWORK | {"hidden": 32}],
    "eraser igbp": [{"rounds": 3, "epochs": 6, "batch_size": 20, "learning_rate": 0.01}],
    "eraser infonce": [_ESTIMATOR],
    "eraser inlp": [{"rounds": 1}, {"rounds": 2, "bins": 2}],
    "eraser kce": [_KCE, _KCE | {"kernel": "rbf"}, _KCE | {"kernel": "laplace"}],
    "eraser knife": [_ESTIMATOR],
    "eraser kram": [
        {"epochs": 8},
        _NETWORK | {"kernel": "laplace"},
        _NETWORK | {"kernel": "cauchy"},
    ],
    "eraser kram-linear": [{"epochs": 2}],
    "eraser leace": [{}, {"shrinkage": False}],
    "eraser leopard": [{"steps": 8, "batch_size": 40, "learning_rate": 0.03}],
    "eraser mance": [_MANCE],
    "eraser mance+": [_MANCE],
    "eraser mance++": [_MANCE],
    "eraser mifr": [_NETWORK | {"hidden": 32}],
    "eraser mimic": [{"epochs": 20}],
    "eraser mine": [_ESTIMATOR],
    "eraser mingle": [{"rounds": 2, "steps": 20}],
    "eraser mute": [{"rounds": 3, "epochs": 20}, {"rounds": 3, "step": 1, "whiten": True}],
    "eraser obliviator": [_OBLIVIATOR],
    "eraser obliviator-task": [_OBLIVIATOR],
    "eraser rlace": [{"steps": 3, "bins": 3, "learning_rate": 0.3}],
    "eraser rlace-sgd": [{"steps": 3, "bins": 3, "learning_rate": 0.3, "batch_size": 40}],
    "eraser transport": [{"steps": 5}, {"steps": 5, "recipe": "network"}],
    "eraser turned-down": [{"noise": 0.3}, {"noise": 0.3, "width": 3}],
    "metric probe-accuracy": [{}, {"standardise": True}],
    "metric probe-mse": [{"epochs": 20}],
    "attacker mlp": [{"steps": 20, "hidden": (16, 8)}],
    "attacker quadratic": [{"steps": 4}],
    "attacker forest": [{"trees": 5, "columns": 6}],
    "attacker trees": [{"rounds": 6, "columns": 4}],
    "dataset colored-mnist": [{"side": 2}],
    "dataset dial": [{}, {"skew": 0.7}],
    "dataset glove": [{"per_class": 8, "words": 60, "neutral": True}],
    "dataset glove-840b": [{"per_class": 8, "words": 60}],
    "dataset glove-840b-cased": [{"per_class": 8, "words": 60}],
    "dataset glove-50d": [{"per_class": 500, "words": 15_000}],
    "dataset translations": [{"sentences": 40}],
    "dataset translations-aligned": [{"sentences": 40}],
    "dataset number-distilgpt2": [{"pairs": 2}],
    "dataset number-pythia-70m": [{"pairs": 2}],
    "dataset synthetic": [{"rows": 200}],
    "dataset synthetic-vector": [{"rows": 200}],
}

# Each tolerance is at least five times the largest gap seen between kinds of x86 processor.
_CLOSED_FORM_TOLERANCE = 1e-4
_TRAINED_TOLERANCE = 1e-3
_SENSITIVE_TOLERANCE = 1e-2
# In these, Adam turns a gradient that is only rounding into a whole step, and stages compound that.
_SENSITIVE_KEYS = ("eraser infonce", "eraser obliviator", "eraser obliviator-task", "finder cbm")
# These count as trained, and so does every eraser that has the parameter `device`.
_TRAINED_KEYS = (
    "eraser certified",
    "eraser certified-task",
    "eraser transport",
    "eraser drop-in",
    "eraser drop-in-oracle",
    "attacker mlp",
    "attacker quadratic",
    "finder nonlinear",
    "metric task-score",
)


def settings_of(key, plugin_class):
    """Return the list of settings with which a built-in is measured."""
    if key in SETTINGS:
        return SETTINGS[key]
    return [getattr(plugin_class, "check_parameters", {})]


def tolerance_of(key, plugin_class):
    """Return by how much each of a built-in's numbers may differ from the recorded one."""
    if key in _SENSITIVE_KEYS:
        return _SENSITIVE_TOLERANCE
    has_network = key.startswith("eraser") and "device" in plugin_class().get_params()
    if has_network or key in _TRAINED_KEYS:
        return _TRAINED_TOLERANCE
    return _CLOSED_FORM_TOLERANCE
