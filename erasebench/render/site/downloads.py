"""The files that a visitor can take away: each table as CSV and LaTeX, BibTeX, and raw results.

A *pack* is many stored results in one file. A *series* is a suite under one profile and protocol.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from erasebench.files import file_name
from erasebench.ranking.grouping import group_by
from erasebench.render import latex, spreadsheet
from erasebench.render.commands import Command, table_commands
from erasebench.render.table import Table
from erasebench.results.result import Result, Series

_FOLDER = "downloads"
#: One file has the references of all tables, since BibTeX prints only those that are cited.
BIBLIOGRAPHY = f"{_FOLDER}/references.bib"


@dataclass(frozen=True)
class Pack:
    """A pack of raw results that the site links to."""

    #: Relative to the site's folder.
    path: str
    results: Sequence[Result]
    #: The file's bytes, or None if the file lies outside the site and is not the site's to write.
    content: bytes | None = None

    def has_rows_of(self, table: Table) -> bool:
        """Return whether it holds results on any of a table's datasets.

        A finders' table names no datasets, and needs all results of its series.
        """
        if not table.datasets:
            return table.series in self._table_ids
        return any(
            dataset.newest.data.table_id in self._table_ids.get(dataset.series, ())
            for dataset in table.datasets
            if dataset.newest.data
        )

    @cached_property
    def _table_ids(self) -> dict[Series, set[str]]:
        """The ids of the data that it holds results on, by series."""
        by_series = group_by(self.results, lambda result: result.series)
        return {
            series: {result.data.table_id for result in results if result.data}
            for series, results in by_series.items()
        }


@dataclass(frozen=True)
class Offer:
    """The paths of the files that hold some tables, relative to the site's folder."""

    csv: str
    latex: str
    bibtex: str
    packs: Sequence[str]
    #: They print the tables from the packs, once those are in the working folder, or compute them.
    commands: Sequence[Command]


class Downloads:
    """The files of all tables that the pages offer, which are gathered while those are rendered."""

    def __init__(self, packs: Sequence[Pack]) -> None:
        self._packs = packs
        self._tables: dict[str, Sequence[Table]] = {}

    def offer(self, page_path: str, name: str, tables: Sequence[Table]) -> Offer:
        """Add the files of some tables of a page. `name` tells them from that page's others."""
        page = PurePosixPath(page_path).with_suffix("")
        stem = f"{_FOLDER}/{page}.{file_name(name)}" if name else f"{_FOLDER}/{page}"
        assert stem not in self._tables, f"{page_path} offers two downloads called '{name}'."
        self._tables[stem] = tables
        packs = [pack.path for pack in self._packs if any(map(pack.has_rows_of, tables))]
        names = [PurePosixPath(pack).name for pack in packs]
        commands = (command for table in tables for command in table_commands(table, names))
        return Offer(
            csv=f"{stem}.csv",
            latex=f"{stem}.tex",
            bibtex=BIBLIOGRAPHY,
            packs=packs,
            commands=list(dict.fromkeys(commands)),
        )

    def texts(self) -> dict[str, str]:
        """Return the text of each file that has been offered, by its path."""
        texts = {}
        for stem, tables in self._tables.items():
            texts[f"{stem}.csv"] = spreadsheet.render_as_shown(tables)
            # Labels are made from the path, so that several files can go into one document.
            texts[f"{stem}.tex"] = latex.render(tables, name=stem.removeprefix(_FOLDER))
        if self._tables:
            all_tables = [table for tables in self._tables.values() for table in tables]
            texts[BIBLIOGRAPHY] = latex.bib(all_tables)
        return texts
