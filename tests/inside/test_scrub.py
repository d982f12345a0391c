"""`erasebench.scrub` works on small language models of four architectures, and on plain ones.

It fits an eraser to the hidden states of each given layer, and returns a scrubber, which edits the
model inside a `with` block. A layer is a block's number, for its input, or a module's name, for its
output. In a causal model, the first position of each text is neither fitted on nor edited.
"""

import copy
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from concept_erasure import ConceptScrubber, LeaceFitter
from numpy.testing import assert_allclose
from torch import nn
from torch.testing import assert_close

import erasebench
from erasebench import InputError
from manual import follow
from small_models import (
    ARCHITECTURES,
    labelled_sentences,
    save_small_model,
    small_model,
    small_tokenizer,
)
from toys import ROOT

TOKENIZER = small_tokenizer()
# These are 150 texts such as "The cats see the dog", whose tokens 1 and 4 are nouns. Each text has
# a span (start, end, label) for each noun, and the label is "one" or "many".
TEXTS, SPANS = labelled_sentences()
TOKENS = torch.tensor([TOKENIZER("The cats see the dog here")["input_ids"]])
CAUSAL_ARCHITECTURES = ["gpt2", "pythia", "smollm2"]
PRETRAINED_MODELS = {
    "distilbert/distilgpt2": transformers.AutoModelForCausalLM,
    "EleutherAI/pythia-70m": transformers.AutoModelForCausalLM,
    "HuggingFaceTB/SmolLM2-135M": transformers.AutoModelForCausalLM,
    "google-bert/bert-base-uncased": transformers.AutoModel,
}


def fit_scrubber(model, layers=(1, 2), tokenizer=TOKENIZER, **options):
    """Return a scrubber that erases the number of the nouns from these layers of the model."""
    return erasebench.scrub(model, tokenizer, TEXTS, concept=SPANS, layers=layers, **options)


def class_gap(model, layer, tokenizer=TOKENIZER, texts=TEXTS, concept=SPANS):
    """Return the largest gap between two classes' mean states, in units of the states' spread."""
    states = erasebench.hidden_states(model, tokenizer, texts, concept=concept, layer=layer)
    codes = states.concepts["concept"].values
    difference = states.X[codes == 0].mean(0) - states.X[codes == 1].mean(0)
    return np.abs(difference).max() / states.X.std()


def hooks_and_modes(model):
    """Return, for each module, its numbers of hooks and whether it is in training mode."""
    return [
        (len(module._forward_hooks), len(module._forward_pre_hooks), module.training)
        for module in model.modules()
    ]


def check_erasure(model, tokenizer):
    """Fit a scrubber, assert that it erases inside its block and only there, and return it."""
    before = hooks_and_modes(model)

    scrubber = fit_scrubber(model, [2, 1], tokenizer, eraser="leace:tolerance=0")

    assert [name[-1] for name in scrubber.modules] == ["1", "2"]  # That is the model's order.
    with scrubber:
        assert max(class_gap(model, layer, tokenizer) for layer in (1, 2)) < 1e-3
    assert min(class_gap(model, layer, tokenizer) for layer in (1, 2)) > 0.1
    assert hooks_and_modes(model) == before
    return scrubber


def pad_on_the_left(prompts):
    """Return the token ids and the attention mask of a batch that holds these lists of ids."""
    length = max(len(prompt) for prompt in prompts)
    token_ids = []
    mask = []
    for prompt in prompts:
        padding = [0] * (length - len(prompt))
        token_ids.append(padding + prompt)
        mask.append(padding + [1] * len(prompt))
    return torch.tensor(token_ids), torch.tensor(mask)


