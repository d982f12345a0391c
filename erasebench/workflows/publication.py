"""A folder of published leaderboards: the stored results, and the pages that are made from them.

The folder has a subfolder for each *part*, such as one suite. A part holds the maintainers' pack of
results, any packs that were submitted, and a README with its main tables. A *pack* is many stored
results in one file. A *series* is a suite under one profile and protocol.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from erasebench.contracts.declarations import description_of
from erasebench.errors import InputError
from erasebench.files import write_if_changed
from erasebench.planning.metric_plan import ranking_record
from erasebench.registry import Registry, Role
from erasebench.render import markdown
from erasebench.render.site.contents import Contents, SuitePage
from erasebench.render.table import Table
from erasebench.results.notes import Note, NoteKind
from erasebench.results.packs import ENDING, read_results
from erasebench.results.paper import PAPER_PROFILE
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import Result, Series
from erasebench.workflows.leaderboard import Board, View, installed_paper, installed_suite
from erasebench.workflows.site import contents_of, packs_beside, write_site

#: The name of the maintainers' pack in a part.
OUR_PACK = f"results{ENDING}"
#: The subfolder of a part in which a tuned ranking's datasets wait until all of them have ended.
UNFINISHED = "unfinished"
_SITE_FOLDER = "site"
_INTRODUCTION = (
    "This page is made from the stored results. [The site](../site/index.html) has every table, "
    "and [the overview](../README.md#how-far-these-go) says how far they go."
)
_UNFINISHED_INTRODUCTION = (
    "This page is made from the stored results of those datasets on which the [tuned "
    "ranking](../../README.md#the-tuned-ranking) has ended. They replace the tables on the site "
    "once the suite's other datasets have ended too."
)
_OUTDATED = "These results are of an earlier revision. Today's may differ in score, size and time."
# GitHub scrolls a wide table, so none is folded.
_README_WIDTH = 1000

#: The results of each part, by the name of its folder.
Parts = Mapping[str, Sequence[Result]]


class TableKey(NamedTuple):
    """What results must share to stand in one dataset's table."""

    series: Series
    #: The id of the data, or the dataset's label if the data was not loaded.
    data: str


def table_of(result: Result) -> TableKey:
    """Return the key of the table that a result belongs in."""
    return TableKey(result.series, result.data.table_id if result.data else result.dataset.label)


def read_parts(folder: Path) -> dict[str, list[Result]]:
    """Return each part's results: the maintainers', and the rows that submissions add to those."""
    our_packs = sorted(folder.glob(f"*/{OUR_PACK}"))
    if not our_packs:
        raise InputError(
            f"There are no published results in '{folder}'. Run this in a clone of erasebench, or "
            "name its folder leaderboards with --into."
        )
    parts = {}
    for our_pack in our_packs:
        ours = read_results([our_pack])
        submitted = read_results(sorted(set(our_pack.parent.glob(f"*{ENDING}")) - {our_pack}))
        parts[our_pack.parent.name] = ours + further_rows(submitted, ours)
    return parts


def further_rows(results: Iterable[Result], published: Sequence[Result]) -> list[Result]:
    """Return the results that add a row to a published table, as a submission may.

    A submission may replace no row, since every score depends on the row of the control, the
    reference method. Nor may it add a table, or change what its suite declares. So the returned
    results take `suite_role` (what the suite is for) from the published table, and have no `paper`.
    """
    roles = {table_of(result): result.suite_role for result in published}
    taken = {key for result in published for key in _row_keys(result)}
    return [
        result.model_copy(update={"suite_role": roles[table_of(result)], "paper": None})
        for result in results
        if table_of(result) in roles and taken.isdisjoint(_row_keys(result))
    ]


def _row_keys(result: Result) -> list[tuple[TableKey, Hashable]]:
    """Return the keys by which a result would join a row: its label, and its method's identity."""
    table = table_of(result)
    return [(table, result.eraser.label), (table, result.eraser.identity)]


def with_current_verdicts(results: Sequence[Result]) -> list[Result]:
    """Return the results, where those of the paper profile carry their installed suite's paper.

    Verdicts are written after the numbers are known, and this brings them to those numbers.
    """
    carriers = [result for result in results if result.paper and result.profile == PAPER_PROFILE]
    papers = {suite: installed_paper(suite) for suite in {result.suite for result in carriers}}
    current = {
        id(result): result.model_copy(update={"paper": papers[result.suite] or result.paper})
        for result in carriers
    }
    return [current.get(id(result), result) for result in results]


def with_current_budgets(results: Sequence[Result]) -> list[Result]:
    """Return the results, where each control has its installed suite's budget and bound.

    The control's result says how its table is ranked. Neither key changes a score, so a suite can
    declare them without running again. An earlier protocol's leakage is too low to meet a budget
    with, and its results stay as they are.
    """
    suites = {name: installed_suite(name) for name in {result.suite for result in results}}
    current = []
    for result in results:
        suite = suites[result.suite]
        declared = ranking_record(suite, counted_datasets=()) if suite else None
        is_deciding = result.is_of_control and result.protocol == PROTOCOL
        if declared and declared.budget and result.ranking and is_deciding:
            keys = {"budget": declared.budget, "bound": declared.bound}
            ranking = result.ranking.model_copy(update=keys)
            current.append(result.model_copy(update={"ranking": ranking}))
        else:
            current.append(result)
    return current


