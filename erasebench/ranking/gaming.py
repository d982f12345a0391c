"""Judge whether the score can be gamed on one dataset of the red team.

A *cheat* only disguises an honest eraser's output. A *lossy* cheat also loses information, such as
the rows' lengths. If that information carried the concept, its lead is real erasure.
"""

from dataclasses import dataclass
from enum import StrEnum

from erasebench.ranking.paired import paired_lead
from erasebench.ranking.standings import DatasetRanking, MethodResults
from erasebench.ranking.uncertainty import Interval
from erasebench.ranking.weighting import ONE_DATASET

_LOSSY_FAMILY = "lossy cheat"
# The values of `method_family` by which a plugin says that an eraser is a cheat.
_CHEAT_FAMILIES = ("cheat", _LOSSY_FAMILY)
#: A cheat is ahead if it leads by more than this, and by more than its paired interval.
CLEAR_LEAD = 0.03


class Gamed(StrEnum):
    """The answers to whether the score can be gamed. Pages show these words."""

    YES = "Yes"
    #: Only lossy cheats are ahead, or the intervals leave room for a large lead.
    CANNOT_TELL = "Cannot tell"
    NO = "Not by these cheats"


@dataclass(frozen=True)
class CheatsLead:
    """How far one cheat's score lies above the honest eraser's."""

    cheat: MethodResults
    lead: Interval

    @property
    def is_lossy(self) -> bool:
        """Whether the cheat loses information, and so may really erase."""
        return self.cheat.family == _LOSSY_FAMILY

    @property
    def is_clear(self) -> bool:
        """Whether the lead is beyond its interval."""
        return self.lead.mean > self.lead.margin


@dataclass(frozen=True)
class GamingVerdict:
    """The cheats on one dataset, against the best honest eraser there."""

    honest: MethodResults
    #: The largest lead comes first.
    leads: list[CheatsLead]

    @property
    def ahead(self) -> list[CheatsLead]:
        """The leads that are large enough to matter."""
        return [cheat for cheat in self.leads if cheat.lead.mean > CLEAR_LEAD]

    @property
    def gaming(self) -> list[CheatsLead]:
        """The leads that neither luck nor real erasure explains."""
        return [cheat for cheat in self.ahead if cheat.is_clear and not cheat.is_lossy]

    @property
    def answer(self) -> Gamed:
        """Whether the score can be gamed here."""
        if self.gaming:
            return Gamed.YES
        return Gamed.CANNOT_TELL if self.most_not_ruled_out > CLEAR_LEAD else Gamed.NO

    @property
    def most_not_ruled_out(self) -> float:
        """The highest end of any cheat's interval."""
        return max(cheat.lead.mean + cheat.lead.margin for cheat in self.leads)


def gaming_verdict(dataset: DatasetRanking) -> GamingVerdict | None:
    """Return the verdict on a dataset, or None unless it ranks a cheat and an honest eraser."""
    honest = next((rival for rival in dataset.leaders if rival.family not in _CHEAT_FAMILIES), None)
    if honest is None or honest.standing is None:
        return None
    leads = []
    for method in dataset.leaders:
        if method.family in _CHEAT_FAMILIES and method.standing:
            lead = paired_lead(method.standing, honest.standing, ONE_DATASET)
            if lead:
                leads.append(CheatsLead(method, lead))
    leads.sort(key=lambda cheat: -cheat.lead.mean)
    return GamingVerdict(honest, leads) if leads else None
