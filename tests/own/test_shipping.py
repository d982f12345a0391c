"""Test the way from a sentence-transformers model, or from vectors, to the model that is served.

The `text_model` fixture is the folder of a tiny BERT with random weights, whose words are the
digits. The `fast` fixture is the flag of a small suite. TEI is Text Embeddings Inference, a server
that runs sentence-transformers models.
"""

import json
import logging
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import erasebench
from erasebench import Encoder
from erasebench.contracts.saved_eraser import as_saved
from erasebench.contracts.unit_length import have_unit_length
from erasebench.registry import Registry
from erasebench.shipping.onnx_graph import export_to_onnx
from manual import follow
from people import audit_as_json
from toys import ROOT, blobs

TEXTS = ["1 2 3", "7", "4 5 6 7 8 9 0 1 2 3"]
QUICK_TO_EXPORT = ["leace", "kram", "transport"]
WITH_TORCH_MODULE = [
    *QUICK_TO_EXPORT,
    "inlp",
    "kce",
    "obliviator",
    "icvae",
    "conditional-ae",
    "leopard",
    "mean-projection",
]
MODULES_KNOWN_TO_TEI = {
    f"sentence_transformers.models.{name}"
    for name in ("Transformer", "Pooling", "Dense", "Normalize")
}


@pytest.fixture(scope="session")
def service(text_model, tmp_path_factory):
    """Return the folder of a sentence-transformers model.

    It has all that a plain transformer lacks: a pooling, a limit, a prompt, Dense and Normalize.
    """
    torch.manual_seed(0)
    parts = [
        modules.Transformer(text_model, max_seq_length=8),
        modules.Pooling(8, "max"),
        modules.Dense(8, 6),
        modules.Normalize(),
    ]
    prompts = {"query": "1 ", "passage": "2 2 "}
    folder = str(tmp_path_factory.mktemp("service"))
    SentenceTransformer(modules=parts, prompts=prompts, default_prompt_name="passage").save(folder)
    return folder


@pytest.fixture
def bios():
    """Return 400 texts of digits whose first digit shows the gender, also saved as bios.csv."""
    rng = np.random.default_rng(0)
    genders = rng.choice(["F", "M"], 400)
    texts = []
    for gender in genders:
        first_digit = 9 if gender == "F" else 8
        other_digits = rng.integers(8, size=rng.integers(3, 9))
        texts.append(" ".join(map(str, [first_digit, *other_digits])))
    frame = pd.DataFrame({"bio": texts, "gender": genders})
    frame.to_csv("bios.csv", index=False)
    return frame


def read_json(*path):
    """Return the content of the JSON file whose path has these parts."""
    return json.loads(Path(*path).read_text())


def module_types(folder):
    """Return the class names of a saved sentence-transformers model's modules, in order."""
    return [entry["type"] for entry in read_json(folder, "modules.json")]


def fit_on_blobs(name, scale=1):
    """Fit a built-in eraser on two Gaussian classes, and return it with its 8-column input.

    The first column is multiplied by `scale`.
    """
    X, labels = blobs()
    X[:, 0] *= scale
    X = X.astype(np.float32)
    cls = Registry().get("eraser", name).item
    eraser = cls(**cls.check_parameters)
    if "random_state" in eraser.get_params():
        eraser.set_params(random_state=0)
    return eraser.fit(X, concept=labels), X


@pytest.mark.parametrize("eraser", ["leace", "kram:epochs=2"])
def test_the_manuals_search_service_agrees_with_apply(cli, service, bios, fast, eraser):
    swaps = {"sentence-transformers/all-MiniLM-L6-v2": service, "leace": eraser}
    # LEACE fits into the library's own modules. KRaM needs one from erasebench.
    is_plain = eraser == "leace"

    # Run the section's commands, of which the last is `ship`.
    example = follow(cli, "docs/hide.md", "Example: a search service", swaps=swaps, fit=[fast])

    message = example.commands[-1].stdout
    assert (set(module_types("erased-model")) <= MODULES_KNOWN_TO_TEI) == is_plain
    assert ("needs erasebench" in message) != is_plain
    assert ("erasebench>=" in Path("erased-model/requirements.txt").read_text()) != is_plain
    assert "sentence-transformers>=5.4" in message
    # Given this file, TEI would start without the module that it does not know.
    assert Path("erased-model/config.json").exists() == is_plain

    model = SentenceTransformer("erased-model", trust_remote_code=not is_plain)
    served = model.encode(list(bios.bio))
    assert_allclose(served, np.stack(pd.read_parquet("erased.parquet").X), atol=1e-4)
    assert_allclose(np.linalg.norm(served, axis=1), 1, atol=1e-5)

    ship_again = ["ship", "bios.safetensors", "--to=sentence-transformers", "--out=erased-model"]
    assert "exists" in cli(*ship_again, status=2).stderr


