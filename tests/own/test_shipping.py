"""From a live sentence-transformers model, or from vectors, to what is served."""

import json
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
from erasebench.contracts.unit_length import have_unit_length
from erasebench.registry import Registry
from manual import follow
from people import audited
from toys import ROOT, blobs

TEXTS = ["1 2 3", "7", "4 5 6 7 8 9 0 1 2 3"]
SHIPPED = ["leace", "kram", "transport"]
MODULES = [*SHIPPED, "inlp", "kce", "obliviator", "icvae", "leopard", "mean-projection"]
KNOWN_TO_TEI = {
    f"sentence_transformers.models.{name}"
    for name in ("Transformer", "Pooling", "Dense", "Normalize")
}


@pytest.fixture(scope="session")
def service(text_model, tmp_path_factory):
    """With all that a transformer lacks: a pooling, a limit, a prompt, Dense and Normalize."""
    torch.manual_seed(0)
    parts = [modules.Transformer(text_model, max_seq_length=8), modules.Pooling(8, "max")]
    parts += [modules.Dense(8, 6), modules.Normalize()]
    prompts = {"query": "1 ", "passage": "2 2 "}
    folder = str(tmp_path_factory.mktemp("service"))
    SentenceTransformer(modules=parts, prompts=prompts, default_prompt_name="passage").save(folder)
    return folder


@pytest.fixture
def bios():
    rng = np.random.default_rng(0)
    gender = rng.choice(["F", "M"], 400)
    words = [
        [9 if each == "F" else 8, *rng.integers(8, size=rng.integers(3, 9))] for each in gender
    ]
    frame = pd.DataFrame({"bio": [" ".join(map(str, each)) for each in words], "gender": gender})
    frame.to_csv("bios.csv", index=False)
    return frame


def settings(*path):
    return json.loads(Path(*path).read_text())


def module_types(folder):
    return [entry["type"] for entry in settings(folder, "modules.json")]


def fitted(name, scale=1):
    cls, (X, labels) = Registry().get("eraser", name).item, blobs()
    X = (X * [scale, *[1] * 7]).astype("f")
    eraser = cls(**cls.check_parameters)
    if "random_state" in eraser.get_params():
        eraser.set_params(random_state=0)
    return eraser.fit(X, concept=labels), X


@pytest.mark.parametrize("eraser", ["leace", "kram:epochs=2"])
def test_the_manuals_search_service_agrees_with_apply(cli, service, bios, fast, eraser):
    swaps = {"sentence-transformers/all-MiniLM-L6-v2": service, "leace": eraser}
    done = follow(cli, "docs/hide.md", "Example: a search service", swaps=swaps, fit=[fast])
    said = done.commands[-1].stdout
    is_plain = eraser == "leace"
    assert (set(module_types("erased-model")) <= KNOWN_TO_TEI) == is_plain
    assert ("needs erasebench" in said) != is_plain
    assert ("erasebench>=" in Path("erased-model/requirements.txt").read_text()) != is_plain
    assert "sentence-transformers>=5.4" in said
    # Given this file, that server would start without the module that it does not know.
    assert Path("erased-model/config.json").exists() == is_plain
    served = SentenceTransformer("erased-model", trust_remote_code=not is_plain).encode([*bios.bio])
    assert_allclose(served, np.stack(pd.read_parquet("erased.parquet").X), atol=1e-4)
    assert_allclose(np.linalg.norm(served, axis=1), 1, atol=1e-5)
    ship = ["ship", "bios.safetensors", "--to=sentence-transformers", "--out=erased-model"]
    assert "exists" in cli(*ship, status=2).stderr


def test_a_plain_transformer_ships_with_its_pooling(cli, text_model, bios, fast):
    flags = ["--data=bios.csv", "--concept=gender", "--text=bio", f"--encoder={text_model}", fast]
    cli("fit", *flags, "--pooling=last", "--eraser=leace", "--out=e.st")
    cli("ship", "e.st", "--to=sentence-transformers", "--out=model")
    expected = erasebench.load("e.st").transform(Encoder(text_model, "last").texts(TEXTS))
    assert_allclose(SentenceTransformer("model").encode(TEXTS), expected, atol=1e-4)
    assert module_types("model")[-1].endswith("Dense")
    # These are the keys that Text Embeddings Inference, and earlier releases of the library, read.
    assert settings("model/sentence_bert_config.json") == {"max_seq_length": 12}
    pooling = settings("model/1_Pooling/config.json")
    assert pooling["word_embedding_dimension"] == 8
    assert (pooling["pooling_mode_lasttoken"], pooling["pooling_mode_mean_tokens"]) == (True, False)
    assert settings("model/2_Dense/config.json") == {
        "in_features": 8,
        "out_features": 8,
        "bias": True,
        "activation_function": "torch.nn.modules.linear.Identity",
    }


