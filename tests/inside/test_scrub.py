"""`erasebench.scrub`, on small models of four architectures and on a plain one."""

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
from small_models import ARCHITECTURES, saved_model, sentences, small_model, small_tokenizer
from toys import ROOT

TOKENIZER, (TEXTS, SPANS) = small_tokenizer(), sentences()
CAUSAL = ["gpt2", "pythia", "smollm2"]
IDS = torch.tensor(TOKENIZER("The cats see the dog here")["input_ids"])[None]
REAL = {
    "distilbert/distilgpt2": transformers.AutoModelForCausalLM,
    "EleutherAI/pythia-70m": transformers.AutoModelForCausalLM,
    "HuggingFaceTB/SmolLM2-135M": transformers.AutoModelForCausalLM,
    "google-bert/bert-base-uncased": transformers.AutoModel,
}


def scrubbed(model, layers=(1, 2), tokenizer=TOKENIZER, **options):
    return erasebench.scrub(model, tokenizer, TEXTS, concept=SPANS, layers=layers, **options)


def gap(model, layer, tokenizer=TOKENIZER, texts=TEXTS, concept=SPANS):
    """Between the classes' mean states, as a share of the states' spread."""
    data = erasebench.hidden_states(model, tokenizer, texts, concept=concept, layer=layer)
    codes = data.concepts["concept"].values
    return np.abs(data.X[codes == 0].mean(0) - data.X[codes == 1].mean(0)).max() / data.X.std()


def hooks(model):
    return [(len(e._forward_hooks), len(e._forward_pre_hooks), e.training) for e in model.modules()]


def check_erasure(model, tokenizer):
    before, scrubber = hooks(model), scrubbed(model, [2, 1], tokenizer, eraser="leace:tolerance=0")
    assert [name[-1] for name in scrubber.modules] == ["1", "2"]
    with scrubber:
        assert max(gap(model, layer, tokenizer) for layer in (1, 2)) < 1e-3
    assert min(gap(model, layer, tokenizer) for layer in (1, 2)) > 0.1
    assert hooks(model) == before
    return scrubber


def check_generation(model, tokenizer, scrubber):
    """With a cache and padding on the left, each step's logits are those of the text alone."""
    prompts = [tokenizer(e)["input_ids"] for e in ("The cats see the dog", "The keys")]
    ids = torch.tensor([[0] * (len(prompts[0]) - len(e)) + e for e in prompts])
    mask = torch.tensor([[0] * (len(prompts[0]) - len(e)) + [1] * len(e) for e in prompts])
    options = {"output_logits": True, "return_dict_in_generate": True, "pad_token_id": 0}
    with scrubber:
        found = model.generate(ids, attention_mask=mask, max_new_tokens=3, **options)
    for row, prompt in enumerate(prompts):
        whole = torch.tensor([prompt + found.sequences[row, -3:-1].tolist()])
        with scrubber:
            expected = model(whole).logits[0, -3:]
        assert_close(torch.stack(found.logits)[:, row], expected, atol=2e-2, rtol=1e-3)
        assert (expected - model(whole).logits[0, -3:]).abs().max() > 0.1


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_layers_are_fitted_in_sequence_and_the_hooks_go_again(name):
    check_erasure(small_model(name).train(), TOKENIZER)


@pytest.mark.parametrize("name", CAUSAL)
def test_generation_with_padding_and_a_cache(name):
    check_generation(model := small_model(name), TOKENIZER, scrubbed(model))


