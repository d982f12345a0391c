"""Scrubbers work on models that are wrapped, offloaded, compiled, or part of another.

A scrubber edits a model's hidden states inside a `with` block. A layer is a block's number, for its
input, or a module's name, for its output. `attach` moves a scrubber to another model, which must
have the same weights unless `any_weights` is given.
"""

import copy
import subprocess
import sys

import accelerate
import peft
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from torch import nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.testing import assert_close

import erasebench
from erasebench import InputError
from small_models import SIZES, labelled_sentences, small_model, small_tokenizer

TOKENIZER = small_tokenizer()
# The texts are like "The cats see the dog". The spans label the tokens 1 and 4 as "one" or "many".
TEXTS, SPANS = labelled_sentences(40)
TOKENS = torch.tensor([[2, 11, 4, 3, 12]])
LAYERS = [1, "transformer.h.1.mlp.c_fc"]
LEARNED_PROMPTS = [peft.PromptTuningConfig, peft.PrefixTuningConfig]


def fit_scrubber(model, layers=LAYERS):
    """Return a scrubber that erases the number of the nouns from these layers with LEACE."""
    eraser = "leace:tolerance=0"
    return erasebench.scrub(model, TOKENIZER, TEXTS, concept=SPANS, layers=layers, eraser=eraser)


def save_and_load(scrubber):
    """Return a copy of the scrubber that went through a file, and is attached to no model."""
    scrubber.save("scrubber.safetensors")
    return erasebench.load("scrubber.safetensors")


def scrubbed_logits(model, scrubber):
    """Return the model's logits under the scrubber, and assert that it did change them."""
    with scrubber:
        logits = model(TOKENS).logits
    assert (logits - model(TOKENS).logits).abs().max() > 0.05
    return logits


def with_lora(model, **options):
    """Return a GPT-2 model wrapped in a LoRA adapter with random weights."""
    torch.manual_seed(0)
    config = peft.LoraConfig(
        r=2, target_modules=["c_fc"], fan_in_fan_out=True, init_lora_weights=False, **options
    )
    return peft.get_peft_model(model, config).eval()


def model_with_learned_prompt(config_class):
    """Return the small GPT-2, wrapped so that three learned tokens come before each text."""
    config = config_class(task_type="CAUSAL_LM", num_virtual_tokens=3)
    return peft.get_peft_model(small_model(), config).eval()


def assert_erased(model, layer):
    """Assert that singular and plural nouns have the same mean state at this layer."""
    states = erasebench.hidden_states(model, TOKENIZER, TEXTS, concept=SPANS, layer=layer)
    codes = states.concepts["concept"].values
    assert_allclose(states.X[codes == 0].mean(0), states.X[codes == 1].mean(0), atol=1e-3)


@pytest.mark.parametrize("options", [{}, {"task_type": "CAUSAL_LM", "modules_to_save": ["ln_f"]}])
def test_a_lora_model_takes_its_base_models_scrubber(options):
    scrubber = save_and_load(fit_scrubber(small_model()))
    lora = with_lora(small_model(), **options)

    logits = scrubbed_logits(lora, scrubber.attach(lora))

    merged = copy.deepcopy(lora).merge_and_unload()
    expected = scrubbed_logits(merged, scrubber.attach(merged, any_weights=True))
    assert_close(logits, expected, atol=1e-4, rtol=1e-4)
    with pytest.raises(InputError, match="has other weights"):
        scrubber.attach(with_lora(small_model(seed=1)))


@pytest.mark.filterwarnings("ignore:Model has `tie_word_embeddings=True`")
def test_an_adapters_copy_of_a_tied_head_does_not_make_it_another_model():
    model = small_model()
    lora = with_lora(small_model(), modules_to_save=["lm_head"])
    scrubber = fit_scrubber(model)
    expected = scrubbed_logits(model, scrubber)

    with lora.disable_adapter():
        assert_close(scrubbed_logits(lora, scrubber.attach(lora)), expected)


