"""List the built-ins, and measure all the cases of one, on real files or on stand-ins for them."""

import os
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

import erasebench
from auditing import REGISTRY
from golden import cases
from golden.settings import settings_of
from golden.stand_ins import STAND_IN_WRITERS

_MEASURE_BY_ROLE = {
    "eraser": cases.measure_eraser,
    "metric": cases.measure_metric,
    "attacker": cases.measure_attacker,
    "finder": cases.measure_finder,
    "dataset": cases.measure_dataset,
}
_CONCEPT_KINDS = ("categorical", "continuous", "vector")
# Like all attackers, these erasers treat two classes differently from three.
_ERASERS_WITH_A_BINARY_CASE = ("inlp", "rlace")


def _find_built_ins():
    """Return the class of each built-in under its key, which is its role and its name."""
    class_by_key = {}
    for role in _MEASURE_BY_ROLE:
        for offer in REGISTRY.all(role):
            if offer.built_in:
                class_by_key[f"{role} {offer.name}"] = offer.item
    return class_by_key


#: Each built-in's class, under a key such as "eraser leace".
BUILT_INS = _find_built_ins()


def measure(key):
    """Run a built-in, and return the numbers and digests of each of its cases, by case name."""
    plugin_class = BUILT_INS[key]
    role = key.split()[0]
    measure_role = _MEASURE_BY_ROLE[role]
    kinds = _kinds_to_try(plugin_class)
    values_by_case = {}
    with _stand_in_files(plugin_class):
        for settings in settings_of(key, plugin_class):
            setting_words = [f"{name}={value}" for name, value in sorted(settings.items())]
            for case, values in measure_role(plugin_class, settings, kinds):
                case_name = " ".join([case, *setting_words])
                values_by_case[case_name] = [_as_json_value(value) for value in values]
            kinds = kinds[-1:]  # Further settings are tried only with the last kind.
    return values_by_case


def _kinds_to_try(plugin_class):
    """Return the kinds of concept that the plugin takes, after "binary" if that is special."""
    declared_kinds = getattr(plugin_class, "concept_kinds", ())
    kinds = [kind for kind in _CONCEPT_KINDS if kind in declared_kinds]
    is_attacker = issubclass(plugin_class, erasebench.Attacker)
    if is_attacker or plugin_class.name in _ERASERS_WITH_A_BINARY_CASE:
        return ["binary", *kinds]
    return kinds


def _as_json_value(value):
    """Return a digest or a count as it is, and any other number as a float of six decimals."""
    if isinstance(value, str | int):
        return value
    return round(float(value), 6)


@contextmanager
def _stand_in_files(plugin_class):
    """Let the plugin read small made-up files within the block, if it has such stand-ins."""
    if plugin_class.name not in STAND_IN_WRITERS:
        yield
        return
    real_get = erasebench.DataFile.get

    def get_unchecked(file):
        """Return the file's path without checking its checksum, which a stand-in would fail."""
        return real_get(replace(file, sha256=None))

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, ERASEBENCH_DATA=folder),
        mock.patch.object(erasebench.DataFile, "get", get_unchecked),
    ):
        write_stand_ins = STAND_IN_WRITERS[plugin_class.name]
        write_stand_ins(Path(folder), np.random.RandomState(0))
        yield


def needs_real_data(key):
    """Return whether a built-in reads published files for which there is no stand-in."""
    plugin_class = BUILT_INS[key]
    has_files = bool(getattr(plugin_class, "files", ()))
    return has_files and plugin_class.name not in STAND_IN_WRITERS


def unpinned_file_sizes(key):
    """Return the size in bytes, by name, of each real file of a built-in that no checksum fixes.

    Such a file may be a sample, or packed in another way, so it can differ between machines.

    Raises:
        Unavailable: if a required file is not at hand.
    """
    if not needs_real_data(key):
        return {}
    size_by_name = {}
    for file in BUILT_INS[key].files:
        if file.optional:
            continue
        path = file.get()
        # A checksum does not cover a file that was found under an alternative name.
        is_pinned = file.sha256 and path.match(file.path)
        if not is_pinned:
            size_by_name[path.name] = path.stat().st_size
    return size_by_name
