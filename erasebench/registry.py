"""Load plugins, and look up by name the classes and suites that they offer.

A plugin is a module with hooks: an installed one that has an entry point, or a file that the user
names. Each thing that a hook returns is an offer, and the hook decides its role, such as "eraser".
A suite is a YAML file that lists datasets, erasers and metrics to run together.
"""

import hashlib
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, cast

import pluggy

from erasebench import hookspecs
from erasebench.arrays import Array
from erasebench.contracts import parameters
from erasebench.contracts.declarations import check_declaration, role_of
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.model_file import Header, read_model
from erasebench.contracts.saved_eraser import SavedEraser
from erasebench.contracts.serialisation import matches_witness
from erasebench.contracts.transformers import transformer_eraser
from erasebench.errors import PLUGIN_FAULTS, InputError, describe, unknown_name
from erasebench.log import warn
from erasebench.text.entries import parse_entry

Role = Literal["eraser", "dataset", "metric", "attacker", "finder", "suite", "study"]
#: What a user can add to the installed plugins: a file with hooks, or a single class.
Plugin = Path | type
#: The role of the things that each hook returns.
HOOKS: dict[str, Role] = {
    "erasebench_erasers": "eraser",
    "erasebench_datasets": "dataset",
    "erasebench_metrics": "metric",
    "erasebench_attackers": "attacker",
    "erasebench_finders": "finder",
    "erasebench_suites": "suite",
    "erasebench_studies": "study",
}


@dataclass(frozen=True)
class Offer:
    """One thing that a plugin offers under a name."""

    name: str
    #: A class, or the path of a suite file.
    item: Any
    #: The plugin's label: how messages name it, such as its file's path or its package.
    plugin: str
    #: True if the plugin comes with erasebench itself.
    built_in: bool


