"""What runs on a GPU gives the CPU's results, and what it saves opens on the CPU.

Without a CUDA GPU, all of these tests are skipped.
"""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import erasebench
from auditing import REGISTRY, make_evaluation, measure
from erasebench.encoders.settings import encoding_on
from people import people
from small_models import labelled_sentences, small_model, small_tokenizer
from toys import blobs

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

X, LABELS = blobs(rows=1200)
X = X.astype(np.float32)
TASK = X[:, 1] > X[:, 1].mean()
ERASERS_WITH_A_DEVICE = [
    offer.name for offer in REGISTRY.all("eraser") if "device" in offer.item().get_params()
]


@pytest.fixture(autouse=True)
def _uses_the_gpu():
    """Fail a test that allocates nothing on the GPU."""
    before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    yield
    assert torch.cuda.memory_stats().get("allocation.all.allocated", 0) > before


@pytest.mark.parametrize("name", ERASERS_WITH_A_DEVICE)
def test_an_eraser_that_was_trained_on_the_gpu_gives_the_same_output_on_the_cpu(name):
    eraser = erasebench.eraser(name, device="cuda", random_state=0)
    eraser.set_params(**eraser.check_parameters)
    labels = {"concept": LABELS} if eraser.needs_concept else {}

    Z = eraser.fit(X, TASK, concept=LABELS).transform(X, **labels)
    eraser.save("eraser.safetensors")

    on_cpu = erasebench.load("eraser.safetensors")
    assert on_cpu.device == "cpu"
    assert_allclose(on_cpu.transform(X, **labels), Z, atol=1e-3 * np.abs(Z).max())


@pytest.mark.parametrize("metric", ["leakage", "alignment"])
@pytest.mark.parametrize("kind", ["categorical", "continuous"])
def test_a_metric_has_the_value_that_it_has_on_the_cpu(metric, kind):
    rng = np.random.default_rng(0)
    spreads = rng.uniform(0.2, 2, size=4000)
    rows = rng.normal(size=(len(spreads), 12)).astype(np.float32)
    Z = rows.copy()
    Z[:, :4] *= spreads[:, None]
    evaluation = make_evaluation(rows, Z, spreads > 1 if kind == "categorical" else spreads)

    on_gpu = measure(metric, replace(evaluation, device="cuda")).value

    assert on_gpu > 0.3
    assert on_gpu == pytest.approx(measure(metric, evaluation).value, abs=0.02)


def test_texts_get_the_vectors_that_they_get_on_the_cpu(text_model, monkeypatch):
    texts = ["1 2 3", "4", "5 6 7 8 9"]
    on_cpu = erasebench.Encoder(text_model).texts(texts)
    monkeypatch.setenv("ERASEBENCH_CACHE", "another-cache")

    with encoding_on("cuda"):
        assert_allclose(erasebench.Encoder(text_model).texts(texts), on_cpu, atol=1e-4)


@pytest.mark.parametrize("eraser", ["leace", "kram:epochs=1", "drop-in"])
def test_a_scrubber_edits_a_model_on_the_gpu_as_it_does_on_the_cpu(eraser):
    model = small_model().cuda()
    tokenizer = small_tokenizer()
    texts, labels = labelled_sentences()
    inputs = tokenizer(texts[0], return_tensors="pt")
    plain = model(**inputs.to("cuda")).logits.detach().cpu()

    scrubber = erasebench.scrub(model, tokenizer, texts, concept=labels, layers=[1], eraser=eraser)
    scrubber.save("scrubber.safetensors")
    with scrubber:
        on_gpu = model(**inputs).logits.detach().cpu()
    with erasebench.load("scrubber.safetensors").attach(model.cpu()):
        on_cpu = model(**inputs.to("cpu")).logits.detach()

    assert not torch.allclose(on_gpu, plain, atol=1e-3)
    assert_allclose(on_gpu, on_cpu, atol=1e-3)


def test_a_file_is_fitted_and_erased_on_the_gpu(cli):
    frame = people()
    frame.assign(hired=frame["x1"] > 0).to_csv("people.csv", index=False)
    fit = ["fit", "--data=people.csv", "--concept=gender", "--task=hired", "--eraser=kram:epochs=2"]

    cli(*fit, "--device=cuda", "--out=kram.safetensors")

    for device in ("cuda", "cpu"):
        flags = ["--data=people.csv", f"--out={device}.npy", f"--device={device}"]
        cli("apply", "kram.safetensors", *flags)
    assert_allclose(np.load("cuda.npy"), np.load("cpu.npy"), atol=1e-3)
