"""YAML as people mean it: `1e-5` is a number, `no` is a word, and a repeated key is an error."""

import re
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import yaml

from erasebench.errors import InputError
from erasebench.limits import MOST_YAML_BYTES, MOST_YAML_VALUES
from erasebench.log import diverted
from erasebench.text.decoding import encoding_of, open_text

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

    def construct_document(self, node: yaml.Node) -> Any:
        if (size := _size(node, {})) > MOST_YAML_VALUES:
            raise ValueError(
                f"its aliases give {size:,} values, and the limit is {MOST_YAML_VALUES:,}"
            )
        return super().construct_document(node)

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


def _size(node: yaml.Node, known: dict[int, int]) -> int:
    """With aliases expanded. One that holds itself ends in a RecursionError."""
    if isinstance(node, yaml.ScalarNode):
        return 1
    if id(node) not in known:
        children = node.value if isinstance(node, yaml.SequenceNode) else chain(*node.value)
        known[id(node)] = 1 + sum(_size(child, known) for child in children)
    return known[id(node)]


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
        if (size := path.stat().st_size) > MOST_YAML_BYTES:
            raise InputError(
                f"{path} has {size:,} bytes, and the limit for YAML is {MOST_YAML_BYTES:,}. "
                "Is it the right file?"
            )
        if not path.is_file():  # A pipe can be read only once.
            return path.read_text(encoding="utf-8-sig")
        with diverted(), open_text(path, encoding_of(path, None)) as stream:
            return stream.read()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.") from None
