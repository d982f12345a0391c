"""List the erasers that a search tries, and the setting of each at any position of its dial.

A *dial* is one parameter of an eraser. Its *position* runs from 0, where the eraser is gentlest, to
1, where it erases most. To *turn down* an eraser is to wrap it in another, which erases further.
"""

from dataclasses import dataclass, replace

from erasebench.contracts.search_space import Range, search_space
from erasebench.errors import InputError
from erasebench.planning.components import Component, components, non_default_parameters
from erasebench.planning.suite import SuiteCandidate
from erasebench.planning.variants import with_guide, with_parameters
from erasebench.text.entries import Entry
from erasebench.workflows.setup import Setup


@dataclass(frozen=True)
class Candidate:
    """An eraser, with the dial that the search may turn."""

    eraser: Component
    #: The dial's parameter, or None if the eraser is tried only as it is.
    parameter: str | None = None
    #: The parameter's values at the positions 0 and 1.
    ends: tuple[float, float] = (0, 0)
    #: If False, the search must find out which of the two ends is the gentle one.
    is_oriented: bool = True

    def at(self, position: float) -> Component:
        """Return the eraser with its dial at a position. Its label names the value."""
        if self.parameter is None:
            return self.eraser
        gentle, strong = self.ends
        if min(self.ends) > 0:
            value = gentle * (strong / gentle) ** position
        else:
            value = gentle + (strong - gentle) * position
        change = {self.parameter: Range(min(self.ends), max(self.ends), is_log=False).tidy(value)}
        entry = Entry(self.eraser.entry.name, self.eraser.entry.parameters | change)
        return replace(with_parameters(self.eraser, change), entry=entry)

    def reversed(self) -> "Candidate":
        """Return the candidate with the two ends of its dial swapped."""
        first, second = self.ends
        return replace(self, ends=(second, first))


def listed_candidates(setup: Setup, *, keep_space: bool) -> list[Candidate]:
    """Return the suite's candidates that suit the data and the request, in the suite's order."""
    listed = [candidate for candidate in setup.suite.candidates if not candidate.wraps]
    if not listed:
        raise InputError(
            f"The suite {setup.suite.name} lists no candidates to search among. Name an eraser "
            "with --eraser."
        )
    candidates = _suitable(listed, setup, keep_space=keep_space)
    if not candidates:
        raise InputError(
            f"None of the candidates of the suite {setup.suite.name} suits this data and these "
            "flags. A proof needs an output of a few values, so --prove rules out --keep-space. "
            "Leave out one of them, or name an eraser with --eraser."
        )
    return candidates


def variants_of(eraser: Component, setup: Setup, *, keep_space: bool) -> list[Candidate]:
    """Return the ways to make one eraser erase more: its own dial, and the suite's wrappers."""
    wrapped = Entry(eraser.entry.name, non_default_parameters(eraser.cls, eraser.parameters))
    wrappers = []
    for wrapper in setup.suite.candidates:
        if wrapper.wraps and wrapper.eraser.name != eraser.entry.name:
            parameters = wrapper.eraser.parameters | {wrapper.wraps: wrapped}
            entry = Entry(wrapper.eraser.name, parameters)
            wrappers.append(wrapper.model_copy(update={"eraser": entry}))
    return [*_own_dial(eraser), *_suitable(wrappers, setup, keep_space=keep_space)]


def _own_dial(eraser: Component) -> list[Candidate]:
    """Return the eraser with its trade-off parameter as a dial, unless the user has set that."""
    parameter = eraser.cls.tradeoff
    if parameter is None or parameter in eraser.entry.parameters:
        return []
    values = search_space(eraser.cls)[parameter]
    if not isinstance(values, Range):
        return []
    return [Candidate(eraser, parameter, (values.low, values.high), is_oriented=False)]


def _suitable(listed: list[SuiteCandidate], setup: Setup, *, keep_space: bool) -> list[Candidate]:
    """Return those of a suite's candidates that can serve, with their plugins looked up."""
    assert setup.user_data is not None
    has_task = setup.user_data.data.task is not None
    kind = "vector" if setup.guide else setup.user_data.concept.kind
    candidates = []
    for written in listed:
        if (setup.selection.prove and not written.proves) or (keep_space and not written.in_space):
            continue
        [eraser] = components(setup.registry, "eraser", [written.eraser])
        declared = eraser.declared
        if (declared.needs_task and not has_task) or kind not in declared.concept_kinds:
            continue
        if setup.guide:
            eraser = with_guide(eraser, setup.guide)
        candidates.append(Candidate(eraser, written.turn, written.ends or (0, 0)))
    return candidates
