"""Find plugins, and look up what they offer by name."""

import hashlib
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import entry_points
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, cast

import pluggy

from erasebench import hookspecs
from erasebench.arrays import Array
from erasebench.contracts import parameters
from erasebench.contracts.declarations import check_declaration, role_of
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.model_file import Header, agrees, read_model, restore
from erasebench.contracts.transformers import transformer_eraser
from erasebench.errors import PLUGIN_FAULTS, InputError, describe, unknown_name
from erasebench.log import warn

Role = Literal["eraser", "dataset", "metric", "attacker", "finder", "suite", "study"]
#: A file with hooks, or a class.
Plugin = Path | type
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
    """A class, or a suite's path, and the plugin that it came from."""

    name: str
    item: Any
    plugin: str
    built_in: bool


class Registry:
    """The installed plugins and some further ones. A broken one is noted in `problems`."""

    def __init__(self, plugins: Iterable[Plugin] = ()) -> None:
        plugins = list(plugins)
        #: Each with the plugins that it concerns.
        self.problems: dict[str, list[str]] = {}
        self._offers: dict[Role, dict[str, list[Offer]]] = {
            role: defaultdict(list) for role in HOOKS.values()
        }
        # The label of each plugin's file, so that one that is also installed loads once.
        self._labels: dict[Path, str] = {}
        self._manager = pluggy.PluginManager("erasebench")
        self._manager.add_hookspecs(hookspecs)
        for point in sorted(entry_points(group="erasebench"), key=lambda point: point.value):
            package = point.dist.name if point.dist else point.module
            self._add(f"{package} ({point.value})", point.load, built_in=package == "erasebench")
        files = {each.resolve(): each for each in plugins if isinstance(each, Path)}
        for real_path, path in files.items():
            if self._labels.setdefault(real_path, str(path)) == str(path):
                self._add(str(path), partial(_import_file, real_path), built_in=False)
        for cls in (each for each in plugins if isinstance(each, type)):
            self._add_class(cls)
        self.problems |= {
            _clash(role, offers): [offer.plugin for offer in offers]
            for role, by_name in self._offers.items()
            for offers in by_name.values()
            if len(offers) > 1
        }

    def warned(self) -> "Registry":
        for problem in self.problems:
            warn(problem)
        return self

    def has(self, role: Role, name: str) -> bool:
        return name in self._offers[role]

    def get(self, role: Role, name: str) -> Offer:
        offers = self._offers[role].get(name)
        if not offers and role == "eraser" and "." in name:
            return Offer(name, transformer_eraser(name), name.partition(".")[0], built_in=False)
        if not offers:
            unknown = unknown_name(role, name, self._offers[role])
            raise InputError(f"{unknown} If a plugin offers it, install that or add --plugin FILE.")
        if len(offers) > 1:
            raise InputError(_clash(role, offers))
        return offers[0]

    def all(self, role: Role) -> list[Offer]:
        """Everything usable, by name. Names that clash are left out."""
        return [offers[0] for _, offers in sorted(self._offers[role].items()) if len(offers) == 1]

    def named(self, name: str, roles: Iterable[Role]) -> list[tuple[Role, Offer]]:
        """Whatever has this name, in any of these roles."""
        names = {role: self._offers[role] for role in roles}
        found = [(role, self.get(role, name)) for role in names if name in names[role]]
        if not found and "eraser" in names and "." in name:
            return [("eraser", self.get("eraser", name))]
        if not found:
            raise InputError(unknown_name("name", name, set().union(*names.values())))
        return found

    def of_file(self, path: Path) -> tuple[list[tuple[Role, Offer]], list[str]]:
        """What one plugin file offers, and its problems."""
        label = self._labels[path.resolve()]
        offers = [
            (role, offer)
            for role, by_name in self._offers.items()
            for offer in chain(*by_name.values())
            if offer.plugin == label
        ]
        return offers, [problem for problem, owners in self.problems.items() if label in owners]

    def _add_class(self, cls: Any) -> None:
        role = cast(Role, role_of(cls))
        name, _ = _named(role, cls)
        if not any(offer.item is cls for offer in self._offers[role][name]):
            self._offers[role][name].append(Offer(name, cls, cls.__module__, built_in=False))

    def _add(self, label: str, load: Callable[[], object], *, built_in: bool) -> None:
        try:
            with redirect_stdout(sys.stderr):  # Stdout is for tables.
                offers = self._collect(load(), label, built_in)
        except PLUGIN_FAULTS as error:
            missing = isinstance(error, ModuleNotFoundError)
            fix = " Install the package that provides it." if missing else ""
            cause = describe(error).rstrip(".")
            self.problems[f"The plugin {label} was not loaded. {cause}.{fix}"] = [label]
            return
        for role, offer in offers:
            self._offers[role][offer.name].append(offer)

    def _collect(self, plugin: object, label: str, built_in: bool) -> list[tuple[Role, Offer]]:
        if file := getattr(plugin, "__file__", None):
            self._labels[Path(file).resolve()] = label
        self._manager.register(plugin, name=label)
        hooks = self._manager.get_hookcallers(plugin)
        if not hooks:
            raise InputError(
                "It has no hook. Return its classes from a function such as erasebench_erasers, "
                "decorated with @erasebench.hookimpl."
            )
        others = [each for each in self._manager.get_plugins() if each is not plugin]
        offers = []
        for hook in hooks:
            if hook.name not in HOOKS:
                if all(each.optionalhook for each in hook.get_hookimpls() if each.plugin is plugin):
                    continue
                raise InputError(unknown_name("hook", hook.name, HOOKS))
            # One plugin at a time, so that a fault has an owner and stops nobody else.
            for items in self._manager.subset_hook_caller(hook.name, others)():
                if isinstance(items, str) or not isinstance(items, Iterable):
                    raise InputError(f"{hook.name} must return a list, not {items!r}.")
                role = HOOKS[hook.name]
                offers += [(role, Offer(*_named(role, item), label, built_in)) for item in items]
        return offers