class Registry:
    """The offers of all installed plugins, and of the further `plugins` that a user gives.

    A plugin that fails to load stops no other. It is noted in `problems`, and so is a name that
    two plugins take.
    """

    def __init__(self, plugins: Iterable[Plugin] = ()) -> None:
        #: Maps each problem's message to the labels of the plugins that it concerns.
        self.problems: dict[str, list[str]] = {}
        self._offers: dict[Role, dict[str, list[Offer]]] = {
            role: defaultdict(list) for role in HOOKS.values()
        }
        # With this, a file that is both installed and named by the user is loaded only once.
        self._label_of_file: dict[Path, str] = {}
        self._manager = pluggy.PluginManager("erasebench")
        self._manager.add_hookspecs(hookspecs)

        plugins = list(plugins)
        self._add_installed_plugins()
        self._add_files([plugin for plugin in plugins if isinstance(plugin, Path)])
        for plugin in plugins:
            if isinstance(plugin, type):
                self._add_class(plugin)
        self._note_name_clashes()

    def warn_of_problems(self) -> "Registry":
        """Warn the user of each problem, and return the registry."""
        for problem in self.problems:
            warn(problem)
        return self

    def built_in_names(self, role: Role) -> set[str]:
        """Return the names of the plugins with this role that come with erasebench."""
        return {offer.name for offer in self.all(role) if offer.built_in}

    def has(self, role: Role, name: str) -> bool:
        """Return whether any plugin offers something of this role under this name."""
        return name in self._offers[role]

    def get(self, role: Role, name: str) -> Offer:
        """Return the one offer of this role and name, or raise `InputError`.

        An unknown eraser's name that has a dot is taken as the import path of a scikit-learn
        transformer, such as "sklearn.decomposition.PCA".
        """
        offers = self._offers[role].get(name)
        if not offers and role == "eraser" and "." in name:
            package = name.partition(".")[0]
            return Offer(name, transformer_eraser(name), plugin=package, built_in=False)
        if not offers:
            unknown = unknown_name(role, name, self._offers[role])
            raise InputError(f"{unknown} If a plugin offers it, install that or add --plugin FILE.")
        if len(offers) > 1:
            raise InputError(_clash_message(role, offers))
        return offers[0]

    def all(self, role: Role) -> list[Offer]:
        """Return the offers of one role, sorted by name, without those whose names clash."""
        return [offers[0] for _, offers in sorted(self._offers[role].items()) if len(offers) == 1]

    def find_by_name(self, name: str, roles: Iterable[Role]) -> list[tuple[Role, Offer]]:
        """Return the role and the offer of everything that has this name, in any of `roles`.

        Raise `InputError` if there is nothing.
        """
        roles = list(roles)
        matches = [(role, self.get(role, name)) for role in roles if self.has(role, name)]
        if matches:
            return matches
        if "eraser" in roles and "." in name:
            return [("eraser", self.get("eraser", name))]
        known_names = [known for role in roles for known in self._offers[role]]
        raise InputError(unknown_name("name", name, known_names))

    def offers_of_file(self, path: Path) -> list[tuple[Role, Offer]]:
        """Return the role and the offer of everything that one plugin file offers."""
        label = self._label_of_file[path.resolve()]
        file_offers = []
        for role, offers_by_name in self._offers.items():
            for offers in offers_by_name.values():
                file_offers += [(role, offer) for offer in offers if offer.plugin == label]
        return file_offers

    def problems_of_file(self, path: Path) -> list[str]:
        """Return the messages of the problems that concern one plugin file."""
        label = self._label_of_file[path.resolve()]
        return [problem for problem, labels in self.problems.items() if label in labels]

    def _add_installed_plugins(self) -> None:
        """Add the plugins that installed packages declare as entry points."""
        points = sorted(entry_points(group="erasebench"), key=lambda point: point.value)
        for point in points:
            package = point.dist.name if point.dist else point.module
            label = f"{package} ({point.value})"
            self._add_plugin(label, point.load, built_in=package == "erasebench")

    def _add_files(self, paths: list[Path]) -> None:
        """Add the plugins in these files, unless a file is loaded already."""
        path_as_given = {path.resolve(): path for path in paths}
        for real_path, path in path_as_given.items():
            if real_path not in self._label_of_file:
                self._label_of_file[real_path] = str(path)
                self._add_plugin(str(path), partial(_import_file, real_path), built_in=False)

    def _add_class(self, cls: type) -> None:
        """Add a class that the user gave directly, unless a plugin already offers it."""
        role = cast(Role, role_of(cls))
        new_offer = _make_offer(role, cls, cls.__module__, built_in=False)
        namesakes = self._offers[role][new_offer.name]
        if not any(offer.item is cls for offer in namesakes):
            namesakes.append(new_offer)

    def _add_plugin(self, label: str, load: Callable[[], object], *, built_in: bool) -> None:
        """Import a plugin with `load`, and add all its offers, or else note why it failed."""
        try:
            with redirect_stdout(sys.stderr):  # Stdout is for tables.
                offers = list(self._call_hooks(load(), label, built_in=built_in))
        except PLUGIN_FAULTS as error:
            problem = f"The plugin {label} was not loaded. {describe(error).rstrip('.')}."
            if isinstance(error, ModuleNotFoundError):
                problem += " Install the package that provides it."
            self.problems[problem] = [label]
            return
        for role, offer in offers:
            self._offers[role][offer.name].append(offer)

    def _call_hooks(
        self, plugin: object, label: str, *, built_in: bool
    ) -> Iterator[tuple[Role, Offer]]:
        """Register a plugin's module, and yield the role and the offer of all that it returns."""
        file = getattr(plugin, "__file__", None)
        if file:
            self._label_of_file[Path(file).resolve()] = label
        self._manager.register(plugin, name=label)
        hooks = self._manager.get_hookcallers(plugin)
        if not hooks:
            raise InputError(
                "It has no hook. Return its classes from a function such as erasebench_erasers, "
                "decorated with @erasebench.hookimpl."
            )
        other_plugins = [other for other in self._manager.get_plugins() if other is not plugin]
        for hook in hooks:
            if hook.name not in HOOKS:
                if _is_optional(hook, plugin):
                    continue
                raise InputError(unknown_name("hook", hook.name, HOOKS))
            role = HOOKS[hook.name]
            # One plugin at a time, so that an error is blamed on its plugin and stops no other.
            call_this_plugin = self._manager.subset_hook_caller(hook.name, other_plugins)
            for items in call_this_plugin():
                if isinstance(items, str) or not isinstance(items, Iterable):
                    raise InputError(f"{hook.name} must return a list, not {items!r}.")
                for item in items:
                    yield role, _make_offer(role, item, label, built_in=built_in)

    def _note_name_clashes(self) -> None:
        """Note a problem for each name that several offers of one role share."""
        for role, offers_by_name in self._offers.items():
            for offers in offers_by_name.values():
                if len(offers) > 1:
                    self.problems[_clash_message(role, offers)] = [offer.plugin for offer in offers]


