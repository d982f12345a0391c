"""Language models of a few thousand random weights, and a tokenizer of whole words for them."""

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

SIZES = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
NOUNS = ["cat", "cats", "dog", "dogs", "key", "keys"]
NOUNS += ["book", "books", "girl", "girls", "door", "doors"]
#: The 22 words of the vocabulary. A word's index is its token id, and the id 0 also pads.
WORDS = ["<s>", "[UNK]", "The", "the", "see", "sees", "is", "are", "here", ".", *NOUNS]
ARCHITECTURES = {
    "gpt2": transformers.GPT2LMHeadModel,
    "pythia": transformers.GPTNeoXForCausalLM,
    "smollm2": transformers.LlamaForCausalLM,
    "bert": transformers.BertModel,
}


def small_tokenizer():
    """Return a tokenizer with one token for each of `WORDS`. Like GPT-2's, it cannot pad."""
    id_by_word = {word: token_id for token_id, word in enumerate(WORDS)}
    tokenizer = Tokenizer(models.WordLevel(id_by_word, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>")


def small_model(name="gpt2", seed=0, **config_changes):
    """Return a model with three blocks and random weights, in evaluation mode.

    `name` is a key of `ARCHITECTURES`, or the name of a model class in transformers.
    """
    model_class = ARCHITECTURES.get(name) or getattr(transformers, name)
    settings = {
        **SIZES,
        "vocab_size": len(WORDS),
        "max_position_embeddings": 512,
        "intermediate_size": 16,
        "bos_token_id": 0,
        "eos_token_id": None,
        "pad_token_id": 0,
        **config_changes,
    }
    model = model_class(model_class.config_class(**settings)).eval()

    # Stored samples depend on these weights. NumPy promises that this stream never changes.
    rng = np.random.RandomState(seed)
    for _, weight in sorted(model.named_parameters()):
        if weight.ndim > 1:
            weight.data = torch.tensor(rng.normal(0, 0.3, weight.shape)).float()
    return model


def save_small_model(folder):
    """Save the small GPT-2 and its tokenizer in the folder, and return its path as a string."""
    small_model().save_pretrained(folder)
    small_tokenizer().save_pretrained(folder)
    return str(folder)


def labelled_sentences(count=150):
    """Return texts such as "The cats see the dog here", and for each the spans of its two nouns.

    The texts differ in length, but the nouns are always the tokens 1 and 4. A span is a tuple
    (start, end, label) of character offsets and the noun's number, which is "one" or "many".
    """
    rng = np.random.default_rng(0)
    texts = []
    spans = []
    for _ in range(count):
        first_noun, second_noun = rng.choice(NOUNS, 2)
        ending = " here" * rng.integers(3)
        before_second_noun = f"The {first_noun} see the "
        texts.append(f"{before_second_noun}{second_noun}{ending}")
        first_span = _noun_span(first_noun, start=len("The "))
        second_span = _noun_span(second_noun, start=len(before_second_noun))
        spans.append([first_span, second_span])
    return texts, spans


def _noun_span(noun, start):
    """Return the span (start, end, label) of a noun that begins at this character."""
    label = "many" if noun.endswith("s") else "one"
    return start, start + len(noun), label
