"""Learn from a trial run in which order the sites run, and what their states' axes mean."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from torch import Size, Tensor

from erasebench.errors import InputError
from erasebench.scrubbing.axes import AxisTracer, vector_axis
from erasebench.scrubbing.corpus import Corpus
from erasebench.scrubbing.sites import Site


class StateLayout(NamedTuple):
    text_axis: int
    #: It counts from the end.
    vector_axis: int

    def in_order(self, states: Tensor) -> Tensor:
        """Return the states with the texts along the first axis, and vectors along the last."""
        if states.ndim == 1:
            return states
        return states.movedim((self.text_axis, self.vector_axis), (0, -1))


class _Trial(NamedTuple):
    shape: Size
    vector_axis: int


def find_layouts(
    corpus: Corpus, sites: Sequence[Site], *, skip_first: bool
) -> dict[Site, StateLayout]:
    """Return each site's layout, in the order in which they run."""
    if corpus.batch_size == 1:  # The model may take no more, and no text can pass for another.
        trials = _trial_run(corpus, sites, 1)
        return {site: StateLayout(0, trial.vector_axis) for site, trial in trials.items()}
    # The axis of the texts is the one that grows with their number. Its size alone may mislead.
    fewer = 1 if corpus.batch_size == 2 else 2
    small, large = _trial_run(corpus, sites, fewer), _trial_run(corpus, sites, fewer + 1)
    layouts = {}
    for site, (shape, axis) in large.items():
        sizes = zip(shape, small[site].shape, strict=False)
        grown = [place for place, (after, before) in enumerate(sizes) if after != before]
        if not grown or grown[0] == len(shape) + axis:
            raise wrong_shape(site, fewer + 1, shape)
        if skip_first and grown[0] != 0:
            raise InputError(
                f"At {site}, the texts do not lie along the first axis, so their first positions "
                "cannot be found. Give skip_first=False, and every position is edited."
            )
        layouts[site] = StateLayout(grown[0], axis)
    return layouts


def wrong_shape(site: Site, texts: int, shape: Size) -> InputError:
    return InputError(
        f"At {site}, {texts} texts give states of the shape {tuple(shape)}. Choose a layer with a "
        "vector for each text or token."
    )


def _trial_run(corpus: Corpus, sites: Sequence[Site], texts: int) -> dict[Site, _Trial]:
    trials: dict[Site, _Trial] = {}
    batch, tracer = corpus.copies(texts), AxisTracer()

    def note(site: Site, states: Tensor) -> Tensor:
        if site in trials:
            raise InputError(
                f"The model calls {site.name} more than once, and one eraser cannot fit all those "
                "places. Name a module that it calls once."
            )
        trials[site] = _Trial(states.shape, vector_axis(corpus.model, site, states, tracer))
        return states

    with ExitStack() as hooks:
        for site in sites:
            hooks.enter_context(site.hook(corpus.model, partial(note, site)))
        with tracer:
            corpus.model(*batch.positional, **batch.named)
    for site in sites:
        if site not in trials:
            raise InputError(f"The model never calls {site.name}. Name a module that it calls.")
    return trials