def eraser(name: str, /, **params: object) -> Eraser:
    """Make an installed eraser: `eraser("kram", epochs=50).fit(X, concept=gender)`.

    `name` may be a whole entry, as in "kram:epochs=50". Keywords replace its parameters.
    """
    entry = parse_entry(name)
    params = entry.parameters | params
    registry = _installed_registry()
    try:
        cls: type[Eraser] = registry.get("eraser", entry.name).item
    except InputError as error:
        # A broken plugin may be why the name is unknown, so add the registry's problems. A clash of
        # names is both the error and a problem, and `fromkeys` drops the repeat.
        sentences = dict.fromkeys([str(error), *registry.problems])
        raise InputError(" ".join(sentences)) from None
    parameters.resolve(cls, params)  # This raises for an unknown or invalid parameter.
    return cls(**params)


def usual_eraser() -> str:
    """Return the name of the default eraser: the built-in whose own class sets `is_usual`.

    The core knows no eraser by name. A subclass of that built-in does not count.
    """
    offers = _installed_registry().all("eraser")
    built_ins = [offer for offer in offers if offer.built_in]
    return next(offer.name for offer in built_ins if offer.item.__dict__.get("is_usual"))


def load_eraser(path: Path, registry: Registry, device: str = "cpu") -> SavedEraser:
    """Open a saved eraser's file. Its class must be in the registry."""
    header, arrays = read_model(path)
    return restore_eraser(header, arrays, path, registry, device)


def restore_eraser(
    header: Header, arrays: Mapping[str, Array], path: Path, registry: Registry, device: str = "cpu"
) -> SavedEraser:
    """Rebuild an eraser from the content of the file at `path`, which only messages use.

    Raise `InputError` if its class is missing, or if it no longer gives the stored output for the
    witness, a few rows that were saved with it.
    """
    cls = _class_of_saved_eraser(header.eraser, path, registry)
    wrapped_classes = {
        wrapped.eraser: _class_of_saved_eraser(wrapped.eraser, path, registry)
        for wrapped in header.wrapped_headers
    }
    names = " around ".join([header.eraser, *wrapped_classes])
    try:
        saved = SavedEraser.from_arrays(cls, header, arrays, device, wrapped_classes)
        is_same = matches_witness(saved.eraser, header, arrays)
    except PLUGIN_FAULTS as error:
        raise InputError(
            f"{path} does not suit the installed {names}: {describe(error)} Use the "
            "version of the plugin that saved it."
        ) from None
    if not is_same:
        raise InputError(
            f"{path} gives another output than when it was saved, so it may no longer erase. "
            f"Install the versions of {names} and its libraries that saved it (with "
            f"erasebench {header.written_by}), or fit it again."
        )
    return saved


def _class_of_saved_eraser(name: str, path: Path, registry: Registry) -> type[Eraser]:
    """Return the class of the eraser that the file at `path` names, or raise `InputError`."""
    is_import_path = "." in name and not registry.has("eraser", name)
    if is_import_path and not name.startswith("sklearn."):  # Importing would run code.
        raise InputError(f"{path} needs the eraser {name!r}. Install its plugin.")
    try:
        cls: type[Eraser] = registry.get("eraser", name).item
    except InputError:
        raise InputError(
            f"{path} needs the eraser {name!r}. Install its package, or give its file "
            f"with --plugin (in Python, plugins=[...]). {' '.join(registry.problems)}"
        ) from None
    return cls


@cache
def _installed_registry() -> Registry:
    """Return a registry of only the installed plugins, which is made once."""
    return Registry()


def _is_optional(hook: pluggy.HookCaller, plugin: object) -> bool:
    """Return whether the plugin marks its hook as one that a release need not know."""
    implementations = [impl for impl in hook.get_hookimpls() if impl.plugin is plugin]
    return all(impl.optionalhook for impl in implementations)


def _make_offer(role: Role, item: Any, plugin: str, *, built_in: bool) -> Offer:
    """Return the offer of a suite file, or of a class whose declarations are checked first."""
    is_file = role == "suite" or (role == "study" and isinstance(item, Path | str))
    if is_file:
        return Offer(Path(item).stem, Path(item), plugin, built_in)
    check_declaration(role, item)
    return Offer(item.name, item, plugin, built_in)


def _clash_message(role: Role, offers: list[Offer]) -> str:
    """Return the message that names the plugins which took the same name."""
    plugins = " and ".join(offer.plugin for offer in offers)
    return f"The {role} name {offers[0].name!r} is taken by {plugins}. Rename or remove one."


def _import_file(path: Path) -> ModuleType:
    """Run a Python file as a new module, which can import the other files of its folder."""
    module = ModuleType(f"erasebench_file_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    # From the source: cached bytecode would miss an edit made within the same second.
    code = compile(path.read_bytes(), path, "exec", dont_inherit=True)
    exec(code, module.__dict__)
    return module
