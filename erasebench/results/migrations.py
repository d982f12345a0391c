"""Bring what earlier releases stored into today's form. Each function runs on reading.

Nothing else in the code knows how files used to look.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from erasebench.errors import InputError
from erasebench.log import warn
from erasebench.results.digests import digest
from erasebench.results.paper import Paper
from erasebench.results.result import SUPERSEDED, Result
from erasebench.text.entries import parse_entry

# The hash of each built-in's source in the last release without revisions.
_UNREVISED_HASHES = Path(__file__).with_name("unrevised.json")
# A thousand results hold the same few dozen metrics and attackers.
_REVISIONS: dict[tuple[str, ...], int | None] = {}
# A suite that listed these attackers asked for the whole audit.
_FORMER_PANEL = {"linear", "quadratic", "kernel", "neighbours", "vote", "trees", "mlp"}
_TABLE_TREES = {"columns": 512, "rounds": 400, "learning_rate": 0.08}


def with_protocol(stored: Any) -> Any:
    """A result, study, export, tuning or audit that names no protocol is of the first one."""
    return {"protocol": 1, **stored}


def migrated_result(stored: Any) -> Any:
    return _with_revisions(with_protocol(stored))


def migrated_suite(stored: dict[str, Any], path: Path) -> dict[str, Any]:
    """Anything malformed is left as it is, for validation to name."""
    suite = dict(stored)
    if isinstance(suite.get("tuning"), dict):
        suite["tuning"] = with_protocol(suite["tuning"])
    if isinstance(suite.get("attackers"), list):
        suite["attackers"] = [*map(_migrated_attacker, suite["attackers"])]
        if {*map(str, suite["attackers"])} == _FORMER_PANEL:
            del suite["attackers"]
    if isinstance(suite.get("profiles"), dict):
        suite["profiles"] = {
            name: _migrated_profile(profile, name, path) if isinstance(profile, dict) else profile
            for name, profile in suite["profiles"].items()
        }
    return suite


def _migrated_attacker(stored: Any) -> Any:
    """`table-trees` was a setting of `trees`, and `both_views` is no longer a choice."""
    try:
        entry = parse_entry(stored)
    except InputError:
        return stored
    name, parameters = entry.name, dict(entry.parameters)
    if name == "table-trees":
        name, parameters = "trees", _TABLE_TREES | parameters
    if name in _FORMER_PANEL:
        parameters.pop("both_views", None)
    return {name: parameters} if parameters else name


def _migrated_profile(stored: dict[str, Any], name: str, path: Path) -> dict[str, Any]:
    profile = dict(stored)
    usual, larger = profile.get("datasets") or {}, profile.get("larger_datasets") or {}
    if isinstance(usual, dict) and isinstance(larger, dict):
        profile["datasets"] = usual | larger
        profile.pop("larger_datasets", None)
    if profile.pop("attackers", None):
        warn(
            f"{path}: the profile {name} has settings for attackers, which have no effect, since "
            "every profile gets the same audit. Delete them, or move them into the suite's list "
            "of attackers."
        )
    return profile


def migrated_audit(stored: dict[str, Any]) -> dict[str, Any]:
    """Before protocol 3, a saved eraser's audit had its figures by name, and no `readings`."""
    if "readings" in stored:
        return stored
    audit = {"seed": None, "labelled_rows": None, **with_protocol(stored)}
    audit["readings"] = [*_former_readings(audit)]
    if audit.get("surest_accuracy") is not None:
        audit["sureness"] = [{key: audit[key] for key in ("accuracy", "surest_accuracy")}]
    return audit


def _former_readings(audit: dict[str, Any]) -> Iterator[dict[str, Any]]:
    def reading(scope: str, name: str, value: Any, interval: Any, floor: Any) -> dict[str, Any]:
        margin = max(abs(end - value) for end in interval) if interval else None
        return {"scope": scope, "name": name, "value": value, "margin": margin, "floor": floor}

    if audit["leakage"] is not None:
        yield reading(
            "whole", "", audit["leakage"], audit["leakage_interval"], audit["noise_floor"]
        )
    if audit.get("file_leakage") is not None:
        yield reading("file", "", audit["file_leakage"], audit["file_leakage_interval"], None)
    # Only the worst class and the leaking columns were known to be above their floors.
    for name, value in audit.get("leakage_by_class", {}).items():
        if name == audit["worst_class"]:
            yield reading(
                "class", name, value, audit["worst_class_interval"], audit["worst_class_floor"]
            )
        else:
            yield reading("class", name, value, None, 1)
    for name, value in audit.get("leakage_by_column", {}).items():
        yield reading("column", name, value, None, 0 if name in audit["leaking_columns"] else 1)
    for name, value in audit.get("leakage_by_subgroup", {}).items():
        floor = audit.get("noise_floor_by_subgroup", {}).get(name)
        yield reading("subgroup", name, value, None, floor)


def with_papers(
    results: Sequence[Result], installed: Callable[[str], Paper | None]
) -> list[Result]:
    """Results of a suite that stored no paper's tables get those of the installed suite."""
    lacking = {result.suite for result in results} - {r.suite for r in results if r.paper}
    papers = {suite: installed(suite) for suite in lacking}
    return [
        result.model_copy(update={"paper": papers[result.suite]})
        if result.suite in papers
        else result
        for result in results
    ]


def _with_revisions(result: Any) -> Any:
    """The oldest results know a plugin only by a hash of its source, and by its label."""
    method, finding = result["eraser"], result.get("finding")
    if "revision" in method:
        return result
    name = method["name"]
    marks, _, guide = method["label"].removeprefix(name).partition(" via ")
    method["is_from_file"] = marks == " (file)"
    method["entry"] = name + marks.removesuffix(" (tuned)")
    method["guide"] = {"label": guide, "revision": 1} if guide else None
    if finding:
        limit = [finding["labels"]] if finding["labels"] else []
        files = [source for key, source in _table().items() if key.startswith("file ")]
        revision = _revision("finder", method, [[], *limit], *([[e], *limit] for e in files))
    else:
        revision = None if guide or method["is_from_file"] else _revision("eraser", method, [])
    # Only the built-ins' hashes are known. Of any other method, the newest counts as revision 1.
    method |= {"revision": revision} if revision is not None else {"released": method["version"]}
    for score in result["scores"]:
        panel = score.get("panel", [])
        armed = [sorted(each["version"] for each in panel)] if panel else []
        for role, each, further in [
            ("metric", score, armed),
            *(("attacker", e, []) for e in panel),
        ]:
            each["revision"] = SUPERSEDED if _revision(role, each, further) == SUPERSEDED else 1
    return result


def _revision(role: str, entrant: Any, *ways: list[Any]) -> int | None:
    """None unless it is a built-in. Each way lists what else its hash may have taken in."""
    key = role, entrant["name"], entrant["version"], repr([entrant["parameters"], ways])
    if key not in _REVISIONS:
        _REVISIONS[key] = _found_revision(role, entrant, ways)
    return _REVISIONS[key]


def _found_revision(role: str, entrant: Any, ways: tuple[list[Any], ...]) -> int | None:
    if (source := _table().get(f"{role} {entrant['name']}")) is None:
        return None
    for way in ways:
        version = digest(entrant["name"], entrant["parameters"], source)
        for part in way:
            version = digest(version, part)
        if version == entrant["version"]:
            return 1
    return SUPERSEDED


@cache
def _table() -> dict[str, str]:
    return dict(json.loads(_UNREVISED_HASHES.read_bytes()))
