"""Hold the built-ins to the numbers in scores.json, and keep that file."""

import json
from pathlib import Path

import erasebench
from golden.measuring import BUILT_INS, measure, tolerance, unpinned_files

PATH = Path(__file__).with_name("scores.json")
_RECORD = "Run `python scripts/record_golden.py`, and commit tests/golden/scores.json."


def read(path=PATH):
    return json.loads(path.read_bytes()) if path.exists() else {}


def write(entries, path=PATH):
    """With a line for each case, so that a diff shows which ones moved."""
    blocks = []
    for key, entry in sorted(entries.items()):
        head = json.dumps({name: each for name, each in entry.items() if name != "cases"})[:-1]
        cases = (
            f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in entry["cases"].items()
        )
        blocks.append(f' {json.dumps(key)}: {head}, "cases": {{\n' + ",\n".join(cases) + "\n }}")
    path.write_bytes(("{\n" + ",\n".join(blocks) + "\n}\n").encode())


def fault(key, entry):
    """What is wrong with a built-in's entry, if anything. Without its files it is `Unavailable`."""
    if entry is None:
        return f"The {key} has no golden numbers. {_RECORD}"
    if _revision(key) > entry["revision"]:
        return (
            f"The {key} is at revision {_revision(key)}, but its golden numbers are those of "
            f"revision {entry['revision']}. {_RECORD}"
        )
    cases = _comparable_cases(key, entry)
    if breach := _breach(key, entry, cases):
        return breach
    if cases.keys() != entry["cases"].keys():
        return f"The {key} has other cases than were recorded. {_RECORD}"
    return None


def record(keys, path=PATH):
    """Bring these entries up to date. It gives what was refused, and what had to be left out."""
    entries = {key: entry for key, entry in read(path).items() if key in BUILT_INS}
    refused, left_out = [], []
    for key in keys:
        old = entries.get(key)
        is_new = old is None or _revision(key) > old["revision"]
        try:
            files = unpinned_files(key)
            cases = measure(key) if is_new else _comparable_cases(key, old)
        except erasebench.Unavailable as error:
            (refused if is_new else left_out).append(f"The {key} was not measured. {error}")
            continue
        if not is_new:
            if breach := _breach(key, old, cases):
                refused.append(breach)
                continue
            # The old numbers stay, or rounding would fill the diff and small changes could add up.
            cases = {name: old["cases"].get(name, each) for name, each in cases.items()}
        entries[key] = {"revision": _revision(key), **({"files": files} if files else {})}
        entries[key]["cases"] = cases
    write(entries, path)
    return refused, left_out


def _revision(key):
    return BUILT_INS[key].revision


def _comparable_cases(key, entry):
    if unpinned_files(key) != entry.get("files", {}):
        raise erasebench.Unavailable(
            f"The numbers of the {key} were recorded on other files, of these sizes in bytes: "
            f"{entry.get('files', 'as published')}."
        )
    return measure(key)


def _breach(key, entry, cases):
    revision = entry["revision"]
    if _revision(key) < revision:
        return f"The revision of the {key} fell from {revision}. A revision can only rise."
    moved = [
        f"  {name}\n    was {entry['cases'][name]}\n    now {now}\n"
        for name, now in cases.items()
        if name in entry["cases"] and not _agree(now, entry["cases"][name], tolerance(key))
    ]
    if not moved:
        return None
    return (
        f"The numbers of the {key} changed, but its revision is still {revision}:\n{''.join(moved)}"
        f"If that is meant, raise `revision` to {revision + 1} in {BUILT_INS[key].__name__}, so "
        f"that no leaderboard mixes old and new results. {_RECORD}"
    )


def _agree(now, then, slack):
    return len(now) == len(then) and all(
        a == b if isinstance(a, str) or isinstance(b, str) else abs(a - b) <= slack
        for a, b in zip(now, then, strict=True)
    )
