"""Find what a folder has stored for a cell, under any suite, profile or label."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from erasebench.errors import InputError
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component, components
from erasebench.registry import Registry, Role
from erasebench.results.fits import Fits
from erasebench.results.result import Entrant, Outcome, Result
from erasebench.results.versions import changes_since
from erasebench.text.entries import Entry, parse_entry


class Reusable:
    def __init__(self, stored: Iterable[Result], fits: Fits, registry: Registry) -> None:
        self.fits, self._registry = fits, registry
        self._stored: dict[str | None, list[Result]] = defaultdict(list)
        self._made: dict[tuple[object, ...], Component] = {}
        self._by_place: dict[tuple[object, ...], Result] = {}
        for result in stored:
            self._by_place[result.cell_id] = result
            if not changes_since(result.versions):
                self._stored[result.fit_key].append(result)

    def own_result(self, cell: Cell, key: str | None) -> Result | None:
        """Return the cell's own result of this fit, even if other libraries computed it."""
        result = self._by_place.get(cell.cell_id)
        return result if result and result.fit_key == key else None

    def result(self, cell: Cell, key: str) -> Result | None:
        """The one whose fit counts: the cell's own, or else the one with most scores."""

        def merit(result: Result) -> tuple[bool, int]:
            count = sum(score.is_final for score in result.scores)
            return bool(count) and result.cell_id == cell.cell_id, count

        return max(self._stored[key], key=merit, default=None)

    def outcome(self, stored: Result, key: str) -> Outcome | None:
        for result in (stored, *self._stored[stored.fit_key]):
            for score in result.scores if result.output == stored.output else ():
                if score.key == key and score.is_final:
                    return Outcome(**score.model_dump())
        return None

    def other_metrics(self, cell: Cell, stored: Result) -> Iterator[Component]:
        """Those of the cell's own result that it does not ask for, as far as they are installed."""
        asked = {metric.label for metric in cell.metrics}
        for score in stored.scores:
            if score.is_final and score.label not in asked:
                with suppress(InputError):
                    panel = tuple(self._component("attacker", each) for each in score.panel)
                    yield replace(self._component("metric", score), panel=panel)

    def _component(self, role: Role, stored: Entrant) -> Component:
        if (key := (role, stored.label, stored.version)) not in self._made:
            [made] = components(self._registry, role, [Entry(stored.name, stored.parameters)])
            entry = parse_entry(stored.label)
            self._made[key] = replace(made, entry=entry, position=stored.position)
        return self._made[key]
