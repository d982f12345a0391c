"""Run the examples in the manual's code blocks, as a reader who follows it would."""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from toys import ROOT

#: Every page of the manual.
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), ROOT / "plugins/example/README.md"]
_CODE_BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# The first line of an example that the reader should save, such as "# my_eraser.py".
_FILE_NAME = re.compile(r"# (\w+\.(?:py|yaml))\n")


class Example(NamedTuple):
    """A fenced code block of the manual."""

    language: str
    text: str


@dataclass
class Transcript:
    """What came of running some examples."""

    #: click's result for each command, in order.
    commands: list = field(default_factory=list)
    #: The variables that the Python examples left, by name.
    names: dict = field(default_factory=dict)


def examples(page):
    """Return a page's examples, as lists by the title of their `##` section.

    The text before the first section has the title "". Sections without examples are left out.
    """
    text = (ROOT / page).read_text(encoding="utf-8")
    introduction, *titles_and_bodies = re.split(r"^## (.*)\n", text, flags=re.MULTILINE)
    titles = ["", *titles_and_bodies[0::2]]
    bodies = [introduction, *titles_and_bodies[1::2]]

    examples_by_title = {}
    for title, body in zip(titles, bodies, strict=True):
        blocks = _CODE_BLOCK.findall(body)
        if blocks:
            examples_by_title[title] = [Example(*block) for block in blocks]
    return examples_by_title


def follow(cli, page, *sections, swaps=None, **flags):
    """Run the examples in these sections of a page, or in all, and return their `Transcript`.

    Give `page` and `sections` as literals. A test parses the calls of this function, to check that
    every example is run somewhere.

    Args:
        cli: The fixture that runs the command line.
        page: The page's path within the repository.
        sections: The titles of `##` sections.
        swaps: Replacements in the examples' text, as {old: new}, which save time or downloads.
        flags: Further flags by command. `run=["--seeds=1"]` adds that to every `erasebench run`.
    """
    examples_by_title = examples(page)
    transcript = Transcript()
    for title in sections or examples_by_title:
        for language, text in examples_by_title[title]:
            for old, new in (swaps or {}).items():
                text = text.replace(old, new)
            _run_example(cli, Example(language, text), flags, transcript)
    return transcript


def _run_example(cli, example, flags, transcript):
    """Save an example that starts with a file's name. Run any other, and add to the transcript."""
    language, text = example
    file_name = _FILE_NAME.match(text)
    if file_name:
        Path(file_name[1]).write_text(text, encoding="utf-8")
    elif language == "python":
        exec(text, transcript.names)
    else:
        assert language == "sh", f"Name the file of this example in its first line: {text}"
        for line in text.replace("\\\n", "").splitlines():
            result = _run_command(cli, line, flags)
            if result is not None:
                transcript.commands.append(result)


def _run_command(cli, line, flags):
    """Run one line of a shell example, and return click's result, or None if it is skipped.

    No shell is used. The line may end in `> FILE` or in a comment, but must otherwise be plain.
    """
    without_comment = line.partition(" #")[0]
    command, _, output_file = without_comment.partition(" > ")
    assert not re.search(r"[*$|;&<>(){}]", command), "A shell would expand this."
    program, *words = shlex.split(command.replace("python3 bootstrap.py", "erasebench"))
    if words == ["test"]:  # This would run the test suite, which is running already.
        return None
    assert program == "erasebench"

    subcommand = words[0]
    result = cli(*words, *flags.get(subcommand, ()))
    if output_file:
        Path(output_file).write_bytes(result.stdout_bytes)
    return result


def table_in(page, heading):
    """Return the rows of the page's table whose first column has this heading, as lists of text."""
    text = (ROOT / page).read_text("utf-8")
    # The row of headings, the row of dashes, and then the body.
    table = re.search(rf"^\| {heading} \|.*\n.*\n(?P<body>(\|.*\n)+)", text, re.MULTILINE)
    rows = []
    for line in table["body"].splitlines():
        rows.append([value.strip() for value in line.split("|")[1:-1]])
    return rows
