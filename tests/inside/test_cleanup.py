"""A scrubber leaves nothing behind when a pass ends early, and puts right what it has changed.

A scrubber edits a model's hidden states inside a `with` block, through hooks on its modules.
"""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import erasebench
from small_models import small_model

# The two batches have one shape, and differ in where their texts begin. The token 0 pads.
TOKENS = torch.tensor([[0, 0, 2, 15], [0, 2, 13, 5]])
OTHER_TOKENS = torch.tensor([[2, 11, 4, 3], [2, 17, 7, 8]])


def edit(rows):
    """Change hidden states in a nonlinear way, so that a missed edit shows in the gradients."""
    return rows + rows.flip(1).tanh()


def compute_loss(model, tokens):
    """Run the model, and return a made-up loss over the tokens that are not padding."""
    mask = tokens > 0
    logits = model(tokens, attention_mask=mask, use_cache=False).logits
    return logits[mask].square().mean()


def plain_and_checkpointed_model():
    """Return two equal models in training mode. The second recomputes its blocks in `backward`."""
    plain = small_model("smollm2").train()
    checkpointed = small_model("smollm2").train()
    checkpointed.gradient_checkpointing_enable({"use_reentrant": True})
    return plain, checkpointed


def gradients(model):
    """Return the gradient of each of the model's parameters, by name."""
    return {name: weight.grad for name, weight in model.named_parameters()}


def run_out_of_memory(_gradient):
    """Raise an error. As a tensor's hook, this makes a backward pass fail part of the way."""
    raise RuntimeError("out of memory")


def test_a_backward_pass_that_fails_after_the_block_leaves_no_hook():
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh())
    rows = torch.ones(2, 4, requires_grad=True)
    rows.register_hook(run_out_of_memory)

    with erasebench.Scrubber(model, {"0": edit}):
        loss = model(rows).sum()
    with pytest.raises(RuntimeError, match="out of memory"):
        loss.backward()

    assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())


def test_a_backward_pass_that_fails_does_not_spoil_the_next():
    plain, checkpointed = plain_and_checkpointed_model()

    for model in (plain, checkpointed):
        with erasebench.Scrubber(model, {"model.layers.1.mlp.up_proj": edit}):
            first_loss = compute_loss(model, OTHER_TOKENS)
            second_loss = compute_loss(model, TOKENS)
            with (
                model.get_input_embeddings().weight.register_hook(run_out_of_memory),
                pytest.raises(RuntimeError, match="out of memory"),
            ):
                first_loss.backward()
            model.zero_grad()
            second_loss.backward()

    assert_close(gradients(checkpointed), gradients(plain))


def test_reading_hidden_states_before_backward_changes_no_gradient():
    plain, checkpointed = plain_and_checkpointed_model()

    for model in (plain, checkpointed):
        with erasebench.Scrubber(model, {"model.layers.1.mlp.up_proj": edit}):
            loss = compute_loss(model, TOKENS)
            erasebench.hidden_states(model, None, OTHER_TOKENS, concept=[0, 1], layer=2)
            loss.backward()

    assert_close(gradients(checkpointed), gradients(plain))


def test_no_eraser_is_fitted_while_torchs_operations_are_traced():
    """Scrubbing traces torch's operations to find the axes of the states, and must stop in time."""
    was_traced = []

    class Spy(erasebench.Eraser):
        """An eraser that changes nothing, and notes whether each fit was traced."""

        name = "spy"
        concept_kinds = ("categorical",)

        def fit(self, X, y=None, *, concept):
            """Note whether anything intercepts torch's functions."""
            was_traced.append(torch.overrides.has_torch_function([torch.ones(1)]))
            return self

        def transform(self, X):
            """Return the rows as they are."""
            return X

    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
    rows = torch.randn(20, 4)

    erasebench.scrub(model, None, rows, concept=[0, 1] * 10, layers=["0", "1"], eraser=Spy())

    assert was_traced == [False, False]


def test_what_a_module_does_for_evaluation_is_undone():
    class MergesForEvaluation(nn.Linear):
        """A layer like those of LoRA that merge their weights when put in evaluation mode."""

        is_merged = False

        def train(self, mode=True):
            """Set the mode, and count as merged unless it is training."""
            self.is_merged = not mode
            return super().train(mode)

    model = nn.Sequential(MergesForEvaluation(4, 4))

    erasebench.scrub(model, None, torch.randn(20, 4), concept=[0, 1] * 10, layers="0")

    assert not model[0].is_merged
