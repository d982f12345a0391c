"""An entry names an eraser, dataset or metric, with parameters: `kram:epochs=50,lam=0.7`."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from erasebench.errors import InputError
from erasebench.text.yaml_text import parse_yaml

# A setting runs to the next comma that is outside quotes and brackets.
_SETTING = re.compile(r"""(?:"[^"]*"|'[^']*'|\[(?:[^\[\]]|\[[^\]]*\])*\]|\{[^}]*\}|[^,])+""")


@dataclass(frozen=True)
class Entry:
    name: str
    parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        """The entry as a flag would give it, the same however it was written."""
        return f"{self.name}:{self.settings(',')}" if self.parameters else self.name

    def settings(self, joint: str) -> str:
        return joint.join(f"{k}={written_value(v)}" for k, v in sorted(self.parameters.items()))


def parse_entry(written: Any) -> Entry:
    """From a flag's text, or from a suite's `name` or `name: {key: value}`."""
    if isinstance(written, str):
        return _from_text(written)
    if isinstance(written, dict) and len(written) == 1:
        [(name, parameters)] = written.items()
        if isinstance(parameters, str):  # `- kram: epochs=50`
            return _from_text(f"{name}:{parameters}")
        if isinstance(parameters, dict | None):
            return Entry(str(name), {str(key): value for key, value in (parameters or {}).items()})
    raise InputError(
        f"{written!r} is not an entry. Write NAME, or NAME: {{key: value}}; parameters on their "
        "own lines must be indented further than the name."
    )


def _from_text(text: str) -> Entry:
    name, _, settings = (part.strip() for part in text.partition(":"))
    parameters = {}
    for setting in _SETTING.findall(settings):
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not (key and equals and value):
            raise InputError(
                f"{setting!r} in {text!r} is not key=value. Write {name}:key=value,key=value, "
                "with a point for decimals."
            )
        if key in parameters:
            raise InputError(f"{text!r} sets {key} twice. Keep one.")
        parameters[key] = parse_yaml(value, f"The value of {key} in {text!r}")
    return Entry(name, parameters)


def written_value(value: Any) -> str:
    is_word = isinstance(value, str) and re.fullmatch(r"[A-Za-z_][\w./-]*", value)
    if is_word and parse_yaml(value, "") == value:
        return str(value)
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=repr)
