"""A scrubber edits the same tokens however a model generates them, or it refuses."""

import peft
import pytest
import torch
import transformers
from torch import nn
from torch.testing import assert_close

import erasebench
from erasebench import InputError
from small_models import small_model

PROMPTS = torch.tensor([[2, 11, 4, 3, 12], [0, 0, 0, 2, 15]])
MASK = (PROMPTS > 0).long()
LORA = {"r": 2, "target_modules": ["q_proj", "down_proj"], "init_lora_weights": False}
SLIDING = {"sliding_window": 3, "num_key_value_heads": 2}


def edit(rows):
    return rows + rows.flip(1)


def adapted(config):
    torch.manual_seed(0)
    return peft.get_peft_model(small_model("smollm2"), config).eval()


MODELS = {
    "lora": lambda: adapted(peft.LoraConfig(task_type="CAUSAL_LM", **LORA)),
    "lora without a task": lambda: adapted(peft.LoraConfig(**LORA)),
    "prompt tuning": lambda: adapted(
        peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3)
    ),
    "rwkv": lambda: small_model("RwkvForCausalLM"),
    "mamba": lambda: small_model("MambaForCausalLM", state_size=4),
    "opt": lambda: small_model("OPTForCausalLM", ffn_dim=16),
    "bloom": lambda: small_model("BloomForCausalLM"),
    "no cache": lambda: small_model("OpenAIGPTLMHeadModel"),
    "hybrid": lambda: small_model("RecurrentGemmaForCausalLM", lru_width=16),
    "sliding": lambda: small_model("MistralForCausalLM", **SLIDING),
}


def logits_of_steps(model, prompts, mask, **options):
    found = model.generate(
        input_ids=prompts,
        attention_mask=mask,
        max_new_tokens=3,
        output_logits=True,
        return_dict_in_generate=True,
        **options,
    )
    return torch.stack(found.logits)


def edit_by_hand(block, mask):
    """Hook in the edit for passes without a cache, in which a text begins where its mask does."""

    def before(_, positional):
        states, *others = positional
        edited = edit(states.flatten(0, 1)).view_as(states)
        for text, start in enumerate(mask.argmax(dim=1).tolist()):
            row = text * len(states) // len(mask)
            beams = slice(row, row + len(states) // len(mask))
            edited[beams, start] = states[beams, start]
        return edited, *others

    return block.register_forward_pre_hook(before)


@pytest.mark.filterwarnings("ignore:Position ids are not supported")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in MODELS),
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
    model = MODELS[name]()
    # RWKV knows no padding, and its cache serves only one text. In some releases of transformers,
    # RecurrentGemma's own cache is wrong for a padded text, even without a scrubber.
    prompts, mask = (PROMPTS[:1], MASK[:1]) if name in ("rwkv", "hybrid") else (PROMPTS, MASK)
    uncached = {"use_cache": False, "num_beams": options.get("num_beams", 1)}
    with erasebench.Scrubber(model, {1: edit}) as scrubber:
        found = logits_of_steps(model, prompts, mask, use_cache=True, **options)
    starts = torch.ones_like(mask) if name == "prompt tuning" else mask
    with edit_by_hand(model.get_submodule(scrubber.modules[0]), starts):
        expected = logits_of_steps(model, prompts, mask, **uncached)
    assert_close(found, expected, atol=1e-4, rtol=1e-4)
    assert (expected - logits_of_steps(model, prompts, mask, **uncached)).abs().max() > 0.05


@pytest.mark.parametrize("name", ["rwkv", "mamba"])
def test_a_recurrent_state_is_continued_by_hand(name):
    model, tokens = MODELS[name](), PROMPTS[:1]
    with erasebench.Scrubber(model, {1: edit}), torch.no_grad():
        begun = model(tokens[:, :4], use_cache=True)
        state = {key: value for key, value in begun.items() if key != "logits"}
        found = model(tokens[:, 4:], attention_mask=MASK[:1, 4:], use_cache=True, **state)
        assert_close(found.logits, model(tokens).logits[:, 4:], atol=1e-4, rtol=1e-4)


