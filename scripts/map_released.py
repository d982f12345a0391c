"""Declare that the built-ins at revision 1 still give their numbers: python scripts/map_released.py

Results that were stored before revisions existed then stay reusable. Run the golden tests first.
"""

import json

from erasebench.protocol.sources import file_key, source_key
from erasebench.registry import Registry, Role
from erasebench.results.released import TABLE

_ROLES: tuple[Role, ...] = ("eraser", "metric", "attacker", "finder")


def renewed() -> str:
    table, registry = json.loads(TABLE.read_bytes()), Registry()
    for role in _ROLES:
        for offer in registry.all(role):
            if (key := f"{role} {offer.name}") in table and offer.item.revision == 1:
                table[key][1] = source_key(offer.item).now
                for path in offer.item().sources() if role == "finder" else ():
                    table[f"file {path.name}"][1] = file_key(path).now
    lines = (f" {json.dumps(key)}: {json.dumps(hashes)}" for key, hashes in table.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    TABLE.write_text(renewed(), encoding="utf-8")
