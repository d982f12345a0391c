"""Check what a plugin's class declares, before anything runs."""

import inspect
import re
from collections.abc import Collection, Mapping
from typing import Any

from erasebench.contracts.attacker import Attacker
from erasebench.contracts.concept import KINDS
from erasebench.contracts.dataset import Dataset
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.finder import Finder
from erasebench.contracts.metric import NEEDS, Metric
from erasebench.contracts.study import Study
from erasebench.downloads.data_file import DataFile
from erasebench.errors import InputError, unknown_name

# For each role: the base class, and what a subclass must supply.
_CONTRACTS: dict[str, tuple[type, tuple[str, ...]]] = {
    "eraser": (Eraser, ("name", "concept_kinds", "fit", "transform")),
    "dataset": (Dataset, ("name", "concepts", "load")),
    "metric": (Metric, ("name", "higher_is_better", "score")),
    "attacker": (Attacker, ("name", "guess")),
    "finder": (Finder, ("name", "fit", "activations")),
    "study": (Study, ("name", "measure", "table", "draw")),
}


def role_of(cls: type) -> str:
    for role, (base, _) in _CONTRACTS.items():
        if issubclass(cls, base):
            return role
    raise InputError(
        f"{cls.__name__} is no Eraser, Dataset, Metric, Attacker or Finder. Name a "
        "scikit-learn transformer by its path, as in 'sklearn.decomposition.PCA:n_components=50'."
    )


def summary_of(cls: type) -> str:
    return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]


def description_of(cls: type) -> str:
    """The docstring's first two paragraphs, as one line. Its list of arguments is none."""
    prose = re.split(r"^(?:Args:|Parameters)$", inspect.cleandoc(cls.__doc__ or ""), flags=re.M)[0]
    return " ".join(" ".join(prose.split("\n\n")[:2]).split())


def check_declaration(role: str, cls: Any) -> None:
    base, required = _CONTRACTS[role]
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise InputError(f"{cls!r} is not a subclass of erasebench.{base.__name__}.")
    for attribute in required:
        if getattr(cls, attribute, None) is getattr(base, attribute, None):
            raise InputError(f"{cls.__name__} must define {attribute}.")
    try:
        _check_values(role, cls)
    except InputError as error:
        raise InputError(f"{cls.__name__}: {error}") from None


def _check_values(role: str, cls: Any) -> None:
    name = cls.name
    if not (isinstance(name, str) and name and name == name.strip() and name.isprintable()):
        raise InputError(f"name must be one line of text, not {name!r}.")
    if ":" in name:
        raise InputError("name must not hold a colon, which starts the parameters.")
    if role == "study":
        return
    if type(cls.revision) is not int or cls.revision < 1:
        raise InputError(f"revision must be a whole number from 1, not {cls.revision!r}.")
    if role == "finder":
        if "@" in name:
            raise InputError("name must not hold an @, which starts a number of labels.")
        return
    if role == "dataset":
        if not isinstance(cls.concepts, Mapping):
            raise InputError("concepts must map names to kinds: {'gender': 'categorical'}.")
        _check_choices("concept kind", cls.concepts.values(), KINDS)
    else:
        _check_choices("concept kind", cls.concept_kinds, KINDS)
    if role == "eraser":
        _check_signatures(cls)
    elif role != "attacker" and not all(isinstance(file, DataFile) for file in cls.files):
        raise InputError("files must be a list of erasebench.DataFile.")
    if role == "metric":
        _check_choices("task kind", cls.task_kinds, KINDS)
        _check_choices("need", cls.needs, NEEDS)
        if not isinstance(cls.higher_is_better, bool):
            raise InputError("higher_is_better must be True or False.")
        try:
            format(0.5, cls.number_format)
        except (TypeError, ValueError):
            raise InputError("number_format must be a format such as '.3f' or '.1%'.") from None


def _check_signatures(cls: Any) -> None:
    try:
        inspect.signature(cls.fit).bind("self", "X", "y", concept=None)
    except TypeError:
        raise InputError("write fit(self, X, y=None, *, concept).") from None
    try:
        labels = {"concept": None} if cls.needs_concept else {}
        inspect.signature(cls.transform).bind("self", "X", **labels)
    except TypeError:
        raise InputError(
            "write transform(self, X); or set needs_concept = True, and write "
            "transform(self, X, *, concept)."
        ) from None


def _check_choices(what: str, chosen: Collection[str], choices: Collection[str]) -> None:
    if isinstance(chosen, str):
        raise InputError(f"give each {what} in a set, as in {{{chosen!r}}}.")
    for each in chosen:
        if each not in choices:
            raise InputError(unknown_name(what, str(each), choices))