def eraser(name: str, /, **params: Any) -> Eraser:
    """Make an installed eraser: `eraser("kram", epochs=50).fit(X, concept=gender)`."""
    registry = _installed()
    try:
        cls = registry.get("eraser", name).item
    except InputError as error:
        raise InputError(" ".join(dict.fromkeys([str(error), *registry.problems]))) from None
    parameters.resolve(cls, params)
    made: Eraser = cls(**params)
    return made


def usual_eraser() -> str:
    """The built-in that says so of itself, since the core knows none by name."""
    offers = (each for each in _installed().all("eraser") if each.built_in)
    return next(each.name for each in offers if vars(each.item).get("is_usual"))


def load_eraser(path: Path, registry: Registry, device: str = "cpu") -> Eraser:
    return restored_eraser(*read_model(path), path, registry, device)


def restored_eraser(
    header: Header, arrays: Mapping[str, Array], path: Path, registry: Registry, device: str = "cpu"
) -> Eraser:
    is_path = "." in header.eraser and not registry.has("eraser", header.eraser)
    if is_path and not header.eraser.startswith("sklearn."):  # A file may not choose an import.
        raise InputError(f"{path} needs the eraser {header.eraser!r}. Install its plugin.")
    try:
        cls = registry.get("eraser", header.eraser).item
    except InputError:
        raise InputError(
            f"{path} needs the eraser {header.eraser!r}. Install its package, or give its file "
            f"with --plugin (in Python, plugins=[...]). {' '.join(registry.problems)}"
        ) from None
    try:
        eraser: Eraser = restore(cls, header, arrays, device)
        is_same = agrees(eraser, arrays)
    except PLUGIN_FAULTS as error:
        raise InputError(
            f"{path} does not suit the installed {header.eraser}: {describe(error)} Use the "
            "version of the plugin that saved it."
        ) from None
    if not is_same:
        raise InputError(
            f"{path} gives another output than when it was saved, so it may no longer erase. "
            f"Install the versions of {header.eraser} and its libraries that saved it (with "
            f"erasebench {header.written_by}), or fit it again."
        )
    return eraser


@cache
def _installed() -> Registry:
    return Registry()


def _named(role: Role, item: Any) -> tuple[str, Any]:
    if role == "suite" or (role == "study" and isinstance(item, Path | str)):
        return Path(item).stem, Path(item)
    check_declaration(role, item)
    return item.name, item


def _clash(role: Role, offers: list[Offer]) -> str:
    plugins = " and ".join(offer.plugin for offer in offers)
    return f"The {role} name {offers[0].name!r} is taken by {plugins}. Rename or remove one."


def _import_file(path: Path) -> ModuleType:
    """Run a file as a module that can import its neighbours."""
    module = ModuleType(f"erasebench_file_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    # From the source: cached bytecode would miss an edit made within the same second.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module
