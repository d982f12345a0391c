import hashlib
import json
import logging
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from erasebench import Encoder, InputError, Unavailable
from erasebench.downloads.dry_run import dry_run
from erasebench.encoders import encoder
from erasebench.encoders.settings import encoding_cores, setting

MANY = [" ".join(str(number)) for number in range(600)]


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_texts_match_the_model_run_on_each_alone(text_model, pooling):
    texts = ["1 2 3 4 5", "", "7", "1 2 3 4 5", "9 " * 50]
    model = transformers.AutoModel.from_pretrained(text_model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(text_model)
    for text, vector in zip(texts, Encoder(text_model, pooling).texts(texts), strict=True):
        inputs = tokenizer(text, truncation=True, max_length=12, return_tensors="pt")
        states = model(**inputs).last_hidden_state[0].detach()
        assert_allclose(vector, states.mean(dim=0) if pooling == "mean" else states[0], atol=1e-5)


def test_a_decoder_is_read_at_an_appended_end_token(capsys):
    vocabulary = {"<|endoftext|>": 0, "a": 1, "b": 2}
    transformers.GPT2Tokenizer(vocab=vocabulary, merges=[]).save_pretrained("gpt")
    config = transformers.GPT2Config(vocab_size=3, n_embd=8, n_layer=1, n_head=2, n_positions=4)
    model = transformers.GPT2Model(config).eval()
    model.save_pretrained("gpt")
    vectors = Encoder("gpt", "cls").texts(["ab", "", "bbbbbb"])
    for ids, vector in zip([[1, 2, 0], [0], [2, 2, 2, 0]], vectors, strict=True):
        assert_allclose(vector, model(torch.tensor([ids]))[0][0, -1].detach(), atol=1e-5)

    Encoder("gpt", "cls").texts(["ab", "b"])
    capsys.readouterr()
    mean = Encoder("gpt").texts(["ab", "b"])[0]  # From the same pass, without the end token.
    assert "Encoding" not in capsys.readouterr().err
    assert_allclose(mean, model(torch.tensor([[1, 2]]))[0][0].mean(dim=0).detach(), atol=1e-5)


def test_images_match_the_model_and_a_broken_one_is_named(image_model, write):
    picture = Image.fromarray(np.random.default_rng(0).integers(255, size=(20, 20), dtype=np.uint8))
    picture.save("grey.png")
    inputs = transformers.AutoImageProcessor.from_pretrained(image_model)(
        picture.convert("RGB"), return_tensors="pt"
    )
    states = transformers.AutoModel.from_pretrained(image_model)(**inputs)[0].detach()
    assert_allclose(Encoder(image_model, "cls").images([Path("grey.png")]), states[:, 0], atol=1e-5)
    assert_allclose(Encoder(image_model).images([Path("grey.png")]), states.mean(dim=1), atol=1e-5)
    with pytest.raises(InputError, match=r"bad\.png is not a readable image"):
        Encoder(image_model).images([write("bad.png", "text")])


def test_only_missing_or_damaged_chunks_are_encoded_again(text_model, capsys):
    first = Encoder(text_model).texts(MANY)
    assert "Encoding 600 texts" in capsys.readouterr().err
    assert_array_equal(Encoder(text_model).texts(MANY[::-1]), first[::-1])
    assert "Encoding" not in capsys.readouterr().err

    folder = Path("cache/embeddings", Encoder(text_model).checksum)
    chunks = sorted(folder.iterdir(), key=lambda path: path.stat().st_size)
    chunks[0].unlink()
    chunks[1].write_bytes(chunks[1].read_bytes()[:-100] + bytes(100))
    assert_array_equal(Encoder(text_model).texts(MANY), first)
    assert f"Encoding {88 + 256} texts" in capsys.readouterr().err


def test_the_checksum_follows_the_weights_and_not_the_folder(text_model):
    shutil.copytree(text_model, "copy")
    assert (
        Encoder("copy").checksum == Encoder(text_model).checksum != Encoder("copy", "cls").checksum
    )
    config = transformers.AutoConfig.from_pretrained("copy")
    transformers.BertModel(config).save_pretrained("copy")
    assert Encoder("copy").checksum != Encoder(text_model).checksum


def test_a_dry_run_encodes_nothing(text_model):
    with dry_run(), pytest.raises(Unavailable, match="would first encode 600 texts"):
        Encoder(text_model).texts(MANY)
    assert not Path("cache").exists()


def test_a_missing_extra_names_its_install_command(text_model, monkeypatch):
    encoder._load_network.cache_clear()
    monkeypatch.setitem(sys.modules, "transformers", None)
    monkeypatch.delitem(sys.modules, "erasebench.encoders.transformer", raising=False)
    with pytest.raises(Unavailable, match=r'pip install "\.\[encoders\]"'):
        Encoder(text_model).texts(["1"])


def test_a_model_that_is_not_at_hand_says_how_to_get_it():
    with pytest.raises(Unavailable, match=r"OFFLINE is set.*data fetch --encoder some/model"):
        Encoder("some/model")


def test_a_large_hub_model_waits_for_fetch_and_then_works_offline(
    server, text_model, cli, write, monkeypatch
):
    commit = "a" * 40
    shutil.copytree(text_model, server.folder / "some/model/resolve" / commit)
    sizes = {path.name: path.stat().st_size for path in Path(text_model).iterdir()}
    tree = [
        {"type": "file", "path": name, "size": size, "oid": commit}
        for name, size in (sizes | {"other.h5": 1}).items()
    ]
    details = {"id": "some/model", "sha": commit, "siblings": [{"rfilename": e} for e in sizes]}
    api = server.folder / "api/models/some/model"
    for place, answer in {
        "index.html": details,
        f"revision/{commit}": details,
        f"tree/{commit}": tree,
    }.items():
        write(api / place, json.dumps(answer))
    server.headers = lambda path: {
        "X-Repo-Commit": commit,
        "ETag": hashlib.sha1(path.encode()).hexdigest(),
    }
    monkeypatch.setattr("erasebench.downloads.download.AUTOMATIC_MEGABYTES", 0)
    with pytest.raises(Unavailable, match="data fetch --encoder some/model` to download"):
        Encoder("some/model")
    cli("data", "fetch", "--encoder=some/model")
    monkeypatch.setenv("ERASEBENCH_OFFLINE", "1")
    assert Encoder("some/model").checksum == Encoder(text_model).checksum


def test_more_cores_change_no_bit(text_model):
    alone = Encoder(text_model).texts(MANY)
    shutil.rmtree("cache")
    with setting(encoding_cores, 3):
        assert_array_equal(Encoder(text_model).texts(MANY), alone)


def test_weights_that_are_never_read_may_be_spare_or_missing(text_model, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    shutil.copytree(text_model, "headed")
    transformers.BertForMaskedLM.from_pretrained(text_model).save_pretrained("headed")
    caplog.clear()
    Encoder("headed").texts(["1"])
    assert {each.name for each in caplog.records} <= {"erasebench"}


def test_an_encoder_decoder_needs_no_weights_for_its_decoder(text_model):
    shutil.copytree(text_model, "t5")
    config = transformers.T5Config(vocab_size=15, d_model=8, d_ff=8, d_kv=4, num_layers=1)
    encoder = transformers.T5EncoderModel(config).eval()
    encoder.config.is_encoder_decoder = True
    encoder.save_pretrained("t5")
    expected = encoder(torch.tensor([[2, 6, 3]]))[0].mean(dim=1).detach()
    assert_allclose(Encoder("t5").texts(["1"]), expected, atol=1e-5)


@pytest.mark.parametrize("pooling", ["mean", "model"])
@pytest.mark.parametrize(
    ("change", "removed", "cause"),
    [
        ({"num_hidden_layers": 2}, [], "no weights for encoder.layer.1"),
        ({"intermediate_size": 4}, [], "cannot"),
        ({}, ["model.safetensors"], "cannot"),
        ({}, ["tokenizer.json", "vocab.txt"], "no vocabulary"),
    ],
)
def test_an_incomplete_model_is_refused(text_model, pooling, change, removed, cause):
    parts = [modules.Transformer(text_model), modules.Pooling(8)]
    SentenceTransformer(modules=parts).save("broken", create_model_card=False)
    config = Path("broken/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    for name in removed:
        Path("broken", name).unlink(missing_ok=True)
    with pytest.raises(InputError, match=cause):
        Encoder("broken", pooling).texts(["1"])
    assert not Path("cache/embeddings").exists()


def test_a_complete_sentence_model_is_loaded_once(text_model, monkeypatch):
    parts = [modules.Transformer(text_model), modules.Pooling(8)]
    SentenceTransformer(modules=parts).save("whole", create_model_card=False)
    load = transformers.PreTrainedModel.from_pretrained.__func__
    loaded_classes = []

    def load_and_note(cls, *args, **kwargs):
        loaded_classes.append(cls)
        return load(cls, *args, **kwargs)

    monkeypatch.setattr(transformers.PreTrainedModel, "from_pretrained", classmethod(load_and_note))
    encoder._load_network.cache_clear()
    Encoder("whole", "model").texts(["1"])
    assert len(loaded_classes) == 1


def test_offline_the_message_says_where_to_put_a_model_and_that_works(text_model):
    with pytest.raises(Unavailable, match=r"from https://huggingface\.co/some/model and") as error:
        Encoder("some/model")
    shutil.copytree(text_model, str(error.value).partition("save them in ")[2].rstrip("."))
    assert Encoder("some/model").checksum == Encoder(text_model).checksum
