"""Bring what earlier releases stored into today's form. Each function runs on reading.

Nothing else in the code knows how files used to look. Most functions here get parsed JSON or YAML
that has not been validated yet, which is why their types are loose.

A *suite* lists the datasets, erasers and metrics that run together. The *protocol* is the number of
the rules for splitting and auditing. A plugin's *revision* is a number that its author increases
when its results change, and its *version* is a hash of its source and parameters.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from erasebench.errors import InputError
from erasebench.log import warn
from erasebench.results.digests import digest
from erasebench.results.paper import Paper
from erasebench.results.protocols import with_protocol
from erasebench.results.result import SUPERSEDED, TUNED, UNSEEN, Result
from erasebench.results.table_ids import TableIdentity
from erasebench.text.entries import parse_entry

# The hash of each built-in's source in the last release without revisions.
_UNREVISED_HASHES = Path(__file__).with_name("unrevised.json")
# Built-in datasets were once identified by their files. For the settings of the built-in suites,
# this has each such checksum, and the checksum of the same rows today.
_FORMER_CHECKSUMS = Path(__file__).with_name("former_checksums.jsonl")
# The last protocol under which that was so. Results of earlier ones never meet new results.
_PROTOCOL_OF_FORMER_CHECKSUMS = 3
# What `_built_in_revision` has found. A thousand results hold the same few dozen metrics.
_REVISIONS: dict[tuple[str, ...], int | None] = {}
# A suite that listed these attackers asked for the whole audit.
_FORMER_PANEL = {"linear", "quadratic", "kernel", "neighbours", "vote", "trees", "mlp"}
# The parameters with which `trees` is the former attacker `table-trees`.
_TABLE_TREES = {"columns": 512, "rounds": 400, "learning_rate": 0.08}
# Older results do not say which datasets count for the overall rank. In these published series,
# by suite, profile and protocol, only some datasets got every eraser. Elsewhere all datasets count.
_COUNTED_DATASETS = {
    ("categorical", "quick", 2): ["minilm-words"],
    ("categorical", "quick", 3): ["minilm-words", "glove-840b", "colored-digits"],
    ("continuous", "quick", 3): ["synthetic"],
    ("vector", "quick", 3): ["synthetic-vector"],
}
_RED_TEAM_SUITES = {"red-team-categorical", "red-team-continuous", "red-team-vector"}
# Older results list these stand-ins for a paper's datasets, though they are another kind of data.
_UNLIKE_STAND_INS = {"dial": "colored-digits", "jigsaw-religion": "synthetic-vector"}


def migrated_result(stored: Any) -> Any:
    """Return a stored result in today's form."""
    result = with_protocol(stored)
    if "revision" not in result["eraser"]:
        _add_revisions(result)
    if result.get("ranking") and "datasets" not in result["ranking"]:
        result["ranking"]["datasets"] = _counted_datasets(result)
    if "suite_role" not in result:  # The other two changes came in the same release as this key.
        result["suite_role"] = "red-team" if result["suite"] in _RED_TEAM_SUITES else None
        _drop_unlike_stand_ins(result)
        _update_wording(result)
    if result["data"] and result["protocol"] == _PROTOCOL_OF_FORMER_CHECKSUMS:
        _identify_by_rows(result)
    return result


def _identify_by_rows(result: Any) -> None:
    """Give a result that identifies its data by the raw files the table id of the same rows today.

    A result on files or settings that are not known keeps its id, and so a table of its own.
    """
    data = result["data"]
    dataset = result["dataset"]
    for known in _former_checksums().get((dataset["name"], data["checksum"]), []):
        former = TableIdentity(
            protocol=result["protocol"],
            dataset=dataset["name"],
            revision=known["revision"],
            parameters=known["parameters"],
            concept=data["concept"],
            split_tags=["unseen"] if result.get("withholds_class") else [],
            checksum=known["was"],
            max_rows=data.get("max_rows"),
            profile=result["profile"],
        )
        if former.table_id == data["table_id"]:
            dataset["parameters"] |= known.get("new_parameters", {})
            current = replace(former, parameters=dataset["parameters"], checksum=known["now"])
            data["checksum"] = current.checksum
            data["table_id"] = current.table_id
            return


@cache
def _former_checksums() -> dict[tuple[str, str], list[Any]]:
    """Return the known settings of each dataset, by its name and the checksum of its files."""
    settings: dict[tuple[str, str], list[Any]] = {}
    for line in _FORMER_CHECKSUMS.read_bytes().splitlines():
        known = json.loads(line)
        settings.setdefault((known["dataset"], known["was"]), []).append(known)
    return settings