def with_current_descriptions(results: Sequence[Result], plugins: Iterable[Path]) -> list[Result]:
    """Return the results, where each method and dataset is described as its plugin is today.

    That is its description, an eraser's family and citation, and a dataset's modality and origin.
    None of them changes a stored score. `plugins` are further files of plugins, such as the red
    team's. A plugin that is not at hand keeps its stored description.
    """
    registry = Registry(plugins)

    @cache
    def described(role: Role, name: str) -> dict[str, str]:
        """Return the fields of a stored record that describe this plugin."""
        if not registry.has(role, name):
            return {}
        cls = registry.get(role, name).item
        fields = {"description": description_of(cls)}
        if role == "eraser":
            fields["family"] = cls.method_family
            fields["citation"] = cls.citation
        if role == "dataset":
            fields["modality"] = cls.modality
            fields["origin"] = str(cls.source or cls.name)
        return fields

    current = []
    for result in results:
        role: Role = "finder" if result.is_of_finder else "eraser"
        records = {
            "eraser": result.eraser.model_copy(update=described(role, result.eraser.name)),
            "dataset": result.dataset.model_copy(update=described("dataset", result.dataset.name)),
        }
        current.append(result.model_copy(update=records))
    return current


def with_outdated_erasers_marked(results: Sequence[Result]) -> list[Result]:
    """Return the results, with a remark on each eraser whose installed revision is a later one."""
    revisions = {offer.name: offer.item.revision for offer in Registry().all("eraser")}
    marked = []
    for result in results:
        eraser = result.eraser
        is_outdated = not result.is_of_finder and eraser.revision < revisions.get(eraser.name, 0)
        if is_outdated and _OUTDATED not in eraser.remark:
            eraser = eraser.model_copy(update={"remark": f"{eraser.remark} {_OUTDATED}".strip()})
        marked.append(result.model_copy(update={"eraser": eraser}))
    return marked


def board_of(parts: Parts) -> Board:
    """Rank the results of all parts."""
    return Board([result for results in parts.values() for result in results], View())


def publish(board: Board, parts: Parts, folder: Path, source: Path | None = None) -> list[Path]:
    """Bring the site and each part's README up to date, and return the files that changed.

    The site links to the parts' packs, which are looked for in `source`, or else in `folder`.
    """
    contents = contents_of(board)
    changed = write_site(contents, folder / _SITE_FOLDER, packs_beside(parts, source or folder))
    for name, results in parts.items():
        readme = _readme(name, board, contents, {result.series for result in results})
        changed += write_if_changed(folder / name / "README.md", readme)
    return changed


def _readme(name: str, board: Board, contents: Contents, in_part: Collection[Series]) -> str:
    """Return a part's README: links to its datasets' pages, its paper's first table, its rankings.

    A series whose erasers were scored on a class that they were not fitted on gets only the links.
    """
    suites = [suite for suite in contents.suites if suite.series in in_part]
    red_team = [suite for suite in contents.red_team if suite.series in in_part]
    papers = _first_paper_tables(board, contents, in_part)
    finders = [table for table in board.finder_tables if table.series in in_part]
    rankings = _rankings_on_all_classes(suites + red_team)
    tables = markdown.render(finders[:1] + papers + rankings, _README_WIDTH)
    return "\n\n".join([f"# {markdown.escape(name)}", _INTRODUCTION, *map(_links, suites), tables])


def unfinished_readme(name: str, results: Sequence[Result]) -> str:
    """Return the page of a part's tuned ranking on the datasets that have ended so far."""
    suites = contents_of(Board(results, View())).suites
    tables = markdown.render(_rankings_on_all_classes(suites), _README_WIDTH)
    return "\n\n".join([f"# {markdown.escape(name)}, tuned", _UNFINISHED_INTRODUCTION, tables])


def _rankings_on_all_classes(suites: Iterable[SuitePage]) -> list[Table]:
    """Return the rankings of those series whose erasers were fitted on every class."""
    rankings = []
    for suite in suites:
        if not suite.series.is_on_unseen_class:
            rankings += _rankings_of(suite)
    return rankings


def _rankings_of(suite: SuitePage) -> list[Table]:
    """Return a suite's summary, with its second ranking as a table or else as a line."""
    if suite.summary is None:
        return []
    if suite.second is None:
        return [suite.summary]
    if suite.second.table:
        return [suite.summary, suite.second.table]
    note = Note(NoteKind.RANKING, suite.second.sentence)
    return [replace(suite.summary, notes=[*suite.summary.notes, note])]


def _first_paper_tables(
    board: Board, contents: Contents, in_part: Collection[Series]
) -> list[Table]:
    """Return the first paper's table of each suite whose results in a part fill any.

    The paper profile's results fill it if there are any, in whichever part they lie.
    """
    suites = {
        table.datasets[0].series.suite for table in board.paper_tables if table.series in in_part
    }
    first_tables: dict[str, Table] = {}
    for table in contents.best_paper_tables(
        table
        for table in board.paper_tables
        if table.series in in_part or table.datasets[0].series.profile == PAPER_PROFILE
    ):
        first_tables.setdefault(table.datasets[0].series.suite, table)
    return [table for suite, table in first_tables.items() if suite in suites]


def _links(suite: SuitePage) -> str:
    """Return a sentence that links to the site's page for each of a suite's datasets."""
    links = [
        f"[{markdown.escape(page.dataset.label)}](../{_SITE_FOLDER}/{page.path})"
        for page in suite.datasets
    ]
    return f"Datasets in `{suite.series.profile}`: {', '.join(links)}."
