"""Read and check what a plugin's class declares, before anything runs.

A class's role says what sort of plugin it is: "eraser", "dataset", "metric", and so on.
"""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from erasebench.contracts.attacker import Attacker
from erasebench.contracts.concept import KINDS
from erasebench.contracts.dataset import Dataset
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.finder import Finder
from erasebench.contracts.metric import NEEDS, Metric
from erasebench.contracts.study import Study
from erasebench.downloads.data_file import DataFile
from erasebench.errors import InputError, unknown_name


class _Contract(NamedTuple):
    """The rules for the classes of one role."""

    #: The class that they must inherit from, such as `Eraser`.
    base: type
    #: The attributes and methods that a subclass must define.
    required: tuple[str, ...]
    #: Raises `InputError` if a value that only this role declares is wrong.
    check_values: Callable[[Any], None] | None = None


def role_of(cls: type) -> str:
    """Return the role of a plugin's class, such as "eraser", or raise `InputError`."""
    for role, contract in _CONTRACTS.items():
        if issubclass(cls, contract.base):
            return role
    raise InputError(
        f"{cls.__name__} is no Eraser, Dataset, Metric, Attacker or Finder. Name a "
        "scikit-learn transformer by its path, as in 'sklearn.decomposition.PCA:n_components=50'."
    )


def summary_of(cls: type) -> str:
    """Return the first line of a class's docstring."""
    return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]


def description_of(cls: type) -> str:
    """Return the first two paragraphs of a class's docstring as one line, without any "Args:"."""
    docstring = inspect.cleandoc(cls.__doc__ or "")
    prose = re.split(r"^(?:Args:|Parameters)$", docstring, flags=re.MULTILINE)[0]
    paragraphs = prose.split("\n\n")[:2]
    words = " ".join(paragraphs).split()
    return " ".join(words)


def check_declaration(role: str, cls: Any) -> None:
    """Raise `InputError` unless `cls` is a class of this role, and all it declares is valid."""
    contract = _CONTRACTS[role]
    if not (isinstance(cls, type) and issubclass(cls, contract.base)):
        raise InputError(f"{cls!r} is not a subclass of erasebench.{contract.base.__name__}.")
    for attribute in contract.required:
        # The attribute is absent from both classes, or is the base class's placeholder.
        if getattr(cls, attribute, None) is getattr(contract.base, attribute, None):
            raise InputError(f"{cls.__name__} must define {attribute}.")
    try:
        _check_name(cls)
        if contract.check_values:
            contract.check_values(cls)
    except InputError as error:
        raise InputError(f"{cls.__name__}: {error}") from None


def _check_name(cls: Any) -> None:
    """Check that the class's name can be written on a command line and in a table."""
    name = cls.name
    if not _is_one_line(name):
        raise InputError(f"name must be one line of text, not {name!r}.")
    if ":" in name:
        raise InputError("name must not hold a colon, which starts the parameters.")


def _is_one_line(text: object) -> bool:
    """Return whether this is one line of text that is not empty, with no space at either end."""
    return isinstance(text, str) and bool(text) and text == text.strip() and text.isprintable()


def _check_eraser(cls: type[Eraser]) -> None:
    """Check an eraser's revision and concept kinds, and the signatures of its two methods."""
    _check_revision(cls.revision)
    _check_choices("concept kind", cls.concept_kinds, KINDS)
    try:
        inspect.signature(cls.fit).bind("self", "X", "y", concept=None)
    except TypeError:
        raise InputError("write fit(self, X, y=None, *, concept).") from None
    oracle_arguments = {"concept": None} if cls.needs_concept else {}
    try:
        inspect.signature(cls.transform).bind("self", "X", **oracle_arguments)
    except TypeError:
        raise InputError(
            "write transform(self, X); or set needs_concept = True, and write "
            "transform(self, X, *, concept)."
        ) from None


def _check_dataset(cls: type[Dataset]) -> None:
    """Check a dataset's revision, modality, concepts and files."""
    _check_revision(cls.revision)
    if cls.modality != "" and not _is_one_line(cls.modality):
        raise InputError(
            f"modality must be one line of text, such as 'sentences', not {cls.modality!r}."
        )
    if not isinstance(cls.concepts, Mapping):
        raise InputError("concepts must map names to kinds: {'gender': 'categorical'}.")
    _check_choices("concept kind", cls.concepts.values(), KINDS)
    _check_files(cls.files)


def _check_metric(cls: type[Metric]) -> None:
    """Check a metric's revision, what it applies to, and how tables are to show it."""
    _check_revision(cls.revision)
    _check_choices("concept kind", cls.concept_kinds, KINDS)
    _check_files(cls.files)
    _check_choices("task kind", cls.task_kinds, KINDS)
    _check_choices("need", cls.needs, NEEDS)
    if not isinstance(cls.higher_is_better, bool):
        raise InputError("higher_is_better must be True or False.")
    try:
        format(0.5, cls.number_format)
    except (TypeError, ValueError):
        raise InputError("number_format must be a format such as '.3f' or '.1%'.") from None


def _check_attacker(cls: type[Attacker]) -> None:
    """Check an attacker's revision and concept kinds."""
    _check_revision(cls.revision)
    _check_choices("concept kind", cls.concept_kinds, KINDS)


def _check_finder(cls: type[Finder]) -> None:
    """Check a finder's revision, and that its name has no @: NAME@100 means 100 labelled rows."""
    _check_revision(cls.revision)
    if "@" in cls.name:
        raise InputError("name must not hold an @, which starts a number of labels.")


def _check_revision(revision: object) -> None:
    """Check that a revision is a positive integer, and not a boolean."""
    if type(revision) is not int or revision < 1:
        raise InputError(f"revision must be a whole number from 1, not {revision!r}.")


def _check_files(files: Collection[object]) -> None:
    """Check that every declared file is a `DataFile`."""
    if not all(isinstance(file, DataFile) for file in files):
        raise InputError("files must be a list of erasebench.DataFile.")


def _check_choices(noun: str, declared: Collection[str], allowed: Collection[str]) -> None:
    """Check that `declared` is a collection of allowed values. Messages call a value a `noun`."""
    if isinstance(declared, str):
        raise InputError(f"give each {noun} in a set, as in {{{declared!r}}}.")
    for value in declared:
        if value not in allowed:
            raise InputError(unknown_name(noun, str(value), allowed))


_CONTRACTS = {
    "eraser": _Contract(Eraser, ("name", "concept_kinds", "fit", "transform"), _check_eraser),
    "dataset": _Contract(Dataset, ("name", "concepts", "load"), _check_dataset),
    "metric": _Contract(Metric, ("name", "higher_is_better", "score"), _check_metric),
    "attacker": _Contract(Attacker, ("name", "guess"), _check_attacker),
    "finder": _Contract(Finder, ("name", "fit", "activations"), _check_finder),
    "study": _Contract(Study, ("name", "measure", "table", "draw")),
}
