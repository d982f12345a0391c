"""Gradient checkpointing changes no gradient of a scrubbed model."""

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

# They have one shape, and differ in where their texts begin.
BATCHES = torch.tensor([[[2, 11, 4, 3], [0, 0, 2, 15]], [[0, 2, 13, 5], [2, 17, 7, 8]]])
both_sorts = pytest.mark.parametrize("reentrant", [False, True])


def edit(rows):
    return rows + rows.flip(1).tanh()


def loss(model, tokens):
    mask = tokens > 0
    return model(tokens, attention_mask=mask, use_cache=False).logits[mask].square().mean()


def two_passes(model, scrubber):
    with scrubber:
        (loss(model, BATCHES[0]) + loss(model, BATCHES[1])).backward()


def passes_of_other_lengths(model, scrubber):
    with scrubber:
        total = loss(model, BATCHES[0]) + loss(model, BATCHES[1, :, :3])
        with torch.no_grad():
            loss(model, BATCHES[1])
        total.backward(retain_graph=True)
        total.backward()


def backward_after_the_block(model, scrubber):
    with scrubber:
        total = loss(model, BATCHES[0]) + loss(model, BATCHES[1])
    (total + loss(model, BATCHES[0])).backward()


def an_unscrubbed_pass_before_the_block(model, scrubber):
    reference = loss(model, BATCHES[0])
    with scrubber:
        (reference + loss(model, BATCHES[1])).backward()


def a_block_for_each_pass(model, scrubber):
    with scrubber:
        first = loss(model, BATCHES[0])
    with scrubber:
        (first + loss(model, BATCHES[1])).backward()


def gradients(model):
    return {name: weight.grad for name, weight in model.named_parameters()}


@both_sorts
@pytest.mark.parametrize(
    "train",
    [
        two_passes,
        passes_of_other_lengths,
        backward_after_the_block,
        an_unscrubbed_pass_before_the_block,
        a_block_for_each_pass,
    ],
)
def test_gradients_are_those_without_checkpointing(train, reentrant):
    plain, checkpointed = small_model("smollm2").train(), small_model("smollm2").train()
    checkpointed.gradient_checkpointing_enable({"use_reentrant": reentrant})
    for model in (plain, checkpointed):
        train(model, erasebench.Scrubber(model, {"model.layers.1.mlp": edit, 2: edit}))
    assert_close(gradients(checkpointed), gradients(plain))
    assert not checkpointed.model.layers[1].mlp._forward_hooks


class Checkpointed(nn.Module):
    def __init__(self, module, reentrant):
        super().__init__()
        self.inner, self.reentrant = module, reentrant

    def forward(self, states):
        if self.reentrant is None:
            return self.inner(states)
        return checkpoint(self.inner, states, use_reentrant=self.reentrant)


class Nested(nn.Module):
    def __init__(self, outer, inner):
        super().__init__()
        torch.manual_seed(0)
        self.embedding = nn.Embedding(20, 4)
        layers = nn.Sequential(nn.Linear(4, 4), Checkpointed(nn.Sequential(nn.Linear(4, 4)), inner))
        self.block = Checkpointed(layers, outer)

    def forward(self, input_ids, attention_mask):
        return self.block(self.embedding(input_ids)).square().sum()


@pytest.mark.filterwarnings("ignore:None of the inputs have requires_grad")
@pytest.mark.parametrize("inner", [False, True])
@both_sorts
def test_checkpoints_within_checkpoints(reentrant, inner):
    plain, checkpointed = Nested(None, None), Nested(reentrant, inner)
    for model in (plain, checkpointed):
        with erasebench.Scrubber(model, {"block.inner.1.inner.0": edit}, skip_first=True):
            sum(model(tokens, tokens > 0) for tokens in BATCHES).backward()
    assert_close(gradients(checkpointed), gradients(plain))


@both_sorts
def test_checkpoints_that_bypass_the_models_own_call(reentrant):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), nn.Tanh())
    plain, checkpointed = (torch.ones(2, 3, 4, requires_grad=True) for _ in range(2))
    with erasebench.Scrubber(model, {"0": edit}, skip_first=True):
        model(plain).sum().backward()
        checkpoint_sequential(model, 2, checkpointed, use_reentrant=reentrant).sum().backward()
    assert_close(checkpointed.grad, plain.grad)


@dataclass
class Output:
    loss: torch.Tensor


class ReturnsDataclass(Nested):
    def forward(self, input_ids, attention_mask):
        return Output(super().forward(input_ids, attention_mask))


def test_backward_after_the_block_from_an_output_that_is_a_dataclass():
    plain = ReturnsDataclass(None, None)
    checkpointed = ReturnsDataclass(True, None)
    for model in (plain, checkpointed):
        with erasebench.Scrubber(model, {"block.inner.0": edit}):
            output = model(BATCHES[0], None)
        output.loss.backward()
    assert_close(gradients(checkpointed), gradients(plain))


def test_a_checkpointed_pass_of_another_thread_is_refused():
    model, losses = Nested(True, None), []
    with erasebench.Scrubber(model, {"block.inner.0": edit}):
        thread = threading.Thread(target=lambda: losses.append(model(BATCHES[0], None)))
        thread.start()
        thread.join()
        with pytest.raises(InputError, match="in the thread that entered"):
            losses[0].backward()


def test_a_pass_that_is_no_longer_remembered_is_refused(monkeypatch):
    monkeypatch.setattr("erasebench.scrubbing.passes._REMEMBERED_CALLS", 2)
    model = Nested(True, None)
    with erasebench.Scrubber(model, {"block.inner.0": edit}, skip_first=True):
        losses = [model(BATCHES[0], BATCHES[0] > 0) for _ in range(3)]
        losses[-1].backward()
        with pytest.raises(InputError, match="so far back"):
            losses[0].backward()