def test_a_lora_model_is_fitted_under_the_base_models_names():
    lora = with_lora(small_model(), task_type="CAUSAL_LM")
    scrubber = save_and_load(fit_scrubber(lora))
    expected = scrubbed_logits(lora, scrubber.attach(lora))

    merged = lora.merge_and_unload()
    logits = scrubbed_logits(merged, scrubber.attach(merged, any_weights=True))

    assert_close(logits, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("config_class", LEARNED_PROMPTS)
def test_a_learned_prompt_is_no_part_of_the_text(config_class):
    model = model_with_learned_prompt(config_class)
    tokens = TOKENIZER(TEXTS[0], return_tensors="pt")

    with fit_scrubber(model, layers=1):
        assert_erased(model, layer=1)
        nouns = erasebench.hidden_states(model, TOKENIZER, TEXTS[:1], concept=SPANS[:1], layer=1)
        all_states = model(**tokens, output_hidden_states=True).hidden_states[1][0].detach()

    text_length = tokens.input_ids.shape[1]
    states_of_text = all_states[-text_length:]
    assert_allclose(nouns.X, states_of_text[[1, 4]], atol=1e-5)

    base_models_scrubber = fit_scrubber(small_model(), layers=1)
    assert base_models_scrubber.attach(model).modules == ["base_model.transformer.h.1"]


@pytest.mark.parametrize("config_class", LEARNED_PROMPTS)
def test_after_a_learned_prompt_a_texts_first_token_is_edited_and_so_fitted_on(config_class):
    model = model_with_learned_prompt(config_class)
    first_words = [[(0, 3, "a")], [(0, 3, "b")]]

    with erasebench.Scrubber(model, {1: torch.zeros_like}):
        states = erasebench.hidden_states(model, TOKENIZER, TEXTS[:2], concept=first_words, layer=1)

    assert states.X.shape[0] == 2
    assert not states.X.any()


def offloaded_model(offloading, folder):
    """Return the small GPT-2, with weights that accelerate loads only while a layer runs."""
    model = small_model()
    if offloading == "memory":
        return accelerate.cpu_offload(model, "cpu")
    if offloading == "disk":
        return accelerate.disk_offload(model, folder, "cpu")
    model.save_pretrained(folder / "model")
    device_map = {
        "transformer.wte": "disk",
        "transformer.h": "disk",
        "lm_head": "disk",
        "transformer.wpe": "cpu",
        "transformer.ln_f": "cpu",
    }
    return type(model).from_pretrained(
        folder / "model", device_map=device_map, offload_folder=folder / "disk"
    )


@pytest.mark.parametrize("offloading", ["memory", "disk", "some layers"])
def test_offloaded_layers_are_fitted_and_attached(offloading, tmp_path):
    model = small_model()
    offloaded = offloaded_model(offloading, tmp_path)
    assert offloaded.transformer.h[1].mlp.c_fc.weight.is_meta

    # Fit on the ordinary model, and attach to the offloaded one.
    scrubber = fit_scrubber(model)
    expected = scrubbed_logits(model, scrubber)
    assert_close(scrubbed_logits(offloaded, scrubber.attach(offloaded)), expected)

    # Then go the other way.
    scrubber = fit_scrubber(offloaded)
    assert_close(scrubbed_logits(offloaded, scrubber), expected, atol=1e-3, rtol=0)
    assert_close(scrubbed_logits(model, scrubber.attach(model)), expected, atol=1e-3, rtol=0)


def encoder_decoder_model(name):
    """Return a small T5 or BART, with the same random weights at each call."""
    torch.manual_seed(0)
    settings = {"vocab_size": 22, "d_model": 16, "decoder_start_token_id": 0}
    if name == "t5":
        config = transformers.T5Config(d_kv=8, d_ff=16, num_layers=2, num_heads=2, **settings)
    else:
        settings |= {"encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "init_std": 0.3}
        config = transformers.BartConfig(encoder_layers=2, decoder_layers=1, **settings)
    return transformers.AutoModelForSeq2SeqLM.from_config(config).eval()


@pytest.mark.parametrize("name", ["t5", "bart"])
def test_an_encoder_is_scrubbed_within_its_whole_model(name):
    model = encoder_decoder_model(name)
    inputs = {"input_ids": TOKENS, "decoder_input_ids": TOKENS}

    with fit_scrubber(model.get_encoder(), layers=1) as scrubber:
        assert_erased(model.get_encoder(), layer=1)
        logits = model(**inputs).logits
    assert not scrubber.skip_first
    assert (logits - model(**inputs).logits).abs().max() > 0.01

    # The scrubber can be attached to a whole model too, but not fitted on one.
    equal_model = encoder_decoder_model(name)
    for target in (equal_model, equal_model.get_encoder()):
        with save_and_load(scrubber).attach(target):
            assert_close(equal_model(**inputs).logits, logits)
    with pytest.raises(InputError, match=r"Give model.get_encoder\(\)"):
        fit_scrubber(model, layers=1)


def test_a_model_that_was_compiled_before_the_block_is_edited():
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh())
    X = torch.randn(20, 4)
    scrubber = erasebench.scrub(model, None, X, concept=[0, 1] * 10, layers="0")
    unedited = model(X)
    with scrubber:
        edited = model(X)
    compiled = torch.compile(model, backend="eager")
    compiled(X)  # It is the first call that compiles.

    with scrubber.attach(compiled):
        assert_close(compiled(X), edited)
    assert_close(compiled(X), unedited)


@pytest.mark.slow
def test_a_program_that_first_compiles_inside_the_block_is_edited_only_there(write):
    """This test needs a process in which torch's compiler has not been imported yet."""
    program = """
        import torch
        import erasebench

        model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Tanh())
        rows = torch.randn(5, 4)
        with erasebench.Scrubber(model, {"0": torch.zeros_like}):
            compiled = torch.compile(model, backend="eager")
            assert not compiled(rows).any()
            assert not compiled(rows).any()
        assert compiled(rows).all()
    """
    subprocess.run([sys.executable, write("program.py", program)], check=True)


def test_the_hidden_states_that_a_model_gives_are_the_edited_ones():
    model = small_model()
    model(TOKENS, output_hidden_states=True)  # This puts the model's own hooks before ours.
    # Block 1 gets zeros as its input, and gives ones as its output.
    edits = {1: torch.zeros_like, "transformer.h.1": torch.ones_like}

    with erasebench.Scrubber(model, edits, skip_first=False):
        from_attribute = model(TOKENS, output_hidden_states=True).hidden_states
        from_tuple = model(TOKENS, output_hidden_states=True, return_dict=False)[-1]

    for states in (from_attribute, from_tuple):
        assert states[1].unique().tolist() == [0]
        assert states[2].unique().tolist() == [1]


def test_a_module_whose_weights_are_used_without_a_call_is_refused():
    model = nn.TransformerEncoderLayer(4, 1, 4, batch_first=True)
    with (
        pytest.raises(InputError, match=r"never calls self_attn\.out_proj"),
        erasebench.Scrubber(model, {"self_attn.out_proj": torch.zeros_like}),
    ):
        model(torch.ones(2, 3, 4))


def test_torchs_own_encoder_is_edited_in_spite_of_its_fast_path():
    """The fast path packs padded texts into nested tensors, if no gradients are needed."""
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 4, batch_first=True), 2).eval()
    X = torch.randn(2, 3, 4)
    is_padding = torch.tensor([[False, False, False], [False, False, True]])

    with erasebench.Scrubber(model, {"layers.1": torch.ones_like}), torch.no_grad():
        for _ in range(2):
            assert model(X, src_key_padding_mask=is_padding).eq(1).all()

    assert model.use_nested_tensor  # The fast path is on again.


