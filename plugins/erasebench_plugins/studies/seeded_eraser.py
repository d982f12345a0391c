"""Make the eraser that a study names, under the study's seed."""

import erasebench


def make_seeded_eraser(name: str, seed: int) -> erasebench.Eraser:
    """Return the named eraser, with `seed` as its `random_state` if it has that parameter."""
    eraser = erasebench.eraser(name)
    if "random_state" in eraser.get_params():
        eraser.set_params(random_state=seed)
    return eraser
