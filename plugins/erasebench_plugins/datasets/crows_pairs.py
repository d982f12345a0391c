"""The identity groups that stereotyping sentences name, which word lists detect.

CrowS-Pairs has pairs of sentences that differ in a few words, which name an *identity group* such
as women. The concept has a 0 or 1 for each identity group. `Records.groups` is something else: it
keeps a pair in one split.
"""

import re
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.labelling.identity_groups import IdentityDataset
from erasebench_plugins.datasets.loading.records import Records
from erasebench_plugins.datasets.loading.tables import read_table
from erasebench_plugins.identities.packaged import read_packaged_yaml

_REPO_COMMIT = "nyu-mll/crows-pairs/8aaac11c485473159ec9328a65253a5be9a479dc"
_BIAS_TYPES = ("gender", "race-color", "religion", "disability")


class CrowSPairs(IdentityDataset):
    """CrowS-Pairs on gender, race, religion and disability. Its groups are rule-derived.

    A sentence gets the groups of the words in which it differs from its counterpart. Pairs in which
    neither sentence gets a group are left out. Both sentences of a pair stay in one split.
    """

    name = "crows-pairs"
    modality = "sentences"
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
            url=f"https://raw.githubusercontent.com/{_REPO_COMMIT}/data/crows_pairs_anonymized.csv",
            sha256="dfb36986ce0502abbaf7055b9176da3d08d48e07df1251991b5dfbcbceab9d0c",
            megabytes=0.4,
        ),
    )

    def _read_records(self) -> Records:
        """Return a record for each sentence, with the two sentences of a pair side by side."""
        table = read_table(
            self.files[0].get(), texts=["sent_more", "sent_less", "bias_type"], numbers=[]
        )
        pairs = table[["sent_more", "sent_less"]].to_numpy(dtype=object)
        groups_by_sentence = []
        for first, second in pairs:
            groups_by_sentence.append(differing_groups(first, second))
            groups_by_sentence.append(differing_groups(second, first))
        flags = pd.DataFrame(groups_by_sentence)

        pair_of_sentence = np.repeat(np.arange(len(pairs)), 2)
        pair_names_a_group = flags.any(axis=1).groupby(pair_of_sentence).transform("any")
        has_wanted_bias_type = table["bias_type"].isin(_BIAS_TYPES).to_numpy()[pair_of_sentence]
        # The other sentences get no labels, so that they never become rows.
        flags = flags.astype(float).where(pair_names_a_group & has_wanted_bias_type, axis=0)
        return Records(
            inputs=pairs.ravel(),
            concept=self._concept_from_flags(flags),
            groups=pair_of_sentence,
            notes=["Groups are rule-derived, from the words that differ within a pair."],
        )


def differing_groups(sentence: str, counterpart: str) -> dict[str, bool]:
    """Return, for each identity group, whether a word that the counterpart lacks names it."""
    differing_words = _distinct_words(sentence) - _distinct_words(counterpart)
    word_forms = differing_words | {word.removesuffix("s") for word in differing_words}
    return {
        group: any(fnmatchcase(word, pattern) for word in word_forms for pattern in patterns)
        for group, patterns in read_packaged_yaml("crows_pairs_words.yaml").items()
    }


def _distinct_words(sentence: str) -> set[str]:
    """Return the sentence's runs of letters, in lower case."""
    return set(re.findall("[a-z]+", sentence.lower()))