def test_layers_that_a_checkpoint_wrapper_has_renamed_are_found():
    model = small_model()
    scrubber = fit_scrubber(model)
    expected = scrubbed_logits(model, scrubber)
    wrapped = small_model()
    wrapped.transformer.h[1] = checkpoint_wrapper(wrapped.transformer.h[1])

    logits = scrubbed_logits(wrapped, scrubber.attach(nn.DataParallel(wrapped)))

    assert_close(logits, expected)


def test_weights_that_a_model_rescales_as_it_runs_are_still_its_own():
    model = small_model("RwkvForCausalLM", rescale_every=1)
    scrubber = fit_scrubber(model, layers=1)
    expected = scrubbed_logits(model, scrubber)
    unused_model = small_model("RwkvForCausalLM", rescale_every=1)

    logits = scrubbed_logits(unused_model, save_and_load(scrubber).attach(unused_model))

    assert_close(logits, expected)


def test_an_images_first_patch_is_edited_in_a_causal_model():
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(
            image_size=4, patch_size=2, intermediate_size=4, **SIZES
        ),
        text_config=small_model("smollm2").config,
        image_token_index=1,
    )
    model = transformers.LlavaForConditionalGeneration(config).eval()
    edits = {"model.vision_tower.encoder.layers.2": torch.ones_like}

    with erasebench.Scrubber(model, edits) as scrubber:
        image_states = model.model.vision_tower(torch.randn(1, 3, 4, 4)).last_hidden_state

    assert image_states.eq(1).all()
    assert scrubber.skip_first


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_torchscript_is_refused():
    scripted = torch.jit.script(nn.Linear(4, 4))
    for model in (scripted, nn.Sequential(scripted)):
        with pytest.raises(InputError, match="is TorchScript"):
            erasebench.Scrubber(model, {"0": torch.zeros_like})


def test_a_module_that_is_used_twice_counts_as_two_blocks():
    shared = nn.ReLU()
    model = nn.Sequential(nn.Linear(4, 4), shared, nn.Linear(4, 4), shared, nn.Linear(4, 4))

    assert erasebench.Scrubber(model, {4: torch.zeros_like}).modules == ["4"]
    with pytest.raises(InputError, match="calls 3 more than once"):
        erasebench.hidden_states(model, None, torch.ones(2, 4), concept=[0, 1], layer=3)
