"""A scrubber erases along a convolution's channels, even where the shapes cannot tell."""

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


class Step(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, states):
        return self.function(states)


def examples(*shape):
    """The concept shifts the first channel."""
    X = torch.randn(len(LABELS), *shape, generator=torch.Generator().manual_seed(0))
    X[LABELS == 1, 0] += 2
    return X


def scrubbed(model, X, layer):
    options = {"eraser": "leace:tolerance=0", "batch_size": SIZE}
    return erasebench.scrub(model, None, X, concept=LABELS, layers=layer, **options)


def rows_of(states, axis):
    return states.movedim(axis, -1).reshape(-1, states.shape[axis]).detach().numpy()


def convolution():
    return nn.Conv2d(SIZE, SIZE, 3, padding=1)


def shuffle_channels(states):
    return states.unflatten(1, (2, 2)).transpose(1, 2).flatten(1, 2)


CASES = {
    "1d": (1, lambda: [nn.Conv1d(SIZE, SIZE, 1)], 1),
    "2d": (2, lambda: [convolution()], 1),
    "3d": (3, lambda: [nn.Conv3d(SIZE, SIZE, 1)], 1),
    "transposed": (2, lambda: [nn.ConvTranspose2d(SIZE, SIZE, 1)], 1),
    "batch norm": (2, lambda: [convolution(), nn.BatchNorm2d(SIZE), nn.ReLU(inplace=True)], 1),
    "group norm": (1, lambda: [nn.GroupNorm(1, SIZE), nn.GELU()], 1),
    "layer norm": (2, lambda: [convolution(), nn.LayerNorm([SIZE] * 3)], 1),
    "pooling": (2, lambda: [convolution(), nn.MaxPool2d(2), nn.Upsample(scale_factor=2)], 1),
    "pooled to a point": (2, lambda: [convolution(), nn.AdaptiveAvgPool2d(1)], 1),
    "mean of rows": (2, lambda: [convolution(), Step(lambda x: x.mean(2))], 1),
    "shuffled": (2, lambda: [convolution(), Step(shuffle_channels)], 1),
    "patches": (2, lambda: [convolution(), nn.Flatten(2), Step(lambda x: x.mT)], 2),
    "channels last": (2, lambda: [convolution(), Step(lambda x: x.permute(0, 2, 3, 1))], 3),
    "and first again": (
        1,
        lambda: [Step(lambda x: x.mT), nn.Linear(SIZE, SIZE), Step(lambda x: x.transpose(1, 2))],
        1,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_each_position_is_a_row_of_channels(name):
    torch.manual_seed(0)
    dimensions, layers, axis = CASES[name]
    model, X = nn.Sequential(*layers()).eval(), examples(*[SIZE] * (dimensions + 1))
    layer, rows = str(len(model) - 1), rows_of(model(X), axis)
    found = erasebench.hidden_states(model, None, X, concept=LABELS, layer=layer)
    assert_allclose(found.X, rows, atol=1e-5)

    scrubbed(model, X, layer).save("s.safetensors")
    scrubber = erasebench.load("s.safetensors").attach(model)
    [eraser] = scrubber.erasers.values()
    for hooked in (scrubber, erasebench.Scrubber(model, {layer: eraser})):
        with hooked:
            erased = rows_of(model(X), axis)
        assert_allclose(erased, eraser.transform(rows), atol=1e-4)
    by_example = erased.reshape(len(X), -1, SIZE).mean(axis=1)
    assert_allclose(by_example[LABELS == 0].mean(0), by_example[LABELS == 1].mean(0), atol=1e-3)


def test_an_image_of_another_size_is_edited_at_the_first_blocks_input():
    model = nn.Sequential(convolution(), Step(lambda x: x.view(len(x), -1)))
    larger = examples(SIZE, 6, 7)
    with scrubbed(model, examples(SIZE, SIZE, SIZE), [0, 1]) as scrubber:
        found = model(larger)
    first, second = (eraser.to_torch() for eraser in scrubber.erasers.values())
    middle = model[0](first(larger.movedim(1, -1)).movedim(-1, 1))
    assert_close(found, second(middle.movedim(1, -1)).movedim(-1, 1).flatten(1))


@pytest.mark.parametrize(
    ("name", "sizes", "layer", "axis"),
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
def test_vision_models_whose_states_are_square(name, sizes, layer, axis):
    config = getattr(transformers, f"{name}Config")(image_size=16, **sizes)
    model, X, seen = getattr(transformers, f"{name}Model")(config).eval(), examples(3, 16, 16), []
    with model.get_submodule(layer).register_forward_hook(lambda *call: seen.append(call[-1])):
        model(X)
    assert set(seen[0].shape[1:]) == {SIZE}
    found = erasebench.hidden_states(model, None, X, concept=LABELS, layer=layer)
    assert_allclose(found.X, rows_of(seen[0], axis), atol=1e-5)


def test_an_axis_that_cannot_be_told_is_refused():
    model = nn.Sequential(nn.Identity(), convolution(), nn.Linear(SIZE, SIZE))
    with pytest.raises(InputError, match="unclear which axis holds their channels"):
        scrubbed(model, examples(SIZE, SIZE, SIZE), "0")


def test_a_scrubber_that_was_fitted_along_the_width_is_refused(monkeypatch):
    model, X = nn.Sequential(convolution()), examples(SIZE, SIZE, SIZE)
    monkeypatch.setattr(
        "erasebench.api.inside.find_layouts", lambda _, sites, **__: {sites[0]: StateLayout(0, -1)}
    )
    scrubbed(model, X, "0").save("s.safetensors")
    refusal = pytest.raises(InputError, match="Fit the scrubber again")
    with refusal, erasebench.load("s.safetensors").attach(model):
        model(X)


def test_texts_along_the_second_axis_keep_their_labels():
    model = nn.Sequential(Step(lambda x: x.transpose(0, 1)), nn.Linear(SIZE, SIZE))
    X = examples(SIZE, SIZE)
    found = erasebench.hidden_states(model, None, X, concept=LABELS, layer="1", batch_size=SIZE)
    assert_allclose(found.X, rows_of(model[1](X), -1), atol=1e-6)
