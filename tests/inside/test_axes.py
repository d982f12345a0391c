"""A scrubber erases along a convolution's channels, even where the shapes cannot tell.

A scrubber applies an eraser to a model's hidden states, inside a `with` block. It must find the
axis of the states that holds the channels, and treat every position along the others as a row.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from torch import nn
from torch.testing import assert_close

import erasebench
from erasebench import InputError
from erasebench.scrubbing.layouts import StateLayout

# Every axis has this size, and so does a batch.
SIZE = 4
LABELS = np.arange(40) % 2


class Apply(nn.Module):
    """A module that applies a function to its input."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, states):
        """Return the function's value for the states."""
        return self.function(states)


def make_examples(*shape):
    """Return a random example of this shape for each label. Class 1 has a shifted first channel."""
    X = torch.randn(len(LABELS), *shape, generator=torch.Generator().manual_seed(0))
    X[LABELS == 1, 0] += 2
    return X


def fit_scrubber(model, X, layers):
    """Return a scrubber that erases `LABELS` from these layers with LEACE."""
    return erasebench.scrub(
        model, None, X, concept=LABELS, layers=layers, eraser="leace:tolerance=0", batch_size=SIZE
    )


def as_rows(states, channel_axis):
    """Return the states as a matrix, with a column for each channel and a row for each position."""
    n_channels = states.shape[channel_axis]
    return states.movedim(channel_axis, -1).reshape(-1, n_channels).detach().numpy()


def convolution():
    """Return a two-dimensional convolution whose output has the shape of its input."""
    return nn.Conv2d(SIZE, SIZE, 3, padding=1)


def shuffle_channels(states):
    """Interleave two groups of two channels, as ShuffleNet does."""
    return states.unflatten(1, (2, 2)).transpose(1, 2).flatten(1, 2)


class Case(NamedTuple):
    """A model whose last layer's output is to be scrubbed."""

    make_layers: Callable[[], list[nn.Module]]
    #: How many axes an example has besides its channels.
    spatial_axes: int = 2
    #: The axis of the model's output that holds the channels.
    channel_axis: int = 1


