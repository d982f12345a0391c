"""Read the word vectors of a spaCy model from its wheel, without spaCy and without unpickling.

Three files in the wheel's folder `vocab` matter. `vectors` is a NumPy matrix. `key2row` is a
MessagePack map from each word's *key*, which is a hash of it, to its row of that matrix, with the
most frequent word first. `strings.json` lists the words.
"""

import json
import struct
from pathlib import Path

import msgpack
import numpy as np

import erasebench
from erasebench_plugins.raw_files import damaged_file_error, open_member

# The constants of MurmurHash64A, and the seed with which spaCy calls it.
_MULTIPLIER = 0xC6A4A7935BD1E995
_SHIFT = 47
_SEED = 1
_LOW_64_BITS = 2**64 - 1


def read_lower_case_words(wheel: Path, count: int) -> erasebench.Vocabulary:
    """Return the `count` most frequent words that are ASCII and have no capital, with vectors.

    A few dozen words, such as "number", are also names of spaCy's own grammatical symbols. Their
    keys are not hashes, and they are left out.
    """
    try:
        row_by_word = _rows_of_lower_case_words(wheel)
        with open_member(wheel, "vectors") as stream:
            vectors = np.lib.format.read_array(stream, allow_pickle=False)
        words = list(row_by_word)[:count]
        vocabulary = erasebench.Vocabulary(words, vectors[[row_by_word[word] for word in words]])
    except (ValueError, TypeError, AttributeError, IndexError) as error:
        raise damaged_file_error(wheel, str(error).rstrip(".") or type(error).__name__) from None
    if len(words) < count:
        raise erasebench.InputError(
            f"words={count}, but {wheel.name} has {len(words):,} lower-case words. Lower it."
        )
    return vocabulary


def _rows_of_lower_case_words(wheel: Path) -> dict[str, int]:
    """Return the row of each ASCII word that has no capital, with the most frequent word first."""
    with open_member(wheel, "strings.json") as stream:
        words = json.load(stream)
    with open_member(wheel, "key2row") as stream:
        row_by_key = msgpack.unpackb(stream.read(), strict_map_key=False)
    word_by_key = {key_of(word): word for word in words if word.isascii() and word == word.lower()}
    return {word_by_key[key]: row for key, row in row_by_key.items() if key in word_by_key}


def key_of(word: str) -> int:
    """Return spaCy's key of a word: Austin Appleby's MurmurHash64A of its UTF-8 bytes.

    The usual Python packages for MurmurHash offer only its other variants.
    """
    content = word.encode()
    whole_length = len(content) - len(content) % 8
    key = _SEED ^ _multiply(len(content))
    for (block,) in struct.iter_unpack("<Q", content[:whole_length]):
        key = _multiply(key ^ _multiply(_fold(_multiply(block))))
    rest = content[whole_length:]
    if rest:
        key = _multiply(key ^ int.from_bytes(rest, "little"))
    return _fold(_multiply(_fold(key)))


def _multiply(number: int) -> int:
    """Multiply by the hash's constant, as a 64-bit processor does."""
    return (number * _MULTIPLIER) & _LOW_64_BITS


def _fold(number: int) -> int:
    """Mix the number's highest bits into its lowest."""
    return number ^ (number >> _SHIFT)
