"""What a program can rely on, one fact a line: python tests/surface.py > tests/stored/api.txt"""

import inspect

import click

import erasebench
from erasebench import hookspecs
from erasebench.cli.main import main


def signature(name, function):
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        position = "" if each.kind >= each.KEYWORD_ONLY else f" at {place}"
        default = "" if each.default is each.empty else f" = {each.default!r}"
        if each.kind is not each.VAR_KEYWORD:
            yield f"{name}: {each.name}{position}{default}"


def members(name, cls):
    yield f"{name} < {' < '.join(base.__name__ for base in cls.__mro__[1:])}"
    for key in sorted({*vars(cls), *inspect.get_annotations(cls)}):
        value = vars(cls).get(key)
        if inspect.isfunction(value) and (key == "__init__" or not key.startswith("_")):
            yield from signature(f"{name}.{key}", value)
        elif not key.startswith("_"):
            yield f"{name}.{key}"


def flags(name, command):
    yield name
    for each in command.params:
        written = each.opts[0] if isinstance(each, click.Option) else each.human_readable_name
        required = " (required)" if each.required else ""
        yield f"{name} {written}{required}"
        yield from (f"{name} {written} {choice}" for choice in getattr(each.type, "choices", ()))
    for key, each in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {key}", each)


def surface():
    for name in erasebench.__all__:
        item = getattr(erasebench, name)
        if inspect.isclass(item):
            yield from members(name, item)
        else:
            yield from signature(name, item) if inspect.isfunction(item) else [name]
    yield from (name for name in vars(hookspecs) if name.startswith("erasebench_"))
    yield from flags("erasebench", main)


if __name__ == "__main__":
    print(*surface(), sep="\n")
