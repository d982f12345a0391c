"""Language models of a few thousand random weights, and a tokenizer of words for them."""

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

SIZES = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
WORDS = ["<s>", "[UNK]", "The", "the", "see", "sees", "is", "are", "here", "."]
WORDS += [f"{noun}{s}" for noun in ("cat", "dog", "key", "book", "girl", "door") for s in ("", "s")]
ARCHITECTURES = {
    "gpt2": transformers.GPT2LMHeadModel,
    "pythia": transformers.GPTNeoXForCausalLM,
    "smollm2": transformers.LlamaForCausalLM,
    "bert": transformers.BertModel,
}


def small_tokenizer():
    """Like GPT-2's, it has no token for padding."""
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "[UNK]"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words, bos_token="<s>")


def small_model(name="gpt2", seed=0, **changes):
    """Return one of `ARCHITECTURES`, or a model of the class that transformers calls `name`."""
    cls = ARCHITECTURES.get(name) or getattr(transformers, name)
    rng = np.random.RandomState(seed)
    sizes = {"vocab_size": len(WORDS), "max_position_embeddings": 512, "intermediate_size": 16}
    ids = {"bos_token_id": 0, "eos_token_id": None, "pad_token_id": 0}
    model = cls(cls.config_class(**SIZES | sizes | ids | changes)).eval()
    for _, weight in sorted(model.named_parameters()):  # From a stream that never changes.
        if weight.ndim > 1:
            weight.data = torch.tensor(rng.normal(0, 0.3, weight.shape)).float()
    return model


def saved_model(folder):
    small_model().save_pretrained(folder)
    small_tokenizer().save_pretrained(folder)
    return str(folder)


def sentences(count=150):
    """Of different lengths, each with two nouns, and the spans of those."""
    rng, texts, spans = np.random.default_rng(0), [], []
    for _ in range(count):
        first, second = rng.choice(WORDS[10:], 2)
        text = f"The {first} see the {second}{' here' * rng.integers(3)}"
        starts = {4: first, text.index(" the ") + 5: second}
        texts.append(text)
        spans.append(
            [(n, n + len(e), "many" if e[-1] == "s" else "one") for n, e in starts.items()]
        )
    return texts, spans