def check_generation(model, tokenizer, scrubber):
    """Assert that generating with a cache and with padding gives the logits of each text alone."""
    prompts = [tokenizer(text)["input_ids"] for text in ("The cats see the dog", "The keys")]
    token_ids, mask = pad_on_the_left(prompts)

    with scrubber:
        output = model.generate(
            token_ids,
            attention_mask=mask,
            max_new_tokens=3,
            output_logits=True,
            return_dict_in_generate=True,
            pad_token_id=0,
        )

    logits_by_step = torch.stack(output.logits)
    for row, prompt in enumerate(prompts):
        # The third new token was never given to the model.
        text_alone = torch.tensor([prompt + output.sequences[row, -3:-1].tolist()])
        with scrubber:
            expected = model(text_alone).logits[0, -3:]
        unedited = model(text_alone).logits[0, -3:]
        assert_close(logits_by_step[:, row], expected, atol=2e-2, rtol=1e-3)
        assert (expected - unedited).abs().max() > 0.1


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_layers_are_fitted_in_sequence_and_the_hooks_go_again(name):
    check_erasure(small_model(name).train(), TOKENIZER)


@pytest.mark.parametrize("name", CAUSAL_ARCHITECTURES)
def test_generating_with_padding_and_a_cache_gives_the_logits_of_each_text_alone(name):
    model = small_model(name)
    check_generation(model, TOKENIZER, fit_scrubber(model))