def test_a_plain_transformer_ships_with_its_pooling(cli, text_model, bios, fast):
    flags = ["--data=bios.csv", "--concept=gender", "--text=bio", f"--encoder={text_model}", fast]
    cli("fit", *flags, "--pooling=last", "--eraser=leace", "--out=e.st")
    cli("ship", "e.st", "--to=sentence-transformers", "--out=model")

    expected = erasebench.load("e.st").transform(Encoder(text_model, "last").texts(TEXTS))
    assert_allclose(SentenceTransformer("model").encode(TEXTS), expected, atol=1e-4)
    assert module_types("model")[-1].endswith("Dense")
    # These are the keys that Text Embeddings Inference, and earlier releases of the library, read.
    assert read_json("model/sentence_bert_config.json") == {"max_seq_length": 12}
    pooling = read_json("model/1_Pooling/config.json")
    assert pooling["word_embedding_dimension"] == 8
    assert (pooling["pooling_mode_lasttoken"], pooling["pooling_mode_mean_tokens"]) == (True, False)
    assert read_json("model/2_Dense/config.json") == {
        "in_features": 8,
        "out_features": 8,
        "bias": True,
        "activation_function": "torch.nn.modules.linear.Identity",
    }


@pytest.mark.parametrize("name", ["leace", "mimic", "ccl"])
def test_an_encoder_truncates_before_the_eraser(cli, service, bios, name):
    SentenceTransformer(service, truncate_dim=4).save("short", create_model_card=False)
    X = Encoder("short", "model").texts(list(bios.bio))
    cls = Registry().get("eraser", name).item
    eraser = cls(**cls.check_parameters).fit(X, concept=bios.gender)
    eraser.save("e.st")
    cli("ship", "e.st", "--to=sentence-transformers", "--encoder=short", "--out=model")

    served = SentenceTransformer("model", trust_remote_code=name != "leace")
    expected = eraser.transform(SentenceTransformer(service).encode(TEXTS)[:, :4])
    assert_allclose(served.encode(TEXTS), expected, atol=1e-4)
    assert served.get_embedding_dimension() == expected.shape[1]


def test_an_eraser_saved_without_unit_length_is_shipped_as_it_was_audited(cli, service, bios):
    X = Encoder(service, "model").texts(list(bios.bio))
    eraser = erasebench.eraser("leace").fit(X, concept=bios.gender)
    eraser.save("e.st")
    flags = ["--to=sentence-transformers", f"--encoder={service}", "--out=model"]
    assert "Search it by cosine" in " ".join(cli("ship", "e.st", *flags).stdout.split())

    served = SentenceTransformer("model").encode(list(bios.bio))
    assert_allclose(served, eraser.transform(X), atol=1e-5)
    assert np.ptp(np.linalg.norm(served, axis=1)) > 1e-4


