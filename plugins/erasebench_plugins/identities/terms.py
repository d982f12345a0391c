"""Read the terms that define identity groups, and turn them into directions among embeddings.

A file of terms has *attributes*, such as gender. Each attribute has two or more *groups*, such as
female, and each group has a list of terms, such as "she" and "woman".
"""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

import erasebench
from erasebench_plugins.types import Array

_FORMAT_ADVICE = (
    "Write ATTRIBUTE: {GROUP: [term, ...], GROUP: [term, ...]}, with at least two groups."
)


def find_terms_file(terms: str | None) -> Path:
    """Return the path of the user's file of terms, or of the built-in one if none is given.

    The file is also checked, so that a mistake in it is found before anything is fitted.
    """
    path = Path(terms).expanduser() if terms else Path(__file__).with_name("terms.yaml")
    read_terms(path)  # This is called only so that it raises for a malformed file.
    return path


def read_terms(path: Path) -> dict[str, dict[str, list[str]]]:
    """Return a file's terms by attribute and group, or raise `InputError` if it is malformed.

    A file may list the groups of one attribute directly. That attribute gets the file's name.
    """
    try:
        content = yaml.load(path.read_bytes(), _TermsLoader)
    except OSError as error:
        raise erasebench.InputError(f"{path} cannot be read: {error.strerror}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        problem = " ".join(str(error).split())
        raise erasebench.InputError(
            f"{path} is no UTF-8 YAML: {problem}. {_FORMAT_ADVICE}"
        ) from None

    if not isinstance(content, dict) or not content:
        raise erasebench.InputError(f"{path} holds no term lists. {_FORMAT_ADVICE}")
    if all(isinstance(value, list) for value in content.values()):
        content = {path.stem: content}
    for attribute, groups in content.items():
        if not isinstance(groups, dict) or len(groups) < 2:
            raise erasebench.InputError(f"{path}: {attribute} has too few groups. {_FORMAT_ADVICE}")
        for group, terms in groups.items():
            if not _is_term_list(terms):
                raise erasebench.InputError(
                    f"{path}: {group} is no list of terms. {_FORMAT_ADVICE}"
                )
    return content


def _is_term_list(value: object) -> bool:
    """Return whether the value is a list of one or more strings, none of which is empty."""
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(term, str) and term != "" for term in value)


class _TermsLoader(yaml.BaseLoader):
    """A YAML loader that keeps every value as text, even "no" or "1", and refuses repeated keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Return the node as a dictionary, or raise an error if it has a key twice."""
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a name appears twice", problem_mark=node.start_mark)
        return mapping


def bias_directions(search: erasebench.Search, path: Path) -> dict[str, Array]:
    """Return a direction for each group in the file of terms, by its name ATTRIBUTE/GROUP.

    A group's direction is the mean embedding of its terms, less the mean of those means over all
    groups of its attribute. The terms are embedded by `search.embed`.
    """
    attributes = read_terms(path)
    distinct_terms: set[str] = set()
    for groups in attributes.values():
        for terms in groups.values():
            distinct_terms.update(terms)
    all_terms = sorted(distinct_terms)
    vectors = dict(zip(all_terms, search.embed(all_terms).astype(np.float64), strict=True))

    directions = {}
    for attribute, groups in attributes.items():
        group_means = {
            group: np.mean([vectors[term] for term in terms], axis=0)
            for group, terms in groups.items()
        }
        attribute_mean = np.mean(list(group_means.values()), axis=0)
        for group, group_mean in group_means.items():
            directions[f"{attribute}/{group}"] = group_mean - attribute_mean
    return directions
