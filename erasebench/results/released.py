"""Results from before plugins had revisions know a method only by a hash of its source's bytes.

`released.json` has two hashes for each built-in: that one, as the last such release computed it,
and today's hash of source that gives the same numbers. `scripts/map_released.py` renews the second.
"""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

TABLE = Path(__file__).with_name("released.json")
#: The revision of a result whose code is older than any revision.
SUPERSEDED = 0
# A thousand results hold the same few dozen metrics and attackers.
_REVISIONS: dict[tuple[str, ...], int | None] = {}


def digest(*parts: Any) -> str:
    """Of JSON data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def released_hash(current: str) -> str | None:
    """Of a built-in class or file that still has the source of that release."""
    return next((then for then, now in _table().values() if now == current), None)


def migrated(result: Any) -> Any:
    """A result's JSON, with revisions, and with the facts that only its label held."""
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
        files = [then for key, (then, _) in _table().items() if key.startswith("file ")]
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
    if (hashes := _table().get(f"{role} {entrant['name']}")) is None:
        return None
    for way in ways:
        version = digest(entrant["name"], entrant["parameters"], hashes[0])
        for part in way:
            version = digest(version, part)
        if version == entrant["version"]:
            return 1
    return SUPERSEDED


@cache
def _table() -> dict[str, list[str]]:
    return dict(json.loads(TABLE.read_bytes()))