@pytest.mark.parametrize("name", ["leace", pytest.param("centring", marks=pytest.mark.slow)])
def test_unit_vectors_keep_their_length_in_the_audit_in_apply_and_in_onnx(cli, fast, name):
    X, labels = blobs(rows=400)
    X = (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)
    pd.DataFrame({"X": list(X), "g": labels.astype(str)}).to_parquet("in.parquet")
    data = ["--data=in.parquet", "--concept=g", fast]
    cli("fit", *data, f"--eraser={name}", "--out=e.st")
    cli("apply", "e.st", "--data=in.parquet", "--out=out.parquet")
    Z = np.stack(pd.read_parquet("out.parquet").X)
    assert_allclose(np.linalg.norm(Z, axis=1), 1, atol=1e-6)
    again = audit_as_json(cli, *data, "--erased=out.parquet", "--model=e.st")
    assert erasebench.load("e.st").audit_["retention"] == pytest.approx(again["retention"])

    cli("ship", "e.st", "--to=onnx", "--out=e.onnx")
    session = onnxruntime.InferenceSession("e.onnx")
    inputs = {"X": X, "concept": labels.astype(str).astype(object)}
    [served] = session.run(None, {port.name: inputs[port.name] for port in session.get_inputs()})
    assert_allclose(served, Z, atol=1e-5)


def test_only_embeddings_count_as_unit_length_not_indicators_or_angles():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 6, 50)
    rows = rng.normal(size=(50, 5))
    unit_rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    all_rows = slice(None)

    # Half precision and a row of zeros are tolerated.
    assert have_unit_length(np.vstack([unit_rows, np.zeros(5)]).astype(np.float16), all_rows)
    assert not have_unit_length(rows, all_rows)
    assert not have_unit_length(np.eye(5), all_rows)
    assert not have_unit_length(np.column_stack([np.sin(angles), np.cos(angles)]), all_rows)


def test_the_models_own_modules_run_on_request_and_not_otherwise(service, text_model):
    model = SentenceTransformer(service)
    assert_allclose(Encoder(service, "model").texts(TEXTS), model.encode(TEXTS), atol=1e-6)

    with_prompt = Encoder(service, "model", prompt="query").texts(TEXTS)
    assert_allclose(with_prompt, model.encode(TEXTS, prompt_name="query"), atol=1e-6)

    # With the default pooling, only the transformer within the model runs.
    short_texts = TEXTS[:2]
    expected = Encoder(text_model).texts(short_texts)
    assert_allclose(Encoder(service).texts(short_texts), expected, atol=1e-6)

    with pytest.raises(erasebench.InputError, match="no sentence-transformers model"):
        Encoder(text_model, "model")


@pytest.mark.parametrize("layer", [0, 1, -2])
def test_a_layer_and_the_last_token_can_be_chosen(text_model, layer):
    model = transformers.AutoModel.from_pretrained(text_model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(text_model)

    vectors = Encoder(text_model, "last", layer=layer).texts(TEXTS)

    for text, vector in zip(TEXTS, vectors, strict=True):
        states = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)
        assert_allclose(vector, states.hidden_states[layer][0, -1].detach(), atol=1e-5)
    with pytest.raises(erasebench.InputError, match="layers 0 to 1"):
        Encoder(text_model, layer=2).texts(TEXTS)


@pytest.mark.parametrize("status", [400, 413, 422])
def test_an_endpoint_that_refuses_a_batch_gets_smaller_ones(endpoint, status):
    def batch_sizes():
        """Return how many texts each request to the local server has held so far."""
        return [len(body["input"]) for _path, _authorization, body in endpoint.requests]

    endpoint.script += [(status, {}, "too many")]  # The answer to the first request.
    texts = [str(number) for number in range(100)]

    assert len(Encoder(endpoint.encoder).texts(texts)) == 100
    assert batch_sizes() == [64, 32, 32, 32, 4]

    Encoder(endpoint.encoder, batch_size=3).texts(["a", "b", "c", "d"])
    assert batch_sizes()[5:] == [3, 1]


@pytest.mark.parametrize(
    "name",
    [
        name if name in QUICK_TO_EXPORT else pytest.param(name, marks=pytest.mark.slow)
        for name in WITH_TORCH_MODULE
    ],
)
def test_onnx_takes_any_number_of_rows(cli, name):
    eraser, X = fit_on_blobs(name)
    eraser.save("e.st")
    assert "onnxruntime 1.15" in cli("ship", "e.st", "--to=onnx", "--out=e.onnx").stdout

    # These versions are old enough for the release of onnxruntime that the message names.
    model = onnx.load("e.onnx")
    assert model.ir_version == 8
    assert [opset.version for opset in model.opset_import] == [18]
    session = onnxruntime.InferenceSession("e.onnx")
    for rows in (X[:1], X[:3], np.tile(X, (2, 1))):
        assert_allclose(session.run(None, {"X": rows})[0], eraser.transform(rows), atol=1e-4)

    # The file gives away no path of the machine that exported it.
    assert str(ROOT).encode() not in Path("e.onnx").read_bytes()


