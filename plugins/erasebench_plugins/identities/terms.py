"""Read lists of defining terms, and turn them into directions."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

import erasebench
from erasebench_plugins.types import Array

_FORM = "Write ATTRIBUTE: {GROUP: [term, ...], GROUP: [term, ...]}, with at least two groups."


def terms_file(terms: str | None) -> Path:
    """Checked, so that a mistake in it is found before anything is fitted."""
    path = Path(terms).expanduser() if terms else Path(__file__).with_name("terms.yaml")
    read_terms(path)
    return path


def read_terms(path: Path) -> dict[str, dict[str, list[str]]]:
    try:
        # The base loader keeps every term as text, even "no" or "1".
        content = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise erasebench.InputError(f"{path} cannot be read: {error.strerror}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        problem = " ".join(str(error).split())
        raise erasebench.InputError(f"{path} is no UTF-8 YAML: {problem}. {_FORM}") from None
    if not (isinstance(content, dict) and content):
        raise erasebench.InputError(f"{path} holds no term lists. {_FORM}")
    if all(isinstance(each, list) for each in content.values()):  # One attribute, unnamed.
        content = {path.stem: content}
    for attribute, groups in content.items():
        if not isinstance(groups, dict) or len(groups) < 2:
            raise erasebench.InputError(f"{path}: {attribute} has too few groups. {_FORM}")
        for group, terms in groups.items():
            if not (
                isinstance(terms, list) and terms and all(isinstance(t, str) and t for t in terms)
            ):
                raise erasebench.InputError(f"{path}: {group} is no list of terms. {_FORM}")
    return content


class _Loader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a name appears twice", problem_mark=node.start_mark)
        return mapping


def bias_directions(search: erasebench.Search, path: Path) -> dict[str, Array]:
    """aᵢ = êᵢ − μ: a group's mean term embedding, less the mean over its attribute's groups."""
    attributes = read_terms(path)
    terms = sorted({t for groups in attributes.values() for each in groups.values() for t in each})
    vectors = dict(zip(terms, search.embed(terms).astype(np.float64), strict=True))
    directions: dict[str, Array] = {}
    for attribute, groups in attributes.items():
        means = {name: np.mean([vectors[t] for t in each], axis=0) for name, each in groups.items()}
        centre = np.mean(list(means.values()), axis=0)
        directions |= {f"{attribute}/{name}": mean - centre for name, mean in means.items()}
    return directions
