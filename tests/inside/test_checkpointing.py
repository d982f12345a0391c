"""Gradient checkpointing changes no gradient of a scrubbed model.

A scrubber edits a model's hidden states inside a `with` block, and may skip each text's first
position. Checkpointing runs parts of the model again during `backward`. That second run must get
just the edits of the first, although the block may have ended or other batches may have passed.
Torch has two implementations of it, one reentrant and one not.
"""

import threading
from dataclasses import dataclass

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint, checkpoint_sequential

import erasebench
from erasebench import InputError
from small_models import small_model

# The two batches have one shape, and differ in where their texts begin. The token 0 pads.
FIRST_BATCH = torch.tensor([[2, 11, 4, 3], [0, 0, 2, 15]])
SECOND_BATCH = torch.tensor([[0, 2, 13, 5], [2, 17, 7, 8]])


def edit(rows):
    """Change hidden states in a nonlinear way, so that a missed edit shows in the gradients."""
    return rows + rows.flip(1).tanh()


def compute_loss(model, tokens):
    """Run the model, and return a made-up loss over the tokens that are not padding."""
    mask = tokens > 0
    logits = model(tokens, attention_mask=mask, use_cache=False).logits
    return logits[mask].square().mean()


def gradients(model):
    """Return the gradient of each of the model's parameters, by name."""
    return {name: weight.grad for name, weight in model.named_parameters()}


def two_passes(model, scrubber):
    """Run two forward passes, and then one backward pass through both."""
    with scrubber:
        loss = compute_loss(model, FIRST_BATCH) + compute_loss(model, SECOND_BATCH)
        loss.backward()


def passes_of_other_lengths(model, scrubber):
    """Run passes of two lengths and one without gradients, and then go backward twice."""
    with scrubber:
        loss = compute_loss(model, FIRST_BATCH) + compute_loss(model, SECOND_BATCH[:, :3])
        with torch.no_grad():
            compute_loss(model, SECOND_BATCH)
        loss.backward(retain_graph=True)
        loss.backward()


def backward_after_the_block(model, scrubber):
    """Run two passes inside the block and one after it, and then go backward through all."""
    with scrubber:
        scrubbed_loss = compute_loss(model, FIRST_BATCH) + compute_loss(model, SECOND_BATCH)
    loss = scrubbed_loss + compute_loss(model, FIRST_BATCH)
    loss.backward()


def an_unscrubbed_pass_before_the_block(model, scrubber):
    """Run one pass before the block and one inside it, and go backward inside it."""
    unscrubbed_loss = compute_loss(model, FIRST_BATCH)
    with scrubber:
        loss = unscrubbed_loss + compute_loss(model, SECOND_BATCH)
        loss.backward()


def a_block_for_each_pass(model, scrubber):
    """Run two passes in separate blocks, and go backward through both in the second."""
    with scrubber:
        first_loss = compute_loss(model, FIRST_BATCH)
    with scrubber:
        loss = first_loss + compute_loss(model, SECOND_BATCH)
        loss.backward()


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize(
    "training_step",
    [
        two_passes,
        passes_of_other_lengths,
        backward_after_the_block,
        an_unscrubbed_pass_before_the_block,
        a_block_for_each_pass,
    ],
)
def test_gradients_are_those_without_checkpointing(training_step, reentrant):
    plain = small_model("smollm2").train()
    checkpointed = small_model("smollm2").train()
    checkpointed.gradient_checkpointing_enable({"use_reentrant": reentrant})

    for model in (plain, checkpointed):
        scrubber = erasebench.Scrubber(model, {"model.layers.1.mlp": edit, 2: edit})
        training_step(model, scrubber)

    assert_close(gradients(checkpointed), gradients(plain))
    assert not checkpointed.model.layers[1].mlp._forward_hooks


class Checkpointed(nn.Module):
    """A wrapper that runs a module under a checkpoint, or without one if `reentrant` is None."""

    def __init__(self, module, reentrant):
        super().__init__()
        self.inner = module
        self.reentrant = reentrant

    def forward(self, states):
        """Return the wrapped module's output."""
        if self.reentrant is None:
            return self.inner(states)
        return checkpoint(self.inner, states, use_reentrant=self.reentrant)


