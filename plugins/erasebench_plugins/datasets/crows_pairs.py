"""The groups that stereotyping sentences name, by a rule."""

import re
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.labelling.identity_groups import IdentityDataset
from erasebench_plugins.datasets.loading.records import Records
from erasebench_plugins.datasets.loading.tables import read_table
from erasebench_plugins.identities.packaged import packaged

_COMMIT = "nyu-mll/crows-pairs/8aaac11c485473159ec9328a65253a5be9a479dc"
_BIAS_TYPES = ("gender", "race-color", "religion", "disability")


class CrowSPairs(IdentityDataset):
    """CrowS-Pairs on gender, race, religion and disability. Its groups are rule-derived.

    A sentence gets the groups of the words in which it differs from its counterpart. Pairs in
    which neither gets one are left out. Both sentences of a pair stay in one split.
    """

    name = "crows-pairs"
    source = "https://github.com/nyu-mll/crows-pairs"
    licence = "CC BY-SA 4.0"
    citation = (
        "Nikita Nangia, Clara Vania, Rasika Bhalerao, Samuel R. Bowman 2020. CrowS-Pairs: A "
        "Challenge Dataset for Measuring Social Biases in Masked Language Models. "
        "arXiv:2010.00133."
    )
    files = (
        erasebench.DataFile(
            path="crows-pairs/crows_pairs_anonymized.csv",
            url=f"https://raw.githubusercontent.com/{_COMMIT}/data/crows_pairs_anonymized.csv",
            sha256="dfb36986ce0502abbaf7055b9176da3d08d48e07df1251991b5dfbcbceab9d0c",
            megabytes=0.4,
        ),
    )

    def _read(self) -> Records:
        table = read_table(self.files[0].get(), ["sent_more", "sent_less", "bias_type"], [])
        pairs = table[["sent_more", "sent_less"]].to_numpy(dtype=object)
        flags = pd.DataFrame(
            differing_groups(*sentences) for pair in pairs for sentences in (pair, pair[::-1])
        )
        pair_of = np.repeat(np.arange(len(pairs)), 2)
        is_named = flags.any(axis=1).groupby(pair_of).transform("any")
        is_used = is_named & table["bias_type"].isin(_BIAS_TYPES).to_numpy()[pair_of]
        return Records(
            pairs.ravel(),
            self._common(flags.astype(float).where(is_used, axis=0)),
            self.files[0].checksum(),
            groups=pair_of,
            notes=["Groups are rule-derived, from the words that differ within a pair."],
        )


def differing_groups(sentence: str, counterpart: str) -> dict[str, bool]:
    own, other = (set(re.findall("[a-z]+", each.lower())) for each in (sentence, counterpart))
    words = {form for word in own - other for form in (word, word.removesuffix("s"))}
    return {
        group: any(fnmatchcase(word, pattern) for word in words for pattern in patterns)
        for group, patterns in packaged("crows_pairs_words.yaml").items()
    }
