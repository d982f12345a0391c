"""Read YAML as people mean it: `1e-5` is a number, `no` is a word, a repeated key is an error."""

import re
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import yaml

from erasebench.errors import InputError
from erasebench.limits import MOST_YAML_BYTES, MOST_YAML_VALUES
from erasebench.log import divert_notes
from erasebench.text.decoding import encoding_of, open_text

# The unquoted values that YAML 1.2 gives each type. PyYAML's own patterns are those of YAML 1.1.
_SCALAR_PATTERNS = {
    "null": r"~|null|Null|NULL|None|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9][0-9_]*",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    """A safe loader with YAML 1.2's scalars, which refuses repeated keys and huge documents."""

    # PyYAML's patterns are dropped here, and ours are added below the class.
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_document(self, node: yaml.Node) -> Any:
        """Build the document, unless its aliases expand to more values than the limit."""
        n_values = _count_values(node, counts_by_id={})
        if n_values > MOST_YAML_VALUES:
            raise ValueError(
                f"its aliases give {n_values:,} values, and the limit is {MOST_YAML_VALUES:,}"
            )
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Build a mapping, unless it has a key twice."""
        seen_keys = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                continue
            if key.value in seen_keys:
                raise yaml.MarkedYAMLError(
                    problem=f"the key {key.value!r} appears twice", problem_mark=key.start_mark
                )
            seen_keys.add(key.value)
        return super().construct_mapping(node, deep)


def _count_values(node: yaml.Node, counts_by_id: dict[int, int]) -> int:
    """Count the values in a node as if its aliases were expanded.

    `counts_by_id` remembers the nodes that have been counted. A node that contains itself raises a
    RecursionError.
    """
    if isinstance(node, yaml.ScalarNode):
        return 1
    if id(node) not in counts_by_id:
        # A mapping's value is a list of (key, value) pairs.
        children = node.value if isinstance(node, yaml.SequenceNode) else chain(*node.value)
        counts_by_id[id(node)] = 1 + sum(_count_values(child, counts_by_id) for child in children)
    return counts_by_id[id(node)]


def _construct_int(loader: yaml.SafeLoader, node: yaml.Node) -> int:
    """Read an integer as decimal, even with a leading zero, which YAML 1.1 takes for octal."""
    return int(node.value.replace("_", ""))


for _tag, _pattern in _SCALAR_PATTERNS.items():
    # With `first=None`, the pattern is tried whatever the value's first character is.
    _Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), first=None
    )
_Loader.add_constructor("tag:yaml.org,2002:int", _construct_int)


def parse_yaml(text: str, source: str) -> Any:
    """Parse YAML text. `source` says where the text is from, and starts any error message."""
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        raise InputError(_describe_syntax_error(error, text, source)) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid YAML: {str(error).splitlines()[0]}.") from None


def _describe_syntax_error(error: yaml.MarkedYAMLError, text: str, source: str) -> str:
    """Return the message for a syntax error, with its line if the text has several."""
    # The line of the problem, and then the line where the enclosing construct began, if known.
    lines = [mark.line + 1 for mark in (error.problem_mark, error.context_mark) if mark]
    location = source
    if lines and "\n" in text:
        location += f", line {lines[0]}"
    problem = error.problem or "it cannot be parsed"
    if "'\\t'" in problem:
        return f"{location}: YAML allows no tab here. Use spaces."
    if len(lines) == 2 and lines[0] != lines[1]:
        problem += f" ({error.context} from line {lines[1]})"
    return (
        f"{location} is not valid YAML: {problem}. Check the indentation, brackets and quotes "
        "there."
    )


def read_yaml(path: Path) -> Any:
    """Read and parse a YAML file."""
    # Web pages and word processors indent with no-break spaces.
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ")
    return parse_yaml(text, str(path))


def read_text(path: Path) -> str:
    """Return the text of a YAML file in any known encoding, unless the file is too large."""
    try:
        size = path.stat().st_size
        if size > MOST_YAML_BYTES:
            raise InputError(
                f"{path} has {size:,} bytes, and the limit for YAML is {MOST_YAML_BYTES:,}. "
                "Is it the right file?"
            )
        if not path.is_file():  # A pipe can be read only once, so its encoding is not detected.
            return path.read_text(encoding="utf-8-sig")
        # The note on a detected encoding is hidden, since it advises --encoding, which does not
        # apply to YAML files.
        with divert_notes(), open_text(path, encoding_of(path, stated=None)) as stream:
            return stream.read()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.") from None