class NestedModel(nn.Module):
    """An embedding and two linear layers, with one checkpoint around both and one around the last.

    Each argument says whether its checkpoint is reentrant. None leaves that checkpoint out.
    """

    FIRST_LAYER = "block.inner.0"
    SECOND_LAYER = "block.inner.1.inner.0"

    def __init__(self, outer_reentrant=None, inner_reentrant=None):
        super().__init__()
        torch.manual_seed(0)
        self.embedding = nn.Embedding(20, 4)
        first_layer = nn.Linear(4, 4)
        second_layer = Checkpointed(nn.Sequential(nn.Linear(4, 4)), inner_reentrant)
        self.block = Checkpointed(nn.Sequential(first_layer, second_layer), outer_reentrant)

    def forward(self, input_ids, attention_mask):
        """Return a made-up loss. Only a scrubber reads the mask, to see where texts begin."""
        return self.block(self.embedding(input_ids)).square().sum()


@pytest.mark.filterwarnings("ignore:None of the inputs have requires_grad")
@pytest.mark.parametrize("inner_reentrant", [False, True])
@pytest.mark.parametrize("outer_reentrant", [False, True])
def test_checkpoints_within_checkpoints_change_no_gradient(outer_reentrant, inner_reentrant):
    plain = NestedModel()
    checkpointed = NestedModel(outer_reentrant, inner_reentrant)

    for model in (plain, checkpointed):
        with erasebench.Scrubber(model, {NestedModel.SECOND_LAYER: edit}, skip_first=True):
            loss = sum(model(tokens, tokens > 0) for tokens in (FIRST_BATCH, SECOND_BATCH))
            loss.backward()

    assert_close(gradients(checkpointed), gradients(plain))


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoints_that_bypass_the_models_own_call_change_no_gradient(reentrant):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), nn.Tanh())
    plain_input = torch.ones(2, 3, 4, requires_grad=True)
    checkpointed_input = torch.ones(2, 3, 4, requires_grad=True)

    with erasebench.Scrubber(model, {"0": edit}, skip_first=True):
        model(plain_input).sum().backward()
        # This calls the layers one by one, and never the model itself.
        output = checkpoint_sequential(model, 2, checkpointed_input, use_reentrant=reentrant)
        output.sum().backward()

    assert_close(checkpointed_input.grad, plain_input.grad)


@dataclass
class ModelOutput:
    """An output that is neither a tensor, a tuple nor a mapping."""

    loss: torch.Tensor


class DataclassModel(NestedModel):
    """The nested model, with its loss inside a dataclass."""

    def forward(self, input_ids, attention_mask):
        """Return a `ModelOutput` that holds the loss."""
        return ModelOutput(super().forward(input_ids, attention_mask))


def test_backward_after_the_block_works_from_an_output_that_is_a_dataclass():
    plain = DataclassModel()
    checkpointed = DataclassModel(outer_reentrant=True)

    for model in (plain, checkpointed):
        with erasebench.Scrubber(model, {NestedModel.FIRST_LAYER: edit}):
            output = model(FIRST_BATCH, None)
        output.loss.backward()

    assert_close(gradients(checkpointed), gradients(plain))


def test_a_checkpointed_pass_of_another_thread_is_refused():
    model = NestedModel(outer_reentrant=True)
    losses = []

    with erasebench.Scrubber(model, {NestedModel.FIRST_LAYER: edit}):
        thread = threading.Thread(target=lambda: losses.append(model(FIRST_BATCH, None)))
        thread.start()
        thread.join()

        with pytest.raises(InputError, match="in the thread that entered"):
            losses[0].backward()


def test_a_pass_that_is_no_longer_remembered_is_refused(monkeypatch):
    monkeypatch.setattr("erasebench.scrubbing.passes._REMEMBERED_CALLS", 2)
    model = NestedModel(outer_reentrant=True)

    with erasebench.Scrubber(model, {NestedModel.FIRST_LAYER: edit}, skip_first=True):
        losses = [model(FIRST_BATCH, FIRST_BATCH > 0) for _ in range(3)]

        losses[-1].backward()
        with pytest.raises(InputError, match="so far back"):
            losses[0].backward()