CASES = {
    "1d": Case(lambda: [nn.Conv1d(SIZE, SIZE, 1)], spatial_axes=1),
    "2d": Case(lambda: [convolution()]),
    "3d": Case(lambda: [nn.Conv3d(SIZE, SIZE, 1)], spatial_axes=3),
    "transposed": Case(lambda: [nn.ConvTranspose2d(SIZE, SIZE, 1)]),
    "batch norm": Case(lambda: [convolution(), nn.BatchNorm2d(SIZE), nn.ReLU(inplace=True)]),
    "group norm": Case(lambda: [nn.GroupNorm(1, SIZE), nn.GELU()], spatial_axes=1),
    "layer norm": Case(lambda: [convolution(), nn.LayerNorm([SIZE] * 3)]),
    "pooling": Case(lambda: [convolution(), nn.MaxPool2d(2), nn.Upsample(scale_factor=2)]),
    "pooled to a point": Case(lambda: [convolution(), nn.AdaptiveAvgPool2d(1)]),
    "mean of rows": Case(lambda: [convolution(), Apply(lambda x: x.mean(2))]),
    "shuffled": Case(lambda: [convolution(), Apply(shuffle_channels)]),
    "patches": Case(lambda: [convolution(), nn.Flatten(2), Apply(lambda x: x.mT)], channel_axis=2),
    "channels last": Case(
        lambda: [convolution(), Apply(lambda x: x.permute(0, 2, 3, 1))], channel_axis=3
    ),
    "channels last and first again": Case(
        lambda: [Apply(lambda x: x.mT), nn.Linear(SIZE, SIZE), Apply(lambda x: x.transpose(1, 2))],
        spatial_axes=1,
    ),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_position_is_a_row_of_channels(case):
    torch.manual_seed(0)
    model = nn.Sequential(*case.make_layers()).eval()
    example_shape = [SIZE] * (1 + case.spatial_axes)
    X = make_examples(*example_shape)
    last_layer = str(len(model) - 1)
    rows = as_rows(model(X), case.channel_axis)

    states = erasebench.hidden_states(model, None, X, concept=LABELS, layer=last_layer)
    assert_allclose(states.X, rows, atol=1e-5)

    # A scrubber edits those rows, whether it was loaded from a file or built from an eraser.
    fit_scrubber(model, X, last_layer).save("scrubber.safetensors")
    loaded = erasebench.load("scrubber.safetensors").attach(model)
    [eraser] = loaded.erasers.values()
    for scrubber in (loaded, erasebench.Scrubber(model, {last_layer: eraser})):
        with scrubber:
            erased_rows = as_rows(model(X), case.channel_axis)
        assert_allclose(erased_rows, eraser.transform(rows), atol=1e-4)

    # The classes now have the same mean, so each row was given its own example's label.
    by_example = erased_rows.reshape(len(X), -1, SIZE).mean(axis=1)
    assert_allclose(by_example[LABELS == 0].mean(0), by_example[LABELS == 1].mean(0), atol=1e-3)


def edit_channels(edit, images):
    """Apply an edit, which works on the last axis, to the channels of a batch of images."""
    return edit(images.movedim(1, -1)).movedim(-1, 1)


def test_an_image_of_another_size_is_edited_at_the_first_blocks_input():
    # `view` fails unless the edit leaves the states contiguous in memory.
    model = nn.Sequential(convolution(), Apply(lambda x: x.view(len(x), -1)))
    scrubber = fit_scrubber(model, make_examples(SIZE, SIZE, SIZE), layers=[0, 1])
    larger_images = make_examples(SIZE, 6, 7)

    with scrubber:
        output = model(larger_images)

    first_edit, second_edit = [eraser.to_torch() for eraser in scrubber.erasers.values()]
    convolved = model[0](edit_channels(first_edit, larger_images))
    assert_close(output, edit_channels(second_edit, convolved).flatten(1))


@pytest.mark.parametrize(
    ("name", "sizes", "layer", "channel_axis"),
    [
        (
            "ResNet",
            {"embedding_size": 4, "hidden_sizes": [4], "depths": [1]},
            "encoder.stages.0",
            1,
        ),
        (
            "ConvNext",
            {"num_stages": 1, "hidden_sizes": [4], "depths": [1]},
            "encoder.stages.0.layers.0",
            1,
        ),
        (
            "ViT",
            {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "patch_size": 8},
            "embeddings.patch_embeddings",
            2,
        ),
    ],
)
def test_the_channels_are_found_in_vision_models_whose_axes_have_one_size(
    name, sizes, layer, channel_axis
):
    config = getattr(transformers, f"{name}Config")(image_size=16, **sizes)
    model = getattr(transformers, f"{name}Model")(config).eval()
    X = make_examples(3, 16, 16)
    outputs = []
    module = model.get_submodule(layer)
    with module.register_forward_hook(lambda _module, _inputs, output: outputs.append(output)):
        model(X)
    assert set(outputs[0].shape[1:]) == {SIZE}

    states = erasebench.hidden_states(model, None, X, concept=LABELS, layer=layer)

    assert_allclose(states.X, as_rows(outputs[0], channel_axis), atol=1e-5)


def test_a_layer_whose_channel_axis_is_unclear_is_refused():
    # The convolution takes the second axis for the channels, and the linear layer the last.
    model = nn.Sequential(nn.Identity(), convolution(), nn.Linear(SIZE, SIZE))
    with pytest.raises(InputError, match="unclear which axis holds their channels"):
        fit_scrubber(model, make_examples(SIZE, SIZE, SIZE), "0")


def test_a_scrubber_that_was_fitted_along_an_images_width_is_refused(monkeypatch):
    def always_the_last_axis(_model, sites, **_):
        """Stand in for `find_layouts`, and take the last axis for the channels."""
        return {sites[0]: StateLayout(0, -1)}

    model = nn.Sequential(convolution())
    X = make_examples(SIZE, SIZE, SIZE)
    monkeypatch.setattr("erasebench.api.inside.find_layouts", always_the_last_axis)
    fit_scrubber(model, X, "0").save("scrubber.safetensors")

    with (
        pytest.raises(InputError, match="Fit the scrubber again"),
        erasebench.load("scrubber.safetensors").attach(model),
    ):
        model(X)


def test_rows_stay_in_the_order_of_their_texts_if_the_batch_is_the_second_axis():
    linear = nn.Linear(SIZE, SIZE)
    model = nn.Sequential(Apply(lambda x: x.transpose(0, 1)), linear)
    X = make_examples(SIZE, SIZE)

    states = erasebench.hidden_states(model, None, X, concept=LABELS, layer="1", batch_size=SIZE)

    assert_allclose(states.X, as_rows(linear(X), -1), atol=1e-6)
