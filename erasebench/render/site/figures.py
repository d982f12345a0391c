"""The figures of the site's pages, which `templates/site/figures.html` asks for."""

from collections.abc import Collection

from erasebench.ranking.overall import OverallRanking
from erasebench.ranking.standings import MethodResults
from erasebench.render.figures.by_rows import by_rows
from erasebench.render.figures.looks import Looks
from erasebench.render.figures.picture import Marker
from erasebench.render.figures.plot import Plot, key_marker
from erasebench.render.figures.trade_off import TradeOff, dataset_trade_off, overall_trade_off
from erasebench.render.site.contents import Contents, DatasetPage


class Figures:
    """The figures of one site, in all of which an eraser has the same marker."""

    def __init__(self, contents: Contents) -> None:
        self._looks = Looks(method for page in contents.datasets for method in page.dataset.methods)

    def trade_off(self, page: DatasetPage) -> TradeOff | None:
        """Return a dataset's trade-off. Only the main control is shown, which leaves more room."""
        methods = [
            method
            for method in page.table.methods
            if method.is_entrant and (method.competes or method is page.dataset.control)
        ]
        return dataset_trade_off(page.dataset, methods, self._looks)

    def overall(self, ranking: OverallRanking, named: Collection[str]) -> TradeOff | None:
        """Return the trade-off of an overall ranking. The labels `named` are written first."""
        return overall_trade_off(ranking, self._looks, named)

    def by_rows(self, page: DatasetPage) -> Plot | None:
        """Return a dataset's plot of leakage against the attackers' rows."""
        return by_rows(page.dataset, self._looks)

    def marker(self, method: MethodResults) -> Marker:
        """Return a method's marker, as it stands before its name."""
        return key_marker(method, self._looks.of(method))
