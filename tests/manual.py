"""Follow the manual's examples, as a reader would."""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from toys import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), ROOT / "plugins/example/README.md"]
_BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.M | re.S)


@dataclass
class Followed:
    #: What each command gave, and the names that the Python examples left.
    commands: list = field(default_factory=list)
    names: dict = field(default_factory=dict)


def examples(page):
    """By the title of their section, which is "" before the first."""
    text = (ROOT / page).read_text(encoding="utf-8")
    parts = ["", *re.split(r"^## (.*)\n", text, flags=re.M)]
    found = {
        title: _BLOCK.findall(body) for title, body in zip(parts[::2], parts[1::2], strict=True)
    }
    return {title: blocks for title, blocks in found.items() if blocks}


def follow(cli, page, *sections, swaps=None, **flags):
    """Runs these sections' examples, or all. A block that starts with a file's name is saved.

    To save time and downloads, `swaps` replace words, and `flags` join the command of their name.
    """
    by_section, done = examples(page), Followed()
    for language, text in (e for title in sections or by_section for e in by_section[title]):
        for old, new in (swaps or {}).items():
            text = text.replace(old, new)
        if name := re.match(r"# (\w+\.(?:py|yaml))\n", text):
            Path(name[1]).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(text, done.names)
        else:
            assert language == "sh", f"Name the file of this example in its first line: {text}"
            for line in text.replace("\\\n", "").splitlines():
                done.commands += _command(cli, line, flags)
    return done


def _command(cli, line, flags):
    line, _, target = line.partition(" #")[0].partition(" > ")
    assert not re.search(r"[*$|;&<>(){}]", line), "A shell would expand this."
    program, *words = shlex.split(line.replace("python3 bootstrap.py", "erasebench"))
    if words == ["test"]:  # That is what runs now.
        return []
    assert program == "erasebench"
    result = cli(*words, *flags.get(words[0], ()))
    if target:
        Path(target).write_bytes(result.stdout_bytes)
    return [result]


def table_in(page, heading):
    """The cells of the table whose first column has this heading."""
    text = (ROOT / page).read_text("utf-8")
    lines = re.search(rf"^\| {heading} \|.*\n.*\n((\|.*\n)+)", text, re.M)[1].splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