@pytest.mark.parametrize("name", ["leace", "mimic", "ccl"])
def test_an_encoder_truncates_before_the_eraser(cli, service, bios, name):
    SentenceTransformer(service, truncate_dim=4).save("short", create_model_card=False)
    X = Encoder("short", "model").texts([*bios.bio])
    cls = Registry().get("eraser", name).item
    eraser = cls(**cls.check_parameters).fit(X, concept=bios.gender)
    eraser.save("e.st")
    cli("ship", "e.st", "--to=sentence-transformers", "--encoder=short", "--out=model")
    served = SentenceTransformer("model", trust_remote_code=name != "leace")
    expected = eraser.transform(SentenceTransformer(service).encode(TEXTS)[:, :4])
    assert_allclose(served.encode(TEXTS), expected, atol=1e-4)
    assert served.get_embedding_dimension() == expected.shape[1]


def test_an_eraser_saved_without_unit_length_is_shipped_as_it_was_audited(cli, service, bios):
    X = Encoder(service, "model").texts([*bios.bio])
    eraser = erasebench.eraser("leace").fit(X, concept=bios.gender)
    eraser.save("e.st")
    flags = ["--to=sentence-transformers", f"--encoder={service}", "--out=model"]
    assert "Search it by cosine" in " ".join(cli("ship", "e.st", *flags).stdout.split())
    served = SentenceTransformer("model").encode([*bios.bio])
    assert_allclose(served, eraser.transform(X), atol=1e-5)
    assert np.ptp(np.linalg.norm(served, axis=1)) > 1e-4


@pytest.mark.parametrize("name", ["leace", pytest.param("centring", marks=pytest.mark.slow)])
def test_unit_vectors_keep_their_length_in_the_audit_in_apply_and_in_onnx(cli, fast, name):
    X, labels = blobs(rows=400)
    X = (X / np.linalg.norm(X, axis=1, keepdims=True)).astype("f")
    pd.DataFrame({"X": [*X], "g": labels.astype(str)}).to_parquet("in.parquet")
    data = ["--data=in.parquet", "--concept=g", fast]
    cli("fit", *data, f"--eraser={name}", "--out=e.st")
    cli("apply", "e.st", "--data=in.parquet", "--out=out.parquet")
    Z = np.stack(pd.read_parquet("out.parquet").X)
    assert_allclose(np.linalg.norm(Z, axis=1), 1, atol=1e-6)
    again = audited(cli, *data, "--erased=out.parquet", "--model=e.st")
    assert erasebench.load("e.st").audit_["retention"] == pytest.approx(again["retention"])

    cli("ship", "e.st", "--to=onnx", "--out=e.onnx")
    session = onnxruntime.InferenceSession("e.onnx")
    given = {"X": X, "concept": labels.astype(str).astype(object)}
    [served] = session.run(None, {port.name: given[port.name] for port in session.get_inputs()})
    assert_allclose(served, Z, atol=1e-5)


def test_other_rows_of_length_one_are_not_scaled():
    rng = np.random.default_rng(0)
    angles, rows = rng.uniform(0, 6, 50), rng.normal(size=(50, 5))
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    assert have_unit_length(np.vstack([unit, np.zeros(5)]).astype(np.float16), slice(None))
    for X in (rows, np.eye(5), np.column_stack([np.sin(angles), np.cos(angles)])):
        assert not have_unit_length(X, slice(None))


def test_the_models_own_modules_run_on_request_and_not_otherwise(service, text_model):
    model = SentenceTransformer(service)
    assert_allclose(Encoder(service, "model").texts(TEXTS), model.encode(TEXTS), atol=1e-6)
    asked = Encoder(service, "model", prompt="query").texts(TEXTS)
    assert_allclose(asked, model.encode(TEXTS, prompt_name="query"), atol=1e-6)
    assert_allclose(
        Encoder(service).texts(TEXTS[:2]), Encoder(text_model).texts(TEXTS[:2]), atol=1e-6
    )
    with pytest.raises(erasebench.InputError, match="no sentence-transformers model"):
        Encoder(text_model, "model")