def test_a_head_that_sees_only_the_last_position_is_edited():
    model = small_model("smollm2")
    with erasebench.Scrubber(model, {"lm_head": torch.zeros_like}):
        assert not logits_of_steps(model, PROMPTS, MASK).any()


def test_packed_texts_each_keep_their_first_position():
    model, texts = small_model("smollm2"), [PROMPTS[:1, :3], PROMPTS[:1, 3:]]
    sees = torch.block_diag(torch.ones(3, 3), torch.ones(2, 2)).tril().bool()[None, None]
    with erasebench.Scrubber(model, {1: edit}):
        expected = torch.cat([model(text).logits for text in texts], dim=1)
        for given in ({"position_ids": torch.tensor([[0, 1, 2, 0, 1]])}, {"attention_mask": sees}):
            found = model(PROMPTS[:1], use_cache=False, **given).logits
            assert_close(found, expected, atol=1e-4, rtol=1e-4)


class SecretCache(transformers.GPT2LMHeadModel):
    """Its arguments show nothing of what it remembers."""

    def forward(self, input_ids, **_):
        states = self.transformer.wte(input_ids)
        logits = self.lm_head(self.transformer.h[0].mlp(states))
        return transformers.modeling_outputs.CausalLMOutput(logits=logits)

    def generate(self, **options):
        self.has_read_prompt = False
        return super().generate(**options)

    def prepare_inputs_for_generation(self, input_ids, use_cache=False, **_):
        is_continued = use_cache and self.has_read_prompt
        self.has_read_prompt = True
        return {"input_ids": input_ids[:, -1:] if is_continued else input_ids}


def test_an_unknown_cache_is_refused_unless_every_position_is_edited():
    model, edits = SecretCache(small_model().config), {"transformer.h.0.mlp": torch.zeros_like}
    with pytest.raises(InputError, match=r"cannot be told from a new token.*skip_first=False"):
        erasebench.Scrubber(model, edits)
    with erasebench.Scrubber(model, edits, skip_first=False):
        assert not logits_of_steps(model, PROMPTS, None).any()


def test_a_model_that_cannot_be_checked_is_refused():
    model = small_model()
    model.lm_head = nn.Linear(3, 3)
    with pytest.raises(InputError, match=r"cannot generate from a few tokens \(RuntimeError"):
        erasebench.Scrubber(model, {1: edit})


def test_a_module_that_the_cache_bypasses_is_refused():
    model = small_model("smollm2")
    mlp = model.model.layers[0].mlp
    whole = mlp.forward
    mlp.forward = lambda states: whole(states) if states.shape[1] > 1 else states
    with pytest.raises(InputError, match=r"does not call model.layers.0.mlp.up_proj for every"):
        erasebench.Scrubber(model, {"model.layers.0.mlp.up_proj": edit}, skip_first=False)


def test_a_plain_model_is_refused_one_position_that_may_continue_a_text():
    model = nn.Sequential(nn.Embedding(20, 4), nn.Identity())
    with erasebench.Scrubber(model, {1: torch.zeros_like}, skip_first=True):
        assert model(PROMPTS).any(dim=2).tolist() == [[True, False, False, False, False]] * 2
        with pytest.raises(InputError, match="whether it begins a text or continues one"):
            model(PROMPTS[:, :1])


def test_the_check_leaves_no_trace_and_runs_no_edit_of_the_users():
    model, seen = small_model().train(), []
    random_state = torch.get_rng_state()
    erasebench.Scrubber(model, {1: seen.append})
    assert not seen
    assert model.training
    assert torch.equal(torch.get_rng_state(), random_state)
    assert not any(
        part._forward_hooks or part._forward_pre_hooks for part in model.transformer.h[1:2]
    )