@pytest.mark.slow
@pytest.mark.real_data
@pytest.mark.parametrize("name", PRETRAINED_MODELS)
def test_pretrained_models_are_scrubbed_and_generate_alike(name):
    try:
        folder = erasebench.Encoder(name).folder
    except erasebench.Unavailable as error:
        pytest.skip(str(error))
    model = PRETRAINED_MODELS[name].from_pretrained(folder, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    scrubber = check_erasure(model, tokenizer)

    assert scrubber.skip_first == model.can_generate()
    if model.can_generate():
        check_generation(model, tokenizer, scrubber)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_only_a_causal_models_first_position_is_left_alone(name):
    model = small_model(name)

    # A model's first output is its logits, or BERT's last hidden states.
    with fit_scrubber(model):
        edited = model(TOKENS)[0]
    unedited = model(TOKENS)[0]

    first_is_same, *others_are_same = (edited == unedited).all(dim=2)[0].tolist()
    assert first_is_same == (name in CAUSAL_ARCHITECTURES)
    assert others_are_same == [False] * 5


@pytest.mark.filterwarnings("ignore:`past_key_values` is deprecated")
@pytest.mark.parametrize("name", CAUSAL_ARCHITECTURES)
def test_a_cache_without_a_mask_is_continued(name):
    model = small_model(name)

    with fit_scrubber(model):
        cache = model(TOKENS[:, :4], use_cache=True).past_key_values
        continued = model(TOKENS[:, 4:], past_key_values=cache).logits
        whole = model(TOKENS).logits

    assert_close(continued, whole[:, 4:])


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_states_are_the_models_own_whatever_the_batch(name):
    model = small_model(name)
    texts = TEXTS[:20]
    states_by_text = []
    for text in texts:
        output = model(**TOKENIZER(text, return_tensors="pt"), output_hidden_states=True)
        states_by_text.append(output.hidden_states[2][0].detach())

    def read_states(concept, **options):
        """Return the labelled states at the input of block 2, read in batches of 7 texts."""
        return erasebench.hidden_states(
            model, TOKENIZER, texts, concept=concept, layer=2, batch_size=7, **options
        )

    # Spans of single words give those words' states, grouped by their text.
    nouns = read_states(pd.Series(SPANS[:20]))
    assert_allclose(nouns.X, torch.cat([states[[1, 4]] for states in states_by_text]), atol=1e-5)
    assert nouns.groups.tolist() == [str(row // 2) for row in range(40)]

    # A class or a vector for a whole text gives all its states. The first text has no label.
    labels = [None, *np.arange(19) % 2]
    vector_labels = [[label, 0.5] for label in labels]
    first_position = 1 if name in CAUSAL_ARCHITECTURES else 0
    all_states = torch.cat([states[first_position:] for states in states_by_text[1:]])
    assert_allclose(read_states(labels).X, all_states, atol=1e-5)
    assert_allclose(read_states(vector_labels).X, all_states, atol=1e-5)

    # A span of two words, such as "cats see", gives its last state, or on request both.
    phrases = [[(4, text.index(" the "), number % 2)] for number, text in enumerate(texts)]
    assert_allclose(read_states(phrases).X[0], states_by_text[0][2], atol=1e-5)
    assert len(read_states(phrases, every_token=True).X) == 40


def fit_reference_scrubber(model, module_names, token_ids, labels):
    """Return a scrubber of the concept-erasure package, fitted to these modules in turn.

    `labels` has one of three classes for each token.
    """
    scrubber = ConceptScrubber()
    for module_name in module_names:
        fitter = LeaceFitter(16, 3, constrain_cov_trace=False, svd_tol=1e-3)

        def update_fitter(_module, _inputs, states, fitter=fitter):
            """Give the module's output to its fitter, with one-hot labels."""
            fitter.update(states, torch.eye(3)[labels])

        module = model.base_model.get_submodule(module_name)
        with scrubber.scrub(model), module.register_forward_hook(update_fitter):
            model(token_ids)
        scrubber.erasers[module_name.replace(".", "-")] = fitter.eraser
    return scrubber


@pytest.mark.parametrize("name", ["pythia", "smollm2"])
def test_sequential_leace_agrees_with_concept_erasure(name):
    """That package edits every position, at the outputs of the blocks' normalisation layers."""
    model = small_model(name)
    token_ids = torch.randint(2, 22, (60, 9), generator=torch.Generator().manual_seed(0))
    labels = token_ids % 3
    module_names = [module_name for module_name, _ in model.base_model.named_modules()]
    norms = [module_name for module_name in module_names if module_name.endswith("layernorm")]
    with fit_reference_scrubber(model, norms, token_ids, labels).scrub(model):
        expected = model(TOKENS).logits

    # Without a tokenizer, spans count tokens instead of characters.
    spans = []
    for text_labels in labels.tolist():
        spans.append([(index, index + 1, label) for index, label in enumerate(text_labels)])
    scrubber = erasebench.scrub(
        model,
        None,
        token_ids,
        concept=spans,
        layers=[f"{model.base_model_prefix}.{norm}" for norm in norms],
        eraser="leace:tolerance=0",
        skip_first=False,
    )
    with scrubber:
        logits = model(TOKENS).logits

    assert_close(logits, expected, atol=2e-3, rtol=0)
    assert (logits - model(TOKENS).logits).abs().max() > 0.3


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_precisions_fit_and_attach(dtype):
    float32_model = small_model()
    float32_scrubber = fit_scrubber(float32_model)
    with float32_scrubber:
        expected = float32_model(TOKENS).logits
    size_of_edit = (float32_model(TOKENS).logits - expected).abs().mean()
    model = small_model().to(dtype)

    for scrubber in (fit_scrubber(model), float32_scrubber.attach(model)):
        with scrubber:
            logits = model(TOKENS).logits
        assert logits.dtype == dtype
        assert (logits - expected).abs().mean() < 0.2 * size_of_edit


def plain_model_and_data():
    """Return a small network of five layers, its input X, and the labels of two shifted classes."""
    torch.manual_seed(0)
    labels = np.arange(200) % 2
    X = torch.randn(200, 6) + torch.tensor(labels)[:, None]
    model = nn.Sequential(
        nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 8), nn.Dropout(), nn.Linear(8, 1)
    )
    return model, X, labels


def test_a_plain_model_takes_tensors_and_passes_gradients():
    model, X, labels = plain_model_and_data()

    scrubber = erasebench.scrub(model, None, X, concept=labels, layers=["1", -1])

    assert model.training
    assert list(scrubber.erasers) == ["the output of 1", "the input of 4"]
    with scrubber, scrubber:  # A scrubber may be entered twice.
        assert class_gap(model, layer=4, tokenizer=None, texts=X, concept=labels) < 0.02
        x = X[:3].double().requires_grad_()
        model.eval().double()
        assert torch.autograd.gradcheck(model, x, eps=1e-2, atol=1e-3)
        model(x).sum().backward()
    assert model[0].weight.grad.abs().sum() > 0
    assert class_gap(model, layer=4, tokenizer=None, texts=X, concept=labels) > 0.3


def test_an_exception_leaves_the_model_as_it_was():
    model = small_model().train()
    model.lm_head.eval()  # Each module must get its own mode back.
    before = hooks_and_modes(model)
    scrubber = fit_scrubber(model)

    with pytest.raises(IndexError), scrubber:
        model(TOKENS + 1000)
    with pytest.raises(InputError, match="does not vary"):
        erasebench.scrub(model, TOKENIZER, TEXTS, concept=["a"] * len(TEXTS), layers=1)

    assert hooks_and_modes(model) == before


def test_memory_does_not_grow_with_the_states():
    model = nn.Sequential(nn.Linear(2, 256), nn.Identity())

    peak_bytes = {}
    for n_examples in (50, 400):
        X = torch.randn(n_examples, 100, 2)
        tracemalloc.start()
        erasebench.scrub(model, None, X, concept=np.arange(n_examples) % 2, layers=1)
        _, peak_bytes[n_examples] = tracemalloc.get_traced_memory()
        tracemalloc.stop()

    # Each further example has 100 positions of 256 float32 values.
    bytes_of_further_states = (400 - 50) * 100 * 256 * 4
    assert peak_bytes[400] - peak_bytes[50] < 0.1 * bytes_of_further_states


@pytest.mark.parametrize("eraser", ["inlp:rounds=2", "kram:epochs=2", "mimic:epochs=2,hidden=8"])
def test_any_eraser_scrubs_and_is_saved(eraser):
    model = small_model()
    scrubber = fit_scrubber(model, eraser=eraser)
    scrubber.save("scrubber.safetensors")

    # Only KRaM's output is in another space than its input.
    assert ("mapped back" in repr(scrubber)) == eraser.startswith("kram")
    with scrubber:
        logits = model(TOKENS).logits
    model_copy = copy.deepcopy(model)
    with erasebench.load("scrubber.safetensors").attach(model_copy):
        assert_close(model_copy(TOKENS).logits, logits)
    if eraser.startswith("mimic"):
        with pytest.raises(InputError, match="mimic has no torch form"):
            logits.sum().backward()


def test_mapping_back_to_the_models_space_undoes_a_change_of_axes():
    class ChangeOfAxes(erasebench.Eraser):
        """An eraser that removes nothing, but whose output is in another space."""

        name = "change-of-axes"
        concept_kinds = ("categorical",)

        def fit(self, X, y=None, *, concept):
            """Learn nothing."""
            return self

        def transform(self, X):
            """Reverse the columns, repeat two of them, and scale and shift them all."""
            return np.hstack([X[:, ::-1], X[:, :2]]) * 3 + 1

    model, X, labels = plain_model_and_data()
    model.eval()

    with erasebench.scrub(model, None, X, concept=labels, layers="0", eraser=ChangeOfAxes()):
        output = model(X)

    assert_close(output, model(X), atol=1e-3, rtol=0)


def test_a_loaded_scrubber_is_used_only_on_the_model_that_it_was_fitted_to(cli):
    model = small_model()
    model.config.name_or_path = "org/first"
    fit_scrubber(model).save("scrubber.safetensors")
    loaded = erasebench.load("scrubber.safetensors")

    # It has no model yet.
    with pytest.raises(InputError, match=r"scrubber\.attach\(model\)"), loaded:
        pass

    # These models have other shapes.
    with pytest.raises(InputError, match=r"on first.*wte.weight was \(22, 16\), and is \(22, 8\)"):
        loaded.attach(small_model(hidden_size=8))
    with pytest.raises(InputError, match=r"was \(22, 16\), and is absent"):
        loaded.attach(small_model("pythia"))

    # This model has other weights. It is taken only on request, whatever its name.
    other_model = small_model(seed=1)
    other_model.config.name_or_path = "org/second"
    with pytest.raises(InputError, match="cannot be attached to second, which has other weights"):
        loaded.attach(other_model)
    assert loaded.attach(other_model, any_weights=True).attach(small_model()) is loaded
    other_model.config.name_or_path = "org/first"
    with pytest.raises(InputError, match=r"has other weights.*any_weights=True"):
        loaded.attach(other_model)

    # Nor can it be applied to a table.
    output = cli("apply", "scrubber.safetensors", "--data=a.csv", "--out=b.csv", status=2)
    assert "is a scrubber" in output.stderr


def test_a_released_scrubber_gives_the_output_that_it_gave():
    model = small_model()
    folder = ROOT / "tests/stored/scrubber-v1"

    with erasebench.load(folder / "kram.safetensors").attach(model):
        logits = model(TOKENS).logits[0].detach()

    assert_allclose(logits, np.loadtxt(folder / "logits.txt"), atol=1e-3)


class TokenizerWithoutOffsets:
    """A tokenizer that does not declare itself fast, and so cannot map tokens to characters."""

    def __call__(self, texts, **options):
        return TOKENIZER(texts, **options)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"layers": [3]}, "no layer 3. Its blocks are 0 to 2, and its modules are transformer, "),
        ({"layers": "h.1"}, "no layer 'h.1'.*transformer.h.0.mlp.*transformer.h.2, .*lm_head"),
        ({"layers": [2, -1]}, "each layer once"),
        ({"layers": "transformer.h"}, "never calls transformer.h. Name a module inside"),
        ({"layers": "transformer.wpe"}, "states of the shape"),
        ({"concept": [[(4, 99, "a")], *SPANS[1:]]}, r"\(4, 99\) is not within text 0"),
        ({"concept": [[(3, 4, "a")], *SPANS[1:]]}, "has no token: it is ' '"),
        ({"concept": [(4, 7, "a"), *SPANS[1:]]}, "neither a label nor a list"),
        ({"concept": SPANS[1:]}, "150 texts, and concept must have an entry for each"),
        ({"concept": [[(0, 3, n % 2)] for n in range(150)]}, "first position is left alone"),
        ({"max_length": 4}, "is cut off, since only 4 tokens"),
        ({"tokenizer": TokenizerWithoutOffsets()}, "gives no offsets"),
        ({"tokenizer": None}, "texts and their tokenizer"),
        ({"eraser": "harmony"}, "harmony cannot scrub. An oracle"),
        ({"eraser": "lease"}, "Did you mean 'leace'"),
    ],
)
def test_bad_input_is_named(changes, message):
    good_arguments = {"tokenizer": TOKENIZER, "texts": TEXTS, "concept": SPANS, "layers": [1]}
    with pytest.raises(InputError, match=message):
        erasebench.scrub(small_model(), **(good_arguments | changes))


