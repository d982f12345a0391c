"""Parse and write entries, such as `kram:epochs=50,lam=0.7`.

An entry is how a flag or a suite file names an eraser, a dataset, a metric or another plugin,
together with the parameters to give it.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from erasebench.errors import InputError
from erasebench.text.yaml_text import parse_yaml

# One `key=value` runs to the next comma that is outside quotes and brackets.
_SETTING = re.compile(
    r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|\[(?:[^\[\]]|\[[^\]]*\])*\]|\{[^}]*\}|[^,])+"""
)
_BARE_WORD = re.compile(r"[A-Za-z_][\w./-]*")


@dataclass(frozen=True)
class Entry:
    """A plugin's name, with the parameters that the user gave it."""

    name: str
    parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        """The entry as `name:key=value,...`, in one spelling however the user wrote it."""
        if not self.parameters:
            return self.name
        return f"{self.name}:{self.settings(',')}"

    def settings(self, separator: str) -> str:
        """Return the parameters as `key=value`, sorted by key and joined by the separator."""
        parameters = sorted(self.parameters.items())
        return separator.join(f"{key}={format_value(value)}" for key, value in parameters)


def parse_entry(written: Any) -> Entry:
    """Parse a flag's `name:key=value`, or a suite file's `name` or `name: {key: value}`."""
    if isinstance(written, str):
        return _parse_text(written)
    if isinstance(written, dict) and len(written) == 1:
        [(name, parameters)] = written.items()
        if parameters is None:
            return Entry(str(name))
        if isinstance(parameters, str):  # The file has `- kram: epochs=50`.
            return _parse_text(f"{name}:{parameters}")
        if isinstance(parameters, dict):
            return Entry(str(name), {str(key): value for key, value in parameters.items()})
    raise InputError(
        f"{written!r} is not an entry. Write NAME, or NAME: {{key: value}}; parameters on their "
        "own lines must be indented further than the name."
    )


def _parse_text(text: str) -> Entry:
    """Parse `name` or `name:key=value,key=value`. Each value is read as YAML."""
    name, _, settings = (part.strip() for part in text.partition(":"))
    parameters = {}
    for setting in _SETTING.findall(settings):
        key, equals_sign, value = (part.strip() for part in setting.partition("="))
        if not (key and equals_sign and value):
            raise InputError(
                f"{setting!r} in {text!r} is not key=value. Write {name}:key=value,key=value, "
                "with a point for decimals."
            )
        if key in parameters:
            raise InputError(f"{text!r} sets {key} twice. Keep one.")
        parameters[key] = parse_yaml(value, f"The value of {key} in {text!r}")
    return Entry(name, parameters)


def format_value(value: Any) -> str:
    """Write a parameter's value as it stands in an entry.

    A word needs no quotes, unless YAML would read it as something else, as it does `true`. Any
    other value is written as compact JSON.
    """
    is_word = isinstance(value, str) and _BARE_WORD.fullmatch(value)
    if is_word and parse_yaml(value, source="") == value:
        return str(value)
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=repr)