def _counted_datasets(result: Any) -> list[str]:
    """Return the datasets that count for the overall rank, for a result that does not say.

    The answer depends on no other result, so adding results cannot change it.
    """
    series = result["suite"], result["profile"], result["protocol"]
    own_dataset = result["dataset"]["label"].removesuffix(UNSEEN)
    return _COUNTED_DATASETS.get(series, [own_dataset])


def _drop_unlike_stand_ins(result: Any) -> None:
    """Remove from a result's paper the stand-ins that are another kind of data."""
    datasets = result["paper"]["datasets"] if result.get("paper") else {}
    for name, stand_in in _UNLIKE_STAND_INS.items():
        if name in datasets and stand_in in datasets[name].get("stand_ins", ()):
            datasets[name]["stand_ins"].remove(stand_in)


def _update_wording(result: Any) -> None:
    """Give today's words to the texts of a result that tables show."""
    method = result["eraser"]
    if method.get("tuning"):
        method["tuning"] = method["tuning"].replace("holdout rows", "validation rows")
    for score in result["scores"]:
        if score["name"] == "rank":  # "Rank" alone now heads an eraser's position.
            score["heading"] = score["heading"].replace("Rank", "Matrix rank", 1)
    paper_metrics = result["paper"]["metrics"] if result.get("paper") else {}
    if paper_metrics.get("rank", {}).get("heading") == "Rank":
        paper_metrics["rank"]["heading"] = "Matrix rank"


def migrated_suite(stored: dict[str, Any], path: Path) -> dict[str, Any]:
    """Return a suite file's content in today's form.

    Anything malformed is left as it is, so that validation can name it.
    """
    suite = dict(stored)
    if isinstance(suite.get("tuning"), dict):
        suite["tuning"] = with_protocol(suite["tuning"])
    if isinstance(suite.get("attackers"), list):
        suite["attackers"] = [_migrated_attacker(entry) for entry in suite["attackers"]]
        if {str(entry) for entry in suite["attackers"]} == _FORMER_PANEL:
            del suite["attackers"]
    if isinstance(suite.get("profiles"), dict):
        suite["profiles"] = {
            name: _migrated_profile(profile, name, path) if isinstance(profile, dict) else profile
            for name, profile in suite["profiles"].items()
        }
    return suite


def _migrated_attacker(stored: Any) -> Any:
    """Return a suite's entry for an attacker in today's form.

    `table-trees` is now a setting of `trees`, and `both_views` is no longer a parameter.
    """
    try:
        entry = parse_entry(stored)
    except InputError:
        return stored
    name = entry.name
    parameters = dict(entry.parameters)
    if name == "table-trees":
        name = "trees"
        parameters = _TABLE_TREES | parameters
    if name in _FORMER_PANEL:
        parameters.pop("both_views", None)
    return {name: parameters} if parameters else name


def _migrated_profile(stored: dict[str, Any], name: str, path: Path) -> dict[str, Any]:
    """Return a suite's profile with `larger_datasets` merged in, and without `attackers`."""
    profile = dict(stored)
    usual = profile.get("datasets") or {}
    larger = profile.get("larger_datasets") or {}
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
    """Return a saved eraser's audit in today's form.

    Before protocol 3, an audit had a key for each measured leakage, and no list of `readings`.
    """
    if "readings" in stored:
        return stored
    audit = {"seed": None, "labelled_rows": None, **with_protocol(stored)}
    audit["readings"] = _former_readings(audit)
    if audit.get("surest_accuracy") is not None:
        audit["sureness"] = [{key: audit[key] for key in ("accuracy", "surest_accuracy")}]
    return audit