def test_labels_of_whole_texts_need_no_offsets_and_cutting_the_texts_only_warns():
    tokenizer = TokenizerWithoutOffsets()
    labels = np.arange(150) % 2
    with pytest.warns(match="cut to 4 tokens"):
        erasebench.scrub(small_model(), tokenizer, TEXTS, concept=labels, layers=1, max_length=4)


@pytest.mark.parametrize(
    "name",
    [
        "small",
        pytest.param("distilbert/distilgpt2", marks=[pytest.mark.slow, pytest.mark.real_data]),
    ],
)
def test_the_manuals_example_runs(cli, name):
    """The example's `preference()` says how much the model prefers "are" after "The dogs".

    It is called once before the scrubber's block, and once inside it, which gives `after`.
    """
    model_path = save_small_model("small") if name == "small" else name
    swaps = {"distilbert/distilgpt2": model_path}

    variables = follow(cli, "docs/inside.md", "Scrub a model", swaps=swaps).names

    assert variables["after"] != variables["before"]
    assert variables["preference"]() == variables["before"]
    if name != "small":
        assert variables["before"] > 10 * variables["after"] > 0


def test_a_causal_model_is_known_without_a_flag_on_its_attention():
    config = transformers.BloomConfig(vocab_size=50, hidden_size=8, n_layer=1, n_head=2)
    assert erasebench.Scrubber(transformers.BloomForCausalLM(config), {}).skip_first


