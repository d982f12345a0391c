"""BLiMP's pairs of a grammatical and an ungrammatical sentence."""

import json
import re
from pathlib import Path
from typing import Annotated

from pydantic import Field

import erasebench

_COMMIT = "alexwarstadt/blimp/3e56b06fcabca9b30822fc66435fca6b1aa40bb1"
_CHECKSUMS = Path(__file__).with_suffix(".sha256").read_text(encoding="utf-8").splitlines()
_ON_NUMBER = re.compile(
    "subject_verb_agreement|distractor_agreement|anaphor_number|determiner_noun"
)
#: Of each paradigm's 1,000 pairs, those from here on are held out for choosing settings.
_HELD_OUT = 500

PARADIGMS = {
    name.removesuffix(".jsonl"): erasebench.DataFile(
        path=f"blimp/{name}",
        url=f"https://raw.githubusercontent.com/{_COMMIT}/data/{name}",
        sha256=checksum,
        megabytes=0.5,
    )
    for checksum, name in map(str.split, _CHECKSUMS)
}
BLIMP_CITATION = (
    "Alex Warstadt, Alicia Parrish, Haokun Liu, Anhad Mohananey, Wei Peng, Sheng-Fu Wang, Samuel "
    "R. Bowman 2020. BLiMP: The Benchmark of Linguistic Minimal Pairs for English. "
    "arXiv:1912.00582."
)
PairCount = Annotated[int, Field(ge=1, le=_HELD_OUT)]


def is_on_number(paradigm: str) -> bool:
    return bool(_ON_NUMBER.search(paradigm))


def read_pairs(count: int, *, held_out: bool) -> dict[str, list[tuple[str, str]]]:
    """By paradigm. The grammatical sentence comes first."""
    pairs = {}
    for name, file in PARADIGMS.items():
        lines = file.get().read_text(encoding="utf-8").splitlines()[_HELD_OUT * held_out :][:count]
        pairs[name] = [(e["sentence_good"], e["sentence_bad"]) for e in map(json.loads, lines)]
    return pairs
