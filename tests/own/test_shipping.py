"""From a live sentence-transformers model, or from vectors, to what is served."""

import json
from pathlib import Path

import numpy as np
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
from erasebench.registry import Registry
from manual import follow
from toys import ROOT, blobs

TEXTS = ["1 2 3", "7", "4 5 6 7 8 9 0 1 2 3"]
SHIPPED = ["leace", "kram", "transport"]
MODULES = [*SHIPPED, "inlp", "kce", "obliviator", "icvae", "leopard", "mean-projection"]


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


def fitted(name, scale=1):
    cls, (X, labels) = Registry().get("eraser", name).item, blobs()
    X = (X * [scale, *[1] * 7]).astype("f")
    return cls(**cls.check_parameters).fit(X, concept=labels), X


@pytest.mark.parametrize("eraser", ["leace", "kram:epochs=2"])
def test_the_manuals_search_service_agrees_with_apply(cli, service, bios, fast, eraser):
    swaps = {"sentence-transformers/all-MiniLM-L6-v2": service, "leace": eraser}
    done = follow(cli, "docs/hide.md", "Example: a search service", swaps=swaps, fit=[fast])
    said = done.commands[-1].stdout
    types = [each["type"] for each in json.loads(Path("erased-model/modules.json").read_text())]
    is_plain = eraser == "leace"
    assert all(each.startswith("sentence_transformers.") for each in types) == is_plain
    assert ("needs erasebench" in said) != is_plain
    served = SentenceTransformer("erased-model", trust_remote_code=not is_plain).encode([*bios.bio])
    assert_allclose(served, np.stack(pd.read_parquet("erased.parquet").X), atol=1e-4)
    ship = ["ship", "bios.safetensors", "--to=sentence-transformers", "--out=erased-model"]
    assert "exists" in cli(*ship, status=2).stderr


def test_a_plain_transformer_ships_with_its_pooling(cli, text_model, bios, fast):
    flags = ["--data=bios.csv", "--concept=gender", "--text=bio", f"--encoder={text_model}", fast]
    cli("fit", *flags, "--pooling=last", "--eraser=leace", "--out=e.st")
    cli("ship", "e.st", "--to=sentence-transformers", "--out=model")
    expected = erasebench.load("e.st").transform(Encoder(text_model, "last").texts(TEXTS))
    assert_allclose(SentenceTransformer("model").encode(TEXTS), expected, atol=1e-4)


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
    cli("ship", "e.st", "--to=onnx", "--out=e.onnx")
    session = onnxruntime.InferenceSession("e.onnx")
    for rows in (X[:1], X[:3], np.tile(X, (2, 1))):
        assert_allclose(session.run(None, {"X": rows})[0], eraser.transform(rows), atol=1e-4)
    assert str(ROOT).encode() not in Path("e.onnx").read_bytes()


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
