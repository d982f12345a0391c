"""Whether a table's first line names its columns, and what they are called."""

from collections import Counter
from collections.abc import Sequence

from erasebench.errors import InputError
from erasebench.formats.batch import Origin, Reading, folded
from erasebench.formats.numbers import is_number
from erasebench.log import log
from erasebench.text.wording import listed

#: A line's number, and its cells.
Line = tuple[int, list[str]]
UNNAMED = "Unnamed: "


def has_wanted(cells: Sequence[str], wanted: Sequence[str]) -> bool:
    names = {folded(name) for name in wanted if not is_number(name)}
    return not names.isdisjoint(map(folded, cells))


def given_header(lines: Sequence[Line], origin: Origin, reading: Reading) -> list[str] | None:
    """The names of a table that has no header. None if its first line is one."""
    first, names = lines[0][1], [*reading.names]
    if reading.header or (reading.header is None and has_wanted(first, names)):
        return None
    is_told = reading.header is False or (bool(names) and not reading.is_hint)
    if not (is_told or _is_numbers(first, reading.wanted)):
        if not _is_record(first, [cells for _, cells in lines[1:]]):
            return None
        if not (reading.is_hint and names):
            raise InputError(
                f"{origin.file} seems to have no header, since its first {origin.unit} looks like "
                f"the others: {listed(first, 6)}. Give --names A,B,... to name its columns, or "
                "--no-header to number them from 0. If it is a header, give --header."
            )
    if len(names) == len(first):
        return names
    if names and not reading.is_hint:
        raise InputError(
            f"--names has {len(names)} names, and {origin.file} has {len(first)} columns. Give one "
            "for each."
        )
    log.info(f"{origin.file} has no header. Its columns are numbered from 0.")
    return [str(each) for each in range(len(first))]


def _is_numbers(cells: Sequence[str], wanted: Sequence[str]) -> bool:
    if has_wanted(cells, wanted):
        return False
    if len(cells) == 1 and wanted:  # A bare list of labels.
        return True
    return len(_values(cells)) > len(cells) / 2


def _values(cells: Sequence[str]) -> list[str]:
    """Its numbers, unless they count the columns, as pandas and spreadsheets do."""
    numbers = [cell.strip() for cell in cells if is_number(cell)]
    counts_up = any(numbers == [str(n + first) for n in range(len(numbers))] for first in (0, 1))
    return [] if counts_up else numbers


def _is_record(first: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Its words recur in their own columns, which a header's do not."""
    words = {place: cell.strip() for place, cell in enumerate(first) if not is_number(cell)}
    others = [cells for cells in body if len(cells) == len(first) and cells[1:] != first[1:]]
    recurring = sum(
        any(cells[place].strip() == word for cells in others)
        for place, word in words.items()
        if word
    )
    return recurring > (0 if _values(first) else len(first) / 2) and len(first) > 1


def column_names(header: list[str], body: Sequence[Line], origin: Origin) -> dict[int, str]:
    """By position. A column with neither a name nor a value is none."""
    header = [" ".join(cell.replace("\ufeff", "").split()) for cell in header]
    header[0] = header[0].removeprefix("# ")
    width = len(header)
    is_short = body and all(len(cells) == width + 1 and cells[-1].strip() for _, cells in body)
    if is_short and header[-1] and len({cells[0] for _, cells in body}) == len(body):
        header = ["", *header]  # R writes no name above its row names.
    names = {
        index: name or f"{UNNAMED}{index}"
        for index, name in enumerate(header)
        if name or any(index < len(cells) and cells[index].strip() for _, cells in body)
    }
    return dict(zip(names, distinct_names([*names.values()], origin.file), strict=True))


def distinct_names(names: Sequence[str], file: str) -> list[str]:
    """As in pandas, a second `age` becomes `age.1`."""
    taken, seen, found = set(names), Counter[str](), []
    for name in names:
        new = name
        while seen[name] and new in taken:
            new, seen[name] = f"{name}.{seen[name]}", seen[name] + 1
        if new != name:
            log.info(f"{file} has {name!r} more than once. A later one is called {new!r}.")
        seen[name] = seen[name] or 1
        taken.add(new)
        found.append(new)
    return found
