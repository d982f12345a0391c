"""Learn from a trial run in which order the sites run, and what the axes of their states mean.

A site is the input or output of a module, where an eraser is to be fitted on the hidden states.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from torch import Size, Tensor

from erasebench.errors import InputError
from erasebench.scrubbing.axes import AxisTracer, find_vector_axis
from erasebench.scrubbing.corpus import Corpus
from erasebench.scrubbing.sites import Site


class StateLayout(NamedTuple):
    """Which axis of a site's hidden states runs over the texts, and which holds the vectors."""

    #: Counted from the start.
    text_axis: int
    #: Counted from the end.
    vector_axis: int

    def to_standard_order(self, states: Tensor) -> Tensor:
        """Return the states with the texts along the first axis, and vectors along the last."""
        if states.ndim == 1:
            return states
        return states.movedim((self.text_axis, self.vector_axis), (0, -1))


class _Observation(NamedTuple):
    """What a trial run saw of the hidden states at one site."""

    shape: Size
    vector_axis: int


def find_layouts(
    corpus: Corpus, sites: Sequence[Site], *, skip_first: bool
) -> dict[Site, StateLayout]:
    """Return the layout of each site's states, in the order in which the model runs the sites.

    The axis of the texts is the one that grows when a batch has one more text, since another axis
    may happen to be as long as the batch. `skip_first` means that each text's first position is
    left unedited. The texts must then lie along the first axis, or those positions cannot be found.
    """
    if corpus.batch_size == 1:
        # The model may be unable to take two texts. With one, no two texts can be mixed up.
        observations = _run_trial(corpus, sites, n_texts=1)
        return {
            site: StateLayout(text_axis=0, vector_axis=observation.vector_axis)
            for site, observation in observations.items()
        }

    n_texts = min(corpus.batch_size, 3)
    smaller_trial = _run_trial(corpus, sites, n_texts - 1)
    larger_trial = _run_trial(corpus, sites, n_texts)
    layouts = {}
    for site, (shape, vector_axis) in larger_trial.items():
        text_axis = _first_differing_axis(shape, smaller_trial[site].shape)
        if text_axis is None or text_axis == len(shape) + vector_axis:
            raise wrong_shape_error(site, n_texts, shape)
        if skip_first and text_axis != 0:
            raise InputError(
                f"At {site}, the texts do not lie along the first axis, so their first positions "
                "cannot be found. Give skip_first=False, and every position is edited."
            )
        layouts[site] = StateLayout(text_axis, vector_axis)
    return layouts


def wrong_shape_error(site: Site, n_texts: int, shape: Size) -> InputError:
    """Return the error for states that have neither one vector for each text nor for each token."""
    return InputError(
        f"At {site}, {n_texts} texts give states of the shape {tuple(shape)}. Choose a layer with "
        "a vector for each text or token."
    )


def _first_differing_axis(shape: Size, other_shape: Size) -> int | None:
    """Return the first axis at which two shapes differ, or None if there is none."""
    for axis, (size, other_size) in enumerate(zip(shape, other_shape, strict=False)):
        if size != other_size:
            return axis
    return None


def _run_trial(corpus: Corpus, sites: Sequence[Site], n_texts: int) -> dict[Site, _Observation]:
    """Run the model on copies of one text, and return what each site saw, in running order.

    Raise unless the model runs each site exactly once.
    """
    observations: dict[Site, _Observation] = {}
    batch = corpus.trial_batch(n_texts)
    tracer = AxisTracer()

    def observe(site: Site, states: Tensor) -> Tensor:
        """Note the shape and the vector axis of the states, and pass them on unchanged."""
        if site in observations:
            raise InputError(
                f"The model calls {site.name} more than once, and one eraser cannot fit all those "
                "calls. Name a module that it calls once."
            )
        vector_axis = find_vector_axis(corpus.model, site, states, tracer)
        observations[site] = _Observation(states.shape, vector_axis)
        return states

    with ExitStack() as hooks:
        for site in sites:
            hooks.enter_context(site.register_hook(corpus.model, partial(observe, site)))
        with tracer:
            corpus.model(*batch.args, **batch.kwargs)
    for site in sites:
        if site not in observations:
            raise InputError(f"The model never calls {site.name}. Name a module that it calls.")
    return observations
