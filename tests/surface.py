"""List all that a program can rely on: public names, parameters, hooks and flags, one fact a line.

A test checks that every released fact still holds. To record new ones, run:

    python tests/surface.py > tests/stored/api.txt
"""

import inspect

import click

import erasebench
from erasebench import hookspecs
from erasebench.cli.main import main


def function_facts(name, function):
    """Yield a function's name, and for each parameter a line such as "fit: seed at 2 = 0".

    The line has a position only if the parameter can be given by position. `**kwargs` is left out.
    """
    yield name
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_KEYWORD:
            continue
        fact = f"{name}: {parameter.name}"
        if parameter.kind is not parameter.KEYWORD_ONLY:
            fact += f" at {position}"
        if parameter.default is not parameter.empty:
            fact += f" = {parameter.default!r}"
        yield fact


def class_facts(name, cls):
    """Yield a class's bases, and the constructor and public members that it defines itself."""
    base_names = [base.__name__ for base in cls.__mro__[1:]]
    yield " < ".join([name, *base_names])
    for member_name in sorted({*cls.__dict__, *inspect.get_annotations(cls)}):
        member = cls.__dict__.get(member_name)
        is_public = not member_name.startswith("_")
        if inspect.isfunction(member) and (is_public or member_name == "__init__"):
            yield from function_facts(f"{name}.{member_name}", member)
        elif is_public:
            yield f"{name}.{member_name}"


def command_facts(name, command):
    """Yield a command's name, its flags and arguments with their choices, and its subcommands'."""
    yield name
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            usage = f"{name} {parameter.opts[0]}"
        else:
            usage = f"{name} {parameter.human_readable_name}"
        yield f"{usage} (required)" if parameter.required else usage
        for choice in getattr(parameter.type, "choices", ()):
            yield f"{usage} {choice}"
    for subcommand_name, subcommand in getattr(command, "commands", {}).items():
        yield from command_facts(f"{name} {subcommand_name}", subcommand)


def surface():
    """Yield every fact about the Python API, the plugin hooks and the command line."""
    for name in erasebench.__all__:
        item = getattr(erasebench, name)
        if inspect.isclass(item):
            yield from class_facts(name, item)
        elif inspect.isfunction(item):
            yield from function_facts(name, item)
        else:
            yield name
    for name in hookspecs.__dict__:
        if name.startswith("erasebench_"):
            yield name
    yield from command_facts("erasebench", main)


if __name__ == "__main__":
    print(*surface(), sep="\n")
