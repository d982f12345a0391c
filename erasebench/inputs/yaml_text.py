"""YAML as people mean it: `1e-5` is a number, `no` is a word, and a repeated key is an error."""

import codecs
import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from erasebench.errors import InputError

# The plain scalars of YAML 1.2. PyYAML's own are those of 1.1.
_SCALARS = {
    "null": r"~|null|Null|NULL|None|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9][0-9_]*",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value!r} appears twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag, _pattern in _SCALARS.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)
# In decimal, whatever the leading zeros.
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value.replace("_", "")))


def parse_yaml(text: str, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
        where = f", line {marks[0].line + 1}" if marks and "\n" in text else ""
        problem = error.problem or "it cannot be parsed"
        if "'\\t'" in problem:
            raise InputError(f"{source}{where}: YAML allows no tab here. Use spaces.") from None
        if len(marks) == 2 and marks[0].line != marks[1].line:
            problem += f" ({error.context} from line {marks[1].line + 1})"
        raise InputError(
            f"{source}{where} is not valid YAML: {problem}. Check the indentation, brackets and "
            "quotes there."
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid YAML: {str(error).splitlines()[0]}.") from None


def read_yaml(path: Path) -> Any:
    # Web pages and word processors indent with no-break spaces.
    return parse_yaml(read_text(path).replace("\N{NO-BREAK SPACE}", " "), str(path))


def read_text(path: Path) -> str:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ["utf-16"] if is_utf16 else ["utf-8-sig", "cp1252"]:
        try:
            text = raw.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text
    raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.")
