"""Look up stored fits and scores by their keys, whichever run stored them.

A *cell* is one method on one dataset with one seed. A *key* is a hash of all that a fit or a score
depends on. A score is *final* if it has a value, or is undefined for the fit's output.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from erasebench.errors import InputError
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component, components
from erasebench.registry import Registry, Role
from erasebench.results.fits import Fits
from erasebench.results.result import Entrant, Outcome, Result
from erasebench.text.entries import Entry, parse_entry


class StoredResults:
    """An index of the results in an output folder, with access to its stored fits."""

    def __init__(self, results: Iterable[Result], fits: Fits, registry: Registry) -> None:
        self.fits = fits
        self._registry = registry
        self._by_fit_key: dict[str | None, list[Result]] = defaultdict(list)
        self._by_cell: dict[tuple[object, ...], Result] = {}
        self._components: dict[tuple[Role, str, str], Component] = {}
        for result in results:
            self._by_fit_key[result.fit_key].append(result)
            self._by_cell[result.cell_id] = result

    def last_result(self, cell: Cell) -> Result | None:
        """Return the result that a new one of this cell would replace, whatever its keys."""
        return self._by_cell.get(cell.cell_id)

    def find_result(self, cell: Cell, fit_key: str) -> Result | None:
        """Return a result with this fit key: the cell's own, or else the one with most scores."""

        def preference(result: Result) -> tuple[bool, int]:
            """Return whether the result is the cell's own and has scores, and how many it has."""
            n_scores = sum(score.is_final for score in result.scores)
            return n_scores > 0 and result.cell_id == cell.cell_id, n_scores

        return max(self._by_fit_key[fit_key], key=preference, default=None)

    def find_score(self, stored: Result, score_key: str) -> Outcome | None:
        """Return the final score with this key, from `stored` or another result of the same fit.

        Two fits with one key can differ, since a plugin need not be deterministic. So the other
        result must also have the same output.
        """
        for result in (stored, *self._by_fit_key[stored.fit_key]):
            if result.output != stored.output:
                continue
            for score in result.scores:
                if score.key == score_key and score.is_final:
                    return Outcome(**score.model_dump())
        return None

    def earlier_metrics(self, cell: Cell, result: Result) -> list[Component]:
        """Return the installed metrics that scored this result, and that the cell now lacks.

        Each gets the parameters and the attackers (its `panel`) that it had then.
        """
        requested = {metric.label for metric in cell.metrics}
        metrics = []
        for score in result.scores:
            if score.is_final and score.label not in requested:
                with suppress(InputError):  # The metric or an attacker is no longer installed.
                    panel = tuple(self._rebuild("attacker", attacker) for attacker in score.panel)
                    metrics.append(replace(self._rebuild("metric", score), panel=panel))
        return metrics

    def _rebuild(self, role: Role, recorded: Entrant) -> Component:
        """Return the installed metric or attacker, with the parameters that a result recorded."""
        key = (role, recorded.label, recorded.version)
        if key not in self._components:
            entry = Entry(recorded.name, recorded.parameters)
            [component] = components(self._registry, role, [entry])
            self._components[key] = replace(
                component, entry=parse_entry(recorded.label), position=recorded.position
            )
        return self._components[key]