def test_onnx_leaves_no_source_path_in_a_branch_and_restores_the_log_level(monkeypatch, caplog):
    eraser = as_saved(fit_on_blobs("leace")[0])

    class Branching(torch.nn.Module):
        """The eraser's layer, followed by a condition that always holds."""

        def __init__(self):
            super().__init__()
            self.layer = eraser.to_torch()

        def forward(self, x):
            """Return the erased rows, through the first of two branches."""
            z = self.layer(x)
            return torch.cond(z.abs().sum() >= 0, lambda z: z + 0, lambda z: -z, (z,))

    module = Branching().eval()
    monkeypatch.setattr(erasebench.Eraser, "to_torch", lambda self: module)
    caplog.set_level(logging.WARNING, "torch.onnx")
    content, _ = export_to_onnx(eraser, eraser.recipe_or_default())
    assert "If" in [node.op_type for node in onnx.load_from_string(content).graph.node]
    assert str(ROOT).encode() not in content
    assert logging.getLogger("torch.onnx").level == logging.WARNING


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("mance++", {"rounds": 1, "steps": 2}),
        ("shuffled-labels", {"of": "mance"}),
        ("sklearn.kernel_approximation.Nystroem", {"n_components": 5}),
    ],
)
def test_training_rows_are_not_shipped_unasked(cli, name, parameters):
    X, labels = blobs(rows=50)
    erasebench.eraser(name, **parameters).fit(X, concept=labels).save("e.st")
    for target in ("onnx", "sentence-transformers"):
        message = cli("ship", "e.st", f"--to={target}", "--out=shipped", status=2).stderr
        assert "--allow-training-rows" in message
    assert not Path("shipped").exists()


def test_a_transport_that_was_saved_with_its_rows_is_shipped_only_if_asked(cli):
    ship = ["ship", ROOT / "tests/stored/erasers-v1/transport.safetensors", "--to=onnx", "--out=o"]
    assert "--allow-training-rows" in cli(*ship, status=2).stderr
    assert "agrees with the eraser" in cli(*ship, "--allow-training-rows").stdout


def test_what_cannot_be_shipped_is_refused_and_nothing_is_written(cli, monkeypatch):
    ship_as_onnx = ["ship", "e.st", "--to=onnx", "--out=e.onnx"]
    for name, cause in (("oracle-leace", "each row's concept"), ("mimic", "is not affine")):
        eraser, _ = fit_on_blobs(name)
        eraser.save("e.st")
        assert cause in cli(*ship_as_onnx, status=2).stderr

    # This eraser was fitted on vectors, so it knows no encoder to be added to.
    eraser, _ = fit_on_blobs("leace")
    eraser.save("e.st")
    message = cli("ship", "e.st", "--to=sentence-transformers", "--out=m", status=2).stderr
    assert "--encoder" in message

    monkeypatch.setattr(erasebench.Eraser, "to_torch", lambda self: torch.nn.Linear(8, 8).eval())
    assert "differs from it" in cli(*ship_as_onnx, status=2).stderr
    assert not Path("e.onnx").exists()


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("name", WITH_TORCH_MODULE)
def test_a_module_takes_any_leading_dimensions_and_half_precision(name, scale):
    eraser, X = fit_on_blobs(name, scale)
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        x = torch.tensor(X[:24]).to(dtype)
        expected = eraser.transform(x)
        module = torch.nn.Sequential(eraser.to_torch()).to(dtype)

        output = module(x.reshape(2, 3, 4, 8))

        assert output.dtype == dtype
        assert output.shape[:3] == (2, 3, 4)
        assert module(x[0]).ndim == 1
        assert_allclose(output.float().reshape(24, -1), expected, rtol=1e-2, atol=1e-3)
