"""Scrubbers on models that are wrapped, offloaded, compiled, or part of another."""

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
from small_models import SIZES, sentences, small_model, small_tokenizer

TOKENIZER, (TEXTS, SPANS) = small_tokenizer(), sentences(40)
TOKENS = torch.tensor([[2, 11, 4, 3, 12]])
LAYERS = [1, "transformer.h.1.mlp.c_fc"]


def scrubbed(model, layers=LAYERS):
    eraser = "leace:tolerance=0"
    return erasebench.scrub(model, TOKENIZER, TEXTS, concept=SPANS, layers=layers, eraser=eraser)


def reloaded(scrubber):
    scrubber.save("s.safetensors")
    return erasebench.load("s.safetensors")


def logits(model, scrubber):
    with scrubber:
        found = model(TOKENS).logits
    assert (found - model(TOKENS).logits).abs().max() > 0.05
    return found


def with_lora(model, **options):
    torch.manual_seed(0)
    config = peft.LoraConfig(
        r=2, target_modules=["c_fc"], fan_in_fan_out=True, init_lora_weights=False, **options
    )
    return peft.get_peft_model(model, config).eval()


def assert_erased(model, layer):
    found = erasebench.hidden_states(model, TOKENIZER, TEXTS, concept=SPANS, layer=layer)
    codes = found.concepts["concept"].values
    assert_allclose(found.X[codes == 0].mean(0), found.X[codes == 1].mean(0), atol=1e-3)


@pytest.mark.parametrize("options", [{}, {"task_type": "CAUSAL_LM", "modules_to_save": ["ln_f"]}])
def test_a_lora_model_takes_its_base_models_scrubber(options):
    scrubber, lora = reloaded(scrubbed(small_model())), with_lora(small_model(), **options)
    found = logits(lora, scrubber.attach(lora))
    merged = copy.deepcopy(lora).merge_and_unload()
    expected = logits(merged, scrubber.attach(merged, any_weights=True))
    assert_close(found, expected, atol=1e-4, rtol=1e-4)
    with pytest.raises(InputError, match="has other weights"):
        scrubber.attach(with_lora(small_model(seed=1)))


@pytest.mark.filterwarnings("ignore:Model has `tie_word_embeddings=True`")
def test_an_adapters_copy_of_a_tied_head_is_no_other_model():
    model, lora = small_model(), with_lora(small_model(), modules_to_save=["lm_head"])
    scrubber = scrubbed(model)
    expected = logits(model, scrubber)
    with lora.disable_adapter():
        assert_close(logits(lora, scrubber.attach(lora)), expected)