def test_a_module_that_runs_twice_is_refused():
    shared = nn.ReLU()
    model = nn.Sequential(shared, shared)
    with pytest.raises(InputError, match="calls 0 more than once"):
        erasebench.scrub(model, None, torch.randn(8, 4), concept=[0, 1] * 4, layers="0")


def test_a_module_that_is_too_wide_is_refused():
    model = nn.Sequential(nn.Linear(4, 20_001))
    with pytest.raises(InputError, match="limit is 20,000"):
        erasebench.scrub(model, None, torch.randn(8, 4), concept=[0, 1] * 4, layers="0")


def test_labels_that_are_not_used_as_meant_are_named():
    model = nn.Sequential(nn.Linear(4, 4))
    examples = torch.randn(6, 3, 4)  # Each has three positions.
    arguments = {"model": model, "tokenizer": None, "texts": examples, "layer": "0"}

    # The user may have meant a label for each position.
    with pytest.warns(UserWarning, match="3 labels are read as one vector"):
        erasebench.hidden_states(concept=torch.rand(6, 3), **arguments)
    with pytest.raises(InputError, match="differ in length"):
        erasebench.hidden_states(concept=[[0, 1], [1, 0, 1]] * 3, **arguments)

    # Each example has one span that covers only the first position, which is skipped.
    spans = [[(0, 1, "a"), (1, 2, "a"), (2, 3, "b")]] * 6
    with pytest.warns(UserWarning, match="6 are nowhere else"):
        erasebench.hidden_states(concept=spans, skip_first=True, **arguments)


