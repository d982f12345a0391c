"""A scrubber edits the same tokens however a model generates them, or it refuses.

In a causal model, a scrubber edits the hidden states of every token but the first of each text.
With a cache, a model is given only the new tokens, and the first of those must still be edited.
`Scrubber(model, {1: edit})` edits the input of block 1, and a module's name stands for its output.
"""

import peft
import pytest
import torch
import transformers
from torch import nn
from torch.testing import assert_close

import erasebench
from erasebench import InputError
from small_models import small_model

PROMPTS = torch.tensor([[2, 11, 4, 3, 12], [0, 0, 0, 2, 15]])  # The token 0 pads.
MASK = (PROMPTS > 0).long()
LORA_SETTINGS = {"r": 2, "target_modules": ["q_proj", "down_proj"], "init_lora_weights": False}


def edit(rows):
    """Change hidden states enough to show in the logits."""
    return rows + rows.flip(1)


def with_adapter(config):
    """Return the small Llama model with the PEFT adapter that `config` describes."""
    torch.manual_seed(0)
    return peft.get_peft_model(small_model("smollm2"), config).eval()


MODEL_MAKERS = {
    "lora": lambda: with_adapter(peft.LoraConfig(task_type="CAUSAL_LM", **LORA_SETTINGS)),
    "lora without a task": lambda: with_adapter(peft.LoraConfig(**LORA_SETTINGS)),
    "prompt tuning": lambda: with_adapter(
        peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3)
    ),
    "rwkv": lambda: small_model("RwkvForCausalLM"),
    "mamba": lambda: small_model("MambaForCausalLM", state_size=4),
    "opt": lambda: small_model("OPTForCausalLM", ffn_dim=16),
    "bloom": lambda: small_model("BloomForCausalLM"),
    "no cache": lambda: small_model("OpenAIGPTLMHeadModel"),
    "hybrid": lambda: small_model("RecurrentGemmaForCausalLM", lru_width=16),
    "sliding": lambda: small_model("MistralForCausalLM", sliding_window=3, num_key_value_heads=2),
}


def generate_logits(model, prompts, mask, **options):
    """Generate three tokens, and return the logits of each of those steps, stacked."""
    output = model.generate(
        input_ids=prompts,
        attention_mask=mask,
        max_new_tokens=3,
        output_logits=True,
        return_dict_in_generate=True,
        **options,
    )
    return torch.stack(output.logits)


def edit_by_hand(block, mask):
    """Hook `edit` in before the block, without a scrubber, and return the hook's handle.

    The hook is right only for passes without a cache. A text begins where its mask does.
    """

    def edit_input(_block, arguments):
        """Edit the block's first argument, except at the first position of each text."""
        states, *other_arguments = arguments
        edited = edit(states.flatten(0, 1)).view_as(states)
        beams_per_text = len(states) // len(mask)
        for text, start in enumerate(mask.argmax(dim=1).tolist()):
            beams = slice(text * beams_per_text, (text + 1) * beams_per_text)
            edited[beams, start] = states[beams, start]
        return edited, *other_arguments

    return block.register_forward_pre_hook(edit_input)


@pytest.mark.filterwarnings("ignore:Position ids are not supported")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in MODEL_MAKERS),
        ("lora", {"num_beams": 2}),
        ("lora", {"cache_implementation": "static"}),
        ("lora", {"prefill_chunk_size": 2}),
        ("bloom", {"cache_implementation": "static"}),
        ("sliding", {"cache_implementation": "static"}),
        ("mamba", {"num_beams": 2}),
    ],
    ids=str,
)
def test_the_cache_gives_the_logits_of_an_edit_by_hand(name, options):
    model = MODEL_MAKERS[name]()
    # RWKV knows no padding, and its cache serves only one text. In some releases of transformers,
    # RecurrentGemma's own cache is wrong for a padded text, even without a scrubber.
    n_texts = 1 if name in ("rwkv", "hybrid") else 2
    prompts = PROMPTS[:n_texts]
    mask = MASK[:n_texts]

    with erasebench.Scrubber(model, {1: edit}) as scrubber:
        logits = generate_logits(model, prompts, mask, use_cache=True, **options)

    # A learned prompt comes before any padding, so with one, every text begins at position 0.
    mask_of_states = torch.ones_like(mask) if name == "prompt tuning" else mask
    without_cache = {"use_cache": False, "num_beams": options.get("num_beams", 1)}
    with edit_by_hand(model.get_submodule(scrubber.modules[0]), mask_of_states):
        expected = generate_logits(model, prompts, mask, **without_cache)
    unedited = generate_logits(model, prompts, mask, **without_cache)
    assert_close(logits, expected, atol=1e-4, rtol=1e-4)
    assert (expected - unedited).abs().max() > 0.05