@pytest.mark.parametrize("layer", [0, 1, -2])
def test_a_layer_and_the_last_token_can_be_chosen(text_model, layer):
    model = transformers.AutoModel.from_pretrained(text_model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(text_model)
    for text, vector in zip(
        TEXTS, Encoder(text_model, "last", layer=layer).texts(TEXTS), strict=True
    ):
        states = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)
        assert_allclose(vector, states.hidden_states[layer][0, -1].detach(), atol=1e-5)
    with pytest.raises(erasebench.InputError, match="layers 0 to 1"):
        Encoder(text_model, layer=2).texts(TEXTS)


@pytest.mark.parametrize("status", [400, 413, 422])
def test_an_endpoint_that_refuses_a_batch_gets_smaller_ones(endpoint, status):
    endpoint.script += [(status, {}, "too many")]
    assert len(Encoder(endpoint.encoder).texts([*map(str, range(100))])) == 100
    assert [len(each[2]["input"]) for each in endpoint.requests] == [64, 32, 32, 32, 4]
    Encoder(endpoint.encoder, batch_size=3).texts([*"abcd"])
    assert [len(each[2]["input"]) for each in endpoint.requests[5:]] == [3, 1]


@pytest.mark.parametrize(
    "name", [e if e in SHIPPED else pytest.param(e, marks=pytest.mark.slow) for e in MODULES]
)
def test_onnx_takes_any_number_of_rows(cli, name):
    eraser, X = fitted(name)
    eraser.save("e.st")
    flags = ["--allow-training-rows"] if name == "transport" else []
    assert "onnxruntime 1.15" in cli("ship", "e.st", "--to=onnx", "--out=e.onnx", *flags).stdout
    model = onnx.load("e.onnx")
    assert (model.ir_version, [opset.version for opset in model.opset_import]) == (8, [18])
    session = onnxruntime.InferenceSession("e.onnx")
    for rows in (X[:1], X[:3], np.tile(X, (2, 1))):
        assert_allclose(session.run(None, {"X": rows})[0], eraser.transform(rows), atol=1e-4)
    assert str(ROOT).encode() not in Path("e.onnx").read_bytes()


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("transport", {"steps": 5}),
        ("mance++", {"rounds": 1, "steps": 2}),
        ("shuffled-labels", {"of": "mance"}),
        ("sklearn.kernel_approximation.Nystroem", {"n_components": 5}),
    ],
)
def test_training_rows_are_not_shipped_unasked(cli, name, parameters):
    X, labels = blobs(rows=50)
    erasebench.eraser(name, **parameters).fit(X, concept=labels).save("e.st")
    for target in ("onnx", "sentence-transformers"):
        said = cli("ship", "e.st", f"--to={target}", "--out=shipped", status=2).stderr
        assert "--allow-training-rows" in said
    assert not Path("shipped").exists()


def test_what_cannot_be_shipped_is_refused_and_nothing_is_written(cli, monkeypatch):
    for name, cause in (("oracle-leace", "each row's concept"), ("mimic", "is not affine")):
        fitted(name)[0].save("e.st")
        assert cause in cli("ship", "e.st", "--to=onnx", "--out=e.onnx", status=2).stderr
    fitted("leace")[0].save("e.st")
    assert (
        "--encoder" in cli("ship", "e.st", "--to=sentence-transformers", "--out=m", status=2).stderr
    )
    monkeypatch.setattr(erasebench.Eraser, "to_torch", lambda self: torch.nn.Linear(8, 8).eval())
    assert "differs from it" in cli("ship", "e.st", "--to=onnx", "--out=e.onnx", status=2).stderr
    assert not Path("e.onnx").exists()


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("name", MODULES)
def test_a_module_takes_any_leading_dimensions_and_half_precision(name, scale):
    eraser, X = fitted(name, scale)
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        x = torch.tensor(X[:24]).to(dtype)
        expected = eraser.transform(x)
        module = torch.nn.Sequential(eraser.to_torch()).to(dtype)
        found = module(x.reshape(2, 3, 4, 8))
        assert (found.dtype, found.shape[:3], module(x[0]).ndim) == (dtype, (2, 3, 4), 1)
        assert_allclose(found.float().reshape(24, -1), expected, rtol=1e-2, atol=1e-3)