def test_a_lora_model_is_fitted_under_the_base_models_names():
    lora = with_lora(small_model(), task_type="CAUSAL_LM")
    scrubber = reloaded(scrubbed(lora))
    expected = logits(lora, scrubber.attach(lora))
    merged = lora.merge_and_unload()
    found = logits(merged, scrubber.attach(merged, any_weights=True))
    assert_close(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("config", [peft.PromptTuningConfig, peft.PrefixTuningConfig])
def test_a_learned_prompt_is_no_part_of_the_text(config):
    tuned = peft.get_peft_model(small_model(), config(task_type="CAUSAL_LM", num_virtual_tokens=3))
    with scrubbed(tuned.eval(), 1):
        assert_erased(tuned, 1)
        found = erasebench.hidden_states(tuned, TOKENIZER, TEXTS[:1], concept=SPANS[:1], layer=1)
        tokens = TOKENIZER(TEXTS[0], return_tensors="pt")
        states = tuned(**tokens, output_hidden_states=True).hidden_states[1]
    assert_allclose(found.X, states[0, -tokens.input_ids.shape[1] :][[1, 4]].detach(), atol=1e-5)
    assert scrubbed(small_model(), 1).attach(tuned).modules == ["base_model.transformer.h.1"]


@pytest.mark.parametrize("config", [peft.PromptTuningConfig, peft.PrefixTuningConfig])
def test_after_a_learned_prompt_a_texts_first_token_is_edited_and_so_fitted_on(config):
    tuned = peft.get_peft_model(small_model(), config(task_type="CAUSAL_LM", num_virtual_tokens=3))
    first_words = [[(0, 3, "a")], [(0, 3, "b")]]
    with erasebench.Scrubber(tuned.eval(), {1: torch.zeros_like}):
        states = erasebench.hidden_states(tuned, TOKENIZER, TEXTS[:2], concept=first_words, layer=1)
    assert states.X.shape[0] == 2
    assert not states.X.any()


@pytest.mark.parametrize("sort", ["memory", "disk", "some layers"])
def test_offloaded_layers_are_fitted_and_attached(sort, tmp_path):
    model, offloaded = small_model(), small_model()
    if sort == "memory":
        accelerate.cpu_offload(offloaded, "cpu")
    elif sort == "disk":
        accelerate.disk_offload(offloaded, tmp_path, "cpu")
    else:
        model.save_pretrained("model")
        places = dict.fromkeys(["transformer.wte", "transformer.h", "lm_head"], "disk")
        places |= dict.fromkeys(["transformer.wpe", "transformer.ln_f"], "cpu")
        offloaded = type(model).from_pretrained("model", device_map=places, offload_folder="disk")
    assert offloaded.transformer.h[1].mlp.c_fc.weight.is_meta
    scrubber = scrubbed(model)
    expected = logits(model, scrubber)
    assert_close(logits(offloaded, scrubber.attach(offloaded)), expected)
    scrubber = scrubbed(offloaded)
    assert_close(logits(offloaded, scrubber), expected, atol=1e-3, rtol=0)
    assert_close(logits(model, scrubber.attach(model)), expected, atol=1e-3, rtol=0)


def translator(name):
    torch.manual_seed(0)
    sizes = {"vocab_size": 22, "d_model": 16, "decoder_start_token_id": 0}
    if name == "t5":
        config = transformers.T5Config(d_kv=8, d_ff=16, num_layers=2, num_heads=2, **sizes)
    else:
        sizes |= {"encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "init_std": 0.3}
        config = transformers.BartConfig(encoder_layers=2, decoder_layers=1, **sizes)
    return transformers.AutoModelForSeq2SeqLM.from_config(config).eval()


@pytest.mark.parametrize("name", ["t5", "bart"])
def test_an_encoder_is_scrubbed_within_its_whole_model(name):
    model, again = translator(name), translator(name)
    given = {"input_ids": TOKENS, "decoder_input_ids": TOKENS}
    with scrubbed(model.get_encoder(), 1) as scrubber:
        assert_erased(model.get_encoder(), 1)
        expected = model(**given).logits
    assert not scrubber.skip_first
    assert (expected - model(**given).logits).abs().max() > 0.01
    for target in (again, again.get_encoder()):
        with reloaded(scrubber).attach(target):
            assert_close(again(**given).logits, expected)
    with pytest.raises(InputError, match=r"Give model.get_encoder\(\)"):
        scrubbed(model, 1)


def test_a_model_that_was_compiled_before_the_block_is_edited():
    model, X = nn.Sequential(nn.Linear(4, 4), nn.Tanh()), torch.randn(20, 4)
    scrubber = erasebench.scrub(model, None, X, concept=[0, 1] * 10, layers="0")
    plain = model(X)
    with scrubber:
        expected = model(X)
    compiled = torch.compile(model, backend="eager")
    compiled(X)
    with scrubber.attach(compiled):
        assert_close(compiled(X), expected)
    assert_close(compiled(X), plain)


def test_a_program_that_first_compiles_inside_the_block_is_edited_only_there(write):
    """It needs a process in which torch's compiler has not been imported yet."""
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
    edits = {1: torch.zeros_like, "transformer.h.1": torch.ones_like}
    with erasebench.Scrubber(model, edits, skip_first=False):
        named = model(TOKENS, output_hidden_states=True).hidden_states
        unnamed = model(TOKENS, output_hidden_states=True, return_dict=False)[-1]
    for states in (named, unnamed):
        assert [layer.unique().tolist() for layer in states[1:3]] == [[0], [1]]


def test_a_module_whose_weights_are_used_without_a_call_is_refused():
    model = nn.TransformerEncoderLayer(4, 1, 4, batch_first=True)
    refusal = pytest.raises(InputError, match=r"never calls self_attn\.out_proj")
    with refusal, erasebench.Scrubber(model, {"self_attn.out_proj": torch.zeros_like}):
        model(torch.ones(2, 3, 4))


def test_torchs_own_encoder_is_edited_in_spite_of_its_fast_path():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 4, batch_first=True), 2).eval()
    X, padding = torch.randn(2, 3, 4), torch.tensor([[False] * 3, [False, False, True]])
    with erasebench.Scrubber(model, {"layers.1": torch.ones_like}), torch.no_grad():
        for _ in range(2):
            assert model(X, src_key_padding_mask=padding).eq(1).all()
    assert model.use_nested_tensor


def test_layers_that_a_checkpoint_wrapper_has_renamed_are_found():
    model, wrapped = small_model(), small_model()
    wrapped.transformer.h[1] = checkpoint_wrapper(wrapped.transformer.h[1])
    scrubber = scrubbed(model)
    expected = logits(model, scrubber)
    assert_close(logits(wrapped, scrubber.attach(nn.DataParallel(wrapped))), expected)


def test_weights_that_a_model_rescales_as_it_runs_are_still_its_own():
    model, fresh = (small_model("RwkvForCausalLM", rescale_every=1) for _ in range(2))
    scrubber = scrubbed(model, 1)
    expected = logits(model, scrubber)
    assert_close(logits(fresh, reloaded(scrubber).attach(fresh)), expected)


def test_an_images_first_patch_is_edited_in_a_causal_model():
    vision = transformers.CLIPVisionConfig(image_size=4, patch_size=2, intermediate_size=4, **SIZES)
    text = small_model("smollm2").config
    config = transformers.LlavaConfig(vision_config=vision, text_config=text, image_token_index=1)
    model = transformers.LlavaForConditionalGeneration(config).eval()
    edits = {"model.vision_tower.encoder.layers.2": torch.ones_like}
    with erasebench.Scrubber(model, edits) as scrubber:
        assert model.model.vision_tower(torch.randn(1, 3, 4, 4)).last_hidden_state.eq(1).all()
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