@pytest.mark.parametrize("name", ["rwkv", "mamba"])
def test_a_text_that_is_continued_from_a_recurrent_state_is_edited_like_the_whole(name):
    model = MODEL_MAKERS[name]()
    tokens = PROMPTS[:1]

    with erasebench.Scrubber(model, {1: edit}), torch.no_grad():
        beginning = model(tokens[:, :4], use_cache=True)
        # The two models have different names for their state.
        state = {key: value for key, value in beginning.items() if key != "logits"}
        continued = model(tokens[:, 4:], attention_mask=MASK[:1, 4:], use_cache=True, **state)
        whole = model(tokens)

    assert_close(continued.logits, whole.logits[:, 4:], atol=1e-4, rtol=1e-4)


def test_a_head_that_sees_only_the_last_position_is_edited():
    model = small_model("smollm2")
    with erasebench.Scrubber(model, {"lm_head": torch.zeros_like}):
        assert not generate_logits(model, PROMPTS, MASK).any()


def test_packed_texts_each_keep_their_first_position():
    model = small_model("smollm2")
    # One row holds a text of three tokens and one of two. Either of these arguments says so.
    packed = PROMPTS[:1]
    position_ids = torch.tensor([[0, 1, 2, 0, 1]])
    attention_mask = torch.block_diag(torch.ones(3, 3), torch.ones(2, 2)).tril().bool()[None, None]

    with erasebench.Scrubber(model, {1: edit}):
        separately = [model(packed[:, :3]).logits, model(packed[:, 3:]).logits]
        by_positions = model(packed, use_cache=False, position_ids=position_ids).logits
        by_mask = model(packed, use_cache=False, attention_mask=attention_mask).logits

    expected = torch.cat(separately, dim=1)
    assert_close(by_positions, expected, atol=1e-4, rtol=1e-4)
    assert_close(by_mask, expected, atol=1e-4, rtol=1e-4)


class SecretCacheModel(transformers.GPT2LMHeadModel):
    """A model that generates from one new token at a time, with no argument that shows a cache."""

    def forward(self, input_ids, **_):
        """Return logits from the embedding and the first block's MLP alone."""
        states = self.transformer.wte(input_ids)
        logits = self.lm_head(self.transformer.h[0].mlp(states))
        return transformers.modeling_outputs.CausalLMOutput(logits=logits)

    def generate(self, **options):
        """Forget the last prompt, and generate."""
        self.has_read_prompt = False
        return super().generate(**options)

    def prepare_inputs_for_generation(self, input_ids, use_cache=False, **_):
        """Pass on the whole prompt once. With `use_cache`, pass on only the last token after."""
        is_continued = use_cache and self.has_read_prompt
        self.has_read_prompt = True
        return {"input_ids": input_ids[:, -1:] if is_continued else input_ids}


def test_an_unknown_cache_is_refused_unless_every_position_is_edited():
    model = SecretCacheModel(small_model().config)
    edits = {"transformer.h.0.mlp": torch.zeros_like}

    with pytest.raises(InputError, match=r"cannot be told from a new token.*skip_first=False"):
        erasebench.Scrubber(model, edits)
    with erasebench.Scrubber(model, edits, skip_first=False):
        assert not generate_logits(model, PROMPTS, None).any()


def test_a_model_whose_generation_cannot_be_checked_is_refused():
    model = small_model()
    model.lm_head = nn.Linear(3, 3)  # The width is wrong, so every pass fails.

    with pytest.raises(InputError, match=r"cannot generate from a few tokens \(RuntimeError"):
        erasebench.Scrubber(model, {1: edit})


def test_a_module_that_the_cache_bypasses_is_refused():
    model = small_model("smollm2")
    mlp = model.model.layers[0].mlp
    real_forward = mlp.forward

    def skip_single_tokens(states):
        """Run the MLP on a prompt, but not on a single new token."""
        return real_forward(states) if states.shape[1] > 1 else states

    mlp.forward = skip_single_tokens

    with pytest.raises(InputError, match=r"does not call model.layers.0.mlp.up_proj for every"):
        erasebench.Scrubber(model, {"model.layers.0.mlp.up_proj": edit}, skip_first=False)


def test_a_plain_model_is_refused_one_position_that_may_continue_a_text():
    model = nn.Sequential(nn.Embedding(20, 4), nn.Identity())

    with erasebench.Scrubber(model, {1: torch.zeros_like}, skip_first=True):
        is_unedited = model(PROMPTS).any(dim=2)
        assert is_unedited.tolist() == [[True, False, False, False, False]] * 2
        with pytest.raises(InputError, match="whether it begins a text or continues one"):
            model(PROMPTS[:, :1])


def test_the_check_of_generation_leaves_no_trace_and_runs_no_edit_of_the_users():
    model = small_model().train()
    edited_states = []
    random_state = torch.get_rng_state()

    # Making a scrubber generates a few tokens, to check how the model uses its cache.
    erasebench.Scrubber(model, {1: edited_states.append})

    assert not edited_states
    assert model.training
    assert torch.equal(torch.get_rng_state(), random_state)
    block = model.transformer.h[1]
    assert not block._forward_hooks
    assert not block._forward_pre_hooks
