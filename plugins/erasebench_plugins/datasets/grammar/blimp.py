"""Read BLiMP, a benchmark of pairs of a grammatical and an ungrammatical sentence.

A *paradigm* is a file of 1,000 pairs that all differ in the same way, such as whether a verb agrees
with its subject. Of the 16 paradigms that we use, 8 depend on grammatical number.
"""

import json
import re
from pathlib import Path
from typing import Annotated

from pydantic import Field

import erasebench

_REPO_COMMIT = "alexwarstadt/blimp/3e56b06fcabca9b30822fc66435fca6b1aa40bb1"
#: Each line has a paradigm's checksum, and its file's name.
_CHECKSUM_LINES = Path(__file__).with_suffix(".sha256").read_text(encoding="utf-8").splitlines()
_NUMBER_PARADIGM = re.compile(
    "subject_verb_agreement|distractor_agreement|anaphor_number|determiner_noun"
)
#: Of each paradigm's 1,000 pairs, those from here on are held out for choosing settings.
_FIRST_HELD_OUT = 500

#: The file of each paradigm, by the paradigm's name.
PARADIGMS = {
    name.removesuffix(".jsonl"): erasebench.DataFile(
        path=f"blimp/{name}",
        url=f"https://raw.githubusercontent.com/{_REPO_COMMIT}/data/{name}",
        sha256=checksum,
        megabytes=0.5,
    )
    for checksum, name in map(str.split, _CHECKSUM_LINES)
}
BLIMP_CITATION = (
    "Alex Warstadt, Alicia Parrish, Haokun Liu, Anhad Mohananey, Wei Peng, Sheng-Fu Wang, Samuel "
    "R. Bowman 2020. BLiMP: The Benchmark of Linguistic Minimal Pairs for English. "
    "arXiv:1912.00582."
)
#: How many pairs to take of each paradigm. The limit keeps scored and held-out pairs apart.
PairCount = Annotated[int, Field(ge=1, le=_FIRST_HELD_OUT)]


def depends_on_number(paradigm: str) -> bool:
    """Return whether one must tell singular from plural to solve the named paradigm."""
    return _NUMBER_PARADIGM.search(paradigm) is not None


def read_pairs(count: int, *, held_out: bool) -> dict[str, list[tuple[str, str]]]:
    """Return `count` pairs of each paradigm, each with its grammatical sentence first.

    The pairs come from the first half of each file, on which erasers are ranked. With `held_out`,
    they come from the second half, on which settings may be chosen. `count` must be at most 500, or
    the two would overlap.
    """
    start = _FIRST_HELD_OUT if held_out else 0
    pairs = {}
    for paradigm, file in PARADIGMS.items():
        lines = file.get().read_text(encoding="utf-8").splitlines()
        items = [json.loads(line) for line in lines[start : start + count]]
        pairs[paradigm] = [(item["sentence_good"], item["sentence_bad"]) for item in items]
    return pairs