def test_an_edit_in_place_spares_the_first_position_and_no_copy_of_the_model_keeps_it():
    model = nn.Sequential(nn.Identity())
    two_positions = torch.ones(1, 2, 1)

    with erasebench.Scrubber(model, {"0": lambda states: states.mul_(0)}, skip_first=True):
        assert model(two_positions).flatten().tolist() == [1, 0]
        model_copy = copy.deepcopy(model)

    assert model_copy(two_positions).flatten().tolist() == [1, 1]


def test_a_fitted_eraser_is_an_edit_and_its_transform_is_not():
    model = nn.Sequential(nn.Identity())
    rows = torch.randn(20, 4)
    eraser = erasebench.eraser("leace").fit(rows, concept=[0, 1] * 10)

    with erasebench.Scrubber(model, {"0": eraser}):
        assert_allclose(model(rows), eraser.transform(rows), atol=1e-5)
    with (
        pytest.raises(InputError, match="must give a torch tensor, not ndarray"),
        erasebench.Scrubber(model, {"0": eraser.transform}),
    ):
        model(rows)


def test_a_fit_in_inference_mode_passes_gradients_later():
    model = nn.Sequential(nn.Linear(4, 4))
    rows = torch.randn(20, 4)
    with torch.inference_mode():
        scrubber = erasebench.scrub(model, None, rows, concept=[0, 1] * 10, layers="0")

    with scrubber:
        model(rows).square().sum().backward()

    assert model[0].weight.grad.any()


def test_examples_in_pandas_keep_their_labels_whatever_the_index():
    model = nn.Sequential(nn.Identity())
    rows = np.arange(16.0).reshape(4, 4)

    for examples in (pd.Series(list(rows), index=[3, 1, 0, 2]), pd.DataFrame(rows)):
        states = erasebench.hidden_states(model, None, examples, concept=[0, 0, 1, 1], layer="0")
        assert_allclose(states.X, rows)
