"""Compare the built-ins with their numbers in scores.json, and keep that file up to date.

The file has an *entry* under each built-in's key, such as "eraser leace". An entry holds:

    "revision": the built-in's revision when the numbers were recorded;
    "files": the sizes of any data files that no checksum fixes;
    "cases": a list of numbers and digests for each case, by name.
"""

import json
from pathlib import Path
from typing import NamedTuple

import erasebench
from golden.built_ins import BUILT_INS, measure, unpinned_file_sizes
from golden.settings import tolerance_of

PATH = Path(__file__).with_name("scores.json")
_HOW_TO_RECORD = "Run `python scripts/record_golden.py`, and commit tests/golden/scores.json."


class Unrecorded(NamedTuple):
    """Messages about the entries that `record` did not bring up to date."""

    #: The numbers changed without a new revision, or new ones are needed but cannot be measured.
    refused: list[str]
    #: The entry is of the current revision, but cannot be checked with the files at hand.
    left_out: list[str]


def read(path=PATH):
    """Return the recorded entries by key. There are none if the file does not exist."""
    if not path.exists():
        return {}
    return json.loads(path.read_bytes())


def write(entries, path=PATH):
    """Write the entries as JSON with a line for each case, so that a diff shows which moved."""
    blocks = [_format_entry(key, entry) for key, entry in sorted(entries.items())]
    text = "{\n" + ",\n".join(blocks) + "\n}\n"
    path.write_bytes(text.encode())


def _format_entry(key, entry):
    """Return one entry as JSON text: a line with all but its cases, and a line for each case."""
    header = {name: value for name, value in entry.items() if name != "cases"}
    unclosed_header = json.dumps(header).removesuffix("}")
    case_lines = [
        f"  {json.dumps(name)}: {json.dumps(values)}" for name, values in entry["cases"].items()
    ]
    first_line = f' {json.dumps(key)}: {unclosed_header}, "cases": {{'
    return "\n".join([first_line, ",\n".join(case_lines), " }}"])


def find_fault(key, entry):
    """Measure a built-in, and return what is wrong with its entry, or None if nothing is.

    Raises:
        Unavailable: if the files that the entry was recorded on are not at hand.
    """
    if entry is None:
        return f"The {key} has no golden numbers. {_HOW_TO_RECORD}"
    revision = BUILT_INS[key].revision
    if revision > entry["revision"]:
        return (
            f"The {key} is at revision {revision}, but its golden numbers are those of "
            f"revision {entry['revision']}. {_HOW_TO_RECORD}"
        )
    cases = _measure_on_recorded_files(key, entry)
    forbidden_change = _describe_forbidden_change(key, entry, cases)
    if forbidden_change:
        return forbidden_change
    if cases.keys() != entry["cases"].keys():
        return f"The {key} has other cases than were recorded. {_HOW_TO_RECORD}"
    return None


def record(keys, path=PATH):
    """Bring the entries of these built-ins up to date, and return why any of them were not.

    Entries of plugins that no longer exist are dropped.
    """
    entries = {key: entry for key, entry in read(path).items() if key in BUILT_INS}
    unrecorded = Unrecorded(refused=[], left_out=[])
    for key in keys:
        old_entry = entries.get(key)
        needs_new_numbers = old_entry is None or BUILT_INS[key].revision > old_entry["revision"]
        try:
            file_sizes = unpinned_file_sizes(key)
            cases = (
                measure(key) if needs_new_numbers else _measure_on_recorded_files(key, old_entry)
            )
        except erasebench.Unavailable as error:
            messages = unrecorded.refused if needs_new_numbers else unrecorded.left_out
            messages.append(f"The {key} was not measured. {error}")
            continue

        if not needs_new_numbers:
            forbidden_change = _describe_forbidden_change(key, old_entry, cases)
            if forbidden_change:
                unrecorded.refused.append(forbidden_change)
                continue
            # The old numbers stay, or rounding would fill the diff and small changes could add up.
            cases = {name: old_entry["cases"].get(name, values) for name, values in cases.items()}

        entry = {"revision": BUILT_INS[key].revision, "cases": cases}
        if file_sizes:
            entry["files"] = file_sizes
        entries[key] = entry
    write(entries, path)
    return unrecorded


def _measure_on_recorded_files(key, entry):
    """Return a built-in's cases, or raise `Unavailable` if its entry comes from other files."""
    if unpinned_file_sizes(key) != entry.get("files", {}):
        raise erasebench.Unavailable(
            f"The numbers of the {key} were recorded on other files, of these sizes in bytes: "
            f"{entry.get('files', 'as published')}."
        )
    return measure(key)


def _describe_forbidden_change(key, entry, cases):
    """Return a message if a built-in's revision fell or its `cases` differ from its entry's.

    Otherwise return None. Cases that the entry lacks are not compared.
    """
    plugin_class = BUILT_INS[key]
    revision = entry["revision"]
    if plugin_class.revision < revision:
        return f"The revision of the {key} fell from {revision}. A revision can only rise."

    tolerance = tolerance_of(key, plugin_class)
    changes = ""
    for name, values in cases.items():
        recorded_values = entry["cases"].get(name)
        if recorded_values is not None and not _values_agree(values, recorded_values, tolerance):
            changes += f"  {name}\n    was {recorded_values}\n    now {values}\n"
    if not changes:
        return None
    return (
        f"The numbers of the {key} changed, but its revision is still {revision}:\n{changes}"
        f"If that is meant, raise `revision` to {revision + 1} in {plugin_class.__name__}, so "
        f"that no leaderboard mixes old and new results. {_HOW_TO_RECORD}"
    )


def _values_agree(values, recorded_values, tolerance):
    """Return whether two lists have equal digests, and numbers that are within the tolerance."""
    if len(values) != len(recorded_values):
        return False
    for value, recorded in zip(values, recorded_values, strict=True):
        is_digest = isinstance(value, str) or isinstance(recorded, str)
        agrees = value == recorded if is_digest else abs(value - recorded) <= tolerance
        if not agrees:
            return False
    return True
