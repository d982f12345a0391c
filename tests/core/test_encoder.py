"""`Encoder` turns texts and images into vectors with a pretrained model, and caches the vectors.

`text_model` and `image_model` are the folders of a tiny BERT and a tiny ViT with random weights.
The BERT's words are the digits, and it reads at most 12 tokens. Each test runs offline in an empty
folder, with its cache in `cache/`. An encoder prints "Encoding ..." whenever it runs its model.
"""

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
from erasebench.encoders.settings import encoding_cores, set_within_block
from publishers import serve_as_hub_model

# The cache keeps these in chunks of 256, 256 and 88 texts.
MANY_TEXTS = [" ".join(str(number)) for number in range(600)]


def save_sentence_model(text_model, folder):
    """Save the tiny BERT, followed by mean pooling, as a sentence-transformers model."""
    steps = [modules.Transformer(text_model), modules.Pooling(8)]
    SentenceTransformer(modules=steps).save(folder, create_model_card=False)


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_texts_get_the_vectors_that_the_model_gives_to_one_text_at_a_time(text_model, pooling):
    # Among them are an empty text, a repeated one, and one that is too long for the model.
    texts = ["1 2 3 4 5", "", "7", "1 2 3 4 5", "9 " * 50]
    model = transformers.AutoModel.from_pretrained(text_model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(text_model)

    vectors = Encoder(text_model, pooling).texts(texts)

    for text, vector in zip(texts, vectors, strict=True):
        inputs = tokenizer(text, truncation=True, max_length=12, return_tensors="pt")
        states = model(**inputs).last_hidden_state[0].detach()
        expected = states.mean(dim=0) if pooling == "mean" else states[0]
        assert_allclose(vector, expected, atol=1e-5)


def test_a_decoder_is_read_at_an_appended_end_token_which_the_mean_leaves_out(capsys):
    vocabulary = {"<|endoftext|>": 0, "a": 1, "b": 2}
    transformers.GPT2Tokenizer(vocab=vocabulary, merges=[]).save_pretrained("gpt")
    config = transformers.GPT2Config(vocab_size=3, n_embd=8, n_layer=1, n_head=2, n_positions=4)
    model = transformers.GPT2Model(config).eval()
    model.save_pretrained("gpt")

    def token_states(token_ids):
        return model(torch.tensor([token_ids])).last_hidden_state[0].detach()

    vectors = Encoder("gpt", "cls").texts(["ab", "", "bbbbbb"])
    # The last text is cut short, so that the end token fits into the model's four positions.
    expected_token_ids = [[1, 2, 0], [0], [2, 2, 2, 0]]
    for token_ids, vector in zip(expected_token_ids, vectors, strict=True):
        assert_allclose(vector, token_states(token_ids)[-1], atol=1e-5)

    # One pass of the model fills the cache for both poolings.
    Encoder("gpt", "cls").texts(["ab", "b"])
    capsys.readouterr()
    mean_of_ab = Encoder("gpt").texts(["ab", "b"])[0]
    assert "Encoding" not in capsys.readouterr().err
    assert_allclose(mean_of_ab, token_states([1, 2]).mean(dim=0), atol=1e-5)


def test_an_image_gets_the_vector_that_the_model_gives_it(image_model):
    pixels = np.random.default_rng(0).integers(255, size=(20, 20), dtype=np.uint8)
    picture = Image.fromarray(pixels)
    picture.save("grey.png")
    processor = transformers.AutoImageProcessor.from_pretrained(image_model)
    model = transformers.AutoModel.from_pretrained(image_model)
    inputs = processor(picture.convert("RGB"), return_tensors="pt")
    states = model(**inputs).last_hidden_state.detach()

    paths = [Path("grey.png")]
    assert_allclose(Encoder(image_model, "cls").images(paths), states[:, 0], atol=1e-5)
    assert_allclose(Encoder(image_model).images(paths), states.mean(dim=1), atol=1e-5)


def test_an_unreadable_image_is_named(image_model, write):
    path = write("bad.png", "text")
    with pytest.raises(InputError, match=r"bad\.png is not a readable image"):
        Encoder(image_model).images([path])


def test_only_missing_or_damaged_chunks_are_encoded_again(text_model, capsys):
    vectors = Encoder(text_model).texts(MANY_TEXTS)
    assert "Encoding 600 texts" in capsys.readouterr().err

    assert_array_equal(Encoder(text_model).texts(MANY_TEXTS[::-1]), vectors[::-1])
    assert "Encoding" not in capsys.readouterr().err

    folder = Path("cache/embeddings", Encoder(text_model).checksum)
    short_chunk, full_chunk, *_ = sorted(folder.iterdir(), key=lambda path: path.stat().st_size)
    short_chunk.unlink()
    full_chunk.write_bytes(full_chunk.read_bytes()[:-100] + bytes(100))
    assert_array_equal(Encoder(text_model).texts(MANY_TEXTS), vectors)
    assert f"Encoding {88 + 256} texts" in capsys.readouterr().err


def test_the_checksum_depends_on_the_weights_and_the_pooling_but_not_on_the_folder(text_model):
    checksum = Encoder(text_model).checksum
    shutil.copytree(text_model, "copy")
    assert Encoder("copy").checksum == checksum
    assert Encoder("copy", "cls").checksum != checksum

    config = transformers.AutoConfig.from_pretrained("copy")
    transformers.BertModel(config).save_pretrained("copy")  # It has new random weights.
    assert Encoder("copy").checksum != checksum


def test_a_dry_run_encodes_nothing(text_model):
    with dry_run(), pytest.raises(Unavailable, match="would first encode 600 texts"):
        Encoder(text_model).texts(MANY_TEXTS)
    assert not Path("cache").exists()


def test_a_missing_extra_names_its_install_command(text_model, monkeypatch):
    encoder._load_network.cache_clear()
    monkeypatch.setitem(sys.modules, "transformers", None)  # This makes its import fail.
    monkeypatch.delitem(sys.modules, "erasebench.encoders.transformer", raising=False)
    with pytest.raises(Unavailable, match=r'pip install "\.\[encoders\]"'):
        Encoder(text_model).texts(["1"])


def test_a_model_that_is_not_at_hand_says_how_to_get_it():
    with pytest.raises(Unavailable, match=r"OFFLINE is set.*data fetch --encoder some/model"):
        Encoder("some/model")


def test_a_large_hub_model_waits_for_fetch_and_then_works_offline(
    server, text_model, cli, monkeypatch
):
    serve_as_hub_model(server, "some/model", text_model)
    # Now even the tiny model is too large to be downloaded without asking.
    monkeypatch.setattr("erasebench.downloads.download.AUTOMATIC_MEGABYTES", 0)
    with pytest.raises(Unavailable, match="data fetch --encoder some/model` to download"):
        Encoder("some/model")

    cli("data", "fetch", "--encoder=some/model")

    monkeypatch.setenv("ERASEBENCH_OFFLINE", "1")
    assert Encoder("some/model").checksum == Encoder(text_model).checksum


def test_three_cores_give_exactly_the_vectors_of_one(text_model):
    on_one_core = Encoder(text_model).texts(MANY_TEXTS)
    shutil.rmtree("cache")

    with set_within_block(encoding_cores, 3):
        on_three_cores = Encoder(text_model).texts(MANY_TEXTS)

    assert_array_equal(on_three_cores, on_one_core)


def test_extra_or_missing_weights_that_are_never_read_cause_no_warning(
    text_model, caplog, monkeypatch
):
    """A masked language model has a head that an encoder does not use, and lacks BERT's pooler."""
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    shutil.copytree(text_model, "headed")
    transformers.BertForMaskedLM.from_pretrained(text_model).save_pretrained("headed")
    caplog.clear()

    Encoder("headed").texts(["1"])

    assert {record.name for record in caplog.records} <= {"erasebench"}


def test_an_encoder_decoder_needs_no_weights_for_its_decoder(text_model):
    shutil.copytree(text_model, "t5")  # This provides the tokenizer.
    config = transformers.T5Config(vocab_size=15, d_model=8, d_ff=8, d_kv=4, num_layers=1)
    t5_encoder = transformers.T5EncoderModel(config).eval()
    t5_encoder.config.is_encoder_decoder = True
    t5_encoder.save_pretrained("t5")
    token_ids = torch.tensor([[2, 6, 3]])  # [CLS], "1", [SEP]
    expected = t5_encoder(token_ids).last_hidden_state.mean(dim=1).detach()

    assert_allclose(Encoder("t5").texts(["1"]), expected, atol=1e-5)


@pytest.mark.parametrize("pooling", ["mean", "model"])
@pytest.mark.parametrize(
    ("config_change", "removed_files", "cause"),
    [
        ({"num_hidden_layers": 2}, [], "no weights for encoder.layer.1"),
        ({"intermediate_size": 4}, [], "cannot"),
        ({}, ["model.safetensors"], "cannot"),
        ({}, ["tokenizer.json", "vocab.txt"], "no vocabulary"),
    ],
)
def test_an_incomplete_model_is_refused(text_model, pooling, config_change, removed_files, cause):
    save_sentence_model(text_model, "broken")
    config_path = Path("broken/config.json")
    config = json.loads(config_path.read_text())
    config_path.write_text(json.dumps(config | config_change))
    for name in removed_files:
        Path("broken", name).unlink(missing_ok=True)

    with pytest.raises(InputError, match=cause):
        Encoder("broken", pooling).texts(["1"])

    assert not Path("cache/embeddings").exists()


def test_a_complete_sentence_model_is_loaded_once(text_model, monkeypatch):
    save_sentence_model(text_model, "whole")
    load = transformers.PreTrainedModel.from_pretrained.__func__
    loaded_classes = []

    def load_and_note(cls, *args, **kwargs):
        loaded_classes.append(cls)
        return load(cls, *args, **kwargs)

    monkeypatch.setattr(transformers.PreTrainedModel, "from_pretrained", classmethod(load_and_note))
    encoder._load_network.cache_clear()

    Encoder("whole", "model").texts(["1"])

    assert len(loaded_classes) == 1


def test_a_model_is_found_in_the_folder_that_the_offline_message_names(text_model):
    with pytest.raises(Unavailable, match=r"from https://huggingface\.co/some/model and") as error:
        Encoder("some/model")
    named_folder = str(error.value).partition("save them in ")[2].rstrip(".")

    shutil.copytree(text_model, named_folder)

    assert Encoder("some/model").checksum == Encoder(text_model).checksum