def _former_readings(audit: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the leakages in an audit from before protocol 3, as the fields of a `Reading` each."""
    readings = []
    if audit["leakage"] is not None:
        interval = audit["leakage_interval"]
        readings.append(
            _reading("whole", audit["leakage"], interval=interval, floor=audit["noise_floor"])
        )
    if audit.get("file_leakage") is not None:
        interval = audit["file_leakage_interval"]
        readings.append(_reading("file", audit["file_leakage"], interval=interval))
    # Only the worst class and the leaking columns were known to be above their noise floors. The
    # others get a floor of 1, which no value is above.
    for name, value in audit.get("leakage_by_class", {}).items():
        if name == audit["worst_class"]:
            interval = audit["worst_class_interval"]
            floor = audit["worst_class_floor"]
            readings.append(_reading("class", value, name=name, interval=interval, floor=floor))
        else:
            readings.append(_reading("class", value, name=name, floor=1))
    for name, value in audit.get("leakage_by_column", {}).items():
        floor = 0 if name in audit["leaking_columns"] else 1
        readings.append(_reading("column", value, name=name, floor=floor))
    for name, value in audit.get("leakage_by_subgroup", {}).items():
        floor = audit.get("noise_floor_by_subgroup", {}).get(name)
        readings.append(_reading("subgroup", value, name=name, floor=floor))
    return readings


def _reading(
    scope: str,
    value: float,
    *,
    name: str = "",
    interval: Sequence[float] | None = None,
    floor: float | None = None,
) -> dict[str, Any]:
    """Return the fields of a reading. Its margin reaches the farther end of the interval."""
    margin = max(abs(end - value) for end in interval) if interval else None
    return {"scope": scope, "name": name, "value": value, "margin": margin, "floor": floor}


def with_papers(
    results: Sequence[Result], installed_paper: Callable[[str], Paper | None]
) -> list[Result]:
    """Return the results, where those of a suite that stored no paper get the installed suite's.

    `installed_paper` gives the paper of the installed suite with a name, if there is one.
    """
    suites_with_paper = {result.suite for result in results if result.paper}
    suites_without = {result.suite for result in results} - suites_with_paper
    papers = {suite: installed_paper(suite) for suite in suites_without}
    return [
        result.model_copy(update={"paper": papers[result.suite]})
        if result.suite in papers
        else result
        for result in results
    ]


def _add_revisions(result: Any) -> None:
    """Fill in the revisions of one of the oldest results, and the facts that its label held.

    Such a result knows a plugin only by its label and by a hash of its source.
    """
    method = result["eraser"]
    name = method["name"]
    marks, _, guide = method["label"].removeprefix(name).partition(" via ")
    method["is_from_file"] = marks == " (file)"
    method["entry"] = name + marks.removesuffix(TUNED)
    method["guide"] = {"label": guide, "revision": 1} if guide else None

    revision = _method_revision(method, result.get("finding"))
    if revision is None:
        # Only the built-ins' hashes are known. Of any other method, the newest is revision 1.
        method["released"] = method["version"]
    else:
        method["revision"] = revision

    for score in result["scores"]:
        attackers = score.get("panel", [])
        hashed_too = [sorted(attacker["version"] for attacker in attackers)] if attackers else []
        score["revision"] = _revision_or_first("metric", score, hashed_too)
        for attacker in attackers:
            attacker["revision"] = _revision_or_first("attacker", attacker, hashed_too=[])


def _method_revision(method: Any, finding: Any) -> int | None:
    """Return the revision of an old result's eraser or finder, or None if it cannot be told.

    `finding` is the further record that only a finder's result has, or else None.
    """
    if finding:
        # A finder's hash also took in its limit on labels, and any file that it used.
        limit = [finding["labels"]] if finding["labels"] else []
        files = [source for key, source in _unrevised_hashes().items() if key.startswith("file ")]
        candidates = [[[], *limit], *([[file], *limit] for file in files)]
        return _built_in_revision("finder", method, candidates)
    if method["guide"] or method["is_from_file"]:
        return None
    return _built_in_revision("eraser", method, candidates=[[]])


def _revision_or_first(role: str, plugin: Any, hashed_too: list[Any]) -> int:
    """Return the revision of an old result's metric or attacker. It is 1 for a third party's.

    `hashed_too` are the values that its stored hash covers beside its name, parameters and source.
    """
    revision = _built_in_revision(role, plugin, [hashed_too])
    return 1 if revision is None else revision


def _built_in_revision(role: str, plugin: Any, candidates: list[list[Any]]) -> int | None:
    """Return 1 if a built-in ran with the last source before revisions, or else `SUPERSEDED`.

    Return None if the plugin is no built-in. Its stored hash covers its name, parameters and
    source, and then perhaps further values. Each candidate is a guess at those further values.
    """
    source = _unrevised_hashes().get(f"{role} {plugin['name']}")
    if source is None:
        return None
    key = role, plugin["name"], plugin["version"], repr([plugin["parameters"], candidates])
    if key not in _REVISIONS:
        hashes = (_former_hash(plugin, source, further) for further in candidates)
        _REVISIONS[key] = 1 if plugin["version"] in hashes else SUPERSEDED
    return _REVISIONS[key]


def _former_hash(plugin: Any, source: str, further_values: list[Any]) -> str:
    """Return the hash that a plugin with this source had before there were revisions."""
    version = digest(plugin["name"], plugin["parameters"], source)
    for value in further_values:
        version = digest(version, value)
    return version


@cache
def _unrevised_hashes() -> dict[str, str]:
    """Return the hash of each built-in's last source before revisions, by "ROLE NAME"."""
    return dict(json.loads(_UNREVISED_HASHES.read_bytes()))
