"""Test encoding texts through an OpenAI-compatible embedding service.

The `endpoint` fixture is such a server on this machine, and `endpoint.encoder` is its MODEL@URL.
It first gives the answers in `endpoint.script`, as (status, headers, body) or None for a normal
one, and then answers each text with `vector(text)`. It records all in `endpoint.requests`.
"""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from erasebench import Encoder, InputError, Unavailable
from talk import sentences, vector

KEY = "sk-not-a-real-key"


@pytest.fixture
def waits(monkeypatch):
    """Make `time.sleep` return at once, and return the list of the seconds that it was given."""
    waited = []
    monkeypatch.setattr("time.sleep", waited.append)
    return waited


def test_texts_go_in_batches_once_each_and_come_back_in_order(endpoint):
    texts = [f"text {number % 150}" for number in range(200)]  # The last 50 are repeats.

    vectors = Encoder(endpoint.encoder).texts(texts)

    assert_allclose(vectors, [vector(text) for text in texts], rtol=1e-6)
    assert [len(request.body["input"]) for request in endpoint.requests] == [64, 64, 22]
    assert endpoint.requests[0].path == "/v1/embeddings"
    assert endpoint.requests[0].authorization is None

    # A second call asks only for the text that is not in the cache.
    Encoder(endpoint.encoder).texts(["new", *texts])
    assert endpoint.requests[3].body == {"model": "toy", "input": ["new"]}
    assert len(endpoint.requests) == 4


def test_a_request_is_sent_again_after_429_or_5xx(endpoint, waits):
    endpoint.script = [(429, {"Retry-After": "7"}, ""), (503, {}, ""), (500, {}, "")]
    assert_allclose(Encoder(endpoint.encoder).texts(["a"])[0], vector("a"), rtol=1e-6)
    assert waits == [7, 2, 4]  # What the header asks for, and then the usual growing wait.


@pytest.mark.parametrize(
    ("header", "expected"),
    [("0.5", [0.5, 0.5]), ("9999.5", [120, 120]), ("soon", [2]), ("-1", [2]), ("", [2])],
)
def test_any_retry_after_is_retried(endpoint, waits, header, expected):
    """A long wait is cut to 120 s. An unreadable header gives the usual waits: none, then 2 s."""
    endpoint.script = [(429, {"Retry-After": header}, "")] * 2
    assert_allclose(Encoder(endpoint.encoder).texts(["a"])[0], vector("a"), rtol=1e-6)
    assert waits == expected


def test_the_vectors_of_two_served_models_are_never_mixed(endpoint):
    def answer(model, number):
        """Return a scripted answer in which this model gives the one-number vector [number]."""
        return 200, {}, json.dumps({"model": model, "data": [{"embedding": [number]}]})

    endpoint.script = [answer("small", 1), answer("large", 2), answer("small", 3)]
    Encoder(endpoint.encoder).texts(["a"])
    with pytest.raises(Unavailable, match=r"now answers with the model large.* are from small"):
        Encoder(endpoint.encoder).texts(["b"])
    assert Encoder(endpoint.encoder).texts(["a", "b"]).tolist() == [[1], [3]]


def test_what_was_paid_for_survives_a_failure(endpoint, waits):
    texts = [str(number) for number in range(100)]
    # The first batch of 64 succeeds, and all seven tries of the second fail.
    endpoint.script = [None] + [(502, {}, "down")] * 7
    with pytest.raises(Unavailable, match="HTTP 502: down"):
        Encoder(endpoint.encoder).texts(texts)
    Encoder(endpoint.encoder).texts(texts)
    assert endpoint.requests[-1].body["input"] == texts[64:]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((401, {}, f"bad key {KEY}"), "refused the key in ERASEBENCH_API_KEY"),
        ((400, {}, f"no such model for {KEY}"), r"no such model for \*\*\*"),
        ((307, {"Location": "/elsewhere"}, ""), "HTTP 307"),
        ((200, {}, "<html>"), "OpenAI-compatible"),
        ((200, {}, '{"data": []}'), "one finite vector"),
        ((200, {}, '{"data": [{"embedding": [NaN]}]}'), "one finite vector"),
    ],
)
def test_other_answers_fail_at_once_and_the_message_hides_the_key(
    endpoint, monkeypatch, answer, message
):
    monkeypatch.setenv("ERASEBENCH_API_KEY", KEY)
    endpoint.script = [answer]
    with pytest.raises(Unavailable, match=message) as raised:
        Encoder(endpoint.encoder).texts(["a"])
    assert KEY not in str(raised.value)
    assert len(endpoint.requests) == 1


def test_the_key_is_sent_but_never_stored(endpoint, cli, fast, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-host")
    Encoder(endpoint.encoder).texts(["a"])
    assert endpoint.requests[0].authorization is None

    monkeypatch.setenv("ERASEBENCH_API_KEY", KEY)
    sentences().to_csv("t.csv", index=False)
    flags = ["--data=t.csv", "--concept=gender", "--text=text", "--encoder", endpoint.encoder, fast]
    output = cli("run", *flags).output
    output += cli("fit", *flags, "--eraser=leace", "--out=model").output

    assert endpoint.requests[-1].authorization == f"Bearer {KEY}"
    assert KEY not in output
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert not any(KEY.encode() in path.read_bytes() for path in files)

    # A saved eraser does not send texts to the address within it unless the user names that.
    apply = ["apply", "model", "--data=t.csv", "--out=o.csv"]
    assert "name it with --encoder" in cli(*apply, status=2).stderr
    cli(*apply, "--encoder", endpoint.encoder)


def test_an_address_with_a_secret_or_without_a_model_is_refused(endpoint, cli):
    with_password = endpoint.encoder.replace("//", "//me:secret@")
    with_key = f"{endpoint.encoder}?key=secret"

    for name in (with_password, with_key):
        assert "secret" not in cli("run", "--suite=discovery", "--encoder", name, status=2).output
    with pytest.raises(InputError, match="MODEL@URL"):
        Encoder(endpoint.encoder.removeprefix("toy@"))
    assert not endpoint.requests


def test_nothing_is_sent_when_offline(endpoint, monkeypatch):
    monkeypatch.setenv("ERASEBENCH_OFFLINE", "1")

    with pytest.raises(Unavailable, match="ERASEBENCH_OFFLINE"):
        Encoder(endpoint.encoder).texts(["a"])
    assert not endpoint.requests
