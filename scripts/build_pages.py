"""Build what GitHub Pages serves: python scripts/build_pages.py [OUT]

That is the site of the published leaderboards, with the manual in its folder `manual`. The
environment variable ERASEBENCH_REPOSITORY gives the repository's address, for links to the code.
A broken link fails the build.
"""

import argparse
import os
import shutil
import subprocess
import sys
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlsplit

from erasebench.workflows.publication import board_of, read_parts
from erasebench.workflows.site import MANIFEST, contents_of, packs_within, write_site

ROOT = Path(__file__).resolve().parents[1]
MANUAL_FOLDER = "manual"


class Page(HTMLParser):
    """The addresses that an HTML file links to or loads, and the anchors that it has."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.links: set[str] = set()
        self.loaded: set[str] = set()
        self.anchors: set[str] = set()
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        """Record the addresses and the id of one element."""
        for name, value in attrs:
            if not value:
                continue
            if name == "id":
                self.anchors.add(value)
            elif name == "href" and tag == "a":
                self.links.add(value)
            elif name in ("href", "src"):
                self.loaded.add(value)


def faults_of(folder: Path) -> list[str]:
    """Return a line for each link that leads nowhere, and for each file of another host."""
    folder = folder.resolve()
    page_at = cache(Page)
    faults = []
    for path in sorted(folder.rglob("*.html")):
        page = page_at(path)
        name = path.relative_to(folder).as_posix()
        for address in sorted(page.links | page.loaded):
            parts = urlsplit(address)
            if parts.netloc and address in page.loaded:
                faults.append(f"{name} loads {address} from another host.")
            if parts.scheme or parts.netloc:
                continue

            target = (path.parent / unquote(parts.path)).resolve() if parts.path else path
            if target.is_dir():
                target /= "index.html"
            # The site's scripts keep a visitor's choice in a fragment such as #job=hide.
            anchor = "" if "=" in parts.fragment else unquote(parts.fragment)
            if not target.is_file() or not target.is_relative_to(folder):
                faults.append(f"{name} links to {address}, which is no file of the site.")
            elif anchor and target.suffix == ".html" and anchor not in page_at(target).anchors:
                faults.append(f"{name} links to {address}, whose page has no such anchor.")
    return faults


def build_site(leaderboards: Path, out: Path) -> None:
    """Write the site, with its own copy of the raw results, and with links to the manual."""
    os.environ["ERASEBENCH_MANUAL"] = f"{MANUAL_FOLDER}/"
    parts = read_parts(leaderboards)
    packs = packs_within(result for results in parts.values() for result in results)
    write_site(contents_of(board_of(parts)), out, packs)


def build_manual(sources: Path, out: Path) -> None:
    """Build the manual from a clone's Markdown files, and exit if Sphinx warns of anything."""
    with TemporaryDirectory() as scratch:
        settings = ["--conf-dir", str(ROOT / "docs/sphinx"), "--doctree-dir", scratch]
        command = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", *settings]
        if subprocess.run([*command, str(sources), str(out)]).returncode != 0:
            sys.exit("The manual was not built. The lines above say why.")


def main() -> None:
    """Build the folder that the command line names, in place of an earlier build."""
    parser = argparse.ArgumentParser(description="Build the site and the manual for GitHub Pages.")
    parser.add_argument("out", nargs="?", type=Path, default=ROOT / "_site", help="a new folder")
    out = parser.parse_args().out
    is_earlier_build = (out / MANIFEST).is_file() and (out / MANUAL_FOLDER).is_dir()
    if out.exists() and not is_earlier_build:
        sys.exit(f"{out} exists, and is no earlier build. Name a new folder.")

    with TemporaryDirectory() as scratch:
        draft = Path(scratch, "site")
        build_site(ROOT / "leaderboards", draft)
        build_manual(ROOT, draft / MANUAL_FOLDER)
        faults = faults_of(draft)
        if faults:
            sys.exit("\n".join(faults))
        if is_earlier_build:
            shutil.rmtree(out)
        shutil.move(draft, out)
    print(f"Open {out / 'index.html'} in a browser.")


if __name__ == "__main__":
    main()