@pytest.mark.slow
@pytest.mark.real_data
@pytest.mark.parametrize("name", REAL)
def test_pretrained_models(name):
    try:
        folder = erasebench.Encoder(name).folder
    except erasebench.Unavailable as error:
        pytest.skip(str(error))
    model = REAL[name].from_pretrained(folder, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    scrubber = check_erasure(model, tokenizer)
    assert scrubber.skip_first == model.can_generate()
    if model.can_generate():
        check_generation(model, tokenizer, scrubber)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_only_a_causal_models_first_position_is_left_alone(name):
    model = small_model(name)
    with scrubbed(model):
        edited = model(IDS)[0]
    is_same = (edited == model(IDS)[0]).all(dim=2)[0].tolist()
    assert is_same == [name in CAUSAL, *[False] * 5]


@pytest.mark.filterwarnings("ignore:`past_key_values` is deprecated")
@pytest.mark.parametrize("name", CAUSAL)
def test_a_cache_without_a_mask_is_continued(name):
    with scrubbed(model := small_model(name)):
        cache = model(IDS[:, :4], use_cache=True).past_key_values
        assert_close(model(IDS[:, 4:], past_key_values=cache).logits, model(IDS).logits[:, 4:])


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_states_are_the_models_own_whatever_the_batch(name):
    model, first = small_model(name), int(name in CAUSAL)
    expected = [
        model(**TOKENIZER(text, return_tensors="pt"), output_hidden_states=True).hidden_states[2][0]
        for text in TEXTS[:20]
    ]

    def states(concept, **options):
        return erasebench.hidden_states(
            model, TOKENIZER, TEXTS[:20], concept=concept, layer=2, batch_size=7, **options
        )

    nouns = states(pd.Series(SPANS[:20]))
    assert_allclose(nouns.X, torch.cat([each[[1, 4]] for each in expected]).detach(), atol=1e-5)
    assert nouns.groups.tolist() == [str(n // 2) for n in range(40)]
    labels = [None, *np.arange(19) % 2]
    whole = torch.cat([each[first:] for each in expected[1:]]).detach()
    assert_allclose(states(labels).X, whole, atol=1e-5)
    assert_allclose(states([[e, 0.5] for e in labels]).X, whole, atol=1e-5)
    phrases = [[(4, text.index(" the "), n % 2)] for n, text in enumerate(TEXTS[:20])]
    assert_allclose(states(phrases).X[0], expected[0][2].detach(), atol=1e-5)
    assert len(states(phrases, every_token=True).X) == 40


@pytest.mark.parametrize("name", ["pythia", "smollm2"])
def test_sequential_leace_agrees_with_concept_erasure(name):
    """The package's fitter and hooks, at the outputs of the blocks' normalisation layers."""
    model, theirs = small_model(name), ConceptScrubber()
    ids = torch.randint(2, 22, (60, 9), generator=torch.Generator().manual_seed(0))
    norms = [e for e, _ in model.base_model.named_modules() if e.endswith("layernorm")]
    for norm in norms:
        fitter = LeaceFitter(16, 3, constrain_cov_trace=False, svd_tol=1e-3)

        def update(_, __, states, fitter=fitter):
            fitter.update(states, torch.eye(3)[ids % 3])

        with (
            theirs.scrub(model),
            model.base_model.get_submodule(norm).register_forward_hook(update),
        ):
            model(ids)
        theirs.erasers[norm.replace(".", "-")] = fitter.eraser
    spans = [[(n, n + 1, int(token) % 3) for n, token in enumerate(row)] for row in ids]
    layers = [f"{model.base_model_prefix}.{each}" for each in norms]
    options = {"eraser": "leace:tolerance=0", "skip_first": False}
    with erasebench.scrub(model, None, ids, concept=spans, layers=layers, **options):
        ours = model(IDS).logits
    with theirs.scrub(model):
        assert_close(ours, model(IDS).logits, atol=2e-3, rtol=0)
    assert (ours - model(IDS).logits).abs().max() > 0.3


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_precisions_fit_and_attach(dtype):
    model, other = small_model(), small_model().to(dtype)
    with (scrubber := scrubbed(model)):
        expected = model(IDS).logits
    for each in (scrubbed(other), scrubber.attach(other)):
        with each:
            found = other(IDS).logits
        assert found.dtype == dtype
        assert (found - expected).abs().mean() < 0.2 * (model(IDS).logits - expected).abs().mean()


def plain():
    torch.manual_seed(0)
    X, labels = torch.randn(200, 6), np.arange(200) % 2
    model = nn.Sequential(
        nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 8), nn.Dropout(), nn.Linear(8, 1)
    )
    return model, X + torch.tensor(labels)[:, None], labels


def test_a_plain_model_takes_tensors_and_passes_gradients():
    model, X, labels = plain()
    scrubber = erasebench.scrub(model, None, X, concept=labels, layers=["1", -1])
    assert model.training
    assert [*scrubber.erasers] == ["the output of 1", "the input of 4"]
    with scrubber, scrubber:
        assert gap(model, 4, None, X, labels) < 0.02
        x = X[:3].double().requires_grad_()
        model.eval().double()
        assert torch.autograd.gradcheck(model, x, eps=1e-2, atol=1e-3)
        model(x).sum().backward()
    assert model[0].weight.grad.abs().sum() > 0
    assert gap(model, 4, None, X, labels) > 0.3


def test_an_exception_leaves_the_model_as_it_was():
    model = small_model().train()
    model.lm_head.eval()
    before, scrubber = hooks(model), scrubbed(model)
    with pytest.raises(IndexError), scrubber:
        model(IDS + 1000)
    with pytest.raises(InputError, match="does not vary"):
        erasebench.scrub(model, TOKENIZER, TEXTS, concept=["a"] * len(TEXTS), layers=1)
    assert hooks(model) == before


def test_memory_does_not_grow_with_the_states():
    model, peaks = nn.Sequential(nn.Linear(2, 256), nn.Identity()), []
    for count in (50, 400):
        X = torch.randn(count, 100, 2)
        tracemalloc.start()
        erasebench.scrub(model, None, X, concept=np.arange(count) % 2, layers=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 0.1 * 350 * 100 * 256 * 4


@pytest.mark.parametrize("eraser", ["inlp:rounds=2", "kram:epochs=2", "mimic:epochs=2,hidden=8"])
def test_any_eraser_scrubs_and_is_saved(eraser):
    model = small_model()
    (scrubber := scrubbed(model, eraser=eraser)).save("s.safetensors")
    assert ("mapped back" in repr(scrubber)) == eraser.startswith("kram")
    with scrubber:
        expected = model(IDS).logits
    with erasebench.load("s.safetensors").attach(again := copy.deepcopy(model)):
        assert_close(again(IDS).logits, expected)
    if eraser.startswith("mimic"):
        with pytest.raises(InputError, match="mimic has no torch form"):
            expected.sum().backward()


def test_a_way_back_undoes_a_change_of_axes():
    class Turn(erasebench.Eraser):
        name, concept_kinds = "turn", ("categorical",)

        def fit(self, X, y=None, *, concept):
            return self

        def transform(self, X):
            return np.hstack([X[:, ::-1], X[:, :2]]) * 3 + 1

    model, X, labels = plain()
    with erasebench.scrub(model.eval(), None, X, concept=labels, layers="0", eraser=Turn()):
        found = model(X)
    assert_close(found, model(X), atol=1e-3, rtol=0)


def test_another_model_is_refused_by_name_and_shape(cli):
    model = small_model()
    model.config.name_or_path = "org/first"
    scrubbed(model).save("s.safetensors")
    loaded, other = erasebench.load("s.safetensors"), small_model(seed=1)
    with pytest.raises(InputError, match=r"scrubber\.attach\(model\)"), loaded:
        pass
    with pytest.raises(InputError, match=r"on first.*wte.weight was \(22, 16\), and is \(22, 8\)"):
        loaded.attach(small_model(hidden_size=8))
    with pytest.raises(InputError, match=r"was \(22, 16\), and is absent"):
        loaded.attach(small_model("pythia"))
    other.config.name_or_path = "org/second"
    with pytest.raises(InputError, match="cannot be attached to second, which has other weights"):
        loaded.attach(other)
    assert loaded.attach(other, any_weights=True).attach(small_model()) is loaded
    other.config.name_or_path = "org/first"
    with pytest.raises(InputError, match=r"has other weights.*any_weights=True"):
        loaded.attach(other)
    said = cli("apply", "s.safetensors", "--data=a.csv", "--out=b.csv", status=2).stderr
    assert "is a scrubber" in said


def test_a_released_scrubber_gives_the_output_that_it_gave():
    model, stored = small_model(), ROOT / "tests/stored/scrubber-v1"
    with erasebench.load(stored / "kram.safetensors").attach(model):
        assert_allclose(model(IDS).logits[0].detach(), np.loadtxt(stored / "logits.txt"), atol=1e-3)


class Slow:
    """A tokenizer without offsets."""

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
        ({"tokenizer": Slow()}, "gives no offsets"),
        ({"tokenizer": None}, "texts and their tokenizer"),
        ({"eraser": "harmony"}, "harmony cannot scrub. An oracle"),
        ({"eraser": "lease"}, "Did you mean 'leace'"),
    ],
)
def test_bad_input_is_named(changes, message):
    given = {"tokenizer": TOKENIZER, "texts": TEXTS, "concept": SPANS, "layers": [1]} | changes
    with pytest.raises(InputError, match=message):
        erasebench.scrub(small_model(), **given)


def test_labels_of_whole_texts_need_no_offsets_and_a_cut_is_told():
    labels = np.arange(150) % 2
    with pytest.warns(match="cut to 4 tokens"):
        erasebench.scrub(small_model(), Slow(), TEXTS, concept=labels, layers=1, max_length=4)


@pytest.mark.parametrize(
    "name",
    [
        "small",
        pytest.param("distilbert/distilgpt2", marks=[pytest.mark.slow, pytest.mark.real_data]),
    ],
)
def test_the_manuals_example_runs(cli, name):
    swaps = {"distilbert/distilgpt2": saved_model(name) if name == "small" else name}
    found = follow(cli, "docs/inside.md", "Scrub a model", swaps=swaps).names
    assert found["after"] != found["before"]
    assert found["preference"]() == found["before"]
    if name != "small":
        assert found["before"] > 10 * found["after"] > 0


def test_a_causal_model_is_known_without_a_flag_on_its_attention():
    config = transformers.BloomConfig(vocab_size=50, hidden_size=8, n_layer=1, n_head=2)
    assert erasebench.Scrubber(transformers.BloomForCausalLM(config), {}).skip_first


def test_a_module_that_runs_twice_or_is_too_wide_is_refused():
    shared, rows, labels = nn.ReLU(), torch.randn(8, 4), [0, 1] * 4
    with pytest.raises(InputError, match="calls 0 more than once"):
        erasebench.scrub(nn.Sequential(shared, shared), None, rows, concept=labels, layers="0")
    with pytest.raises(InputError, match="limit is 20,000"):
        erasebench.scrub(
            nn.Sequential(nn.Linear(4, 20_001)), None, rows, concept=labels, layers="0"
        )


def test_labels_that_are_not_used_as_meant_are_named():
    model, rows = nn.Sequential(nn.Linear(4, 4)), torch.randn(6, 3, 4)
    options = {"model": model, "tokenizer": None, "texts": rows, "layer": "0"}
    with pytest.warns(UserWarning, match="3 labels are read as one vector"):
        erasebench.hidden_states(concept=torch.rand(6, 3), **options)
    with pytest.raises(InputError, match="differ in length"):
        erasebench.hidden_states(concept=[[0, 1], [1, 0, 1]] * 3, **options)
    spans = [[(0, 1, "a"), (1, 2, "a"), (2, 3, "b")]] * 6
    with pytest.warns(UserWarning, match="6 are nowhere else"):
        erasebench.hidden_states(concept=spans, skip_first=True, **options)


def test_an_edit_in_place_spares_the_first_position_and_no_copy_keeps_it():
    model, rows = nn.Sequential(nn.Identity()), torch.ones(1, 2, 1)
    with erasebench.Scrubber(model, {"0": lambda z: z.mul_(0)}, skip_first=True):
        assert model(rows).flatten().tolist() == [1, 0]
        copied = copy.deepcopy(model)
    assert copied(rows).flatten().tolist() == [1, 1]


def test_a_fitted_eraser_is_an_edit_and_its_transform_is_not():
    model, rows = nn.Sequential(nn.Identity()), torch.randn(20, 4)
    eraser = erasebench.eraser("leace").fit(rows, concept=[0, 1] * 10)
    with erasebench.Scrubber(model, {"0": eraser}):
        assert_allclose(model(rows), eraser.transform(rows), atol=1e-5)
    refusal = pytest.raises(InputError, match="must give a torch tensor, not ndarray")
    with refusal, erasebench.Scrubber(model, {"0": eraser.transform}):
        model(rows)


def test_a_fit_in_inference_mode_passes_gradients_later():
    model, rows = nn.Sequential(nn.Linear(4, 4)), torch.randn(20, 4)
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
