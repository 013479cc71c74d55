"""Reads the manual as a user does: saves the files that it shows, and runs its commands."""

import os
import re
import subprocess
from collections import deque
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
RECIPES = ROOT / "docs/recipes"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_AMOUNT = re.compile(r"[\d.,]+ (?:[kMG]?B|s)\b")


class Block(NamedTuple):
    language: str
    text: str
    file: str | None  # the name that ends the sentence above it, as in "Save this as `a.csv`:"


def blocks(page):
    text = page.read_text("utf-8")
    for found in FENCE.finditer(text):
        named = re.search(r"`([\w./-]+)`:\n\n\Z", text[: found.start()])
        yield Block(*found.groups(), named and named[1])


def _plain(line):
    """Sizes and times vary with the machine, and the width of columns with them."""
    return " ".join(_AMOUNT.sub("AMOUNT", line).split())


def assert_shown(shown, printed):
    """The page's lines are whole lines of the output, in order. `…` stands for any text."""
    lines = map(_plain, printed.splitlines())
    for line in filter(None, map(_plain, shown.splitlines())):
        pattern = ".*".join(map(re.escape, line.split("…")))
        assert any(re.fullmatch(pattern, one) for one in lines), f"no {line!r} in:\n{printed}"


class Recipe:
    """A `sh` block is run, a `text` block after it is its output, and any other is a file."""

    def __init__(self, name, folder, environ, pages=RECIPES):
        self.left = deque(blocks(pages / f"{name}.md"))
        self.folder, self.environ = folder, environ

    def replace(self, old, new):
        """For what a test cannot have, such as 200 GB of reads."""
        assert any(old in block.text for block in self.left)
        self.left = deque(block._replace(text=block.text.replace(old, new)) for block in self.left)

    def _save_files(self):
        while self.left[0].language != "sh":
            block = self.left.popleft()
            assert block.file, f"the page does not say where this goes:\n{block.text}"
            (self.folder / block.file).parent.mkdir(exist_ok=True)
            (self.folder / block.file).write_text(block.text)

    def step(self, status=0):
        """Do what the page says, up to and including its next commands."""
        self._save_files()
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", self.left.popleft().text],
            cwd=self.folder,
            env=os.environ | self.environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        print(done.stdout)
        assert done.returncode == status and "Traceback" not in done.stdout
        if self.left and self.left[0].language == "text":
            assert_shown(self.left.popleft().text, done.stdout)
        return done.stdout

    @property
    def is_finished(self):
        return not self.left
